#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/rank/node_scorer.hpp"

namespace orch::scheduler {

// Numbers the values that nodes have for one attribute, and reads a node again only when it has changed.
class AttributeValues {
 public:
  // 0 for a node without it.
  std::uint32_t number_of(const Operand& attribute, const Cluster& cluster, std::uint32_t position);
  // Above every number that it has given.
  std::size_t size() const { return numbers_.size() + 1; }

 private:
  struct Known {
    std::uint64_t generation = 0;
    std::uint32_t number = 0;
  };

  NameMap<std::uint32_t> numbers_;
  std::vector<Known> by_position_;
};

// Nodes, split by all that a group's spreads and affinities read. Those of one class that have none of the
// job differ only in how well the allocation fits, which costs a fraction of a whole score to work out.
class NodeClasses {
 public:
  // Nothing if there would be too many to gain by. Among equals, the nodes from `start` on come first.
  static std::optional<NodeClasses> of(const NodeScorer& scorer, std::span<const std::uint32_t> positions,
                                       std::size_t start);

  std::size_t size() const { return classes_.size(); }
  std::optional<std::size_t> class_of(const NodeEntry& node) const;
  // The position of the best fit that has not been taken yet.
  std::optional<std::uint32_t> take(std::size_t node_class);

 private:
  struct Member {
    double fit;
    std::uint32_t order;
    std::uint32_t position;

    bool operator<(const Member& other) const {
      return fit != other.fit ? fit < other.fit : order > other.order;
    }
  };

  // Each is a heap.
  std::vector<std::vector<Member>> classes_;
  std::vector<std::uint32_t> class_by_position_;
};

}  // namespace orch::scheduler
