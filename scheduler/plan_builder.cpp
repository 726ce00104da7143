#include "scheduler/plan_builder.hpp"

#include <algorithm>
#include <chrono>
#include <ratio>
#include <utility>

#include "lib/model/alloc/replica.hpp"
#include "lib/model/node/resources.hpp"

namespace orch::scheduler {
namespace {

// Takes one grant of the instance, of that size, out of `old`.
void remove_device(Grant& old, const std::string& id, std::int64_t memory_mb) {
  for (TaskGrant& task : old.tasks) {
    for (DeviceGrant& device : task.devices) {
      if (device.memory_mb == memory_mb && std::erase(device.ids, id) > 0) return;
    }
  }
}

// What a predecessor holds beyond its successor's grant.
Grant surplus(Grant old, const Grant& successor) {
  for (const Resource& resource : counted_resources)
    old.*resource.held = std::max<std::int64_t>(old.*resource.held - successor.*resource.held, 0);
  for (const TaskGrant& task : successor.tasks) {
    for (const DeviceGrant& device : task.devices) {
      for (const std::string& id : device.ids) remove_device(old, id, device.memory_mb);
    }
  }
  return old;
}

bool is_empty(const Grant& grant) {
  const auto holds_none = [&](const Resource& resource) { return grant.*resource.held == 0; };
  return std::ranges::all_of(counted_resources, holds_none) && grant.ports.empty() &&
         std::ranges::all_of(
             grant.tasks, [](const TaskGrant& task) { return task.cores.empty() && task.devices.empty(); });
}

// Failures that come close together share one evaluation.
Time rounded_up(Time time) {
  using Step = std::chrono::duration<std::int64_t, std::deci>;
  return time > Time::max() - 1s ? time : Time(std::chrono::ceil<Step>(time));
}

}  // namespace

PlanBuilder PlanBuilder::fork() const {
  PlanBuilder copy = *this;
  for (std::shared_ptr<Allocation>& alloc : copy.plan.allocs) {
    const auto edited = copy.edited_.find(alloc->id);
    if (edited == copy.edited_.end()) continue;
    alloc = new_allocation(*alloc);
    edited->second = alloc.get();
  }
  return copy;
}

const Allocation& PlanBuilder::current(const Allocation& alloc) const {
  const auto found = edited_.find(alloc.id);
  return found == edited_.end() ? alloc : *found->second;
}

Allocation& PlanBuilder::edit(const Allocation& alloc) {
  Allocation*& copy = edited_[alloc.id];
  if (copy == nullptr) copy = plan.allocs.emplace_back(new_allocation(alloc)).get();
  return *copy;
}

void PlanBuilder::stop(const Allocation& alloc, std::string_view description) {
  if (current(alloc).desired != DesiredStatus::run) return;
  Allocation& stopped = edit(alloc);
  stopped.desired = DesiredStatus::stop;
  stopped.desired_description = description;
  // Its node cannot confirm the stop, and nothing else would look at it again.
  if (stopped.client == ClientStatus::unknown) stopped.client = ClientStatus::lost;
}

std::vector<const Allocation*> PlanBuilder::predecessors_on(const NodeEntry& node,
                                                            const Allocation* previous) const {
  std::vector<const Allocation*> found;
  if (previous == nullptr || previous->node_id != node.node->id) return found;
  if (!previous->client_terminal() && !is_handed_over(*previous)) found.push_back(previous);
  if (!previous->previous_alloc || !never_started(*previous)) return found;
  for (const AllocPtr& other : node.allocs) {
    const bool is_stopping = other->desired != DesiredStatus::run && !other->client_terminal();
    if (is_stopping && other->id != previous->id && is_same_replica(*other, *previous) &&
        !is_handed_over(*other))
      found.push_back(other.get());
  }
  return found;
}

void PlanBuilder::add(std::shared_ptr<Allocation> alloc, const NodeEntry& node, const Allocation* previous) {
  const std::vector<const Allocation*> predecessors = predecessors_on(node, previous);
  auto& [usage, added] = nodes_.try_emplace(&node, ProposedNode{ProposedUsage(node.ledger)}).first->second;
  added.push_back(alloc.get());
  const Grant& grant = *std::as_const(alloc->grant);
  usage.hold(grant);
  for (const Allocation* earlier : predecessors) {
    usage.release(*earlier->grant);
    if (const Grant rest = surplus(*earlier->grant, grant); !is_empty(rest)) usage.hold(rest);
    handed_over_.insert(earlier->id);
  }
  plan.allocs.push_back(std::move(alloc));
}

ProposedUsage PlanBuilder::usage_on(const NodeEntry& node) const {
  const auto found = nodes_.find(&node);
  return found == nodes_.end() ? ProposedUsage(node.ledger) : found->second.usage;
}

bool PlanBuilder::is_victim_on(const NodeEntry& node, const Allocation& alloc) const {
  return std::ranges::any_of(added_on(node), [&](const Allocation* added) {
    return std::ranges::count(added->preempted, alloc.id) > 0;
  });
}

std::span<const Allocation* const> PlanBuilder::added_on(const NodeEntry& node) const {
  const auto found = nodes_.find(&node);
  if (found == nodes_.end()) return {};
  return found->second.added;
}

AllocCounts& PlanBuilder::alloc_counts() {
  if (alloc_counts_) return *alloc_counts_;
  alloc_counts_.emplace();
  for (const AllocPtr& stored : entry.open_allocs()) {
    const Allocation& alloc = current(*stored);
    if (is_settled(alloc)) ++(*alloc_counts_)[alloc.group().name][alloc.node_id];
  }
  return *alloc_counts_;
}

Id PlanBuilder::wake_at(Time time, Trigger trigger) {
  if (!wakes_) {
    wakes_.emplace();
    for (Id id : entry.open_evals) {
      const EvalPtr& eval = entry.evals.at(id);
      if (eval->status == EvalStatus::pending && eval->wait_until > context.now)
        wakes_->emplace(eval->wait_until, id);
    }
  }
  const auto [wake, is_new] = wakes_->try_emplace(rounded_up(time));
  if (is_new) {
    Evaluation& eval = plan.followups.emplace_back(new_evaluation(context.random.id(), *entry.job, trigger));
    eval.wait_until = wake->first;
    eval.previous_eval = eval_id;
    if (trigger == Trigger::alloc_failure) eval.status_description = "created for delayed rescheduling";
    wake->second = eval.id;
  }
  wanted_wakes_.insert(wake->second);
  return wake->second;
}

void PlanBuilder::drop_other_wakes() {
  for (Id id : entry.open_evals) {
    const Evaluation& eval = *entry.evals.at(id);
    if (eval.status == EvalStatus::pending && eval.wait_until > context.now && !wanted_wakes_.contains(id))
      plan.needless_followups.push_back(id);
  }
}

}  // namespace orch::scheduler
