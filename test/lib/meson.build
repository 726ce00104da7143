suites += {
  'ground': [
    files(
      'base_test.cpp',
      'block_pool_test.cpp',
      'cron_test.cpp',
      'id_map_test.cpp',
      'index_set_test.cpp',
      'record_test.cpp',
      'text_tools_test.cpp',
    ),
    ground,
  ],
  'files': [files('files_test.cpp'), file_sets],
  'grpc': [files('grpc_test.cpp'), grpc],
  'http': [files('http_test.cpp', 'parking_test.cpp', 'proxy_test.cpp', 'websocket_test.cpp'), http],
}
