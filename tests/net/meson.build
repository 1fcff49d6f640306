test(
  'listener',
  executable('listener_test', 'listener_test.c', dependencies: [net_dep, queue_rig_dep]),
  protocol: 'tap', suite: 'net', timeout: 120,
)
