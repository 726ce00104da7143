#include "scheduler/rank/node_classes.hpp"

#include <algorithm>
#include <limits>

#include "scheduler/cache.hpp"

namespace orch::scheduler {
namespace {

constexpr std::uint32_t no_class = std::numeric_limits<std::uint32_t>::max();
constexpr std::size_t most_attributes_kept = 256;
// How many pairs of a class and a value there may be for each node.
constexpr std::size_t most_pairs_a_node = 8;

// Splits each class by one more attribute. Returns how many there are then; nothing if too many.
std::optional<std::size_t> split_classes(std::vector<std::uint32_t>& classes, std::size_t count,
                                         const Cluster& cluster, std::span<const std::uint32_t> nodes,
                                         const Operand& attribute, AttributeValues& values) {
  std::vector<std::uint32_t> numbers(nodes.size());
  for (std::size_t at = 0; at < nodes.size(); ++at)
    numbers[at] = values.number_of(attribute, cluster, nodes[at]);
  if (count * values.size() > most_pairs_a_node * nodes.size()) return std::nullopt;
  std::vector<std::uint32_t> class_of_pair(count * values.size(), no_class);
  std::uint32_t found = 0;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    std::uint32_t& split = class_of_pair[classes[at] * values.size() + numbers[at]];
    if (split == no_class) split = found++;
    classes[at] = split;
  }
  return found;
}

double fit_on(const NodeScorer& scorer, std::uint32_t position) {
  const Cluster& cluster = scorer.builder.cluster;
  const NodeRoom& room = cluster.rooms[position];
  if (!scorer.ask.may_fit(room.capacity, room.held)) return -1;
  return fit_score(room.capacity, room.held.cpu + scorer.ask.cpu_on(*cluster.node_list[position]),
                   room.held.memory_mb + scorer.ask.memory_mb(), scorer.packs);
}

}  // namespace

std::uint32_t AttributeValues::number_of(const Operand& attribute, const Cluster& cluster,
                                         std::uint32_t position) {
  if (position >= by_position_.size()) by_position_.resize(cluster.rooms.size());
  Known& known = by_position_[position];
  if (const std::uint64_t generation = cluster.rooms[position].generation; known.generation != generation) {
    const std::optional<std::string> value = attribute.on(*cluster.node_list[position]->node);
    known = {generation, value ? numbers_.try_emplace(*value, size()).first->second : 0};
  }
  return known.number;
}

std::optional<NodeClasses> NodeClasses::of(const NodeScorer& scorer, std::span<const std::uint32_t> positions,
                                           std::size_t start) {
  // These depend on which of a node's devices are free.
  if (scorer.ask.devices().has_affinities()) return std::nullopt;
  const std::size_t cluster_size = scorer.builder.cluster.node_list.size();
  NameMap<AttributeValues> for_a_dry_run;
  Cache* cache = scorer.builder.context.cache;
  NameMap<AttributeValues>& attributes = cache != nullptr ? cache->contents().attributes : for_a_dry_run;
  if (attributes.size() > most_attributes_kept) attributes.clear();

  std::vector<std::uint32_t> classes(positions.size());
  std::optional<std::size_t> count = 1;
  for (const Operand* attribute : scorer.attributes()) {
    AttributeValues& values = attributes[attribute->text()];
    // Most of these are values that no node has any more.
    if (values.size() > 2 * cluster_size) values = {};
    count = split_classes(classes, *count, scorer.builder.cluster, positions, *attribute, values);
    if (!count) return std::nullopt;
  }

  NodeClasses all;
  all.classes_.resize(*count);
  for (std::vector<Member>& members : all.classes_) members.reserve(positions.size() / *count + 1);
  all.class_by_position_.assign(cluster_size, no_class);
  for (std::size_t at = 0; at < positions.size(); ++at) {
    const auto order = static_cast<std::uint32_t>(at >= start ? at - start : at + positions.size() - start);
    all.classes_[classes[at]].push_back({fit_on(scorer, positions[at]), order, positions[at]});
    all.class_by_position_[positions[at]] = classes[at];
  }
  for (std::vector<Member>& members : all.classes_) std::make_heap(members.begin(), members.end());
  return all;
}

std::optional<std::size_t> NodeClasses::class_of(const NodeEntry& node) const {
  const std::uint32_t found = class_by_position_[node.position];
  return found == no_class ? std::nullopt : std::optional<std::size_t>(found);
}

std::optional<std::uint32_t> NodeClasses::take(std::size_t node_class) {
  std::vector<Member>& members = classes_[node_class];
  if (members.empty()) return std::nullopt;
  std::pop_heap(members.begin(), members.end());
  const std::uint32_t position = members.back().position;
  members.pop_back();
  return position;
}

}  // namespace orch::scheduler
