#include "cmd/server/core/heartbeats.hpp"

#include <algorithm>

namespace orch::server {
namespace {

constexpr std::int64_t max_heartbeats_a_second = 50;
constexpr std::size_t most_given_up_a_turn = 100;
// A deadline that is noticed later than this shows that the server itself was not running.
constexpr Duration stall = 500ms;

}  // namespace

void Heartbeats::restart(const Cluster& cluster, Time now) {
  const std::lock_guard lock(mutex_);
  watches_.clear();
  deadlines_ = {};
  overdue_from_ = {};
  for (const auto& [id, entry] : cluster.nodes) {
    if (entry.node->status != NodeStatus::ready) continue;
    watches_[id] = {.secret_hash = entry.node->secret_hash,
                    .is_ineligible = entry.node->eligibility == Eligibility::ineligible};
  }
  for (const auto& [id, watch] : watches_)
    expect(id, now, std::max(settings_.failover_heartbeat_ttl, unlocked_ttl()));
}

void Heartbeats::track(const Node& node, Time now) {
  const std::lock_guard lock(mutex_);
  watches_[node.id].secret_hash = node.secret_hash;
  expect(node.id, now, unlocked_ttl());
}

void Heartbeats::forget(Id node_id) {
  const std::lock_guard lock(mutex_);
  watches_.erase(node_id);
  deadlines_.erase(node_id);
  overdue_from_.erase(node_id);
}

void Heartbeats::note_eligibility(const Node& node) {
  const std::lock_guard lock(mutex_);
  const auto found = watches_.find(node.id);
  if (found != watches_.end()) found->second.is_ineligible = node.eligibility == Eligibility::ineligible;
}

bool Heartbeats::is_ineligible(Id node_id) const {
  const std::lock_guard lock(mutex_);
  const auto found = watches_.find(node_id);
  return found != watches_.end() && found->second.is_ineligible;
}

Duration Heartbeats::ttl() const {
  const std::lock_guard lock(mutex_);
  // A little under the truth, which may move as nodes come and go before the next renewal.
  return unlocked_ttl() - unlocked_ttl() / 10;
}

bool Heartbeats::renew(Id node_id, std::string_view secret_hash, Time now) {
  const std::lock_guard lock(mutex_);
  const auto found = watches_.find(node_id);
  if (found == watches_.end() || found->second.secret_hash != secret_hash) return false;
  expect(node_id, now, unlocked_ttl());
  return true;
}

Time Heartbeats::next_deadline() const {
  const std::lock_guard lock(mutex_);
  return deadlines_.next();
}

std::vector<Id> Heartbeats::overdue(Time now) const {
  const std::lock_guard lock(mutex_);
  return overdue_from_.keys_up_to(now);
}

// The grace is spent in two halves, and the second counts only if the server saw it out on time. So
// heartbeats that queued up while the server was stalled are read before anyone is given up on.
std::vector<Id> Heartbeats::expire(Time now) {
  const std::lock_guard lock(mutex_);
  std::vector<Id> silent;
  while (deadlines_.next() <= now && silent.size() < most_given_up_a_turn) {
    const bool on_time = now - deadlines_.next() <= stall;
    const Id id = deadlines_.take_first();
    if (std::exchange(watches_.at(id).suspected, true) && on_time) {
      watches_.erase(id);
      overdue_from_.erase(id);
      silent.push_back(id);
    } else {
      deadlines_.set(id, later(now, std::max(settings_.heartbeat_grace / 2, on_time ? 1ns : stall)));
    }
  }
  return silent;
}

Duration Heartbeats::unlocked_ttl() const {
  return std::max<Duration>(settings_.min_heartbeat_ttl,
                            std::ssize(watches_) * Duration(1s) / max_heartbeats_a_second);
}

void Heartbeats::expect(Id node_id, Time now, Duration within) {
  watches_.at(node_id).suspected = false;
  deadlines_.set(node_id, later(later(now, within), settings_.heartbeat_grace / 2));
  overdue_from_.set(node_id, later(later(now, within / 2), settings_.heartbeat_grace));
}

}  // namespace orch::server
