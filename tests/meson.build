harness_dep = declare_dependency(
  link_with: static_library('harness', 'support/harness.c', dependencies: base_dep),
  dependencies: base_dep,
)

executable('planted_fault', 'support/planted_fault.c', dependencies: threads)

subdir('base')
subdir('proto')
subdir('runtime')
subdir('scene')
subdir('export')
subdir('splat')
subdir('jobs')
subdir('net')
subdir('client')
subdir('bench')
subdir('cudasim')
