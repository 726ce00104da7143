#include "cmd/agent/several_servers.hpp"

#include <utility>

#include "cmd/agent/config/roles.hpp"
#include "lib/api/rpc_wire.hpp"
#include "lib/api/watch_call.hpp"
#include "lib/base/version.hpp"
#include "lib/http/status.hpp"

namespace orch::agent {
namespace {

std::vector<http::Client> etcd_endpoints(const EtcdBlock& block) {
  std::vector<http::Client> endpoints;
  std::shared_ptr<const http::TlsContext> tls;
  for (const std::string& endpoint : block.endpoints) {
    http::Url url = http::Url::parse(endpoint);
    if (url.scheme == "https" && !tls) {
      tls = std::make_shared<http::TlsContext>(http::TlsContext::Side::client, tls_of(block, true));
    }
    endpoints.emplace_back(std::move(url), http::ClientOptions{.tls = tls, .connect_timeout = 500ms});
  }
  return endpoints;
}

// A join_secret cannot tell a server from a client, but it does keep root keys from being overheard.
std::optional<http::SharedKey> servers_key(const Config& config) {
  if (!config.server.encrypt.empty()) return http::SharedKey("encrypt", config.server.encrypt);
  if (config.join_secret.empty() || config.tls.rpc) return std::nullopt;
  return http::SharedKey("join_secret", config.join_secret);
}

}  // namespace

peers::Peer describe_server(const Config& config) {
  return {
      .name = config.name + "." + config.region,
      .datacenter = config.datacenter,
      .version = std::string(version),
      .rpc = config.advertise.rpc,
      .serf = config.advertise.serf,
      .etcd = http::HostPort{http::HostPort::parse(config.advertise.serf, 0).host, config.ports.etcd}.str()};
}

peers::Group::Settings group_settings(const Config& config, const std::string& directory,
                                      const Certificates& certificates, const PortGuards& guards) {
  const ServerBlock& block = config.server;
  const std::string& prefix = block.etcd.prefix;
  return {.self = describe_server(config),
          .directory = directory,
          .server = server_settings(config),
          .expected_servers = block.bootstrap_expect,
          .has_acls = config.acl.enabled,
          .seeds = block.server_join.retry_join,
          .seed_interval = block.server_join.retry_interval,
          .seed_attempts = block.server_join.retry_max,
          .serf_address = {config.addresses.serf, config.ports.serf},
          .etcd_address = {config.addresses.serf, config.ports.etcd},
          .wire = {servers_key(config), certificates.rpc_client(), certificates.rpc_server(),
                   [&guards](int socket) { guards.check_listener(socket); }, guards.for_servers()},
          .etcd_endpoints = etcd_endpoints(block.etcd),
          .etcd_prefix = prefix.ends_with('/') ? prefix : prefix + "/"};
}

http::Response LeaderLink::serve(const http::Request& request) {
  const std::string method = request.path.substr(rpc::call_prefix.size());
  const auto answer = [&](const http::Request& here) {
    return http::Response{.body = local_->call(method, here.body, here.stop)};
  };
  return group_.at_leader(request, answer,
                          method == rpc::AwaitAssignments::method || method == rpc::AwaitChanges::method);
}

std::string LeaderLink::call(std::string_view method, std::string_view packed, std::stop_token stop) {
  http::Response response = serve({.method = "POST",
                                   .target = fmt::format("{}{}", rpc::call_prefix, http::escape(method)),
                                   .body = std::string(packed),
                                   .stop = std::move(stop),
                                   .path = fmt::format("{}{}", rpc::call_prefix, method)});
  if (!response.ok()) throw Error(http::fault_of(response.status), response.body);
  if (method != rpc::Heartbeat::method && method != rpc::Register::method) return std::move(response.body);
  auto lease = unpack<rpc::Lease>(response.body);
  for (const peers::Member& member : group_.members()) {
    if (member.is_voter) lease.servers.push_back(member.peer.rpc);
  }
  return pack(lease);
}

}  // namespace orch::agent
