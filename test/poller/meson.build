subdir('hosts')
