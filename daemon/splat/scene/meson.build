scene_sources = files(
  'bounds.c', 'capture.c', 'colmap.c', 'colmap_binary.c', 'colmap_records.c', 'colmap_text.c',
  'digest.c', 'image.c', 'image_jpeg.c', 'image_png.c', 'image_webp.c', 'input.c', 'inspect.c',
  'layout.c', 'lens.c', 'loose_json.c', 'names.c', 'photo.c', 'photo_cache.c', 'photo_files.c',
  'picture.c', 'ply_table.c', 'point_cloud.c', 'product.c', 'recipe.c', 'scene.c', 'source.c',
  'stereo.c', 'survey.c', 'text_file.c', 'text_lines.c', 'transforms.c', 'transforms_frame.c',
  'undistort.c', 'unpack.c', 'views.c',
  'posing/child.c', 'posing/frame_picker.c', 'posing/posing.c', 'posing/reconstruct.c',
  'posing/video.c',
)

scene_dep = declare_dependency(
  link_with: static_library(
    'scene', scene_sources,
    dependencies: [runtime_dep, libpng, turbojpeg, libwebp, libarchive, sodium],
  ),
  dependencies: runtime_dep,
)
