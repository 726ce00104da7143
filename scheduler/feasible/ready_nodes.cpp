#include "scheduler/feasible/ready_nodes.hpp"

#include <utility>

#include "scheduler/cache.hpp"
#include "scheduler/feasible/checker.hpp"

namespace orch::scheduler {
namespace {

std::shared_ptr<const ReadyNodes> find_scope(const Cluster& cluster, const Job& job) {
  auto scope = std::make_shared<ReadyNodes>();
  scope->metrics.node_pool = job.node_pool;
  scope->positions.reserve(cluster.node_list.size());
  // Neighbours are mostly in one datacenter. Its count is null if it is not the job's.
  const std::string* datacenter = nullptr;
  std::int64_t* available = nullptr;
  for (const NodeEntry* entry : cluster.node_list) {
    const Node& node = *entry->node;
    if (!node.takes_work() || !in_pool(job, node)) continue;
    ++scope->metrics.nodes_in_pool;
    if (datacenter == nullptr || *datacenter != node.datacenter) {
      datacenter = &node.datacenter;
      available = in_scope(job, node) ? &scope->metrics.nodes_available[node.datacenter] : nullptr;
    }
    if (available == nullptr) continue;
    ++*available;
    scope->positions.push_back(entry->position);
  }
  for (const std::string& named : job.datacenters) {
    if (named.find('*') == std::string::npos) scope->metrics.nodes_available.try_emplace(named);
  }
  return scope;
}

}  // namespace

std::shared_ptr<const ReadyNodes> ready_nodes_for(PlanBuilder& builder, const Job& job) {
  if (builder.context.cache == nullptr) return find_scope(builder.cluster, job);
  constexpr std::size_t most_kept = 256;
  Cache::Contents& cache = builder.context.cache->contents();
  if (cache.node_generation != builder.cluster.node_generation || cache.ready_nodes.size() > most_kept) {
    cache.ready_nodes.clear();
    cache.node_generation = builder.cluster.node_generation;
  }
  std::shared_ptr<const ReadyNodes>& scope = cache.ready_nodes[{job.node_pool, job.datacenters}];
  if (!scope) scope = find_scope(builder.cluster, job);
  return scope;
}

void count_filtered(PlacementMetrics& metrics, const std::string& node_class, const std::string& label,
                    std::int64_t nodes) {
  metrics.nodes_filtered += nodes;
  metrics.constraint_filtered[label] += nodes;
  if (!node_class.empty()) metrics.class_filtered[node_class] += nodes;
}

void count_exhausted(PlacementMetrics& metrics, const std::string& node_class, const std::string& label,
                     std::int64_t nodes) {
  metrics.nodes_exhausted += nodes;
  metrics.dimension_exhausted[label] += nodes;
  if (!node_class.empty()) metrics.class_exhausted[node_class] += nodes;
}

}  // namespace orch::scheduler
