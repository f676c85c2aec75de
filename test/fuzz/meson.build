# Other builds only declare it, so that clang-tidy knows its flags.
can_fuzz = cpp.get_id() == 'clang' and get_option('b_sanitize').contains('address')
fuzz_args = can_fuzz ? ['-fsanitize=fuzzer'] : []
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
  cpp_args: fuzz_args,
  link_args: fuzz_args,
  dependencies: mayfly_dep,
  build_by_default: can_fuzz,
)

brief_run = ['-seed=1', '-runs=2000', '-max_len=300', '-len_control=0', '-dict=' + meson.current_source_dir() / 'tokens.dict']
foreach target : can_fuzz ? ['address', 'buffered_reader', 'numbers', 'report', 'resp', 'trace', 'words'] : []
  test('fuzz-' + target, fuzz, args: ['--target=' + target, brief_run], suite: 'fuzz', timeout: 300)
endforeach
