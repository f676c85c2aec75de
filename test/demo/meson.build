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
endif
