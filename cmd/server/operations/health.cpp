#include "cmd/server/operations/health.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cmd/server/operations/overview.hpp"
#include "lib/api/certificate_attributes.hpp"
#include "lib/model/alloc/finished_task.hpp"
#include "lib/model/scheduling/deployment_rules.hpp"
#include "lib/state/summary.hpp"
#include "scheduler/explain/diagnosis.hpp"

namespace orch::server {
namespace {

std::string why_failed(const Allocation& alloc) {
  const AllocReport report = alloc.report.get();
  const std::optional<TaskEnding> ending = first_failure(report.task_states);
  if (ending && ending->exit_code.value_or(0) != 0)
    return fmt::format("failed with exit code {}", *ending->exit_code);
  if (ending && !ending->description.empty()) return "failed: " + ending->description;
  return report.description.empty() ? "failed" : "failed: " + report.description;
}

std::string why_restarting(const AllocReport& report) {
  for (const auto& [name, task] : report.task_states) {
    if (task.state != TaskPhase::pending || task.restarts == 0) continue;
    const auto end = std::find_if(task.events.rbegin(), task.events.rend(), [](const TaskEvent& event) {
      return event.type == "Terminated" || event.type == "Driver Failure";
    });
    return fmt::format("restarts task {} ({} so far){}", quote(name), counted(task.restarts, "time"),
                       end == task.events.rend() ? "" : ": " + end->display_message);
  }
  return {};
}

// What is wrong with it now, as the end of a sentence; empty if nothing is.
std::string trouble_with(const Allocation& alloc, const Job& job) {
  if (alloc.next_alloc || alloc.job->create_index != job.create_index) return {};
  if (alloc.client == ClientStatus::unknown) return "is out of touch on node " + quote(alloc.node_name);
  if (alloc.client_terminal()) {
    if (job.is_batch() ? !alloc.counts_for(job) : alloc.desired != DesiredStatus::run) return {};
    if (alloc.client == ClientStatus::lost) return "was lost with node " + quote(alloc.node_name);
    return alloc.client == ClientStatus::failed ? why_failed(alloc) : "";
  }
  if (alloc.desired != DesiredStatus::run) return {};
  const AllocReport report = alloc.report.get();
  for (const ServiceRegistration& service : report.services) {
    if (service.failing && !service.starting && !service.only_warns)
      return "fails a check of service " + quote(service.name);
  }
  return why_restarting(report);
}

// A service's failure is past once its group has as many live allocations as it wants.
bool is_made_up_for(const Allocation& alloc, const JobEntry& entry) {
  if (entry.job->is_batch() || !alloc.client_terminal()) return false;
  const TaskGroup* group = entry.job->find_group(alloc.group().name);
  if (group == nullptr) return true;
  if (entry.job->is_system()) return alloc.job->version != entry.job->version;
  return std::ranges::any_of(entry.counts, [&](const GroupCount& count) {
    return count.job_create_index == entry.job->create_index && count.group == group->name &&
           count.live >= group->count;
  });
}

// Tells of the latest allocation in trouble. The cause is empty if there is none.
Assessment<JobHealth> assess_allocs(const JobEntry& entry, JobHealth health) {
  const Allocation* latest = nullptr;
  std::int64_t count = 0;
  for (const AllocPtr& alloc : entry.allocs) {
    if (is_made_up_for(*alloc, entry) || trouble_with(*alloc, *entry.job).empty()) continue;
    ++count;
    if (latest == nullptr || alloc->modify_index > latest->modify_index) latest = alloc.get();
  }
  if (latest == nullptr) return {health};
  return {health,
          fmt::format("{} {}{}", latest->name(), trouble_with(*latest, *entry.job),
                      count == 1 ? "" : fmt::format("; {} more in trouble", count - 1)),
          latest->id};
}

std::string why_waiting(const JobEntry& entry) {
  if (entry.job->dispatched && entry.evals.empty() && entry.allocs.empty())
    return "it waits for its turn under its parent's max_concurrent";
  const EvalPtr outcome = latest_outcome(entry);
  if (!outcome || outcome->modify_index < entry.job->create_index) return {};
  for (const auto& [group, metrics] : outcome->failed_groups) {
    const auto queued = outcome->queued_allocations.find(group);
    if (queued == outcome->queued_allocations.end() || queued->second == 0) continue;
    return fmt::format("group {} has no room for {}: {}", quote(group), counted(queued->second, "allocation"),
                       scheduler::lasting_cause(metrics));
  }
  return {};
}

// It is paused when only a person can make it go on.
Assessment<JobHealth> assess_rollout(const Deployment& deployment) {
  if (deployment.status == DeploymentPhase::paused)
    return {JobHealth::paused, "its deployment has been paused"};
  const bool are_canaries_healthy = std::ranges::all_of(deployment.groups, [](const auto& group) {
    return group.second.healthy >= group.second.desired_canaries;
  });
  if (awaits_promotion(deployment) && !promotes_itself(deployment) && are_canaries_healthy)
    return {JobHealth::paused, "its canaries are healthy, and wait to be promoted"};
  return {JobHealth::deploying};
}

std::string faulty_part_of(const Node& node) {
  for (const auto& [name, driver] : node.drivers) {
    if (driver.detected && !driver.healthy)
      return fmt::format("driver {} is unhealthy: {}", name, driver.health_description);
  }
  for (const DeviceGroup& group : node.resources.devices) {
    for (const DeviceInstance& device : group.instances) {
      if (!device.healthy)
        return fmt::format("device {} is unhealthy: {}", device.id, device.health_description);
    }
  }
  return {};
}

}  // namespace

std::span<const std::string_view> choice_names(JobHealth) {
  static constexpr std::string_view names[] = {"failing", "failed", "waiting",   "paused", "deploying",
                                               "running", "idle",   "succeeded", "stopped"};
  return names;
}

std::span<const std::string_view> choice_names(NodeHealth) {
  static constexpr std::string_view names[] = {"down",       "disconnected", "degraded", "draining",
                                               "ineligible", "initializing", "ready"};
  return names;
}

Assessment<JobHealth> assess(const JobEntry& entry) {
  const Job& job = *entry.job;
  if (job.stop) return {JobHealth::stopped};
  if (job.is_parent()) return {JobHealth::idle};
  if (const std::string_view outcome = job_outcome(entry); !outcome.empty()) {
    if (outcome == "failed") return assess_allocs(entry, JobHealth::failed);
    return {outcome == "succeeded" ? JobHealth::succeeded : JobHealth::stopped};
  }
  if (Assessment<JobHealth> found = assess_allocs(entry, JobHealth::failing); found.alloc) return found;
  DeploymentPtr deployment = entry.latest_deployment();
  if (deployment && deployment->job_version != job.version) deployment = nullptr;
  if (std::string cause = why_waiting(entry); !cause.empty()) return {JobHealth::waiting, std::move(cause)};
  if (deployment && deployment->status == DeploymentPhase::failed)
    return {JobHealth::failing, "its deployment has ended: " + deployment->status_description};
  if (deployment && deployment->active()) return assess_rollout(*deployment);
  const std::string_view status = job_status(entry);
  if (status == "pending") return {JobHealth::waiting, "it waits for the scheduler"};
  return {status == "running" ? JobHealth::running : JobHealth::idle};
}

Assessment<NodeHealth> assess(const Node& node, Time now) {
  switch (node.status) {
    case NodeStatus::down: return {NodeHealth::down, "it has missed its heartbeats"};
    case NodeStatus::disconnected:
      return {NodeHealth::disconnected, "it has missed its heartbeats, and its work may still be running"};
    case NodeStatus::initializing: return {NodeHealth::initializing};
    case NodeStatus::ready: break;
  }
  if (node.is_set_aside()) return {NodeHealth::degraded, node.status_description};
  for (const std::string& cause : {faulty_part_of(node), api::certificate_warning(node.attributes, now)}) {
    if (!cause.empty()) return {NodeHealth::degraded, cause};
  }
  if (node.drain) return {NodeHealth::draining, "its allocations are moving to other nodes"};
  if (node.eligibility == Eligibility::ineligible) return {NodeHealth::ineligible, "it takes no new work"};
  return {NodeHealth::ready};
}

}  // namespace orch::server
