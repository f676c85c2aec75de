injector_dep = declare_dependency(
  link_whole: static_library('test-injector', 'injector.cpp', 'system_calls.cpp', dependencies: support_usage),
)
