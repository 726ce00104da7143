#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "cmd/server/core/turn.hpp"
#include "lib/model/scheduling/explanation.hpp"
#include "scheduler/queue/survey.hpp"
#include "scheduler/scheduler.hpp"

// Questions for the scheduler. Only start_rebalance changes anything.
namespace orch::server {

// The job's entry as submitting it would leave it. The job has passed prepare_job.
JobEntry entry_if_submitted(const State& state, Job job);

scheduler::Plan plan_job(const State& state, const JobEntry& entry, Time now);
Explanation explain_job(const State& state, const JobEntry& entry, Time now, std::size_t nodes_a_reason);
inline QueueListing list_queue(const State& state, Time now, const scheduler::MaySee& may_see) {
  return scheduler::survey_queue(state.cluster(), now, may_see);
}
inline QueueListing find_in_queue(const State& state, const JobKey& key, Time now,
                                  const scheduler::MaySee& may_see) {
  return scheduler::survey_job(state.cluster(), key, now, may_see);
}
std::vector<Move> plan_rebalance(const State& state, const JobKey& key, Time now,
                                 std::span<const Id> overdue_nodes);
// What would find no other node if this one were drained now. It tries that out, and undoes it.
std::vector<Stranded> plan_drain(Turn& turn, Id node_id);
// Marks the allocations, which the scheduler then moves within the job's migrate limits.
EvalPtr start_rebalance(Turn& turn, const JobKey& key, const std::vector<Move>& moves);

}  // namespace orch::server
