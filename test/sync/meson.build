test(
  'conditional_variable',
  executable('conditional_variable_test', 'conditional_variable_test.cpp', dependencies: test_dep),
  suite: 'sync',
  timeout: 300,
)

subdir('primitives')
subdir('model')
