#include "cmd/server/jobs.hpp"

#include <optional>
#include <vector>

#include "cmd/server/children.hpp"
#include "cmd/server/namespaces.hpp"
#include "cmd/server/versions.hpp"
#include "lib/base/error.hpp"
#include "lib/model/record.hpp"

namespace orch::server {
namespace {

void check_index(const Job* current, Index expected) {
  if (current == nullptr && expected != 0)
    fail(Fault::conflict, "Enforcing job modify index {}: job does not exist", expected);
  if (current == nullptr) return;
  if (expected == 0) fail(Fault::conflict, "Enforcing job modify index 0: job already exists");
  if (expected != current->job_modify_index) {
    fail(Fault::conflict, "Enforcing job modify index {}: job exists with conflicting job modify index: {}",
         expected, current->job_modify_index);
  }
}

void preserve(Job& job, const Job& current, const SubmitOptions& options) {
  for (TaskGroup& group : job.groups) {
    const TaskGroup* old_group = current.find_group(group.name);
    if (old_group == nullptr) continue;
    if (options.preserve_counts) group.count = old_group->count;
    for (Task& task : group.tasks) {
      const Task* old_task = old_group->find_task(task.name);
      if (options.preserve_resources && old_task != nullptr) task.resources = old_task->resources;
    }
  }
}

EvalPtr evaluate_with_priority(Turn& turn, const Job& job, Trigger trigger, std::int64_t priority) {
  if (job.is_parent()) return nullptr;
  Evaluation eval = new_evaluation(turn.random.id(), job, trigger);
  if (priority != 0) eval.priority = priority;
  return turn.state.put(std::move(eval));
}

template <typename Applies>
void ask_transition(Turn& turn, const JobEntry& entry, bool DesiredTransition::* wish, Applies applies) {
  for (const AllocPtr& alloc : std::vector<AllocPtr>(entry.allocs)) {
    if (!applies(*alloc)) continue;
    Allocation changed = *alloc;
    changed.transition.*wish = true;
    turn.state.put(std::move(changed));
  }
}

}  // namespace

const JobEntry& require_job(const State& state, const JobKey& key) {
  const JobEntry* entry = state.cluster().find_job(key);
  if (entry == nullptr || !entry->job) fail(Fault::not_found, "job not found");
  return *entry;
}

JobPtr require_version(const JobEntry& entry, std::uint64_t version) {
  for (const JobPtr& job : entry.versions) {
    if (job->version == version) return job;
  }
  fail(Fault::not_found, "job {} at version {} not found; `orch job history` lists those that are kept",
       quote(entry.key.id), version);
}

void check_accepts_jobs(const State& state) {
  if (state.cluster().config.reject_job_registration) {
    fail(Fault::denied, "job registration, dispatch, and scale are disabled by the scheduler configuration");
  }
}

void check_submission(const State& state, const Job& job, Trigger trigger) {
  const std::optional<Namespace> ns = find_namespace(state, job.ns);
  if (!ns) {
    fail(Fault::invalid, "job {} is in nonexistent namespace {}; `orch namespace apply` makes it",
         quote(job.id), quote(job.ns));
  }
  // A job that the namespace no longer allows can still be scaled down.
  if (trigger != Trigger::job_scaling) check_capabilities(*ns, job);
  if (!find_node_pool(state, job.node_pool)) {
    fail(Fault::invalid,
         "job {} is in nonexistent node pool {}; `orch node pool list` shows those that exist", quote(job.id),
         quote(job.node_pool));
  }
  const JobPtr current = state.job(job.key());
  if (!current) return;
  const auto refuse = [&](std::string_view from, std::string_view to) {
    fail(Fault::invalid,
         "cannot update job from {} to {}; use another ID, or `orch job stop -purge` it first", from, to);
  };
  if (current->type != job.type) refuse("type " + quote(current->type), quote(job.type));
  if (!current->periodic != !job.periodic)
    refuse(job.periodic ? "non-periodic" : "periodic", job.periodic ? "periodic" : "non-periodic");
  if (!current->parameterized != !job.parameterized) {
    refuse(job.parameterized ? "non-parameterized" : "parameterized",
           job.parameterized ? "parameterized" : "non-parameterized");
  }
}

Submitted submit_job(Turn& turn, Job job, const SubmitOptions& options) {
  check_accepts_jobs(turn.state);
  check_submission(turn.state, job, options.trigger);
  JobPtr stored = turn.state.job(job.key());
  if (options.expected_index) check_index(stored.get(), *options.expected_index);
  if (stored) {
    if (!job.stop) claim_place_in_queue(turn, job.key());
    preserve(job, *stored, options);
    job.parent_id = stored->parent_id;
    job.dispatched = stored->dispatched;
    job.dispatch_idempotency_token = stored->dispatch_idempotency_token;
  }
  if (!stored || options.force_version || changes(*stored, job) != 0) {
    stored = turn.state.add_version(std::move(job), turn.settings.job_versions_kept);
  }
  return {stored, evaluate_with_priority(turn, *stored, options.trigger, options.eval_priority)};
}

Job resubmission_of(const Job& version) {
  Job job = version;
  job.stable = false;
  job.version_tag.reset();
  return job;
}

Submitted stop_job(Turn& turn, const JobKey& key, const StopOptions& options) {
  const JobEntry& entry = require_job(turn.state, key);
  if (options.no_shutdown_delay) {
    ask_transition(turn, entry, &DesiredTransition::no_shutdown_delay,
                   [](const Allocation& alloc) { return !alloc.client_terminal(); });
  }
  JobPtr job = entry.job;
  if (!job->stop && !options.purge) {
    Job stopped = resubmission_of(*job);
    stopped.stop = true;
    job = turn.state.add_version(std::move(stopped), turn.settings.job_versions_kept);
  }
  const EvalPtr eval = evaluate_with_priority(turn, *job, Trigger::job_deregister, options.eval_priority);
  if (options.purge) forget_job(turn, key);
  return {job, eval};
}

void forget_job(Turn& turn, const JobKey& key) {
  forget_children(turn, key);
  turn.state.erase_document(ScalingHistory::collection, document_key(key));
  turn.state.purge_job(key);
}

EvalPtr evaluate_job(Turn& turn, const JobKey& key, bool force_reschedule) {
  const JobEntry& entry = require_job(turn.state, key);
  if (entry.job->is_parent()) {
    fail(Fault::invalid, "can't evaluate {} job; it runs through the jobs that it launches",
         entry.job->periodic ? "periodic" : "parameterized");
  }
  if (!entry.job->stop) claim_place_in_queue(turn, key);
  if (force_reschedule) {
    ask_transition(turn, entry, &DesiredTransition::force_reschedule, [](const Allocation& alloc) {
      return alloc.client == ClientStatus::failed && !alloc.next_alloc;
    });
  }
  return turn.evaluate(*entry.job, Trigger::job_register);
}

EvalPtr stop_alloc(Turn& turn, Id id, bool no_shutdown_delay) {
  const AllocPtr alloc = turn.state.alloc(id);
  if (!alloc) fail(Fault::not_found, "alloc not found");
  if (alloc->client_terminal()) claim_place_in_queue(turn, alloc->job->key());
  Allocation changed = *alloc;
  changed.transition.migrate = changed.transition.reschedule = true;
  changed.transition.no_shutdown_delay = no_shutdown_delay;
  turn.state.put(std::move(changed));
  return turn.evaluate(*alloc->job, Trigger::alloc_stop);
}

std::string document_key(const JobKey& key) { return key.ns + '/' + key.id; }

}  // namespace orch::server
