#include "cmd/cli/outcome.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

namespace orch::cli {

namespace {

Outcome task_outcome(std::string_view name, const TaskState& task) {
  const TaskEvent* end = nullptr;
  std::string cause;
  for (const TaskEvent& event : task.events | std::views::reverse) {
    // What came before belongs to an earlier attempt.
    if (event.type == "Restarting") break;
    if (event.type == "Terminated" && end == nullptr) end = &event;
    if (event.type == "Terminated" || event.type == "Not Restarting") continue;
    const bool is_fault =
        event.fails_task || (end == nullptr && event.type.find("Fail") != std::string::npos);
    if (is_fault && cause.empty()) cause = event.display_message;
  }
  if (end == nullptr)
    return {exit_orch_failed, fmt::format("task {} could not be run: {}", quote(name), cause)};
  const int code = end->signal != 0 ? exit_by_signal + end->signal : end->exit_code;
  // A task that was killed for a fault may still exit with 0, and its exit says nothing of that fault.
  return {code > 0 && code < 256 ? code : 1,
          fmt::format("task {} failed: {}", quote(name), cause.empty() ? end->display_message : cause)};
}

// It is reported as complete, as is one that finished its work.
bool was_cut_short(const api::AllocStub& alloc) {
  if (alloc.client == ClientStatus::complete && was_ended_by_drain(alloc)) return true;
  return alloc.client == ClientStatus::complete && alloc.desired != DesiredStatus::run &&
         std::ranges::any_of(alloc.task_states, [](const auto& task) {
           return std::ranges::count(task.second.events, "Killing", &TaskEvent::type) != 0;
         });
}

bool was_replaced(const api::AllocStub& old, std::span<const api::AllocStub> allocs) {
  return std::ranges::any_of(allocs, [&](const api::AllocStub& alloc) { return succeeds(alloc, old); });
}

bool is_final_failure(const Job& job, const TaskGroup& group, const api::AllocStub& alloc) {
  if (alloc.next_alloc) return false;
  if (was_ended_by_drain(alloc)) return true;
  if (alloc.client != ClientStatus::failed) return false;
  if (job.status == "dead" || !group.reschedule) return true;
  const auto tries = alloc.reschedule_tracker ? std::ssize(alloc.reschedule_tracker->events) : 0;
  return !alloc.followup_eval && !group.reschedule->unlimited && tries >= group.reschedule->attempts;
}

}  // namespace

bool succeeds(const api::AllocStub& alloc, const api::AllocStub& old) {
  // All of a system job's allocations in one group have the same name.
  return alloc.name == old.name && alloc.create_index > old.create_index &&
         (!old.job_type.starts_with("sys") || alloc.node_id == old.node_id);
}

Outcome outcome_of(std::span<const api::AllocStub> allocs) {
  Outcome first;
  Time first_time = Time::max();
  const auto consider = [&](Time time, Outcome outcome) {
    if (time >= first_time) return;
    first_time = time;
    first = std::move(outcome);
  };
  for (const api::AllocStub& alloc : allocs) {
    if (alloc.next_alloc) continue;
    if (was_cut_short(alloc) && !was_replaced(alloc, allocs)) {
      consider(alloc.modify_time,
               {exit_orch_failed, fmt::format("allocation {} was stopped before its end: {}",
                                              alloc.id.short_str(), alloc.desired_description)});
    }
    if (alloc.client != ClientStatus::failed && alloc.client != ClientStatus::lost) continue;
    bool explained = false;
    for (const auto& [name, task] : alloc.task_states) {
      if (!task.failed) continue;
      explained = true;
      consider(task.finished_at == Time{} ? alloc.modify_time : task.finished_at, task_outcome(name, task));
    }
    if (explained) continue;
    consider(alloc.modify_time,
             {exit_orch_failed, fmt::format("allocation {} is {}: {}", alloc.id.short_str(),
                                            name_of(alloc.client), alloc.client_description)});
  }
  return first;
}

NameMap<Stage> stages_of(const Job& job, std::span<const api::AllocStub> allocs) {
  NameMap<GroupProgress> progress;
  std::set<std::string_view> completed;
  for (const api::AllocStub& alloc : allocs) {
    const TaskGroup* group = job.find_group(alloc.task_group);
    if (group == nullptr || alloc.job_version != job.version) continue;
    GroupProgress& own = progress[group->name];
    own.started = true;
    own.failed = own.failed || is_final_failure(job, *group, alloc);
    const bool succeeded = alloc.client == ClientStatus::complete && alloc.desired == DesiredStatus::run;
    if (succeeded && completed.insert(alloc.name).second) ++own.completed;
  }
  return stages_from(job, progress);
}

}  // namespace orch::cli
