suites += {
  'scheduler': [
    files(
      'bench.cpp',
      'clock_test.cpp',
      'condition_test.cpp',
      'devices_test.cpp',
      'diagnosis_test.cpp',
      'explain_test.cpp',
      'gang_test.cpp',
      'launch_test.cpp',
      'moving_test.cpp',
      'placement_test.cpp',
      'queue_test.cpp',
      'ranking_test.cpp',
      'recovery_test.cpp',
      'rollout_test.cpp',
    ),
    sim,
  ],
}
