suites += {
  'client': [
    files(
      'alloc_dir_test.cpp',
      'environment_test.cpp',
      'json_service_test.cpp',
      'lifecycle_test.cpp',
    ),
    client,
  ],
}
