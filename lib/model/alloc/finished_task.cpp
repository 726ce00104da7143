#include "lib/model/alloc/finished_task.hpp"

#include <algorithm>
#include <ranges>

namespace orch {

using namespace flag;

namespace {

// What the events of a task's last attempt say.
struct LastAttempt {
  const TaskEvent* exit = nullptr;
  // What failed it, other than its own exit.
  const TaskEvent* fault = nullptr;
  bool was_killed = false;
};

LastAttempt last_attempt_of(const TaskState& task) {
  LastAttempt attempt;
  // The restart policy gives up just after the event that says what went wrong.
  bool is_cause = false;
  for (const TaskEvent& event : task.events | std::views::reverse) {
    if (event.type == "Restarting") break;
    const bool gives_up = event.type == "Not Restarting";
    if (event.type == "Terminated") {
      attempt.exit = &event;
    } else if (is_cause || (event.fails_task && !gives_up)) {
      attempt.fault = &event;
    }
    if (event.type == "Killed") attempt.was_killed = true;
    is_cause = gives_up;
  }
  return attempt;
}

TaskResult result_of(const TaskState& task, const LastAttempt& attempt) {
  if (task.failed) return TaskResult::failed;
  if (task.state != TaskPhase::dead) return TaskResult::lost;
  const bool has_succeeded = !attempt.was_killed && (attempt.exit == nullptr || attempt.exit->exit_code == 0);
  return has_succeeded ? TaskResult::complete : TaskResult::stopped;
}

// For a task whose node has not said how it ended, so that only its allocation can tell.
TaskResult result_by_allocation(ClientStatus status) {
  if (status == ClientStatus::failed) return TaskResult::failed;
  return status == ClientStatus::lost ? TaskResult::lost : TaskResult::stopped;
}

// An allocation can fail though none of its tasks did, as when its outputs are missing. That is put down to
// its main tasks, or a search for failures would miss it.
bool answers_for_allocation(const Allocation& alloc, const AllocReport& report, const std::string& task) {
  return alloc.client == ClientStatus::failed && !first_failure(report.task_states) &&
         !alloc.group().find_task(task)->lifecycle;
}

}  // namespace

std::span<const std::string_view> choice_names(TaskResult) {
  static constexpr std::string_view names[] = {"complete", "failed", "stopped", "lost"};
  return names;
}

const Table& TaskEnding::table() {
  using R = TaskEnding;
  static const Table table("finished task", {
                                                {&R::status, "Status"},
                                                {&R::exit_code, "ExitCode"},
                                                {&R::description, "Description"},
                                                {&R::restarts, "Restarts"},
                                                {&R::started_at, "StartedAt"},
                                                {&R::finished_at, "FinishedAt"},
                                                {&R::run_time, "RunTime"},
                                                {&R::cpu_time, "CPUTime"},
                                                {&R::peak_memory_bytes, "PeakMemoryBytes"},
                                            });
  return table;
}

const Table& FinishedTask::table() {
  using R = FinishedTask;
  static const Table table(TaskEnding::table(), {
                                                    {&R::number, "Number", internal},
                                                    {&R::alloc_id, "AllocID"},
                                                    {&R::alloc_status, "AllocStatus"},
                                                    {&R::ns, "Namespace"},
                                                    {&R::job_id, "JobID"},
                                                    {&R::parent_id, "ParentID"},
                                                    {&R::job_version, "JobVersion"},
                                                    {&R::group, "TaskGroup"},
                                                    {&R::task, "Task"},
                                                    {&R::index, "Index"},
                                                    {&R::input, "Input", omit_empty},
                                                    {&R::node_id, "NodeID"},
                                                    {&R::node_name, "NodeName"},
                                                    {&R::submitter, "Submitter"},
                                                    {&R::queued_at, "QueuedAt"},
                                                    {&R::queue_time, "QueueTime"},
                                                    {&R::output_end, "Output", omit_empty},
                                                });
  return table;
}

void FinishedTask::set_queued_at(Time time) {
  queued_at = time;
  // The server's clock and the node's may differ.
  queue_time = std::max<Duration>((started_at != Time{} ? started_at : finished_at) - time, 0s);
}

TaskEnding ending_of(const TaskState& task) {
  const LastAttempt attempt = last_attempt_of(task);
  TaskEnding ending{.status = result_of(task, attempt),
                    .restarts = task.restarts,
                    .started_at = task.first_started_at != Time{} ? task.first_started_at : task.started_at,
                    .finished_at = task.finished_at,
                    .run_time = task.usage.run_time};
  if (attempt.exit != nullptr && attempt.exit->exit_code >= 0) ending.exit_code = attempt.exit->exit_code;
  if (ending.status == TaskResult::failed) {
    const TaskEvent* cause = attempt.fault != nullptr ? attempt.fault : attempt.exit;
    if (cause != nullptr) ending.description = cause->display_message;
  }
  if (ending.run_time == 0s && task.started_at != Time{} && task.finished_at > task.started_at)
    ending.run_time = task.finished_at - task.started_at;
  if (task.usage.cpu_time > 0s) ending.cpu_time = task.usage.cpu_time;
  if (task.usage.peak_memory_bytes > 0) ending.peak_memory_bytes = task.usage.peak_memory_bytes;
  return ending;
}

FinishedTask finished_task(const Allocation& alloc, const std::string& task) {
  static const TaskState unheard_of;
  const AllocReport report = alloc.report.get();
  const bool is_reported = report.task_states.contains(task);
  const TaskState& state = is_reported ? report.task_states.at(task) : unheard_of;
  FinishedTask entry{ending_of(state)};
  if (entry.status == TaskResult::lost) {
    entry.status = result_by_allocation(alloc.client);
  } else if (entry.status == TaskResult::stopped && alloc.client == ClientStatus::lost) {
    // Its node came back, and was told that the work had gone elsewhere.
    entry.status = TaskResult::lost;
  } else if (is_reported && answers_for_allocation(alloc, report, task)) {
    entry.status = TaskResult::failed;
  }
  if (entry.description.empty() && entry.status != TaskResult::complete) {
    const bool has_failed = entry.status == TaskResult::failed && alloc.report;
    entry.description = has_failed ? report.description : alloc.desired_description;
  }
  if (entry.finished_at == Time{}) entry.finished_at = alloc.modify_time;

  const Job& job = *alloc.job;
  entry.alloc_id = alloc.id;
  entry.alloc_status = alloc.client;
  entry.ns = job.ns;
  entry.job_id = job.id;
  entry.parent_id = job.parent_id;
  entry.job_version = job.version;
  entry.group = alloc.group().name;
  entry.task = task;
  entry.index = alloc.index;
  entry.input = alloc.input;
  entry.node_id = alloc.node_id;
  entry.node_name = alloc.node_name;
  entry.submitter = job.submitter;
  entry.set_queued_at(time_queued(alloc));
  return entry;
}

std::optional<TaskEnding> first_failure(const NameMap<TaskState>& tasks) {
  const TaskState* first = nullptr;
  for (const auto& [name, task] : tasks) {
    if (task.failed && (first == nullptr || task.finished_at < first->finished_at)) first = &task;
  }
  return first == nullptr ? std::nullopt : std::optional(ending_of(*first));
}

}  // namespace orch
