sources += files(
  'file.cpp',
  'offload.cpp',
  'remote_wait.cpp',
)
