tiny_dep = declare_dependency(
  link_with: static_library('tiny', 'tiny.c', dependencies: runtime_dep),
  dependencies: runtime_dep,
)
executable('gtraind-tiny', 'tiny_main.c', dependencies: [daemon_dep, tiny_dep])
