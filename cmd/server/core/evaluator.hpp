#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cmd/server/core/blocked_evals.hpp"
#include "cmd/server/core/fair_queue.hpp"
#include "cmd/server/core/holds.hpp"
#include "cmd/server/core/keyed_queue.hpp"
#include "cmd/server/core/turn.hpp"
#include "scheduler/scheduler.hpp"

// The queue of evaluations in front of the scheduler.
namespace orch::server {

using ScheduleFunction =
    std::function<scheduler::Plan(const Cluster&, const JobEntry&, const Evaluation&, scheduler::Context&)>;

// Runs evaluations through the scheduler, in the queue's order, and records what comes of them. It keeps only
// an index of the open evaluations, all of which are in the state.
class Evaluator {
 public:
  static constexpr int delivery_limit = 3;

  explicit Evaluator(ScheduleFunction schedule) : schedule_(std::move(schedule)) {}

  // Call for each evaluation that is pending or blocked at the start, or is added as pending later.
  void note_open(const Cluster& cluster, const EvalPtr& eval);
  void note_room(Id node_id) { blocked_.note_room(node_id); }
  void note_quota_room(const std::string& quota) { blocked_.note_quota_room(quota); }
  // The node, or the services on it, have changed.
  void note_prospects(Id node_id) {
    if (blocked_.size() > 0) holds_.note_prospects(node_id);
  }
  bool is_blocked(const JobKey& key) const { return blocked_.contains(key); }

  // Gives the most urgent job one turn of the scheduler.
  void step(Turn& turn, std::span<const Id> overdue_nodes);
  Time next_wake() const;
  // For when the wall clock has been stepped by that much.
  void move_waits(Duration step);

  struct Backlog {
    std::size_t ready, waiting, blocked;
  };
  Backlog backlog() const { return {ready_.size(), waiting_.size(), blocked_.size()}; }

 private:
  // All the open evaluations of one job that are due. One run settles them all.
  struct Round {
    const JobEntry& entry;
    std::vector<EvalPtr> pending;
    EvalPtr blocked;

    const EvalPtr& lead() const { return pending.empty() ? blocked : pending.front(); }
  };

  void enqueue(const JobKey& key, std::int64_t priority);
  void resume(const Turn& turn, const Round& round);
  void run(Turn& turn, const JobKey& key, std::span<const Id> overdue_nodes);
  void apply(Turn& turn, const Round& round, scheduler::Plan& plan);
  void conclude(Turn& turn, const Round& round, const scheduler::Plan& plan);
  void retry_or_fail(Turn& turn, const Round& round, const std::string& cause);

  ScheduleFunction schedule_;
  scheduler::Cache cache_;
  // Within a namespace and a priority, those that have waited for room first, and the rest in turn.
  FairQueue<JobKey> ready_;
  std::uint64_t last_ticket_ = 0;
  KeyedQueue<Id> waiting_;
  BlockedJobs blocked_;
  HoldKeeper holds_;
  std::map<JobKey, int> failed_deliveries_;
};

}  // namespace orch::server
