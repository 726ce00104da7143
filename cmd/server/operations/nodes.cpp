#include "cmd/server/operations/nodes.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "cmd/server/files/stage_outputs.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "cmd/server/operations/services.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/reflect/record.hpp"

namespace orch::server {
namespace {

void set_status(Node& node, NodeStatus status, std::string event, Time now) {
  node.status = status;
  node.status_updated_at = std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count();
  add_event(node, "Cluster", std::move(event), now);
}

void note_driver_changes(const Node& before, Node& after, Time now) {
  for (const auto& [name, driver] : after.drivers) {
    const auto known = before.drivers.find(name);
    if (driver.healthy != (known != before.drivers.end() && known->second.healthy)) {
      const std::string health = driver.healthy ? "healthy" : "unhealthy: " + driver.health_description;
      add_event(after, "Driver", fmt::format("{} is {}", name, health), now, {{"driver", name}});
    }
  }
}

void note_device_changes(const Node& before, Node& after, Time now) {
  std::set<std::string_view> unhealthy;
  for (const DeviceGroup& group : before.resources.devices) {
    for (const DeviceInstance& instance : group.instances) {
      if (!instance.healthy) unhealthy.insert(instance.id);
    }
  }
  for (const DeviceGroup& group : after.resources.devices) {
    for (const DeviceInstance& instance : group.instances) {
      if (instance.healthy != unhealthy.contains(instance.id)) continue;
      const std::string health = instance.healthy ? "healthy" : "unhealthy: " + instance.health_description;
      add_event(after, "Device", fmt::format("{} is {}", instance.id, health), now,
                {{"device", group.full_name()}});
    }
  }
}

bool outlasts_disconnection(const AllocPtr& alloc) {
  const Box<DisconnectStrategy>& disconnect = alloc->group().disconnect;
  return !alloc->terminal() && disconnect && disconnect->lost_after > 0s;
}

// Those of one turn are mostly alike, so it is shared with the last if it can be.
Box<DeploymentStatus> verdict_of(const Turn& turn, bool is_healthy, bool is_canary) {
  const DeploymentStatus verdict{is_healthy, turn.now, is_canary, turn.state.next_index()};
  const std::vector<Change>& changed = turn.state.unsealed();
  if (changed.empty() || changed.back().kind != RecordKind::alloc) return verdict;
  const Box<DeploymentStatus>& last = changed.back().subject<Allocation>().deployment_status;
  return last && *last == verdict ? last : verdict;
}

}  // namespace

const NodeEntry& require_node(const State& state, Id id) {
  const NodeEntry* entry = state.cluster().find_node(id);
  if (entry == nullptr) fail(Fault::not_found, "node not found");
  return *entry;
}

const NodeEntry& authenticate_node(const State& state, Id id, std::string_view secret_hash) {
  const NodeEntry& entry = require_node(state, id);
  if (entry.node->secret_hash != secret_hash) {
    fail(Fault::denied,
         "node {} is registered with another secret; if this machine is a copy of another, remove the client "
         "directory in its data_dir",
         id.short_str());
  }
  return entry;
}

void register_node(Turn& turn, Node node, const std::string& secret_hash) {
  clear_server_owned(node);
  const NodePtr known = turn.state.node(node.id);
  if (known) authenticate_node(turn.state, node.id, secret_hash);
  if (node.node_pool == "all")
    fail(Fault::invalid, R"(a node cannot be in the node pool "all"; choose another node_pool)");
  if (!find_node_pool(turn.state, node.node_pool)) apply_node_pool(turn, {.name = node.node_pool});
  if (!known) {
    node.secret_hash = secret_hash;
    set_status(node, NodeStatus::ready, "Node registered", turn.now);
    turn.state.put(std::move(node));
    return;
  }
  if (changes(*known, node) == 0) return mark_heard_from(turn, node.id);

  for (const Field& field : Node::table().fields()) {
    if (field.is(flag::server_owned)) unpack(pack(View(*known).member(field)), Ref(node).edit_member(field));
  }
  if (node.status != NodeStatus::ready) set_status(node, NodeStatus::ready, "Node re-registered", turn.now);
  note_driver_changes(*known, node, turn.now);
  note_device_changes(*known, node, turn.now);
  // The record that was at fault has been replaced, so the node gets another chance.
  if (!node.status_description.empty()) {
    node.status_description.clear();
    if (!node.drain) node.eligibility = Eligibility::eligible;
  }
  turn.state.put(std::move(node));
}

void mark_heard_from(Turn& turn, Id id) {
  const Node& known = *require_node(turn.state, id).node;
  if (known.status == NodeStatus::ready) return;
  Node node = known;
  set_status(node, NodeStatus::ready, "Node reregistered by heartbeat", turn.now);
  log::info("server", "node {} ({}) is back", quote(node.name), id.short_str());
  turn.state.put(std::move(node));
}

void mark_silent(Turn& turn, Id id) {
  const NodeEntry* entry = turn.cluster().find_node(id);
  if (entry == nullptr) return;
  const bool may_return = std::any_of(entry->allocs.begin(), entry->allocs.end(), outlasts_disconnection);
  Node node = *entry->node;
  set_status(node, may_return ? NodeStatus::disconnected : NodeStatus::down, "Node heartbeat missed",
             turn.now);
  log::warn("server", "node {} ({}) missed its heartbeat and is {}", quote(node.name), id.short_str(),
            name_of(node.status));
  turn.state.put(std::move(node));
}

Time give_up_on_disconnected(Turn& turn, const NodeEntry& entry) {
  if (entry.node->status != NodeStatus::disconnected ||
      std::any_of(entry.allocs.begin(), entry.allocs.end(), outlasts_disconnection)) {
    return never;
  }
  Node node = *entry.node;
  set_status(node, NodeStatus::down, "Node did not reconnect in time", turn.now);
  turn.state.put(std::move(node));
  return never;
}

void set_eligibility(Turn& turn, Id id, Eligibility eligibility) {
  Node node = *require_node(turn.state, id).node;
  if (node.drain && eligibility == Eligibility::eligible) {
    fail(Fault::invalid,
         "can not set node's scheduling eligibility to eligible while it is draining; disable the drain "
         "first");
  }
  if (node.eligibility == eligibility) return;
  node.eligibility = eligibility;
  node.status_description.clear();
  add_event(node, "Cluster", fmt::format("Node marked as {} for scheduling", name_of(eligibility)), turn.now);
  turn.state.put(std::move(node));
}

bool set_node_aside(Turn& turn, Id id, std::string_view cause) {
  const NodePtr known = turn.state.node(id);
  if (!known || known->eligibility == Eligibility::ineligible) return false;
  Node node = *known;
  node.eligibility = Eligibility::ineligible;
  node.status_description = fmt::format("Set aside, since its record made scheduling fail: {}", cause);
  add_event(node, "Scheduler", node.status_description, turn.now);
  log::error("scheduler", "node {} ({}): {}", quote(node.name), id.short_str(), node.status_description);
  turn.state.put(std::move(node));
  return true;
}

void record_report(Turn& turn, Id node_id, AllocReport report) {
  const AllocPtr known = turn.state.alloc(report.id);
  if (!known || known->node_id != node_id) return;
  if (!report.output_ends.empty())
    turn.state.pass_to_history(report.id, std::exchange(report.output_ends, {}));
  const bool settles_status = !known->client_terminal() && known->client != report.status;
  const bool is_verdict =
      report.healthy && !known->healthy() && report.health_deployment == known->deployment_id;
  retag_if_promoted(*known, report);
  const Packed<AllocReport> packed = report;
  if (!settles_status && !is_verdict && packed == known->report) return;
  // A report that overtook a later one must not bring ended tasks back to life.
  if (known->has_reported_end() && !is_terminal(report.status)) return;

  const auto alloc = new_allocation(*known);
  if (settles_status) alloc->client = report.status;
  if (is_verdict) alloc->deployment_status = verdict_of(turn, *report.healthy, known->is_canary());
  alloc->report = packed;
  turn.state.put(alloc);
  if (settles_status) record_outputs(turn, *alloc);
}

}  // namespace orch::server
