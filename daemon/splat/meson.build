subdir('scene')
subdir('export')
subdir('kernels')
subdir('selftest')
subdir('view')

# gtrainctl links the option table, to check flags and print help with no daemon.
splat_options_dep = declare_dependency(
  link_with: static_library('splat_options', 'options.c', dependencies: [proto_dep, export_dep]),
  dependencies: [proto_dep, export_dep],
)

splat_dependencies = [splat_options_dep, scene_dep, export_dep, kernels_dep, runtime_dep]
splat_dep = declare_dependency(
  link_with: static_library(
    'splat',
    'budget.c', 'crew.c', 'dataset.c', 'exposures.c', 'frame.c', 'geometry.c', 'model.c', 'neighbours.c', 'photo_store.c', 'pipeline.c',
    'model_export.c', 'placement.c', 'results.c', 'review.c', 'schedule.c', 'scores.c',
    'seeds.c', 'site.c', 'splat.c', 'start.c', 'state.c', 'state_upgrade.c', 'trainer.c',
    'operators.c', 'rebuild.c', 'steps.c', 'parallel/division.c', 'parallel/replicas.c', 'parallel/shard.c',
    'parallel/shard_pixels.c', 'parallel/shard_records.c', 'parallel/shares.c', 'parallel/stepper.c',
    'strategy/census.c', 'strategy/classic.c', 'strategy/course.c', 'strategy/default.c',
    'strategy/mcmc.c', 'strategy/paper.c', splat_view_sources,
    c_args: '-fno-math-errno',
    dependencies: splat_dependencies,
  ),
  dependencies: splat_dependencies,
)
