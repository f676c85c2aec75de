subdir('support')

foreach suite : ['timer', 'routine', 'sync', 'poller', 'demo', 'docs']
  subdir(suite)
endforeach
