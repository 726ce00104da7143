#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "cmd/peers/messages.hpp"
#include "cmd/peers/wire.hpp"
#include "cmd/server/core/turn.hpp"
#include "cmd/server/files/store_calls.hpp"
#include "lib/http/server.hpp"

namespace orch::server {
class Keyring;
class Server;
}  // namespace orch::server

// Several servers as one: who leads, and where a request must go.
namespace orch::peers {

struct Member {
  Peer peer;
  bool is_alive = false;
  // It counts towards the quorum.
  bool is_voter = false;
  bool leads = false;
  // As it last said.
  Status status;
  // Since its last answer. Nothing if it has given none.
  std::optional<Duration> silent_for;
  Time stable_since;
};

// A GET with ?stale.
bool allows_stale(const http::Request& request);

// This server's part in a cluster of several. Any thread may call.
class Group {
 public:
  struct Settings {
    // Its ID is filled in from the directory.
    Peer self;
    std::string directory;
    server::Settings server;
    std::int64_t expected_servers = 0;
    bool has_acls = false;
    Strings seeds;
    Duration seed_interval{};
    std::int64_t seed_attempts = 0;
    http::HostPort serf_address;
    http::HostPort etcd_address;
    Wire::Settings wire;
    // With none, it runs a member of its own.
    std::vector<http::Client> etcd_endpoints;
    std::string etcd_prefix;
  };
  struct Handlers {
    // Answers a request that another server has passed on, as if it had come here.
    http::Handler passed_on;
    // Has this agent's own client answer.
    http::Handler own_node;
    // This server's store of content, which the leader fills and sweeps.
    files::Store* store = nullptr;
  };

  // Takes its ports, and does nothing more until `start`.
  Group(Settings settings, server::Keyring& keyring);
  ~Group();
  // `node_id` is zero if the agent runs no client.
  void start(Handlers handlers, Id node_id);
  // Hands over the lead, and ends what uses the handlers.
  void stop();

  // Whether the directory has been that of one of several servers with a member of its own.
  static bool has_member_in(const std::string& directory);

  // Whether any of the servers has ACLs on.
  bool has_acls() const;
  bool knows_leader();
  // Null unless this server leads.
  std::shared_ptr<server::Server> server();
  // This server's own copy, which may be behind.
  std::shared_ptr<server::Server> copy();
  // Has the leader answer, with `here` if that is this server. It waits some seconds for there to be one,
  // and a read moves on to the next. The request that `here` gets is stopped when the lead is lost.
  // A long poll changes nothing, and parks while another server has it.
  http::Response at_leader(const http::Request& request, const http::Handler& here,
                           bool is_long_poll = false);
  // Runs `here`, which reads `copy`, with a request that is stopped if that copy falls out of date.
  http::Response at_copy(const http::Request& request, const http::Handler& here);
  // Nothing unless the node is part of another server's agent.
  std::optional<http::Response> at_node(Id node, const http::Request& request);
  // What each of the others answers, by its name. One that cannot be reached has a 503.
  std::vector<std::pair<std::string, http::Response>> at_other_servers(http::Request request);

  server::OtherStores other_stores() const;

  // By name.
  std::vector<Member> members();
  Status status() const;
  void join(const std::string& address, const std::stop_token& stop);
  // Refuses a server that answers, as it would only join again.
  void remove(const Peer& peer, bool keeps_record, const std::stop_token& stop);
  // Before `stop`: this server no longer counts towards the quorum, unless it is the last.
  void leave();
  void transfer_lead(const Peer& peer, const std::stop_token& stop);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace orch::peers
