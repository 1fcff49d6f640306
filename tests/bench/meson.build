executable('kernel_bench', 'kernel_bench.c', dependencies: [selftest_dep, kernels_dep])
executable('engine_bench', 'engine_bench.c', dependencies: runtime_dep)
executable(
  'machine_bench', 'machine_bench.c', c_args: '-ffp-contract=fast', dependencies: runtime_dep,
)
