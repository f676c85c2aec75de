sources += files(
  'debugger.cpp',
  'inspection.cpp',
  'observer.cpp',
  'probe.cpp',
  'symbols.cpp',
  'testing.cpp',
  'throw_site.cpp',
  'trace.cpp',
  'trace_file.cpp',
  'unwind.cpp',
  'watchdog.cpp',
)

gdb_script = files('mayfly_gdb.py')
install_data(gdb_script, install_dir: get_option('datadir') / 'mayfly')
