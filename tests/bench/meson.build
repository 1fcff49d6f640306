executable('kernel_bench', 'kernel_bench.c', dependencies: [selftest_dep, kernels_dep])
