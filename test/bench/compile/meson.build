own_headers = []
foreach folder : ['timer', 'routine', 'sync', 'poller']
  own_headers += '-I' + meson.project_source_root() / folder / 'include'
endforeach

compiled_headers = {'mayfly': {'HEADER': 'mayfly/mayfly.hpp', 'COMMAND': '\n'.join(cpp.cmd_array() + public_args + own_headers)}}
if bench_programs['boost']['runtime'].found()
  compiled_headers += {'boost': {'HEADER': 'boost/fiber/all.hpp', 'COMMAND': '\n'.join(cpp.cmd_array())}}
endif

foreach name, settings : compiled_headers
  configure_file(input: 'include_cost.py', output: 'bench_' + name, configuration: settings)
endforeach
