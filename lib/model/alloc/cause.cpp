#include "lib/model/alloc/cause.hpp"

#include <algorithm>
#include <ranges>

#include "lib/model/alloc/finished_task.hpp"

namespace orch {
namespace {

// A task that has run this long since its last restart is taken to have recovered.
constexpr Duration recovery_time = 1min;

// One that a user or a template asked for has no reason.
bool is_restart_by_policy(const TaskEvent& event) {
  const auto reason = event.details.find("restart_reason");
  return (event.type == "Restarting" || event.type == "Not Restarting") && reason != event.details.end() &&
         !reason->second.empty();
}

// What the restart policy last had to deal with, if that is still among the events.
const TaskEvent* last_crash_of(const TaskState& task) {
  const TaskEvent* crash = nullptr;
  bool is_within = false;
  for (const TaskEvent& event : task.events | std::views::reverse) {
    if (!is_within) {
      is_within = is_restart_by_policy(event);
      if (!is_within && event.type == "Restarting") break;
    } else if (event.type == "Started" || event.type == "Restarting") {
      break;
    } else if (crash == nullptr || event.type == "Restart Signaled") {
      // A check that had it restarted says more than the signal that it then died of.
      crash = &event;
    }
  }
  return crash;
}

// What a task that has yet to start last said that it lacks.
const TaskEvent* lack_of(const TaskState& task) {
  for (const TaskEvent& event : task.events | std::views::reverse) {
    if (event.type == "Started" || event.type == "Driver") break;
    if (event.type == "Template" || event.type == "Vault" || event.type == "Identity" ||
        event.type == "Secret")
      return &event;
  }
  return nullptr;
}

Cause cause_in(const std::string& name, const TaskState& task, const TaskEvent& event) {
  Cause cause{.task = name, .message = event.display_message, .restarts = task.restarts};
  if (event.type == "Terminated") cause.exit_code = event.exit_code;
  return cause;
}

Box<Cause> failed_task_in(const AllocReport& report) {
  const NameMap<TaskState>::value_type* first = nullptr;
  for (const auto& entry : report.task_states) {
    if (entry.second.failed && (first == nullptr || entry.second.finished_at < first->second.finished_at))
      first = &entry;
  }
  if (first == nullptr) return {};
  const auto& [name, task] = *first;
  const TaskEvent* crash = last_crash_of(task);
  const bool gave_up = std::ranges::count(task.events, "Not Restarting", &TaskEvent::type) > 0;
  if (crash != nullptr && gave_up) return cause_in(name, task, *crash);
  return Cause{.task = name, .message = ending_of(task).description, .restarts = task.restarts};
}

Box<Cause> troubled_task_in(const AllocReport& report, bool is_unhealthy, Time now) {
  for (const auto& [name, task] : report.task_states) {
    const bool is_dead = task.state == TaskPhase::dead;
    if (is_dead && !is_unhealthy) continue;
    const TaskEvent* lack =
        task.started_at == Time{} || task.state == TaskPhase::pending ? lack_of(task) : nullptr;
    if (lack != nullptr) return cause_in(name, task, *lack);
    const bool has_recovered = task.state == TaskPhase::running && now - task.started_at > recovery_time;
    if (const TaskEvent* crash = has_recovered ? nullptr : last_crash_of(task))
      return cause_in(name, task, *crash);
  }
  return {};
}

std::string verdict_in(const AllocReport& report) {
  for (const auto& [name, task] : report.task_states) {
    for (const TaskEvent& event : task.events) {
      if (event.type == "Alloc Unhealthy") return event.display_message;
    }
  }
  return "It was marked unhealthy";
}

}  // namespace

const Table& Cause::table() {
  using R = Cause;
  static const Table table("cause", {{&R::task, "Task"},
                                     {&R::message, "Message"},
                                     {&R::exit_code, "ExitCode"},
                                     {&R::restarts, "Restarts"},
                                     {&R::last_error, "Stderr", flag::omit_empty}});
  return table;
}

Box<Cause> cause_of(const Allocation& alloc, const AllocReport& report, Time now) {
  if (alloc.client == ClientStatus::lost) return Cause{.message = "It was lost with its node"};
  if (alloc.client == ClientStatus::unknown) return Cause{.message = "Its node is disconnected"};
  const bool is_unhealthy = alloc.healthy() == false;
  const bool has_failed = alloc.client == ClientStatus::failed;
  if (!alloc.report || (alloc.terminal() && !has_failed && !is_unhealthy)) return {};
  if (Box<Cause> cause = failed_task_in(report)) return cause;
  if (has_failed) return Cause{.message = report.description};
  if (Box<Cause> cause = troubled_task_in(report, is_unhealthy, now)) return cause;
  if (!report.check_complaint.empty()) return Cause{.message = report.check_complaint};
  if (is_unhealthy) return Cause{.message = verdict_in(report)};
  return {};
}

const TaskEvent* failed_exit_of(const TaskState& task) {
  const TaskEvent* crash = last_crash_of(task);
  return crash != nullptr && crash->type == "Terminated" ? crash : nullptr;
}

}  // namespace orch
