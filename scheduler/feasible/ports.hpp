#pragma once

#include <cstdint>
#include <vector>

#include "lib/model/alloc/allocation.hpp"
#include "scheduler/feasible/condition.hpp"
#include "scheduler/feasible/proposed_usage.hpp"

// Finds free ports for a group on a node.
namespace orch::scheduler {

Operand host_network_of(const Port& port);
std::vector<const NodeAddress*> addresses_in(const Node& node, const Operand& host_network);

// The ports that a group asks for.
class PortAsk {
 public:
  explicit PortAsk(const TaskGroup& group);

  bool empty() const { return wanted_.empty(); }
  // With no more than so many ports held there, it is sure of its own. Negative if it never is.
  std::int64_t to_spare(const Node& node) const;
  // Grants them all, or returns the first that cannot be had. Without `random`, the choice is arbitrary.
  const Port* assign(const Node& node, const ProposedUsage& usage, Random* random,
                     std::vector<PortGrant>& granted) const;

 private:
  struct Wanted {
    const Port* port;
    Operand host_network;
  };

  // Static ports first, so that no dynamic one takes their numbers.
  std::vector<Wanted> wanted_;
};

}  // namespace orch::scheduler
