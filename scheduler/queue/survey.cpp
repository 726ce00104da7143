#include "scheduler/queue/survey.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "lib/model/job/gang.hpp"
#include "scheduler/explain/diagnosis.hpp"
#include "scheduler/queue/backfill.hpp"
#include "scheduler/queue/holding.hpp"
#include "scheduler/queue/order.hpp"
#include "scheduler/queue/quota.hpp"
#include "scheduler/queue/shape.hpp"

namespace orch::scheduler {
namespace {

struct Waiter {
  QueueOrder::Key key;
  const Job* job;
  const Evaluation* eval;
};

class Survey {
 public:
  Survey(const Cluster& cluster, Time now, const MaySee& may_see)
      : cluster_(cluster), now_(now), may_see_(may_see) {
    const QueueOrder order(cluster, now);
    for (const auto& [id, eval] : cluster.blocked_evals) {
      const JobPtr& job = cluster.find_job(eval->job_key())->job;
      if (!job || job->stop || eval->failed_groups.empty()) continue;
      const Waiter& waiter = waiters.emplace_back(Waiter{order.key(*job), job.get(), eval.get()});
      if (holds_nodes(*job)) holders_.emplace(waiter.key, std::pair(job.get(), scope_of(*job, *eval)));
    }
  }

  QueueEntry entry_of(const Waiter& waiter, std::int64_t position) {
    const Job& job = *waiter.job;
    QueueEntry entry{position, job.ns, job.id, job.priority, job.submit_time};
    for (const auto& [group, failure] : waiter.eval->failed_groups)
      entry.waiting += failure.coalesced_failures + 1;
    std::tie(entry.cause, entry.reason) = reason_of(waiter);
    return entry;
  }

  std::vector<Waiter> waiters;

 private:
  std::pair<WaitCause, std::string> reason_of(const Waiter& waiter) {
    const Job& job = *waiter.job;
    const Job* ahead = holder_ahead_of(waiter);
    if (holds_nodes(job) && ahead == nullptr)
      return {WaitCause::first, "first in line; room is held for it on " + held_nodes(job)};
    if (std::string reason = quota_reason(waiter); !reason.empty())
      return {WaitCause::quota, std::move(reason)};
    const bool could_fit = batch_work_is_in_the_way(waiter);
    for (const TaskGroup& group : job.groups) {
      const auto failure = waiter.eval->failed_groups.find(group.name);
      if (failure != waiter.eval->failed_groups.end() && failure->second.hopeless &&
          (!could_fit || in_gang(job, group)))
        return {WaitCause::no_node, "no node could run it: " + lasting_cause(failure->second)};
    }
    if (!could_fit)
      return {WaitCause::services, "no node that takes work has room for it, even once batch work has ended"};
    if (ahead == nullptr) return {WaitCause::services, "no room, and none is held for it"};
    const std::string name = !may_see_(ahead->ns) ? "a job of another namespace"
                             : ahead->ns == job.ns
                                 ? quote(ahead->id)
                                 : fmt::format("{} of namespace {}", quote(ahead->id), quote(ahead->ns));
    return {WaitCause::behind,
            fmt::format("behind {}, for which room is held on {}", name, held_nodes(*ahead))};
  }

  bool holds_nodes(const Job& job) const {
    const Hold* hold = hold_of(cluster_, job);
    return hold != nullptr && !hold->nodes.empty();
  }

  // Only the first of jobs that are alike is evaluated again, so the others' figures are worked out here.
  std::string quota_reason(const Waiter& waiter) const {
    const Job& job = *waiter.job;
    if (quota_of(cluster_, job.ns) == nullptr) return {};
    Random random(0);
    Context context{now_, random};
    const PlanBuilder builder(cluster_, *cluster_.find_job(job.key()), {}, context);
    QuotaRoom quota(builder, job);
    for (const auto& [name, failure] : waiter.eval->failed_groups) {
      const TaskGroup* group = job.find_group(name);
      if (group == nullptr || !quota.applies()) continue;
      const Amounts step = least_step_of(job, *group, cluster_.config());
      if (const Strings alone = quota.excesses_alone(step); !alone.empty())
        return fmt::format("over quota {} even by itself: {}", quote(quota.name()), join(alone, ", "));
      Strings excesses = quota.excesses(step);
      // What these count for depends on the node.
      if (excesses.empty() && (step.cores > 0 || !step.devices.empty())) excesses = failure.quota_exhausted;
      if (!excesses.empty())
        return fmt::format("over quota {}: {}", quote(quota.name()), join(excesses, ", "));
    }
    return {};
  }

  // The one that holds room of the kind that it wants, or else the first if some hold has kept it out.
  const Job* holder_ahead_of(const Waiter& waiter) const {
    const auto end = holders_.lower_bound(waiter.key);
    if (end == holders_.begin()) return nullptr;
    const std::string scope = scope_of(*waiter.job, *waiter.eval);
    for (auto holder = holders_.begin(); holder != end; ++holder) {
      if (holder->second.second == scope) return holder->second.first;
    }
    const bool was_kept_out = std::ranges::any_of(waiter.eval->failed_groups, [](const auto& failure) {
      return failure.second.dimension_exhausted.contains(held_label);
    });
    return was_kept_out ? holders_.begin()->second.first : nullptr;
  }

  bool batch_work_is_in_the_way(const Waiter& waiter) {
    const auto [known, is_new] = by_shape_.try_emplace(shape_of(*waiter.job, *waiter.eval));
    if (is_new) known->second = could_make_room(cluster_, *waiter.job, *waiter.eval, cluster_.node_list);
    return known->second;
  }

  std::string held_nodes(const Job& job) const {
    const std::vector<HeldNode>& nodes = hold_of(cluster_, job)->nodes;
    const NodeEntry* only = nodes.size() == 1 ? cluster_.find_node(nodes.front().node_id) : nullptr;
    return only != nullptr ? "node " + quote(only->node->name) : counted(std::ssize(nodes), "node");
  }

  const Cluster& cluster_;
  const Time now_;
  const MaySee& may_see_;
  // Each with its scope.
  std::map<QueueOrder::Key, std::pair<const Job*, std::string>> holders_;
  NameMap<bool> by_shape_;
};

std::vector<NamespaceShare> shares_of(const Cluster& cluster, const std::vector<Waiter>& waiters, Time now) {
  Tally waiting = {{"default", 0}};
  for (const auto& [name, ns] : cluster.all<Namespace>()) waiting[name] = 0;
  for (const Waiter& waiter : waiters) ++waiting[waiter.job->ns];

  std::vector<NamespaceShare> shares;
  double active_shares = 0;
  for (const auto& [name, count] : waiting) {
    NamespaceShare& share = shares.emplace_back(NamespaceShare{name, share_of(cluster, name)});
    share.held = dominant_part(cluster, present_usage(cluster, name));
    share.average = dominant_part(cluster, average_usage(cluster, name, now));
    share.jobs_waiting = count;
    share.due = share.held > 0 || count > 0 ? static_cast<double>(share.share) : 0;
    active_shares += share.due;
  }
  for (NamespaceShare& share : shares) share.due /= std::max(active_shares, 1.0);
  return shares;
}

}  // namespace

QueueListing survey_queue(const Cluster& cluster, Time now, const MaySee& may_see) {
  Survey survey(cluster, now, may_see);
  std::ranges::sort(survey.waiters, {}, &Waiter::key);
  QueueListing listing;
  for (const Waiter& waiter : survey.waiters) {
    ++listing.length;
    if (may_see(waiter.job->ns)) listing.jobs.push_back(survey.entry_of(waiter, listing.length));
  }
  listing.namespaces = shares_of(cluster, survey.waiters, now);
  std::erase_if(listing.namespaces, [&](const NamespaceShare& share) { return !may_see(share.name); });
  return listing;
}

QueueListing survey_job(const Cluster& cluster, const JobKey& key, Time now, const MaySee& may_see) {
  Survey survey(cluster, now, may_see);
  QueueListing listing{std::ssize(survey.waiters)};
  const auto own = std::ranges::find_if(survey.waiters, [&](const Waiter& waiter) {
    return waiter.job->id == key.id && waiter.job->ns == key.ns;
  });
  if (own == survey.waiters.end() || !may_see(key.ns)) return listing;
  const auto ahead =
      std::ranges::count_if(survey.waiters, [&](const Waiter& other) { return other.key < own->key; });
  listing.jobs.push_back(survey.entry_of(*own, ahead + 1));
  return listing;
}

}  // namespace orch::scheduler
