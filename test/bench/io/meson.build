executable('bench_io_bare', 'bare.cpp', dependencies: bench_load, override_options: bench_options)

foreach kind, runtime : {'static': mayfly_static_dep, 'shared': mayfly_shared_dep}
  executable(
    'bench_io_' + kind,
    'mayfly.cpp',
    include_directories: '..',
    dependencies: runtime,
    link_with: bench_harness,
    override_options: bench_options,
  )
endforeach
