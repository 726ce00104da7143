#include "scheduler/queue/backfill.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>

#include <fmt/format.h>

#include "lib/model/job/stopping.hpp"
#include "scheduler/queue/order.hpp"

namespace orch::scheduler {

Backfill::Backfill(const PlanBuilder& builder, const Job& job, const TaskGroup& group, const ResourceAsk& ask)
    : builder_(builder), group_(group), ask_(ask), time_to_stop_(time_to_stop(job, group)) {
  for (const HoldAhead& ahead :
       holds_ahead_of(builder.cluster, builder.present_or(job), builder.context.now)) {
    if (!ahead.hold->nodes.empty()) ahead_.push_back({ahead.hold, ahead.job});
  }
}

std::vector<const ResourceAsk*> Backfill::asks_on(const Holder& holder, const HeldNode& held) const {
  std::vector<const ResourceAsk*> asks;
  asks.reserve(held.groups.size());
  for (const std::uint32_t position : held.groups) {
    const TaskGroup& group = holder.job->groups.at(position);
    asks.push_back(&holder.asks.try_emplace(position, group, builder_.cluster.config()).first->second);
  }
  return asks;
}

Time Backfill::start_of_gang(const Holder& holder) const {
  if (holder.gang_start) return *holder.gang_start;
  Time start = builder_.context.now;
  for (const HeldNode& held : holder.hold->nodes) {
    const NodeEntry* node = builder_.cluster.find_node(held.node_id);
    if (node == nullptr) continue;
    if (const auto room =
            forecast(asks_on(holder, held), *node->node, holders_on(*node), builder_.context.now))
      start = std::max(start, room->earliest);
  }
  return holder.gang_start.emplace(start);
}

std::vector<const Allocation*> Backfill::holders_with_plan(const NodeEntry& node,
                                                           const Allocation* previous) const {
  const std::vector<const Allocation*> predecessors = builder_.predecessors_on(node, previous);
  std::vector<const Allocation*> holders;
  for (const Allocation* alloc : holders_on(node)) {
    if (!builder_.is_handed_over(*alloc) && std::ranges::count(predecessors, alloc->id, &Allocation::id) == 0)
      holders.push_back(&builder_.current(*alloc));
  }
  std::ranges::copy(builder_.added_on(node), std::back_inserter(holders));
  return holders;
}

std::vector<Backfill::Delay> Backfill::delays(const NodeEntry& node_entry, const ProposedUsage& usage,
                                              const Allocation* previous) const {
  std::vector<Delay> found;
  const Node& node = *node_entry.node;
  const Time now = builder_.context.now;
  for (const Holder& holder : ahead_) {
    const HeldNode* held = holder.hold->on(node.id);
    if (held == nullptr) continue;
    const std::vector<const ResourceAsk*> asks = asks_on(holder, *held);
    std::optional<Forecast> room = forecast(asks, node, holders_with_plan(node_entry, previous), now);
    // A service has taken the room since.
    if (!room) continue;
    const bool is_gang = holder.job->gang || holder.job->groups[held->groups.front()].gang;
    const Time deadline = is_gang ? start_of_gang(holder) : room->earliest;
    if (group_.max_run_duration > 0s && later(now + time_to_stop_, group_.max_run_duration) <= deadline)
      continue;
    Random random(0);
    room->staying.hold(*ask_.grant(node, usage, random));
    if (!fit_together(asks, node, room->staying)) found.push_back({holder.hold, deadline});
  }
  return found;
}

bool Backfill::has_hold_on(Id node_id) const {
  return std::ranges::any_of(ahead_,
                             [&](const Holder& holder) { return holder.hold->on(node_id) != nullptr; });
}

Obstacle Backfill::obstacle_of(const Delay& delay, Wording wording) const {
  Obstacle obstacle{Obstacle::Kind::exhausted, std::string(held_label)};
  if (wording == Wording::labels) return obstacle;
  const bool may_name = delay.hold->ns == builder_.entry.key.ns;
  obstacle.detail = fmt::format("its free room is held for {}, which is ahead in the queue",
                                may_name ? "job " + quote(delay.hold->job_id) : "a job of another namespace");
  const auto gap =
      std::chrono::floor<std::chrono::seconds>(delay.deadline - builder_.context.now - time_to_stop_);
  obstacle.remedy =
      gap > 0s && builder_.entry.job->is_batch()
          ? fmt::format("set a max_run_duration under {} (or raise the priority)", format_duration(gap))
          : "let that job go first (or raise the priority)";
  return obstacle;
}

void mark_held_nodes(const Cluster& cluster, const Hold& hold, std::vector<bool>& by_position) {
  for (const HeldNode& held : hold.nodes) {
    if (const NodeEntry* node = cluster.find_node(held.node_id)) by_position[node->position] = true;
  }
}

bool extends_borrowed_time(const Cluster& cluster, const Allocation& alloc, const Job& job,
                           const TaskGroup& group, Time now) {
  const Duration old_limit = alloc.group().max_run_duration;
  const bool takes_longer =
      group.max_run_duration == 0s || later(now + time_to_stop(job, group), group.max_run_duration) >
                                          later(now + time_to_stop(*alloc.job, alloc.group()), old_limit);
  if (old_limit == 0s || !takes_longer) return false;
  return std::ranges::any_of(holds_ahead_of(cluster, job, now), [&](const HoldAhead& ahead) {
    return ahead.hold->on(alloc.node_id) != nullptr && alloc.create_index > ahead.job->job_modify_index;
  });
}

}  // namespace orch::scheduler
