sources = files(
  'lock.cpp',
  'select.cpp',
)
