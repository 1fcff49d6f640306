kernel_test_deps = [harness_dep, selftest_dep, kernels_dep]

foreach name : ['kernels']
  test(
    name, executable(name + '_test', name + '_test.c', dependencies: kernel_test_deps),
    protocol: 'tap', suite: 'splat', timeout: 120,
  )
endforeach
