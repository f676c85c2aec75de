test(
  'cancelling',
  executable('cancelling', 'timeout.cpp', 'scope.cpp', 'generator.cpp', dependencies: test_dep),
  suite: 'routine',
  timeout: 300,
)
