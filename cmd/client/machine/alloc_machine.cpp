#include "cmd/client/machine/alloc_machine.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include "lib/model/job/shutdown_delay.hpp"

namespace orch::client {
namespace {

bool all_dead(const AllocRecord& record) {
  return std::ranges::all_of(record.report.task_states,
                             [](const auto& entry) { return entry.second.state == TaskPhase::dead; });
}

// Services may use what is restored, and a change is stored and reported before anything is done about it.
Effects in_order(Effects restoring, Effects publishing, Effects acting) {
  std::ranges::move(publishing, std::back_inserter(restoring));
  std::ranges::move(acting, std::back_inserter(restoring));
  return restoring;
}

}  // namespace

AllocMachine::AllocMachine(MachineSettings settings, AllocPtr alloc, AllocRecord record, std::uint64_t seed)
    : state{.settings = settings,
            .alloc = std::move(alloc),
            .record = std::move(record),
            .random = Random(seed)},
      had_ended_(is_terminal(state.record.report.status)) {
  for (const Task& task : state.group().tasks) tasks_.emplace_back(task.name);
}

Effects AllocMachine::handle(const Event& event, const Now& now) {
  state.now = now;
  state.next_wake = Time::max();
  std::visit([this](const auto& happened) { this->hear(happened); }, event);
  if (stage_ == Stage::created || stage_ == Stage::finished) return {};
  // A full disk is tried again whenever anything else happens.
  if (state.save_failure && !std::holds_alternative<event::Saved>(event)) state.saves.request();

  // Only an agent that takes over has any by now.
  Effects restoring = std::exchange(state.effects, {});
  while (advance()) continue;
  Effects publishing = publisher_.publish(state, is_set_up(), stage_ >= Stage::reporting_end);
  // The last stages wait for the report that has just been made.
  while (stage_ >= Stage::reporting_end && advance()) continue;
  return in_order(std::move(restoring), std::move(publishing), std::exchange(state.effects, {}));
}

TaskMachine& AllocMachine::task(const std::string& name) {
  return tasks_.at(std::ranges::find(tasks_, name, &TaskMachine::name) - tasks_.begin());
}

void AllocMachine::hear(const event::Begun& begun) {
  stage_ = had_ended_ ? Stage::reporting_end : Stage::awaiting_predecessors;
  if (had_ended_) return;
  if (!is_set_up()) predecessors_ = begun.predecessors;
  for (const TaskMachine& task : tasks_) task.restore_hooks(state);
}

void AllocMachine::hear(const event::Assigned& assigned) {
  state.alloc = assigned.alloc;
  state.is_confirmed = true;
  // A server that has been restored from a snapshot has an earlier report. The runner adds the errors.
  AllocReport known = state.alloc->report.get();
  known.last_errors.clear();
  if (state.alloc->client == ClientStatus::unknown || pack(known) != pack(state.record.report))
    publisher_.report_again();
}

void AllocMachine::hear(const event::Aborted& /*aborted*/) {
  is_aborted_ = true;
  const auto hurried = std::make_shared<Allocation>(*state.alloc);
  hurried->desired = DesiredStatus::stop;
  hurried->transition.no_shutdown_delay = true;
  hear(event::Assigned{hurried});
}

void AllocMachine::hear(const event::ReportRequested& /*request*/) { publisher_.report_again(); }

void AllocMachine::hear(const event::PredecessorFinished& finished) { predecessors_.erase(finished.alloc); }

void AllocMachine::hear(const event::RestartAllRequested& request) {
  if (!can_restart_all(state.group(), state.record)) return;
  for (const Task& task : state.group().tasks) {
    if (is_poststop(task)) continue;
    TaskRecord& task_record = state.record.tasks.at(task.name);
    TaskState& task_state = state.record.report.task_states.at(task.name);
    state.add_event(task.name, restart_event(request.reason));
    if (task_state.state == TaskPhase::dead) schedule_restart("", 0s, state.now, task_record, task_state);
    task_state.finished_at = {};
    task_record.order = TaskAction::requeue;
  }
}

void AllocMachine::hear(const event::Woken& /*woken*/) {
  publisher_.refresh_services();
  hooks_.wake();
  for (TaskMachine& task : tasks_) task.wake();
}

void AllocMachine::hear(const event::Noted& noted) {
  if (noted.task.empty()) return tell_living(state.record, noted.event, state.now.wall);
  state.add_event(noted.task, noted.event);
}

void AllocMachine::hear(const event::HeldBack& held_back) { state.hold_back(held_back.reason); }

void AllocMachine::hear(const event::SetupFailed& failed) {
  end(make_failure("Setup Failure", failed.cause, {{"setup_error", failed.cause}}));
}

void AllocMachine::hear(const event::HookStateChanged& changed) {
  state.record.hook(changed.task, changed.hook).state = changed.state;
}

void AllocMachine::hear(const event::NetworkMade& network) {
  const std::string earlier = std::exchange(state.record.network_holder, network.holder);
  if (!network.address.empty()) state.record.report.network = NetworkStatus{"eth0", network.address};
  publisher_.refresh_services();
  if (earlier.empty() || earlier == network.holder) return;
  // Tasks that still run are in the old one.
  for (TaskMachine& task : tasks_) task.rejoin_network(state);
}

void AllocMachine::hear(const event::Saved& answer) { publisher_.hear(state, answer); }

void AllocMachine::hear(const event::ServicesUpdated& answer) {
  publisher_.hear(state, answer);
  for (const auto& [name, verdict] : answer.verdicts) task(name).hear(verdict);
  if (answer.failure) hear(event::SetupFailed{answer.failure->cause});
}

void AllocMachine::hear(const event::Withdrawn& answer) {
  state.withdrawals.answered = std::max(state.withdrawals.answered, answer.number);
}

void AllocMachine::hear(const event::HookFinished& answer) {
  if (answer.task.empty()) return hooks_.hear(answer);
  task(answer.task).hear(state, answer);
}

bool AllocMachine::advance() {
  const Stage before = stage_;
  switch (stage_) {
    case Stage::awaiting_predecessors: await_predecessors(); break;
    case Stage::preparing: prepare(); break;
    case Stage::running: return run_tasks();
    case Stage::releasing_tasks:
      if (advance_tasks()) return true;
      if (are_tasks_idle()) begin_release(Stage::releasing, false);
      break;
    case Stage::releasing:
      if (hooks_.advance(state, false) == HookSequence::Status::done) stage_ = Stage::reporting_end;
      break;
    case Stage::reporting_end:
      if (publisher_.has_reported_end()) begin_release(Stage::releasing_rest, true);
      break;
    case Stage::releasing_rest:
      if (hooks_.advance(state, false) != HookSequence::Status::done) break;
      state.emit(effect::Finish{had_ended_ ? state.record.ending_since : state.now.steady});
      stage_ = Stage::finished;
      break;
    case Stage::created:
    case Stage::finished: break;
  }
  return stage_ != before;
}

void AllocMachine::await_predecessors() {
  if (!predecessors_.empty() && !is_unwanted()) {
    const Id first = *predecessors_.begin();
    if (std::exchange(announced_, first) != first)
      state.hold_back(fmt::format("Waiting for allocation {} to stop", first.short_str()));
    return;
  }
  std::vector<HookCall> calls;
  for (const Hook* hook : state.settings.hooks) {
    if (hook->scope == HookScope::allocation)
      calls.push_back({hook, is_hook_done(state.record, "", *hook) ? HookStep::restore : HookStep::prepare});
  }
  hooks_ = {"", std::move(calls)};
  stage_ = Stage::preparing;
}

void AllocMachine::prepare() {
  // One that was set up before may have tasks to stop and poststop tasks to run, even if it is unwanted.
  const HookSequence::Status result = hooks_.advance(state, is_unwanted() && !is_set_up());
  if (result == HookSequence::Status::working) return;
  if (result == HookSequence::Status::failed) hear(event::SetupFailed{hooks_.failure().cause});
  state.is_ready = result == HookSequence::Status::done;
  state.record.report.held_back = false;
  stage_ = Stage::running;
}

bool AllocMachine::run_tasks() {
  decide_to_end();
  order_stops();
  if (advance_tasks()) return true;
  if (!state.is_ending() || !all_dead(state.record) || !are_tasks_idle()) return false;
  for (TaskMachine& task : tasks_) task.release_all_hooks(state);
  stage_ = Stage::releasing_tasks;
  return true;
}

// Exits go first, so that no task gets ahead of one that it has to follow.
bool AllocMachine::advance_tasks() {
  bool has_moved = false;
  for (TaskMachine& task : tasks_) {
    if (task.has_unread_exit() && task.advance(state)) has_moved = true;
  }
  if (has_moved) return true;
  for (TaskMachine& task : tasks_) {
    if (task.advance(state)) has_moved = true;
  }
  return has_moved;
}

bool AllocMachine::are_tasks_idle() const { return std::ranges::all_of(tasks_, &TaskMachine::is_idle); }

void AllocMachine::decide_to_end() {
  if (state.is_ending()) return;
  const TaskGroup& group = state.group();
  const Duration patience = group.disconnect ? group.disconnect->stop_on_client_after : 0s;
  // A task that ended in time while the agent was down must be heard first.
  const bool has_time_limit = group.max_run_duration > 0s && state.record.began != Time{} &&
                              std::ranges::none_of(tasks_, &TaskMachine::has_unread_exit);

  if (state.alloc->terminal() || all_dead(state.record)) {
    end(std::nullopt);
  } else if (const std::optional<TaskEvent> reason = reason_to_end(group, state.record)) {
    end(reason);
  } else if (has_time_limit && state.has_come(later(state.record.began, group.max_run_duration))) {
    end(make_failure("Time Limit Exceeded",
                     "Ran longer than its max_run_duration of " + format_duration(group.max_run_duration)));
  } else if (patience > 0s && state.has_come(later(state.now.lease_end, patience))) {
    end(make_failure("Disconnected",
                     "No server was reached within stop_on_client_after of " + format_duration(patience)));
  }
}

void AllocMachine::end(const std::optional<TaskEvent>& notice) {
  if (!state.is_ending()) state.record.ending_since = state.now.steady;
  for (const Task& task : state.group().tasks) {
    const TaskState& task_state = state.record.report.task_states.at(task.name);
    if (notice && !is_poststop(task) && task_state.state != TaskPhase::dead && !task_state.failed)
      state.add_event(task.name, *notice);
  }
}

// All services go first, and their callers get the shutdown delay to notice.
void AllocMachine::order_stops() {
  if (!state.is_ending()) return;
  const TaskGroup& group = state.group();
  std::vector<const Task*> wave = next_to_stop(group, state.record);
  if (!wave.empty() && std::ranges::any_of(tasks_, &TaskMachine::has_run)) {
    if (!withdrawal_ticket_) withdrawal_ticket_ = has_services(group) ? state.withdrawals.take() : 0;
    if (!state.withdrawals.is_answered(*withdrawal_ticket_)) return;
    const Duration delay =
        state.alloc->transition.no_shutdown_delay ? 0s : shutdown_delay_of(*state.alloc->job, group);
    if (!state.has_come(later(state.record.ending_since, delay))) return;
  }
  for (const Task& task : group.tasks) {
    if (is_poststop(task) && (is_aborted_ || !state.is_ready)) wave.push_back(&task);
  }
  for (const Task* task : wave) {
    if (!is_dead(state.record, *task)) state.record.tasks.at(task->name).order = TaskAction::stop;
  }
}

void AllocMachine::begin_release(Stage stage, bool after_report) {
  std::vector<HookCall> calls;
  for (const Hook* hook : state.settings.hooks) {
    if (hook->scope == HookScope::allocation && hook->releases_after_report == after_report)
      calls.insert(calls.begin(), {hook, HookStep::release});
  }
  hooks_ = {"", std::move(calls)};
  stage_ = stage;
}

}  // namespace orch::client
