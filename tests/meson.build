harness_dep = declare_dependency(
  link_with: static_library('harness', 'support/harness.c', dependencies: base_dep),
  dependencies: base_dep,
)

executable('planted_fault', 'support/planted_fault.c', dependencies: [threads, libuv])

# Each is NAME: [sources, dependencies], for libFuzzer.
fuzzers = {}

subdir('base')
subdir('proto')
subdir('runtime')
subdir('scene')
subdir('export')
subdir('splat')
subdir('jobs')
subdir('net')
subdir('view')
subdir('client')
subdir('bench')
subdir('parallel')
subdir('cudasim')
subdir('plugins')

# Other builds only compile them, so that they keep up with the code.
foreach name, parts : fuzzers
  if '-fsanitize=fuzzer-no-link' in get_option('c_args')
    executable('fuzz_' + name, parts[0], dependencies: parts[1], link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz_' + name, parts[0], dependencies: parts[1])
  endif
endforeach
