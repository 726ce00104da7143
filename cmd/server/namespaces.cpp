#include "cmd/server/namespaces.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/state/summary.hpp"

namespace orch::server {
namespace {

std::vector<Namespace> built_in_namespaces() {
  return {
      {.name = "default", .description = "Default shared namespace", .create_index = 1, .modify_index = 1}};
}

std::vector<NodePool> built_in_pools() {
  return {{.name = "all",
           .description = "Node pool with all nodes in the cluster.",
           .create_index = 1,
           .modify_index = 1},
          {.name = "default", .description = "Default node pool.", .create_index = 1, .modify_index = 1}};
}

template <typename T>
std::optional<T> find(const State& state, std::string_view name, const std::vector<T>& built_in) {
  if (std::optional<T> stored = state.get<T>(name)) return stored;
  for (const T& record : built_in) {
    if (record.name == name) return record;
  }
  return std::nullopt;
}

template <typename T>
std::vector<T> all(const State& state, const std::vector<T>& built_in) {
  std::vector<T> records = state.list<T>();
  for (const T& record : built_in) {
    if (!state.get<T>(record.name)) records.push_back(record);
  }
  std::sort(records.begin(), records.end(),
            [](const T& left, const T& right) { return left.name < right.name; });
  return records;
}

template <typename T>
void save(Turn& turn, T record, const std::optional<T>& old) {
  record.modify_index = turn.state.next_index();
  record.create_index = old ? old->create_index : record.modify_index;
  turn.state.save(record.name, record);
}

void refuse_built_in_pool(std::string_view name) {
  if (name == "all" || name == "default")
    fail(Fault::invalid, "node pool {} is built in and cannot be changed", quote(name));
}

void refuse_block(const Value& block, std::string_view name) {
  if (!block.is_null()) fail(Fault::unsupported, "orch cannot enforce a {} block; remove it", name);
}

bool is_allowed(std::string_view name, const Strings& enabled, const Strings& disabled) {
  return (enabled.empty() || std::ranges::count(enabled, name) > 0) &&
         std::ranges::count(disabled, name) == 0;
}

}  // namespace

void check_name(std::string_view what, std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (name.empty() || name.size() > 128 || !std::all_of(name.begin(), name.end(), is_plain)) {
    fail(Fault::invalid, "invalid {} name {}: use 1 to 128 letters, digits, dashes and underscores", what,
         quote(name.substr(0, 200)));
  }
}

std::optional<Namespace> find_namespace(const State& state, std::string_view name) {
  return find(state, name, built_in_namespaces());
}

std::vector<Namespace> all_namespaces(const State& state) { return all(state, built_in_namespaces()); }

void apply_namespace(Turn& turn, Namespace ns) {
  check_name("namespace", ns.name);
  if (!ns.quota.empty()) fail(Fault::unsupported, "orch has no quotas; remove the namespace's quota");
  refuse_block(ns.pool_limits, "node_pool_config");
  refuse_block(ns.vault_limits, "vault");
  refuse_block(ns.consul_limits, "consul");
  const std::optional<Namespace> old = find_namespace(turn.state, ns.name);
  save(turn, std::move(ns), old);
}

void delete_namespace(Turn& turn, std::string_view name) {
  if (name == "default") fail(Fault::invalid, "can not delete default namespace");
  if (!find_namespace(turn.state, name)) fail(Fault::not_found, "namespace not found");
  const std::map<JobKey, JobEntry>& jobs = turn.cluster().jobs;
  for (auto next = jobs.lower_bound({std::string(name), ""}); next != jobs.end() && next->first.ns == name;
       ++next) {
    if (next->second.job && job_status(next->second) != "dead") {
      fail(Fault::invalid, "namespace {} has non-terminal jobs, such as {}; stop them first", quote(name),
           quote(next->first.id));
    }
  }
  if (!turn.state.documents("variable", std::string(name) + '/').empty()) {
    fail(Fault::invalid, "namespace {} has variables; purge them first", quote(name));
  }
  turn.state.erase_document(Namespace::collection, name);
}

void check_capabilities(const Namespace& ns, const Job& job) {
  if (!ns.capabilities) return;
  const NamespaceCapabilities& may = *ns.capabilities;
  const auto refuse = [&](std::string_view what, std::string_view name) {
    fail(Fault::invalid,
         "used {} {} is not allowed in namespace {}; `orch namespace status {}` shows what is", what,
         quote(name), quote(ns.name), ns.name);
  };
  for (const TaskGroup& group : job.groups) {
    for (const Network& network : group.networks) {
      const std::string mode = network.mode.empty() ? "host" : network.mode;
      if (!is_allowed(mode, may.enabled_network_modes, may.disabled_network_modes))
        refuse("group network mode", mode);
    }
    for (const Task& task : group.tasks) {
      if (!is_allowed(task.driver, may.enabled_drivers, may.disabled_drivers))
        refuse("task driver", task.driver);
    }
  }
}

std::optional<NodePool> find_node_pool(const State& state, std::string_view name) {
  return find(state, name, built_in_pools());
}

std::vector<NodePool> all_node_pools(const State& state) { return all(state, built_in_pools()); }

void apply_node_pool(Turn& turn, NodePool pool) {
  check_name("node pool", pool.name);
  refuse_built_in_pool(pool.name);
  refuse_block(pool.scheduler_config, "scheduler_config");
  // Nomad writes its default into every pool.
  if (const Duration ttl = std::exchange(pool.node_identity_ttl, {});
      ttl != Duration() && ttl != std::chrono::hours(24))
    fail(Fault::unsupported, "in orch a node's identity does not expire; remove node_identity_ttl");
  const std::optional<NodePool> old = find_node_pool(turn.state, pool.name);
  save(turn, std::move(pool), old);
}

void delete_node_pool(Turn& turn, std::string_view name) {
  refuse_built_in_pool(name);
  if (!find_node_pool(turn.state, name)) fail(Fault::not_found, "node pool not found");
  for (const auto& [id, entry] : turn.cluster().nodes) {
    if (entry.node->node_pool == name)
      fail(Fault::invalid, "node pool {} has nodes, such as {}; move them first", quote(name),
           quote(entry.node->name));
  }
  for (const auto& [key, entry] : turn.cluster().jobs) {
    if (entry.job && entry.job->node_pool == name && job_status(entry) != "dead") {
      fail(Fault::invalid, "node pool {} has non-terminal jobs, such as {}; stop them first", quote(name),
           quote(key.id));
    }
  }
  turn.state.erase_document(NodePool::collection, name);
}

}  // namespace orch::server
