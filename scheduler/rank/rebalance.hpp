#pragma once

#include <vector>

#include "lib/model/scheduling/explanation.hpp"
#include "scheduler/rank/rank_iterator.hpp"
#include "scheduler/scheduler.hpp"

namespace orch::scheduler {

// The allocations of a service job that its spreads and affinities would now put elsewhere.
std::vector<Move> plan_rebalance(const Cluster& cluster, const JobEntry& entry, Context& context);

// The allocation must have been taken out of the scorer's counts.
bool is_worth_moving(NodeScorer& scorer, const Node& from, const Selection& to);

}  // namespace orch::scheduler
