foreach name : ['offload', 'between_threads', 'processes']
  program = executable(name, name + '.cpp', dependencies: test_dep)
  test(name, program, args: '~[fork]', suite: 'threads', timeout: 300)
  # Apart, because ThreadSanitizer lets no forked child of a threaded process start a thread.
  test(name + '_forking', program, args: '[fork]', suite: 'poller', timeout: 300)
endforeach
