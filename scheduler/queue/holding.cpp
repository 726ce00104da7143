#include "scheduler/queue/holding.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "scheduler/feasible/ready_nodes.hpp"
#include "scheduler/queue/forecast.hpp"
#include "scheduler/queue/order.hpp"
#include "scheduler/rank/node_scorer.hpp"

namespace orch::scheduler {
namespace {

// A job that is no gang holds room for one allocation on each of so many nodes at most, and for more as those
// are placed.
constexpr std::int64_t most_nodes_held = 100;
// A forecast reads all that is on a node, so only the nearest misses get one: as many as are wanted, and so
// many more.
constexpr std::int64_t spare_candidates = 16;

double missing_at(NodeScorer& scorer, std::uint32_t position) {
  if (const std::optional<Shortfall> lack = scorer.shortfall_at(position)) return lack->missing;
  const NodeEntry& node = *scorer.builder.cluster.node_list[position];
  double missing = 0;
  for (const Shortage& shortage : scorer.ask.shortages(*node.node, ProposedUsage(node.ledger)))
    missing += shortage.missing_part();
  return missing;
}

class HoldPlanner {
 public:
  HoldPlanner(const Cluster& cluster, const JobEntry& entry, Time now, bool has_news, Cache* cache)
      : context_{.now = now, .random = random_, .cache = cache},
        builder_(cluster, entry, {}, context_),
        job_(*entry.job),
        old_(hold_of(cluster, job_)),
        has_news_(has_news) {}

  // Returns how many it has found room for.
  std::int64_t add(const TaskGroup& group, std::int64_t wanted, bool in_gang) {
    NodeScorer& scorer = scorers_.emplace_back(builder_, job_, group);
    const std::vector<const NodeEntry*> nodes = candidates(scorer, wanted, in_gang);
    std::set<std::pair<Cost, std::size_t>> offers;
    const auto offer = [&](std::size_t candidate) {
      if (const std::optional<Cost> cost = cost_of_one_more(scorer, *nodes[candidate]))
        offers.emplace(*cost, candidate);
    };
    for (std::size_t candidate = 0; candidate < nodes.size(); ++candidate) offer(candidate);

    std::int64_t found = 0;
    while (found < wanted && !offers.empty()) {
      const auto [cost, candidate] = offers.extract(offers.begin()).value();
      const Node& node = *nodes[candidate]->node;
      if (!scorer.properties.allows(node)) continue;
      Chosen& chosen = chosen_[node.id];
      chosen.asks.push_back(&scorer.ask);
      chosen.groups.push_back(static_cast<std::uint32_t>(&group - job_.groups.data()));
      waits_ = waits_ || std::get<std::int64_t>(cost) > 0 || !scorer.option(*nodes[candidate], {}, false);
      scorer.properties.count(node, +1);
      ++found;
      if (in_gang) offer(candidate);
    }
    return found;
  }

  std::vector<HeldNode> nodes() const {
    std::vector<HeldNode> held;
    // If the room is there and no hold keeps the job out of it, it waits for something else.
    if (!waits_ && !has_news_) return held;
    held.reserve(chosen_.size());
    for (const auto& [id, chosen] : chosen_) held.push_back({id, chosen.groups});
    return held;
  }

 private:
  // When there will be room at the latest, how many must end first, and whether it would be a change of node.
  using Cost = std::tuple<Time, std::int64_t, bool>;
  struct Chosen {
    std::vector<const ResourceAsk*> asks;
    std::vector<std::uint32_t> groups;
  };

  bool is_held_already(const NodeEntry& node) const {
    return old_ != nullptr && old_->on(node.node->id) != nullptr;
  }

  bool needs_none_on(const NodeEntry& node, const TaskGroup& group) const {
    return job_.is_system() && std::ranges::any_of(node.allocs, [&](const AllocPtr& alloc) {
             return alloc->job_revision == job_.revision && alloc->group().name == group.name &&
                    alloc->desired == DesiredStatus::run;
           });
  }

  bool is_candidate(NodeScorer& scorer, const NodeEntry& entry, bool in_gang) const {
    const Node& node = *entry.node;
    const ProposedUsage lasting(entry.lasting);
    if (!scorer.ask.fits(node, lasting) || !scorer.properties.allows(node) ||
        scorer.volumes.obstacle(entry) || needs_none_on(entry, scorer.group) ||
        !scorer.quota_excesses(node, lasting).empty()) {
      return false;
    }
    return in_gang || (!chosen_.contains(node.id) && (has_news_ || !scorer.option(entry, {}, false)));
  }

  // A heap of how much each node lacks, and its position. One that is held already counts as lacking nothing.
  std::vector<std::pair<double, std::uint32_t>> nearest_misses(NodeScorer& scorer) {
    const Cluster& cluster = builder_.cluster;
    std::vector<bool> is_held(cluster.rooms.size());
    if (old_ != nullptr) mark_held_nodes(cluster, *old_, is_held);
    std::vector<std::pair<double, std::uint32_t>> misses;
    const auto ready = ready_nodes_for(builder_, job_);
    for (const std::uint32_t position : ready->positions) {
      const NodeRoom& room = cluster.rooms[position];
      if (scorer.ask.may_fit(room.capacity, room.lasting) && scorer.verdicts.on(position).rejection.empty())
        misses.emplace_back(is_held[position] ? 0 : missing_at(scorer, position), position);
    }
    std::ranges::make_heap(misses, std::greater());
    return misses;
  }

  std::vector<const NodeEntry*> candidates(NodeScorer& scorer, std::int64_t wanted, bool in_gang) {
    // A gang must be found whole, and nodes that its other groups have taken may be of no use.
    const std::int64_t limit = wanted + spare_candidates + std::ssize(chosen_);
    const bool takes_all = has_distinct_property(job_, scorer.group);
    std::vector<const NodeEntry*> nodes;
    for (auto misses = nearest_misses(scorer); !misses.empty() && (takes_all || std::ssize(nodes) < limit);
         misses.pop_back()) {
      std::ranges::pop_heap(misses, std::greater());
      const NodeEntry* entry = builder_.cluster.node_list[misses.back().second];
      if (is_candidate(scorer, *entry, in_gang)) nodes.push_back(entry);
    }
    return nodes;
  }

  std::optional<Cost> cost_of_one_more(const NodeScorer& scorer, const NodeEntry& node) const {
    const auto chosen = chosen_.find(node.node->id);
    std::vector<const ResourceAsk*> asks;
    if (chosen != chosen_.end()) asks = chosen->second.asks;
    asks.push_back(&scorer.ask);
    const std::optional<Forecast> room = forecast(asks, *node.node, holders_on(node), context_.now);
    if (!room) return std::nullopt;
    return Cost{room->latest, room->must_end, !is_held_already(node)};
  }

  Random random_{0};
  Context context_;
  PlanBuilder builder_;
  const Job& job_;
  const Hold* old_;
  const bool has_news_;
  std::deque<NodeScorer> scorers_;
  std::map<Id, Chosen> chosen_;
  bool waits_ = false;
};

bool waits_for_room(const PlacementMetrics& failure) { return failure.quota_exhausted.empty(); }

// Largest first. Of several gangs, the first gets its turn first.
std::vector<const TaskGroup*> waiting_gang(const Job& job, const Evaluation& blocked) {
  std::vector<const TaskGroup*> members;
  for (const TaskGroup& group : job.groups) {
    const auto failure = blocked.failed_groups.find(group.name);
    if (failure == blocked.failed_groups.end() || !(job.gang || group.gang)) continue;
    if (!waits_for_room(failure->second)) return {};
    members.push_back(&group);
    if (!job.gang) break;
  }
  std::ranges::stable_sort(members, std::greater(),
                           [](const TaskGroup* group) { return ResourceAsk(*group, {}).memory_mb(); });
  return members;
}

std::vector<HeldNode> room_to_hold(const Cluster& cluster, const JobEntry& entry, const Evaluation& blocked,
                                   Time now, bool has_news, Cache* cache) {
  const Job& job = *entry.job;
  if (const std::vector<const TaskGroup*> gang = waiting_gang(job, blocked); !gang.empty()) {
    HoldPlanner planner(cluster, entry, now, has_news, cache);
    const auto finds_room = [&](const TaskGroup* group) {
      return planner.add(*group, group->count, true) == group->count;
    };
    if (std::ranges::all_of(gang, finds_room)) return planner.nodes();
  }
  HoldPlanner planner(cluster, entry, now, has_news, cache);
  std::int64_t left = most_nodes_held;
  for (const TaskGroup& group : job.groups) {
    const auto failure = blocked.failed_groups.find(group.name);
    if (failure == blocked.failed_groups.end() || job.gang || group.gang || !waits_for_room(failure->second))
      continue;
    left -= planner.add(group, std::min(failure->second.coalesced_failures + 1, left), false);
  }
  return planner.nodes();
}

std::optional<std::uint32_t> group_to_keep_quota_for(const Cluster& cluster, const JobEntry& entry,
                                                     const Evaluation& blocked, Time now) {
  const Job& job = *entry.job;
  Random random(0);
  Context context{now, random};
  const PlanBuilder builder(cluster, entry, {}, context);
  const QuotaRoom quota(builder, job);
  for (std::uint32_t position = 0; quota.applies() && position < job.groups.size(); ++position) {
    const TaskGroup& group = job.groups[position];
    const auto failure = blocked.failed_groups.find(group.name);
    if (failure == blocked.failed_groups.end() || waits_for_room(failure->second)) continue;
    const Amounts step = least_step_of(job, group, cluster.config());
    if (quota.could_take(step) &&
        held_under(cluster, quota.name()) != held_under(cluster, quota.name(), &Cluster::lasting))
      return position;
  }
  return std::nullopt;
}

}  // namespace

bool could_make_room(const Cluster& cluster, const Job& job, const Evaluation& blocked,
                     std::span<const NodeEntry* const> nodes) {
  return std::ranges::any_of(job.groups, [&](const TaskGroup& group) {
    if (!blocked.failed_groups.contains(group.name)) return false;
    const ResourceAsk ask(group, cluster.config());
    std::optional<FeasibilityChecker> checker;
    return std::ranges::any_of(nodes, [&](const NodeEntry* entry) {
      const Node& node = *entry->node;
      const NodeRoom& room = cluster.rooms[entry->position];
      if (!ask.may_fit(room.capacity, room.lasting) || !node.takes_work() || !in_scope(job, node) ||
          !ask.fits(node, ProposedUsage(entry->lasting))) {
        return false;
      }
      if (!checker) checker.emplace(cluster, job, group, 0);
      return checker->rejection(node) == nullptr;
    });
  });
}

std::optional<Hold> choose_hold(const Cluster& cluster, const JobEntry& entry, const Evaluation& blocked,
                                Time now, bool has_news, Cache* cache) {
  if (!entry.job || entry.job->stop) return std::nullopt;
  Hold hold{entry.key.ns, entry.key.id, entry.job->revision};
  hold.nodes = room_to_hold(cluster, entry, blocked, now, has_news, cache);
  const std::optional<std::uint32_t> group = hold.nodes.empty()
                                                 ? group_to_keep_quota_for(cluster, entry, blocked, now)
                                                 : hold.nodes.front().groups.front();
  if (!group) return std::nullopt;
  hold.quota_group = *group;
  return hold;
}

}  // namespace orch::scheduler
