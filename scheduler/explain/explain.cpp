#include "scheduler/explain/explain.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>

#include "lib/model/job/gang.hpp"
#include "scheduler/explain/diagnosis.hpp"
#include "scheduler/queue/backfill.hpp"
#include "scheduler/queue/quota.hpp"
#include "scheduler/queue/survey.hpp"
#include "scheduler/rank/gang.hpp"
#include "scheduler/reconcile/node_loss.hpp"
#include "scheduler/reconcile/pipeline.hpp"
#include "scheduler/reconcile/reconcile.hpp"
#include "scheduler/reconcile/reschedule.hpp"
#include "scheduler/reconcile/system.hpp"

namespace orch::scheduler {
namespace {

// A group's allocations with the plan applied.
struct Standing {
  std::set<std::uint32_t> indexes;
  std::unordered_set<Id> nodes;
  std::vector<const Allocation*> failed;
};

Standing standing_of(const PlanBuilder& builder, const TaskGroup& group) {
  const Job& job = *builder.entry.job;
  Standing standing;
  const auto note = [&](const Allocation& alloc) {
    if (!is_wanted(builder.entry, alloc) || alloc.group().name != group.name) return;
    if (alloc.is_canary() && !job.is_system()) return;
    const bool is_present = alloc.counts_for(job);
    if (is_settled(alloc) || (is_present && is_finished_batch(alloc))) {
      standing.indexes.insert(alloc.index);
      // With a failure, a node at an older version may be the one that has no room.
      if (is_present || !builder.plan.failed_groups.contains(group.name))
        standing.nodes.insert(alloc.node_id);
    } else if (alloc.client_terminal() && alloc.desired == DesiredStatus::run &&
               (is_present || !job.is_batch())) {
      standing.failed.push_back(&alloc);
    }
  };
  for (const AllocPtr& alloc : builder.entry.allocs) note(builder.current(*alloc));
  for (const std::shared_ptr<Allocation>& alloc : builder.plan.allocs) {
    if (alloc->create_index == 0) note(*alloc);
  }
  return standing;
}

std::string fate_of(const Allocation& failed) {
  return fmt::format(
      "allocation {} failed, and {}", failed.id.short_str(),
      can_reschedule(failed) ? "is replaced after a delay" : "has no reschedule attempts left");
}

// Why a group that has room waits all the same.
std::string note_for(const PlanBuilder& builder, const TaskGroup& group, const Standing& standing) {
  if (!standing.failed.empty()) return fate_of(*standing.failed.front());
  if (!group.after.empty()) {
    const NameMap<Stage> stages = stages_of(builder.entry);
    for (const std::string& name : group.after) {
      if (stages.at(name) == Stage::done) continue;
      return fmt::format("it comes after group {}, which is {}", quote(name), name_of(stages.at(name)));
    }
  }
  if (in_gang(*builder.entry.job, group)) {
    return "its gang has ended, and starts again only when all its members have stopped, if no drain or "
           "reschedule limit prevents that";
  }
  if (group.max_concurrent > 0)
    return fmt::format("max_concurrent lets {} run at once", group.max_concurrent);
  const DeploymentPtr deployment = builder.entry.latest_deployment();
  if (deployment && deployment->job_version == builder.entry.job->version && deployment->active()) {
    return fmt::format("deployment {} holds it back: {}", deployment->id.short_str(),
                       deployment->status_description);
  }
  return "a drain ended it, canaries come first, or a lost allocation may still be running";
}

// Labels that differ only in a value would make a reason of each value.
std::string reason_label(const Obstacle& obstacle) {
  return obstacle.label.starts_with("distinct_property") ? "distinct_property" : obstacle.label;
}

std::vector<Reason> group_by_reason(NodeScorer& scorer, const std::vector<RejectedNode>& rejected,
                                    std::size_t nodes_a_reason) {
  std::vector<Reason> reasons;
  for (const RejectedNode& candidate : rejected) {
    const std::string label = reason_label(candidate.obstacles.front());
    auto reason = std::ranges::find(reasons, label, &Reason::label);
    if (reason == reasons.end()) reason = reasons.insert(reason, {label});
    ++reason->count;
    if (reason->nodes.size() < nodes_a_reason) {
      reason->nodes.push_back(
          {candidate.node->node->id, candidate.node->node->name, reasons_of(scorer, candidate)});
    }
  }
  return reasons;
}

// Takes out of `nodes` those on which the group has failed, as a reason of their own.
Reason failed_on(std::vector<const NodeEntry*>& nodes, const Standing& standing, std::size_t nodes_a_reason) {
  std::map<Id, const Allocation*> by_node;
  for (const Allocation* alloc : standing.failed) by_node[alloc->node_id] = alloc;
  Reason reason{"allocation failed"};
  std::erase_if(nodes, [&](const NodeEntry* entry) {
    const Node& node = *entry->node;
    if (!by_node.contains(node.id) || !node.takes_work()) return false;
    ++reason.count;
    if (reason.nodes.size() < nodes_a_reason)
      reason.nodes.push_back({node.id, node.name, fate_of(*by_node.at(node.id))});
    return true;
  });
  return reason;
}

// A sentence, or nothing if preemption has no bearing.
std::string word_on_preemption(NodeScorer& scorer, const std::vector<RejectedNode>& rejected) {
  const Job& job = scorer.job;
  const auto only_lacks_room = [](const RejectedNode& candidate) {
    return std::ranges::all_of(candidate.obstacles, [](const Obstacle& obstacle) {
      return obstacle.kind == Obstacle::Kind::exhausted;
    });
  };
  const auto is_short_of_resource = [](const Obstacle& obstacle) {
    return obstacle.label != held_label && obstacle.quota_excesses.empty();
  };
  const auto has_victims = [&](const RejectedNode& candidate) {
    const std::array position = {candidate.node->position};
    if (!only_lacks_room(candidate) || nodes_with_victims(scorer.builder, job, position, 0).empty())
      return false;
    const std::optional<NodeOption> option = scorer.option(*candidate.node, {}, true);
    return option &&
           std::ranges::any_of(option->victims, [](const Allocation* victim) { return !victim->terminal(); });
  };
  const auto node = std::ranges::find_if(rejected, has_victims);
  if (!may_preempt(scorer.builder.cluster.config(), job)) {
    if (node == rejected.end()) return {};
    return fmt::format(
        ". Preemption would make room on node {}, but is off (orch operator scheduler set-config "
        "-preempt-{}-scheduler=true)",
        quote(node->node->node->name), job.type);
  }
  const auto is_full = [&](const RejectedNode& candidate) {
    return only_lacks_room(candidate) && std::ranges::any_of(candidate.obstacles, is_short_of_resource) &&
           scorer.ask.could_ever_fit(*candidate.node->node);
  };
  if (node != rejected.end() || std::ranges::none_of(rejected, is_full)) return {};
  return fmt::format(
      ". Preemption cannot make room: it evicts only jobs whose priority is at least {} below {}",
      priority_gap, job.priority);
}

// What would still be in the way of a smaller ask. These are tested only where an ask has room.
std::string word_on_what_else(NodeScorer& scorer, const RejectedNode& nearest) {
  std::string words;
  const auto has = [&](const auto& test) { return std::ranges::any_of(nearest.obstacles, test); };
  if (scorer.quota.applies() &&
      !has([](const Obstacle& obstacle) { return !obstacle.quota_excesses.empty(); })) {
    if (const Strings excesses = scorer.quota.excesses(scorer.ask.least_amounts()); !excesses.empty())
      words +=
          fmt::format(". It is also over quota {}: {}", quote(scorer.quota.name()), join(excesses, ", "));
  }
  const Node& node = *nearest.node->node;
  if (Backfill(scorer.builder, scorer.job, scorer.group, scorer.ask).has_hold_on(node.id) &&
      !has([](const Obstacle& obstacle) { return obstacle.label == held_label; }))
    words += fmt::format(". Room on node {} is also held for a job ahead in the queue", quote(node.name));
  return words;
}

GroupExplanation explain_group(PlanBuilder& builder, const TaskGroup& group, std::size_t nodes_a_reason) {
  const Job& job = *builder.entry.job;
  const Standing standing = standing_of(builder, group);
  const bool lacks_room = builder.plan.failed_groups.contains(group.name);
  GroupExplanation result{group.name};
  std::vector<const NodeEntry*> nodes = builder.cluster.node_list;
  Reason failures;
  std::uint32_t index = 0;
  if (job.is_system()) {
    std::erase_if(nodes, [&](const NodeEntry* node) { return standing.nodes.contains(node->node->id); });
    failures = failed_on(nodes, standing, nodes_a_reason);
    result.placed = std::ssize(standing.nodes);
    result.waiting =
        std::max<std::int64_t>(builder.plan.queued[group.name], lacks_room ? 1 : 0) + failures.count;
  } else {
    result.placed = std::ssize(standing.indexes);
    result.waiting = std::max(group.count - result.placed, builder.plan.queued[group.name]);
    if (!lacks_room && result.waiting > 0) result.note = note_for(builder, group, standing);
    if (!lacks_room) return result;
    while (standing.indexes.contains(index)) ++index;
  }
  if (lacks_room && !builder.plan.failed_groups.at(group.name).quota_exhausted.empty()) {
    const QuotaRoom quota(builder, job);
    result.note = fmt::format("it is over quota {}: {}", quote(quota.name()),
                              join(builder.plan.failed_groups.at(group.name).quota_exhausted, ", "));
    result.suggestion = quota.remedy(least_step_of(job, group, builder.cluster.config()));
    return result;
  }
  NodeScorer scorer(builder, job, group, index);
  std::vector<RejectedNode> rejected = find_rejected_nodes(scorer, nodes);
  std::ranges::sort(rejected, is_nearer);
  result.reasons = group_by_reason(scorer, rejected, nodes_a_reason);
  if (failures.count > 0) result.reasons.push_back(std::move(failures));
  if (lacks_room) result.suggestion = smallest_change(scorer, rejected);
  if (lacks_room && !rejected.empty()) result.suggestion += word_on_what_else(scorer, rejected.front());
  if (lacks_room && !in_gang(job, group)) result.suggestion += word_on_preemption(scorer, rejected);
  return result;
}

// Its nodes are judged with the members that have room in their places.
GroupExplanation explain_gang_group(GangShortfall& shortfall, const TaskGroup& group,
                                    std::size_t nodes_a_reason) {
  GroupExplanation result = explain_group(shortfall.trial, group, nodes_a_reason);
  result.placed = 0;
  result.waiting = group.count;
  if (shortfall.has_advice || result.suggestion.empty()) result.suggestion = "make room for all of the gang";
  result.suggestion += ". " + shortfall.summary.substr(0, shortfall.summary.find(". To fit"));
  return result;
}

}  // namespace

Explanation explain(const Cluster& cluster, const JobEntry& entry, Context& context,
                    std::size_t nodes_a_reason) {
  PlanBuilder builder(cluster, entry, {}, context);
  reconcile(builder);
  Explanation explanation{entry.job->id, true};
  std::optional<GangShortfall> shortfall;
  for (const TaskGroup& group : entry.job->groups) {
    const auto failure = builder.plan.failed_groups.find(group.name);
    if (in_gang(*entry.job, group) && failure != builder.plan.failed_groups.end() &&
        failure->second.quota_exhausted.empty()) {
      if (!shortfall || !entry.job->gang)
        shortfall.emplace(shortfall_of(builder, gang_members(entry.job, group)));
      explanation.groups.push_back(explain_gang_group(*shortfall, group, nodes_a_reason));
    } else {
      explanation.groups.push_back(explain_group(builder, group, nodes_a_reason));
    }
    explanation.all_placed = explanation.all_placed && explanation.groups.back().waiting == 0;
  }
  if (const JobEntry* stored = cluster.find_job(entry.key); stored != nullptr && stored->job == entry.job) {
    QueueListing queue = survey_job(cluster, entry.key, context.now,
                                    [&](const std::string& ns) { return ns == entry.key.ns; });
    if (!queue.jobs.empty()) explanation.queued = std::move(queue.jobs.front());
    if (explanation.queued) explanation.queue_length = queue.length;
  }
  return explanation;
}

}  // namespace orch::scheduler
