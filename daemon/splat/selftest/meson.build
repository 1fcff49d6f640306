selftest_sources = files(
  'check_blend.c', 'check_image.c', 'check_project.c', 'check_rebuild.c', 'check_share.c',
  'check_step.c', 'check_update.c', 'checks.c', 'reference_blend.c', 'reference_loss.c',
  'reference_project.c', 'reference_step.c', 'report.c', 'rig.c', 'synthetic.c', 'timing.c',
  'trial.c',
)

# It takes the kernels as a table, so whoever uses it links the ones to judge.
selftest_dep = declare_dependency(
  link_with: static_library(
    'selftest', selftest_sources,
    c_args: '-Wno-missing-field-initializers', dependencies: runtime_dep,
    override_options: get_option('optimization') == '3' ? ['optimization=2'] : [],
  ),
  dependencies: runtime_dep,
)

executable('gtrain-self-test', 'main.c', dependencies: [selftest_dep, kernels_dep])
