documents = get_option('datadir') / 'doc/gtrain'
install_data('../README.md', '../LICENSE', install_dir: documents)
install_subdir('../docs', install_dir: documents)

installed = [gtraind, gtrainctl, client_shared_library] + (mpi.found() ? [mpi_module] : [])
if meson.can_run_host_binaries()
  man_pages = get_option('mandir') / 'man1'
  bash_completions = get_option('datadir') / 'bash-completion/completions'
  # Debian's zsh looks in the first under /usr, and in the second under /usr/local.
  zsh_completions = (
    get_option('datadir') / 'zsh' / (get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions')
  )
  installed += custom_target(
    'manuals',
    output: ['gtrainctl.1', 'gtraind.1', 'gtrainctl', 'gtraind', '_gtrainctl', '_gtraind'],
    command: [
      import('python').find_installation(), files('manuals.py'), meson.project_version(),
      executable('describe_client', 'describe_client.c', dependencies: ctl_dep),
      executable('describe_daemon', 'describe_daemon.c', dependencies: daemon_dep),
      '@OUTDIR@',
    ],
    install: true,
    install_dir: [man_pages, man_pages, bash_completions, bash_completions, zsh_completions, zsh_completions],
  )
endif

# All that `meson install` needs, without the tests.
alias_target('installed', installed)
