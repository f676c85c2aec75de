subdir('support')

foreach suite : ['timer', 'routine', 'sync', 'poller', 'demo', 'docs', 'package']
  subdir(suite)
endforeach
