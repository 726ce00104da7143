#include "cmd/server/dry_run.hpp"

#include <memory>
#include <utility>

#include "cmd/server/jobs.hpp"
#include "lib/base/error.hpp"
#include "lib/model/record.hpp"
#include "scheduler/explain.hpp"
#include "scheduler/rebalance.hpp"

namespace orch::server {
namespace {

// The same question about the same state gets the same answer.
template <typename Ask>
auto ask(const State& state, Time now, Ask question) {
  Random random(state.index());
  scheduler::Context context{now, random};
  return question(context);
}

}  // namespace

JobEntry entry_if_submitted(const State& state, Job job) {
  check_submission(state, job);
  const JobEntry* stored = state.cluster().find_job(job.key());
  JobEntry entry = stored != nullptr ? *stored : JobEntry{job.key()};
  if (entry.job && changes(*entry.job, job) == 0) return entry;
  job.version = entry.job ? entry.job->version + 1 : 0;
  job.create_index = entry.job ? entry.job->create_index : state.next_index();
  job.dispatched = entry.job && entry.job->dispatched;
  entry.job = std::make_shared<const Job>(std::move(job));
  return entry;
}

scheduler::Plan plan_job(const State& state, const JobEntry& entry, Time now) {
  return ask(state, now, [&](scheduler::Context& context) {
    return scheduler::schedule(state.cluster(), entry, {}, context);
  });
}

Explanation explain_job(const State& state, const JobEntry& entry, Time now, std::size_t nodes_a_reason) {
  if (entry.job->stop) {
    fail(Fault::invalid, "job {} is stopped, so nothing waits; `orch job start` runs it again",
         quote(entry.key.id));
  }
  if (entry.job->dispatched && !entry.job->is_parent() && entry.evals.empty() && entry.allocs.empty()) {
    Explanation queued{entry.key.id};
    for (const TaskGroup& group : entry.job->groups) {
      queued.groups.push_back({.name = group.name,
                               .waiting = group.count,
                               .note = "it is in the queue of " + quote(entry.job->parent_id) +
                                       ", which is at its max_concurrent"});
    }
    return queued;
  }
  // What a parent launches is the same job, less the block that makes it one.
  JobEntry child{entry.key};
  if (entry.job->is_parent()) {
    Job launched = *entry.job;
    launched.periodic.reset();
    launched.dispatched = true;
    child.job = std::make_shared<const Job>(std::move(launched));
  }
  return ask(state, now, [&](scheduler::Context& context) {
    return scheduler::explain(state.cluster(), child.job ? child : entry, context, nodes_a_reason);
  });
}

std::vector<Move> plan_rebalance(const State& state, const JobKey& key, Time now) {
  const JobEntry& entry = require_job(state, key);
  if (!entry.job->is_service() || entry.job->stop) {
    fail(Fault::invalid, "only a running service can be rebalanced, and job {} is {}", quote(key.id),
         entry.job->stop ? "stopped" : "a " + entry.job->type + " job");
  }
  if (const DeploymentPtr deployment = entry.latest_deployment(); deployment && deployment->active()) {
    fail(Fault::conflict, "deployment {} of job {} is under way; rebalance the job when that has ended",
         deployment->id.short_str(), quote(key.id));
  }
  for (const AllocPtr& alloc : entry.allocs) {
    if (alloc->terminal() || !alloc->transition.migrate) continue;
    fail(Fault::conflict,
         "allocation {} of job {} is still being moved; rebalance the job when that has ended",
         alloc->id.short_str(), quote(key.id));
  }
  return ask(state, now, [&](scheduler::Context& context) {
    return scheduler::plan_rebalance(state.cluster(), entry, context);
  });
}

EvalPtr start_rebalance(Turn& turn, const JobKey& key, const std::vector<Move>& moves) {
  for (const Move& move : moves) {
    Allocation marked = *turn.state.alloc(move.alloc_id);
    marked.transition.migrate = true;
    turn.state.put(std::move(marked));
  }
  return moves.empty() ? nullptr : turn.evaluate(*turn.state.job(key), Trigger::alloc_reschedule);
}

}  // namespace orch::server
