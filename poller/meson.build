sources = files(
  'descriptor.cpp',
  'dump_on_signal.cpp',
  'event_loop.cpp',
  'inbox.cpp',
  'loop.cpp',
  'poller.cpp',
)
subdir('hosts')
subdir('threads')
subdir('io')
subdir('net')
subdir('process')
