# A library of its own, so that the choice of back end changes no other object.
cpu = host_machine.cpu_family()
has_assembly = cpu in ['x86_64', 'aarch64'] and cpp.sizeof('void*') == 8
switch = get_option('switch')
if switch == 'auto'
  switch = has_assembly ? 'assembly' : 'ucontext'
elif switch == 'assembly' and not has_assembly
  error('mayfly has an assembly switch only for x86-64 and arm64; use -Dswitch=ucontext')
endif

# This code writes to stacks behind the compiler's back, so nothing may instrument or inline it.
switch_args = ['-fno-sanitize=all', '-fno-lto']
if switch == 'ucontext'
  # Probes would follow its alloca from one stack to another. It keeps no shadow stacks, and must not claim to.
  switch_args += ['-fno-stack-clash-protection'] + cpp.get_supported_arguments('-fcf-protection=none', '-fcf-protection=branch')
endif

layers += static_library(
  'mayfly-switch',
  switch == 'ucontext' ? 'ucontext.cpp' : [cpu + '.S', cpu + '.cpp'],
  include_directories: includes,
  implicit_include_directories: false,
  cpp_args: library_args + switch_args,
  override_options: library_std,
  pic: true,
)
