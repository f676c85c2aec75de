demos = {}
foreach name : ['life_cycle', 'producer_consumer', 'pipeline', 'work_queue']
  demos += {name: executable(name, name + '.cpp', dependencies: mayfly_dep)}
endforeach

foreach host, needs : {'poll': '', 'asio': 'asio', 'glib': 'glib', 'libevent': 'libevent', 'libuv': 'libuv', 'qt': 'qt_widgets'}
  if needs == '' or needs in host_deps
    name = host + '_host'
    demos += {name: executable(name, 'hosts' / name + '.cpp', dependencies: [mayfly_dep, host_deps.get(needs, [])])}
  endif
endforeach

libcurl_dep = dependency('libcurl', required: false, include_type: 'system')
if libcurl_dep.found()
  demos += {'fetch_many': executable('fetch_many', 'fetch_many.cpp', dependencies: [mayfly_hook_dep, libcurl_dep])}
endif
