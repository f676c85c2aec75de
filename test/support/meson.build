catch2_dep = dependency('catch2', version: '>=2.13')
catch2_args = catch2_dep.version().version_compare('>=3') ? ['-DMAYFLY_CATCH2_V3'] : []

# Clang does not define GCC's macro.
sanitizer_args = cpp.get_id() == 'clang' and get_option('b_sanitize').contains('address') ? ['-D__SANITIZE_ADDRESS__'] : []

support_usage = declare_dependency(
  compile_args: catch2_args + sanitizer_args,
  include_directories: include_directories('..'),
  dependencies: [catch2_dep, mayfly_dep],
)
support = static_library(
  'test-support',
  files(
    'main.cpp',
    'process.cpp',
  ),
  cpp_args: '-DLEFT_OUT="@0@"'.format(meson.is_cross_build() ? meson.project_source_root() / 'test/cross/left_out.txt' : ''),
  dependencies: support_usage,
)
test_dep = declare_dependency(link_with: support, dependencies: support_usage)

skip = find_program('skip.sh')
python = find_program('python3')
subdir('injector')
