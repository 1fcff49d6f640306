client_dep = declare_dependency(
  link_with: static_library(
    'gtrain', 'client.c', 'fetch.c', 'stream.c', 'upload.c', dependencies: [proto_dep, sodium],
  ),
  dependencies: [proto_dep, sodium],
)
