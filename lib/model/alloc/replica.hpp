#pragma once

#include "lib/model/alloc/allocation.hpp"

namespace orch {

// They have the same name, so one of them takes over from the other, directly or not. On one node, the
// later one starts only when the earlier has ended.
inline bool is_same_replica(const Allocation& one, const Allocation& other) {
  return one.index == other.index && one.job->id == other.job->id && one.job->ns == other.job->ns &&
         one.group().name == other.group().name;
}

// It may hold the data of its predecessors, or stand between them and their heir.
inline bool never_started(const Allocation& alloc) {
  for (const auto& [name, task] : alloc.report.get(&AllocReport::task_states)) {
    if (task.started_at != Time{}) return false;
  }
  return true;
}

}  // namespace orch
