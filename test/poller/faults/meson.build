sweep = executable(
  'sweep',
  'sweep.cpp',
  'routines.cpp',
  'reports.cpp',
  'outside.cpp',
  dependencies: [test_dep, injector_dep],
)
test('faults', python, args: [files('run.py'), sweep, mayfly], suite: 'faults', timeout: 600)
