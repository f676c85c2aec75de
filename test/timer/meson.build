test('timer_heap', executable('timer_heap_test', 'timer_heap_test.cpp', dependencies: test_dep), suite: 'timer', timeout: 300)
