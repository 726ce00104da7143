#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/rank/node_scorer.hpp"

namespace orch::scheduler {

// Nodes that turn a group down for the same first reason, and would do so alike if they were empty.
struct AlikeNodes {
  // Of those that miss by least, the first by name.
  const NodeEntry* nearest = nullptr;
  std::int64_t count = 0;
};

// Sorts all the cluster's nodes into such sets, by their verdicts and their room alone. A node for which
// those do not tell all is a set by itself.
std::vector<AlikeNodes> find_alike_nodes(NodeScorer& scorer);

}  // namespace orch::scheduler
