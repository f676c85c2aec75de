sources += files(
  'launch.cpp',
  'process.cpp',
  'run_process.cpp',
  'signals.cpp',
)
