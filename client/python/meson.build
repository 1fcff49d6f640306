# As source, for `pip install` into any environment. The .deb also gives it to the system's Python.
python_package = get_option('datadir') / 'gtrain/python'
foreach folder : ['gtrain', 'build_support']
  install_subdir(folder, install_dir: python_package, exclude_directories: '__pycache__')
endforeach
install_data('pyproject.toml', install_dir: python_package)
install_data('examples/sweep.py', install_dir: get_option('datadir') / 'doc/gtrain/examples')
