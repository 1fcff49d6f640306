# gtrainctl links the option table alone, to check flags and print help with no daemon.
splat_options_dep = declare_dependency(
  link_with: static_library('splat_options', 'options.c', dependencies: proto_dep),
  dependencies: proto_dep,
)

subdir('scene')
subdir('export')
subdir('kernels')
subdir('selftest')

splat_dependencies = [splat_options_dep, scene_dep, export_dep, kernels_dep, runtime_dep]
splat_dep = declare_dependency(
  link_with: static_library(
    'splat',
    'dataset.c', 'exposures.c', 'model.c', 'neighbours.c', 'photo_store.c', 'pipeline.c', 'ranking.c',
    'results.c', 'schedule.c', 'seeds.c', 'site.c', 'splat.c', 'trainer.c',
    'strategy/census.c', 'strategy/classic.c', 'strategy/default.c', 'strategy/mcmc.c',
    'strategy/paper.c',
    c_args: '-fno-math-errno',
    dependencies: splat_dependencies,
  ),
  dependencies: splat_dependencies,
)
