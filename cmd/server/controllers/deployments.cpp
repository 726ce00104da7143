#include "cmd/server/controllers/deployments.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "cmd/server/operations/jobs.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "cmd/server/operations/services.hpp"
#include "lib/base/error.hpp"
#include "lib/base/memory/prefetch.hpp"
#include "lib/model/scheduling/deployment_rules.hpp"
#include "lib/reflect/record.hpp"
#include "scheduler/reconcile/reschedule.hpp"

namespace orch::server {
namespace {

constexpr std::string_view failed_unhealthy = "Failed due to unhealthy allocations";

// What a group's allocations say, besides the counts that the deployment shows.
struct Findings {
  std::int64_t healthy_canaries = 0;
  // They run, and the deployment has yet to reach them.
  std::int64_t left_behind = 0;
  bool out_of_attempts = false;
  // One of them is not yet allowed to start.
  bool held_back = false;
  Time last_healthy;
};

struct Survey {
  // With its counts brought up to date.
  Deployment deployment;
  NameMap<Findings> findings;
};

// A system job's deployment leaves alone the nodes that take no work.
bool counts(const Cluster& cluster, const Allocation& alloc) {
  if (alloc.terminal() || alloc.next_alloc) return false;
  if (!alloc.job->is_system()) return true;
  const NodeEntry* entry = cluster.find_node(alloc.node_id);
  return entry != nullptr && entry->node->takes_work();
}

void count_member(const Allocation& alloc, bool is_counted, GroupRollout& group, Findings& found) {
  ++group.placed;
  if (alloc.is_canary() && is_counted) group.placed_canaries.push_back(alloc.id);
  // Not the successor of a failure, or a crash loop would put the deadline off for ever.
  found.held_back |= is_counted && alloc.client == ClientStatus::pending &&
                     alloc.report.get(&AllocReport::held_back) && !alloc.reschedule_tracker;
  const bool failed = alloc.client == ClientStatus::failed;
  if (failed || alloc.healthy() == false) {
    ++group.unhealthy;
    found.out_of_attempts |=
        failed && alloc.desired == DesiredStatus::run && !scheduler::can_reschedule(alloc);
  } else if (is_counted && alloc.healthy() && alloc.client != ClientStatus::unknown) {
    ++group.healthy;
    found.healthy_canaries += alloc.is_canary() ? 1 : 0;
    found.last_healthy = std::max(found.last_healthy, alloc.deployment_status->timestamp);
  }
}

Survey survey(const Cluster& cluster, const Deployment& stored) {
  Survey result{stored};
  for (auto& [name, group] : result.deployment.groups) {
    group.placed = group.healthy = group.unhealthy = 0;
    if (!group.promoted) group.placed_canaries.clear();
    result.findings[name];
  }
  // Allocations come in runs of one group, which is looked up once a run.
  const TaskGroup* run = nullptr;
  auto group = result.deployment.groups.end();
  auto found = result.findings.end();
  constexpr std::size_t read_ahead = 8;
  const std::vector<AllocPtr>& allocs = cluster.find_job(stored.job_key())->allocs;
  for (std::size_t next = 0; next < allocs.size(); ++next) {
    if (next + read_ahead < allocs.size()) prefetch(*allocs[next + read_ahead]);
    const AllocPtr& alloc = allocs[next];
    if (run != &alloc->group()) {
      run = &alloc->group();
      group = result.deployment.groups.find(run->name);
      found = result.findings.find(run->name);
    }
    if (found == result.findings.end()) continue;
    if (alloc->deployment_id == stored.id) {
      count_member(*alloc, counts(cluster, *alloc), group->second, found->second);
    } else if (counts(cluster, *alloc)) {
      ++found->second.left_behind;
    }
  }
  for (auto& [name, group] : result.deployment.groups) std::ranges::sort(group.placed_canaries);
  return result;
}

// It has done all that it can without an operator.
bool is_at_goal(const GroupRollout& group) {
  return group.healthy >= (awaits_promotion(group) ? group.desired_canaries : group.desired_total);
}

bool is_at_goal(const GroupRollout& group, const Findings& found) {
  return awaits_promotion(group) ? found.healthy_canaries >= group.desired_canaries
                                 : is_at_goal(group) && found.left_behind == 0;
}

void renew_deadline(GroupRollout& group, Time from) {
  if (group.progress_deadline <= 0s || group.placed == 0) return;
  group.require_progress_by = std::max(group.require_progress_by, later(from, group.progress_deadline));
}

void renew_deadlines(Survey& seen, const Deployment& stored, Time now) {
  for (auto& [name, group] : seen.deployment.groups) {
    if (seen.findings.at(name).held_back) {
      group.require_progress_by = {};
      continue;
    }
    // A group that has waited at its goal, and then loses an allocation, starts afresh.
    const bool set_back = is_at_goal(stored.groups.at(name)) && !is_at_goal(group);
    renew_deadline(
        group, group.require_progress_by == Time{} || set_back ? now : seen.findings.at(name).last_healthy);
  }
}

DeploymentOutcome store_and_evaluate(Turn& turn, Deployment deployment) {
  const JobPtr job = turn.state.job(deployment.job_key());
  Evaluation eval = new_evaluation(turn.random.id(), *job, Trigger::deployment_watcher);
  if (deployment.job_version == job->version) eval.deployment_id = deployment.id;
  turn.state.put(std::move(deployment));
  return {turn.state.put(std::move(eval))};
}

DeploymentOutcome conclude_failed(Turn& turn, Deployment deployment, std::string_view why, bool reverts) {
  const JobEntry& entry = require_job(turn.state, deployment.job_key());
  deployment.status = DeploymentPhase::failed;
  deployment.status_description = why;
  std::optional<std::uint64_t> reverted_to;
  if (reverts) {
    const auto stable = std::ranges::find_if(entry.versions, [](const JobPtr& job) { return job->stable; });
    if (stable == entry.versions.end()) {
      deployment.status_description += " - no stable job version to auto revert to";
    } else if (const Job restored = within_max_priority(turn.state, **stable);
               changes(restored, *entry.job) == 0) {
      deployment.status_description +=
          fmt::format(" - not rolling back to stable job version {} as current job has same specification",
                      (*stable)->version);
    } else {
      reverted_to = (*stable)->version;
      deployment.status_description += fmt::format(" - rolling back to job version {}", *reverted_to);
      turn.add_version(resubmission_of(restored));
    }
  }
  return {store_and_evaluate(turn, std::move(deployment)).eval, reverted_to};
}

void conclude_successful(Turn& turn, Deployment deployment) {
  Job job = *turn.state.job(deployment.job_key());
  job.stable = true;
  turn.state.amend_version(std::move(job));
  deployment.status = DeploymentPhase::successful;
  deployment.status_description = "Deployment completed successfully";
  turn.state.put(std::move(deployment));
}

// Returns whether the deployment has failed.
bool check_for_failure(Turn& turn, const Survey& seen) {
  std::string_view why;
  bool reverts = false;
  for (const auto& [name, group] : seen.deployment.groups) {
    const Findings& found = seen.findings.at(name);
    if (found.out_of_attempts || (group.unhealthy > 0 && group.progress_deadline <= 0s)) {
      why = failed_unhealthy;
    } else if (!is_at_goal(group, found) && group.require_progress_by != Time{} &&
               group.require_progress_by <= turn.now) {
      why = "Failed due to progress deadline";
    } else {
      continue;
    }
    reverts = reverts || group.auto_revert;
  }
  if (!why.empty()) conclude_failed(turn, seen.deployment, why, reverts);
  return !why.empty();
}

DeploymentOutcome promote(Turn& turn, Deployment deployment, const Strings& groups) {
  for (const std::string& name : groups) {
    GroupRollout& group = deployment.groups.at(name);
    group.promoted = true;
    renew_deadline(group, turn.now);
  }
  for (const AllocPtr& alloc : std::vector(turn.cluster().find_job(deployment.job_key())->allocs)) {
    if (alloc->deployment_id != deployment.id || !alloc->is_canary() ||
        std::ranges::count(groups, alloc->group().name) == 0) {
      continue;
    }
    Allocation regular = *alloc;
    regular.deployment_status->canary = false;
    regular.deployment_status->modify_index = turn.state.next_index();
    AllocReport report = regular.report.get();
    retag_if_promoted(regular, report);
    if (regular.report) regular.report = report;
    turn.state.put(std::move(regular));
  }
  if (deployment.status == DeploymentPhase::running)
    deployment.status_description = running_description(deployment);
  return store_and_evaluate(turn, std::move(deployment));
}

Strings groups_awaiting_promotion(const Deployment& deployment) {
  Strings names;
  for (const auto& [name, group] : deployment.groups) {
    if (awaits_promotion(group)) names.push_back(name);
  }
  return names;
}

// The scheduler has yet to cancel one that a newer version or a stop has overtaken.
bool is_live(const State& state, const Deployment& deployment) {
  const JobPtr job = state.job(deployment.job_key());
  return deployment.active() && job && job->create_index == deployment.job_create_index &&
         job->version == deployment.job_version;
}

Survey require_active(const Turn& turn, Id id, std::string_view action) {
  const DeploymentPtr deployment = turn.state.deployment(id);
  if (!deployment) fail(Fault::not_found, "deployment not found");
  if (!is_live(turn.state, *deployment)) {
    fail(Fault::invalid, "can't {} terminal deployment: {} is {}", action, id.short_str(),
         name_of(deployment->active() ? DeploymentPhase::cancelled : deployment->status));
  }
  return survey(turn.cluster(), *deployment);
}

bool any_reverts(const Deployment& deployment) {
  return std::ranges::any_of(deployment.groups, [](const auto& group) { return group.second.auto_revert; });
}

}  // namespace

Time watch_deployment(Turn& turn, const JobEntry& entry) {
  const DeploymentPtr stored = entry.latest_deployment();
  if (!stored || !is_live(turn.state, *stored)) return never;
  Survey seen = survey(turn.cluster(), *stored);
  Deployment& deployment = seen.deployment;
  Time wake = never;
  if (deployment.status == DeploymentPhase::running) {
    renew_deadlines(seen, *stored, turn.now);
    if (check_for_failure(turn, seen)) return never;
    bool all_at_goal = true;
    bool canaries_ready = true;
    for (const auto& [name, group] : deployment.groups) {
      const Findings& found = seen.findings.at(name);
      if (is_at_goal(group, found)) continue;
      all_at_goal = false;
      canaries_ready = canaries_ready && !awaits_promotion(group);
      if (group.require_progress_by != Time{}) wake = std::min(wake, group.require_progress_by);
      if (group.healthy > stored->groups.at(name).healthy && found.left_behind > 0) {
        turn.ensure_evaluation(entry, Trigger::deployment_watcher);
      }
    }
    if (!awaits_promotion(deployment) && all_at_goal) {
      conclude_successful(turn, std::move(deployment));
      return never;
    }
    if (awaits_promotion(deployment) && canaries_ready && promotes_itself(deployment)) {
      promote(turn, deployment, groups_awaiting_promotion(deployment));
      return wake;
    }
  }
  if (changes(*stored, deployment) != 0) turn.state.put(std::move(deployment));
  return wake;
}

DeploymentOutcome promote_deployment(Turn& turn, Id id, const Strings& groups) {
  const Survey seen = require_active(turn, id, "promote");
  const Strings awaiting = groups_awaiting_promotion(seen.deployment);
  if (awaiting.empty()) fail(Fault::invalid, "no canaries to promote");
  for (const std::string& name : groups.empty() ? awaiting : groups) {
    if (std::ranges::count(awaiting, name) == 0) {
      fail(Fault::invalid, "group {} has no canaries to promote; those that do: {}", quote(name),
           printable(join(awaiting, ", ")));
    }
    const std::int64_t healthy = seen.findings.at(name).healthy_canaries;
    if (const std::int64_t wanted = seen.deployment.groups.at(name).desired_canaries; healthy < wanted) {
      fail(Fault::invalid, "Task group {} has {}/{} healthy allocations; promote it once all are healthy",
           quote(name), healthy, wanted);
    }
  }
  return promote(turn, seen.deployment, groups.empty() ? awaiting : groups);
}

DeploymentOutcome fail_deployment(Turn& turn, Id id) {
  const Deployment deployment = require_active(turn, id, "fail").deployment;
  return conclude_failed(turn, deployment, "Deployment marked as failed", any_reverts(deployment));
}

DeploymentOutcome pause_deployment(Turn& turn, Id id, bool paused) {
  Deployment deployment = require_active(turn, id, paused ? "pause" : "resume").deployment;
  deployment.status = paused ? DeploymentPhase::paused : DeploymentPhase::running;
  deployment.status_description = paused ? "Deployment is paused" : running_description(deployment);
  if (paused) {
    turn.state.put(std::move(deployment));
    return {};
  }
  for (auto& [name, group] : deployment.groups) renew_deadline(group, turn.now);
  return store_and_evaluate(turn, std::move(deployment));
}

DeploymentOutcome set_alloc_health(Turn& turn, Id id, const std::vector<Id>& healthy,
                                   const std::vector<Id>& unhealthy) {
  require_active(turn, id, "set the health of allocations for a");
  if (healthy.empty() && unhealthy.empty()) {
    fail(Fault::invalid, "must specify at least one healthy/unhealthy allocation ID");
  }
  std::vector<Allocation> updated;
  for (const std::vector<Id>* ids : {&healthy, &unhealthy}) {
    for (Id alloc_id : *ids) {
      const AllocPtr alloc = turn.state.alloc(alloc_id);
      if (!alloc || alloc->deployment_id != id) {
        fail(Fault::invalid, "allocation {} is not part of deployment {}", alloc_id.str(), id.short_str());
      }
      updated.push_back(*alloc);
      updated.back().deployment_status =
          DeploymentStatus{ids == &healthy, turn.now, alloc->is_canary(), turn.state.next_index()};
    }
  }
  for (Allocation& alloc : updated) turn.state.put(std::move(alloc));
  const Deployment deployment = survey(turn.cluster(), *turn.state.deployment(id)).deployment;
  if (unhealthy.empty()) return store_and_evaluate(turn, deployment);
  return conclude_failed(turn, deployment, failed_unhealthy, any_reverts(deployment));
}

}  // namespace orch::server
