scene_test_deps = [harness_dep, export_dep, demo_dep, libpng, turbojpeg]
scene_fixture = static_library('scene_fixture', 'fixture.c', dependencies: scene_test_deps)

foreach name : ['cache', 'colmap', 'photos', 'mutations', 'demo']
  test(
    name,
    executable('test_' + name, 'test_@0@.c'.format(name),
               link_with: scene_fixture, dependencies: scene_test_deps),
    protocol: 'tap', suite: 'scene', timeout: 120,
  )
endforeach

executable('scene_dump', 'scene_dump.c', dependencies: [scene_dep, splat_options_dep, sodium])

foreach name : ['colmap', 'transforms', 'ply', 'image']
  fuzzers += {name: [files('fuzz_@0@.c'.format(name)), [scene_dep]]}
endforeach
