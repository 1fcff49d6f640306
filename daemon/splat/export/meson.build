export_dep = declare_dependency(
  link_with: static_library(
    'export',
    'arrange.c', 'cloud.c', 'codebook.c', 'codec.c', 'convert.c', 'dot_splat.c', 'formats.c',
    'inria.c', 'load.c', 'palette.c', 'ply.c', 'ply_load.c', 'preview.c', 'sog_load.c',
    'sog_save.c', 'spz_load.c', 'spz_save.c', 'survey.c', 'turn.c', 'up.c', 'zip.c', '../ranking.c',
    c_args: '-fno-math-errno',
    dependencies: [scene_dep, cjson, libarchive, libpng, libwebp, zlib, zstd],
  ),
  dependencies: scene_dep,
)
