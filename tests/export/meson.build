export_clouds = static_library('export_clouds', 'clouds.c', dependencies: scene_test_deps)

foreach name : ['export', 'formats', 'arrange']
  test(
    name,
    executable(name + '_test', name + '_test.c', c_args: '-Wno-missing-field-initializers',
               link_with: [export_clouds, scene_fixture], dependencies: [scene_test_deps, cjson]),
    protocol: 'tap', suite: 'export', timeout: 120,
  )
endforeach

executable('convert_driver', 'convert_driver.c', dependencies: export_dep)

fuzzers += {'model': [files('fuzz_model.c'), [export_dep]]}
