#include "scheduler/reconcile/slots.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

#include "scheduler/reconcile/node_loss.hpp"
#include "scheduler/reconcile/pipeline.hpp"

namespace orch::scheduler {
namespace {

void stop_unless_done(PlanBuilder& builder, const Allocation& alloc, std::string_view description) {
  if (alloc.desired != DesiredStatus::run || is_finished_batch(alloc)) return;
  if (!alloc.client_terminal()) ++builder.updates(alloc.group()).stop;
  builder.stop(alloc, description);
}

// Of two with one index, the one with the greater claim stays.
auto claim_of(const Allocation& alloc) {
  return std::tuple(is_finished_batch(alloc), !alloc.terminal(), alloc.client != ClientStatus::unknown,
                    alloc.job->version, alloc.healthy() == true, ~alloc.create_index);
}

void seat(PlanBuilder& builder, Slot& slot, const Allocation& alloc) {
  const Allocation* loser = &alloc;
  if (slot.holder == nullptr || claim_of(alloc) > claim_of(*slot.holder)) std::swap(slot.holder, loser);
  if (loser != nullptr) stop_unless_done(builder, *loser, because::not_needed);
}

bool left_unasked(const Allocation& alloc) {
  return alloc.desired == DesiredStatus::evict || alloc.client == ClientStatus::lost ||
         alloc.transition.migrate || alloc.transition.reschedule;
}

void file(PlanBuilder& builder, Slot& slot, const Allocation& alloc) {
  const bool has_left = alloc.desired != DesiredStatus::run || alloc.client == ClientStatus::lost;
  if (is_finished_batch(alloc) || (!has_left && !alloc.next_alloc)) return seat(builder, slot, alloc);
  if (!alloc.terminal()) return slot.leaving.push_back(&alloc);
  if (alloc.next_alloc) return stop_unless_done(builder, alloc, because::not_needed);
  if (left_unasked(alloc) &&
      (slot.predecessor == nullptr || alloc.create_index > slot.predecessor->create_index)) {
    slot.predecessor = &alloc;
  }
}

float score_of(const Allocation& alloc) { return alloc.scores ? alloc.scores.get().front().final_score : 0; }

Time running_since(const Allocation& alloc) {
  Time since = Time::max();
  if (alloc.client != ClientStatus::running) return since;
  for (const auto& [name, task] : alloc.report.get(&AllocReport::task_states)) {
    if (task.state == TaskPhase::running)
      since = std::min(since, std::max(task.started_at, task.last_restart));
  }
  return since;
}

// Whether an allocation that is back in touch stays rather than its replacement.
bool original_wins(const Allocation& original, const Allocation* replacement) {
  if (replacement != nullptr && is_finished_batch(*replacement)) return false;
  if (replacement == nullptr || replacement->terminal() || replacement->client == ClientStatus::unknown)
    return true;
  if (replacement->job->version != original.job->version) return false;
  const std::string_view strategy =
      original.group().disconnect ? original.group().disconnect->reconcile : std::string_view();
  if (strategy == "keep_original" || strategy == "keep_replacement") return strategy == "keep_original";
  if (strategy == "longest_running") return running_since(original) <= running_since(*replacement);
  return replacement->client != ClientStatus::running || score_of(original) >= score_of(*replacement);
}

void reinstate(PlanBuilder& builder, Slot& slot, const Allocation& original, std::string_view description) {
  if (slot.holder != nullptr) stop_unless_done(builder, *slot.holder, description);
  Allocation& back = builder.edit(original);
  back.next_alloc = {};
  back.transition.migrate = false;
  slot.holder = &back;
}

// Returns whether it is still leaving.
bool reconcile_migrating(PlanBuilder& builder, Slot& slot, const Allocation& alloc) {
  const Node& node = node_of(builder, alloc);
  if ((slot.is_live() && slot.holder->healthy() == true) || is_overdue(node, builder.context.now)) {
    builder.stop(alloc, because::migrated);
    return false;
  }
  if (node.drain || (slot.is_live() && slot.holder->healthy() != false)) return true;
  // Nothing forces this move, and it has not worked.
  reinstate(builder, slot, alloc, because::move_abandoned);
  return false;
}

bool reconcile_leaving(PlanBuilder& builder, Slot& slot, const Allocation& alloc) {
  if (alloc.transition.reschedule) {
    stop_unless_done(builder, alloc, because::migrated);
    return false;
  }
  if (alloc.transition.migrate) return reconcile_migrating(builder, slot, alloc);
  // Someone waits for a run, and nothing that this one could report would count any more.
  const bool is_done = alloc.job->run_id && slot.holder != nullptr && is_finished_batch(*slot.holder);
  if (alloc.client == ClientStatus::unknown && is_done) {
    stop_unless_done(builder, alloc, because::done_elsewhere);
    return false;
  }
  if (alloc.client == ClientStatus::unknown) return true;
  if (original_wins(alloc, slot.holder)) {
    reinstate(builder, slot, alloc, because::reconnected);
  } else {
    stop_unless_done(builder, alloc, because::reconnected);
  }
  return false;
}

void reconcile_all_leaving(PlanBuilder& builder, Slot& slot) {
  std::erase_if(slot.leaving,
                [&](const Allocation* alloc) { return !reconcile_leaving(builder, slot, *alloc); });
}

// Lays out a group's slots from the lowest index up.
class SlotRow {
 public:
  SlotRow(const JobEntry& entry, const TaskGroup& group, Slots& slots) : slots_(slots) {
    for (const DoneWork& work : entry.done_work) {
      if (!work.example->counts_for(*entry.job) || work.example->group().name != group.name) continue;
      done_.insert(work.indexes);
      example_ = work.example.get();
    }
    run_ = done_.runs().begin();
  }

  Slot& slot_at(std::uint32_t index) {
    if (index < next_) return slots_.regular.back();
    skip_to(index);
    ++next_;
    return slots_.regular.emplace_back(
        Slot{.index = index, .holder = done_.contains(index) ? example_ : nullptr});
  }

  void skip_to(std::uint32_t end) {
    while (next_ < end) {
      while (run_ != done_.runs().end() && run_->second <= next_) ++run_;
      const bool has_run = run_ != done_.runs().end();
      const bool is_done = has_run && run_->first <= next_;
      const std::uint32_t until = !has_run ? end : std::min(end, is_done ? run_->second : run_->first);
      if (is_done) {
        slots_.done += until - next_;
      } else {
        slots_.regular.push_back({next_, until - next_});
      }
      next_ = until;
    }
  }

 private:
  Slots& slots_;
  IndexSet done_;
  const Allocation* example_ = nullptr;
  IndexSet::Runs::const_iterator run_;
  std::uint32_t next_ = 0;
};

}  // namespace

Slots sort_into_slots(PlanBuilder& builder, const TaskGroup& group,
                      const std::vector<const Allocation*>& allocs, Id deployment_id) {
  const Job& job = *builder.entry.job;
  Slots slots;
  using Indexed = std::pair<std::uint32_t, const Allocation*>;
  std::vector<Indexed> regular;
  for (const Allocation* alloc : allocs) {
    if (!alloc->client_terminal()) ++slots.active;
    // A new version of a batch job does its work again.
    if (job.is_batch() && alloc->terminal() && !alloc->counts_for(job)) continue;
    if (alloc->is_canary() && alloc->deployment_id == deployment_id) {
      file(builder, slots.canaries[alloc->index], *alloc);
    } else if (!alloc->is_canary() && alloc->index < group.count) {
      regular.emplace_back(alloc->index, alloc);
    } else {
      stop_unless_done(builder, *alloc, because::not_needed);
    }
  }
  std::ranges::stable_sort(regular, {}, &Indexed::first);
  slots.regular.reserve(regular.size() + 1);
  SlotRow row(builder.entry, group, slots);
  for (const auto& [index, alloc] : regular) file(builder, row.slot_at(index), *alloc);
  row.skip_to(static_cast<std::uint32_t>(group.count));
  for (Slot& slot : slots.regular) reconcile_all_leaving(builder, slot);
  for (auto& [index, slot] : slots.canaries) reconcile_all_leaving(builder, slot);
  return slots;
}

}  // namespace orch::scheduler
