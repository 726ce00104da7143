#include "cmd/agent/certificates.hpp"

#include <algorithm>

#include "lib/base/error.hpp"

namespace orch::agent {
namespace {

using Side = http::TlsContext::Side;

std::string name_of_role(std::string_view role, std::string_view region) {
  return fmt::format("{}.{}.nomad", role, region);
}

http::TlsConfig for_api(const TlsBlock& tls) { return tls_of(tls, tls.verify_https_client); }

http::TlsConfig for_rpc(const TlsBlock& tls, std::string_view region) {
  http::TlsConfig config = tls_of(tls, true, name_of_role("server", region));
  config.verify_name = tls.verify_server_hostname;
  return config;
}

}  // namespace

http::TlsConfig tls_of(const TlsFiles& files, bool verify_peer, const std::string& server_name) {
  return {files.ca_file, files.ca_path, files.cert_file, files.key_file, verify_peer, server_name};
}

Certificates::Certificates(const Config& config) : block_(config.tls), region_(config.region) {
  if (block_.http) api_server_ = std::make_shared<http::TlsContext>(Side::server, for_api(block_));
  if (!block_.rpc) return;
  rpc_server_ = std::make_shared<http::TlsContext>(Side::server, for_rpc(block_, region_));
  rpc_client_ = std::make_shared<http::TlsContext>(Side::client, for_rpc(block_, region_));
}

void Certificates::reload(const Config& config) {
  const TlsBlock& tls = config.tls;
  if (tls.http != block_.http || tls.rpc != block_.rpc ||
      tls.verify_server_hostname != block_.verify_server_hostname) {
    fail(Fault::invalid,
         "changing http, rpc or verify_server_hostname in the tls block takes a restart, which leaves tasks "
         "running");
  }
  // All three read the same files, so if one can be loaded, so can the others.
  if (rpc_server_) {
    rpc_server_->reload(for_rpc(tls, region_));
    rpc_client_->reload(for_rpc(tls, region_));
  }
  if (api_server_) api_server_->reload(for_api(tls));
}

bool Certificates::names(const http::Request& request, std::string_view role) const {
  return std::ranges::count(request.peer_names, name_of_role(role, region_)) > 0;
}

bool Certificates::is_server(const http::Request& request) const {
  return block_.rpc && (!block_.verify_server_hostname || names(request, "server"));
}

void Certificates::require_agent(const http::Request& request) const {
  if (!block_.rpc || is_server(request) || names(request, "client")) return;
  fail(Fault::denied, "this certificate is no agent's: it must name {} or {}, and names {}",
       name_of_role("client", region_), name_of_role("server", region_),
       printable(join(request.peer_names, ", ")));
}

}  // namespace orch::agent
