#include "cmd/cli/wait.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "cmd/cli/interrupt.hpp"
#include "cmd/cli/outcome.hpp"
#include "cmd/cli/output.hpp"
#include "cmd/cli/patience.hpp"
#include "cmd/cli/placement.hpp"
#include "cmd/cli/tables.hpp"
#include "cmd/cli/task_output.hpp"
#include "lib/base/error.hpp"
#include "lib/model/record.hpp"

namespace orch::cli {

namespace {

// On top of the time that a job's own settings give its tasks to end.
constexpr Duration stop_margin = 15s;
constexpr Duration longest_submission = 30s;

template <typename... Args>
void progress(fmt::format_string<Args...> format, Args&&... args) {
  print_line("==> " + fmt::format(format, std::forward<Args>(args)...), Style::cyan, Stream::err);
}

// The job has passed into other hands, so it is not to be stopped.
class TakenOver : public Error {
 public:
  explicit TakenOver(const std::string& message) : Error(Fault::conflict, message) {}
};

// Names a task in as few words as tell it from the job's others.
std::string label_of(const Job& job, const api::AllocStub& alloc, const std::string& task) {
  const auto namesakes = std::ranges::count_if(
      job.groups, [&](const TaskGroup& group) { return group.find_task(task) != nullptr; });
  std::string label = namesakes > 1 ? fmt::format("{}.{}", alloc.task_group, task) : task;
  const TaskGroup* group = job.find_group(alloc.task_group);
  if (job.is_system()) return printable(fmt::format("{}@{}", label, alloc.node_name));
  if (group != nullptr && group->count > 1)
    label += alloc.name.substr(std::min(alloc.name.rfind('['), alloc.name.size()));
  return printable(label);
}

bool has_several_tasks(const Job& job, const AllocStubs& allocs) {
  std::int64_t tasks = 0;
  for (const TaskGroup& group : job.groups) tasks += group.count * std::ssize(group.tasks);
  return tasks > 1 || (job.is_system() && allocs.size() > 1);
}

bool keeps_logs(const Job& job, const api::AllocStub& alloc, const std::string& task_name) {
  const TaskGroup* group = job.find_group(alloc.task_group);
  const Task* task = group == nullptr ? nullptr : group->find_task(task_name);
  return task != nullptr && !(task->logs && task->logs->disabled);
}

bool have_ended(const AllocStubs& allocs) {
  return std::ranges::all_of(allocs, [](const api::AllocStub& alloc) { return is_terminal(alloc.client); });
}

bool is_routine(const TaskEvent& event) {
  if (event.type == "Terminated") return event.exit_code == 0 && event.signal == 0;
  return event.type == "Received" || event.type == "Task Setup" || event.type == "Started" ||
         event.type == "Not Restarting" || event.type == "Killed" || event.type == "Alloc Unhealthy";
}

Duration time_to_stop(const Job& job) {
  Duration longest{};
  for (const TaskGroup& group : job.groups) {
    Duration total = group.shutdown_delay.value_or(0s);
    for (const Task& task : group.tasks)
      total += std::min<Duration>(task.kill_timeout, 24h) + std::min<Duration>(task.shutdown_delay, 24h);
    longest = std::max(longest, total);
  }
  return longest + stop_margin;
}

// One run of a job, from its submission to its end.
class Run {
 public:
  Run(const api::Client& api, Submitted submitted)
      : api_(api), submitted_(std::move(submitted)), output_(api) {}

  Outcome follow(const std::stop_token& interrupt);
  // Returns when no task is left running.
  void stop();

 private:
  std::string path(std::string_view rest = {}) const { return api::job_path(submitted_.job_id, rest); }
  void read_job(const api::Client& api);
  void read_allocs(const api::Client& api);
  void check_placement(const api::Client& api);
  void show_tasks(const std::stop_token& stop);
  void show_events(const api::AllocStub& alloc, const std::string& task, const TaskState& state);
  void show_retries();
  void show_stages();

  api::Client api_;
  Submitted submitted_;
  TaskOutput output_;
  Job job_;
  std::uint64_t first_version_ = 0;
  AllocStubs allocs_;

  std::map<std::pair<Id, std::string>, Time> last_event_shown_;
  std::set<std::string> groups_said_to_wait_;
  bool said_to_queue_ = false;
  std::set<Id> retries_shown_;
  NameMap<Stage> stages_shown_;
};

Outcome Run::follow(const std::stop_token& interrupt) {
  std::stop_source source;
  const std::stop_callback on_interrupt(interrupt, [&] { source.request_stop(); });
  const std::stop_callback on_broken(output_.broken(), [&] { source.request_stop(); });
  const std::stop_token stop = source.get_token();
  const api::Client api = api_.until(stop);

  // The summary's index moves with anything that happens to the job.
  api::Watch watch{.path = path("/summary")};
  for (Patience patience; !stop.stop_requested();) {
    try {
      const auto summary = from_json<api::JobSummary>(api.next(watch));
      // In this order, so that the allocations of a job that is seen to be dead are final.
      read_job(api);
      read_allocs(api);
      patience.note_success();
      show_tasks(stop);
      show_retries();
      show_stages();
      // A job is dead as soon as the server has stopped its last allocation, whose tasks may still run.
      const bool ended = job_.status == "dead" && have_ended(allocs_);
      if (allocs_.empty() ||
          std::ranges::any_of(summary.groups, [](const auto& group) { return group.second.queued > 0; }))
        check_placement(api);
      if (ended && !stop.stop_requested()) return outcome_of(allocs_);
    } catch (const Error& error) {
      watch.index = 0;
      if (!patience.allows_retry(error, stop) && !stop.stop_requested()) throw;
    }
  }
  fail(Fault::internal, "the job's output can no longer be written");
}

void Run::read_job(const api::Client& api) {
  auto job = api.get<Job>(path());
  if (job.stop) throw TakenOver(fmt::format("job {} was stopped by someone else", quote(job.id)));
  const bool first = job_.id.empty();
  const bool is_ours =
      first ? submitted_.job_modify_index == 0 || job.job_modify_index == submitted_.job_modify_index
            : job.create_index == job_.create_index && changes(job_, job) == 0;
  if (!is_ours)
    throw TakenOver(fmt::format("someone else has submitted another version of job {}", quote(job.id)));
  if (first) first_version_ = job.version;
  job_ = std::move(job);
}

void Run::read_allocs(const api::Client& api) {
  allocs_ = api.get<AllocStubs>(path("/allocations"));
  std::erase_if(allocs_, [&](const api::AllocStub& alloc) { return alloc.job_version < first_version_; });
}

void Run::check_placement(const api::Client& api) {
  auto evals = api.get<std::vector<Evaluation>>(path("/evaluations"));
  if (evals.empty() && job_.dispatched && !std::exchange(said_to_queue_, true))
    progress("Waiting for its turn in the queue of {}", quote(job_.parent_id));
  std::erase_if(evals, [&](const Evaluation& eval) {
    return eval.modify_index < job_.job_modify_index || eval.status == EvalStatus::pending ||
           eval.status == EvalStatus::canceled;
  });
  if (evals.empty()) return;
  const Evaluation& latest = *std::ranges::max_element(evals, {}, [](const Evaluation& eval) {
    return std::pair(eval.modify_index, eval.failed_groups.size());
  });
  if (latest.status == EvalStatus::failed)
    fail(Fault::internal, "job {} could not be scheduled: {}", quote(job_.id), latest.status_description);
  for (const auto& [group, metrics] : latest.failed_groups) {
    std::string reasons = failure_bullets(metrics, 4);
    if (!reasons.empty()) reasons.pop_back();
    if (metrics.hopeless || job_.status == "dead")
      fail(Fault::conflict, "no node can run group {}:\n{}", quote(group), reasons);
    if (groups_said_to_wait_.insert(group).second)
      progress("Group {} is waiting for room:\n{}", quote(group), reasons);
  }
}

// In the order in which they started, and each ended task in full before the next, so that steps
// that ran one after another are shown so.
void Run::show_tasks(const std::stop_token& stop) {
  std::multimap<Time, std::tuple<const api::AllocStub*, const std::string*, const TaskState*>> tasks;
  for (const api::AllocStub& alloc : allocs_) {
    if (alloc.client == ClientStatus::lost) {
      output_.abandon(alloc.id);
      continue;
    }
    for (const auto& [name, state] : alloc.task_states)
      tasks.emplace(state.started_at, std::tuple(&alloc, &name, &state));
  }
  const bool prefixed = has_several_tasks(job_, allocs_);
  for (const auto& [started_at, task] : tasks) {
    const auto& [alloc, name, state] = task;
    if (started_at != Time{} && keeps_logs(job_, *alloc, *name))
      output_.follow(alloc->id, *name, prefixed ? label_of(job_, *alloc, *name) + " | " : "");
    if (state->state == TaskPhase::dead) output_.drain(alloc->id, *name, stop);
    show_events(*alloc, *name, *state);
  }
}

void Run::show_events(const api::AllocStub& alloc, const std::string& task, const TaskState& state) {
  Time& shown = last_event_shown_[{alloc.id, task}];
  for (const TaskEvent& event : state.events) {
    if (event.time > shown && !is_routine(event))
      progress("{}: {}: {}", label_of(job_, alloc, task), event.type, printable(event.display_message));
  }
  if (!state.events.empty()) shown = state.events.back().time;
}

void Run::show_retries() {
  for (const api::AllocStub& alloc : allocs_) {
    if (!(alloc.followup_eval || alloc.next_alloc) || !retries_shown_.insert(alloc.id).second) continue;
    progress("{} is {} and will be tried again", printable(alloc.name), name_of(alloc.client));
  }
}

void Run::show_stages() {
  if (!is_pipeline(job_)) return;
  for (const auto& [group, stage] : stages_of(job_, allocs_)) {
    if (std::exchange(stages_shown_[group], stage) != stage)
      progress("Group {}: {}", quote(group), name_of(stage));
  }
}

void Run::stop() {
  const Interrupt impatience(time_to_stop(job_));
  const api::Client api = api_.until(impatience.token());
  api.remove(path());
  for (api::Watch watch{.path = path("/summary")};;) {
    api.next(watch);
    read_allocs(api);
    if (have_ended(allocs_)) break;
  }
  // Until the job has been read, its allocations cannot be told from those of an earlier run.
  if (!job_.id.empty()) show_tasks(impatience.token());
}

// The reason is given only afterwards: standard error may be closed, and the job must stop all the same.
Outcome give_up(Run& run, Outcome outcome) {
  try {
    run.stop();
    outcome.reason += "\nThe job has been stopped.";
  } catch (const Error& error) {
    outcome.reason += fmt::format("\nThe job may still be running: {}", error.what());
  }
  return outcome;
}

Outcome interrupted(const Interrupt& interrupt, std::optional<Duration> timeout) {
  if (interrupt.signal() != 0) return {exit_by_signal + interrupt.signal(), "interrupted"};
  return {exit_timed_out, "timed out after " + format_duration(timeout.value_or(0s))};
}

}  // namespace

FlagList wait_flags() {
  return {
      {"wait", "",
       "Show the output of a batch job, and exit with its exit code. If the wait ends early, stop the job."},
      {"timeout", "DURATION", "Stop the job and exit with 124 if it has not ended by then."}};
}

int wait_failure_code(const Context& ctx) { return ctx.on("wait") || ctx.on("dev") ? exit_orch_failed : 1; }

int run_to_end(const api::Client& api, std::optional<Duration> timeout,
               const std::function<Submitted(const api::Client&)>& submit) {
  const auto start = std::chrono::steady_clock::now();
  // A submission is not abandoned at a signal, since the job could then run with nobody to stop it.
  Run run(api, submit(api.until(Interrupt(longest_submission, Signals::left_pending).token())));
  std::optional<Interrupt> interrupt(
      timeout > 0s ? std::optional(*timeout - (std::chrono::steady_clock::now() - start)) : std::nullopt);

  Outcome outcome;
  try {
    outcome = run.follow(interrupt->token());
  } catch (const TakenOver& error) {
    outcome = {exit_orch_failed, error.what()};
  } catch (const std::exception& error) {
    outcome =
        interrupt->happened() ? interrupted(*interrupt, timeout) : Outcome{exit_orch_failed, error.what()};
    interrupt.reset();
    outcome = give_up(run, std::move(outcome));
  }
  if (outcome.exit_code != 0) print_error("Error: " + outcome.reason);
  return outcome.exit_code;
}

}  // namespace orch::cli
