#include "scheduler/feasible/ports.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace orch::scheduler {
namespace {

// As parse_ranges, without spelling a wide range out.
bool in_ranges(std::string_view ranges, std::int64_t port) {
  return !ranges.empty() && std::ranges::any_of(split(ranges, ','), [&](std::string_view range) {
    const std::vector<std::string_view> ends = split(range, '-');
    return parse_integer(trim(ends.front())) <= port && port <= parse_integer(trim(ends.back()));
  });
}

// A number that is in two of them counts twice.
std::int64_t count_in_ranges(std::string_view ranges) {
  std::int64_t count = 0;
  if (ranges.empty()) return count;
  for (const std::string_view range : split(ranges, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    count += parse_integer(trim(ends.back())).value_or(0) - parse_integer(trim(ends.front())).value_or(0) + 1;
  }
  return count;
}

std::optional<std::uint16_t> free_number(const Port& port, const Node& node, const NodeAddress& address,
                                         const ProposedUsage& usage, const std::vector<PortGrant>& granted,
                                         std::uint64_t start) {
  const auto is_free = [&](std::uint16_t number) {
    const auto same = [&](const PortGrant& other) {
      return other.value == number && other.host_ip == address.address;
    };
    return !usage.holds_port(address.address, number) && std::ranges::none_of(granted, same) &&
           !in_ranges(node.reserved.networks.ports, number) && !in_ranges(address.reserved_ports, number);
  };
  if (port.value > 0) {
    const auto number = static_cast<std::uint16_t>(port.value);
    return port.ignore_collision || is_free(number) ? std::optional(number) : std::nullopt;
  }
  const std::uint64_t lowest = node.resources.min_dynamic_port;
  const std::uint64_t count = node.resources.max_dynamic_port - lowest + 1;
  for (std::uint64_t step = 0; step < count; ++step) {
    const auto number = static_cast<std::uint16_t>(lowest + (start % count + step) % count);
    if (is_free(number)) return number;
  }
  return std::nullopt;
}

}  // namespace

Operand host_network_of(const Port& port) {
  return Operand(port.host_network.empty() ? "default" : port.host_network);
}

std::vector<const NodeAddress*> addresses_in(const Node& node, const Operand& host_network) {
  const std::optional<std::string> name = host_network.on(node);
  std::vector<const NodeAddress*> addresses;
  for (const NodeNetwork& network : node.resources.networks) {
    for (const NodeAddress& address : network.addresses) {
      if (address.alias == name) addresses.push_back(&address);
    }
  }
  return addresses;
}

PortAsk::PortAsk(const TaskGroup& group) {
  for (const Network& network : group.networks) {
    for (const std::vector<Port>* ports : {&network.reserved_ports, &network.dynamic_ports}) {
      for (const Port& port : *ports) wanted_.push_back({&port, host_network_of(port)});
    }
  }
  std::ranges::stable_partition(wanted_, [](const Wanted& wanted) { return wanted.port->value > 0; });
}

std::int64_t PortAsk::to_spare(const Node& node) const {
  if (wanted_.empty()) return std::numeric_limits<std::int64_t>::max();
  if (wanted_.front().port->value > 0) return -1;
  std::int64_t spare = static_cast<std::int64_t>(node.resources.max_dynamic_port) -
                       node.resources.min_dynamic_port + 1 - count_in_ranges(node.reserved.networks.ports);
  for (const NodeNetwork& network : node.resources.networks) {
    for (const NodeAddress& address : network.addresses) spare -= count_in_ranges(address.reserved_ports);
  }
  return spare - std::ssize(wanted_);
}

const Port* PortAsk::assign(const Node& node, const ProposedUsage& usage, Random* random,
                            std::vector<PortGrant>& granted) const {
  for (const auto& [port, host_network] : wanted_) {
    // Only the first address of a host network is used: a task that listens on all of them would
    // collide with one that was given the same number on another.
    const std::vector<const NodeAddress*> addresses = addresses_in(node, host_network);
    if (addresses.empty()) continue;  // The filter names that lack.
    const std::optional<std::uint16_t> number =
        free_number(*port, node, *addresses.front(), usage, granted, random != nullptr ? random->next() : 0);
    if (!number) return port;
    granted.push_back({port->label, *number, static_cast<int>(port->to), addresses.front()->address,
                       port->ignore_collision});
  }
  return nullptr;
}

}  // namespace orch::scheduler
