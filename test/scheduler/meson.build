suites += {
  'scheduler': [
    files(
      'bench.cpp',
      'condition_test.cpp',
      'explain_test.cpp',
      'launch_test.cpp',
      'moving_test.cpp',
      'placement_test.cpp',
      'ranking_test.cpp',
      'recovery_test.cpp',
      'rollout_test.cpp',
    ),
    sim,
  ],
}
