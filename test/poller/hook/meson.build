# Both forms, whatever default_library says.
static_forms = [static_library('test-static-hook', kwargs: hook_settings), static_library('test-static-mayfly', kwargs: library_settings)]
shared_mayfly = shared_library('test-shared-mayfly', kwargs: library_settings)
shared_forms = [shared_library('test-shared-hook', link_with: shared_mayfly, kwargs: hook_settings), shared_mayfly]
hook_usage = [hook_headers_dep, declare_dependency(kwargs: usage)]

slow_lookup = shared_library('slow_lookup', 'fixtures/slow_lookup.cpp')
fortified_client = shared_module(
  'fortified_client',
  'fixtures/fortified_client.cpp',
  cpp_args: ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2'],
  override_options: ['optimization=2', 'b_sanitize=none'],
)
hidden_hooks = executable(
  'hidden_hooks',
  'fixtures/try_guard.cpp',
  dependencies: hook_usage,
  link_with: static_forms,
  link_args: '-Wl,--exclude-libs,libtest-static-hook.a',
)
try_guard = shared_library('try_guard', 'fixtures/try_guard.cpp', dependencies: hook_usage, link_with: shared_forms)
indirect_hooks = executable('indirect_hooks', link_with: try_guard, link_language: 'cpp')

hook_tests = static_library(
  'hook_tests',
  'hooks.cpp',
  'transfer_scenarios.cpp',
  'waiting_scenarios.cpp',
  cpp_args: [
    '-DFORTIFIED_CLIENT="@0@"'.format(fortified_client.full_path()),
    '-DHIDDEN_HOOKS="@0@"'.format(hidden_hooks.full_path()),
    '-DINDIRECT_HOOKS="@0@"'.format(indirect_hooks.full_path()),
  ],
  dependencies: [hook_usage, test_dep.partial_dependency(compile_args: true, includes: true)],
)
foreach form, libraries : {'static': static_forms, 'shared': shared_forms}
  test(
    'hooks_' + form,
    executable(
      'hooks_' + form,
      objects: [hook_tests.extract_all_objects(recursive: false), support.extract_all_objects(recursive: false)],
      link_with: [libraries, slow_lookup],
      dependencies: [hook_usage, catch2_dep],
    ),
    depends: [fortified_client, hidden_hooks, indirect_hooks],
    suite: 'hook',
    timeout: 300,
  )
endforeach

client_needs = [
  dependency('hiredis', required: false, include_type: 'system'),
  dependency('libpq', required: false, include_type: 'system'),
  dependency('libcurl', required: false, include_type: 'system'),
]
pg_config = find_program('pg_config', required: false)
postgres_bin = pg_config.found() ? run_command(pg_config, '--bindir', check: true).stdout().strip() : ''
has_clients = true
foreach need : client_needs + [find_program('redis-server', required: false), find_program(postgres_bin / 'initdb', required: false)]
  has_clients = has_clients and need.found()
endforeach
if has_clients
  clients = executable(
    'clients',
    'clients.cpp',
    cpp_args: [
      '-DPOSTGRES_BIN="@0@"'.format(postgres_bin),
      '-DPYTHON="@0@"'.format(python.full_path()),
      '-DHTTP_SERVER="@0@"'.format(meson.current_source_dir() / 'fixtures' / 'http_server.py'),
    ],
    dependencies: [mayfly_hook_dep, test_dep, client_needs],
  )
  test('hooked_clients', clients, suite: 'hook', timeout: 300)
else
  test('hooked_clients', skip, args: 'libhiredis-dev redis-server libpq-dev postgresql libcurl4-openssl-dev', suite: 'hook')
endif

if get_option('demos')
  if 'fetch_many' in demos
    test('fetch_many_demo', find_program('../../demo/expect_output.sh'), args: ['/300: slept 300 ms\n/300: slept 300 ms\n/300: slept 300 ms\n/60000: timed out', demos['fetch_many']], suite: 'demo', timeout: 300)
  else
    test('fetch_many_demo', skip, args: 'libcurl4-openssl-dev', suite: 'demo')
  endif
endif
