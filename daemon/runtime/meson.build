runtime_dep = declare_dependency(
  link_with: static_library(
    'runtime',
    'backend_cpu.c', 'device.c', 'device_list.c', 'engine.c', 'job_kind.c', 'machine.c',
    'memory.c', 'pool.c', 'scope.c', 'stream.c', 'team.c', 'thread.c', 'variable.c',
    dependencies: [base_dep, proto_dep, threads],
  ),
  dependencies: [base_dep, proto_dep, threads],
)
