project(
  'orch',
  'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  # Most of a file's compile time goes on the standard headers and their templates, so files are compiled in batches.
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false', 'unity=on', 'unity_size=20'],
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
# GCC 13 and 14 warn of any reference that is returned by a function which was given a temporary.
add_project_arguments(cpp.get_id() == 'gcc' ? cpp.get_supported_arguments('-Wno-dangling-reference') : [], language: 'cpp')
# A batch includes its sources, and GCC takes an included file's unnamed namespace for a header's.
add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')
add_project_arguments(get_option('b_sanitize') == 'none' ? [] : '-DORCH_SANITIZED', language: 'cpp')
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')

catch2 = dependency('catch2', version: '>= 2.13')
cctz = cpp.find_library('cctz', has_headers: 'cctz/time_zone.h') # 2.3 or later; it has no pkg-config file
cli11 = dependency('CLI11', version: '>= 2.1')
crypt = dependency('libcrypt', version: '>= 4.4')
fmt = dependency('fmt', version: '>= 9.1')
httplib = dependency('cpp-httplib', version: '>= 0.11.4')
hwloc = dependency('hwloc', version: '>= 2.9')
json = dependency('nlohmann_json', version: '>= 3.11')
# Static, like libcap. It needs OpenSSL.
ldns = dependency('ldns', version: '>= 1.8', static: true)
libacl = dependency('libacl')
# Its headers alone: the library is loaded when an artifact is unpacked.
libarchive_whole = dependency('libarchive', version: '>= 3.4')
libarchive = libarchive_whole.partial_dependency(compile_args: true)
# Static, since each shared library slows the start of every command.
libcap = dependency('libcap', version: '>= 2.44', static: true)
libdeflate = dependency('libdeflate', version: '>= 1.14', static: true)
nghttp2 = dependency('libnghttp2', version: '>= 1.43', static: true)
openssl = dependency('openssl', version: '>= 3.0')
re2 = dependency('re2') # its pkg-config file says 0.0.0, whatever the release
sqlite = dependency('sqlite3', version: '>= 3.40')
threads = dependency('threads')
wslay = cpp.find_library('wslay', has_headers: 'wslay/wslay.h') # 1.1; it has no pkg-config file
yaml = dependency('yaml-0.1', version: '>= 0.2.5')
zlib = dependency('zlib', version: '>= 1.2')

# These are headers alone, with no pkg-config file.
foreach header : ['jwt/jwt.hpp', 'protozero/pbf_reader.hpp', 'utf8cpp/utf8.h']
  cpp.has_header(header, required: true)
endforeach

root = include_directories('.')
# Each target precompiles the header again, which pays only when its files are compiled one by one.
pch = get_option('unity') == 'off' ? meson.project_source_root() / 'lib/pch/common.hpp' : []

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
