#include "scheduler/reconcile/reschedule.hpp"

#include <algorithm>
#include <span>

namespace orch::scheduler {
namespace {

constexpr std::size_t events_kept_if_unlimited = 5;

const ReschedulePolicy& policy_of(const Allocation& alloc) {
  static const ReschedulePolicy none;
  // A system job has no policy of its own, but is meant to be on every node.
  static const ReschedulePolicy for_system{
      .delay = 30s, .delay_function = "exponential", .max_delay = 1h, .unlimited = true};
  if (alloc.job->is_system()) return alloc.job->is_batch() ? none : for_system;
  return alloc.group().reschedule ? *alloc.group().reschedule : none;
}

std::span<const RescheduleEvent> events_of(const Allocation& alloc) {
  if (!alloc.reschedule_tracker) return {};
  return alloc.reschedule_tracker->events;
}

// The client's clock is believed only as far as the server's own record allows.
Time failed_at(const Allocation& alloc) {
  Time finished;
  for (const auto& [name, task] : alloc.report.get(&AllocReport::task_states))
    finished = std::max(finished, task.finished_at);
  return finished < alloc.create_time || finished > alloc.modify_time ? alloc.modify_time : finished;
}

Duration capped_sum(Duration left, Duration right) { return later(Time(left), right).time_since_epoch(); }

Duration next_delay(const Allocation& failed) {
  const ReschedulePolicy& policy = policy_of(failed);
  const std::span<const RescheduleEvent> events = events_of(failed);
  if (events.empty() || policy.delay_function == "constant") return policy.delay;
  const Duration last = events.back().delay;
  Duration delay = capped_sum(last, last);
  if (policy.delay_function == "fibonacci") {
    // A series that has just started, or started again, repeats its first term.
    const Duration before = events.size() > 1 ? events[events.size() - 2].delay : Duration::max();
    delay = before > last ? last : capped_sum(last, before);
  }
  if (policy.max_delay <= 0s || delay <= policy.max_delay) return std::max(delay, policy.delay);
  return failed_at(failed) - events.back().time > policy.max_delay ? policy.delay : policy.max_delay;
}

}  // namespace

bool can_reschedule(const Allocation& failed) {
  const ReschedulePolicy& policy = policy_of(failed);
  const Time failure = failed_at(failed);
  const auto is_recent = [&](const RescheduleEvent& event) { return failure - event.time < policy.interval; };
  return policy.unlimited || std::ranges::count_if(events_of(failed), is_recent) < policy.attempts;
}

Retry retry_of(PlanBuilder& builder, const Allocation& failed) {
  if (failed.transition.force_reschedule || failed.transition.reschedule) return Retry::now;
  if (!can_reschedule(failed)) return Retry::never;
  // Once an evaluation has been made for it, that has the time: later changes to the record do not count.
  const auto followup = builder.entry.evals.find(failed.followup_eval);
  const Time due = followup != builder.entry.evals.end() ? followup->second->wait_until
                                                         : later(failed_at(failed), next_delay(failed));
  const bool has_waited =
      followup != builder.entry.evals.end() && followup->second->status == EvalStatus::complete;
  if (due <= builder.context.now || has_waited) return Retry::now;
  const Id wake = builder.wake_at(due, Trigger::alloc_failure);
  if (wake != failed.followup_eval) builder.edit(failed).followup_eval = wake;
  return Retry::later;
}

RescheduleTracker tracker_after(const Allocation& failed, Time now) {
  const ReschedulePolicy& policy = policy_of(failed);
  std::span<const RescheduleEvent> events = events_of(failed);
  while (policy.unlimited ? events.size() > events_kept_if_unlimited
                          : !events.empty() && now - events.front().time > policy.interval) {
    events = events.subspan(1);
  }
  RescheduleTracker tracker{{events.begin(), events.end()}};
  tracker.events.push_back({now, failed.id, failed.node_id, next_delay(failed)});
  return tracker;
}

}  // namespace orch::scheduler
