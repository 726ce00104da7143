#include "scheduler/rank/node_scorer.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "scheduler/explain/shortages.hpp"

namespace orch::scheduler {
namespace {

double free_share(std::int64_t used, std::int64_t capacity) {
  return capacity <= 0 ? 0 : 1 - static_cast<double>(used) / static_cast<double>(capacity);
}

bool failed_before(const PlacementHints& hints) {
  return hints.previous != nullptr && hints.previous->client == ClientStatus::failed;
}

}  // namespace

double fit_score(const Capacity& capacity, std::int64_t cpu, std::int64_t memory_mb, bool packs) {
  const auto ten_to = [](double power) { return std::exp(power * std::numbers::ln10); };
  const double total =
      ten_to(free_share(cpu, capacity.cpu)) + ten_to(free_share(memory_mb, capacity.memory_mb));
  return std::clamp(packs ? 20 - total : total - 2, 0.0, 18.0) / 18;
}

std::vector<Id> PlacementHints::penalized_nodes() const {
  std::vector<Id> nodes;
  if (failed_before(*this)) nodes.push_back(previous->node_id);
  if (previous != nullptr && previous->reschedule_tracker) {
    for (const RescheduleEvent& event : previous->reschedule_tracker->events)
      nodes.push_back(event.previous_node);
  }
  return nodes;
}

NodeScorer::NodeScorer(PlanBuilder& builder, const Job& job, const TaskGroup& group, std::uint32_t index,
                       const Allocation* replaced)
    : builder(builder),
      job(job),
      group(group),
      filter(builder.cluster, job, group, index),
      volumes(builder, job, group, index, replaced),
      ask(group, builder.cluster.config()),
      verdicts(builder, job, filter, ask.ports()),
      properties(builder.cluster, job, group, builder.alloc_counts()),
      quota(builder, job),
      packs(builder.cluster.config().algorithm != "spread"),
      backfill_(builder, job, group, ask) {
  add_affinities(job.affinities);
  add_affinities(group.affinities);
  for (const Task& task : group.tasks) add_affinities(task.affinities);
}

void NodeScorer::add_affinities(const std::vector<Affinity>& affinities) {
  for (const Affinity& affinity : affinities) {
    const auto weight = static_cast<double>(affinity.weight);
    affinities_.emplace_back(Condition(affinity.attribute, affinity.operand, affinity.value), weight);
    affinity_weights_ += std::abs(weight);
  }
}

std::vector<const Operand*> NodeScorer::attributes() const {
  std::vector<const Operand*> all = properties.attributes();
  for (const auto& [condition, weight] : affinities_)
    all.insert(all.end(), {&condition.left(), &condition.right()});
  std::erase_if(all, [](const Operand* operand) { return operand->is_literal(); });
  return all;
}

double NodeScorer::affinity_score(const Node& node) const {
  double matched = 0;
  for (const auto& [condition, weight] : affinities_) matched += condition.holds(node) ? weight : 0;
  return matched / std::max(affinity_weights_, 1.0);
}

std::optional<Shortfall> NodeScorer::shortfall_at(std::uint32_t position) {
  if (!ask.ports().empty() && !verdicts.has_ports(position)) return std::nullopt;
  return ask.shortfall(builder.cluster.rooms[position]);
}

ProposedUsage NodeScorer::usage_for(const NodeEntry& node, const PlacementHints& hints) const {
  ProposedUsage usage = builder.usage_on(node);
  for (const Allocation* earlier : builder.predecessors_on(node, hints.previous))
    usage.release(*earlier->grant);
  return usage;
}

std::optional<NodeOption> NodeScorer::option(const NodeEntry& node_entry, const PlacementHints& hints,
                                             bool preempting) const {
  const Node& node = *node_entry.node;
  if (properties.host_is_taken(node) || (hints.overlaps && hints.previous->node_id == node.id))
    return std::nullopt;
  if (volumes.obstacle(node_entry, hints.previous)) return std::nullopt;
  NodeOption option{&node_entry, {node.id}};
  ProposedUsage usage = usage_for(node_entry, hints);
  if (!ask.fits(node, usage)) {
    if (preempting) option.victims = choose_victims(builder, job, ask, node_entry, hints.previous, usage);
    if (option.victims.empty()) return std::nullopt;
  }
  if (!backfill_.delays(node_entry, usage, hints.previous).empty()) return std::nullopt;

  const auto count = [&](float NodeScore::* column, double value) {
    option.score.*column = static_cast<float>(value);
    option.sum += value;
    ++option.terms;
  };
  count(&NodeScore::binpack,
        fit_score(builder.cluster.rooms[node_entry.position].capacity, usage.cpu() + ask.cpu_on(node),
                  usage.memory_mb() + ask.memory_mb(), packs));
  if (!option.victims.empty()) {
    count(&NodeScore::preemption, preemption_score(option.victims));
    option.score.columns |= NodeScore::preemption_column;
  }
  if (ask.devices().has_affinities()) {
    count(&NodeScore::devices, ask.devices().assign(node, usage).affinity);
    option.score.columns |= NodeScore::devices_column;
  }
  if (job.is_system()) return option;

  option.score.columns |= NodeScore::service_columns;
  if (properties.spreads()) option.score.columns |= NodeScore::spread_column;
  if (const std::int64_t present = properties.on(node); present > 0) {
    count(&NodeScore::anti_affinity,
          -static_cast<double>(present + 1) / static_cast<double>(std::max<std::int64_t>(group.count, 1)));
  }
  if (std::ranges::count(hints.penalized_nodes(), node.id) > 0) count(&NodeScore::reschedule_penalty, -1);
  if (!affinities_.empty()) count(&NodeScore::affinity, affinity_score(node));
  return option;
}

Rank NodeScorer::rank_at(const PropertyCounts::Position& position, const PlacementHints& hints) const {
  // Scores alone let packing pull a large group far from its spread. So a spread comes first, unless
  // it has to be weighed against an affinity, or could send an allocation back to where it failed.
  const bool spread_first = affinities_.empty() && !ask.devices().has_affinities() && !failed_before(hints);
  return {.excess = spread_first ? properties.spread_excess(position) : 0,
          .spread = properties.spread_score(position)};
}

Rank NodeScorer::complete(Rank at_position, const NodeOption& option) {
  at_position.evicts = !option.victims.empty();
  at_position.final_score =
      (option.sum + at_position.spread) / (option.terms + (at_position.spread != 0 ? 1 : 0));
  return at_position;
}

Strings NodeScorer::quota_excesses(const Node& node, const ProposedUsage& usage) {
  if (!quota.applies()) return {};
  Random random(0);
  Amounts more;
  more.add(*ask.grant(node, usage, random));
  return quota.excesses(more);
}

bool NodeScorer::within_quota(const NodeOption& option, const PlacementHints& hints) {
  if (!quota.applies()) return true;
  ProposedUsage usage = usage_for(*option.node, hints);
  for (const Allocation* victim : option.victims) usage.release(*victim->grant);
  return quota_excesses(*option.node->node, usage).empty();
}

bool NodeScorer::is_over_quota_anywhere() {
  return quota.applies() && ask.is_uniform() && !quota.excesses(ask.least_amounts()).empty();
}

void NodeScorer::add_quota_obstacle(const NodeEntry& node_entry, Wording wording, Obstacles& found) {
  if (!quota.applies()) return;
  const Node& node = *node_entry.node;
  const Ledger empty;
  ProposedUsage usage = builder.usage_on(node_entry);
  if (!ask.fits(node, usage)) usage = ProposedUsage(empty);
  if (!ask.fits(node, usage)) return;
  Strings excesses = quota_excesses(node, usage);
  if (excesses.empty()) return;
  Obstacle& obstacle = found.emplace_back(Obstacle{Obstacle::Kind::exhausted, "quota", 1});
  if (wording == Wording::full) {
    obstacle.detail = fmt::format("quota {}: {}", quote(quota.name()), join(excesses, ", "));
    obstacle.remedy = "raise the quota (or let other work under it end)";
  }
  obstacle.quota_excesses = std::move(excesses);
}

// As they will be when this plan's victims have ended, unless only those are in the way.
std::vector<Shortage> NodeScorer::shortages_on(const NodeEntry& node) const {
  ProposedUsage usage = builder.usage_on(node);
  std::vector<Shortage> now = ask.shortages(*node.node, usage);
  if (builder.added_on(node).empty()) return now;
  for (const AllocPtr& alloc : node.allocs) {
    if (builder.is_victim_on(node, *alloc) && !builder.is_handed_over(*alloc)) usage.release(*alloc->grant);
  }
  std::vector<Shortage> then = ask.shortages(*node.node, usage);
  return then.empty() ? now : then;
}

Obstacles NodeScorer::obstacles(const NodeEntry& node_entry, Wording wording) {
  const Node& node = *node_entry.node;
  Obstacles found;
  if (std::optional<Obstacle> absence = unavailability(job, node, wording))
    found.push_back(std::move(*absence));
  // One that has been set aside has a record that would make the rest fail again.
  if (node.is_set_aside()) return found;
  filter.add_obstacles(node, wording, found);
  properties.add_obstacles(node, found);
  if (std::optional<Obstacle> taken = volumes.obstacle(node_entry)) found.push_back(std::move(*taken));
  add_quota_obstacle(node_entry, wording, found);
  for (const Shortage& shortage : shortages_on(node_entry)) {
    // The filter has said so.
    if (shortage.device != nullptr && !shortage.device->is_possible_on(node)) continue;
    found.push_back(obstacle_of(shortage, builder, node_entry, wording));
  }
  if (!found.empty()) return found;
  for (const Backfill::Delay& delay : backfill_.delays(node_entry, builder.usage_on(node_entry), nullptr)) {
    found.push_back(backfill_.obstacle_of(delay, wording));
    builder.plan.kept_out_by.insert(delay.hold->job_key());
  }
  return found;
}

}  // namespace orch::scheduler
