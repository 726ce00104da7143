#include "cmd/server/core/evaluator.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "cmd/server/operations/nodes.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/log.hpp"
#include "scheduler/queue/order.hpp"
#include "scheduler/queue/quota.hpp"

namespace orch::server {
namespace {

// While namespaces compete, one takes at most this part of the cluster before their order is looked at again.
constexpr double part_a_turn = 0.01;

// The one that someone is most likely to be following: the newest submission, else the oldest.
bool leads(const EvalPtr& left, const EvalPtr& right) {
  const auto submitted = [](const Evaluation& eval) {
    return eval.triggered_by <= Trigger::job_scaling ? eval.create_index : 0;
  };
  return std::tuple(submitted(*right), left->create_index, left->id) <
         std::tuple(submitted(*left), right->create_index, right->id);
}

Evaluation with_outcome(Evaluation eval, const scheduler::Plan& plan, EvalStatus status, const Turn& turn) {
  eval.status = status;
  eval.failed_groups = plan.failed_groups;
  eval.quota_limit_reached.clear();
  for (const auto& [group, failure] : plan.failed_groups) {
    if (!failure.quota_exhausted.empty())
      eval.quota_limit_reached = scheduler::quota_of(turn.cluster(), eval.ns)->name;
  }
  eval.queued_allocations = plan.queued;
  if (status == EvalStatus::complete && !plan.updates.empty())
    eval.annotations = PlanAnnotations{plan.updates};
  eval.snapshot_index = turn.state.index();
  return eval;
}

bool waits_for_the_same(const Evaluation& left, const Evaluation& right) {
  const auto same_failure = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.quota_exhausted == other.second.quota_exhausted &&
           one.second.hopeless == other.second.hopeless;
  };
  return left.queued_allocations == right.queued_allocations &&
         left.quota_limit_reached == right.quota_limit_reached &&
         std::ranges::equal(left.failed_groups, right.failed_groups, same_failure);
}

Evaluation successor(const Evaluation& eval, Trigger trigger, Turn& turn) {
  return {.id = turn.random.id(),
          .ns = eval.ns,
          .priority = eval.priority,
          .type = eval.type,
          .triggered_by = trigger,
          .job_id = eval.job_id,
          .job_modify_index = eval.job_modify_index,
          .previous_eval = eval.id};
}

}  // namespace

void Evaluator::note_open(const Cluster& cluster, const EvalPtr& eval) {
  const JobEntry* entry = cluster.find_job(eval->job_key());
  if (eval->status == EvalStatus::blocked && entry->job) {
    blocked_.block(cluster, *entry->job, eval);
  } else if (eval->wait_until != Time{}) {
    waiting_.set(eval->id, eval->wait_until);
  } else {
    enqueue(eval->job_key(), eval->priority);
  }
}

void Evaluator::enqueue(const JobKey& key, std::int64_t priority) {
  ready_.advance(key, {.negated_priority = -priority, .ticket = ++last_ticket_});
}

// A job that has waited for room keeps its place, while a newcomer lets the next have a turn.
void Evaluator::resume(const Turn& turn, const Round& round) {
  if (!round.blocked || !round.entry.job) return enqueue(round.entry.key, round.lead()->priority);
  ready_.advance(round.entry.key, scheduler::place_of(turn.cluster(), *round.entry.job));
}

void Evaluator::move_waits(Duration step) {
  for (KeyedQueue<Id> before = std::exchange(waiting_, {}); !before.empty();) {
    const Time due = moved(before.next(), step);
    waiting_.set(before.take_first(), due);
  }
}

Time Evaluator::next_wake() const {
  return !ready_.empty() || blocked_.has_news() || holds_.has_news() ? Time{} : waiting_.next();
}

void Evaluator::step(Turn& turn, std::span<const Id> overdue_nodes) {
  while (const std::optional<Id> id = waiting_.take_due(turn.now)) {
    const EvalPtr eval = turn.state.eval(*id);
    if (eval && !eval->terminal()) enqueue(eval->job_key(), eval->priority);
  }
  holds_.review(turn, blocked_, cache_);
  if (const std::optional<JobKey> key =
          blocked_.has_news() ? blocked_.next_to_try(turn.cluster(), turn.now) : std::nullopt) {
    const JobPtr job = turn.state.job(*key);
    ready_.advance(*key, job ? scheduler::place_of(turn.cluster(), *job) : scheduler::Place());
  }
  if (ready_.empty()) return;
  const JobKey key = ready_.first(scheduler::QueueOrder(turn.cluster(), turn.now));
  ready_.erase(key);
  run(turn, key, overdue_nodes);
  holds_.review(turn, blocked_, cache_);
}

void Evaluator::run(Turn& turn, const JobKey& key, std::span<const Id> overdue_nodes) {
  blocked_.unblock(key);
  const JobEntry* entry = turn.cluster().find_job(key);
  if (entry == nullptr) return;
  Round round{*entry};
  for (Id id : entry->open_evals) {
    const EvalPtr& eval = entry->evals.at(id);
    // With nothing left to run, there is nothing to wait for.
    const bool is_due = eval->wait_until <= turn.now || !entry->job || entry->job->stop;
    if (eval->status == EvalStatus::blocked) {
      round.blocked = eval;
    } else if (is_due) {
      round.pending.push_back(eval);
    }
  }
  std::sort(round.pending.begin(), round.pending.end(), leads);
  if (!round.lead()) return;

  try {
    turn.state.atomically([&] {
      scheduler::Context context{turn.now, turn.random, turn.settings.placements_a_turn, &cache_};
      context.overdue_nodes = overdue_nodes;
      const std::int64_t priority = round.lead()->priority;
      if (ready_.has_rival(key.ns, priority) || blocked_.has_rival(key.ns, priority))
        context.part = part_a_turn;
      scheduler::Plan plan = schedule_(turn.cluster(), *entry, *round.lead(), context);
      const bool has_placed =
          std::ranges::any_of(plan.allocs, [](const auto& alloc) { return alloc->create_index == 0; });
      apply(turn, round, plan);
      holds_.note_plan(turn, blocked_, key, has_placed, plan.kept_out_by);
      if (plan.unfinished) {
        resume(turn, round);
      } else {
        conclude(turn, round, plan);
      }
    });
    failed_deliveries_.erase(key);
  } catch (const scheduler::NodeFault& fault) {
    cache_ = {};
    if (set_node_aside(turn, fault.node_id(), fault.what())) return enqueue(key, round.lead()->priority);
    retry_or_fail(turn, round, fault.what());
  } catch (const std::exception& error) {
    cache_ = {};
    retry_or_fail(turn, round, error.what());
  }
}

void Evaluator::apply(Turn& turn, const Round& round, scheduler::Plan& plan) {
  for (const std::shared_ptr<Deployment>& deployment : plan.deployments)
    turn.state.put(std::move(*deployment));
  std::set<JobKey> victims;
  for (const std::shared_ptr<Allocation>& alloc : plan.allocs) {
    if (alloc->desired == DesiredStatus::evict && alloc->job->key() != round.entry.key)
      victims.insert(alloc->job->key());
  }
  turn.state.put(plan.allocs);
  for (Evaluation& followup : plan.followups) {
    if (!followup.previous_eval) followup.previous_eval = round.lead()->id;
    turn.state.put(std::move(followup));
  }
  for (const JobKey& victim : victims)
    turn.ensure_evaluation(*turn.cluster().find_job(victim), Trigger::preemption);
}

void Evaluator::conclude(Turn& turn, const Round& round, const scheduler::Plan& plan) {
  const JobPtr job = round.entry.job;
  const bool must_wait = job && !plan.failed_groups.empty();
  for (Id id : plan.needless_followups) {
    Evaluation followup = *round.entry.evals.at(id);
    followup.status = EvalStatus::canceled;
    followup.status_description = "nothing waits for it any more";
    waiting_.erase(id);
    turn.state.put(std::move(followup));
  }
  const DeploymentPtr deployment = round.entry.latest_deployment();
  const Id deployment_id = deployment && deployment->job_version == job->version ? deployment->id : Id{};

  EvalPtr blocked;
  if (round.pending.empty()) {
    Evaluation woken =
        with_outcome(*round.blocked, plan, must_wait ? EvalStatus::blocked : EvalStatus::complete, turn);
    if (!must_wait) woken.status_description.clear();
    if (deployment_id) woken.deployment_id = deployment_id;
    // Waking to no avail is not worth a write.
    const bool is_news = !must_wait || !plan.allocs.empty() || !waits_for_the_same(woken, *round.blocked);
    blocked = is_news ? turn.state.put(std::move(woken)) : round.blocked;
  } else {
    if (round.blocked) {
      Evaluation superseded = *round.blocked;
      superseded.status = EvalStatus::canceled;
      superseded.status_description =
          fmt::format("superseded by evaluation {}", round.lead()->id.short_str());
      superseded.next_eval = round.lead()->id;
      turn.state.put(std::move(superseded));
    }
    if (must_wait) {
      Evaluation eval = with_outcome(successor(*round.lead(), Trigger::queued_allocs, turn), plan,
                                     EvalStatus::blocked, turn);
      eval.status_description = "created to place remaining allocations";
      blocked = turn.state.put(std::move(eval));
    }
    for (const EvalPtr& pending : round.pending) {
      Evaluation eval = with_outcome(*pending, plan, EvalStatus::complete, turn);
      eval.blocked_eval = blocked ? blocked->id : Id{};
      eval.status_description.clear();
      if (deployment_id) eval.deployment_id = deployment_id;
      waiting_.erase(eval.id);
      turn.state.put(std::move(eval));
    }
  }
  if (must_wait) blocked_.block(turn.cluster(), *job, blocked);
}

void Evaluator::retry_or_fail(Turn& turn, const Round& round, const std::string& cause) {
  const JobKey key = round.entry.key;
  const int deliveries = ++failed_deliveries_[key];
  log::error("scheduler", "evaluation {} of job {} failed (try {} of {}): {}", round.lead()->id.short_str(),
             quote(key.id), deliveries, delivery_limit, cause);
  if (deliveries < delivery_limit) return waiting_.set(round.lead()->id, turn.now + deliveries * 1s);

  failed_deliveries_.erase(key);
  Evaluation followup = successor(*round.lead(), Trigger::failed_follow_up, turn);
  followup.wait_until = turn.now + 1min + Duration(turn.random.below(Duration(5min).count()));
  std::vector<EvalPtr> failed = round.pending;
  if (round.blocked) failed.push_back(round.blocked);
  for (const EvalPtr& open : failed) {
    Evaluation eval = *open;
    eval.status = EvalStatus::failed;
    eval.status_description =
        fmt::format("evaluation reached delivery limit ({}): {}", delivery_limit, cause);
    eval.next_eval = followup.id;
    turn.state.put(std::move(eval));
  }
  turn.state.put(std::move(followup));
}

}  // namespace orch::server
