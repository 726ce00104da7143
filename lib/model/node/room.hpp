#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "lib/model/node/capacity.hpp"

namespace orch {

// What a scan of the whole cluster reads of a node, copied from its entry. Side by side in one array these
// take a few nanoseconds each to read, where a node's entry and record take most of a microsecond.
struct NodeRoom {
  static constexpr std::int64_t no_priority = std::numeric_limits<std::int64_t>::max();

  std::uint64_t generation = 0;
  Capacity capacity{};
  Capacity held{};
  Capacity lasting{};
  std::int64_t holders = 0;
  std::int64_t ports_held = 0;
  std::int64_t lowest_priority = no_priority;
  std::int64_t max_allocs = 0;
  std::string name;

  bool operator==(const NodeRoom&) const = default;
};

}  // namespace orch
