executable('kernel_bench', 'kernel_bench.c', dependencies: [selftest_dep, kernels_dep])
executable('engine_bench', 'engine_bench.c', dependencies: runtime_dep)
executable(
  'machine_bench', 'machine_bench.c', c_args: '-ffp-contract=fast', dependencies: runtime_dep,
)

modelled = []
foreach name : ['cores_allowed', 'cores_available', 'runner_train', 'scope_finish_op', 'team_run', 'team_run_with_guest']
  modelled += '-Wl,--wrap=' + name
endforeach
executable(
  'gtraind-modelled', 'modelled_cores.c',
  objects: gtraind.extract_all_objects(recursive: false), link_args: modelled, dependencies: gtraind_dependencies,
)
