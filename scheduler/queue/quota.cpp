#include "scheduler/queue/quota.hpp"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <fmt/format.h>

#include "lib/model/job/gang.hpp"
#include "lib/model/node/devices.hpp"
#include "scheduler/feasible/resources.hpp"
#include "scheduler/queue/order.hpp"

namespace orch::scheduler {
namespace {

std::int64_t instances_of(const Amounts& amounts, const Device& limited) {
  std::int64_t count = 0;
  for (const auto& [name, instances] : amounts.devices)
    count += device_matches(limited.name, name) ? instances : 0;
  return count;
}

}  // namespace

const Quota* quota_of(const Cluster& cluster, const std::string& ns) {
  const auto* found = cluster.find<Namespace>(ns);
  return found == nullptr || found->quota.empty() ? nullptr : cluster.find<Quota>(found->quota);
}

QuotaRoom::QuotaRoom(const PlanBuilder& builder, const Job& job)
    : builder_(builder), quota_(quota_of(builder.cluster, job.ns)) {
  if (quota_ == nullptr) return;
  const auto limit = std::ranges::find(quota_->limits, job.region, &QuotaLimit::region);
  if (limit != quota_->limits.end()) limit_ = limit->resources.get();
  held_ = held_under(builder.cluster, quota_->name);
  for (const HoldAhead& ahead :
       holds_ahead_of(builder.cluster, builder.present_or(job), builder.context.now)) {
    if (quota_of(builder.cluster, ahead.job->ns) != quota_) continue;
    held_.add(
        least_step_of(*ahead.job, ahead.job->groups.at(ahead.hold->quota_group), builder.cluster.config()));
    keeps_some_ = true;
  }
}

bool QuotaRoom::could_take(const Amounts& more) const {
  const Amounts lasting = held_under(builder_.cluster, quota_->name, &Cluster::lasting);
  Amounts after = lasting;
  after.add(more);
  return excesses_between(lasting, after).empty();
}

std::string QuotaRoom::remedy(const Amounts& more) const {
  return fmt::format("raise quota {} (or {})", quote(name()),
                     excesses_alone(more).empty() ? "let other work under it end" : "ask for less");
}

// A stop that it misses only makes the job wait for the next evaluation, which the stop brings about.
void QuotaRoom::follow_plan() {
  for (; followed_ < builder_.plan.allocs.size(); ++followed_) {
    const Allocation& alloc = *builder_.plan.allocs[followed_];
    if (alloc.create_index == 0) held_.add(*alloc.grant);
    if (!alloc.terminal()) continue;
    if (!live_) {
      live_.emplace();
      for (const AllocPtr& stored : builder_.entry.open_allocs()) {
        if (!stored->terminal()) live_->insert(stored->id);
      }
    }
    if (live_->contains(alloc.id)) held_.add(*alloc.grant, -1);
  }
}

Strings QuotaRoom::excesses(const Amounts& more) {
  follow_plan();
  Amounts after = held_;
  after.add(more);
  if (replaced_ != nullptr && !builder_.current(*replaced_).terminal()) after.add(*replaced_->grant, -1);
  Strings found = excesses_between(held_, after);
  if (!found.empty() && keeps_some_) found.back() += ", counting what is kept for a job ahead";
  return found;
}

Strings QuotaRoom::excesses_between(const Amounts& before, const Amounts& after) const {
  Strings found;
  // What adds nothing may go ahead, even under a limit that has been lowered past what is held.
  const auto check = [&](std::string_view resource, std::int64_t held, std::int64_t needed,
                         std::int64_t limit) {
    limit = std::max<std::int64_t>(limit, 0);
    if (needed > held && needed > limit)
      found.push_back(fmt::format("{} exhausted ({} needed > {} limit)", resource, needed, limit));
  };
  const auto check_amount = [&](std::string_view resource, std::int64_t Amounts::* amount,
                                std::int64_t limit) {
    if (limit != 0) check(resource, before.*amount, after.*amount, limit);
  };
  check_amount("cpu", &Amounts::cpu, limit_->cpu);
  check_amount("cores", &Amounts::cores, limit_->cores);
  check_amount("memory", &Amounts::memory_mb, limit_->memory_mb);
  check_amount("memory_max", &Amounts::memory_max_mb, limit_->memory_max_mb);
  for (const Device& device : limit_->devices)
    check("device " + device.name, instances_of(before, device), instances_of(after, device), device.count);
  return found;
}

Amounts least_step_of(const Job& job, const TaskGroup& group, const SchedulerConfig& config) {
  Amounts total;
  for (const TaskGroup& part : gang_groups(job, group)) {
    const Amounts each = ResourceAsk(part, config).least_amounts();
    for (std::int64_t left = in_gang(job, group) ? part.count : 1; left > 0; --left) total.add(each);
  }
  return total;
}

}  // namespace orch::scheduler
