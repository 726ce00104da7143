http = declare_dependency(
  link_with: static_library(
    'http',
    'body.cpp',
    'client.cpp',
    'connection.cpp',
    'exchange.cpp',
    'message.cpp',
    'reply.cpp',
    'server.cpp',
    'tls.cpp',
    'url.cpp',
    'websocket.cpp',
    dependencies: [ground, openssl, wslay, zlib],
    cpp_pch: pch,
  ),
  dependencies: ground,
)
