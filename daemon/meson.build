subdir('runtime')
subdir('splat')
subdir('jobs')
subdir('net')

daemon_dep = declare_dependency(
  link_with: static_library(
    'daemon',
    'config.c', 'config_file.c', 'daemon.c',
    dependencies: [net_dep, inih],
  ),
  dependencies: [net_dep, inih],
)

gtraind_dependencies = [daemon_dep, splat_dep, selftest_dep]
gtraind = executable('gtraind', 'main.c', dependencies: gtraind_dependencies, install: true)
