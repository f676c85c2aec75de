# One thin driver for each host, shared by the tests and the benchmarks.
host_drivers = {}
foreach host : ['poll', 'libuv', 'glib', 'libevent', 'qt', 'asio', 'boost_asio']
  if host == 'poll' or host in host_deps
    driver_usage = declare_dependency(
      compile_args: host == 'boost_asio' ? ['-DMAYFLY_BOOST_ASIO'] : [],
      include_directories: include_directories('..'),
      dependencies: [host_deps.get(host, []), mayfly_dep.partial_dependency(compile_args: true, includes: true), fmt_dep],
    )
    driver = static_library(host + '-driver', host.replace('boost_', '') + '.cpp', dependencies: driver_usage, implicit_include_directories: false)
    host_drivers += {host: declare_dependency(link_with: driver, dependencies: driver_usage)}
  endif
endforeach
