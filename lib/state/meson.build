state = declare_dependency(
  link_with: static_library(
    'state',
    'change.cpp',
    'checkpointer.cpp',
    'etcd.cpp',
    'replicated_log.cpp',
    'snapshot.cpp',
    'sqlite.cpp',
    'sqlite_store.cpp',
    'state.cpp',
    'state_copies.cpp',
    'store.cpp',
    'summary.cpp',
    dependencies: [api, sqlite],
    cpp_pch: pch,
  ),
  dependencies: api,
)
