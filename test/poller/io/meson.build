foreach name : ['fault', 'readiness', 'socket', 'stream']
  test(
    'io-' + name,
    executable(name + '_test', name + '_test.cpp', dependencies: [test_dep, name == 'fault' ? injector_dep : []]),
    suite: name == 'readiness' ? ['poller', 'threads'] : 'poller',
    timeout: 300,
  )
endforeach
