proto_dep = declare_dependency(
  link_with: static_library(
    'proto',
    'frame.c', 'message.c', 'methods.c', 'option_value.c', 'options.c',
    dependencies: [base_dep, cjson],
  ),
  dependencies: [base_dep, cjson],
)
