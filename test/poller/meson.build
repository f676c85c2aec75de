subdir('hosts')
test('event_loop', executable('event_loop_test', 'event_loop_test.cpp', dependencies: test_dep), suite: 'poller', timeout: 300)
subdir('io')
subdir('threads')
