#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "scheduler/plan_builder.hpp"

namespace orch::scheduler {

// The nodes in a job's pool and datacenters that take work.
struct ReadyNodes {
  // In Cluster::node_list.
  std::vector<std::uint32_t> positions;
  // With the counts of those nodes filled in.
  PlacementMetrics metrics;
};

std::shared_ptr<const ReadyNodes> ready_nodes_for(PlanBuilder& builder, const Job& job);

void count_filtered(PlacementMetrics& metrics, const std::string& node_class, const std::string& label,
                    std::int64_t nodes = 1);
void count_exhausted(PlacementMetrics& metrics, const std::string& node_class, const std::string& label,
                     std::int64_t nodes = 1);

// Runs something that looks at one node, and blames what it throws on that node.
template <typename Look>
auto examining(const NodeEntry& node, const Look& look) {
  try {
    return look();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw NodeFault(node.node->id, "cannot examine node " + quote(node.node->name) + ": " + error.what());
  }
}

}  // namespace orch::scheduler
