#include "cmd/server/core/holds.hpp"

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "lib/base/log.hpp"
#include "lib/reflect/packing.hpp"
#include "scheduler/queue/holding.hpp"
#include "scheduler/queue/order.hpp"
#include "scheduler/queue/quota.hpp"

namespace orch::server {
namespace {

// Every placement looks at each.
constexpr std::size_t most_holds = 16;

void refresh_place(const Turn& turn, BlockedJobs& blocked, const JobKey& key) {
  if (const JobPtr job = turn.state.job(key)) blocked.move(key, scheduler::place_of(turn.cluster(), *job));
}

void store_hold(Turn& turn, BlockedJobs& blocked, const Hold& hold) {
  turn.state.save(hold_key(hold.job_key()), hold);
  refresh_place(turn, blocked, hold.job_key());
}

void give_up_room(const Cluster& cluster, BlockedJobs& blocked, const Hold& hold) {
  for (const HeldNode& node : hold.nodes) blocked.note_room(node.node_id);
  if (const Quota* quota = scheduler::quota_of(cluster, hold.ns)) blocked.note_quota_room(quota->name);
}

// Returns whether the job has any room to hold.
bool renew_hold(Turn& turn, BlockedJobs& blocked, const JobEntry& entry, const HoldOffer& offer,
                scheduler::Cache& cache) {
  std::optional<Hold> chosen;
  try {
    chosen = scheduler::choose_hold(turn.cluster(), entry, offer.eval, turn.now, offer.has_news, &cache);
  } catch (const std::exception& error) {
    log::error("scheduler", "cannot hold room for job {}: {}", quote(entry.key.id), error.what());
  }
  if (!chosen) return false;
  Hold& hold = *chosen;
  if (offer.is_overdue) hold.firm_since = turn.state.next_index();
  if (const auto* old = turn.cluster().find<Hold>(hold_key(entry.key))) {
    if (old->revision == hold.revision && old->firm_since != 0) hold.firm_since = old->firm_since;
    if (pack(*old) == pack(hold)) return true;
    give_up_room(turn.cluster(), blocked, *old);
  }
  store_hold(turn, blocked, hold);
  return true;
}

}  // namespace

void HoldKeeper::note_plan(Turn& turn, BlockedJobs& blocked, const JobKey& key, bool has_placed,
                           const std::set<JobKey>& kept_out_by) {
  if (const auto* own = turn.cluster().find<Hold>(hold_key(key))) {
    stale_.insert(key);
    if (has_placed && own->firm_since != 0) {
      Hold hold = *own;
      hold.firm_since = 0;
      give_up_room(turn.cluster(), blocked, hold);
      store_hold(turn, blocked, hold);
    }
  }
  for (const JobKey& holder : kept_out_by) {
    Hold hold = *turn.cluster().find<Hold>(hold_key(holder));
    if (std::exchange(hold.firm_since, turn.state.next_index()) == 0) store_hold(turn, blocked, hold);
  }
}

void HoldKeeper::review(Turn& turn, BlockedJobs& blocked, scheduler::Cache& cache) {
  const Cluster& cluster = turn.cluster();
  blocked.note_prospects(cluster, changed_nodes_);
  for (const Id id : std::exchange(changed_nodes_, {})) {
    for (const auto& [key, hold] : cluster.all<Hold>()) {
      if (hold.nodes.empty() || hold.on(id) != nullptr) stale_.insert(hold.job_key());
    }
  }
  std::set<JobKey> holders;
  const std::set<JobKey> were_provisional = std::exchange(provisional_, {});
  blocked.offer_holds(cluster, turn.now, most_holds, [&](const JobEntry& entry, const HoldOffer& offer) {
    const bool was_provisional = were_provisional.contains(entry.key);
    const bool stands = entry.job && scheduler::hold_of(cluster, *entry.job) != nullptr &&
                        !stale_.contains(entry.key) && !offer.is_overdue &&
                        (!was_provisional || offer.has_news);
    if (!stands && !renew_hold(turn, blocked, entry, offer, cache)) return false;
    if (offer.has_news && (was_provisional || !stands)) provisional_.insert(entry.key);
    holders.insert(entry.key);
    return true;
  });
  stale_.clear();

  std::vector<JobKey> former;
  for (const auto& [key, hold] : cluster.all<Hold>()) {
    if (holders.contains(hold.job_key())) continue;
    give_up_room(turn.cluster(), blocked, hold);
    former.push_back(hold.job_key());
  }
  for (const JobKey& key : former) {
    turn.state.erase_document(Hold::collection, hold_key(key));
    refresh_place(turn, blocked, key);
  }
}

}  // namespace orch::server
