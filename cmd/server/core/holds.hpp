#pragma once

#include <set>

#include "cmd/server/core/blocked_evals.hpp"
#include "cmd/server/core/turn.hpp"
#include "scheduler/scheduler.hpp"

namespace orch::server {

// Keeps the stored holds with the jobs that are first in line.
class HoldKeeper {
 public:
  // The node, or the services on it, have changed.
  void note_prospects(Id node_id) { changed_nodes_.insert(node_id); }
  bool has_news() const { return !changed_nodes_.empty() || !provisional_.empty(); }

  // Call when the job's plan has been applied.
  void note_plan(Turn& turn, BlockedJobs& blocked, const JobKey& key, bool has_placed,
                 const std::set<JobKey>& kept_out_by);
  void review(Turn& turn, BlockedJobs& blocked, scheduler::Cache& cache);

 private:
  std::set<Id> changed_nodes_;
  // Holders whose room has to be chosen again.
  std::set<JobKey> stale_;
  // Those whose room was chosen before they were tried on the news, which may turn out to be of no use to
  // them.
  std::set<JobKey> provisional_;
};

}  // namespace orch::server
