net_dependencies = [jobs_dep, libuv, sodium, microhttpd, turbojpeg]
net_dep = declare_dependency(
  link_with: static_library(
    'net',
    'admission.c', 'caller.c', 'connection.c', 'control.c', 'handlers.c', 'listener.c', 'room.c',
    'socket_file.c', 'tcp_socket.c', 'token.c', 'waiter.c',
    'view/errand.c', 'view/gallery.c', 'view/http.c', 'view/metrics.c', 'view/origin.c',
    'view/request.c', 'view/rpc.c', 'view/sibr_request.c', 'view/spectator.c', 'view/ticket.c',
    'view/view_handlers.c', page_c,
    dependencies: net_dependencies,
  ),
  dependencies: net_dependencies,
)
