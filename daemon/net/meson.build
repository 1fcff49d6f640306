net_dep = declare_dependency(
  link_with: static_library(
    'net',
    'connection.c', 'control.c', 'listener.c', 'socket_file.c', 'token.c', 'waiter.c',
    dependencies: [jobs_dep, libuv, sodium],
  ),
  dependencies: [jobs_dep, libuv, sodium],
)
