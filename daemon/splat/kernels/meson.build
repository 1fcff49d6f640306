# One source, built once for each instruction set; choose.c picks one at run time.
cpu_kernel_sources = files(
  'cpu/accumulate.c', 'cpu/adam.c', 'cpu/batch.c', 'cpu/bin.c', 'cpu/blend.c', 'cpu/blend_backward.c',
  'cpu/deal.c', 'cpu/exposure.c', 'cpu/gradients.c', 'cpu/listing.c', 'cpu/loss.c', 'cpu/project.c',
  'cpu/rebuild.c', 'cpu/sort.c', 'cpu/survey.c', 'cpu/sweep_narrow.c', 'cpu/sweep_wide.c', 'cpu/table.c',
  'cpu/tiling.c', 'cpu/update.c',
)
# Tracking the variables of so much inlined code would double the time to compile it.
cpu_kernel_args = ['-g1', '-ffp-contract=fast', '-fno-math-errno', '-Wno-psabi']
if sanitized # The rest is built quickly there, but the tests spend their time in these.
  cpu_kernel_args += '-O2'
  # GCC 12 takes the frames that catch a use after return to be aligned to 64 bytes. They are to 32.
  cpu_kernel_args += cc.get_supported_arguments('--param=asan-use-after-return=0')
else # Interleaves independent chains, which a core that two threads share cannot see past.
  cpu_kernel_args += cc.get_supported_arguments('-fschedule-insns', '-fsched-pressure')
endif
cpu_kernel_args += '-fno-tree-slp-vectorize' # Scalars packed into vectors crowd the busy units.

# Haswell, which lacks PREFETCHW, runs it as no operation.
avx2_args = ['-mavx2', '-mfma', '-mbmi', '-mbmi2', '-mprfchw']
cpu_variants = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  cpu_variants += {
    'avx2': avx2_args + ['-mtune=skylake'],
    'avx512': avx2_args + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mtune=skylake'],
  }
endif

variant_libraries = []
foreach variant, args : cpu_variants
  variant_libraries += static_library(
    'kernels_' + variant, cpu_kernel_sources,
    c_args: cpu_kernel_args + args + ['-DVARIANT=' + variant],
    dependencies: runtime_dep,
  )
endforeach

# The simulator in tests/cudasim/ builds these too, also where there is no nvcc.
cuda_kernel_sources = files(
  'cuda/bin.cu', 'cuda/blend.cu', 'cuda/blend_backward.cu', 'cuda/exposure.cu', 'cuda/forecast.cu',
  'cuda/loss.cu', 'cuda/project.cu', 'cuda/rebuild.cu', 'cuda/sort.cu', 'cuda/table.cu',
  'cuda/share.cu', 'cuda/update.cu',
)
cuda_kernel_objects = have_cuda ? cuda_generator.process(cuda_kernel_sources) : []

kernels_dep = declare_dependency(
  link_with: static_library(
    'kernels', 'choose.c', cuda_kernel_objects,
    link_with: variant_libraries, dependencies: [runtime_dep, cudart_dep],
  ),
  dependencies: runtime_dep,
)
