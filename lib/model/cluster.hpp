#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "lib/model/allocation.hpp"
#include "lib/model/deployment.hpp"
#include "lib/model/evaluation.hpp"
#include "lib/model/job.hpp"
#include "lib/model/ledger.hpp"
#include "lib/model/node.hpp"
#include "lib/model/scheduler_config.hpp"

// The server's memory as the scheduler reads it. Records are immutable: lib/state swaps in changed
// copies, and keeps everything here that is derived from them in step.
namespace orch {

struct NodeEntry {
  NodePtr node;
  // Holds the grant of each of its allocations that is not client-terminal.
  Ledger ledger;
  // Finished ones too, until they are collected. In no particular order.
  std::vector<AllocPtr> allocs;
  // The `assignment_index` of each, so that a client's news is found without reading them all.
  std::vector<Index> assignment_indexes;
  // Its place in Cluster::node_list.
  std::uint32_t position = 0;
  // When one of its allocations last changed, and when that was last a change for its client to hear of.
  Index allocs_changed_at = 0;
  Index assigned_at = 0;
  // Since then, none of its allocations has been erased.
  Index collected_at = 0;
};

// How many allocations of one group have each ClientStatus.
struct GroupCount {
  Index job_create_index = 0;
  std::string group;
  std::array<std::int64_t, 6> by_status{};
  // Those that are not terminal.
  std::int64_t live = 0;

  std::int64_t of(ClientStatus status) const { return by_status[static_cast<std::size_t>(status)]; }
};

struct JobEntry {
  JobKey key;
  // The newest version. Null once the job is purged, while its allocations remain.
  JobPtr job;
  // Its history, newest first.
  std::vector<JobPtr> versions;
  // Those of purged jobs of the same name too: compare `job->create_index`. In no particular order.
  std::vector<AllocPtr> allocs;
  std::map<Id, EvalPtr> evals;
  // Oldest first.
  std::vector<DeploymentPtr> deployments;
  std::vector<GroupCount> counts;
  // Its evaluations that are pending or blocked.
  std::set<Id> open_evals;
  // When any of the above last changed.
  Index changed_at = 0;

  // The newest deployment of the present job, or null.
  DeploymentPtr latest_deployment() const {
    const bool found =
        job && !deployments.empty() && deployments.back()->job_create_index == job->create_index;
    return found ? deployments.back() : nullptr;
  }
};

struct Cluster {
  std::map<Id, NodeEntry> nodes;
  // The same nodes in a row, for scanning, and hashed, for finding.
  std::vector<const NodeEntry*> node_list;
  std::unordered_map<Id, NodeEntry*> node_by_id;
  std::map<JobKey, JobEntry> jobs;
  SchedulerConfig config;
  // Moves when a node is added, changed or removed, so what is derived from nodes alone can be cached.
  std::uint64_t node_generation = 0;

  const NodeEntry* find_node(Id id) const;
  const JobEntry* find_job(const JobKey& key) const;
};

}  // namespace orch
