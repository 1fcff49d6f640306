demo_dep = declare_dependency(dependencies: base_dep)
