test(
  'embedding',
  executable('embedding', 'bridges.cpp', 'clocks.cpp', 'dispatch.cpp', dependencies: test_dep),
  suite: 'hosts',
  timeout: 300,
)

promises = static_library('host-promises', 'promises.cpp', dependencies: test_dep)
foreach host, needs : {
  'poll': [''],
  'libuv': ['libuv1-dev', 'libuv_closing.cpp'],
  'glib': ['libglib2.0-dev'],
  'libevent': ['libevent-dev'],
  'qt': ['qt6-base-dev', 'qt_signals.cpp'],
  'asio': ['libasio-dev', 'asio_token.cpp'],
  'boost_asio': ['libboost1.81-dev', 'asio_token.cpp'],
}
  if host in host_drivers
    program = executable(
      host + '_host',
      needs.length() > 1 ? needs[1] : [],
      link_whole: promises,
      dependencies: [host_drivers[host], test_dep],
    )
    test(host + '_host', program, suite: 'hosts', timeout: 300)
  else
    test(host + '_host', skip, args: needs[0], suite: 'hosts')
  endif
endforeach
