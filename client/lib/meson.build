client_library = static_library(
  'client', 'client.c', 'fetch.c', 'stream.c', 'upload.c',
  dependencies: [proto_dep, sodium], gnu_symbol_visibility: 'hidden',
)
client_dep = declare_dependency(link_with: client_library, dependencies: [proto_dep, sodium])

# The installed library exports what its header declares, and nothing of base/ or proto/.
client_shared_library = shared_library(
  'gtrain-client', objects: client_library.extract_all_objects(recursive: false),
  dependencies: [proto_dep, sodium], link_args: '-Wl,--exclude-libs,ALL',
  version: '0.1.0', install: true,
)
install_headers('include/gtrain/client.h', subdir: 'gtrain')
install_data('example/train_scene.c', install_dir: get_option('datadir') / 'doc/gtrain/examples')
import('pkgconfig').generate(
  client_shared_library, description: 'Client of the gtrain daemon', requires: 'libcjson',
)

executable(
  'train_scene', 'example/train_scene.c',
  include_directories: 'include', link_with: client_shared_library, dependencies: cjson,
)
