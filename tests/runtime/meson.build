lagging_device = static_library('lagging_device', 'lagging_device.c', dependencies: runtime_dep)

foreach name : ['device', 'engine', 'engine_graph', 'machine', 'memory', 'team']
  test(
    name,
    executable(
      name + '_test', name + '_test.c',
      link_with: lagging_device, dependencies: [harness_dep, runtime_dep],
    ),
    protocol: 'tap', suite: 'runtime', timeout: 120,
  )
endforeach
