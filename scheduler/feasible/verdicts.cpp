#include "scheduler/feasible/verdicts.hpp"

#include <optional>
#include <utility>

#include "lib/reflect/packing.hpp"
#include "scheduler/cache.hpp"
#include "scheduler/feasible/ready_nodes.hpp"

namespace orch::scheduler {
namespace {

constexpr std::size_t most_tables_kept = 32;

}  // namespace

const VerdictTable::Known& Verdicts::known(std::uint32_t position) {
  if (!table_) open_table();
  const std::uint64_t generation = builder_.cluster.rooms[position].generation;
  VerdictTable::Known& shared = table_->by_position[position];
  if (shared.generation == generation) return shared;
  const NodeEntry& node = *builder_.cluster.node_list[position];
  VerdictTable::Known& known = is_of_this_release(*node.node) ? shared : of_other_releases_[position];
  if (known.generation != generation) known = examining(node, [&] { return judge(node); });
  return known;
}

void Verdicts::open_table() {
  NameMap<std::shared_ptr<VerdictTable>> for_this_plan;
  Cache* cache = builder_.context.cache;
  const std::optional<std::string> signature = filter_.signature();
  auto& tables = cache != nullptr && signature ? cache->contents().verdicts : for_this_plan;
  if (tables.size() > most_tables_kept) tables.clear();
  std::shared_ptr<VerdictTable>& table = tables[signature.value_or("")];
  const std::size_t nodes = builder_.cluster.node_list.size();
  // Most of so many are verdicts on nodes that have gone.
  if (!table || table->verdicts.size() > 2 * nodes) table = std::make_shared<VerdictTable>();
  table->by_position.resize(nodes);
  table_ = table;
}

VerdictTable::Known Verdicts::judge(const NodeEntry& entry) {
  const Node& node = *entry.node;
  Obstacles obstacles;
  if (std::optional<Obstacle> absence = unavailability(job_, node, Wording::labels))
    obstacles.push_back(std::move(*absence));
  if (!node.is_set_aside()) filter_.add_obstacles(node, Wording::labels, obstacles);

  std::string reasons = pack(node.node_class) + pack(node.is_set_aside());
  for (const Obstacle& obstacle : obstacles) reasons += pack(obstacle.label) + pack(obstacle.is_temporary);
  const Verdict*& verdict = table_->by_reasons[reasons];
  if (verdict == nullptr) {
    verdict = &table_->verdicts.emplace_back(Verdict{static_cast<std::uint32_t>(table_->verdicts.size()),
                                                     obstacles.empty() ? "" : obstacles.front().label,
                                                     node.node_class});
  }
  return {entry.generation, verdict, node.is_set_aside() ? -1 : ports_.to_spare(node)};
}

}  // namespace orch::scheduler
