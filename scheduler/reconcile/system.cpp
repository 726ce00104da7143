#include "scheduler/reconcile/system.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>

#include "lib/model/volume/lookup.hpp"
#include "scheduler/explain/diagnosis.hpp"
#include "scheduler/feasible/ready_nodes.hpp"
#include "scheduler/reconcile/node_loss.hpp"
#include "scheduler/reconcile/reschedule.hpp"
#include "scheduler/reconcile/rollout.hpp"

namespace orch::scheduler {
namespace {

// A node that should run the group, and what it has of it.
struct Post {
  const NodeEntry* node;
  // Its newest allocation, if that still matters.
  const Allocation* last;
};

class SystemGroup {
 public:
  SystemGroup(PlanBuilder& builder, Rollout& rollout, const TaskGroup& group)
      : builder_(builder),
        job_(*builder.entry.job),
        group_(group),
        rollout_(rollout),
        updater_(builder, group),
        scorer_(builder, job_, group),
        updates_(builder.updates(group)) {}

  void schedule(const std::vector<const Allocation*>& allocs) {
    const std::unordered_map<Id, const Allocation*> newest = newest_by_node(allocs);
    for (const NodeEntry* node : builder_.cluster.node_list) {
      const auto found = newest.find(node->node->id);
      examining(*node, [&] { survey({node, found == newest.end() ? nullptr : found->second}); });
    }
    begin_rollout();
    for (const Allocation* alloc : in_place_)
      members_.push_back(&updater_.update_in_place(*alloc, rollout_.id_for(group_)));
    replace_outdated();
    for (const Post& post : vacant_) fill(post);
    // Until all are placed, the total is not known.
    if (!builder_.plan.unfinished) rollout_.set_total(group_, total_);
    report_failures();
  }

 private:
  std::unordered_map<Id, const Allocation*> newest_by_node(const std::vector<const Allocation*>& allocs) {
    const auto claim = [](const Allocation& alloc) {
      return std::pair(!alloc.terminal(), alloc.create_index);
    };
    std::unordered_map<Id, const Allocation*> newest;
    for (const Allocation* alloc : allocs) {
      const Allocation*& kept = newest[alloc->node_id];
      if (kept == nullptr || claim(*alloc) > claim(*kept)) std::swap(kept, alloc);
      if (alloc != nullptr && !alloc->terminal()) stop(*alloc, because::not_needed);
    }
    return newest;
  }

  void stop(const Allocation& alloc, std::string_view description) {
    builder_.stop(alloc, description);
    ++updates_.stop;
  }

  void survey(const Post& post) {
    const Node& node = *post.node->node;
    if (post.last != nullptr && !post.last->terminal() && keeps_running(post)) return;
    if (group_.count == 0 || !node.takes_work() || !in_scope(job_, node)) return;
    if (post.last != nullptr && has_had_its_run(job_, *post.last)) {
      is_anywhere_ = true;
    } else if (scorer_.filter.rejection(node) == nullptr) {
      vacant_.push_back(post);
    }
  }

  bool keeps_running(const Post& post) {
    const Allocation& alloc = *post.last;
    const Node& node = *post.node->node;
    if (alloc.transition.reschedule ||
        drain_ends(builder_.cluster, alloc, *post.node, builder_.context.now)) {
      builder_.edit(alloc).transition.migrate = true;
      stop(alloc, because::migrated);
      return false;
    }
    if (group_.count == 0 || !scorer_.filter.tolerates(node)) {
      stop(alloc, updater_.is_current(alloc) ? because::node_unsuitable : because::not_needed);
      return false;
    }
    is_anywhere_ = true;
    if (updater_.is_current(alloc) || !node.takes_work()) {
      ++updates_.ignore;
      if (updater_.is_current(alloc) && node.takes_work()) members_.push_back(&alloc);
    } else if (updater_.needs_restart(alloc)) {
      outdated_.push_back(post);
    } else {
      in_place_.push_back(&alloc);
    }
    return true;
  }

  void begin_rollout() {
    const std::int64_t posts = std::ssize(outdated_) + std::ssize(in_place_) + std::ssize(vacant_);
    if (!rollout_.can_begin() || !is_deployed(job_, group_) || posts == 0) return;
    const std::int64_t percent_of_nodes =
        (posts * std::min<std::int64_t>(group_.update->canary, 100) + 99) / 100;
    rollout_.begin(group_, posts,
                   std::min({percent_of_nodes, group_.update->max_parallel, std::ssize(outdated_)}));
  }

  bool has_joined(const Allocation& alloc) const {
    return alloc.deployment_id && alloc.deployment_id == rollout_.id_for(group_);
  }

  std::int64_t canaries_missing() const {
    const auto is_canary = [&](const Allocation* alloc) {
      return alloc != nullptr && has_joined(*alloc) && alloc->is_canary() &&
             alloc->desired == DesiredStatus::run;
    };
    return rollout_.canaries(group_) - std::ranges::count_if(members_, is_canary) -
           std::ranges::count_if(vacant_, is_canary, &Post::last);
  }

  std::int64_t replacements_allowed() {
    if (rollout_.is(DeploymentPhase::running) && rollout_.canaries(group_) > 0) return canaries_missing();
    if (rollout_.holds(group_)) return 0;
    if (rollout_.active(group_) == nullptr) return std::ssize(outdated_);
    std::int64_t allowed = group_.update->max_parallel;
    Time last_replaced;
    for (const Allocation* alloc : members_) {
      if (!has_joined(*alloc)) continue;
      if (alloc->healthy() == false) return 0;
      if (!alloc->healthy()) --allowed;
      // One from the future was made before the clock was set back.
      if (alloc->previous_alloc && alloc->create_time <= builder_.context.now)
        last_replaced = std::max(last_replaced, alloc->create_time);
    }
    for (const Post& post : vacant_) {
      if (post.last != nullptr && has_joined(*post.last) && post.last->client == ClientStatus::failed)
        return 0;
    }
    const Time next_set = later(last_replaced, group_.update->stagger);
    if (allowed <= 0 || next_set <= builder_.context.now) return allowed;
    builder_.wake_at(next_set, Trigger::rolling_update);
    return 0;
  }

  void replace_outdated() {
    total_ = std::ssize(outdated_) +
             std::ranges::count_if(members_, [&](const Allocation* alloc) { return has_joined(*alloc); });
    if (outdated_.empty()) return;
    std::int64_t allowed = replacements_allowed();
    const bool canary = rollout_.canaries(group_) > 0;
    for (const Post& post : outdated_) {
      if (allowed > 0 &&
          place(scorer_, post,
                {&builder_.entry.job, &group_, 0, PlacementReason::update, canary, post.last})) {
        ++(canary ? updates_.canary : updates_.destructive_update);
        --allowed;
      } else {
        ++updates_.ignore;
      }
    }
  }

  // While a rollout is held, a node gets what it had, or else what the others still run.
  const JobPtr& version_for(const Post& post) {
    if (!rollout_.holds(group_)) return builder_.entry.job;
    if (post.last != nullptr && post.last->desired == DesiredStatus::run) {
      return updater_.needs_restart(*post.last) ? post.last->job : builder_.entry.job;
    }
    return outdated_.empty() ? builder_.entry.job : outdated_.front().last->job;
  }

  void fill(const Post& post) {
    const JobPtr& version = version_for(post);
    PlacementRequest request{&version, version->find_group(group_.name)};
    const Allocation* last = post.last != nullptr ? &builder_.current(*post.last) : nullptr;
    if (last != nullptr && !last->client_terminal()) request.previous = last;
    request.canary = version == builder_.entry.job && rollout_.canaries(group_) > 0;
    if (last != nullptr && last->client_terminal() && last->desired == DesiredStatus::run &&
        !job_.is_batch()) {
      request.previous = last;
      request.reason =
          last->job->version == version->version ? PlacementReason::reschedule : PlacementReason::update;
      if (request.reason == PlacementReason::reschedule && retry_of(builder_, *last) != Retry::now) {
        is_anywhere_ = true;
        total_ += has_joined(*last) || version != builder_.entry.job ? 1 : 0;
        return;
      }
    }
    std::optional<NodeScorer> old_scorer;
    NodeScorer& scorer =
        version == builder_.entry.job ? scorer_ : old_scorer.emplace(builder_, *version, *request.group);
    if (!place(scorer, post, request)) return;
    ++updates_.place;
    ++total_;
  }

  bool place(NodeScorer& scorer, const Post& post, PlacementRequest request) {
    if (builder_.context.budget <= 0) {
      builder_.plan.unfinished = true;
      return false;
    }
    const Node& node = *post.node->node;
    const bool displaces = request.previous != nullptr && is_settled(builder_.current(*request.previous));
    if (displaces) scorer.properties.count(node, -1);
    std::optional<NodeOption> option;
    if (scorer.filter.rejection(node) == nullptr && scorer.properties.allows(node)) {
      option = examining(*post.node, [&] {
        return scorer.option(*post.node, {request.previous}, may_preempt(builder_.cluster.config(), job_));
      });
    }
    scorer.quota.replace(replaced_by(request));
    if (!option || !scorer.within_quota(*option, {request.previous})) {
      if (scorer.properties.allows(node)) full_.push_back(post.node);
      if (displaces) scorer.properties.count(node, +1);
      return false;
    }
    if (&scorer == &scorer_) request.deployment_id = rollout_.id_for(group_);
    option->score.final_score = static_cast<float>(NodeScorer::complete({}, *option).final_score);
    if (!metrics_) {
      metrics_ = ready_nodes_for(builder_, job_)->metrics;
      metrics_->nodes_evaluated = 1;
    }
    commit(scorer, request, {post.node, std::move(option->victims), {option->score}}, metrics_);
    is_anywhere_ = true;
    return true;
  }

  // A full node is a failure. Nodes that do not qualify are one only if no node does.
  void report_failures() {
    if (group_.count == 0 || builder_.plan.unfinished || (full_.empty() && is_anywhere_)) return;
    PlacementMetrics metrics = failure_metrics(
        scorer_, full_.empty() ? sample_rejected_nodes(scorer_) : find_rejected_nodes(scorer_, full_));
    metrics.coalesced_failures = std::max<std::int64_t>(std::ssize(full_) - 1, 0);
    metrics.hopeless = metrics.hopeless && !is_anywhere_;
    builder_.plan.failed_groups[group_.name] = std::move(metrics);
    builder_.plan.queued[group_.name] = std::ssize(full_);
  }

  PlanBuilder& builder_;
  const Job& job_;
  const TaskGroup& group_;
  Rollout& rollout_;
  Updater updater_;
  NodeScorer scorer_;
  DesiredUpdates& updates_;
  Box<PlacementMetrics> metrics_;

  // Those that run the present version on nodes that take work.
  std::vector<const Allocation*> members_;
  std::vector<const Allocation*> in_place_;
  std::vector<Post> outdated_;
  std::vector<Post> vacant_;
  std::vector<const NodeEntry*> full_;
  // How many nodes the deployment has to reach.
  std::int64_t total_ = 0;
  bool is_anywhere_ = false;
};

}  // namespace

void schedule_system(PlanBuilder& builder, const AllocsByGroup& allocs) {
  Rollout rollout(builder);
  const std::vector<TaskGroup>& groups = builder.entry.job->groups;
  for (std::size_t position = 0; position < groups.size(); ++position) {
    SystemGroup(builder, rollout, groups[position]).schedule(allocs[position]);
  }
}

bool drain_ends(const Cluster& cluster, const Allocation& alloc, const NodeEntry& node, Time now) {
  const Job& job = *alloc.job;
  const DrainStrategy* drain = node.node->drain.get();
  if (drain == nullptr || (drain->ignore_system_jobs && !job.is_batch())) return false;
  if (is_needed_for_volumes(cluster, alloc, is_overdue(*node.node, now))) return false;
  if (is_overdue(*node.node, now)) return true;
  const auto must_go_first = [&](const AllocPtr& other) {
    return other->job->type != "system" && !other->client_terminal() &&
           !is_needed_for_volumes(cluster, *other, false);
  };
  return !job.is_batch() && std::ranges::none_of(node.allocs, must_go_first);
}

bool has_had_its_run(const Job& job, const Allocation& alloc) {
  return job.is_batch() && alloc.counts_for(job) && alloc.desired == DesiredStatus::run &&
         (alloc.client == ClientStatus::complete || alloc.client == ClientStatus::failed);
}

}  // namespace orch::scheduler
