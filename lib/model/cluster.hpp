#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "lib/base/index_set.hpp"
#include "lib/model/alloc/allocation.hpp"
#include "lib/model/job/job.hpp"
#include "lib/model/namespace.hpp"
#include "lib/model/node/ledger.hpp"
#include "lib/model/node/node.hpp"
#include "lib/model/node/room.hpp"
#include "lib/model/queue/amounts.hpp"
#include "lib/model/queue/hold.hpp"
#include "lib/model/queue/quota.hpp"
#include "lib/model/queue/usage.hpp"
#include "lib/model/scheduling/deployment.hpp"
#include "lib/model/scheduling/evaluation.hpp"
#include "lib/model/scheduling/scheduler_config.hpp"
#include "lib/model/volume/index.hpp"

// The server's memory as the scheduler reads it. Records are immutable: lib/state swaps in changed
// copies, and keeps everything here that is derived from them in step.
namespace orch {

struct NodeEntry {
  NodePtr node;
  // Cluster::node_generation, as it was when the record or `position` last changed.
  std::uint64_t generation = 0;
  // Holds the grant of each of its allocations that is not client-terminal.
  Ledger ledger;
  // The part of that which has no end in sight: service and system allocations that are meant to run.
  Ledger lasting;
  // How many of those in `ledger` have each priority. One that is stopping has 0.
  std::map<std::int64_t, std::int64_t> priorities;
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

  NodeRoom room() const;
  // Brings in step the part of that which follows from its allocations.
  void copy_load_to(NodeRoom& room) const;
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

// What one group has got done in one version of a batch job.
struct DoneWork {
  // One of the allocations that did it. To the scheduler they differ only in their indexes.
  AllocPtr example;
  IndexSet indexes;
};

struct JobEntry {
  JobKey key;
  // The newest version. Null once the job is purged, while its allocations remain.
  JobPtr job;
  // Its history, newest first.
  std::vector<JobPtr> versions;
  // Those of purged jobs of the same name too: compare `job->create_index`. In no particular order, but that
  // `done_work` stands for the first `done_allocs`.
  std::vector<AllocPtr> allocs;
  std::size_t done_allocs = 0;
  std::vector<DoneWork> done_work;
  std::map<Id, EvalPtr> evals;
  // Oldest first.
  std::vector<DeploymentPtr> deployments;
  std::vector<GroupCount> counts;
  // Its evaluations that are pending or blocked.
  std::set<Id> open_evals;
  // When any of the above last changed.
  Index changed_at = 0;

  // All but those, so that the last step of a large sweep costs no more than the first.
  std::span<const AllocPtr> open_allocs() const { return std::span(allocs).subspan(done_allocs); }
  // The newest deployment of the present job, or null.
  DeploymentPtr latest_deployment() const {
    const bool found =
        job && !deployments.empty() && deployments.back()->job_create_index == job->create_index;
    return found ? deployments.back() : nullptr;
  }
};

template <typename... Record>
using RecordsByKey = std::tuple<NameMap<Record>...>;

// The small records that the scheduler reads. A kind that is named here is kept up to date in the Cluster.
using SchedulerRecords = RecordsByKey<SchedulerConfig, Namespace, NodePool, Quota, NamespaceUsage, Hold,
                                      DynamicHostVolume, StickyClaim, CsiVolume>;

struct Cluster {
  std::map<Id, NodeEntry> nodes;
  // The same nodes in a row, for scanning, and hashed, for finding.
  std::vector<const NodeEntry*> node_list;
  std::unordered_map<Id, NodeEntry*> node_by_id;
  // In the order of `node_list`.
  std::vector<NodeRoom> rooms;
  std::map<JobKey, JobEntry> jobs;
  SchedulerRecords records;
  VolumeIndex volumes;
  // What the allocations that are not terminal hold, by namespace.
  NameMap<Amounts> held;
  // The part of that which has no end in sight: all but batch work whose node is in touch.
  NameMap<Amounts> lasting;
  // Of the nodes that are ready.
  Amounts capacity;
  // The evaluations that wait for room.
  std::map<Id, EvalPtr> blocked_evals;
  // Applies until an operator stores one.
  SchedulerConfig default_config;
  // Moves when a node is added, changed or removed, so what is derived from nodes alone can be cached.
  std::uint64_t node_generation = 0;

  const NodeEntry* find_node(Id id) const;
  const JobEntry* find_job(const JobKey& key) const;

  template <typename Record>
  const NameMap<Record>& all() const {
    return std::get<NameMap<Record>>(records);
  }
  // Null if none is stored.
  template <typename Record>
  const Record* find(std::string_view key) const {
    const auto found = all<Record>().find(key);
    return found == all<Record>().end() ? nullptr : &found->second;
  }
  const SchedulerConfig& config() const {
    return all<SchedulerConfig>().empty() ? default_config : all<SchedulerConfig>().begin()->second;
  }
};

// Whether an operator's change to that collection calls for blocked work to be tried again.
bool is_scheduler_setting(std::string_view collection);

// What the namespaces that name the quota hold together.
Amounts held_under(const Cluster& cluster, std::string_view quota,
                   NameMap<Amounts> Cluster::* kind = &Cluster::held);

}  // namespace orch
