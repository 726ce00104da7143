#include "scheduler/rank/preemption.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace orch::scheduler {
namespace {

struct Candidate {
  const Allocation* alloc;
  // 0 for one that is stopping anyway.
  std::int64_t priority;
  // Its share of the node.
  double size;
};

double share(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1));
}

// Cheapest first.
std::vector<Candidate> candidates_on(const PlanBuilder& builder, const Job& job, const NodeEntry& node,
                                     const Allocation* predecessor) {
  const Capacity capacity = capacity_of(*node.node);
  const std::vector<const Allocation*> predecessors = builder.predecessors_on(node, predecessor);
  std::vector<Candidate> candidates;
  for (const AllocPtr& stored : node.allocs) {
    const Allocation& alloc = builder.current(*stored);
    if (alloc.client_terminal() || builder.is_handed_over(alloc)) continue;
    if (std::ranges::count(predecessors, alloc.id, &Allocation::id) > 0) continue;
    const bool stopping = alloc.desired != DesiredStatus::run;
    if (!stopping && (alloc.job->priority > job.priority - priority_gap || alloc.job->key() == job.key()))
      continue;
    double size = 0;
    for (const Resource& resource : counted_resources)
      size += share(*alloc.grant.*resource.held, capacity.*resource.capacity);
    candidates.push_back({stored.get(), stopping ? 0 : alloc.job->priority, size});
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& one) { return std::tuple(one.priority, one.size, one.alloc->id); });
  return candidates;
}

// How much of the ask is still missing; 0 if it fits.
double deficit(const ResourceAsk& ask, const Node& node, const ProposedUsage& usage) {
  double total = 0;
  for (const Shortage& shortage : ask.shortages(node, usage)) {
    total += share(std::max<std::int64_t>(shortage.needed - shortage.free, 1), shortage.needed);
  }
  return total;
}

// Among those of the lowest priority, the smallest of the ones that help most.
std::vector<Candidate>::iterator most_helpful(std::vector<Candidate>& candidates, const ResourceAsk& ask,
                                              const Node& node, ProposedUsage& usage) {
  auto best = candidates.end();
  double least = 0;
  for (auto one = candidates.begin(); one != candidates.end() && one->priority == candidates[0].priority;
       ++one) {
    usage.release(*one->alloc->grant);
    const double left = deficit(ask, node, usage);
    usage.undo_release(*one->alloc->grant);
    if (best == candidates.end() || left < least) std::tie(best, least) = std::pair(one, left);
  }
  return best;
}

}  // namespace

bool may_preempt(const SchedulerConfig& config, const Job& job) {
  const PreemptionConfig& enabled = config.preemption;
  if (job.is_system()) return job.is_batch() ? enabled.sysbatch : enabled.system;
  return job.is_batch() ? enabled.batch : enabled.service;
}

std::vector<std::uint32_t> nodes_with_victims(const PlanBuilder& builder, const Job& job,
                                              std::span<const std::uint32_t> positions, std::size_t start) {
  std::map<std::int64_t, std::vector<std::uint32_t>> by_lowest;
  for (std::size_t step = 0; step < positions.size(); ++step) {
    const std::uint32_t position = positions[(start + step) % positions.size()];
    const std::int64_t lowest = builder.cluster.rooms[position].lowest_priority;
    if (lowest != NodeRoom::no_priority) by_lowest[lowest].push_back(position);
  }
  // What this plan stops is not yet in the nodes' counts.
  if (builder.plan.allocs.empty())
    by_lowest.erase(by_lowest.upper_bound(std::max<std::int64_t>(job.priority - priority_gap, 0)),
                    by_lowest.end());
  std::vector<std::uint32_t> found;
  for (const auto& [lowest, alike] : by_lowest) found.insert(found.end(), alike.begin(), alike.end());
  return found;
}

Victims choose_victims(const PlanBuilder& builder, const Job& job, const ResourceAsk& ask,
                       const NodeEntry& node, const Allocation* predecessor, ProposedUsage& usage) {
  std::vector<Candidate> candidates = candidates_on(builder, job, node, predecessor);
  ProposedUsage emptied = usage;
  for (const Candidate& candidate : candidates) emptied.release(*candidate.alloc->grant);
  if (!ask.fits(*node.node, emptied)) return {};

  Victims chosen;
  while (!ask.fits(*node.node, usage)) {
    const auto next = most_helpful(candidates, ask, *node.node, usage);
    chosen.push_back(next->alloc);
    usage.release(*next->alloc->grant);
    candidates.erase(next);
  }
  // A later choice can make an earlier one needless. Those of higher priority are spared first.
  Victims needed;
  std::ranges::reverse(chosen);
  for (const Allocation* victim : chosen) {
    usage.undo_release(*victim->grant);
    if (ask.fits(*node.node, usage)) continue;
    usage.release(*victim->grant);
    needed.push_back(victim);
  }
  return needed;
}

double preemption_score(const Victims& victims) {
  double highest = 1;
  double sum = 0;
  for (const Allocation* victim : victims) {
    const auto priority = static_cast<double>(victim->job->priority);
    highest = std::max(highest, priority);
    sum += priority;
  }
  return 1 / (1 + std::exp(0.0048 * (highest + sum / highest - 2048)));
}

}  // namespace orch::scheduler
