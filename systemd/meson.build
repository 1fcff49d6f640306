unit_folders = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'sysconfdir': get_option('prefix') / get_option('sysconfdir'),
}

# systemd looks in lib/, whatever libdir is.
configure_file(
  input: 'gtraind.service.in', output: 'gtraind.service',
  configuration: unit_folders, install_dir: 'lib/systemd/system',
)
install_data('gtraind.socket', install_dir: 'lib/systemd/system')
install_data(
  configure_file(input: 'gtraind-user.service.in', output: '@BASENAME@', configuration: unit_folders),
  rename: 'gtraind.service', install_dir: 'lib/systemd/user',
)
install_data('sysusers.conf', rename: 'gtrain.conf', install_dir: 'lib/sysusers.d')

# An administrator's own file must outlive the next install.
meson.add_install_script(
  'sh', '-c', 'test -e "${DESTDIR:-}$1" || install -D -m 644 "$0" "${DESTDIR:-}$1"',
  files('gtraind.conf'), unit_folders['sysconfdir'] / 'gtrain/gtraind.conf',
)
