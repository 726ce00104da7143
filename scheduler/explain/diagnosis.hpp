#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scheduler/rank/node_scorer.hpp"

// Says why a group has no place.
namespace orch::scheduler {

struct RejectedNode {
  const NodeEntry* node;
  // With labels only.
  Obstacles obstacles;
  double distance = 0;
  // How many it stands for, as the nearest of some AlikeNodes.
  std::int64_t count = 1;
};

// Those of the nodes that cannot take an allocation. The nearest is first, and the rest are in no order.
std::vector<RejectedNode> find_rejected_nodes(NodeScorer& scorer, const std::vector<const NodeEntry*>& nodes);
// The same for the whole cluster, with one node for all that are alike.
std::vector<RejectedNode> sample_rejected_nodes(NodeScorer& scorer);
bool is_nearer(const RejectedNode& one, const RejectedNode& other);

// The node's reasons, in figures.
std::string reasons_of(NodeScorer& scorer, const RejectedNode& candidate);
// The smallest change that would let the group fit.
std::string smallest_change(NodeScorer& scorer, const std::vector<RejectedNode>& rejected);

PlacementMetrics failure_metrics(NodeScorer& scorer, const std::vector<RejectedNode>& rejected);

// What ruled out the nodes, for showing a past failure as the present. Unlike the hint, it has none of the
// nodes' figures, which change with no new evaluation.
std::string lasting_cause(const PlacementMetrics& failure);

}  // namespace orch::scheduler
