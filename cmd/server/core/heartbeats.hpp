#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cmd/server/core/keyed_queue.hpp"
#include "cmd/server/core/turn.hpp"

namespace orch::server {

// When each ready node must next be heard from. It has a lock of its own, so a heartbeat never waits
// for the scheduler.
class Heartbeats {
 public:
  explicit Heartbeats(Settings settings) : settings_(std::move(settings)) {}

  // Expects every ready node, and no other, to find this server within the failover time.
  void restart(const Cluster& cluster, Time now);
  void track(const Node& node, Time now);
  void forget(Id node_id);
  // A tracked node learns of that with its next lease.
  void note_eligibility(const Node& node);
  bool is_ineligible(Id node_id) const;

  // How soon a node should send its next heartbeat.
  Duration ttl() const;
  // False if the node is not tracked or the secret is not its own: then the state must be asked.
  bool renew(Id node_id, std::string_view secret_hash, Time now);

  Time next_deadline() const;
  // Those that will be given up on within half a lease. A node renews by then, so when one is given up on,
  // these include all that fell silent with it.
  std::vector<Id> overdue(Time now) const;
  // Gives up on the nodes that have been silent too long, and forgets them.
  std::vector<Id> expire(Time now);

 private:
  struct Watch {
    std::string secret_hash;
    bool suspected = false;
    bool is_ineligible = false;
  };

  Duration unlocked_ttl() const;
  void expect(Id node_id, Time now, Duration within);

  const Settings settings_;
  mutable std::mutex mutex_;
  std::unordered_map<Id, Watch> watches_;
  KeyedQueue<Id> deadlines_;
  KeyedQueue<Id> overdue_from_;
};

}  // namespace orch::server
