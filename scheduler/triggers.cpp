#include <algorithm>
#include <list>
#include <memory>
#include <optional>

#include "lib/model/alloc/gang.hpp"
#include "scheduler/feasible/checker.hpp"
#include "scheduler/feasible/property_counts.hpp"
#include "scheduler/feasible/resources.hpp"
#include "scheduler/queue/backfill.hpp"
#include "scheduler/rank/preemption.hpp"
#include "scheduler/reconcile/pipeline.hpp"
#include "scheduler/reconcile/system.hpp"
#include "scheduler/scheduler.hpp"

// When an evaluation could change something.
namespace orch::scheduler {
namespace {

bool is_of(const Allocation& alloc, const Job& job) {
  return alloc.job.get() == &job ||
         (alloc.job->create_index == job.create_index && alloc.job->id == job.id && alloc.job->ns == job.ns);
}

// Whether nodes could take an allocation of one group.
class GroupProbe {
 public:
  GroupProbe(const Cluster& cluster, const JobEntry& entry, const TaskGroup& group)
      : cluster_(cluster),
        job_(*entry.job),
        group_(group),
        ask_(group, cluster.config()),
        preempts_(may_preempt(cluster.config(), job_)),
        has_allocs_(!entry.open_allocs().empty()) {}

  const TaskGroup& group() const { return group_; }

  bool could_take(const NodeEntry& node) {
    if (!could_fit(node) || !node.node->takes_work() || !in_scope(job_, *node.node)) return false;
    if (has_volume_per_alloc(group_)) return true;
    if (!checker_) checker_.emplace(cluster_, job_, group_, 0);
    return checker_->rejection(*node.node) == nullptr;
  }

 private:
  // Counting on all that the job might take over or evict.
  bool could_fit(const NodeEntry& node) const {
    const NodeRoom& room = cluster_.rooms[node.position];
    if (ask_.may_fit(room.capacity, room.held) && ask_.fits(*node.node, ProposedUsage(node.ledger)))
      return true;
    if (!preempts_ && !has_allocs_) return false;
    ProposedUsage usage(node.ledger);
    for (const AllocPtr& alloc : node.allocs) {
      if (alloc->client_terminal()) continue;
      const bool replaceable =
          is_of(*alloc, job_) && (alloc->job->version != job_.version || alloc->terminal());
      const bool evictable = preempts_ && (alloc->job->priority < job_.priority || alloc->terminal());
      if (replaceable || evictable) usage.release(*alloc->grant);
    }
    return ask_.fits(*node.node, usage);
  }

  const Cluster& cluster_;
  const Job& job_;
  const TaskGroup& group_;
  ResourceAsk ask_;
  bool preempts_;
  bool has_allocs_;
  // It may have a pattern to compile.
  std::optional<FeasibilityChecker> checker_;
};

// A hold that is not firm yet has to meet the job in an evaluation, which makes it so.
bool is_firmly_held(const Cluster& cluster, const JobEntry& entry, const TaskGroup& group,
                    const NodeEntry& node, Time now) {
  if (cluster.all<Hold>().empty()) return false;
  const ResourceAsk ask(group, cluster.config());
  const ProposedUsage usage(node.ledger);
  if (!ask.fits(*node.node, usage)) return false;
  Random random(0);
  Context context{now, random};
  const PlanBuilder builder(cluster, entry, {}, context);
  const auto is_firm = [](const Backfill::Delay& delay) { return delay.hold->firm_since != 0; };
  const auto may_hand_over = [&](const AllocPtr& alloc) {
    return alloc->terminal() && !alloc->client_terminal() && is_of(*alloc, *entry.job);
  };
  return std::ranges::any_of(Backfill(builder, *entry.job, group, ask).delays(node, usage, nullptr),
                             is_firm) &&
         std::ranges::none_of(node.allocs, may_hand_over);
}

bool system_group_needs(const Cluster& cluster, const JobEntry& job_entry, const TaskGroup& group,
                        const NodeEntry& entry) {
  const Job& job = *job_entry.job;
  const Node& node = *entry.node;
  for (const AllocPtr& alloc : entry.allocs) {
    if (!is_of(*alloc, job) || alloc->group().name != group.name) continue;
    if (has_had_its_run(job, *alloc)) return false;
    if (alloc->terminal()) continue;
    return node.status != NodeStatus::ready || node.drain || alloc->client == ClientStatus::unknown ||
           (node.takes_work() && alloc->job->version != job.version) ||
           !FeasibilityChecker(cluster, job, group, 0).tolerates(node);
  }
  return group.count > 0 && GroupProbe(cluster, job_entry, group).could_take(entry);
}

// It waits for one of its allocations to end.
bool has_queue(const Allocation& alloc) {
  return alloc.group().max_concurrent > 0 || is_pipeline(*alloc.job) ||
         has_distinct_property(*alloc.job, alloc.group());
}

}  // namespace

bool mixes_versions(const JobEntry& entry) {
  const DeploymentPtr deployment = entry.latest_deployment();
  return entry.versions.size() > 1 && deployment && deployment->status != DeploymentPhase::successful;
}

NodeTest could_unblock(const Cluster& cluster, const JobEntry& entry,
                       const NameMap<PlacementMetrics>& failed_groups, Time now) {
  const auto any_node = [](const NodeEntry&) { return true; };
  if (!entry.job || entry.job->stop) return any_node;
  if (entry.job->is_system())
    return [&](const NodeEntry& node) { return system_job_needs(cluster, entry, node); };
  if (mixes_versions(entry)) return [](const NodeEntry& node) { return node.node->takes_work(); };
  // With several versions, what an older one gives up may make the difference to a quota or a hold.
  const bool has_older = entry.versions.size() > 1;
  const auto probes = std::make_shared<std::list<GroupProbe>>();
  for (const auto& [name, failure] : failed_groups) {
    const TaskGroup* group = entry.job->find_group(name);
    if (group == nullptr) return any_node;
    if (in_gang(*entry.job, *group) && failure.hopeless) continue;
    if (has_older || failure.quota_exhausted.empty()) probes->emplace_back(cluster, entry, *group);
  }
  return [&cluster, &entry, probes, has_older, now](const NodeEntry& node) {
    return std::ranges::any_of(*probes, [&](GroupProbe& probe) {
      return probe.could_take(node) &&
             (has_older || !is_firmly_held(cluster, entry, probe.group(), node, now));
    });
  };
}

bool system_job_needs(const Cluster& cluster, const JobEntry& entry, const NodeEntry& node) {
  if (!entry.job || entry.job->stop || entry.job->is_parent()) return false;
  const Job& job = *entry.job;
  // A deployment counts the nodes that it has to reach, and may hold a node to an older version.
  const DeploymentPtr deployment = entry.latest_deployment();
  if (deployment && deployment->status != DeploymentPhase::successful) return true;
  return std::ranges::any_of(job.groups, [&](const TaskGroup& group) {
    return has_distinct_property(job, group) || system_group_needs(cluster, entry, group, node);
  });
}

std::optional<Trigger> trigger_for_report(const Allocation& before, const Allocation& after) {
  if (before.client == ClientStatus::unknown && after.client != ClientStatus::unknown)
    return Trigger::reconnect;
  if (after.client_terminal() && !before.client_terminal()) {
    const bool unexpected = after.client != ClientStatus::complete || !after.job->is_batch();
    if (after.desired == DesiredStatus::run && unexpected) return Trigger::alloc_failure;
    if (has_queue(after) || (after.next_alloc && after.desired == DesiredStatus::run))
      return Trigger::queued_allocs;
    // A gang's next attempt waits for it.
    if (in_gang(after) && after.desired != DesiredStatus::run) return Trigger::queued_allocs;
    if (after.job->run_id && after.previous_alloc && after.group().disconnect) return Trigger::queued_allocs;
  }
  // A move or an update may be waiting for it.
  const bool health_changed = after.healthy().has_value() && before.healthy() != after.healthy();
  if (health_changed && after.previous_alloc)
    return after.deployment_id ? Trigger::deployment_watcher : Trigger::node_drain;
  return std::nullopt;
}

}  // namespace orch::scheduler
