# The simulator compiles the real .cu files and the real CUDA backend for the host. It borrows
# g++'s sanitizer hooks, so it cannot run beside a sanitizer.
have_cudasim = (
  not sanitized and host_machine.cpu_family() in ['x86_64', 'aarch64']
  and add_languages('cpp', native: false, required: false)
  and meson.get_compiler('cpp').get_id() == 'gcc'
)
if not have_cudasim
  test('simulator', find_program('sh'), args: ['-c', 'exit 77'], suite: 'cudasim')
  subdir_done()
endif

cudasim_headers = declare_dependency(
  include_directories: [includes, include_directories('include')],
  compile_args: ['-DGTRAIN_CUDA', '-DGTRAIN_SIMULATED'],
)
# meson will not give a .cu file to g++, so each gets a .cpp file that includes it.
as_cpp = generator(
  find_program('sh'), output: '@PLAINNAME@.cpp', capture: true,
  arguments: ['-c', 'echo "#include <cuda_runtime.h>"; echo "#include <$(realpath "$0")>"', '@INPUT@'],
)
cudasim_cpp_args = [
  '-D_GNU_SOURCE', '-std=gnu++17', '-O2', '-fno-exceptions', '-fno-threadsafe-statics',
  '-fno-math-errno', '-fno-strict-aliasing', '-Wno-unknown-pragmas', '-Wno-missing-field-initializers',
  '-fsanitize=thread,alignment', '--param=tsan-instrument-func-entry-exit=0',
  # Loads that the source does not make would look like faults.
  '-fno-hoist-adjacent-loads', '-fno-tree-loop-im',
]

# Linked whole and first, these take the place of the build's own CUDA objects, or their absence.
cudasim_dep = declare_dependency(
  link_whole: static_library(
    'cudasim',
    'sim/accesses.c', 'sim/copies.c', 'sim/fiber.c', 'sim/machine.c', 'sim/memory.c',
    'sim/nccl.c', 'sim/nccl_kernels.c', 'sim/streams.c', 'sim/threads.c', cuda_device_sources, as_cpp.process(cuda_probe_source),
    c_args: ['-ftls-model=initial-exec', '-fno-semantic-interposition', '-DNCCL_FILE=NULL'],
    cpp_args: cudasim_cpp_args,
    dependencies: [cudasim_headers, proto_dep, threads],
  ),
  link_args: '-rdynamic', # For dlsym to find the model of NCCL.
  dependencies: [cudasim_headers, runtime_dep],
)
cudasim_kernels_dep = declare_dependency(
  link_whole: static_library(
    'cudasim_kernels',
    '../../daemon/splat/kernels/choose.c',
    as_cpp.process(cuda_kernel_sources),
    cpp_args: cudasim_cpp_args, dependencies: [cudasim_headers, proto_dep],
  ),
  dependencies: [cudasim_dep, kernels_dep],
)
executable('gtraind-sim', '../../daemon/main.c', dependencies: [cudasim_kernels_dep, gtraind_dependencies])
executable('gtrain-link-check-sim', link_check_source, dependencies: cudasim_dep)

planted = static_library(
  'planted', as_cpp.process('planted.cu'), cpp_args: cudasim_cpp_args, dependencies: cudasim_headers,
)
foreach path : ['device', 'discovery', 'faults', 'nccl', '../runtime/collective', '../runtime/reducer']
  name = path.split('/')[-1]
  test(
    name,
    executable(name + '_test', path + '_test.c', link_with: planted, dependencies: [cudasim_dep, harness_dep]),
    protocol: 'tap', suite: 'cudasim', timeout: 120,
  )
endforeach

whole_step_tests = parallel_tests
foreach name : ['kernels', 'steps', 'training']
  whole_step_tests += {name: files(name + '_test.c')}
endforeach
foreach name, source : whole_step_tests
  test(
    name,
    executable(
      name + '_test', source,
      dependencies: [cudasim_kernels_dep, splat_dep, selftest_dep, demo_dep, harness_dep],
    ),
    protocol: 'tap', suite: 'cudasim', timeout: 600, priority: 1, # The longest start first.
  )
endforeach
