foreach name : ['export']
  test(
    name,
    executable(name + '_test', name + '_test.c', link_with: scene_fixture, dependencies: scene_test_deps),
    protocol: 'tap', suite: 'export', timeout: 120,
  )
endforeach

executable('convert_driver', 'convert_driver.c', dependencies: export_dep)
