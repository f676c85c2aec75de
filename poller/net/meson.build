sources += files(
  'address.cpp',
  'connection.cpp',
  'resolve.cpp',
  'socket.cpp',
  'tcp.cpp',
  'udp.cpp',
  'unix_socket.cpp',
)
