#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/model/cluster.hpp"

// Compares what a job wants with what it has, and says what to change. It has no I/O, clock or thread,
// and reads only state, so one evaluation can stand for any number of others of the same job.
namespace orch::scheduler {

// Work that calls share, for speed alone. Whoever passes one must apply every plan that is made with
// it, and take a new one when the cluster is reloaded.
class Cache {
 public:
  Cache();
  ~Cache();
  Cache(Cache&&) noexcept;
  Cache& operator=(Cache&&) noexcept;

  struct Contents;
  Contents& contents() { return *contents_; }

 private:
  std::unique_ptr<Contents> contents_;
};

struct Context {
  Time now;
  Random& random;
  // How many allocations one call may place, or stop of a job that is to stop.
  std::int64_t budget = std::numeric_limits<std::int64_t>::max();
  // Null for a dry run.
  Cache* cache = nullptr;
  // What part of the cluster one call may take, while other namespaces wait for their turn.
  std::optional<double> part;
  // Their heartbeats are late, so they get only what fits nowhere else.
  std::span<const Id> overdue_nodes;
};

// To be applied as one change. Indexes and times are left for the state to stamp.
struct Plan {
  // New ones (create_index is 0) and changed copies, each once. Those of other jobs have been
  // preempted (desired is evict), and their jobs need an evaluation.
  std::vector<std::shared_ptr<Allocation>> allocs;
  std::vector<std::shared_ptr<Deployment>> deployments;
  // Pending, each with a wait_until.
  std::vector<Evaluation> followups;
  // Earlier ones that nothing waits for any more. They would keep the job from being dead.
  std::vector<Id> needless_followups;
  // The groups that could not be placed in full. Any entry calls for a blocked evaluation.
  NameMap<PlacementMetrics> failed_groups;
  // The jobs whose held room those would otherwise have had.
  std::set<JobKey> kept_out_by;
  // For every group, how many allocations wait for room or for their turn.
  Tally queued;
  NameMap<DesiredUpdates> updates;
  // The budget ran out, or more may follow from this plan. Call again with the same evaluation: only the last
  // call's `failed_groups` and `queued` are its outcome.
  bool unfinished = false;
};

// A fault that one node's record caused.
class NodeFault : public Error {
 public:
  NodeFault(Id node_id, const std::string& message) : Error(Fault::internal, message), node_id_(node_id) {}
  Id node_id() const { return node_id_; }

 private:
  Id node_id_;
};

// The entry's job may be null (purged), stopped, or a version that is not in the cluster.
// Of the evaluation, only the ID matters.
Plan schedule(const Cluster& cluster, const JobEntry& entry, const Evaluation& eval, Context& context);

// The rest spare the server needless evaluations. Each may err towards yes, never towards no.

// A test is made once and put to many nodes. It is valid until the cluster changes.
using NodeTest = std::function<bool(const NodeEntry&)>;

// Whether a node could now take an allocation of one of the groups that failed.
NodeTest could_unblock(const Cluster& cluster, const JobEntry& entry,
                       const NameMap<PlacementMetrics>& failed_groups, Time now);
// While a deployment holds some of a job back, what waits may be of an older version.
bool mixes_versions(const JobEntry& entry);

// Whether a system or sysbatch job has something to start or stop on the node.
bool system_job_needs(const Cluster& cluster, const JobEntry& entry, const NodeEntry& node);

// Why an allocation's job needs an evaluation after its client's report, if it does.
std::optional<Trigger> trigger_for_report(const Allocation& before, const Allocation& after);

}  // namespace orch::scheduler
