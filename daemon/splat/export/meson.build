export_dep = declare_dependency(
  link_with: static_library('export', 'ply.c', 'preview.c', dependencies: [scene_dep, libpng]),
  dependencies: scene_dep,
)
