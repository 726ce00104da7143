#include "cmd/server/operations/dry_run.hpp"

#include <cstdint>
#include <limits>
#include <memory>
#include <set>
#include <utility>

#include "cmd/server/operations/jobs.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "cmd/server/operations/nodes.hpp"
#include "cmd/server/volumes/claim_status.hpp"
#include "lib/base/error.hpp"
#include "lib/reflect/record.hpp"
#include "scheduler/explain/explain.hpp"
#include "scheduler/rank/evacuation.hpp"
#include "scheduler/rank/rebalance.hpp"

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
  narrow_drivers(state, job);
  check_submission(state, job);
  const JobEntry* stored = state.cluster().find_job(job.key());
  JobEntry entry = stored != nullptr ? *stored : JobEntry{job.key()};
  if (entry.job && changes(*entry.job, job) == 0) return entry;
  job.version = entry.job ? entry.job->version + 1 : 0;
  job.create_index = entry.job ? entry.job->create_index : state.next_index();
  // It would be the last in the queue.
  job.revision = std::numeric_limits<std::uint64_t>::max();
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
    launched.revision = std::numeric_limits<std::uint64_t>::max();
    child.job = std::make_shared<const Job>(std::move(launched));
  }
  Explanation explanation = ask(state, now, [&](scheduler::Context& context) {
    return scheduler::explain(state.cluster(), child.job ? child : entry, context, nodes_a_reason);
  });
  explanation.volume_waits = volume_waits(state.cluster(), entry);
  return explanation;
}

std::vector<Move> plan_rebalance(const State& state, const JobKey& key, Time now,
                                 std::span<const Id> overdue_nodes) {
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
    context.overdue_nodes = overdue_nodes;
    return scheduler::plan_rebalance(state.cluster(), entry, context);
  });
}

std::vector<Stranded> plan_drain(Turn& turn, Id node_id) {
  const NodeEntry& node = require_node(turn.state, node_id);
  // In the order in which they would get room.
  std::set<std::pair<std::int64_t, JobKey>> jobs;
  for (const AllocPtr& alloc : node.allocs) {
    const JobPtr job = turn.state.job(alloc->job->key());
    if (!alloc->terminal() && job && !job->stop && !job->is_system())
      jobs.emplace(-job->priority, job->key());
  }
  const std::size_t kept = turn.state.unsealed().size();
  Node closed = *node.node;
  closed.eligibility = Eligibility::ineligible;
  turn.state.put(std::move(closed));
  std::vector<Stranded> stranded;
  Random random(turn.state.index());
  scheduler::Context context{turn.now, random};
  for (const auto& [priority, key] : jobs) {
    scheduler::Plan plan =
        scheduler::plan_evacuation(turn.cluster(), *turn.cluster().find_job(key), node, context);
    for (auto& [group, metrics] : plan.failed_groups) {
      // To open this very node again is no advice.
      if (metrics.hint.starts_with("Nearest is node " + quote(node.node->name))) metrics.hint.clear();
      stranded.push_back({key.ns, key.id, group, plan.queued[group], metrics});
    }
    // The next job finds that room taken.
    for (const std::shared_ptr<Allocation>& alloc : plan.allocs) turn.state.put(alloc);
  }
  turn.state.roll_back(kept);
  return stranded;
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
