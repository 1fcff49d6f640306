tiny_dep = declare_dependency(
  link_with: static_library('tiny', 'tiny.c', dependencies: runtime_dep),
  dependencies: runtime_dep,
)
executable('gtraind-tiny', 'tiny_main.c', dependencies: [daemon_dep, tiny_dep])

queue_rig_dep = declare_dependency(
  link_with: static_library('queue_rig', 'queue_rig.c', dependencies: [jobs_dep, tiny_dep]),
  dependencies: [harness_dep, jobs_dep, tiny_dep],
)
foreach name, uses : {'config': [harness_dep, daemon_dep], 'queue': queue_rig_dep, 'storage': [harness_dep, jobs_dep]}
  test(
    name, executable(name + '_test', name + '_test.c', dependencies: uses),
    protocol: 'tap', suite: 'jobs', timeout: 120,
  )
endforeach

wrapped = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'aligned_alloc', 'strdup', 'strndup', 'fwrite_unlocked']
  wrapped += '-Wl,--wrap=' + name
endforeach
test(
  'faults',
  executable(
    'faults_test', 'faults_test.c', 'faults.c',
    link_args: wrapped, dependencies: [queue_rig_dep, splat_dep, demo_dep],
  ),
  protocol: 'tap', suite: 'jobs', timeout: 900,
)

fuzzers += {'checkpoint': [files('fuzz_checkpoint.c'), [jobs_dep]]}
