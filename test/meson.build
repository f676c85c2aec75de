subdir('support')

foreach suite : ['timer', 'routine', 'sync', 'poller', 'demo', 'fuzz', 'docs', 'package']
  subdir(suite)
endforeach
