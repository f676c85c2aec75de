sources += files(
  'offload.cpp',
  'remote_wait.cpp',
)
