hiredis_dep = dependency('hiredis', required: false, include_type: 'system')
if hiredis_dep.found() and find_program('redis-server', required: false).found()
  foreach name, hooks : {'plain': [], 'hooked': static_library('bench-static-hook', kwargs: hook_settings)}
    executable(
      'bench_' + name,
      'clients.cpp',
      cpp_args: name == 'hooked' ? '-DHOOKED' : [],
      include_directories: include_directories('..'),
      dependencies: [hook_headers_dep, mayfly_static_dep, hiredis_dep],
      link_with: [hooks, bench_harness],
      override_options: bench_options,
    )
  endforeach
endif
