project(
  'orch',
  'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'werror=true', 'optimization=2', 'debug=false'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  # Designated initializers leave members out on purpose.
  '-Wno-missing-field-initializers',
  '-ffunction-sections',
  '-fdata-sections',
  language: 'cpp',
)
# GCC 12 warns falsely about std::string concatenation under optimization (its bug 105329).
add_project_arguments(cpp.get_supported_arguments('-Wno-restrict'), language: 'cpp')
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

catch2 = dependency('catch2', version: '>= 2.13')
cctz = cpp.find_library('cctz', has_headers: 'cctz/time_zone.h') # 2.3 or later; it has no pkg-config file
crypt = dependency('libcrypt', version: '>= 4.4')
fmt = dependency('fmt', version: '>= 9.1')
hwloc = dependency('hwloc', version: '>= 2.9')
json = dependency('nlohmann_json', version: '>= 3.11')
# Its headers alone: the library is loaded when an artifact is unpacked.
libarchive_whole = dependency('libarchive', version: '>= 3.4')
libarchive = libarchive_whole.partial_dependency(compile_args: true)
openssl = dependency('openssl', version: '>= 3.0')
re2 = dependency('re2') # its pkg-config file says 0.0.0, whatever the release
sqlite = dependency('sqlite3', version: '>= 3.40')
threads = dependency('threads')
wslay = cpp.find_library('wslay', has_headers: 'wslay/wslay.h') # 1.1; it has no pkg-config file
yaml = dependency('yaml-0.1', version: '>= 0.2.5')
zlib = dependency('zlib', version: '>= 1.2')

root = include_directories('.')
pch = meson.project_source_root() / 'lib/pch/common.hpp'

subdir('lib')
subdir('hcl')
subdir('scheduler')
subdir('fingerprint')
subdir('drivers')
subdir('cmd')
subdir('test')

orch = executable('orch', 'cmd/main.cpp', dependencies: cmd, install: true)
subdir('cmd/package')
subdir('man')
