if get_option('demos')
  test(
    'first_demos',
    executable(
      'first_demos_test',
      'first_demos_test.cpp',
      cpp_args: [
        '-DLIFE_CYCLE="@0@"'.format(demos['life_cycle'].full_path()),
        '-DPRODUCER_CONSUMER="@0@"'.format(demos['producer_consumer'].full_path()),
      ],
      dependencies: test_dep,
    ),
    depends: [demos['life_cycle'], demos['producer_consumer']],
    suite: 'demo',
    timeout: 300,
  )
endif

if get_option('demos')
  test(
    'pipeline',
    executable(
      'pipeline_test',
      'pipeline_test.cpp',
      cpp_args: [
        '-DPIPELINE="@0@"'.format(demos['pipeline'].full_path()),
        '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      ],
      dependencies: test_dep,
    ),
    depends: demos['pipeline'],
    suite: 'demo',
    timeout: 300,
  )
  foreach name, output : {
    'asio_host': 'heard hello\nthen silence',
    'glib_host': '3\n2\n1\nlift-off',
    'libevent_host': 'the routine gives up\nlibevent calls back',
    'libuv_host': '/ exists\n/no/such/file is missing',
    'poll_host': 'echo: "ping"',
    'qt_host': 'consumed 200 items',
  }
    if name in demos
      test(
        name + '_demo',
        find_program('expect_output.sh'),
        args: [output, demos[name], name == 'qt_host' ? ['--once', '-platform', 'offscreen'] : []],
        suite: 'demo',
        timeout: 300,
      )
    else
      test(name + '_demo', skip, args: 'the host\'s library', suite: 'demo')
    endif
  endforeach
  if find_program('redis-server', required: false).found() and find_program('redis-cli', required: false).found()
    test('work_queue', python, args: [files('work_queue_test.py'), demos['work_queue']], suite: 'demo', timeout: 300)
  else
    test('work_queue', skip, args: 'redis-server', suite: 'demo')
  endif
endif
