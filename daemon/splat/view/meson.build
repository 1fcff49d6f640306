splat_view_sources = files(
  'cameras.c', 'easel.c', 'live.c', 'model_kind.c', 'orbit.c', 'pixels.c', 'stored.c', 'subject.c',
)
