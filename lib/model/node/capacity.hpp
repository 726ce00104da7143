#pragma once

#include <algorithm>
#include <cstdint>

#include "lib/model/node/node.hpp"

namespace orch {

// What a node has for allocations: all, less what is reserved for the host.
struct Capacity {
  std::int64_t cpu;
  std::int64_t memory_mb;
  std::int64_t disk_mb;

  bool operator==(const Capacity&) const = default;
};

inline std::int64_t mhz_of_a_core(const Node& node) {
  return node.resources.cpu.mhz / std::max<std::int64_t>(node.resources.cpu.total_cores, 1);
}

inline Capacity capacity_of(const Node& node) {
  const ReservedResources& reserved = node.reserved;
  const std::int64_t host_mhz =
      std::max(reserved.cpu.mhz, std::ssize(reserved.cpu.cores) * mhz_of_a_core(node));
  return {node.resources.cpu.mhz - host_mhz, node.resources.memory.mb - reserved.memory.mb,
          node.resources.disk.mb - reserved.disk.mb};
}

}  // namespace orch
