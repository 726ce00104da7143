#include "scheduler/rank/placement.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "lib/model/alloc/replica.hpp"
#include "scheduler/explain/diagnosis.hpp"
#include "scheduler/queue/order.hpp"
#include "scheduler/rank/rebalance.hpp"
#include "scheduler/reconcile/node_loss.hpp"
#include "scheduler/reconcile/reschedule.hpp"

namespace orch::scheduler {
namespace {

bool is_move(const PlacementRequest& request) {
  return request.reason == PlacementReason::drain || request.reason == PlacementReason::rebalance;
}

PlacementHints hints_for(const PlacementRequest& request) { return {request.previous, is_move(request)}; }

void succeed(PlanBuilder& builder, const PlacementRequest& request, Allocation& alloc) {
  const Allocation& previous = *request.previous;
  alloc.previous_alloc = previous.id;
  Allocation& old = builder.edit(previous);
  old.next_alloc = alloc.id;
  if (request.reason == PlacementReason::reschedule) {
    alloc.reschedule_tracker = tracker_after(previous, builder.context.now);
    builder.stop(previous, because::rescheduled);
  } else if (request.reason == PlacementReason::update) {
    builder.stop(previous, because::updated);
  } else if (is_move(request)) {
    old.transition.migrate = true;
    if (!can_overlap(*previous.job, previous.group())) builder.stop(previous, because::migrated);
  } else if (previous.client == ClientStatus::lost) {
    alloc.reschedule_tracker = previous.reschedule_tracker;
  }
}

void evict(PlanBuilder& builder, const Allocation& victim, Allocation& alloc) {
  alloc.preempted.push_back(victim.id);
  if (builder.current(victim).desired != DesiredStatus::run) return;
  Allocation& evicted = builder.edit(victim);
  evicted.desired = DesiredStatus::evict;
  evicted.desired_description = "Preempted by alloc ID " + alloc.id.str();
  evicted.preempted_by = alloc.id;
  ++builder.updates(alloc.group()).preemptions;
}

// Places requests that are all for one group and version.
class Placer {
 public:
  Placer(PlanBuilder& builder, const PlacementRequest& first, std::int64_t wanted)
      : builder_(builder),
        scorer_(builder, **first.job, *first.group, first.index, first.previous),
        iterator_(scorer_, wanted) {}

  bool has_room(const PlacementRequest& request) {
    scorer_.quota.replace(replaced_by(request));
    return request.previous != nullptr || (!is_full_ && iterator_.best({}));
  }

  // Tries the first of those that it stands for.
  bool place(const PlacementRequest& request) {
    scorer_.quota.replace(replaced_by(request));
    // After one failure, only a predecessor's room can make a difference.
    const bool frees_room = request.previous != nullptr &&
                            (!request.previous->client_terminal() || never_started(*request.previous));
    if (!(is_full_ && !frees_room) && try_to_place(request)) return true;
    if (request.reason == PlacementReason::rebalance) {
      builder_.edit(*request.previous).transition.migrate = false;
      return false;
    }
    if (request.reason == PlacementReason::drain) {
      builder_.edit(*request.previous).transition.migrate = true;
      builder_.stop(*request.previous, because::migrated);
      recount(request.previous->node_id, -1);
    }
    is_full_ = true;
    record_failures(1);
    return false;
  }

  void record_failures(std::int64_t count) {
    const std::string& name = scorer_.group.name;
    builder_.plan.queued[name] += count;
    NameMap<PlacementMetrics>& failed = builder_.plan.failed_groups;
    if (!failed.contains(name)) {
      failed[name] = failure_metrics(scorer_, sample_rejected_nodes(scorer_));
      --count;
    }
    failed[name].coalesced_failures += count;
  }

 private:
  bool try_to_place(const PlacementRequest& request) {
    const bool displaces = request.previous != nullptr && is_settled(builder_.current(*request.previous));
    if (displaces) recount(request.previous->node_id, -1);
    std::optional<Selection> selection = iterator_.best(hints_for(request), request.node);
    // Its turn may come long after the rebalance was planned.
    if (selection && request.reason == PlacementReason::rebalance &&
        !is_worth_moving(scorer_, node_of(builder_, *request.previous), *selection))
      selection.reset();
    if (!selection) {
      if (displaces) recount(request.previous->node_id, +1);
      return false;
    }
    const NodeEntry& node = *selection->node;
    commit(scorer_, request, *selection, iterator_.metrics());
    iterator_.rescore(node);
    is_full_ = false;
    return true;
  }

  void recount(Id node_id, std::int64_t step) {
    const NodeEntry* node = builder_.cluster.find_node(node_id);
    if (node == nullptr) return;
    scorer_.properties.count(*node->node, step);
    iterator_.rescore(*node);
  }

  PlanBuilder& builder_;
  NodeScorer scorer_;
  RankIterator iterator_;
  bool is_full_ = false;
};

}  // namespace

bool can_overlap(const Job& job, const TaskGroup& group) {
  const auto writes = [](const auto& volume) { return !volume.second.read_only; };
  return group.migrate && !group.migrate->stop_first && !group.ephemeral_disk->migrate &&
         std::ranges::none_of(group.volumes, writes) && !has_contested_volume(group) &&
         !has_distinct_property(job, group);
}

void charge_turn(PlanBuilder& builder, const Grant& grant) {
  Context& context = builder.context;
  --context.budget;
  if (!context.part) return;
  Amounts taken;
  taken.add(grant);
  *context.part -= dominant_part(builder.cluster, by_resource(taken));
  if (*context.part <= 0) context.budget = 0;
}

void commit(NodeScorer& scorer, const PlacementRequest& request, const Selection& selection,
            const Box<PlacementMetrics>& metrics) {
  PlanBuilder& builder = scorer.builder;
  const Node& node = *selection.node->node;
  ProposedUsage usage = scorer.usage_for(*selection.node, hints_for(request));
  for (const Allocation* victim : selection.victims) usage.release(*victim->grant);

  auto alloc = new_allocation();
  alloc->id = builder.context.random.id();
  alloc->set_job(*request.job, request.group->name);
  alloc->index = request.index;
  if (request.group->each) alloc->input = request.group->each->inputs.at(request.index);
  alloc->eval_id = builder.eval_id;
  alloc->node_id = node.id;
  alloc->node_name = node.name;
  alloc->grant = scorer.ask.grant(node, usage, builder.context.random);
  alloc->metrics = metrics;
  alloc->scores = selection.scores;
  alloc->deployment_id = request.deployment_id;
  if (request.canary) alloc->deployment_status = DeploymentStatus{.canary = true};
  if (request.previous != nullptr) succeed(builder, request, *alloc);
  for (const Allocation* victim : selection.victims) evict(builder, *victim, *alloc);

  scorer.properties.count(node, +1);
  charge_turn(builder, *std::as_const(alloc->grant));
  builder.add(std::move(alloc), *selection.node, request.previous);
}

std::size_t place_all(PlanBuilder& builder, std::span<PlacementRequest> requests) {
  std::int64_t total = 0;
  for (const PlacementRequest& request : requests) total += request.count;
  std::optional<Placer> placer;
  const TaskGroup* group = nullptr;
  for (std::size_t done = 0; done < requests.size();) {
    PlacementRequest& request = requests[done];
    const bool all_are_alike = !has_volume_per_alloc(*request.group) && !has_contested_volume(*request.group);
    if (std::exchange(group, request.group) != request.group || !all_are_alike)
      placer.emplace(builder, request, std::min({builder.context.budget, group->count, total}));
    // A failure takes nothing from the budget, and to report it now saves a turn.
    if (builder.context.budget <= 0 && placer->has_room(request)) return done;
    const bool is_placed = placer->place(request);
    if (request.count == 1) {
      ++done;
    } else if (!is_placed && all_are_alike) {
      placer->record_failures(request.count - 1);
      ++done;
    } else {
      ++request.index;
      --request.count;
    }
  }
  return requests.size();
}

}  // namespace orch::scheduler
