subdir('lib')
subdir('ctl')
subdir('python')
