#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "scheduler/feasible/obstacle.hpp"
#include "scheduler/feasible/resources.hpp"
#include "scheduler/plan_builder.hpp"
#include "scheduler/queue/forecast.hpp"

namespace orch::scheduler {

// The name under which the metrics count a node that has room, but only for another job.
inline constexpr std::string_view held_label = "room held for a job ahead";

// Says where a group may run ahead of the jobs for which room is held: where it ends before they could start,
// or takes nothing that they need.
class Backfill {
 public:
  struct Delay {
    const Hold* hold;
    // What ends by then would be no delay.
    Time deadline;
  };

  Backfill(const PlanBuilder& builder, const Job& job, const TaskGroup& group, const ResourceAsk& ask);

  // What one more allocation there would delay. It must fit in `usage`.
  std::vector<Delay> delays(const NodeEntry& node, const ProposedUsage& usage,
                            const Allocation* previous) const;
  bool has_hold_on(Id node_id) const;
  Obstacle obstacle_of(const Delay& delay, Wording wording) const;

 private:
  struct Holder {
    const Hold* hold;
    const Job* job;
    // These two are worked out when first needed. The asks are by group.
    mutable std::map<std::uint32_t, ResourceAsk> asks;
    mutable std::optional<Time> gang_start;
  };

  std::vector<const ResourceAsk*> asks_on(const Holder& holder, const HeldNode& held) const;
  Time start_of_gang(const Holder& holder) const;
  std::vector<const Allocation*> holders_with_plan(const NodeEntry& node, const Allocation* previous) const;

  const PlanBuilder& builder_;
  const TaskGroup& group_;
  const ResourceAsk& ask_;
  const Duration time_to_stop_;
  std::vector<Holder> ahead_;
};

// Sets the flag at the position of each of the hold's nodes.
void mark_held_nodes(const Cluster& cluster, const Hold& hold, std::vector<bool>& by_position);

// Whether the allocation went ahead of a job that still waits for its room, and would have a longer time
// limit as one of that group.
bool extends_borrowed_time(const Cluster& cluster, const Allocation& alloc, const Job& job,
                           const TaskGroup& group, Time now);

}  // namespace orch::scheduler
