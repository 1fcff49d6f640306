client_dep = declare_dependency(
  link_with: static_library('gtrain', 'client.c', 'fetch.c', 'stream.c', dependencies: proto_dep),
  dependencies: proto_dep,
)
