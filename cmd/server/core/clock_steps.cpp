#include "cmd/server/core/clock_steps.hpp"

#include <utility>
#include <vector>

#include "lib/base/clock.hpp"

namespace orch::server {
namespace {

void move_allocation(Turn& turn, const JobEntry& entry, const Allocation& alloc, Duration step) {
  const bool awaits_replacement = !alloc.next_alloc && entry.open_evals.contains(alloc.followup_eval);
  const bool is_cut_off = alloc.disconnected_at != Time{} && (!alloc.next_alloc || !alloc.client_terminal());
  const DeploymentPtr deployment = turn.state.deployment(alloc.deployment_id);
  const bool marks_progress = deployment && deployment->active() && alloc.healthy();
  const bool counts_attempts = alloc.reschedule_tracker && (!alloc.terminal() || awaits_replacement);
  if (!is_cut_off && !marks_progress && !counts_attempts) return;

  Allocation changed = alloc;
  changed.disconnected_at = moved(alloc.disconnected_at, step);
  if (marks_progress) changed.deployment_status->timestamp += step;
  if (counts_attempts) {
    for (RescheduleEvent& event : changed.reschedule_tracker->events) event.time += step;
  }
  if (awaits_replacement && alloc.report) {
    AllocReport report = alloc.report.get();
    for (auto& [name, task] : report.task_states) task.finished_at = moved(task.finished_at, step);
    changed.report = report;
  }
  turn.state.put(std::move(changed));
}

void move_job(Turn& turn, const JobEntry& entry, Duration step) {
  for (const Id id : std::vector(entry.open_evals.begin(), entry.open_evals.end())) {
    Evaluation eval = *entry.evals.at(id);
    if (eval.wait_until == Time{}) continue;
    eval.wait_until = moved(eval.wait_until, step);
    turn.state.put(std::move(eval));
  }
  if (const DeploymentPtr latest = entry.latest_deployment(); latest && latest->active()) {
    Deployment deployment = *latest;
    for (auto& [name, group] : deployment.groups)
      group.require_progress_by = moved(group.require_progress_by, step);
    turn.state.put(std::move(deployment));
  }
  for (const AllocPtr& alloc : std::vector(entry.allocs)) move_allocation(turn, entry, *alloc, step);
}

}  // namespace

void move_deadlines(Turn& turn, Duration step) {
  for (const auto& [key, entry] : turn.cluster().jobs) move_job(turn, entry, step);
  for (auto [ns, usage] : NameMap<NamespaceUsage>(turn.cluster().all<NamespaceUsage>())) {
    usage.as_of = moved(usage.as_of, step);
    turn.state.save(ns, usage);
  }
  for (const auto& [id, entry] : turn.cluster().nodes) {
    if (!entry.node->drain || entry.node->drain->force_deadline == Time{}) continue;
    Node node = *entry.node;
    node.drain->force_deadline = moved(node.drain->force_deadline, step);
    turn.state.put(std::move(node));
  }
}

}  // namespace orch::server
