#include "cmd/cli/run/run_report.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "cmd/cli/format/placement.hpp"
#include "cmd/cli/run/outcome.hpp"
#include "lib/model/mesh/sidecars.hpp"

namespace orch::cli {

namespace {

bool has_ended(const api::AllocStub& alloc) {
  const auto is_dead = [](const auto& task) { return task.second.state == TaskPhase::dead; };
  return is_terminal(alloc.client) && std::ranges::all_of(alloc.task_states, is_dead);
}

const Task* task_of(const Job& job, const api::AllocStub& alloc, const std::string& task_name) {
  const TaskGroup* group = job.find_group(alloc.task_group);
  return group == nullptr ? nullptr : group->find_task(task_name);
}

bool keeps_logs(const Job& job, const api::AllocStub& alloc, const std::string& task_name) {
  const Task* task = task_of(job, alloc, task_name);
  return task != nullptr && !(task->logs && task->logs->disabled);
}

bool is_proxy(const Job& job, const api::AllocStub& alloc, const std::string& task_name) {
  const Task* task = task_of(job, alloc, task_name);
  return task != nullptr && task->driver == connect_driver;
}

bool is_routine(const TaskEvent& event) {
  if (event.type == "Terminated") return event.exit_code == 0 && event.signal == 0;
  return event.type == "Received" || event.type == "Task Setup" || event.type == "Started" ||
         event.type == "Not Restarting" || event.type == "Killed" || event.type == "Alloc Unhealthy";
}

}  // namespace

void RunReport::show(const RunState& run) {
  show_tasks(run);
  show_stages(run);
}

// In the order in which they started, and each ended task in full before the next, so that steps
// that ran one after another are shown so.
void RunReport::show_tasks(const RunState& run) {
  std::multimap<Time, std::tuple<const api::AllocStub*, const std::string*, const TaskState*>> tasks;
  for (const api::AllocStub& alloc : run.changed) {
    if (ended_.contains(alloc.id)) {
      show_retry(alloc);
      continue;
    }
    if (alloc.client == ClientStatus::lost) {
      output_.abandon(alloc.id);
      if (is_first("loss of " + alloc.id.str()))
        output_.say(fmt::format("{} was lost with node {}", printable(alloc.name), quote(alloc.node_name)));
      continue;
    }
    for (const auto& [name, state] : alloc.task_states)
      tasks.emplace(state.started_at, std::tuple(&alloc, &name, &state));
  }
  for (const auto& [started_at, task] : tasks) {
    const auto& [alloc, name, state] = task;
    Shown& shown = tasks_[alloc->id][*name];
    // What led to a restart comes before it, and what ended the task after its output.
    show_events(run, *alloc, *name, shown.start == Time{} ? Time{} : started_at);
    if (const Time before = std::exchange(shown.start, started_at); before != started_at)
      show_start(run, *alloc, *name, before != Time{});
    if (state->state == TaskPhase::dead) output_.finish(alloc->id, *name);
    show_events(run, *alloc, *name, Time::max());
    if (is_terminal(alloc->client)) show_retry(*alloc);
  }
  for (const api::AllocStub& alloc : run.changed) {
    if (alloc.client == ClientStatus::lost || !has_ended(alloc) || !ended_.insert(alloc.id).second) continue;
    tasks_.erase(alloc.id);
    output_.forget(alloc.id);
  }
}

void RunReport::show_start(const RunState& run, const api::AllocStub& alloc, const std::string& task,
                           bool is_in_place) {
  const std::string label = label_of(run.job, alloc, task);
  if (!is_first(fmt::format("start of {}\n{}", slot_of(alloc), task)))
    output_.say(label + ": Starting over" + (is_in_place ? "" : ", in allocation " + alloc.id.short_str()));
  if (plan_.is_quiet() || is_proxy(run.job, alloc, task)) return;
  if (keeps_logs(run.job, alloc, task)) {
    output_.follow(alloc.node_id, alloc.id, task, alloc.task_states.at(task),
                   plan_.destination_of(run.job, alloc, task, run.tally.slots()));
  } else if (is_first(fmt::format("logs of {}.{}", alloc.task_group, task))) {
    output_.say(
        fmt::format("{}: Its output is not shown, since the job has logs {{ disabled = true }}", label));
  }
}

void RunReport::show_events(const RunState& run, const api::AllocStub& alloc, const std::string& task,
                            Time until) {
  Time& shown = tasks_[alloc.id][task].event;
  const Time from = shown;
  for (const TaskEvent& event : alloc.task_states.at(task).events) {
    if (event.time <= from || event.time > until) continue;
    shown = event.time;
    // What a node says of itself, such as what it cannot limit, is the same for all its tasks.
    if (is_routine(event) || (event.type == "Driver" && !is_first(alloc.node_name + event.display_message)))
      continue;
    output_.say(fmt::format("{}: {}: {}", label_of(run.job, alloc, task), event.type,
                            printable(event.display_message)));
  }
}

void RunReport::show_retry(const api::AllocStub& alloc) {
  if (!(alloc.followup_eval || alloc.next_alloc) || !is_first("retry of " + alloc.id.str())) return;
  const std::string_view status = alloc.client == ClientStatus::complete ? "stopped" : name_of(alloc.client);
  output_.say(fmt::format("{} is {} and will be tried again", printable(alloc.name), status));
}

void RunReport::show_stages(const RunState& run) {
  if (!is_pipeline(run.job) || !run.is_current) return;
  for (const auto& [group, stage] : run.tally.stages(run.job)) {
    if (std::exchange(stages_[group], stage) != stage)
      output_.say(fmt::format("Group {}: {}", quote(group), name_of(stage)));
  }
}

bool RunReport::show_waiting(const RunState& run) {
  if (run.waits_in_queue && is_first("queue"))
    output_.say("Waiting for its turn in the queue of " + quote(run.job.parent_id));
  // It is the rule for a sweep that most of it waits for the room which the rest holds.
  if (!run.placement || (run.is_sweep && run.tally.count(RunTally::Result::running) > 0)) return false;
  bool is_news = false;
  for (const auto& [group, metrics] : run.placement->failed_groups) {
    const bool lacks_room = metrics.nodes_exhausted > 0 || !metrics.quota_exhausted.empty();
    const std::string title =
        fmt::format("Group {} is waiting for {}", quote(group), lacks_room ? "room" : "a node");
    std::string reasons = failure_bullets(metrics, 4);
    if (!reasons.empty()) reasons.pop_back();
    if (!is_first(title)) continue;
    output_.say(fmt::format("{}:\n{}", title, reasons));
    is_news = is_news || lacks_room;
  }
  return is_news;
}

void RunReport::show_position(const QueueListing& queue) {
  if (!queue.jobs.empty()) output_.say(describe_position(queue.jobs.front(), queue.length));
}

}  // namespace orch::cli
