kernel_test_deps = [harness_dep, selftest_dep, kernels_dep]
trainer_test_deps = [harness_dep, splat_dep]

splat_tests = {
  'course': executable('course_test', 'course_test.c', dependencies: trainer_test_deps),
  'dataset': executable(
    'dataset_test', 'dataset_test.c',
    link_with: scene_fixture, dependencies: trainer_test_deps + scene_test_deps,
  ),
  'host': executable('host_test', 'host_test.c', dependencies: trainer_test_deps),
  'results': executable(
    'results_test', 'results_test.c', dependencies: [trainer_test_deps, demo_dep],
  ),
  'spread': executable('spread_test', 'spread_test.c', dependencies: trainer_test_deps),
  'state': executable('state_test', 'state_test.c', dependencies: [trainer_test_deps, demo_dep]),
  'steady': executable(
    'steady_test', 'steady_test.c',
    link_args: '-Wl,--wrap=block_alloc', dependencies: [trainer_test_deps, demo_dep],
  ),
  'strategy': executable(
    'strategy_test', 'strategy_test.c', 'tagged.c', dependencies: trainer_test_deps,
  ),
}
foreach name : ['kernels', 'reference', 'selftest', 'sort', 'threads', 'tiling']
  splat_tests += {name: executable(name + '_test', name + '_test.c', dependencies: kernel_test_deps)}
endforeach

# Users run the AVX-512 variant, which few build machines can. Emulated vectors are slow to compile,
# so this is hardly optimised, and left out under the sanitizers.
if (host_machine.cpu_family() == 'x86_64' and not sanitized and cc.has_header('simde/x86/avx512.h'))
  emulated_kernels = static_library(
    'kernels_avx512_emulated', cpu_kernel_sources,
    c_args: cpu_kernel_args + [
      '-DEMULATED_AVX512', '-DVARIANT=avx512_emulated', '-fno-inline',
      '-include', meson.current_source_dir() / 'emulated_avx512.h',
    ],
    override_options: ['optimization=1', 'debug=false'], dependencies: runtime_dep,
  )
  splat_tests += {
    'emulated_avx512': executable(
      'emulated_avx512_test', 'kernels_test.c', c_args: '-DEMULATED_AVX512',
      link_with: emulated_kernels, dependencies: [harness_dep, selftest_dep],
    ),
  }
endif

foreach name, program : splat_tests
  suites = name in ['kernels', 'reference'] ? ['splat', 'numeric'] : 'splat'
  test(name, program, protocol: 'tap', suite: suites, timeout: 120)
endforeach
