#include "scheduler/explain/diagnosis.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "scheduler/explain/alike_nodes.hpp"
#include "scheduler/feasible/ready_nodes.hpp"

namespace orch::scheduler {
namespace {

// For a reference that no node has, the one that was probably meant.
std::optional<std::string> likely_meant(const Cluster& cluster, const std::string& reference,
                                        const Node& example) {
  if (reference.empty()) return std::nullopt;
  const Operand operand(reference);
  const auto has_it = [&](const NodeEntry* node) { return operand.on(*node->node).has_value(); };
  if (std::ranges::any_of(cluster.node_list, has_it)) return std::nullopt;
  // Every reference has the same frame, so only the names are compared.
  const auto name_in = [](const std::string& text) {
    const std::size_t start = std::min(text.find('.'), text.size() - 2) + 1;
    return text.substr(start, text.size() - 1 - start);
  };
  const Strings references = references_of(example);
  Strings names(references.size());
  std::ranges::transform(references, names.begin(), name_in);
  const std::optional<std::string> name = nearest(name_in(reference), names);
  if (!name) return std::nullopt;
  return references[std::ranges::find(names, *name) - names.begin()];
}

// Whether time alone could remove all that is in the way. A node that is down or ineligible may be back.
bool could_do_if_empty(const NodeScorer& scorer, const RejectedNode& candidate) {
  const Node& node = *candidate.node->node;
  if (node.is_set_aside() || !in_scope(scorer.job, node)) return false;
  const auto lasts = [](const Obstacle& obstacle) {
    return obstacle.kind == Obstacle::Kind::filtered && !obstacle.is_temporary;
  };
  return std::ranges::none_of(candidate.obstacles, lasts) && scorer.ask.could_ever_fit(node);
}

// What would be passed, if the quota stands in the way on every node that could do.
Strings quota_excesses_on_all(const NodeScorer& scorer, const std::vector<RejectedNode>& rejected) {
  Strings first;
  if (!scorer.quota.applies()) return first;
  for (const RejectedNode& candidate : rejected) {
    if (!could_do_if_empty(scorer, candidate)) continue;
    const auto quota = std::ranges::find_if(
        candidate.obstacles, [](const Obstacle& obstacle) { return !obstacle.quota_excesses.empty(); });
    if (quota == candidate.obstacles.end()) return {};
    if (first.empty()) first = quota->quota_excesses;
  }
  return first;
}

void note_exhausted_tasks(PlacementMetrics& metrics, const TaskGroup& group) {
  const bool memory = metrics.dimension_exhausted.contains("memory");
  const bool cpu = metrics.dimension_exhausted.contains("cpu");
  if (!memory && !cpu) return;
  for (const Task& task : group.tasks) {
    metrics.resources_exhausted[task.name] = {.cpu = cpu ? task.resources->cpu : 0,
                                              .memory_mb = memory ? task.resources->memory_mb : 0};
  }
}

std::vector<RejectedNode> rejected_among(NodeScorer& scorer, const std::vector<AlikeNodes>& sets) {
  std::vector<RejectedNode> rejected;
  for (const AlikeNodes& alike : sets) {
    const NodeEntry& node = *alike.nearest;
    RejectedNode candidate{&node, examining(node, [&] { return scorer.obstacles(node, Wording::labels); })};
    for (const Obstacle& obstacle : candidate.obstacles) candidate.distance += obstacle.distance;
    candidate.count = alike.count;
    if (!candidate.obstacles.empty()) rejected.push_back(std::move(candidate));
  }
  if (!rejected.empty()) std::swap(rejected.front(), *std::ranges::min_element(rejected, is_nearer));
  return rejected;
}

}  // namespace

std::vector<RejectedNode> find_rejected_nodes(NodeScorer& scorer,
                                              const std::vector<const NodeEntry*>& nodes) {
  std::vector<AlikeNodes> each;
  each.reserve(nodes.size());
  for (const NodeEntry* node : nodes) each.push_back({node, 1});
  return rejected_among(scorer, each);
}

std::vector<RejectedNode> sample_rejected_nodes(NodeScorer& scorer) {
  return rejected_among(scorer, find_alike_nodes(scorer));
}

bool is_nearer(const RejectedNode& one, const RejectedNode& other) {
  return one.distance != other.distance ? one.distance < other.distance
                                        : one.node->node->name < other.node->node->name;
}

std::string reasons_of(NodeScorer& scorer, const RejectedNode& candidate) {
  Strings details;
  for (Obstacle& obstacle : scorer.obstacles(*candidate.node, Wording::full))
    details.push_back(std::move(obstacle.detail));
  return join(details, "; ");
}

std::string smallest_change(NodeScorer& scorer, const std::vector<RejectedNode>& rejected) {
  if (rejected.empty()) return "start a client: the cluster has no nodes";
  const NodeEntry& node = *rejected.front().node;
  Strings remedies;
  for (Obstacle& obstacle : scorer.obstacles(node, Wording::full)) {
    if (const auto meant = likely_meant(scorer.builder.cluster, obstacle.unset_reference, *node.node)) {
      obstacle.remedy = fmt::format("write {} for {}, which no node has", printable(*meant),
                                    printable(obstacle.unset_reference));
    }
    if (std::ranges::count(remedies, obstacle.remedy) == 0) remedies.push_back(std::move(obstacle.remedy));
  }
  return join(remedies, ", and ");
}

PlacementMetrics failure_metrics(NodeScorer& scorer, const std::vector<RejectedNode>& rejected) {
  PlacementMetrics metrics = ready_nodes_for(scorer.builder, scorer.job)->metrics;
  metrics.quota_exhausted = quota_excesses_on_all(scorer, rejected);
  if (!metrics.quota_exhausted.empty()) {
    for (const RejectedNode& candidate : rejected) metrics.nodes_evaluated += candidate.count;
    metrics.hint = "To fit, " + scorer.quota.remedy(scorer.ask.least_amounts());
    return metrics;
  }
  for (const RejectedNode& candidate : rejected) {
    const Obstacle& first = candidate.obstacles.front();
    if (first.kind == Obstacle::Kind::unavailable) continue;
    metrics.nodes_evaluated += candidate.count;
    (first.kind == Obstacle::Kind::exhausted ? count_exhausted : count_filtered)(
        metrics, candidate.node->node->node_class, first.label, candidate.count);
  }
  note_exhausted_tasks(metrics, scorer.group);
  // A cluster's first client may be yet to join.
  metrics.hopeless = !scorer.builder.cluster.node_list.empty() &&
                     std::ranges::none_of(rejected, [&](const RejectedNode& candidate) {
                       return could_do_if_empty(scorer, candidate);
                     });
  metrics.hint = "To fit, " + smallest_change(scorer, rejected);
  if (!rejected.empty()) {
    metrics.hint = fmt::format("Nearest is node {}: {}. {}", quote(rejected.front().node->node->name),
                               reasons_of(scorer, rejected.front()), metrics.hint);
  }
  return metrics;
}

std::string lasting_cause(const PlacementMetrics& failure) {
  if (!failure.quota_exhausted.empty()) return "it is over its namespace's quota";
  std::int64_t cpu = 0;
  std::int64_t memory_mb = 0;
  for (const auto& [task, resources] : failure.resources_exhausted) {
    cpu += resources.cpu;
    memory_mb += resources.memory_mb;
  }
  Strings causes;
  for (const auto& [label, nodes] : failure.dimension_exhausted) {
    causes.push_back(label == "memory" && memory_mb > 0 ? fmt::format("memory (it needs {} MB)", memory_mb)
                     : label == "cpu" && cpu > 0        ? fmt::format("cpu (it needs {} MHz)", cpu)
                                                        : printable(label));
  }
  for (const auto& [label, nodes] : failure.constraint_filtered) causes.push_back(printable(label));
  constexpr std::size_t most_named = 3;
  if (causes.size() > most_named) {
    causes.resize(most_named);
    causes.emplace_back("and more");
  }
  if (!causes.empty()) return "nodes are ruled out by " + join(causes, ", ");
  return failure.nodes_evaluated == 0 ? "no node of its pool and datacenters takes work"
                                      : "its gang does not fit as a whole";
}

}  // namespace orch::scheduler
