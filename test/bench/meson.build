# Each program is built as a user would build it: -O2 and no LTO. run.py runs them.
bench_options = ['optimization=2', 'b_lto=false']

bench_harness = static_library(
  'bench_harness',
  'harness/meter.cpp',
  'harness/program.cpp',
  override_options: bench_options,
)

# The peers get their fastest form: static linking, and no assertions.
bench_programs = {
  'mayfly_static': {'source': 'mayfly.cpp', 'runtime': mayfly_static_dep},
  'mayfly_shared': {'source': 'mayfly.cpp', 'runtime': mayfly_shared_dep},
  'boost': {
    'source': 'boost.cpp',
    'runtime': dependency('boost', modules: ['fiber', 'context'], static: true, required: false),
    # GCC raises this warning inside Boost.Coroutine2, though it is a system header.
    'cpp_args': ['-DNDEBUG', '-Wno-uninitialized'],
  },
  'state_threads': {
    'source': 'state_threads.cpp',
    'runtime': dependency('st', static: true, required: false),
    # Its assembly has no stack note, which makes the linker warn.
    'link_args': ['-Wl,-z,noexecstack'],
  },
}

foreach name, program : bench_programs
  if program['runtime'].found()
    executable(
      'bench_' + name,
      'programs' / program['source'],
      dependencies: program['runtime'],
      link_with: bench_harness,
      cpp_args: program.get('cpp_args', []),
      link_args: program.get('link_args', []),
      override_options: bench_options,
    )
  endif
endforeach

foreach name, program : {
  'features_static': ['features.cpp', mayfly_static_dep],
  'features_shared': ['features.cpp', mayfly_shared_dep],
  'scale': ['scale.cpp', mayfly_static_dep],
  'dispatch': ['dispatch.cpp', mayfly_static_dep],
}
  executable(
    'bench_' + name,
    'programs' / program[0],
    dependencies: program[1],
    link_with: bench_harness,
    override_options: bench_options,
  )
endforeach

bench_hosts = static_library(
  'bench_hosts',
  'programs/hosts.cpp',
  dependencies: host_drivers['poll'].partial_dependency(compile_args: true, includes: true),
  override_options: bench_options,
)
foreach host, driver : host_drivers
  executable('bench_in_' + host, link_whole: bench_hosts, link_with: bench_harness, dependencies: [driver, mayfly_static_dep])
endforeach

go = find_program('go', required: false)
if go.found()
  custom_target(
    input: files(
      'programs/go/main.go',
      'programs/go/meter.go',
      'programs/go/select.go',
      'programs/go/workloads.go',
    ),
    output: 'bench_go',
    command: [go, 'build', '-o', '@OUTPUT@', '@INPUT@'],
    build_by_default: true,
  )
endif

subdir('threads')
subdir('network')
subdir('io')
subdir('hook')
subdir('compile')
