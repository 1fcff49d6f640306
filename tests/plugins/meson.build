examples = meson.project_source_root() / 'examples/plugins'
needles_source = files(examples / 'needles/needles.c')
openblas = dependency('openblas', required: false, include_type: 'system')

plugins = {
  'needles': [needles_source, [], []],
  'probe': ['probe.c', [threads], []],
  'probe-2': ['probe.c', [threads], '-DTALLY_VERSION=2'],
}
if openblas.found()
  perceptron_sources = []
  foreach name : ['dataset.c', 'network.c', 'perceptron.c', 'safetensors.c']
    perceptron_sources += files(examples / 'perceptron' / name)
  endforeach
  plugins += {'perceptron': [perceptron_sources, [openblas, zlib], '-fno-math-errno']}
endif

foreach name, parts : plugins
  shared_module(
    name, parts[0], name_prefix: '', gnu_symbol_visibility: 'hidden',
    include_directories: includes, dependencies: [libm, parts[1]], c_args: parts[2],
  )
endforeach

# It finds the simulator's functions in gtraind-sim.
if have_cudasim
  shared_module(
    'needles-sim', needles_source, as_cpp.process(examples / 'needles/needles.cu'), name_prefix: '',
    c_args: '-DNEEDLES_CUDA', cpp_args: cudasim_cpp_args, dependencies: [cudasim_headers, libm],
  )
endif
