foreach name : ['routine', 'task', 'thread', 'timer', 'wait']
  test(
    name,
    executable(name + '_test', name + '_test.cpp', dependencies: test_dep),
    suite: name == 'thread' ? ['routine', 'threads'] : 'routine',
    timeout: 300,
  )
endforeach

subdir('scenarios')
test(
  'process',
  executable('process_test', 'process_test.cpp', cpp_args: '-DSCENARIOS="@0@"'.format(scenarios.full_path()), dependencies: test_dep),
  args: get_option('b_sanitize') == 'none' ? [] : '~[unsanitized]',
  env: {'MAYFLY_TEST_SWITCH': switch},
  depends: scenarios,
  suite: 'routine',
  timeout: 600,
)

subdir('cancelling')
subdir('diagnostics')
