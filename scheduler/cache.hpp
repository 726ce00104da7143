#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/feasible/ready_nodes.hpp"
#include "scheduler/feasible/verdicts.hpp"
#include "scheduler/rank/node_classes.hpp"
#include "scheduler/rank/placement.hpp"

namespace orch::scheduler {

// The rest of a large job's first placements. With it, a turn need not go through all that the
// earlier turns have placed.
struct Backlog {
  Id eval_id;
  JobPtr job;
  // None has a predecessor, and all point at `job`.
  std::vector<PlacementRequest> requests;
  std::size_t done = 0;
  AllocCounts alloc_counts;
};

struct Cache::Contents {
  std::uint64_t node_generation = 0;
  // By node pool and datacenters.
  std::map<std::pair<std::string, Strings>, std::shared_ptr<const ReadyNodes>> ready_nodes;
  // By FeasibilityChecker::signature.
  NameMap<std::shared_ptr<VerdictTable>> verdicts;
  // By reference, such as "${meta.rack}".
  NameMap<AttributeValues> attributes;
  std::map<JobKey, Backlog> backlogs;
  // How far among its open allocations the stopping of a large job has got.
  std::map<JobKey, std::size_t> stopped_up_to;
};

}  // namespace orch::scheduler
