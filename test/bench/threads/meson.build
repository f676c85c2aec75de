foreach name, runtime : {'mayfly': mayfly_static_dep, 'libuv': dependency('libuv', required: false)}
  if runtime.found()
    executable(
      'bench_threads_' + name,
      name + '.cpp',
      include_directories: include_directories('..'),
      dependencies: [runtime, threads_dep],
      link_with: bench_harness,
      override_options: bench_options,
    )
  endif
endforeach
