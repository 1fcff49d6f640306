# tests/cudasim/ builds these again, for simulated GPUs.
parallel_tests = {'shards': files('shards_test.c'), 'together': files('together_test.c')}

foreach name, source : parallel_tests
  test(
    name,
    executable(name + '_test', source, dependencies: [harness_dep, splat_dep, demo_dep]),
    protocol: 'tap', suite: 'parallel', timeout: 300,
  )
endforeach
