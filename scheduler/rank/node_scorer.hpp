#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "scheduler/feasible/checker.hpp"
#include "scheduler/feasible/property_counts.hpp"
#include "scheduler/feasible/resources.hpp"
#include "scheduler/feasible/verdicts.hpp"
#include "scheduler/feasible/volumes.hpp"
#include "scheduler/plan_builder.hpp"
#include "scheduler/queue/backfill.hpp"
#include "scheduler/queue/quota.hpp"
#include "scheduler/rank/preemption.hpp"

namespace orch::scheduler {

// What sets one placement apart from the others of its group.
struct PlacementHints {
  // The allocation that it follows, if any.
  const Allocation* previous = nullptr;
  // That one stays until this one is healthy, so the two cannot share a node.
  bool overlaps = false;

  // The nodes on which its predecessors failed.
  std::vector<Id> penalized_nodes() const;
};

// A node that can take the allocation, with the scores that do not depend on other nodes.
struct NodeOption {
  const NodeEntry* node = nullptr;
  NodeScore score;
  // The sum of the scores that count, and their number.
  double sum = 0;
  int terms = 0;
  Victims victims;
};

// How good an option is at present.
struct Rank {
  bool evicts = false;
  bool is_overdue = false;
  double excess = 0;
  double spread = 0;
  double final_score = 0;

  // The score decides only among options that are alike in the first three.
  std::tuple<bool, bool, double> tier() const { return {evicts, is_overdue, excess}; }
  bool beats(const Rank& other) const {
    return tier() != other.tier() ? tier() < other.tier() : final_score > other.final_score;
  }
};

// How well a node would be used with that much held, from 0 to 1.
double fit_score(const Capacity& capacity, std::int64_t cpu, std::int64_t memory_mb, bool packs);

// All that is asked of a node for one group of one version of a job. Placing, planning and
// explaining go through here alike.
class NodeScorer {
 public:
  // The last two matter only for volumes.
  NodeScorer(PlanBuilder& builder, const Job& job, const TaskGroup& group, std::uint32_t index = 0,
             const Allocation* replaced = nullptr);

  // For a node that is in scope and passes the filter. It leaves distinct_property to the counts.
  std::optional<NodeOption> option(const NodeEntry& node, const PlacementHints& hints, bool preempting) const;
  // The part that is the same for all options at one position.
  Rank rank_at(const PropertyCounts::Position& position, const PlacementHints& hints) const;
  static Rank complete(Rank at_position, const NodeOption& option);

  // The quota's limits that an allocation there would pass. It must fit. An option leaves this out, as the
  // answer changes with every placement, wherever that is.
  Strings quota_excesses(const Node& node, const ProposedUsage& usage);
  bool within_quota(const NodeOption& option, const PlacementHints& hints);
  // False if that depends on the node.
  bool is_over_quota_anywhere();

  // In the order of testing; empty if the node can take an allocation without preempting.
  Obstacles obstacles(const NodeEntry& node, Wording wording);
  // All that the node lacked before this plan, if that can be told without a look at the node.
  std::optional<Shortfall> shortfall_at(std::uint32_t position);
  // The node's usage as the allocation would find it, once its predecessor there has ended.
  ProposedUsage usage_for(const NodeEntry& node, const PlacementHints& hints) const;
  bool has_affinities() const { return !affinities_.empty(); }
  double affinity_score(const Node& node) const;
  // Its choice depends on what nodes are, so no sample of them will do.
  bool has_preferences() const {
    return has_affinities() || ask.devices().has_affinities() || properties.spreads();
  }

  // All that its spreads, affinities and distinct properties read of a node.
  std::vector<const Operand*> attributes() const;

  PlanBuilder& builder;
  const Job& job;
  const TaskGroup& group;
  const FeasibilityChecker filter;
  const VolumeContention volumes;
  const ResourceAsk ask;
  Verdicts verdicts;
  PropertyCounts properties;
  QuotaRoom quota;
  // Otherwise it prefers the emptiest node.
  const bool packs;

 private:
  void add_affinities(const std::vector<Affinity>& affinities);
  std::vector<Shortage> shortages_on(const NodeEntry& node) const;
  void add_quota_obstacle(const NodeEntry& node, Wording wording, Obstacles& found);

  const Backfill backfill_;
  std::vector<std::pair<Condition, double>> affinities_;
  double affinity_weights_ = 0;
};

}  // namespace orch::scheduler
