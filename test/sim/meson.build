# Optimized like the product, so that many seeds run in little time.
sim = declare_dependency(
  link_with: static_library(
    'sim',
    'invariants.cpp',
    'job_spec.cpp',
    'launches.cpp',
    'machine.cpp',
    'quiet.cpp',
    'simulation.cpp',
    'world.cpp',
    dependencies: server,
    cpp_pch: pch,
    build_by_default: false,
  ),
  dependencies: server,
)
executable('simulate', 'main.cpp', dependencies: sim, build_by_default: false)
suites += {'sim': [files('sim_test.cpp'), sim]}
