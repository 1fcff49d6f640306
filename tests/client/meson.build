foreach name : ['arguments', 'library', 'terminal']
  test(
    name,
    executable(name + '_test', name + '_test.c', dependencies: [harness_dep, ctl_dep]),
    protocol: 'tap',
    suite: 'client',
  )
endforeach
