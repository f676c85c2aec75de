# Without Catch2: it takes arguments of its own, forks, and replaces clock_gettime.
test(
  'model',
  executable(
    'model',
    'calls.cpp',
    'handles.cpp',
    'main.cpp',
    'program.cpp',
    'run.cpp',
    'scheduling.cpp',
    include_directories: include_directories('../..'),
    dependencies: mayfly_dep,
  ),
  suite: 'sync',
  timeout: 300,
)
