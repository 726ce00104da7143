#pragma once

#include <optional>
#include <span>

#include "scheduler/scheduler.hpp"

// Chooses the room to hold for a job that is first in line.
namespace orch::scheduler {

// Whether one of the nodes would have room for one of the groups that failed, once its batch work has ended.
bool could_make_room(const Cluster& cluster, const Job& job, const Evaluation& blocked,
                     std::span<const NodeEntry* const> nodes);

// Where the job's next allocations will have room soonest, or else a part of its quota. Nothing if waiting
// for batch work to end is of no use. Room that is there already is held only if the job is yet to be tried
// on it.
std::optional<Hold> choose_hold(const Cluster& cluster, const JobEntry& entry, const Evaluation& blocked,
                                Time now, bool has_news, Cache* cache);

}  // namespace orch::scheduler
