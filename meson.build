project(
  'mayfly',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=debugoptimized', 'default_library=static', 'warning_level=3'],
)

if host_machine.system() != 'linux'
  error('mayfly runs on Linux')
endif

fmt_dep = dependency('fmt', version: '>=9')
threads_dep = dependency('threads')

# Without it a frame larger than the guard would jump over it, so users' code gets it too.
public_args = ['-fstack-clash-protection']
library_args = public_args + ['-fno-plt', '-fno-semantic-interposition', '-fvisibility-inlines-hidden']
if host_machine.cpu_family() not in ['x86_64', 'aarch64']
  # Backtraces need it, and only some CPUs have it by default.
  library_args += '-fasynchronous-unwind-tables'
endif
# The SIGSEGV and fork handlers must outlive a dlclose.
library_link_args = ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions']
library_std = ['cpp_std=c++20']

# GCC ships libbacktrace, in folders of its own that Clang links from but does not include from.
cpp = meson.get_compiler('cpp')
symbols_dep = dependency('', required: false)
gcc = find_program('gcc', required: false)
gcc_header = gcc.found() and not meson.is_cross_build() ? run_command(gcc, '-print-file-name=include/backtrace.h', check: false).stdout().strip() : ''
foreach header : [gcc_header, 'backtrace.h']
  if not symbols_dep.found() and header != '' and cpp.has_header(header)
    symbols_dep = cpp.find_library('backtrace', required: get_option('symbols'))
    library_args += symbols_dep.found() ? ['-DMAYFLY_BACKTRACE_HEADER="@0@"'.format(header)] : []
  endif
endforeach
if get_option('symbols').enabled() and not symbols_dep.found()
  error('-Dsymbols=enabled needs libbacktrace')
endif

# Each folder sets `sources` and adds itself to the include paths, so it can use only the folders before it.
includes = []
public_includes = []
layers = []
foreach folder : ['timer', 'routine', 'sync', 'poller']
  public_includes += include_directories(folder / 'include')
  includes += include_directories(folder / 'include', folder)
  subdir(folder)
  layers += static_library(
    'mayfly-' + folder,
    sources,
    include_directories: includes,
    implicit_include_directories: false,
    cpp_args: library_args,
    dependencies: fmt_dep,
    override_options: library_std,
    pic: true,
  )
  install_subdir(folder / 'include' / 'mayfly', install_dir: get_option('includedir'))
endforeach

library_settings = {
  'link_whole': layers,
  'include_directories': public_includes,  # for the uninstalled pkg-config file
  'dependencies': [fmt_dep, threads_dep, symbols_dep],
  'link_args': library_link_args,
}
mayfly = library('mayfly', version: meson.project_version(), install: true, kwargs: library_settings)

usage = {
  'include_directories': public_includes,
  'compile_args': public_args,
  'dependencies': [fmt_dep, threads_dep],
}
mayfly_dep = declare_dependency(link_with: mayfly, kwargs: usage)
meson.override_dependency('mayfly', mayfly_dep)

import('pkgconfig').generate(
  mayfly,
  description: 'Stackful coroutine runtime for Linux',
  extra_cflags: public_args,
  requires: fmt_dep,
  libraries: threads_dep,
)

subdir('poller' / 'hook')

is_static = get_option('default_library') == 'static'
libdir = get_option('prefix') / get_option('libdir')
includedir = get_option('prefix') / get_option('includedir')
libdir_to_includedir = run_command('realpath', '-ms', '--relative-to', libdir, includedir, check: true).stdout().strip()
cmake_dir = get_option('libdir') / 'cmake' / 'mayfly'
configure_file(
  input: 'mayfly-config.cmake.in',
  output: 'mayfly-config.cmake',
  configuration: {
    'INCLUDEDIR_FROM_LIBDIR': libdir_to_includedir,
    'LIBRARY_TYPE': is_static ? 'STATIC' : 'SHARED',
    'LIBRARY_FILE': is_static ? 'libmayfly.a' : 'libmayfly.so',
    'COMPILE_OPTIONS': ';'.join(public_args),
    'OTHER_LIBRARIES': is_static and symbols_dep.found() ? 'backtrace' : '',
  },
  format: 'cmake@',
  install_dir: cmake_dir,
)
configure_file(
  input: 'mayfly-config-version.cmake.in',
  output: 'mayfly-config-version.cmake',
  configuration: {'VERSION': meson.project_version()},
  format: 'cmake@',
  install_dir: cmake_dir,
)

if not meson.is_subproject()
  if get_option('demos')
    subdir('demo')
  endif
  if get_option('tests') or get_option('benchmarks')
    subdir('test' / 'poller' / 'hosts' / 'drivers')
  endif
  if get_option('tests')
    subdir('test')
  endif
  if get_option('benchmarks')
    mayfly_static_dep = declare_dependency(link_with: static_library('mayfly-static', kwargs: library_settings), kwargs: usage)
    mayfly_shared_dep = declare_dependency(link_with: shared_library('mayfly-shared', kwargs: library_settings), kwargs: usage)
    subdir('test' / 'bench')
  endif
endif
