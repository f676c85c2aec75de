meson_program = find_program('meson', required: false)

if not meson_program.found() or not find_program('git', required: false).found()
  test('package', skip, args: 'meson and git', suite: 'package')
elif get_option('b_sanitize') == 'none'
  # It makes builds of its own, so a sanitized build would only repeat it.
  test(
    'package',
    python,
    args: [
      files('check_package.py'),
      meson_program.full_path(),
      meson.project_source_root(),
      meson.current_build_dir(),
      meson.get_compiler('cpp').cmd_array(),
    ],
    env: {'PKG_CONFIG_PATH': ':'.join(get_option('pkg_config_path'))},
    suite: 'package',
    priority: 1,  # the longest by far, so the others run beside it
    timeout: 1200,
  )
endif

# Never built: it gives the linter a compile command.
executable('outside_program', 'program.cpp', dependencies: mayfly_dep, build_by_default: false)

# The script builds it; this target gives clang-tidy its flags.
executable('hooked', 'hooked.cpp', dependencies: mayfly_hook_dep, build_by_default: false)
