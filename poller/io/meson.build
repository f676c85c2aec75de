sources += files(
  'buffered.cpp',
  'pipe.cpp',
  'readiness.cpp',
  'stream.cpp',
  'table.cpp',
  'watch.cpp',
)
