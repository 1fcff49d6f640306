# gtrainctl links the option table alone, to check flags and print help with no daemon.
splat_options_dep = declare_dependency(
  link_with: static_library('splat_options', 'options.c', dependencies: proto_dep),
  dependencies: proto_dep,
)

subdir('scene')
subdir('export')
subdir('kernels')
