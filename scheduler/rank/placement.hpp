#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/rank/node_scorer.hpp"
#include "scheduler/rank/rank_iterator.hpp"

namespace orch::scheduler {

// Why a new allocation is wanted, which says what becomes of its predecessor.
enum class PlacementReason : std::uint8_t {
  // There is none, or it has been stopped or cut off already.
  vacancy,
  // It failed.
  reschedule,
  // It is stopped, but only if its successor finds a place.
  update,
  // It stays until its successor is healthy. Without a place for that one, it is stopped all the same.
  drain,
  // As for a drain, but without a better place it stays for good.
  rebalance,
};

struct PlacementRequest {
  // The version to run, which outlives the request.
  const JobPtr* job;
  const TaskGroup* group;
  std::uint32_t index = 0;
  PlacementReason reason = PlacementReason::vacancy;
  bool canary = false;
  const Allocation* previous = nullptr;
  Id deployment_id;
  // If set, the only node to try.
  const NodeEntry* node = nullptr;
  // One without a predecessor may stand for several, from `index` up.
  std::int64_t count = 1;
};

// The allocation that is stopped in the same plan if the request finds a place, or null.
inline const Allocation* replaced_by(const PlacementRequest& request) {
  return request.reason == PlacementReason::update ? request.previous : nullptr;
}

// Takes a placement from what the context allows in one turn.
void charge_turn(PlanBuilder& builder, const Grant& grant);

// Whether an allocation can run beside its successor on another node.
bool can_overlap(const Job& job, const TaskGroup& group);

// Adds the allocation to the plan, and settles with its predecessor and its victims.
void commit(NodeScorer& scorer, const PlacementRequest& request, const Selection& selection,
            const Box<PlacementMetrics>& metrics);

// Places as many as the budget allows, and records the failures. Requests for one group and version
// should be next to each other. Returns how many it has dealt with; the next is cut down to what is left of
// it.
std::size_t place_all(PlanBuilder& builder, std::span<PlacementRequest> requests);

}  // namespace orch::scheduler
