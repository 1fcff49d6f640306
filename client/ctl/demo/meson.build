demo_dep = declare_dependency(
  link_with: static_library(
    'demo',
    'camera.c', 'demo_scene.c', 'landmarks.c', 'lighting.c', 'model_files.c', 'parallel.c',
    'rays.c', 'render.c', 'room.c', 'shapes.c', 'sight.c', 'still_life.c', 'texture.c',
    'world.c',
    c_args: '-fno-math-errno',
    dependencies: [base_dep, threads, turbojpeg],
  ),
  dependencies: base_dep,
)
