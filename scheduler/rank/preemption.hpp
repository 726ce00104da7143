#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/feasible/resources.hpp"
#include "scheduler/plan_builder.hpp"

// Chooses allocations of lower priority to evict.
namespace orch::scheduler {

// A victim's priority is lower by at least this.
inline constexpr std::int64_t priority_gap = 10;

using Victims = std::vector<const Allocation*>;

bool may_preempt(const SchedulerConfig& config, const Job& job);

// Those of the nodes that may have a victim: by the lowest priority on each, and then in turn from `start`.
std::vector<std::uint32_t> nodes_with_victims(const PlanBuilder& builder, const Job& job,
                                              std::span<const std::uint32_t> positions, std::size_t start);

// The least that has to end for the ask to fit; empty if nothing would do. Allocations that are
// stopping anyway come first, then those of the lowest priority. Releases the victims from `usage`.
Victims choose_victims(const PlanBuilder& builder, const Job& job, const ResourceAsk& ask,
                       const NodeEntry& node, const Allocation* predecessor, ProposedUsage& usage);

// Near 1 for a few victims of low priority.
double preemption_score(const Victims& victims);

}  // namespace orch::scheduler
