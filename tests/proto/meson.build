manual = '-DPROTOCOL_MANUAL="@0@"'.format(meson.project_source_root() / 'docs/protocol.md')

foreach name : ['message', 'options']
  test(
    name,
    executable(
      name + '_test', name + '_test.c',
      c_args: manual, dependencies: [harness_dep, proto_dep],
    ),
    protocol: 'tap', suite: 'proto',
  )
endforeach

fuzzers += {
  'frame': [files('fuzz_frame.c'), [proto_dep]],
  'request': [files('fuzz_request.c'), [proto_dep, splat_options_dep]],
}
