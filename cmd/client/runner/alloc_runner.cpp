#include "cmd/client/runner/alloc_runner.hpp"

#include <utility>
#include <variant>

#include "cmd/client/allocdir/log_files.hpp"
#include "cmd/client/hooks/context.hpp"
#include "cmd/client/runner/exhaustion.hpp"
#include "cmd/client/services/consul.hpp"
#include "drivers/schemas.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/waiting.hpp"
#include "lib/model/alloc/cause.hpp"
#include "lib/model/alloc/finished_task.hpp"

namespace orch::client {
namespace {

std::string last_line_of(std::string_view output) {
  constexpr std::size_t longest = 256;
  return std::string(trim(split(trim(output), '\n').back()).substr(0, longest));
}

}  // namespace

AllocRunner::AllocRunner(const NodeContext& context, AllocPtr alloc, AllocRecord record)
    : state_(context, std::move(alloc), std::move(record),
             [this](Effects effects, Time next_wake) {
               timer_.set(next_wake);
               queue_.push(std::move(effects));
             }),
      queue_(
          context.pool,
          [this](const Effect& effect) {
            return std::visit([this](const auto& wanted) { return this->begin(wanted); }, effect);
          },
          [this](const Event& event) { state_.send(event); }),
      timer_(context.pool, [this] { state_.send(event::TimePassed{}); }),
      services_(state_, tasks_) {
  const AllocPtr current = state_.alloc();
  for (const Task& task : current->group().tasks) {
    task_ends_[task.name];
    tasks_.emplace_back(std::make_unique<TaskRunner>(state_, task.name))->recover();
  }
}

AllocRunner::~AllocRunner() { close(); }

void AllocRunner::leave() {
  state_.close();
  queue_.close();
  leaving_.request_stop();
}

void AllocRunner::close() {
  leave();
  queue_.await_idle();
  if (!is_closed_.exchange(true) && !finished_.stop_requested()) state_.save();
}

void AllocRunner::start(Predecessors predecessors, std::function<void()> on_finish) {
  find_disk_ = std::move(predecessors.find_disk);
  on_finish_ = std::move(on_finish);
  try {
    // Here, so that its logs can be followed from the moment that the allocation is known.
    if (!is_terminal(state_.record().report.status)) state_.dir.build();
  } catch (const Error& error) {
    state_.send(event::SetupFailed{error.what()});
  }
  event::Begun begun;
  for (const auto& [id, finished] : predecessors.holders) {
    if (!finished.stop_requested()) begun.predecessors.insert(id);
  }
  // What is recovered must be declared before Consul is first compared with it.
  state_.is_set_up() ? queue_.send_and_drain(begun) : state_.send(begun);
  for (const Id id : begun.predecessors) {
    predecessor_watches_.emplace_back(predecessors.holders.at(id),
                                      [this, id] { state_.send(event::PredecessorFinished{id}); });
  }
}

void AllocRunner::restart_all(const std::string& reason) {
  if (!state_.send_if(can_restart_all, event::RestartAllRequested{reason}))
    fail(Fault::conflict, "allocation {} has ended or is ending", state_.id.short_str());
  // Whoever asked is about to hear that it will happen.
  state_.save();
}

std::stop_token AllocRunner::finished(const std::string& task) const {
  const std::lock_guard lock(task_ends_mutex_);
  return task_ends_.at(task).get_token();
}

TaskRunner& AllocRunner::task(std::string_view name) const {
  Strings names;
  for (const auto& runner : tasks_) {
    if (runner->name() == name) return *runner;
    names.push_back(quote(runner->name()));
  }
  fail(Fault::not_found, "allocation {} has no task {}; it has {}", state_.id.short_str(), quote(name),
       join(names, ", "));
}

Operation AllocRunner::begin(const effect::Save& /*save*/) {
  state_.send(event::Saved{state_.save()});
  return {};
}

Operation AllocRunner::begin(const effect::Report& report) {
  std::unique_lock lock(task_ends_mutex_);
  for (auto& [name, end] : task_ends_) {
    if (report.report.task_states.at(name).state == TaskPhase::dead) {
      end.request_stop();
    } else if (end.stop_requested()) {
      end = {};
    }
  }
  lock.unlock();
  AllocReport sent = report.report;
  sent.last_errors = last_errors_of(sent);
  if (sent.status == ClientStatus::failed) {
    has_failed_ = true;
    sent.output_ends = output_of_failure(sent);
  }
  state_.context.session.report(state_.context.credential, sent);
  return {};
}

std::optional<OutputEnd> AllocRunner::output_end_of(const std::string& name) const {
  // An agent that took the task over may not have had its secrets, and so could not hide them.
  const AllocPtr alloc = state_.alloc();
  const Task& settings = *alloc->group().find_task(name);
  if (!settings.secret_env.empty() && task(name).secrets().empty()) return std::nullopt;
  if (!settings.secrets.empty() && state_.secret_values(name).empty()) return std::nullopt;
  Strings secrets;
  for (const auto& runner : tasks_) {
    for (const auto& [variable, value] : runner->secrets()) secrets.push_back(value);
    for (const auto& [key, value] : state_.secret_values(runner->name())) secrets.push_back(value);
  }
  return read_output_end(state_.dir, name, secrets);
}

NameMap<OutputEnd> AllocRunner::output_of_failure(const AllocReport& report) const {
  const bool is_no_tasks_fault = !first_failure(report.task_states);
  NameMap<OutputEnd> ends;
  for (const auto& [name, state] : report.task_states) {
    if (!is_no_tasks_fault && !state.failed) continue;
    if (std::optional<OutputEnd> end = output_end_of(name)) ends[name] = std::move(*end);
  }
  return ends;
}

StringMap AllocRunner::last_errors_of(const AllocReport& report) {
  StringMap lines;
  for (const auto& [name, state] : report.task_states) {
    const TaskEvent* exit = failed_exit_of(state);
    if (exit == nullptr) continue;
    auto& [read_for, line] = last_errors_[name];
    // Once it has started again, the log ends in what a later run wrote.
    const bool is_last_run = state.started_at < exit->time;
    if (std::exchange(read_for, exit->time) != exit->time || is_last_run)
      line = last_line_of(output_end_of(name).value_or(OutputEnd()).errors);
    if (!line.empty()) lines[name] = line;
  }
  return lines;
}

Operation AllocRunner::begin(const effect::UpdateServices& update) {
  event::ServicesUpdated answer;
  try {
    answer.registrations = services_.update(update.offered);
    const Services::FailingCheck failing = services_.failing_check();
    answer.failing_check = failing.name;
    answer.check_complaint = failing.complaint;
    answer.verdicts = services_.verdicts(update.offered);
  } catch (const std::exception& error) {
    services_.withdraw();
    answer = {.failure = failure_of(error)};
  }
  state_.send(answer);
  return {};
}

Operation AllocRunner::begin(const effect::RestoreTaskHook& restore) {
  const event::HookFinished answer = run_hook({restore.hook, HookStep::restore, restore.task},
                                              hook_memories_[{restore.task, restore.hook}], {});
  if (answer.failure) task(restore.task).fail(answer.failure->cause);
  return {};
}

Operation AllocRunner::begin(const effect::Cancel& cancel) {
  cancellations_[cancel.task].request_stop();
  return {};
}

Operation AllocRunner::begin(const effect::Finish& finish) {
  finished_at_ = finish.time;
  finished_.request_stop();
  on_finish_();
  return {};
}

Operation AllocRunner::begin(const effect::RunHook& call) {
  const std::stop_source& cancellation = cancellations_[call.task] = {};
  return {[this, call, &memory = hook_memories_[{call.task, call.hook}],
           cancelled = cancellation.get_token()] { return run_hook(call, memory, cancelled); },
          call.hook->is_slow ? Pool::Pace::slow : Pool::Pace::quick};
}

Operation AllocRunner::begin(const effect::StartRun& start) {
  const std::stop_source& cancellation = cancellations_[start.task] = {};
  return {[this, start, cancelled = cancellation.get_token()] {
            return task(start.task).start_run(start.run, AnyStop(cancelled, leaving_.get_token()).token());
          },
          pace_of(start.task)};
}

Operation AllocRunner::begin(const effect::StopRun& stop) {
  return {[this, stop] { return task(stop.task).stop_run(stop.signal, stop.timeout); }};
}

Operation AllocRunner::begin(const effect::RemoveRun& remove) {
  return {[this, remove] { return task(remove.task).remove_run(remove.keep_record); }, pace_of(remove.task)};
}

Operation AllocRunner::begin(const effect::AwaitWithdrawal& withdrawal) {
  return {[this, withdrawal] {
            state_.context.session.await_reports(leaving_.get_token());
            if (state_.context.consul != nullptr) state_.context.consul->await_sync(leaving_.get_token());
            return event::Withdrawn{withdrawal.number};
          },
          Pool::Pace::slow};
}

event::HookFinished AllocRunner::run_hook(const effect::RunHook& call, std::shared_ptr<void>& memory,
                                          const std::stop_token& cancelled) {
  const AnyStop stop(cancelled, leaving_.get_token());
  const AllocPtr alloc = state_.alloc();
  const HookContext context{.state = state_,
                            .alloc = alloc,
                            .task = alloc->group().find_task(call.task),
                            .runner = call.task.empty() ? nullptr : &task(call.task),
                            .find_disk = find_disk_,
                            .memory = memory,
                            .has_waited = call.has_waited,
                            .stop = stop.token()};
  event::HookFinished answer{.task = call.task};
  try {
    if (call.step == HookStep::prepare) answer.wait = call.hook->prepare(context);
    if (call.step == HookStep::restore) call.hook->restore(context);
    if (call.step == HookStep::release) call.hook->release(context);
  } catch (const std::exception& error) {
    answer.failure = failure_of(error);
    if (call.step == HookStep::release) {
      log::warn("client", "cannot clean up after allocation {}: {}", state_.id.short_str(), error.what());
    } else if (!call.task.empty() && !context.stop.stop_requested()) {
      log::warn("client", "task {} of allocation {} did not start: {}", quote(call.task),
                state_.id.short_str(), state_.secret_mask.apply(answer.failure->cause));
    }
  }
  return answer;
}

// An engine may have an image to pull, or a line of requests before ours.
Pool::Pace AllocRunner::pace_of(const std::string& task) const {
  const drivers::IsolationKind isolation =
      drivers::isolation_of(state_.alloc()->group().find_task(task)->driver);
  return isolation == drivers::IsolationKind::container ? Pool::Pace::slow : Pool::Pace::quick;
}

}  // namespace orch::client
