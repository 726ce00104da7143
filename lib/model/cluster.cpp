#include "lib/model/cluster.hpp"

namespace orch {

NodeRoom NodeEntry::room() const {
  NodeRoom room{.generation = generation,
                .capacity = capacity_of(*node),
                .max_allocs = node->max_allocs,
                .name = node->name};
  copy_load_to(room);
  return room;
}

void NodeEntry::copy_load_to(NodeRoom& room) const {
  room.held = ledger.held();
  room.lasting = lasting.held();
  room.holders = ledger.holders();
  room.ports_held = ledger.ports_held();
  room.lowest_priority = priorities.empty() ? NodeRoom::no_priority : priorities.begin()->first;
}

const NodeEntry* Cluster::find_node(Id id) const {
  const auto found = node_by_id.find(id);
  return found == node_by_id.end() ? nullptr : found->second;
}

const JobEntry* Cluster::find_job(const JobKey& key) const {
  const auto found = jobs.find(key);
  return found == jobs.end() ? nullptr : &found->second;
}

bool is_scheduler_setting(std::string_view collection) {
  return collection == SchedulerConfig::collection || collection == Namespace::collection ||
         collection == NodePool::collection || collection == Quota::collection;
}

Amounts held_under(const Cluster& cluster, std::string_view quota, NameMap<Amounts> Cluster::* kind) {
  Amounts sum;
  for (const auto& [name, held] : cluster.*kind) {
    const auto* ns = cluster.find<Namespace>(name);
    if (ns != nullptr && ns->quota == quota) sum.add(held);
  }
  return sum;
}

}  // namespace orch
