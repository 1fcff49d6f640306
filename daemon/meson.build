subdir('runtime')
subdir('splat')
subdir('jobs')
subdir('net')

daemon_dep = declare_dependency(
  link_with: static_library(
    'daemon',
    'config.c', 'config_file.c', 'config_keys.c', 'daemon.c', 'grace.c', 'supervisor.c',
    dependencies: [net_dep, inih, systemd],
  ),
  dependencies: [net_dep, inih, systemd],
)

gtraind_dependencies = [daemon_dep, splat_dep, selftest_dep]
# Plugins built with a sanitizer find its runtime here.
gtraind = executable(
  'gtraind', 'main.c', dependencies: gtraind_dependencies, export_dynamic: sanitized, install: true,
)
