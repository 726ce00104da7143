#include "cmd/server/core/core.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "cmd/server/acl/acl.hpp"
#include "cmd/server/controllers/controllers.hpp"
#include "cmd/server/controllers/gc.hpp"
#include "cmd/server/core/clock_steps.hpp"
#include "cmd/server/core/usage.hpp"
#include "cmd/server/operations/nodes.hpp"
#include "cmd/server/volumes/claims.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/log.hpp"
#include "lib/reflect/record.hpp"
#include "lib/state/summary.hpp"
#include "scheduler/queue/quota.hpp"

namespace orch::server {
namespace {

constexpr int reviews_a_turn = 64;
constexpr Duration after_controller_fault = 10s;

// A fault in one job's or node's controller is contained there.
template <typename Controllers, typename Find>
Time run_each(Turn& turn, Controllers controllers, std::string_view subject, Find find) {
  Time wake = never;
  for (const auto controller : controllers) {
    const auto* entry = find();
    if (entry == nullptr) return never;
    try {
      turn.state.atomically([&] { wake = std::min(wake, controller(turn, *entry)); });
    } catch (const std::exception& error) {
      log::error("server", "cannot look after {}, and will try again: {}", quote(subject), error.what());
      wake = std::min(wake, turn.now + after_controller_fault);
    }
  }
  return wake;
}

}  // namespace

Core::Core(std::unique_ptr<State> state, Settings settings, Heartbeats& heartbeats, std::uint64_t seed,
           Time now, ScheduleFunction schedule, Duration wall_offset)
    : state_(std::move(state)),
      settings_(std::move(settings)),
      heartbeats_(heartbeats),
      random_(seed),
      schedule_(std::move(schedule)),
      evaluator_(schedule_),
      offset_(wall_offset),
      next_offset_(wall_offset) {
  if (settings_.scheduler) state_->assume(*settings_.scheduler);
  read_state(now);
}

void Core::abort(Time now) {
  state_->roll_back();
  // The deadlines that this turn moved are back where they were, so the next one moves them.
  offset_ -= step_of_turn_;
  if (step_of_turn_ > 0s) forward_steps_.pop_back();
  step_of_turn_ = {};
  evaluator_ = Evaluator(schedule_);
  system_jobs_.clear();
  collected_up_to_.reset();
  read_state(now);
}

void Core::read_state(Time now) {
  const Cluster& cluster = state_->cluster();
  next_collection_ = later(now, settings_.gc_interval);
  heartbeats_.restart(cluster, now);
  std::vector<EvalPtr> open;
  for (const auto& [key, entry] : cluster.jobs) {
    if (entry.job) react_to_job(*entry.job);
    jobs_to_review_.set(key, Time{});
    for (Id id : entry.open_evals) open.push_back(entry.evals.at(id));
  }
  std::stable_sort(open.begin(), open.end(), [](const EvalPtr& left, const EvalPtr& right) {
    return left->create_index < right->create_index;
  });
  for (const EvalPtr& eval : open) evaluator_.note_open(cluster, eval);
  for (const auto& [id, entry] : cluster.nodes) {
    evaluator_.note_room(id);
    evaluator_.note_prospects(id);
    nodes_to_review_.set(id, Time{});
  }
  for (const auto& [name, quota] : cluster.all<Quota>()) evaluator_.note_quota_room(name);
  for (const auto& [key, volume] : cluster.all<CsiVolume>()) volumes_to_review_.set(key, Time{});
}

Turn Core::begin(Time now) {
  const Duration step = next_offset_ - std::exchange(offset_, next_offset_);
  step_of_turn_ = step;
  state_->set_now(now + offset_);
  if (step > 0s) forward_steps_.push_back({state_->now(), step});
  Turn turn = current_turn();
  if (step != 0s) follow_clock_step(turn, step);
  return turn;
}

Turn Core::current_turn() { return {*state_, random_, settings_, state_->now(), forward_steps_}; }

void Core::follow_clock_step(Turn& turn, Duration step) {
  log::warn("server", "the clock was set {} by {}; deadlines move with it", step > 0s ? "forward" : "back",
            format_duration(std::chrono::round<std::chrono::milliseconds>(std::chrono::abs(step))));
  move_deadlines(turn, step);
  evaluator_.move_waits(step);
  for (const auto& [key, entry] : turn.cluster().jobs) jobs_to_review_.set(key, Time{});
  for (const auto& [id, entry] : turn.cluster().nodes) nodes_to_review_.set(id, Time{});
}

Time Core::next_wake() const {
  if (next_offset_ != offset_) return {};
  const Time by_the_wall =
      std::min({jobs_to_review_.next(), nodes_to_review_.next(), volumes_to_review_.next(),
                state_->cluster().config().pause_eval_broker ? never : evaluator_.next_wake()});
  return std::min({heartbeats_.next_deadline(), next_collection_, moved(by_the_wall, -offset_)});
}

void Core::work(Time now) {
  Turn turn = begin(now);
  const std::vector<Id> silent = heartbeats_.expire(now);
  for (Id id : silent) mark_silent(turn, id);
  // The scheduler must not see a change that has not been reacted to.
  if (silent.empty() && !turn.cluster().config().pause_eval_broker)
    evaluator_.step(turn, heartbeats_.overdue(now));
  run_controllers(turn);
  if (next_collection_ <= now) collect_some_garbage(turn);
}

void Core::run_controllers(Turn& turn) {
  for (int left = reviews_a_turn; left > 0 && jobs_to_review_.next() <= turn.now; --left) {
    const JobKey key = jobs_to_review_.take_first();
    const Time wake = run_each(turn, job_controllers(), key.id, [&] { return turn.cluster().find_job(key); });
    if (wake != never) jobs_to_review_.set(key, std::max(wake, turn.now + 1ns));
  }
  for (int left = reviews_a_turn; left > 0 && nodes_to_review_.next() <= turn.now; --left) {
    const Id id = nodes_to_review_.take_first();
    const Time wake =
        run_each(turn, node_controllers(), id.short_str(), [&] { return turn.cluster().find_node(id); });
    if (wake != never) nodes_to_review_.set(id, std::max(wake, turn.now + 1ns));
  }
  for (int left = reviews_a_turn; left > 0 && volumes_to_review_.next() <= turn.now; --left) {
    const std::string key = volumes_to_review_.take_first();
    const Time wake =
        run_each(turn, std::array{settle_claims}, key, [&] { return turn.cluster().find<CsiVolume>(key); });
    if (wake != never) volumes_to_review_.set(key, wake);
  }
}

void Core::collect_some_garbage(Turn& turn) {
  collected_up_to_ = collect_jobs(turn, Age::past_threshold, collected_up_to_.value_or(JobKey()));
  if (collected_up_to_) return;
  collect_nodes(turn, Age::past_threshold);
  // For a while, its holder is told that it has expired, and not that it is unknown.
  collect_tokens(turn, turn.now - 1h);
  next_collection_ = later(turn.now - offset_, settings_.gc_interval);
}

ChangeSet Core::finish() {
  Turn turn = current_turn();
  for (std::size_t next = 0; next < state_->unsealed().size();) {
    Consequences consequences;
    // Reacting adds to the list, so each change is copied out of it.
    while (next < state_->unsealed().size()) react(turn, Change(state_->unsealed()[next++]), consequences);
    take_up(consequences.volumes, consequences);
    for (Id id : consequences.nodes_with_room) {
      evaluator_.note_room(id);
      offer_to_system_jobs(turn, id, consequences.changed_nodes.contains(id));
    }
    for (const std::string& ns : consequences.namespaces) record_usage(turn, ns);
    for (const std::string& ns : consequences.namespaces_with_room) {
      if (const Quota* quota = scheduler::quota_of(turn.cluster(), ns))
        evaluator_.note_quota_room(quota->name);
    }
  }
  return state_->seal();
}

void Core::react(Turn& turn, const Change& change, Consequences& consequences) {
  react_for_volumes(turn, change, consequences.volumes);
  switch (change.kind) {
    case RecordKind::node:
      consequences.changed_nodes.insert(change.subject<Node>().id);
      consequences.nodes_with_room.insert(change.subject<Node>().id);
      return react_to_node(turn, change.old_as<Node>(), change.new_as<Node>());
    case RecordKind::job:
    case RecordKind::retired_job: return react_to_job(change.subject<Job>());
    case RecordKind::alloc:
      if (change.after)
        react_to_alloc(turn, change.old_as<Allocation>(), change.subject<Allocation>(), consequences);
      return;
    case RecordKind::eval: {
      const auto eval = std::static_pointer_cast<const Evaluation>(change.after);
      if (eval && !change.before && eval->status == EvalStatus::pending)
        evaluator_.note_open(turn.cluster(), eval);
      if (eval) review_job(eval->job_key());
      return;
    }
    case RecordKind::deployment: return review_job(change.subject<Deployment>().job_key());
    case RecordKind::document:
      if (is_scheduler_setting(change.subject<Document>().collection)) react_to_setting(turn, change);
  }
}

void Core::take_up(const VolumeReactions& reactions, Consequences& consequences) {
  for (const std::string& key : reactions.volumes_to_review) volumes_to_review_.set(key, Time{});
  for (Id id : reactions.nodes_to_review) nodes_to_review_.advance(id, state_->now());
  for (Id id : reactions.opened_nodes) {
    consequences.changed_nodes.insert(id);
    consequences.nodes_with_room.insert(id);
    evaluator_.note_prospects(id);
  }
}

void Core::react_to_setting(Turn& turn, const Change& change) {
  const auto& setting = change.subject<Document>();
  if (setting.collection == Namespace::collection && !change.after)
    turn.state.erase_document(NamespaceUsage::collection, setting.key);
  if (evaluator_.backlog().blocked == 0) return;
  for (const auto& [id, entry] : turn.cluster().nodes) {
    evaluator_.note_room(id);
    evaluator_.note_prospects(id);
  }
  for (const auto& [name, quota] : turn.cluster().all<Quota>()) evaluator_.note_quota_room(name);
}

void Core::react_to_node(Turn& turn, const Node* before, const Node* after) {
  const Id id = (after != nullptr ? after : before)->id;
  if (after == nullptr || after->status != NodeStatus::ready) {
    heartbeats_.forget(id);
  } else if (before == nullptr || before->status != NodeStatus::ready) {
    heartbeats_.track(*after, turn.now - offset_);
  }
  if (after != nullptr) heartbeats_.note_eligibility(*after);
  nodes_to_review_.advance(id, turn.now);
  evaluator_.note_prospects(id);

  const bool status_changed = before == nullptr || after == nullptr || before->status != after->status;
  if (!status_changed && changes(before->drain, after->drain) == 0) return;
  for (const AllocPtr& alloc : state_->allocs_on(id)) {
    if (alloc->client_terminal()) continue;
    const JobKey key = alloc->job->key();
    review_job(key);
    if (status_changed) turn.ensure_evaluation(*turn.cluster().find_job(key), Trigger::node_update, id);
  }
}

void Core::react_to_alloc(Turn& turn, const Allocation* before, const Allocation& after,
                          Consequences& consequences) {
  if (std::exchange(consequences.job, after.job.get()) != after.job.get()) {
    review_job(after.job->key());
    consequences.namespaces.insert(after.job->ns);
  }
  const bool has_left = before != nullptr && !before->terminal() && after.terminal();
  if (has_left) consequences.namespaces_with_room.insert(after.job->ns);
  if ((has_left || before == nullptr) && !after.job->is_batch()) evaluator_.note_prospects(after.node_id);
  if (before == nullptr) return;
  const NodePtr node = state_->node(after.node_id);
  if (node && (node->drain || node->status == NodeStatus::disconnected))
    nodes_to_review_.advance(node->id, turn.now);
  // A stop frees no resources yet, but it does end a claim to a distinct host or property.
  if (before->terminal() != after.terminal() || before->client_terminal() != after.client_terminal()) {
    consequences.nodes_with_room.insert(after.node_id);
  }
  if (before->report.bytes().data() == after.report.bytes().data()) return;
  if (const std::optional<Trigger> trigger = scheduler::trigger_for_report(*before, after)) {
    if (const JobEntry* entry = turn.cluster().find_job(after.job->key()))
      turn.ensure_evaluation(*entry, *trigger);
  }
}

void Core::react_to_job(const Job& job) {
  const JobPtr current = state_->job(job.key());
  if (current && current->is_system() && !current->stop && !current->is_parent()) {
    system_jobs_.insert(job.key());
  } else {
    system_jobs_.erase(job.key());
  }
  review_job(job.key());
  if (!job.parent_id.empty()) review_job({job.ns, job.parent_id});
}

void Core::offer_to_system_jobs(Turn& turn, Id node_id, bool node_changed) {
  const NodeEntry* node = turn.cluster().find_node(node_id);
  if (node == nullptr) return;
  for (const JobKey& key : system_jobs_) {
    // Its blocked evaluation already hears of room.
    if (!node_changed && evaluator_.is_blocked(key)) continue;
    const JobEntry& entry = *turn.cluster().find_job(key);
    // It waits in its parent's queue, or is a launch or a run that is over.
    const bool runs_once = !entry.job->parent_id.empty() || entry.job->run_id;
    if (runs_once && (entry.evals.empty() || job_status(entry) == "dead")) continue;
    bool needs = true;
    try {
      needs = scheduler::system_job_needs(turn.cluster(), entry, *node);
    } catch (const std::exception& error) {
      log::debug("server", "leaving a fault to the evaluation of {}: {}", quote(key.id), error.what());
    }
    if (needs) turn.ensure_evaluation(entry, Trigger::node_update, node_id);
  }
}

void Core::review_job(const JobKey& key) {
  const Time now = state_->now();
  // A review may read all of a job's allocations, so the changes to a large job are taken in batches.
  const JobEntry* entry = state_->cluster().find_job(key);
  jobs_to_review_.advance(key, now + (entry != nullptr ? std::ssize(entry->allocs) / 250 * 5ms : 0ms));
  if (entry == nullptr) return;
  // A purged child holds its place in the parent's queue until its tasks have ended.
  const JobPtr& job = entry->job || entry->allocs.empty() ? entry->job : entry->allocs.front()->job;
  if (job && !job->parent_id.empty()) jobs_to_review_.advance({key.ns, job->parent_id}, now);
}

}  // namespace orch::server
