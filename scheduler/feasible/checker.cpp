#include "scheduler/feasible/checker.hpp"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "lib/model/job/secrets.hpp"
#include "lib/reflect/field_set.hpp"
#include "lib/reflect/packing.hpp"
#include "scheduler/feasible/condition.hpp"
#include "scheduler/feasible/devices.hpp"
#include "scheduler/feasible/ports.hpp"
#include "scheduler/feasible/volumes.hpp"

namespace orch::scheduler {
namespace {

// A shortage is at most 1 away. Bringing a node back is a smaller change than rewriting the job.
constexpr double distance_of_idle_node = 1.5;
constexpr double distance_of_test = 2;

bool in_datacenters(const Job& job, const Node& node) {
  return std::ranges::any_of(job.datacenters,
                             [&](const std::string& glob) { return glob_matches(glob, node.datacenter); });
}

Obstacle elsewhere(const Job& job, const Node& node, Wording wording) {
  const bool by_pool = !in_pool(job, node);
  Obstacle obstacle{Obstacle::Kind::unavailable, by_pool ? "node pool" : "datacenter", distance_of_test};
  if (wording == Wording::labels) return obstacle;
  if (by_pool) {
    obstacle.detail =
        fmt::format("node pool: needs {}, is in {}", quote(job.node_pool), quote(node.node_pool));
    obstacle.remedy = fmt::format("set node_pool to {}", quote(node.node_pool));
  } else {
    obstacle.detail = fmt::format("datacenter: needs {}, is in {}", quote(join(job.datacenters, ", ")),
                                  quote(node.datacenter));
    obstacle.remedy = fmt::format("add {} to datacenters", quote(node.datacenter));
  }
  return obstacle;
}

Obstacle idle(const Node& node) {
  const auto because = [](std::string_view state, const char* remedy) {
    const std::string label = fmt::format("node is {}", state);
    return Obstacle{.kind = Obstacle::Kind::unavailable,
                    .label = label,
                    .distance = distance_of_idle_node,
                    .detail = label,
                    .remedy = remedy};
  };
  if (node.status != NodeStatus::ready) return because(name_of(node.status), "get the node's agent running");
  if (node.drain) return because("draining", "end the drain (orch node drain -disable)");
  return because("ineligible", "make the node eligible (orch node eligibility -enable)");
}

bool is_healthy(const Node& node, const std::string& driver) {
  const auto found = node.drivers.find(driver);
  return found != node.drivers.end() && found->second.detected && found->second.healthy;
}

std::string describe_missing_driver(const Node& node, const std::string& driver) {
  const auto found = node.drivers.find(driver);
  const DriverInfo info = found == node.drivers.end() ? DriverInfo{} : found->second;
  std::string text =
      fmt::format("driver {} is {}", quote(driver), info.detected ? "unhealthy" : "not detected");
  if (!info.health_description.empty()) text += fmt::format(" ({})", printable(info.health_description));
  return text;
}

bool is_unwell(const Node& node, const std::string& driver) {
  const auto found = node.drivers.find(driver);
  return found != node.drivers.end() && found->second.detected && !found->second.healthy;
}

// A driver's attributes, such as ${attr.driver.docker.version}, are there only while it is healthy.
std::string driver_named_in(std::string_view reference) {
  constexpr std::string_view prefix = "${attr.driver.";
  if (!reference.starts_with(prefix)) return {};
  reference.remove_prefix(prefix.size());
  return std::string(reference.substr(0, reference.find_first_of(".}")));
}

void describe_condition(const Condition& condition, const Node& node, Obstacle& obstacle) {
  Strings facts;
  for (const Operand* operand : {&condition.left(), &condition.right()}) {
    if (operand->is_literal()) continue;
    const std::optional<std::string> value = operand->on(node);
    if (!value) obstacle.unset_reference = operand->text();
    facts.push_back(fmt::format("{} is {}", printable(operand->text()), value ? quote(*value) : "not set"));
  }
  if (facts.empty()) facts.emplace_back("both sides are plain text (an attribute is written ${attr.NAME})");
  obstacle.detail = fmt::format("constraint {}: {}", quote(obstacle.label), join(facts, ", "));
  obstacle.remedy = fmt::format("change or remove the constraint {}", quote(obstacle.label));
}

}  // namespace

bool in_pool(const Job& job, const Node& node) {
  return job.node_pool == node.node_pool || job.node_pool == "all";
}

bool in_scope(const Job& job, const Node& node) { return in_pool(job, node) && in_datacenters(job, node); }

std::optional<Obstacle> unavailability(const Job& job, const Node& node, Wording wording) {
  if (!in_scope(job, node)) return elsewhere(job, node, wording);
  if (!node.takes_work()) return idle(node);
  return std::nullopt;
}

bool is_of_this_release(const Node& node) {
  static const std::string our_fields = field_set_of(Job::table());
  return node.job_fields.empty() || node.job_fields == our_fields;
}

bool has_volume_per_alloc(const TaskGroup& group) {
  return std::ranges::any_of(group.volumes, [](const auto& entry) { return entry.second.per_alloc; });
}

FeasibilityChecker::FeasibilityChecker(const Cluster& cluster, const Job& job, const TaskGroup& group,
                                       std::uint32_t index)
    : job_(job), group_(group) {
  test_constraints(job.constraints);
  std::set<std::string> drivers;
  for (const Task& task : group.tasks) drivers.insert(task.driver);
  for (const std::string& driver : drivers) test_driver(driver);
  test_constraints(group.constraints);
  for (const Task& task : group.tasks) test_constraints(task.constraints);
  for (const Task& task : group.tasks) {
    for (const Device& device : task.resources->devices) test_device(device);
  }
  for (const Network& network : group.networks) test_network(network);
  for (const auto& [name, volume] : group.volumes) test_volume(cluster, volume, index);
  if (std::ranges::any_of(group.tasks, [](const Task& task) { return static_cast<bool>(task.vault); })) {
    require(
        "missing vault", [](const Node& node) { return node.attributes.contains("vault.configured"); },
        "Vault is not configured",
        "add vault { enabled = true, address = ... } to the client's configuration");
  }
  for (const Task& task : group.tasks) {
    for (const Secret& secret : task.secrets) test_secret_provider(secret.provider);
  }
  test_processors(group);
}

void FeasibilityChecker::test_secret_provider(const std::string& provider) {
  const auto offered = [name = secret_provider_attribute(provider)](const Node& node) {
    return node.attributes.contains(name);
  };
  require("missing secret provider", offered, fmt::format("no secret provider {}", quote(provider)),
          "put that plugin in secrets/ of the client's common_plugin_dir, and restart the client");
}

const std::string* FeasibilityChecker::rejection(const Node& node) const {
  for (const Test& test : tests_) {
    if (!test.obstacle) {
      if (!test.passes(node)) return &test.label;
    } else if (const std::optional<Obstacle> found = test.obstacle(node)) {
      return &*labels_.insert(found->label).first;
    }
  }
  return unknown_field(node);
}

const std::string* FeasibilityChecker::unknown_field(const Node& node) const {
  if (is_of_this_release(node)) return nullptr;
  const auto [known, is_new] = unknown_fields_.try_emplace(node.job_fields);
  std::string& label = known->second;
  if (is_new) {
    Job with_this_group = job_;
    with_this_group.groups = {group_};
    const std::string field = first_field_outside(node.job_fields, with_this_group);
    if (!field.empty()) label = "client is too old for " + field;
  }
  return label.empty() ? nullptr : &label;
}

bool FeasibilityChecker::tolerates(const Node& node) const {
  return in_scope(job_, node) && unknown_field(node) == nullptr &&
         std::ranges::all_of(tests_,
                             [&](const Test& test) { return !test.binds_running || test.passes(node); });
}

void FeasibilityChecker::add_obstacles(const Node& node, Wording wording, Obstacles& obstacles) const {
  for (const Test& test : tests_) {
    if (test.obstacle) {
      if (std::optional<Obstacle> found = test.obstacle(node)) obstacles.push_back(std::move(*found));
      continue;
    }
    if (test.passes(node)) continue;
    obstacles.push_back({.kind = Obstacle::Kind::filtered,
                         .label = test.label,
                         .distance = distance_of_test,
                         .is_temporary = is_unwell(node, test.driver)});
    if (wording == Wording::full) test.put_in_words(node, obstacles.back());
  }
  if (const std::string* label = unknown_field(node)) {
    obstacles.push_back({.kind = Obstacle::Kind::filtered,
                         .label = *label,
                         .distance = distance_of_test,
                         .detail = *label,
                         .remedy = "upgrade orch on the node"});
  }
}

std::optional<std::string> FeasibilityChecker::signature() const {
  std::string packed = pack(job_.node_pool) + pack(job_.datacenters) + pack(group_.networks);
  for (const Test& test : tests_) {
    if (test.obstacle) return std::nullopt;
    pack(test.label, packed);
    pack(test.subject, packed);
  }
  return packed;
}

void FeasibilityChecker::require(std::string label, std::function<bool(const Node&)> passes,
                                 const std::string& lack, std::string remedy) {
  tests_.push_back({std::move(label), lack, std::move(passes),
                    [lack, remedy = std::move(remedy)](const Node&, Obstacle& obstacle) {
                      obstacle.detail = lack;
                      obstacle.remedy = remedy;
                    }});
}

void FeasibilityChecker::test_constraints(const std::vector<Constraint>& constraints) {
  for (const Constraint& constraint : constraints) {
    if (constraint.operand.starts_with("distinct_")) continue;
    const auto condition =
        std::make_shared<const Condition>(constraint.attribute, constraint.operand, constraint.value);
    tests_.push_back({condition->label(), pack(constraint),
                      [condition](const Node& node) { return condition->holds(node); },
                      [condition](const Node& node, Obstacle& obstacle) {
                        describe_condition(*condition, node, obstacle);
                      },
                      true, driver_named_in(constraint.attribute)});
  }
}

void FeasibilityChecker::test_driver(const std::string& driver) {
  const Strings choices = driver_choices(driver);
  const auto passes = [choices](const Node& node) {
    return std::ranges::any_of(choices, [&](const std::string& choice) { return is_healthy(node, choice); });
  };
  const auto put_in_words = [choices](const Node& node, Obstacle& obstacle) {
    Strings faults;
    for (const std::string& choice : choices) faults.push_back(describe_missing_driver(node, choice));
    obstacle.detail = join(faults, ", and ");
    obstacle.remedy = fmt::format("enable or repair the {} driver", printable(join(choices, " or ")));
  };
  tests_.push_back({"missing drivers", driver, passes, put_in_words, false, driver});
}

void FeasibilityChecker::test_device(const Device& device) {
  const auto request = std::make_shared<const DeviceRequest>(device, 0);
  tests_.push_back(
      {"missing devices", pack(device), [request](const Node& node) { return request->is_possible_on(node); },
       [request](const Node& node, Obstacle& obstacle) {
         obstacle.detail = request->describe_lack(node);
         obstacle.remedy = fmt::format("change what is asked of the device {} (or add a node that has it)",
                                       quote(request->block->name));
       }});
}

void FeasibilityChecker::test_network(const Network& network) {
  if (const std::string& mode = network.mode; !mode.empty() && mode != "host" && mode != "none") {
    const auto offered = [mode](const Node& node) {
      return std::ranges::count(node.resources.networks, mode, &NodeNetwork::mode) > 0;
    };
    require("missing network", offered, fmt::format("network mode {} is not offered", quote(mode)),
            mode == "bridge" ? "install the CNI plugins and set cni_path"
                             : "describe that network in a client's cni_config_dir, and restart the client");
  }
  for (const std::vector<Port>* ports : {&network.reserved_ports, &network.dynamic_ports}) {
    for (const Port& port : *ports) {
      const auto addressed = [name = host_network_of(port)](const Node& node) {
        return !addresses_in(node, name).empty();
      };
      if (port.host_network.empty() || port.host_network == "default") {
        require("missing network", addressed, fmt::format("no address for port {}", quote(port.label)),
                "set network_interface in the client's configuration");
      } else {
        const std::string label =
            fmt::format("missing host network {} for port {}", quote(port.host_network), quote(port.label));
        require(label, addressed, label,
                fmt::format("add host_network {} to the client's configuration", quote(port.host_network)));
      }
    }
  }
}

void FeasibilityChecker::test_volume(const Cluster& cluster, const VolumeRequest& volume,
                                     std::uint32_t index) {
  tests_.push_back({.obstacle = [&cluster, &job = job_, &volume, index](const Node& node) {
    return lack_of_volume(cluster, job, volume, index, node);
  }});
}

void FeasibilityChecker::test_processors(const TaskGroup& group) {
  require(
      "CPU fingerprint failed (set cpu_total_compute)",
      [](const Node& node) { return !node.cpu_unmeasured(); },
      "the CPU fingerprint failed, so the node does not know how much CPU it has",
      "set cpu_total_compute in the client's configuration");
  const auto any_task = [&](bool (*asks)(const Resources&)) {
    return std::ranges::any_of(group.tasks, [&](const Task& task) { return asks(*task.resources); });
  };
  if (any_task([](const Resources& asked) { return asked.cores > 0; })) {
    require(
        "missing reservable cores",
        [](const Node& node) { return !node.resources.cpu.reservable_cores.empty(); },
        "the node cannot reserve cores", "ask for cpu instead of cores");
  }
  if (any_task([](const Resources& asked) { return asked.numa && asked.numa->affinity == "require"; })) {
    require(
        "missing NUMA topology",
        [](const Node& node) { return !node.resources.processors.topology.cores.empty(); },
        "the node reports no NUMA topology", R"(set the numa affinity to "prefer")");
  }
}

}  // namespace orch::scheduler
