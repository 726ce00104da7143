#pragma once

#include <cstdint>
#include <vector>

#include "lib/model/allocation.hpp"
#include "lib/model/capacity.hpp"
#include "lib/model/scheduler_config.hpp"
#include "scheduler/load.hpp"
#include "scheduler/ports.hpp"

namespace orch::scheduler {

enum class Dimension : std::uint8_t { port, cores, numa_cores, cpu, memory, disk, allocations };

struct Shortage {
  Dimension dimension;
  std::int64_t needed = 0;
  std::int64_t free = 0;
  const Port* port = nullptr;
};

// What one allocation of a group needs.
class Demand {
 public:
  Demand(const TaskGroup& group, const SchedulerConfig& config);

  // Empty if it fits.
  std::vector<Shortage> shortages(const Node& node, const Load& load) const;
  bool fits(const Node& node, const Load& load) const { return shortages(node, load).empty(); }
  // It must fit.
  Box<Grant> grant(const Node& node, const Load& load, Random& random) const;

  // Whole cores count at the node's speed.
  std::int64_t cpu_on(const Node& node) const;
  std::int64_t memory_mb() const { return plain_->memory_mb; }

 private:
  std::vector<TaskGrant> task_grants_on(const Node& node) const;
  void assign_cores(const Node& node, const Load& load, std::vector<TaskGrant>& tasks,
                    std::vector<Shortage>& shortages) const;

  const TaskGroup& group_;
  PortDemand ports_;
  std::int64_t cores_ = 0;
  // The whole grant of a group without ports or cores, which its allocations share.
  Box<Grant> plain_;
};

}  // namespace orch::scheduler
