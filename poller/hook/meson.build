# The objects are compiled once, for the library that is installed and for the forms that tests and benchmarks link.
hook_objects = static_library(
  'mayfly-hook-objects',
  'call.cpp',
  'connections.cpp',
  'descriptors.cpp',
  'entry.cpp',
  'libc.cpp',
  'patience.cpp',
  'sockets.cpp',
  'target.cpp',
  'waits.cpp',
  include_directories: [includes, include_directories('include')],
  # Fortified headers define some of these functions themselves. Their attributes also promise that pointers are
  # not null, where the real calls answer EFAULT.
  cpp_args: library_args + ['-U_FORTIFY_SOURCE', '-fno-delete-null-pointer-checks'],
  dependencies: fmt_dep,
  override_options: library_std + ['b_lto=false'],
  pic: true,
)

hook_settings = {
  'link_whole': hook_objects,
  'include_directories': include_directories('include'),  # for the uninstalled pkg-config file
  'dependencies': [fmt_dep, threads_dep],
  'link_args': library_link_args,
}
mayfly_hook = library(
  'mayfly-hook',
  link_with: mayfly,
  version: meson.project_version(),
  install: true,
  kwargs: hook_settings,
)
install_headers('include/mayfly/hook.hpp', subdir: 'mayfly')

hook_headers_dep = declare_dependency(include_directories: include_directories('include'))
mayfly_hook_dep = declare_dependency(link_with: mayfly_hook, dependencies: [hook_headers_dep, mayfly_dep])
meson.override_dependency('mayfly-hook', mayfly_hook_dep)

import('pkgconfig').generate(
  mayfly_hook,
  description: 'Opt-in libc hooks that let blocking clients run in mayfly routines',
  requires: mayfly,
)
