tiny_dep = declare_dependency(
  link_with: static_library('tiny', 'tiny.c', dependencies: runtime_dep),
  dependencies: runtime_dep,
)
executable('gtraind-tiny', 'tiny_main.c', dependencies: [daemon_dep, tiny_dep])

queue_rig_dep = declare_dependency(
  link_with: static_library('queue_rig', 'queue_rig.c', dependencies: [jobs_dep, tiny_dep]),
  dependencies: [harness_dep, jobs_dep, tiny_dep],
)
foreach name, uses : {'config': [harness_dep, daemon_dep], 'queue': queue_rig_dep}
  test(
    name, executable(name + '_test', name + '_test.c', dependencies: uses),
    protocol: 'tap', suite: 'jobs', timeout: 120,
  )
endforeach
