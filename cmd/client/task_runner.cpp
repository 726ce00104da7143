#include "cmd/client/task_runner.hpp"

#include <algorithm>
#include <utility>

#include "cmd/client/setup.hpp"
#include "cmd/client/task_inputs.hpp"
#include "cmd/client/waiting.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"

namespace orch::client {
namespace {

Outcome outcome_of(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  const bool passing =
      error != nullptr && (error->fault() == Fault::unavailable || error->fault() == Fault::no_space);
  return passing ? Outcome::failed : Outcome::failed_for_good;
}

}  // namespace

TaskRunner::TaskRunner(AllocState& state, std::string name, Owner owner)
    : state_(state), name_(std::move(name)), owner_(std::move(owner)) {
  const Id recorded = state_.record_of(name_).run;
  std::string loss = "the task is gone, and how it ended is not known";
  try {
    if (recorded) adopt(state_.site.drivers.recover(recorded));
  } catch (const Error& error) {
    loss = fmt::format("the task could not be taken over: {}", error.what());
  }
  const TaskPhase phase = state_.progress().report.task_states.at(name_).state;
  if (run_ && phase == TaskPhase::pending) record_start();
  const bool vanished = !run_ && phase == TaskPhase::running;
  needs_confirmation_ = vanished || (run_ && run_->is_retired());
  if (vanished) conclude(exit_event({.code = -1, .error = loss}), Outcome::failed);
  const AllocPtr alloc = state_.alloc();
  if (run_ && has_inputs(*alloc->group().find_task(name_))) inputs_ = std::make_unique<TaskInputs>(*this);
}

TaskRunner::~TaskRunner() {
  interrupt();
  join();
}

void TaskRunner::launch() {
  join();
  launched_ = true;
  thread_ = std::jthread([this](const std::stop_token& interrupted) {
    work(interrupted);
    inputs_.reset();
    state_.change([this](Progress&) { launched_ = false; });
  });
}

void TaskRunner::join() {
  if (thread_.joinable()) thread_.join();
}

std::shared_ptr<drivers::Task> TaskRunner::run() const {
  const std::lock_guard lock(mutex_);
  return run_;
}

bool TaskRunner::has_unread_exit() const {
  const std::lock_guard lock(mutex_);
  return exit_.has_value();
}

Environment TaskRunner::environment() const {
  std::unique_lock lock(mutex_);
  StringMap supplied = supplied_;
  lock.unlock();
  return state_.environment(name_, std::move(supplied));
}

void TaskRunner::supply(StringMap variables) {
  const std::lock_guard lock(mutex_);
  supplied_ = std::move(variables);
}

std::optional<Load> TaskRunner::load() {
  const std::shared_ptr<drivers::Task> present = run();
  if (!present || has_unread_exit()) return std::nullopt;
  return meter_.read(*present, state_.progress().report.task_states.at(name_).started_at);
}

void TaskRunner::work(const std::stop_token& interrupted) {
  while (!owner_.leaving.stop_requested()) {
    if (const std::shared_ptr<drivers::Task> present = run()) {
      supervise(*present);
      state_.wake();
    } else if (state_.record_of(name_).order != Order::none) {
      conclude(std::nullopt, Outcome::succeeded);
    } else if (await_turn(interrupted)) {
      start(interrupted);
    }
    if (run()) continue;
    // After a requeue it is for the allocation's runner to say when the task goes again.
    const Progress progress = state_.progress();
    const TaskRecord& record = progress.tasks.at(name_);
    if (progress.report.task_states.at(name_).state == TaskPhase::dead) return;
    if (record.order == Order::none && (interrupted.stop_requested() || record.next_start == Time{})) return;
  }
}

bool TaskRunner::await_turn(const std::stop_token& interrupted) {
  const std::stop_callback on_confirmation(owner_.confirmed, [this] { state_.wake(); });
  while (!interrupted.stop_requested()) {
    const std::uint64_t seen = state_.revision();
    const TaskRecord record = state_.record_of(name_);
    if (record.order != Order::none) return false;
    // In this order: the server's word that confirms an allocation may also be the one that ends it.
    const bool unconfirmed = needs_confirmation_ && !owner_.confirmed.stop_requested();
    const AllocPtr alloc = state_.alloc();
    const bool unwanted = alloc->terminal() && !is_poststop(*alloc->group().find_task(name_));
    const Time turn = unconfirmed || unwanted ? Time::max() : record.next_start;
    if (wall_clock() >= turn) return true;
    state_.await_change(seen, turn, interrupted);
  }
  return false;
}

void TaskRunner::start(const std::stop_token& interrupted) {
  const AllocPtr alloc = state_.alloc();
  const Task& task = *alloc->group().find_task(name_);
  // The type of the event that would tell of a failure, and the name of its detail.
  constexpr std::pair<const char*, const char*> in_setup{"Setup Failure", "setup_error"};
  auto failure = in_setup;
  try {
    if (!state_.record_of(name_).prepared) {
      state_.add_event(name_, make_event("Task Setup", "Building Task Directory",
                                         {{"message", "Building Task Directory"}}));
      set_up_task(state_, task, environment());
      failure = {"Failed Artifact Download", "download_error"};
      fetch_artifacts(state_, task, environment(), interrupted);
      failure = in_setup;
      state_.change_task(name_, [](TaskRecord& record, TaskState&) { record.prepared = true; });
    }
    gather_inputs(task, interrupted);
    const drivers::TaskSpec spec = describe_run(state_, task, environment());
    state_.change_task(name_, [&spec](TaskRecord& record, TaskState&) { record.run = spec.run; });
    state_.save();

    failure = {"Driver Failure", "driver_error"};
    const auto report = [this](std::string_view message) {
      state_.add_event(
          name_, make_event("Driver", std::string(message), {{"driver_message", std::string(message)}}));
    };
    adopt(state_.site.drivers.start(spec, {report, interrupted}));
  } catch (const std::exception& error) {
    if (interrupted.stop_requested()) return;
    log::warn("client", "task {} of allocation {} did not start: {}", quote(name_), state_.id.short_str(),
              error.what());
    return conclude(make_event(failure.first, error.what(), {{failure.second, error.what()}}),
                    outcome_of(error));
  }
  record_start();
}

void TaskRunner::gather_inputs(const Task& task, const std::stop_token& interrupted) {
  if (!has_inputs(task)) return;
  if (task.restart->render_templates) {
    inputs_.reset();
    state_.change_task(name_, [](TaskRecord& record, TaskState&) { record.inputs.clear(); });
  }
  if (!inputs_) inputs_ = std::make_unique<TaskInputs>(*this);
  inputs_->await(interrupted);
}

void TaskRunner::adopt(std::unique_ptr<drivers::Task> run) {
  if (!run) return;
  run->on_exit([this](const drivers::Exit& exit) {
    std::unique_lock lock(mutex_);
    exit_ = exit;
    lock.unlock();
    state_.wake();
  });
  const std::lock_guard lock(mutex_);
  run_ = std::move(run);
}

void TaskRunner::record_start() {
  state_.change([this](Progress& progress) {
    TaskState& state = progress.report.task_states.at(name_);
    add_event(state, make_event("Started", "Task started by client"));
    state.state = TaskPhase::running;
    state.started_at = state.events.back().time;
    progress.tasks.at(name_).has_started = true;
    if (progress.began == Time{}) progress.began = state.started_at;
  });
}

void TaskRunner::supervise(drivers::Task& run) {
  for (bool ending = false;;) {
    const std::uint64_t seen = state_.revision();
    if (has_unread_exit()) break;
    if (owner_.leaving.stop_requested()) return;
    const Order order = state_.record_of(name_).order;
    if (order != Order::none && !std::exchange(ending, true)) end_run(run, order);
    state_.await_change(seen, Time::max(), owner_.leaving);
  }

  const drivers::Exit exit = *exit_;
  if (!exit.error.empty()) needs_confirmation_ = true;
  const bool succeeded = exit.code == 0 && exit.error.empty() && !exit.oom_killed;
  conclude(exit_event(exit), succeeded ? Outcome::succeeded : Outcome::failed);
  const bool stored = state_.save_or_warn();
  try {
    stored ? run.destroy() : run.retire();
  } catch (const Error& error) {
    log::warn("client", "cannot clean up after task {} of allocation {}: {}", quote(name_),
              state_.id.short_str(), error.what());
  }
  const std::lock_guard lock(mutex_);
  exit_.reset();
  run_.reset();
}

// Its services go first, and its callers get the shutdown delay to notice.
void TaskRunner::end_run(drivers::Task& run, Order order) {
  const AllocPtr alloc = state_.alloc();
  const Task& task = *alloc->group().find_task(name_);
  state_.save_or_warn();
  if (!task.services.empty()) owner_.withdraw_services(owner_.leaving);
  if (task.shutdown_delay > 0s && !alloc->transition.no_shutdown_delay) {
    const std::string message = fmt::format("Waiting for shutdown_delay of {} before killing the task.",
                                            format_duration(task.shutdown_delay));
    state_.add_event(name_, make_event("Waiting for shutdown delay", message));
    for (const Time until = later(wall_clock(), task.shutdown_delay); wall_clock() < until;) {
      const std::uint64_t seen = state_.revision();
      if (owner_.leaving.stop_requested()) return;
      if (has_unread_exit() || state_.alloc()->transition.no_shutdown_delay) break;
      state_.await_change(seen, until, owner_.leaving);
    }
  }

  const Duration timeout = std::min(task.kill_timeout, state_.site.config.max_kill_timeout);
  if (order == Order::stop) {
    const std::string wait = format_duration(timeout);
    state_.add_event(
        name_, make_event("Killing", fmt::format("Sent interrupt. Waiting {} before force killing", wait),
                          {{"kill_timeout", wait}}));
  }
  // A driver that cannot be reached now, such as a restarting container engine, may be later.
  std::stop_source done;
  const std::stop_callback on_leaving(owner_.leaving, [&done] { done.request_stop(); });
  repeat("stop task " + quote(name_), done.get_token(), [&] {
    run.stop(task.kill_signal, timeout);
    done.request_stop();
  });
}

// How the run ended and what follows are one change, so a crash cannot leave one without the other.
void TaskRunner::conclude(std::optional<TaskEvent> last_event, Outcome outcome) {
  const AllocPtr alloc = state_.alloc();
  const Task& task = *alloc->group().find_task(name_);
  const Time now = wall_clock();
  state_.change([&](Progress& progress) {
    TaskRecord& record = progress.tasks.at(name_);
    TaskState& state = progress.report.task_states.at(name_);
    const bool ran = state.state == TaskPhase::running;
    if (last_event) add_event(state, std::move(*last_event));
    record.run = {};
    const Order order = std::exchange(record.order, Order::none);
    // It ended by itself while it waited for its turn to be stopped.
    if (progress.ending_since != Time{} && !is_poststop(task) && order != Order::stop)
      return mark_dead(now, state);
    switch (order) {
      case Order::none: return apply_restart_policy(*alloc->job, task, outcome, now, record, state);
      case Order::restart_unhealthy:
        return apply_restart_policy(*alloc->job, task, Outcome::failed, now, record, state);
      case Order::restart: return schedule_restart("", 0s, now, record, state);
      case Order::requeue:
        if (ran) schedule_restart("", 0s, now, record, state);
        record.has_started = false;
        record.next_start = {};
        return;
      case Order::stop:
        add_event(state, make_event("Killed",
                                    ran ? "Task successfully killed" : "Task stopped before it could start"));
        return mark_dead(now, state);
    }
  });
}

bool TaskRunner::restart(Order order, const std::string& reason) {
  bool running = false;
  state_.change_task(name_, [&](TaskRecord& record, TaskState& state) {
    running = state.state == TaskPhase::running && record.order != Order::stop;
    if (!running || record.order != Order::none) return;
    record.order = order;
    add_event(state, make_event("Restart Signaled", reason, {{"restart_reason", reason}}));
  });
  state_.save_or_warn();
  return running;
}

bool TaskRunner::signal(std::string_view signal, const std::string& reason) {
  const std::shared_ptr<drivers::Task> present = run();
  if (!present) return false;
  state_.add_event(name_, make_event("Signaling", reason, {{"signal", std::string(signal)}}));
  present->signal(signal);
  return true;
}

void TaskRunner::fail(const std::string& reason) {
  state_.change_task(name_, [&](TaskRecord& record, TaskState& state) {
    if (state.state == TaskPhase::dead || record.order == Order::stop) return;
    record.order = Order::stop;
    add_event(state, make_failure("Killing", reason, {{"kill_reason", reason}}));
  });
}

}  // namespace orch::client
