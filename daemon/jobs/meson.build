jobs_dep = declare_dependency(
  link_with: static_library(
    'jobs',
    'job.c', 'lock_file.c', 'logger.c', 'queue.c', 'report.c', 'runner.c', 'store.c',
    'text_file.c', 'transcript.c',
    dependencies: runtime_dep,
  ),
  dependencies: runtime_dep,
)
