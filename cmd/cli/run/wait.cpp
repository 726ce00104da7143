#include "cmd/cli/run/wait.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include <fmt/core.h>

#include "cmd/cli/format/placement.hpp"
#include "cmd/cli/framework/interrupt.hpp"
#include "cmd/cli/run/console.hpp"
#include "cmd/cli/run/outcome.hpp"
#include "cmd/cli/run/retry.hpp"
#include "cmd/cli/run/run_report.hpp"
#include "cmd/cli/run/run_summary.hpp"
#include "cmd/cli/run/run_watch.hpp"
#include "cmd/cli/run/task_output.hpp"
#include "lib/base/error.hpp"
#include "lib/base/memory/exhaustion.hpp"
#include "lib/model/job/stopping.hpp"

namespace orch::cli {

namespace {

// On top of the time that a job's own settings give its tasks to end.
constexpr Duration stop_margin = 15s;
// Once the wait is over: how long a server that does not answer, or a reader that does not read, is given.
constexpr Duration shutdown_timeout = 3s;
// After a second signal, for the request that stops the job to get out.
constexpr Duration forced_exit_timeout = 500ms;
// An update costs the server a look at each of the run's allocations, so news of many is left to gather.
constexpr Duration pause_an_alloc = 20us;
constexpr Duration longest_update_pause = 50ms;

Duration time_to_stop_job(const Job& job) {
  Duration longest{};
  for (const TaskGroup& group : job.groups) longest = std::max(longest, time_to_stop(job, group));
  return longest + stop_margin;
}

std::int64_t size_of(const Job& job) {
  std::int64_t allocs = 0;
  for (const TaskGroup& group : job.groups) allocs += group.count;
  return allocs;
}

std::string_view first_line(const Error& error) { return split(error.what(), '\n').front(); }

// Throws if waiting for the scheduler is of no use.
void check_placement(const RunState& run) {
  if (!run.placement) return;
  if (run.placement->status == EvalStatus::failed) {
    fail(Fault::internal, "job {} could not be scheduled: {}", quote(run.job.id),
         run.placement->status_description);
  }
  for (const auto& [group, metrics] : run.placement->failed_groups) {
    // A node that took the group before may do so again, as when its container engine is back.
    const bool has_run = run.tally.has_started(group);
    if (!run.has_ended && (has_run || !metrics.hopeless)) continue;
    std::string reasons = failure_bullets(metrics, 4);
    if (!reasons.empty()) reasons.pop_back();
    fail(Fault::conflict, "no node can run group {}:\n{}", quote(group), reasons);
  }
}

Outcome with_loss(const Outcome& outcome, std::string_view loss) {
  return {exit_orch_failed, fmt::format("{}\nApart from that, {}", loss,
                                        outcome.exit_code == 0 ? "the job succeeded" : outcome.reason)};
}

// An abort's 134 would be taken for a task's exit code. Nothing here allocates.
[[noreturn]] void exit_on_uncaught() {
  std::fputs("Error: orch cannot go on: ", stderr);
  try {
    if (std::current_exception()) std::rethrow_exception(std::current_exception());
  } catch (const std::exception& error) {
    std::fputs(is_exhaustion(error) ? out_of_memory : error.what(), stderr);
  }
  std::fputs("\n", stderr);
  std::_Exit(exit_orch_failed);
}

// One command's wait for one run: what ends it, and what is left to do then.
class Wait {
 public:
  Wait(const api::Client& api, const WaitOptions& options)
      : api_(api), options_(options), interrupt_(options.timeout > 0s ? options.timeout : std::nullopt) {}

  int run(const Submit& submit) {
    std::optional<RunWatch> watch;
    Outcome outcome = run_and_clean_up(submit, watch);
    if (watch) finish_companions(outcome);
    conclude(outcome, watch ? &watch->state() : nullptr);
    if (watch && !in_outage_ && !interrupt_.second_signal().stop_requested()) release(*watch);
    // A private agent would wait for its tasks. They die with this process, and its janitor cleans up.
    if (interrupt_.second_signal().stop_requested()) std::_Exit(outcome.exit_code);
    return outcome.exit_code;
  }

  int attach(const std::string& job_id) {
    RunWatch watch(job_id, {});
    Outcome outcome;
    try {
      for (RunCompanion* companion : options_.companions) companion->start(api_, {}, console_);
      outcome = follow(watch);
      finish_companions(outcome);
      if (const std::int64_t tasks = output_.incomplete_tasks(); tasks > 0) {
        console_.notify(fmt::format("Some output of {} could not be shown. The first: {}",
                                    counted(tasks, "task"), output_.loss()));
      }
    } catch (const TakenOver& error) {
      outcome = {exit_orch_failed, error.what()};
    } catch (const std::exception& error) {
      outcome = reason_for_leaving(error);
      if (interrupt_.happened()) outcome.reason += "\nThe job has been left as it is.";
    }
    conclude(outcome, &watch.state());
    return outcome.exit_code;
  }

 private:
  Outcome run_and_clean_up(const Submit& submit, std::optional<RunWatch>& watch) {
    try {
      watch.emplace(submit_with_retry(submit), run_id_);
      for (RunCompanion* companion : options_.companions) companion->start(api_, run_id_, console_);
      const Outcome outcome = follow(*watch);
      const std::string loss = output_.loss();
      return loss.empty() ? outcome : with_loss(outcome, loss);
    } catch (const TakenOver& error) {
      return {exit_orch_failed, error.what()};
    } catch (const std::exception& error) {
      Outcome outcome = reason_for_leaving(error);
      if (!watch) {
        if (interrupt_.happened()) outcome.reason += "\nThe job may have been submitted.";
        return outcome;
      }
      const std::string left = stop(*watch);
      if (!outcome.reason.empty()) outcome.reason += '\n' + left;
      return outcome;
    }
  }

  void conclude(const Outcome& outcome, const RunState* run) {
    // One of its threads may have the console, and be waiting for a reader.
    output_.close();
    console_.set_status("");
    if (outcome.reason.empty()) return;
    std::string text = styled("Error: " + outcome.reason, Style::red, Stream::err) + '\n';
    const std::string failures = run != nullptr && run->has_ended
                                     ? describe_failures(*run, options_.is_private, options_.retry_flags)
                                     : "";
    if (!failures.empty()) text += failures + '\n';
    const GracePeriod deadline(interrupt_.token(), forced_exit_timeout);
    console_.write(text, Stream::err, deadline.token());
  }

  // A submission is not dropped at a signal, since the job could then run with nobody to stop it.
  // Repeating it is safe: a server starts one run for one ID.
  std::string submit_with_retry(const Submit& submit) {
    const GracePeriod grace(interrupt_.token(), shutdown_timeout, interrupt_.second_signal());
    RetryBudget retries;
    for (bool is_first_try = true;; is_first_try = false) {
      try {
        std::string job_id = submit(api_.until(grace.token()), run_id_, console_);
        note_server();
        return job_id;
      } catch (const Error& error) {
        if (!is_outage(error)) throw;
        const bool never_connected =
            is_first_try && dynamic_cast<const http::ConnectError*>(&error) != nullptr;
        if (never_connected) throw;
        note_outage(error);
        // Until an agent has answered, the address or the certificates may be what is wrong.
        const bool is_agent = dynamic_cast<const api::Refusal*>(&error) != nullptr;
        const std::stop_token stop = interrupt_.token();
        const bool tries_again = is_agent ? pause_before_retry(stop) : retries.allows_retry(error, stop);
        if (!tries_again) throw;
      }
    }
  }

  Outcome follow(RunWatch& watch) {
    const EitherStop either(interrupt_.token(), console_.broken());
    const std::stop_token stop = either.token();
    while (!watch.state().has_ended) {
      if (!attempt(stop, [&] { watch.update(api_.until(stop)); })) continue;
      watch.check_not_taken_over();
      show(watch.state());
      check_placement(watch.state());
      if (report_.show_waiting(watch.state()))
        attempt(stop, [&] { report_.show_position(watch.find_in_queue(api_.until(stop))); });
      if (watch.state().is_current && !watch.state().has_ended)
        pause(std::min(pause_an_alloc * size_of(watch.state().job), longest_update_pause), stop);
    }
    if (!output_.await(stop) || console_.broken().stop_requested())
      fail(Fault::internal, "the wait has ended");
    const RunState& run = watch.state();
    if (run.job.retry_of && !run.has_allocs)
      console_.notify("All of it had succeeded, so nothing was run again");
    const bool was_cut_short = watch.was_stopped() && count_unfinished(run) > 0;
    if (was_cut_short && run.tally.count(RunTally::Result::failed) == 0)
      return {exit_orch_failed, fmt::format("job {} was stopped before its end", quote(run.job.id))};
    return run.tally.outcome();
  }

  void show(const RunState& run) {
    report_.show(run);
    progress_.show(run);
    for (RunCompanion* companion : options_.companions) {
      for (const api::AllocStub& alloc : run.carried_over) companion->notice(run.job, alloc);
      for (const api::AllocStub& alloc : run.changed) companion->notice(run.job, alloc);
    }
  }

  void finish_companions(Outcome& outcome) {
    // After a timeout or a signal there is still work to do, until one more signal.
    const std::stop_token stop = interrupt_.happened() ? interrupt_.second_signal() : interrupt_.token();
    for (RunCompanion* companion : options_.companions) {
      const std::string loss = companion->finish(stop);
      if (loss.empty()) continue;
      outcome = with_loss(outcome, loss);
      if (interrupt_.happened())
        outcome.exit_code = interrupt_.signal() != 0 ? exit_by_signal + interrupt_.signal() : exit_timed_out;
    }
  }

  // False, after a pause, if no server answered. Throws once the token is stopped.
  bool attempt(const std::stop_token& stop, const std::function<void()>& call) {
    try {
      call();
    } catch (const Error& error) {
      if (!is_outage(error) || stop.stop_requested()) throw;
      note_outage(error);
      if (!pause_before_retry(stop)) throw;
      return false;
    }
    note_server();
    return true;
  }

  void note_outage(const Error& error) {
    if (!std::exchange(in_outage_, true))
      console_.notify(fmt::format("Waiting for a server: {}", first_line(error)));
  }

  void note_server() {
    if (std::exchange(in_outage_, false)) console_.notify("A server answers again");
  }

  Outcome reason_for_leaving(const std::exception& error) const {
    if (interrupt_.signal() != 0) return {exit_by_signal + interrupt_.signal(), "interrupted"};
    if (interrupt_.happened())
      return {exit_timed_out, "timed out after " + format_duration(options_.timeout.value_or(0s))};
    if (console_.error() == EPIPE) return {exit_by_signal + SIGPIPE, ""};
    if (console_.error() != 0)
      return {exit_orch_failed, "cannot write the job's output: " + describe_errno(console_.error())};
    return {exit_orch_failed, is_exhaustion(error) ? out_of_memory : error.what()};
  }

  // Returns when no task is left running, and says what has become of the job.
  std::string stop(RunWatch& watch) {
    if (watch.belongs_to_earlier_dispatch())
      return "The job has been left alone, since an earlier dispatch started it.";
    const bool had_ended = watch.state().has_ended && watch.state().has_allocs;
    const GracePeriod deadline(already_stopped(), time_to_stop_job(watch.state().job),
                               interrupt_.second_signal());
    const std::stop_token stop = deadline.token();
    try {
      if (!had_ended) request_stop(watch);
    } catch (const Error& error) {
      return fmt::format("The job may still be running: {}", first_line(error));
    }
    try {
      while (!watch.state().has_ended) {
        if (attempt(stop, [&] { watch.update(api_.until(stop)); })) show(watch.state());
      }
    } catch (const Error&) {
      return "The job has been told to stop, and its tasks may still be running.";
    }
    flush_output(stop);
    return had_ended ? "The job had ended, and some of its output may not have been shown."
                     : "The job has been stopped.";
  }

  void request_stop(RunWatch& watch) {
    const GracePeriod after_second_signal(interrupt_.second_signal(), forced_exit_timeout);
    const GracePeriod deadline(already_stopped(), shutdown_timeout, after_second_signal.token());
    while (!attempt(deadline.token(), [&] { watch.request_stop(api_.until(deadline.token())); })) continue;
  }

  void release(const RunWatch& watch) {
    const GracePeriod deadline(already_stopped(), shutdown_timeout, interrupt_.second_signal());
    try {
      watch.release(api_.until(deadline.token()));
    } catch (const Error& error) {
      console_.notify(fmt::format("The servers keep this run for a day: {}", first_line(error)));
    }
  }

  // For as long as the reader takes it.
  void flush_output(const std::stop_token& stop) {
    while (!console_.broken().stop_requested()) {
      const std::uint64_t before = console_.bytes_written();
      if (output_.await(stop, shutdown_timeout) || stop.stop_requested() ||
          console_.bytes_written() == before)
        return;
    }
  }

  const api::Client api_;
  const WaitOptions& options_;
  const Interrupt interrupt_;
  const Id run_id_ = Id::generate();
  Console console_;
  TaskOutput output_{api_, run_id_, console_};
  RunReport report_{output_, options_.output};
  ProgressLine progress_{console_};
  bool in_outage_ = false;
};

}  // namespace

int wait_failure_code(const Context& ctx) { return ctx[wait_flag] || ctx[dev_flag] ? exit_orch_failed : 1; }

WaitOptions wait_options(const Context& ctx, bool waits) {
  for (const Flag* flag : std::initializer_list<const Flag*>{&timeout_flag, &logs_flag, &prefix_flag}) {
    if (!waits && ctx.has(*flag)) ctx.misuse(fmt::format("-{} needs -wait or -dev.", flag->name));
  }
  return {
      .timeout = ctx[timeout_flag],
      .output = {.logs = ctx[logs_flag], .has_prefixes = ctx[prefix_flag], .is_quiet = ctx[no_output_flag]},
      .is_private = ctx[dev_flag],
      .retry_flags = ctx.has(logs_flag) ? Strings{"-logs=" + ctx[logs_flag]} : Strings()};
}

int attach_to_run(const api::Client& api, const WaitOptions& options, const std::string& job_id) {
  std::set_terminate(exit_on_uncaught);
  return Wait(api, options).attach(job_id);
}

int run_to_end(const api::Client& api, const WaitOptions& options, const Submit& submit) {
  std::set_terminate(exit_on_uncaught);
  return Wait(api, options).run(submit);
}

}  // namespace orch::cli
