lagging_device = static_library('lagging_device', 'lagging_device.c', dependencies: runtime_dep)

runtime_tests = ['collective', 'device', 'engine', 'engine_blocking', 'engine_graph', 'machine', 'memory', 'reducer', 'sideline', 'team']
if have_cuda and cc.has_header('nccl.h', dependencies: cudart_dep)
  runtime_tests += 'nccl_header'
endif

foreach name : runtime_tests
  test(
    name,
    executable(
      name + '_test', name + '_test.c',
      link_with: lagging_device, dependencies: [harness_dep, runtime_dep],
    ),
    protocol: 'tap', suite: 'runtime', timeout: 120,
  )
endforeach
