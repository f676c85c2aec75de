patient = executable('patient', 'patient.cpp', dependencies: mayfly_dep, cpp_args: '-g2')

test(
  'diagnostics',
  executable('diagnostics_test', 'inspection_test.cpp', 'testing_test.cpp', dependencies: test_dep),
  suite: 'routine',
  timeout: 300,
)

# A sanitizer takes over SIGSEGV and turns core files off.
if get_option('b_sanitize') == 'none'
  test('reports', python, args: [files('reports_test.py'), patient], env: {'STRIP': find_program('strip').full_path()}, suite: 'routine', timeout: 300)
  gdb = find_program(meson.is_cross_build() ? 'gdb-multiarch' : 'gdb', required: false)
  if gdb.found()
    test(
      'gdb',
      python,
      args: [files('gdb_test.py'), patient, gdb_script, meson.is_cross_build() ? 'Live' : []],
      env: {'GDB': gdb.full_path()},
      suite: 'routine',
      timeout: 300,
    )
  else
    test('gdb', skip, args: 'gdb', suite: 'routine')
  endif
endif
