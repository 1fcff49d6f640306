scene_dep = declare_dependency(
  link_with: static_library(
    'scene',
    'capture.c', 'colmap.c', 'colmap_binary.c', 'colmap_records.c', 'colmap_text.c',
    'image.c', 'image_jpeg.c', 'image_png.c', 'photo.c', 'ply_table.c', 'scene.c', 'source.c', 'text_lines.c',
    'views.c',
    dependencies: [runtime_dep, libpng, turbojpeg, sodium],
  ),
  dependencies: runtime_dep,
)
