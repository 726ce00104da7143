#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "lib/model/alloc/allocation.hpp"
#include "lib/model/cluster.hpp"
#include "lib/model/node/resources.hpp"
#include "lib/model/node/room.hpp"
#include "lib/model/queue/amounts.hpp"
#include "lib/model/scheduling/scheduler_config.hpp"
#include "scheduler/feasible/devices.hpp"
#include "scheduler/feasible/ports.hpp"
#include "scheduler/feasible/proposed_usage.hpp"

namespace orch::scheduler {

// What a node can run out of besides the counted resources.
namespace limit {
inline constexpr Resource ports{"port"};
inline constexpr Resource cores{"cores", "", "cores"};
inline constexpr Resource numa_cores{"cores in one NUMA node", "", "cores"};
inline constexpr Resource devices{"devices", "", "count"};
inline constexpr Resource device_memory{"device memory", " MB", "memory"};
inline constexpr Resource allocations{"max allocation exceeded"};
}  // namespace limit

struct Shortage {
  const Resource* resource;
  std::int64_t needed = 0;
  std::int64_t free = 0;
  const Port* port = nullptr;
  const DeviceRequest* device = nullptr;

  double missing_part() const {
    return static_cast<double>(needed - free) / static_cast<double>(std::max<std::int64_t>(needed, 1));
  }
};

// What a node lacks of the counted resources.
struct Shortfall {
  // A place in `counted_resources`, or its size if nothing is lacking.
  std::size_t first = counted_resources.size();
  // The sum of Shortage::missing_part.
  double missing = 0;
};

// What one allocation of a group needs.
class ResourceAsk {
 public:
  ResourceAsk(const TaskGroup& group, const SchedulerConfig& config);

  // Empty if it fits.
  std::vector<Shortage> shortages(const Node& node, const ProposedUsage& usage) const;
  bool fits(const Node& node, const ProposedUsage& usage) const { return shortages(node, usage).empty(); }
  // A quick test, which may err towards yes.
  bool may_fit(const Capacity& node, const Capacity& held) const;
  // All that `shortages` would find, but for ports. Nothing if the room does not tell.
  std::optional<Shortfall> shortfall(const NodeRoom& room) const;
  // It takes the same amounts on every node.
  bool is_uniform() const { return cores_ == 0 && devices_.empty(); }
  // With nothing else there, and every device healthy.
  bool could_ever_fit(const Node& node) const;
  // It must fit.
  Box<Grant> grant(const Node& node, const ProposedUsage& usage, Random& random) const;

  // Whole cores count at the node's speed.
  std::int64_t cpu_on(const Node& node) const;
  // The same, but it reads the entry only if it must.
  std::int64_t cpu_on(const NodeEntry& node) const { return cores_ == 0 ? plain_->cpu : cpu_on(*node.node); }
  std::int64_t memory_mb() const { return plain_->memory_mb; }
  // What it takes on any node. A part of a device's name that it leaves open is "?".
  Amounts least_amounts() const;
  const PortAsk& ports() const { return ports_; }
  const DeviceAsk& devices() const { return devices_; }

 private:
  std::vector<TaskGrant> task_grants_on(const Node& node) const;
  void assign_cores(const Node& node, const ProposedUsage& usage, std::vector<TaskGrant>& tasks,
                    std::vector<Shortage>& shortages) const;

  const TaskGroup& group_;
  PortAsk ports_;
  DeviceAsk devices_;
  std::int64_t cores_ = 0;
  // The whole grant of a group without ports, cores or devices, which its allocations share.
  Box<Grant> plain_;
};

}  // namespace orch::scheduler
