#include "lib/model/cluster.hpp"

namespace orch {

const NodeEntry* Cluster::find_node(Id id) const {
  const auto found = node_by_id.find(id);
  return found == node_by_id.end() ? nullptr : found->second;
}

const JobEntry* Cluster::find_job(const JobKey& key) const {
  const auto found = jobs.find(key);
  return found == jobs.end() ? nullptr : &found->second;
}

}  // namespace orch
