sources += files(
  'completion.cpp',
  'coroutine.cpp',
  'dispatch.cpp',
  'host_link.cpp',
)

# The adapters are headers: only the demos, tests and benchmarks need the hosts' libraries.
host_deps = {}
if not meson.is_subproject()
  foreach host, package : {'glib': 'glib-2.0', 'libevent': 'libevent_core', 'libuv': 'libuv', 'qt': 'Qt6Core', 'qt_widgets': 'Qt6Widgets'}
    found = dependency(package, method: 'pkg-config', include_type: 'system', required: false)
    if found.found()
      host_deps += {host: found}
    endif
  endforeach
  # Both versions that have this header can cancel single operations.
  foreach host, prefix : {'asio': 'asio', 'boost_asio': 'boost/asio'}
    if meson.get_compiler('cpp').has_header(prefix / 'cancellation_signal.hpp')
      host_deps += {host: threads_dep}
    endif
  endforeach
endif
