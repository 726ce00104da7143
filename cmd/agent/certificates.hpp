#pragma once

#include <memory>
#include <string>

#include "cmd/agent/config.hpp"
#include "lib/http/message.hpp"
#include "lib/http/tls.hpp"

namespace orch::agent {

http::TlsConfig tls_of(const TlsFiles& files, bool verify_peer, const std::string& server_name = {});

// What the `tls` block sets up. Between agents TLS is always mutual.
class Certificates {
 public:
  explicit Certificates(const Config& config);

  // Each is null where TLS is off.
  std::shared_ptr<const http::TlsContext> api_server() const { return api_server_; }
  std::shared_ptr<const http::TlsContext> rpc_server() const { return rpc_server_; }
  std::shared_ptr<const http::TlsContext> rpc_client() const { return rpc_client_; }

  // Reads the files again, for the connections made from now on. If it throws, nothing has changed.
  void reload(const Config& config);

  // Whether the peer's certificate is that of a server of this region. Without verify_server_hostname,
  // any from the cluster's authority will do.
  bool is_server(const http::Request& request) const;
  // With verify_server_hostname, throws a 403 unless it is a server's or a client's.
  void require_agent(const http::Request& request) const;

 private:
  bool names(const http::Request& request, std::string_view role) const;

  const TlsBlock block_;
  const std::string region_;
  std::shared_ptr<http::TlsContext> api_server_;
  std::shared_ptr<http::TlsContext> rpc_server_;
  std::shared_ptr<http::TlsContext> rpc_client_;
};

}  // namespace orch::agent
