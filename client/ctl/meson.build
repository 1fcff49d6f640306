subdir('demo')

# Everything but main, so that tests can link it.
ctl_deps = [client_dep, splat_dep, demo_dep, threads]
ctl_dep = declare_dependency(
  link_with: static_library(
    'ctl',
    'argument_checks.c', 'arguments.c', 'batch.c', 'catalogue.c', 'child.c', 'commands.c',
    'convert_command.c', 'csv.c', 'daemon_command.c', 'demo_command.c', 'format.c', 'help.c',
    'inspect_command.c', 'interrupt.c', 'job.c', 'original_flags.c', 'output_folder.c',
    'plugin_options.c', 'print.c', 'private_daemon.c', 'progress.c', 'relay.c', 'requests.c',
    'session.c', 'show.c', 'ssh.c', 'submit.c', 'train.c', 'view/bridge.c', 'view/browser.c',
    'view/eval_command.c', 'view/link.c', 'view/model_file.c', 'view/render_command.c',
    'view/view_command.c',
    dependencies: ctl_deps,
  ),
  dependencies: ctl_deps,
)

gtrainctl = executable('gtrainctl', 'main.c', dependencies: ctl_dep, install: true)
