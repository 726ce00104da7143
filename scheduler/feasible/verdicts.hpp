#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "scheduler/feasible/checker.hpp"
#include "scheduler/feasible/ports.hpp"
#include "scheduler/plan_builder.hpp"

namespace orch::scheduler {

// What a group makes of a node, whatever runs there.
struct Verdict {
  // Nodes with the same number have the same class, and fail the same tests.
  std::uint32_t number = 0;
  // The label of the first of those; empty if it fails none.
  std::string rejection;
  std::string node_class;
};

// The verdicts of all groups that have the same tests.
struct VerdictTable {
  struct Known {
    std::uint64_t generation = 0;
    const Verdict* verdict = nullptr;
    // As PortAsk::to_spare.
    std::int64_t spare_ports = 0;
  };

  std::deque<Verdict> verdicts;
  NameMap<const Verdict*> by_reasons;
  std::vector<Known> by_position;
};

// Puts a node to a group's tests, and again only when the node has changed. It lasts from one evaluation to
// the next, unless the tests read more than the node.
class Verdicts {
 public:
  Verdicts(const PlanBuilder& builder, const Job& job, const FeasibilityChecker& filter, const PortAsk& ports)
      : builder_(builder), job_(job), filter_(filter), ports_(ports) {}

  const Verdict& on(std::uint32_t position) { return *known(position).verdict; }
  // False if it would take a closer look to say.
  bool has_ports(std::uint32_t position) {
    return builder_.cluster.rooms[position].ports_held <= known(position).spare_ports;
  }

 private:
  const VerdictTable::Known& known(std::uint32_t position);
  void open_table();
  VerdictTable::Known judge(const NodeEntry& entry);

  const PlanBuilder& builder_;
  const Job& job_;
  const FeasibilityChecker& filter_;
  const PortAsk& ports_;
  std::shared_ptr<VerdictTable> table_;
  // What a client of another release makes of a job depends on all of the job, so the table does not keep it.
  std::unordered_map<std::uint32_t, VerdictTable::Known> of_other_releases_;
};

}  // namespace orch::scheduler
