test(
  'primitives',
  executable(
    'primitives',
    'channel.cpp',
    'select.cpp',
    'locks.cpp',
    'signals.cpp',
    'properties.cpp',
    dependencies: test_dep,
  ),
  suite: 'sync',
  timeout: 300,
)

# By itself, because it replaces operator new.
test(
  'allocation',
  executable('allocation', 'allocation.cpp', dependencies: [test_dep, injector_dep]),
  suite: 'sync',
  timeout: 300,
)
