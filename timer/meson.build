sources = files(
  'clock.cpp',
  'timer_heap.cpp',
  'usage_error.cpp',
)
