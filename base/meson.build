base_dep = declare_dependency(
  link_with: static_library('base', 'error.c', 'folders.c', 'loopback.c', 'output.c', 'paths.c', 'sockets.c', 'suggest.c', include_directories: includes),
  include_directories: includes,
  dependencies: libm,
)
