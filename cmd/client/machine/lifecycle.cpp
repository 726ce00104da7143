#include "cmd/client/machine/lifecycle.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "lib/base/clock.hpp"
#include "lib/model/alloc/empty_logs.hpp"

namespace orch::client {
namespace {

constexpr std::size_t max_events = 10;

std::string_view hook_of(const Task& task) {
  return task.lifecycle ? std::string_view(task.lifecycle->hook) : "";
}

bool is_sidecar(const Task& task) { return task.lifecycle && task.lifecycle->sidecar && !is_poststop(task); }

// Whether `task` has to wait for `other`.
bool holds_back(const Task& other, const Task& task, const AllocRecord& record) {
  if (is_poststop(task)) return !is_poststop(other) && !is_dead(record, other);
  const TaskRecord& other_record = record.tasks.at(other.name);
  if (other_record.order == TaskAction::requeue) return true;
  if (hook_of(task) == "prestart") return false;
  if (hook_of(other) == "prestart") {
    if (is_sidecar(other)) return !other_record.has_started;
    return !is_dead(record, other) || record.report.task_states.at(other.name).failed;
  }
  return hook_of(task) == "poststart" && !other.lifecycle && !other_record.has_started;
}

bool has_main_task_started(const Allocation& alloc) {
  const NameMap<TaskState> states = alloc.report.get(&AllocReport::task_states);
  return std::ranges::any_of(alloc.group().tasks, [&](const Task& task) {
    const auto state = states.find(task.name);
    return !task.lifecycle && state != states.end() && state->second.started_at != Time{};
  });
}

void give_up(const std::string& reason, Time wall, TaskState& state) {
  add_event(state, make_failure("Not Restarting", reason, {{"restart_reason", reason}}), wall);
  mark_dead(state, wall);
}

}  // namespace

AllocRecord first_record(const Allocation& alloc, const Now& now) {
  AllocRecord record{.report = alloc.report ? alloc.report.get() : AllocReport{.id = alloc.id}};
  for (const Task& task : alloc.group().tasks) {
    TaskState& state = record.report.task_states[task.name];
    TaskRecord& task_record = record.tasks[task.name];
    if (state.events.empty()) add_event(state, make_event("Received", "Task received by client"), now.wall);
    if (state.started_at == Time{}) continue;
    assume_set_up(record);
    assume_set_up(task_record);
    task_record.has_started = !waits_for_checks(task) || has_main_task_started(alloc);
    task_record.started = std::min(moved(state.started_at, now.steady - now.wall), now.steady);
    if (record.began == Time{} || task_record.started < record.began) record.began = task_record.started;
  }
  return record;
}

TaskEvent make_event(std::string type, std::string message, StringMap details) {
  return {std::move(type), Time{}, std::move(message), std::move(details)};
}

TaskEvent make_failure(std::string type, std::string message, StringMap details) {
  details["fails_task"] = "true";
  TaskEvent event = make_event(std::move(type), std::move(message), std::move(details));
  event.fails_task = true;
  return event;
}

TaskEvent make_message(std::string type, const std::string& message) {
  return make_event(std::move(type), message, {{"message", message}});
}

TaskEvent make_driver_message(const std::string& message) {
  return make_event("Driver", message, {{"driver_message", message}});
}

TaskEvent restart_event(const std::string& reason) {
  return make_event("Restart Signaled", reason, {{"restart_reason", reason}});
}

TaskEvent exit_event(const drivers::Exit& exit) {
  if (exit.interrupted)
    return make_event("Interrupted", "The task ended because " + exit.error, {{"exit_message", exit.error}});
  TaskEvent event = make_event("Terminated", fmt::format("Exit Code: {}", exit.code),
                               {{"exit_code", std::to_string(exit.code)},
                                {"signal", std::to_string(exit.signal)},
                                {"oom_killed", exit.oom_killed ? "true" : "false"}});
  event.exit_code = exit.code;
  Strings empty;
  if (exit.is_output_empty) empty.emplace_back("stdout");
  if (exit.are_errors_empty) empty.emplace_back("stderr");
  if (!empty.empty()) event.details.emplace(empty_logs_detail, join(empty, ","));
  event.signal = exit.signal;
  if (exit.signal != 0) event.display_message += fmt::format(", Signal: {}", exit.signal);
  if (const std::string message = exit.oom_killed ? "OOM Killed" : exit.error; !message.empty()) {
    event.display_message += ", Exit Message: " + quote(message);
    event.details["exit_message"] = message;
  }
  return event;
}

TaskEvent awaiting_checks_event(const Task& sidecar) {
  return make_message("Task Setup",
                      fmt::format("Waiting for the checks of task {} to pass", quote(sidecar.name)));
}

TaskEvent checks_overdue_event(const Task& sidecar, const std::string& complaint) {
  return make_failure("Checks Not Passing",
                      fmt::format("Its checks did not pass within its healthy_deadline of {}: {}",
                                  format_duration(sidecar.lifecycle->deadline_for_checks()), complaint));
}

void add_event(TaskState& state, TaskEvent event, Time wall) {
  // Readers tell events apart by their times, and several can follow from one cause.
  const Time last = state.events.empty() ? Time{} : state.events.back().time;
  event.time = wall <= last && last < wall + 1us ? last + 1ns : wall;
  if (event.fails_task) state.failed = true;
  if (state.events.size() >= max_events) state.events.erase(state.events.begin());
  state.events.push_back(std::move(event));
}

void tell_living(AllocRecord& record, const TaskEvent& event, Time wall) {
  for (auto& [name, state] : record.report.task_states) {
    if (state.state != TaskPhase::dead) add_event(state, event, wall);
  }
}

bool is_poststop(const Task& task) { return hook_of(task) == "poststop"; }

bool is_one_off(const Task& task) { return task.lifecycle && !is_sidecar(task); }

bool waits_for_checks(const Task& task) { return task.lifecycle && task.lifecycle->wait_for_checks; }

bool is_dead(const AllocRecord& record, const Task& task) {
  return record.report.task_states.at(task.name).state == TaskPhase::dead;
}

bool may_start(const TaskGroup& group, const AllocRecord& record, const Task& task) {
  if (record.ending_since != Time{} && !is_poststop(task)) return false;
  return std::ranges::none_of(group.tasks,
                              [&](const Task& other) { return holds_back(other, task, record); });
}

std::optional<TaskEvent> reason_to_end(const TaskGroup& group, const AllocRecord& record) {
  int working = 0;
  int finished = 0;
  for (const Task& task : group.tasks) {
    if (is_poststop(task)) continue;
    if (task.leader && is_dead(record, task))
      return make_event("Leader Task Dead", "Leader Task in Group dead");
    if (record.report.task_states.at(task.name).failed) {
      return make_event("Sibling Task Failed", fmt::format("Task's sibling {} failed", quote(task.name)),
                        {{"failed_sibling", task.name}});
    }
    if (!is_sidecar(task)) ++(is_dead(record, task) ? finished : working);
  }
  if (working == 0 && finished > 0) return make_event("Main Tasks Dead", "Main tasks in the group died");
  return std::nullopt;
}

std::vector<const Task*> next_to_stop(const TaskGroup& group, const AllocRecord& record) {
  std::vector<const Task*> wave;
  int earliest = 2;
  for (const Task& task : group.tasks) {
    if (is_poststop(task) || is_dead(record, task)) continue;
    const int turn = task.leader ? 0 : 1 + static_cast<int>(is_sidecar(task));
    if (turn < earliest) wave.clear();
    earliest = std::min(earliest, turn);
    if (turn == earliest) wave.push_back(&task);
  }
  return wave;
}

bool can_restart(const AllocRecord& record, const std::string& task) {
  return record.ending_since == Time{} && record.report.task_states.at(task).state == TaskPhase::running &&
         record.tasks.at(task).order != TaskAction::stop;
}

bool can_restart_all(const TaskGroup& group, const AllocRecord& record) {
  return record.ending_since == Time{} && !reason_to_end(group, record);
}

void derive_status(AllocReport& report, bool released) {
  const auto any = [&report](auto test) {
    return std::ranges::any_of(report.task_states, [&](const auto& entry) { return test(entry.second); });
  };
  const auto set = [&report](ClientStatus status, std::string_view description) {
    report.status = status;
    report.description = description;
  };
  if (released && any([](const TaskState& task) { return task.failed; })) {
    set(ClientStatus::failed, "Failed tasks");
  } else if (released && report.files && !report.files->error.empty()) {
    set(ClientStatus::failed, report.files->error);
  } else if (released) {
    set(ClientStatus::complete, "All tasks have completed");
  } else if (any([](const TaskState& task) { return task.state == TaskPhase::running; })) {
    set(ClientStatus::running, "Tasks are running");
  } else if (any([](const TaskState& task) { return task.state == TaskPhase::pending; })) {
    set(ClientStatus::pending, "No tasks have started");
  }
}

void mark_dead(TaskState& state, Time wall) {
  state.state = TaskPhase::dead;
  state.finished_at =
      state.events.empty() ? wall : std::max(wall, std::min(state.events.back().time, wall + 1us));
}

Duration with_jitter(Duration duration, double share, Random& random) {
  const auto extra = std::chrono::duration_cast<Duration>(duration * (share * random.fraction()));
  return duration + std::min(extra, Duration::max() - duration);
}

void schedule_restart(std::string reason, Duration delay, const Now& now, TaskRecord& record,
                      TaskState& state) {
  add_event(
      state,
      make_event("Restarting", "Task restarting in " + format_duration(delay),
                 {{"restart_reason", std::move(reason)}, {"start_delay", std::to_string(delay.count())}}),
      now.wall);
  record.next_start = later(now.steady, delay);
  state.state = TaskPhase::pending;
  state.last_restart = state.events.back().time;
  ++state.restarts;
}

void requeue(TaskRecord& record) {
  record.has_started = record.withholds_services = false;
  record.next_start = {};
}

void apply_restart_policy(const Job& job, const Task& task, Outcome outcome, const Now& now, Random& random,
                          TaskRecord& record, TaskState& state) {
  if (outcome == Outcome::failed_for_good) return give_up("Error was unrecoverable", now.wall, state);
  if (outcome == Outcome::interrupted) {
    schedule_restart("The task was interrupted, so this is not counted as an attempt", 0s, now, record,
                     state);
    return requeue(record);
  }
  const bool meant_to_end = task.lifecycle ? is_one_off(task) : job.is_batch();
  if (outcome == Outcome::succeeded && meant_to_end) return mark_dead(state, now.wall);

  const RestartPolicy& policy = *task.restart;
  if (record.interval_start == Time{} || now.steady > later(record.interval_start, policy.interval)) {
    record.interval_start = now.steady;
    record.attempts = 0;
  }
  if (++record.attempts <= policy.attempts) {
    schedule_restart("Restart within policy", with_jitter(policy.delay, 0.25, random), now, record, state);
  } else if (policy.mode == "delay") {
    const Duration rest = later(record.interval_start, policy.interval) - now.steady;
    schedule_restart("Exceeded allowed attempts, applying a delay", rest, now, record, state);
  } else if (policy.attempts <= 0) {
    give_up("Policy allows no restarts", now.wall, state);
  } else {
    give_up(fmt::format("Exceeded allowed attempts {} in interval {} and mode is \"fail\"", policy.attempts,
                        format_duration(policy.interval)),
            now.wall, state);
  }
}

}  // namespace orch::client
