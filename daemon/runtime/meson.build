cuda_device_sources = files(
  'cuda/backend.c', 'cuda/discover.c', 'cuda/failure.c', 'cuda/gate.c', 'cuda/nccl.c',
  'cuda/nccl_library.c', 'cuda/staging.c',
)
cuda_probe_source = files('cuda/probe.cu')

libdl = cc.find_library('dl', required: false)

# Only this module links MPI. gtraind looks for it from its own folder, wherever that is moved.
mpi = dependency('mpi', language: 'c', required: get_option('mpi').disable_auto_if(get_option('self_test_only')))
mpi_module_folder = get_option('libexecdir') / 'gtrain'
if mpi.found()
  mpi_module = shared_module(
    'gtrain-mpi', 'collective/mpi_module.c',
    name_prefix: '', include_directories: includes, dependencies: mpi.as_system(),
    install: true, install_dir: mpi_module_folder,
  )
endif
summary('MPI', mpi.found() ? mpi.version() : 'no')

# Only the job-kind interface needs a library, through the option tables.
has_job_kinds = not get_option('self_test_only')
runtime_dependencies = [base_dep, has_job_kinds ? get_variable('proto_dep') : [], threads, libm, libdl, cudart_dep]
runtime_dep = declare_dependency(
  link_with: static_library(
    'runtime',
    'backend_cpu.c', 'blocking_pool.c', 'bulk.c', 'device.c', 'device_list.c', 'engine.c',
    'machine.c', 'memory.c', 'pool.c', 'scope.c', 'sideline.c', 'spread.c', 'stream.c', 'team.c', 'thread.c', 'transfer.c',
    'variable.c',
    'collective/communicator.c', 'collective/mpi_transport.c', 'collective/patience.c',
    'collective/reducer.c', 'collective/shared.c', 'collective/vigil.c', 'collective/cluster.c',
    has_job_kinds ? ['collective/follow.c', 'collective/lead.c', 'job_kind.c', 'plugin/api.c', 'plugin/part.c', 'snapshot.c', 'viewing.c'] : [],
    have_cuda ? [cuda_device_sources, cuda_generator.process(cuda_probe_source)] : 'cuda/absent.c',
    c_args: '-DMPI_MODULE_FOLDER="../@0@"'.format(mpi_module_folder),
    dependencies: runtime_dependencies,
  ),
  dependencies: runtime_dependencies,
)

link_check_source = files('collective/check_main.c')
executable('gtrain-link-check', link_check_source, dependencies: runtime_dep)
