#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "scheduler/feasible/property_counts.hpp"
#include "scheduler/feasible/proposed_usage.hpp"
#include "scheduler/scheduler.hpp"

namespace orch::scheduler {

// Why an allocation was stopped.
namespace because {
inline constexpr std::string_view not_needed = "alloc not needed due to job update";
inline constexpr std::string_view updated = "alloc is being updated due to job update";
inline constexpr std::string_view migrated = "alloc is being migrated";
inline constexpr std::string_view lost = "alloc is lost since its node is down";
inline constexpr std::string_view rescheduled = "alloc was rescheduled because it failed";
inline constexpr std::string_view reconnected = "alloc not needed due to disconnected client reconnect";
inline constexpr std::string_view failed_fast = "alloc not needed as another of its group has failed";
inline constexpr std::string_view done_elsewhere = "alloc not needed as its replacement has finished";
inline constexpr std::string_view node_unsuitable = "alloc not needed as its node no longer qualifies";
inline constexpr std::string_view move_abandoned = "alloc not needed as it did not become healthy";
}  // namespace because

// A plan in the making, and the cluster as it would be with that plan applied.
class PlanBuilder {
 public:
  PlanBuilder(const Cluster& cluster, const JobEntry& entry, Id eval_id, Context& context)
      : cluster(cluster), entry(entry), eval_id(eval_id), context(context) {}

  // What is placed may be an older version, but the place in the queue is that of the present one.
  const Job& present_or(const Job& version) const { return entry.job ? *entry.job : version; }
  // A copy to try something on. The two share their context, and the new allocations made so far.
  PlanBuilder fork() const;

  const Allocation& current(const Allocation& alloc) const;
  // The plan's copy, made first if there is none.
  Allocation& edit(const Allocation& alloc);
  void stop(const Allocation& alloc, std::string_view description);
  // Those whose holdings a successor of `previous` takes over there, and which it waits for: that one, and
  // the stopping ones that it was itself still waiting for.
  std::vector<const Allocation*> predecessors_on(const NodeEntry& node, const Allocation* previous) const;
  // Holds a new allocation's grant. It never runs at once with its predecessors on that node.
  void add(std::shared_ptr<Allocation> alloc, const NodeEntry& node, const Allocation* previous);
  ProposedUsage usage_on(const NodeEntry& node) const;
  std::span<const Allocation* const> added_on(const NodeEntry& node) const;
  // It makes way for one of those.
  bool is_victim_on(const NodeEntry& node, const Allocation& alloc) const;
  // What it holds has been promised to its successor.
  bool is_handed_over(const Allocation& alloc) const { return handed_over_.contains(alloc.id); }

  // Where the job's allocations are, but for those on their way out. It is counted at the first call;
  // from then on a PropertyCounts keeps it in step.
  AllocCounts& alloc_counts();
  void set_alloc_counts(std::optional<AllocCounts> alloc_counts) { alloc_counts_ = std::move(alloc_counts); }

  // Sees to it that the job is evaluated at that time or just after, and returns the evaluation's ID.
  Id wake_at(Time time, Trigger trigger);
  // Once the whole job has been compared: gives up the waiting evaluations that `wake_at` has not returned.
  void drop_other_wakes();

  DesiredUpdates& updates(const TaskGroup& group) { return plan.updates[group.name]; }

  const Cluster& cluster;
  const JobEntry& entry;
  const Id eval_id;
  Context& context;
  Plan plan;
  // Some allocation that is to be moved waits for its turn.
  bool holds_moves_back = false;

 private:
  struct ProposedNode {
    ProposedUsage usage;
    std::vector<const Allocation*> added;
  };

  std::unordered_map<Id, Allocation*> edited_;
  std::unordered_map<const NodeEntry*, ProposedNode> nodes_;
  std::unordered_set<Id> handed_over_;
  std::optional<AllocCounts> alloc_counts_;
  std::optional<std::map<Time, Id>> wakes_;
  std::unordered_set<Id> wanted_wakes_;
};

// Whether `alloc_counts` has it.
inline bool is_settled(const Allocation& alloc) { return !alloc.terminal() && !alloc.next_alloc; }

}  // namespace orch::scheduler
