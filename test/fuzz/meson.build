if cpp.get_id() == 'clang' and get_option('b_sanitize').contains('address')
  fuzz = executable(
    'fuzz',
    'main.cpp',
    'demos.cpp',
    'library.cpp',
    # Compiled again, so that libFuzzer sees which of their branches an input takes.
    '../../poller/io/buffered.cpp',
    '../../poller/net/address.cpp',
    '../../routine/diagnostics/trace_file.cpp',
    include_directories: [includes, include_directories('../../demo')],
    cpp_args: '-fsanitize=fuzzer',
    link_args: '-fsanitize=fuzzer',
    dependencies: mayfly_dep,
  )
  foreach target : ['address', 'buffered_reader', 'numbers', 'report', 'resp', 'trace', 'words']
    test(
      'fuzz-' + target,
      fuzz,
      args: ['--target=' + target, '-seed=1', '-runs=2000', '-max_len=300', '-len_control=0', '-dict=' + meson.current_source_dir() / 'tokens.dict'],
      suite: 'fuzz',
      timeout: 300,
    )
  endforeach
endif
