cuda_device_sources = files('cuda/backend.c', 'cuda/discover.c', 'cuda/failure.c', 'cuda/staging.c')
cuda_probe_source = files('cuda/probe.cu')

# Only the job-kind interface needs a library, through the option tables.
has_job_kinds = not get_option('self_test_only')
runtime_dependencies = [base_dep, has_job_kinds ? get_variable('proto_dep') : [], threads, cudart_dep]
runtime_dep = declare_dependency(
  link_with: static_library(
    'runtime',
    'backend_cpu.c', 'device.c', 'device_list.c', 'engine.c', 'machine.c',
    'memory.c', 'pool.c', 'scope.c', 'stream.c', 'team.c', 'thread.c', 'variable.c',
    has_job_kinds ? ['job_kind.c', 'snapshot.c'] : [],
    have_cuda ? [cuda_device_sources, cuda_generator.process(cuda_probe_source)] : 'cuda/absent.c',
    dependencies: runtime_dependencies,
  ),
  dependencies: runtime_dependencies,
)
