#include "scheduler/rank/rebalance.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "scheduler/rank/placement.hpp"
#include "scheduler/reconcile/node_loss.hpp"

namespace orch::scheduler {
namespace {

// How much the job wants one more allocation on the node, whatever the packing.
double appeal_of(NodeScorer& scorer, const Node& node) {
  const Rank rank = scorer.rank_at(scorer.properties.position_of(node), {});
  return scorer.has_affinities() ? scorer.affinity_score(node) + rank.spread : -rank.excess;
}

// The most misplaced first. Of those that share a spread's value, only the surplus counts as such.
std::vector<const Allocation*> movable(NodeScorer& scorer) {
  std::vector<std::pair<double, const Allocation*>> rated;
  for (const AllocPtr& alloc : scorer.builder.entry.allocs) {
    const Node& node = node_of(scorer.builder, *alloc);
    if (!is_settled(*alloc) || alloc->job->revision != scorer.job.revision ||
        alloc->group().name != scorer.group.name || node.status != NodeStatus::ready || node.drain) {
      continue;
    }
    scorer.properties.count(node, -1);
    rated.emplace_back(appeal_of(scorer, node), alloc.get());
  }
  std::ranges::stable_sort(rated, {}, [](const auto& pair) { return pair.first; });
  std::vector<const Allocation*> allocs;
  for (const auto& [appeal, alloc] : rated) {
    scorer.properties.count(node_of(scorer.builder, *alloc), +1);
    allocs.push_back(alloc);
  }
  return allocs;
}

void rebalance_group(PlanBuilder& builder, const TaskGroup& group, std::vector<Move>& moves) {
  NodeScorer scorer(builder, *builder.entry.job, group);
  if (!scorer.has_preferences() || has_volume_per_alloc(group) || has_contested_volume(group)) return;
  const std::vector<const Allocation*> allocs = movable(scorer);
  RankIterator iterator(scorer, group.count);
  for (const Allocation* alloc : allocs) {
    const NodeEntry& sticky = *builder.cluster.find_node(alloc->node_id);
    scorer.properties.count(*sticky.node, -1);
    std::optional<Selection> selection = iterator.best({alloc, true});
    if (selection && is_worth_moving(scorer, *sticky.node, *selection)) {
      const NodeEntry& target = *selection->node;
      moves.push_back({alloc->id, alloc->name(), sticky.node->name, target.node->name});
      commit(scorer, {&builder.entry.job, &group, alloc->index, PlacementReason::rebalance, false, alloc},
             *selection, {});
      iterator.rescore(target);
    } else {
      scorer.properties.count(*sticky.node, +1);
    }
    iterator.rescore(sticky);
  }
}

}  // namespace

bool is_worth_moving(NodeScorer& scorer, const Node& from, const Selection& to) {
  constexpr double least_gain = 1e-9;
  return to.victims.empty() && !to.is_overdue &&
         appeal_of(scorer, *to.node->node) > appeal_of(scorer, from) + least_gain;
}

std::vector<Move> plan_rebalance(const Cluster& cluster, const JobEntry& entry, Context& context) {
  PlanBuilder builder(cluster, entry, {}, context);
  std::vector<Move> moves;
  for (const TaskGroup& group : entry.job->groups) rebalance_group(builder, group, moves);
  return moves;
}

}  // namespace orch::scheduler
