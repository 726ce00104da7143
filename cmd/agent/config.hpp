#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/model/field.hpp"
#include "lib/model/node.hpp"
#include "lib/model/scheduler_config.hpp"

// The agent's configuration. Members are named as the keys are; their defaults are in config_tables.cpp.
namespace orch::agent {

struct Ports : Spec {
  std::uint16_t http = 0;
  std::uint16_t rpc = 0;
  std::uint16_t serf = 0;
  std::uint16_t etcd = 0;
  static const Table& table();
};

struct Addresses : Spec {
  std::string http;
  std::string rpc;
  std::string serf;
  static const Table& table();
};

struct ServerJoin : Spec {
  Strings retry_join;
  Duration retry_interval{};
  std::int64_t retry_max = 0;
  static const Table& table();
};

// The keys with which orch reaches another service over TLS.
struct TlsFiles : Spec {
  std::string ca_file;
  std::string ca_path;
  std::string cert_file;
  std::string key_file;
};

struct EtcdBlock : TlsFiles {
  Strings endpoints;
  std::string prefix;
  static const Table& table();
};

struct ServerBlock : Spec {
  bool enabled = false;
  std::int64_t bootstrap_expect = 0;
  std::string encrypt;
  ServerJoin server_join;
  EtcdBlock etcd;
  Duration heartbeat_grace{};
  Duration min_heartbeat_ttl{};
  Duration failover_heartbeat_ttl{};
  Duration job_gc_interval{};
  Duration job_gc_threshold{};
  Duration eval_gc_threshold{};
  Duration batch_eval_gc_threshold{};
  Duration deployment_gc_threshold{};
  Duration node_gc_threshold{};
  std::int64_t job_tracked_versions = 0;
  std::int64_t event_buffer_size = 0;
  std::string oidc_issuer;
  SchedulerConfig default_scheduler_config;
  static const Table& table();
};

// Whether it is one of several servers.
inline bool has_peers(const ServerBlock& server) {
  return server.bootstrap_expect > 1 || !server.server_join.retry_join.empty() ||
         !server.etcd.endpoints.empty();
}

struct ReservedBlock : Spec {
  std::int64_t cpu = 0;
  std::int64_t memory = 0;
  std::int64_t disk = 0;
  std::string cores;
  std::string reserved_ports;
  static const Table& table();
};

struct DrainOnShutdown : Spec {
  Duration deadline{};
  bool force = false;
  bool ignore_system_jobs = false;
  static const Table& table();
};

struct ArtifactBlock : Spec {
  Duration http_read_timeout{};
  std::string http_max_size;
  Duration git_timeout{};
  std::string decompression_size_limit;
  std::int64_t decompression_file_count_limit = 0;
  static const Table& table();
};

struct ClientBlock : Spec {
  bool enabled = false;
  // After loading, also holds `server_join.retry_join`, and each has its port.
  Strings servers;
  ServerJoin server_join;
  std::string state_dir;
  std::string alloc_dir;
  std::string node_class;
  std::string node_pool;
  StringMap meta;
  StringMap options;
  std::string network_interface;
  std::int64_t cpu_total_compute = 0;
  std::int64_t memory_total_mb = 0;
  std::int64_t disk_total_mb = 0;
  std::int64_t disk_free_mb = 0;
  std::string reservable_cores;
  std::uint16_t min_dynamic_port = 0;
  std::uint16_t max_dynamic_port = 0;
  std::int64_t node_max_allocs = 0;
  ReservedBlock reserved;
  NameMap<HostVolume> host_volumes;
  NameMap<HostNetwork> host_networks;
  Duration max_kill_timeout{};
  bool disable_remote_exec = false;
  Duration gc_interval{};
  std::int64_t gc_max_allocs = 0;
  double gc_disk_usage_threshold = 0;
  double gc_inode_usage_threshold = 0;
  std::string cgroup_parent;
  StringMap chroot_env;
  std::string cni_path;
  std::string bridge_network_name;
  std::string bridge_network_subnet;
  Box<DrainOnShutdown> drain_on_shutdown;
  ArtifactBlock artifact;
  static const Table& table();
};

struct AclBlock : Spec {
  bool enabled = false;
  Duration token_min_expiration_ttl{};
  Duration token_max_expiration_ttl{};
  static const Table& table();
};

struct TlsBlock : TlsFiles {
  bool http = false;
  bool rpc = false;
  bool verify_server_hostname = false;
  bool verify_https_client = false;
  static const Table& table();
};

struct TelemetryBlock : Spec {
  bool prometheus_metrics = false;
  bool publish_allocation_metrics = false;
  bool publish_node_metrics = false;
  static const Table& table();
};

struct ConsulBlock : TlsFiles {
  // After loading, a URL.
  std::string address;
  std::string token;
  bool ssl = false;
  bool verify_ssl = false;
  static const Table& table();
};

struct VaultIdentityBlock : Spec {
  Strings aud;
  Duration ttl{};
  static const Table& table();
};

struct VaultBlock : TlsFiles {
  bool enabled = false;
  std::string address;
  std::string jwt_auth_backend_path;
  std::string create_from_role;
  std::string ns;
  std::string tls_server_name;
  bool tls_skip_verify = false;
  VaultIdentityBlock default_identity;
  static const Table& table();
};

struct Config : Spec {
  bool dev = false;
  // The files that were read, in order.
  Strings files;

  std::string name;
  std::string region;
  std::string datacenter;
  // Absolute. Empty only with `dev`, where the agent makes a temporary one.
  std::string data_dir;

  std::string bind_addr;
  Ports ports;
  // After loading, each is the one host to listen on.
  Addresses addresses;
  // After loading, each is HOST:PORT.
  Addresses advertise;
  // orch's own: listen beyond loopback though nothing secures the port. Loading refuses that otherwise.
  bool allow_insecure_network = false;
  // orch's own: further names that a request's Host and Origin may carry, such as a proxy's.
  Strings http_allowed_hosts;
  // orch's own: what a client must know in order to join.
  std::string join_secret;
  StringMap http_api_response_headers;

  std::string log_level;
  bool log_json = false;
  std::string log_file;
  std::int64_t log_rotate_bytes = 0;
  Duration log_rotate_duration{};
  std::int64_t log_rotate_max_files = 0;

  bool leave_on_interrupt = false;
  bool leave_on_terminate = false;

  ServerBlock server;
  ClientBlock client;
  // Each plugin's `config` block, by the plugin's name.
  NameMap<Value> plugins;
  AclBlock acl;
  TlsBlock tls;
  TelemetryBlock telemetry;
  Box<ConsulBlock> consul;
  VaultBlock vault;
  static const Table& table();
};

bool is_loopback(const std::string& host);
// The bytes in "500MB" or "1.5 GiB". Throws if it is no size.
std::int64_t parse_size(const std::string& size);

// A flag of `orch agent` that sets a key.
struct ConfigFlag {
  std::string_view name;
  std::string_view key;
  // What its value is called in the help; empty for a switch, whose value is "true" or "false".
  std::string_view value_name;
  std::string_view help;
};

std::span<const ConfigFlag> config_flags();

struct ConfigSources {
  bool dev = false;
  // Files, and directories of .hcl and .json files. Later ones override earlier ones.
  Strings paths;
  // Names from config_flags(), with their values, in order. They override the files.
  std::vector<std::pair<std::string, std::string>> flags;
};

struct LoadedConfig {
  Config config;
  // Ready to print; may be empty.
  std::string warnings;
};

// Reads, merges, fills in defaults and checks. Throws one Error that lists every mistake.
LoadedConfig load_config(const ConfigSources& sources);

}  // namespace orch::agent
