test(
  'error', executable('error_test', 'error_test.c', dependencies: harness_dep),
  protocol: 'tap', suite: 'base',
)
