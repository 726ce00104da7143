#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "lib/api/node_protocol.hpp"
#include "lib/http/client.hpp"
#include "lib/http/server.hpp"

namespace orch::client {

// The way to servers on other machines: those configured, and those that they name. It stays with one until
// that fails, and then tries the next.
class HttpLink final : public rpc::ServerLink {
 public:
  struct Settings {
    // HOST:PORT of their rpc ports.
    Strings servers;
    std::string join_secret;
    // With certificates. Without, a join_secret is the key.
    std::shared_ptr<const http::TlsContext> tls;
    // Is shown each connection that has neither, and may throw a ConnectError.
    std::function<void(int socket)> check_listener;
    // Is told, at each call, whether the server has ACLs on.
    std::function<void(bool)> on_acl_setting;
  };

  explicit HttpLink(const Settings& settings);
  // To the same servers with the same keys, over connections of its own.
  HttpLink(const HttpLink& other);

  std::string call(std::string_view method, std::string_view packed, std::stop_token stop) override;
  // Has a server answer a /v1 request that this agent received.
  http::Response forward(const http::Request& request);

 private:
  friend class Tunnels;

  struct Peer {
    http::Client http;
    bool configured = false;
    // Fires, and is replaced, when a call fails: calls that wait for ever would not notice a silent server.
    std::stop_source in_doubt;
  };
  using PeerPtr = std::shared_ptr<Peer>;

  template <typename Attempt>
  auto with_some_server(Attempt attempt);
  PeerPtr make_peer(const std::string& address, bool configured) const;
  void add_configured_peers();
  void learn(const Strings& servers);
  std::stop_token doubt_of(Peer& peer);
  void doubt(Peer& peer);

  const Strings configured_;
  const std::function<void(int)> check_listener_;
  const std::function<void(bool)> on_acl_setting_;
  http::ClientOptions options_;
  std::mutex mutex_;
  std::condition_variable_any peers_changed_;
  // The one in use is first.
  std::vector<PeerPtr> peers_;
};

// Keeps a spare connection open to each server, along which that server can reach this node.
class Tunnels {
 public:
  // `handler` gets only requests that a server has already authorised.
  Tunnels(HttpLink& link, rpc::Credential node, http::Handler handler);

 private:
  void follow_peers(const std::stop_token& stop);
  void keep_offering(HttpLink::Peer& peer, const std::stop_token& stop);
  void offer(HttpLink::Peer& peer, const std::stop_token& stop);

  HttpLink& link_;
  const rpc::Credential node_;
  http::Server server_;
  std::jthread thread_;
};

}  // namespace orch::client
