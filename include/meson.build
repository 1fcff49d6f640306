# `meson install --tags plugins` installs all that is needed to write one.
install_data(
  'gtrain/plugin.h', install_dir: get_option('includedir') / 'gtrain', install_tag: 'plugins',
)
configure_file(
  input: 'gtrain-plugin.pc.in', output: 'gtrain-plugin.pc',
  configuration: {
    'prefix': get_option('prefix'), 'includedir': '${prefix}' / get_option('includedir'),
    'version': meson.project_version(),
  },
  install_dir: get_option('datadir') / 'pkgconfig', install_tag: 'plugins',
)
install_subdir(
  '../examples/plugins', install_dir: get_option('datadir') / 'doc/gtrain/examples',
  exclude_files: ['.gitignore', 'needles.o', 'needles.so', 'perceptron.so'], install_tag: 'plugins',
)
