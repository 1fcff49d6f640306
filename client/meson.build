subdir('lib')
subdir('ctl')
