fs = import('fs')
root = meson.project_source_root()

compiler = meson.get_compiler('cpp').cmd_array() + get_option('cpp_args') + get_option('cpp_link_args')
if get_option('b_sanitize') != 'none'
  compiler += '-fsanitize=' + get_option('b_sanitize')
endif

pages = run_command('grep', '-rlx', '--include=*.md', '```cpp', root / 'README.md', root / 'docs', check: false)
foreach page : pages.stdout().strip().split('\n')
  if page != ''
    test(
      fs.name(page),
      python,
      args: [files('run_examples.py'), page, meson.project_build_root(), compiler],
      env: {'PKG_CONFIG_PATH': ':'.join(get_option('pkg_config_path'))},
      depends: [mayfly, mayfly_hook],
      suite: 'docs',
      timeout: 600,
    )
  endif
endforeach

test('links', python, args: files('links_test.py'), suite: 'docs')
if find_program('doxygen', required: false).found()
  test('reference', python, args: files('reference_test.py'), suite: 'docs', timeout: 300)
else
  test('reference', skip, args: 'doxygen', suite: 'docs')
endif
