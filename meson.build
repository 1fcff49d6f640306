project(
  'gtrain', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release', 'debug=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGTRAIN_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  language: 'c',
)

# Headers are named from the top of the tree or from daemon/: "base/error.h", "runtime/engine.h".
includes = include_directories('.', 'daemon')

threads = dependency('threads')
libm = cc.find_library('m')
libuv = dependency('libuv')
cjson = dependency('libcjson')
sodium = dependency('libsodium')
inih = dependency('inih')
libpng = dependency('libpng')
turbojpeg = dependency('libturbojpeg')

subdir('toolkit')
subdir('base')
subdir('proto')
subdir('daemon')
subdir('client')
subdir('tests')
