foreach name, runtime : {'static': mayfly_static_dep, 'shared': mayfly_shared_dep, 'libuv': dependency('libuv', required: false)}
  if runtime.found()
    executable(
      'bench_threads_' + name,
      name == 'libuv' ? 'libuv.cpp' : 'mayfly.cpp',
      include_directories: include_directories('..'),
      dependencies: [runtime, threads_dep],
      link_with: bench_harness,
      override_options: bench_options,
    )
  endif
endforeach
