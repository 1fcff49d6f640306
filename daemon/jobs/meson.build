jobs_dependencies = [runtime_dep, sqlite, zlib, libacl]
jobs_dep = declare_dependency(
  link_with: static_library(
    'jobs',
    'access.c', 'cache.c', 'checkpoint.c', 'database.c', 'history.c', 'host.c', 'housekeeper.c',
    'job.c', 'lending.c', 'lifecycle.c', 'lock_file.c', 'logger.c', 'lookup.c', 'outcome.c',
    'queue.c', 'quota.c', 'record.c', 'recovery.c', 'report.c', 'results.c', 'rights.c', 'runner.c',
    'saver.c', 'scheduler.c', 'scribe.c', 'store.c', 'submit.c', 'text_file.c', 'training.c',
    'transcript.c', 'uploads.c', 'visit.c',
    'plugins/declarations.c', 'plugins/describe.c', 'plugins/kind.c', 'plugins/plugins.c',
    dependencies: jobs_dependencies,
  ),
  dependencies: jobs_dependencies,
)
