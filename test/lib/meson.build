suites += {
  'ground': [
    files(
      'base_test.cpp',
      'cron_test.cpp',
      'id_map_test.cpp',
      'record_test.cpp',
      'text_tools_test.cpp',
    ),
    ground,
  ],
  'http': [files('http_test.cpp', 'websocket_test.cpp'), http],
}
