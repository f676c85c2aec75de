sources += files(
  'dispatch.cpp',
  'host_link.cpp',
)
