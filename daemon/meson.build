subdir('runtime')
subdir('splat')
subdir('jobs')
subdir('net')
