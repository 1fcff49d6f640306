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
# The plugins' header is named as it is installed: "gtrain/plugin.h".
includes = include_directories('.', 'daemon', 'include')

threads = dependency('threads')
libm = cc.find_library('m')
subdir('toolkit')
subdir('base')

if get_option('self_test_only')
  subdir('daemon/runtime')
  subdir('daemon/splat/kernels')
  subdir('daemon/splat/selftest')
  subdir_done()
endif

# For each variable, the name that pkg-config knows and that of the library. ./dev carry copies the same.
carried = get_option('carried_libraries')
foreach variable, names : {
  'libuv': ['libuv', 'uv'],
  'cjson': ['libcjson', 'cjson'],
  'sodium': ['libsodium', 'sodium'],
  'inih': ['inih', 'inih'],
  'libpng': ['libpng', 'png'],
  'turbojpeg': ['libturbojpeg', 'turbojpeg'],
  'sqlite': ['sqlite3', 'sqlite3'],
  'systemd': ['libsystemd', 'systemd'],
  'libacl': ['libacl', 'acl'],
  'libarchive': ['libarchive', 'archive'],
  'zlib': ['zlib', 'z'],
  'zstd': ['libzstd', 'zstd'],
  'libwebp': ['libwebp', 'webp'],
  'microhttpd': ['libmicrohttpd', 'microhttpd'],
}
  set_variable(variable, carried == '' ? dependency(names[0]) : declare_dependency(
    compile_args: ['-isystem' + carried / 'include', '-isystem' + carried / 'include/cjson'],
    dependencies: cc.find_library(names[1], dirs: carried / 'lib'),
  ))
endforeach
if get_option('b_sanitize') == 'thread'
  libuv = declare_dependency(
    link_whole: static_library('seen_close', 'tests/support/seen_close.c'),
    dependencies: [libuv, cc.find_library('dl')],
  )
endif

subdir('include')
subdir('proto')
subdir('client/web')
subdir('daemon')
subdir('client')
subdir('systemd')
subdir('packaging')
subdir('tests')
