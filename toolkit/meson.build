# Finds the CUDA toolkit. Gives `have_cuda` and, if that is true:
#   cuda_generator   turns .cu files into objects; meson's own CUDA support misses edited headers
#   cudart_dep       the toolkit's headers and static runtime, and the define GTRAIN_CUDA

have_cuda = false
cudart_dep = declare_dependency()
cuda_option = get_option('cuda')

# The driver does not start under the sanitizers, so those builds have CUDA only on request.
sanitized = get_option('b_sanitize') != 'none'
if cuda_option.disabled() or (cuda_option.auto() and (sanitized or meson.is_cross_build()))
  summary('CUDA', 'no')
  subdir_done()
endif

cuda_home = run_command('sh', '-c', 'echo "${CUDA_HOME:-/usr/local/cuda}"', check: true).stdout()
nvcc = find_program(
  'nvcc', cuda_home.strip() / 'bin/nvcc', '/usr/local/cuda/bin/nvcc', required: cuda_option,
)
if not nvcc.found()
  summary('CUDA', 'no: nvcc is not on PATH, under CUDA_HOME or in /usr/local/cuda')
  subdir_done()
endif

# Only nvcc knows its folders: each way of installing the toolkit lays them out differently.
cuda_include_args = []
cuda_library_folders = []
nvcc_trial = run_command(nvcc, '--dryrun', '-x', 'cu', '-c', '/dev/null', check: false)
foreach line : nvcc_trial.stderr().split('\n')
  foreach word : line.startswith('#$ INCLUDES=') or line.startswith('#$ LIBRARIES=') ? line.split('"') : []
    if word.startswith('-I')
      cuda_include_args += '-isystem' + word.substring(2)
    elif word.startswith('-L') and not word.endswith('stubs')
      cuda_library_folders += [word.substring(2), word.substring(2) / '../lib']
    endif
  endforeach
endforeach
cudart = cc.find_library('cudart_static', dirs: cuda_library_folders, required: false)

nvcc_banner = run_command(nvcc, '--version', check: false).stdout().split('release ')
cuda_version = nvcc_banner.get(1, '0').split(',')[0]
nvcc_check = run_command(nvcc, '-std=c++17', '-x', 'cu', '-E', '/dev/null', '-o', '/dev/null', check: false)
cuda_problem = ''
if cuda_version.version_compare('< 12')
  cuda_problem = '@0@ is version @1@; 12 or later is needed'.format(nvcc.full_path(), cuda_version)
elif nvcc_check.returncode() != 0
  cuda_problem = 'nvcc does not work (NVCC_CCBIN chooses its C++ compiler): ' + nvcc_check.stderr().strip()
elif not cudart.found()
  cuda_problem = 'the toolkit of @0@ lacks libcudart_static.a'.format(nvcc.full_path())
endif
if cuda_problem != ''
  assert(cuda_option.auto(), cuda_problem)
  summary('CUDA', 'no: ' + cuda_problem)
  subdir_done()
endif

# Code for sm_80 also runs on sm_87 and sm_88, and so on within each major version.
usual_targets = ['sm_75', 'sm_80', 'sm_86', 'sm_89', 'sm_90', 'sm_100', 'sm_110', 'sm_120']
known_targets = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
wanted_targets = get_option('gpu_targets')
if wanted_targets == ['all']
  wanted_targets = usual_targets
elif wanted_targets in [['auto'], []]
  wanted_targets = []
  gpu_query = 'nvidia-smi --query-gpu=compute_cap --format=csv,noheader'
  foreach capability : run_command('sh', '-c', gpu_query, check: false).stdout().split()
    wanted_targets += 'sm_' + capability.replace('.', '')
  endforeach
else
  foreach target : wanted_targets
    assert(
      target in known_targets and target.substring(3).to_int() >= 75,
      'gpu_targets: CUDA @0@ cannot build gtrain for "@1@"; give auto, all, or names such as sm_86'.format(cuda_version, target),
    )
  endforeach
endif

cuda_targets = []
newest_target = 75
foreach target : known_targets
  if target in wanted_targets and target.substring(3).to_int() >= 75
    cuda_targets += target
    if target.substring(3).to_int() > newest_target
      newest_target = target.substring(3).to_int()
    endif
  endif
endforeach
if cuda_targets == []
  cuda_targets = ['sm_75'] # The driver compiles its PTX for any later GPU.
endif

nvcc_args = [
  '-O3', '-std=c++17', '-lineinfo', '-D_GNU_SOURCE', '-DGTRAIN_CUDA',
  '-I' + meson.project_source_root(), '-I' + meson.project_source_root() / 'daemon',
  '-Xcompiler=-fPIC,-Wall', '-Xptxas=-warn-spills',
  '-gencode=arch=compute_@0@,code=compute_@0@'.format(newest_target),
]
foreach target : cuda_targets
  nvcc_args += '-gencode=arch=@0@,code=@1@'.format(target.replace('sm', 'compute'), target)
endforeach
if get_option('werror')
  nvcc_args += ['-Werror=all-warnings', '-Xptxas=-Werror', '-Xcompiler=-Werror']
endif

have_cuda = true
cuda_generator = generator(
  nvcc,
  output: '@PLAINNAME@.o',
  depfile: '@PLAINNAME@.d',
  arguments: nvcc_args + ['@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
cudart_dep = declare_dependency(
  compile_args: cuda_include_args + ['-DGTRAIN_CUDA'],
  link_args: ['-lstdc++', '-ldl', '-lrt'],
  dependencies: [cudart, threads],
)
summary('CUDA', '@0@, for @1@ and later GPUs'.format(cuda_version, ', '.join(cuda_targets)))
