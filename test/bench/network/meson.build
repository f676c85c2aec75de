bench_load = declare_dependency(
  include_directories: '..',
  link_with: [
    bench_harness,
    static_library('bench_load', 'load.cpp', 'process.cpp', include_directories: '..', override_options: bench_options),
  ],
)

counted = []
foreach call : 'recv send poll epoll_wait epoll_ctl timerfd_settime eventfd_read eventfd_write madvise'.split()
  counted += '-Wl,--wrap=' + call
endforeach
counted_calls = declare_dependency(sources: 'counted_calls.cpp', link_args: counted)

network_programs = {
  'epoll': {'needs': [counted_calls]},
  'mayfly': {'needs': [counted_calls, mayfly_static_dep]},
  'state_threads': {
    'needs': [bench_programs['state_threads']['runtime']],
    'link_args': bench_programs['state_threads']['link_args'],
  },
  'libuv': {'needs': [dependency('libuv', required: false)]},
  'redis': {'source': 'queue.cpp'},
}

if get_option('demos')
  network_programs += {
    'work_queue': {'source': 'queue.cpp', 'cpp_args': '-DWORK_QUEUE="@0@"'.format(demos['work_queue'].full_path())},
  }
endif

if go.found()
  go_server = custom_target(
    input: 'server.go',
    output: 'go_server',
    command: [go, 'build', '-o', '@OUTPUT@', '@INPUT@'],
    build_by_default: true,
  )
  network_programs += {'go': {'cpp_args': '-DGO_SERVER="@0@"'.format(go_server.full_path())}}
endif

foreach name, program : network_programs
  found = true
  foreach needed : program.get('needs', [])
    found = found and needed.found()
  endforeach
  if found
    executable(
      'bench_' + name,
      program.get('source', name + '.cpp'),
      dependencies: [bench_load, program.get('needs', [])],
      cpp_args: program.get('cpp_args', []),
      link_args: program.get('link_args', []),
      override_options: bench_options,
    )
  endif
endforeach
