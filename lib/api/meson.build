api = declare_dependency(
  link_with: static_library(
    'api',
    'alloc_views.cpp',
    'client.cpp',
    'node_protocol.cpp',
    'request_body.cpp',
    'views.cpp',
    dependencies: http,
    cpp_pch: pch,
  ),
  dependencies: http,
)
