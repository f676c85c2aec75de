test(
  'clocks',
  executable('clocks', 'clocks.cpp', dependencies: test_dep),
  suite: 'hosts',
  timeout: 300,
)
