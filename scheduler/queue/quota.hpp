#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_set>

#include "scheduler/plan_builder.hpp"

namespace orch::scheduler {

// Null if the namespace has none.
const Quota* quota_of(const Cluster& cluster, const std::string& ns);

// What a job's quota has left, with the plan applied.
class QuotaRoom {
 public:
  QuotaRoom(const PlanBuilder& builder, const Job& job);

  bool applies() const { return limit_ != nullptr; }
  const std::string& name() const { return quota_->name; }
  // Whether that would fit once all batch work under the quota has ended.
  bool could_take(const Amounts& more) const;
  // The limits that so much would pass with nothing else under the quota, so that waiting is of no use.
  Strings excesses_alone(const Amounts& amounts) const { return excesses_between({}, amounts); }
  // The words after "To fit, ".
  std::string remedy(const Amounts& more) const;
  // Until the next call, this allocation counts as stopped: it will be, if its successor finds a place.
  void replace(const Allocation* previous) { replaced_ = previous; }
  // The limits that so much more would pass, in figures.
  Strings excesses(const Amounts& more);

 private:
  void follow_plan();
  Strings excesses_between(const Amounts& before, const Amounts& after) const;

  const PlanBuilder& builder_;
  const Quota* quota_;
  const QuotaResources* limit_ = nullptr;
  const Allocation* replaced_ = nullptr;
  // With what is kept for jobs that are ahead in the queue.
  Amounts held_;
  bool keeps_some_ = false;
  // How many of the plan's allocations `held_` has taken in.
  std::size_t followed_ = 0;
  // Those of the job that count in the stored state.
  std::optional<std::unordered_set<Id>> live_;
};

// The least that has to be placed for the group to get anywhere: one allocation, or all its gang.
Amounts least_step_of(const Job& job, const TaskGroup& group, const SchedulerConfig& config);

}  // namespace orch::scheduler
