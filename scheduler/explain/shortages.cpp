#include "scheduler/explain/shortages.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace orch::scheduler {
namespace {

std::vector<const DeviceInstance*> instances_for(const DeviceRequest& request, const Node& node) {
  std::vector<const DeviceInstance*> instances;
  for (const DeviceGroup& group : node.resources.devices)
    std::ranges::copy(request.suitable(node, group), std::back_inserter(instances));
  return instances;
}

std::int64_t share_of_devices(const DeviceRequest& request, const Grant& grant, const Node& node) {
  std::int64_t share = 0;
  Ledger alone;
  alone.hold(grant);
  for (const DeviceGroup& group : node.resources.devices) {
    for (const DeviceInstance* instance : request.suitable(node, group)) {
      const DeviceUse use = alone.device_use(instance->id);
      if (use.is_free()) continue;
      share += request.block->memory_mb == 0 ? 1 : use.shared_mb + use.owners * group.memory_mb();
    }
  }
  return share;
}

std::int64_t share_in(const Shortage& shortage, const Grant& grant, const Node& node) {
  if (shortage.device != nullptr) return share_of_devices(*shortage.device, grant, node);
  if (shortage.resource->held != nullptr) return grant.*shortage.resource->held;
  if (shortage.resource == &limit::allocations) return 1;
  if (shortage.port != nullptr) {
    return std::ranges::count_if(grant.ports, [&](const PortGrant& port) {
      return shortage.port->value == 0 || port.value == shortage.port->value;
    });
  }
  std::int64_t cores = 0;
  for (const TaskGrant& task : grant.tasks) cores += std::ssize(task.cores);
  return cores;
}

// Largest first.
std::vector<std::pair<std::string, std::int64_t>> holders_of(const Shortage& shortage,
                                                             const PlanBuilder& builder,
                                                             const NodeEntry& node) {
  NameMap<std::int64_t> shares;
  const auto count = [&](const Allocation& alloc) {
    const std::int64_t share =
        alloc.client_terminal() || builder.is_handed_over(alloc) || builder.is_victim_on(node, alloc)
            ? 0
            : share_in(shortage, *alloc.grant, *node.node);
    if (share > 0)
      shares[alloc.job->ns == builder.entry.key.ns ? printable(alloc.job->id) : "another namespace"] += share;
  };
  for (const AllocPtr& alloc : node.allocs) count(*alloc);
  for (const Allocation* alloc : builder.added_on(node)) count(*alloc);
  std::vector<std::pair<std::string, std::int64_t>> holders(shares.begin(), shares.end());
  std::ranges::stable_sort(holders, std::greater(), [](const auto& holder) { return holder.second; });
  return holders;
}

// Whether the others hold as much as is missing.
bool can_be_freed(const Shortage& shortage, const PlanBuilder& builder, const NodeEntry& node) {
  std::int64_t held = 0;
  for (const auto& [name, share] : holders_of(shortage, builder, node)) held += share;
  return held >= shortage.needed - shortage.free;
}

// " (hog holds 700 MB, web holds 20 MB)"
std::string who_holds(const Shortage& shortage, const PlanBuilder& builder, const NodeEntry& node) {
  constexpr std::size_t most_named = 3;
  const auto holders = holders_of(shortage, builder, node);
  Strings parts;
  for (const auto& [name, share] : holders) {
    if (parts.size() == most_named) {
      parts.push_back("and " + counted(std::ssize(holders) - std::ssize(parts), "more job"));
      break;
    }
    parts.push_back(fmt::format("{} holds {}{}", name, share, shortage.resource->unit));
  }
  return parts.empty() ? "" : fmt::format(" ({})", join(parts, ", "));
}

void describe_port(const Shortage& shortage, const PlanBuilder& builder, const NodeEntry& node,
                   Obstacle& obstacle) {
  const Port& port = *shortage.port;
  if (port.value == 0) {
    const NodeResources& resources = node.node->resources;
    obstacle.detail =
        fmt::format("port {}: none is free from {} to {}{}", quote(port.label), resources.min_dynamic_port,
                    resources.max_dynamic_port, who_holds(shortage, builder, node));
    obstacle.remedy = "widen min_dynamic_port and max_dynamic_port";
    return;
  }
  const auto holders = holders_of(shortage, builder, node);
  obstacle.detail = fmt::format("port {}: needs {}, which {}", quote(port.label), port.value,
                                holders.empty() ? "is reserved" : holders.front().first + " holds");
  obstacle.remedy = fmt::format("give port {} another number or make it dynamic", quote(port.label));
}

void describe_devices(const Shortage& shortage, const PlanBuilder& builder, const NodeEntry& node,
                      Obstacle& obstacle) {
  const std::string name = quote(shortage.device->block->name);
  const std::string_view unit = shortage.resource->unit;
  const std::string holders = who_holds(shortage, builder, node);
  obstacle.detail = fmt::format("device {0}: needs {1}{3}, {2}{3} free{4}", name, shortage.needed,
                                shortage.free, unit, holders);
  const bool is_held = can_be_freed(shortage, builder, node);
  obstacle.remedy = fmt::format("{} {}{} of the device {}", is_held ? "free" : "add",
                                shortage.needed - shortage.free, unit, name);
  for (const DeviceInstance* instance : instances_for(*shortage.device, *node.node)) {
    if (instance->healthy) continue;
    obstacle.detail += fmt::format(", {} is unhealthy ({})", printable(instance->id),
                                   printable(instance->health_description));
    if (!is_held) obstacle.remedy = fmt::format("repair the device {}", printable(instance->id));
  }
}

std::string remedy_of(const Shortage& shortage, bool is_held) {
  if (shortage.resource == &limit::allocations) return "raise node_max_allocs";
  const Resource& resource = *shortage.resource;
  const std::int64_t lacking = shortage.needed - shortage.free;
  std::string supply =
      fmt::format("{} {}", is_held ? "free" : "add",
                  resource.unit.empty() ? counted(lacking, "core")
                                        : fmt::format("{}{} of {}", lacking, resource.unit, resource.name));
  if (shortage.free == 0) return supply;
  return fmt::format("lower {} from {} to {}{} (or {})", resource.setting, shortage.needed, shortage.free,
                     resource.unit, supply);
}

}  // namespace

std::string label_of(const Shortage& shortage) {
  if (shortage.device != nullptr) return "devices: no devices match request";
  if (shortage.port == nullptr) return std::string(shortage.resource->name);
  if (shortage.port->value == 0) return "network: dynamic port selection failed";
  return fmt::format("network: reserved port collision {}={}", shortage.port->label, shortage.port->value);
}

Obstacle obstacle_of(const Shortage& shortage, const PlanBuilder& builder, const NodeEntry& node,
                     Wording wording) {
  Obstacle obstacle{Obstacle::Kind::exhausted, label_of(shortage), shortage.missing_part()};
  if (wording == Wording::labels) return obstacle;
  if (shortage.port != nullptr) {
    describe_port(shortage, builder, node, obstacle);
    return obstacle;
  }
  if (shortage.device != nullptr) {
    describe_devices(shortage, builder, node, obstacle);
    return obstacle;
  }
  const std::string holders = who_holds(shortage, builder, node);
  obstacle.detail = fmt::format("{0}: needs {1}{3}, {2}{3} free{4}", obstacle.label, shortage.needed,
                                shortage.free, shortage.resource->unit, holders);
  obstacle.remedy = remedy_of(shortage, can_be_freed(shortage, builder, node));
  return obstacle;
}

}  // namespace orch::scheduler
