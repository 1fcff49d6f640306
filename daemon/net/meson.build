net_dep = declare_dependency(
  link_with: static_library(
    'net',
    'caller.c', 'connection.c', 'control.c', 'handlers.c', 'listener.c', 'socket_file.c', 'token.c',
    'waiter.c',
    dependencies: [jobs_dep, libuv, sodium],
  ),
  dependencies: [jobs_dep, libuv, sodium],
)
