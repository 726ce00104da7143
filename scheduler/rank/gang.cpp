#include "scheduler/rank/gang.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "lib/model/job/gang.hpp"
#include "scheduler/rank/gang_layout.hpp"

namespace orch::scheduler {
namespace {

using GangMembers = std::span<const PlacementRequest>;

// Returns the new allocations.
std::vector<Allocation*> place_past_budget(PlanBuilder& builder, GangMembers members) {
  const std::size_t known = builder.plan.allocs.size();
  const std::int64_t budget = std::exchange(builder.context.budget, std::numeric_limits<std::int64_t>::max());
  const std::optional<double> part = std::exchange(builder.context.part, std::nullopt);
  std::vector<PlacementRequest> requests(members.begin(), members.end());
  place_all(builder, requests);
  builder.context.budget = budget;
  builder.context.part = part;
  std::vector<Allocation*> placed;
  for (const std::shared_ptr<Allocation>& alloc : std::span(builder.plan.allocs).subspan(known)) {
    if (alloc->create_index == 0) placed.push_back(alloc.get());
  }
  return placed;
}

struct GangTrial {
  PlanBuilder builder;
  std::size_t placed = 0;
};

// It leaves the random numbers as they were, so the same can then be done for real.
GangTrial try_on_copy(PlanBuilder& builder, GangMembers members) {
  const Random random = builder.context.random;
  GangTrial trial{builder.fork()};
  trial.builder.plan.failed_groups.clear();
  trial.builder.plan.queued.clear();
  trial.placed = place_past_budget(trial.builder, members).size();
  builder.context.random = random;
  return trial;
}

void place_for_real(PlanBuilder& builder, GangMembers members, const Box<RescheduleTracker>& tracker) {
  const std::vector<Allocation*> placed = place_past_budget(builder, members);
  if (placed.size() != members.size())
    fail(Fault::internal, "a gang that fitted on trial could not be placed");
  for (Allocation* alloc : placed) alloc->reschedule_tracker = tracker;
  for (const Allocation* alloc : placed) charge_turn(builder, *alloc->grant);
}

// A cluster's first client may be yet to join.
bool is_gang_hopeless(const PlanBuilder& builder, std::size_t room_if_empty, GangMembers members) {
  return room_if_empty < members.size() && !builder.cluster.node_list.empty();
}

GangShortfall shortfall_after(GangTrial trial, GangMembers members) {
  const std::size_t room = std::max(room_if_empty(trial.builder, members), trial.placed);
  const bool hopeless = is_gang_hopeless(trial.builder, room, members);
  std::string summary = fmt::format("The gang starts whole or not at all, and there is room for {} of {}",
                                    trial.placed, counted(std::ssize(members), "member"));
  if (hopeless) summary += fmt::format(" (for {} if the cluster were empty)", room);
  // The advice for one member would count the others' room as taken.
  const bool fits_one = trial.placed > 0;
  if (fits_one)
    summary += hopeless ? ". To fit, make its members fewer or smaller (or add nodes)"
                        : ". To fit, make its members fewer or smaller (or wait for room)";
  return {std::move(trial.builder), hopeless, std::move(summary), fits_one};
}

void report_shortfall(PlanBuilder& builder, GangMembers members, const GangShortfall& shortfall) {
  const Plan& trial = shortfall.trial.plan;
  // A group that had room says what was seen as it was placed.
  NameMap<const PlacementMetrics*> seen;
  for (const std::shared_ptr<Allocation>& alloc : trial.allocs) {
    if (alloc->create_index == 0) seen[alloc->group().name] = std::as_const(alloc->metrics).get();
  }
  for (const auto& [name, metrics] : trial.failed_groups) seen[name] = &metrics;
  for (const TaskGroup& group : gang_groups(**members.front().job, *members.front().group)) {
    if (group.count == 0) continue;
    PlacementMetrics metrics = *seen.at(group.name);
    metrics.coalesced_failures = group.count - 1;
    metrics.hopeless = metrics.hopeless || shortfall.hopeless;
    metrics.hint = metrics.hint.empty() || shortfall.has_advice ? shortfall.summary
                                                                : shortfall.summary + ". " + metrics.hint;
    builder.plan.failed_groups[group.name] = std::move(metrics);
  }
}

// A trial would not come as far as the quota where room runs out first, and room would then be held in vain.
bool report_if_over_quota(PlanBuilder& builder, GangMembers members) {
  const Job& job = **members.front().job;
  QuotaRoom quota(builder, job);
  if (!quota.applies()) return false;
  PlacementMetrics metrics;
  const Amounts total = least_step_of(job, *members.front().group, builder.cluster.config());
  metrics.quota_exhausted = quota.excesses(total);
  if (metrics.quota_exhausted.empty()) return false;
  metrics.hint = "To fit, " + quota.remedy(total);
  for (const TaskGroup& group : gang_groups(job, *members.front().group)) {
    metrics.coalesced_failures = group.count - 1;
    if (group.count > 0) builder.plan.failed_groups[group.name] = metrics;
  }
  return true;
}

// Returns whether it has been placed.
bool place_gang(PlanBuilder& builder, const GangRequest& gang) {
  const GangMembers members = gang.members;
  // That it will never fit is said at once, so that `job plan` warns of such an update.
  if (gang.must_wait && !could_never_fit(builder, members)) return false;
  if (!gang.must_wait && report_if_over_quota(builder, members)) return false;
  GangTrial ranked = try_on_copy(builder, members);
  if (ranked.placed == members.size()) {
    if (!gang.must_wait) place_for_real(builder, members, gang.tracker);
    return !gang.must_wait;
  }
  // Ranking takes the best node for one member at a time, which can leave none for a later one.
  for (const auto lay_out : {layout_on_held_room, layout_by_first_fit}) {
    const std::optional<GangLayout> layout = gang.must_wait ? std::nullopt : lay_out(builder, members);
    if (!layout || try_on_copy(builder, *layout).placed < members.size()) continue;
    place_for_real(builder, *layout, gang.tracker);
    return true;
  }
  report_shortfall(builder, members, shortfall_after(std::move(ranked), members));
  return false;
}

}  // namespace

std::vector<PlacementRequest> gang_members(const JobPtr& job, const TaskGroup& group) {
  const auto size_of = [](const TaskGroup* part) {
    std::tuple<std::int64_t, std::int64_t, std::int64_t> size;
    auto& [cores, memory_mb, cpu] = size;
    for (const Task& task : part->tasks) {
      cores += task.resources->cores;
      memory_mb += task.resources->memory_mb;
      cpu += task.resources->cpu;
    }
    return size;
  };
  std::vector<const TaskGroup*> parts;
  for (const TaskGroup& part : gang_groups(*job, group)) parts.push_back(&part);
  std::ranges::stable_sort(parts, std::greater(), size_of);
  std::vector<PlacementRequest> members;
  for (const TaskGroup* part : parts) {
    for (std::uint32_t index = 0; index < part->count; ++index) members.push_back({&job, part, index});
  }
  return members;
}

std::size_t place_gangs(PlanBuilder& builder, std::span<const GangRequest> gangs) {
  for (std::size_t done = 0; done < gangs.size(); ++done) {
    if (builder.context.budget <= 0) return done;
    if (place_gang(builder, gangs[done])) continue;
    for (const PlacementRequest& member : gangs[done].members) ++builder.plan.queued[member.group->name];
  }
  return gangs.size();
}

bool could_never_fit(PlanBuilder& builder, std::span<const PlacementRequest> members) {
  return !members.empty() && is_gang_hopeless(builder, room_if_empty(builder, members), members);
}

GangShortfall shortfall_of(PlanBuilder& builder, std::span<const PlacementRequest> members) {
  return shortfall_after(try_on_copy(builder, members), members);
}

}  // namespace orch::scheduler
