cli_sources = files(
  'acl_policy.cpp',
  'acl_token.cpp',
  'alloc_control.cpp',
  'alloc_files.cpp',
  'alloc_status.cpp',
  'arguments.cpp',
  'catalog.cpp',
  'certificate.cpp',
  'cluster.cpp',
  'command.cpp',
  'completion.cpp',
  'deployment.cpp',
  'dispatch.cpp',
  'eval.cpp',
  'exec.cpp',
  'exec_session.cpp',
  'general.cpp',
  'help.cpp',
  'interrupt.cpp',
  'job_check.cpp',
  'job_control.cpp',
  'job_diff.cpp',
  'job_explain.cpp',
  'job_file.cpp',
  'job_history.cpp',
  'job_plan.cpp',
  'job_restart.cpp',
  'job_run.cpp',
  'job_status.cpp',
  'listing.cpp',
  'lookup.cpp',
  'monitor.cpp',
  'namespace.cpp',
  'node_control.cpp',
  'node_status.cpp',
  'outcome.cpp',
  'output.cpp',
  'placement.cpp',
  'record_file.cpp',
  'servers.cpp',
  'service.cpp',
  'snapshot.cpp',
  'status.cpp',
  'tables.cpp',
  'task_output.cpp',
  'tls.cpp',
  'usage.cpp',
  'var.cpp',
  'wait.cpp',
)
cli_uses = [api, state, validate]

built_with = [cpp.get_id() + '=' + cpp.version()]
foreach library : [crypt, fmt, hwloc, json, libarchive_whole, openssl, sqlite, yaml, zlib]
  built_with += library.name() + '=' + library.version()
endforeach
# These three do not tell their versions, so the package manager is asked where there is one.
dpkg_query = find_program('dpkg-query', required: false)
foreach name : ['cctz', 're2', 'wslay']
  known = dpkg_query.found() ? run_command(dpkg_query, '-Wf', '${Version}', f'lib@name@-dev', check: false).stdout() : ''
  built_with += name + '=' + (known != '' ? known : 'unknown')
endforeach
cli_sources += vcs_tag(
  input: configure_file(
    input: 'build_info.cpp.in',
    output: 'build_info.cpp.untagged',
    configuration: {'LIBRARIES': ','.join(built_with), 'VCS_TAG': '@VCS_TAG@'},
  ),
  output: 'build_info.cpp',
  command: ['git', 'describe', '--always', '--dirty', '--abbrev=40', '--exclude=*'],
  fallback: 'unknown',
)

cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_uses, cpp_pch: pch),
  dependencies: cli_uses,
)
