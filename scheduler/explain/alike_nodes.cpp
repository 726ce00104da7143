#include "scheduler/explain/alike_nodes.hpp"

#include <cstddef>
#include <optional>

namespace orch::scheduler {
namespace {

// One for each resource that may be the first to lack, and one for none.
constexpr std::size_t first_lacks = counted_resources.size() + 1;

struct NodeSet {
  std::uint32_t nearest = 0;
  double missing = 0;
  std::int64_t count = 0;
};

}  // namespace

std::vector<AlikeNodes> find_alike_nodes(NodeScorer& scorer) {
  const Cluster& cluster = scorer.builder.cluster;
  const bool room_tells_all =
      scorer.group.volumes.empty() && !has_distinct_constraint(scorer.job, scorer.group);
  std::vector<bool> is_held(cluster.rooms.size());
  for (const auto& [key, hold] : cluster.all<Hold>()) mark_held_nodes(cluster, hold, is_held);
  std::vector<AlikeNodes> found;
  std::vector<NodeSet> sets;
  for (std::uint32_t position = 0; position < cluster.rooms.size(); ++position) {
    const NodeRoom& room = cluster.rooms[position];
    const NodeEntry* node = cluster.node_list[position];
    const std::optional<Shortfall> lack = room_tells_all ? scorer.shortfall_at(position) : std::nullopt;
    if (!lack || (lack->missing == 0 && is_held[position]) || !scorer.builder.added_on(*node).empty()) {
      found.push_back({node, 1});
      continue;
    }
    const std::size_t kind = scorer.verdicts.on(position).number * first_lacks + lack->first;
    const std::size_t number = 2 * kind + (scorer.ask.may_fit(room.capacity, {}) ? 1 : 0);
    if (number >= sets.size()) sets.resize(number + 1);
    NodeSet& set = sets[number];
    if (set.count++ == 0 || lack->missing < set.missing ||
        (lack->missing == set.missing && room.name < cluster.rooms[set.nearest].name)) {
      set.nearest = position;
      set.missing = lack->missing;
    }
  }
  for (const NodeSet& set : sets) {
    if (set.count > 0) found.push_back({cluster.node_list[set.nearest], set.count});
  }
  return found;
}

}  // namespace orch::scheduler
