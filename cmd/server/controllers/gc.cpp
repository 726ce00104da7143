#include "cmd/server/controllers/gc.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "cmd/server/acl/acl.hpp"
#include "cmd/server/controllers/children.hpp"
#include "cmd/server/operations/jobs.hpp"
#include "cmd/server/operations/runs.hpp"
#include "lib/model/alloc/replica.hpp"
#include "lib/state/summary.hpp"

namespace orch::server {
namespace {

constexpr std::size_t records_erased_a_turn = 1000;
constexpr std::size_t records_read_a_turn = 20'000;
// What a look at a job costs by itself, in records.
constexpr std::size_t cost_of_job = 50;

// What was last changed at or before this is old enough.
Time cutoff(const Turn& turn, Age age, Duration threshold) {
  return age == Age::any ? Time::max() : turn.ago(threshold);
}

bool is_finished(const State& state, const JobEntry& entry, Time old_enough) {
  const Job& job = *entry.job;
  if (job.parameterized && has_queued_children(state, entry.key)) return false;
  if (!(job.stop || job.is_batch()) || job_status(entry) != "dead" || !entry.open_evals.empty()) return false;
  if (job.submit_time > old_enough) return false;
  const auto is_recent = [&](const auto& pair) { return pair.second->modify_time > old_enough; };
  const auto still_counts = [&](const AllocPtr& alloc) {
    return !alloc->client_terminal() || alloc->modify_time > old_enough;
  };
  const auto is_tagged = [](const JobPtr& version) { return static_cast<bool>(version->version_tag); };
  return std::none_of(entry.evals.begin(), entry.evals.end(), is_recent) &&
         std::none_of(entry.allocs.begin(), entry.allocs.end(), still_counts) &&
         std::none_of(entry.versions.begin(), entry.versions.end(), is_tagged);
}

// The newest allocation of each name (for a system job, on each node) tells the scheduler that work is
// done, or has failed for good. Without it the work would run again.
std::set<Id> allocs_that_record_outcomes(const Cluster& cluster, const JobEntry& entry) {
  if (!entry.job || entry.job->stop) return {};
  const Job& job = *entry.job;
  std::map<std::tuple<std::string_view, std::uint32_t, Id>, const Allocation*> newest;
  for (const AllocPtr& alloc : entry.allocs) {
    if (alloc->job->create_index != job.create_index || job.find_group(alloc->group().name) == nullptr)
      continue;
    if (job.is_system() && cluster.find_node(alloc->node_id) == nullptr) continue;
    const Allocation*& holder =
        newest[{alloc->group().name, alloc->index, job.is_system() ? alloc->node_id : Id{}}];
    if (holder == nullptr || holder->create_index < alloc->create_index) holder = alloc.get();
  }
  std::set<Id> kept;
  for (const auto& [name, alloc] : newest) {
    if (alloc->desired == DesiredStatus::run || job.is_batch()) kept.insert(alloc->id);
  }
  return kept;
}

bool has_ended_allocs(const GroupCount& count) {
  return count.of(ClientStatus::complete) + count.of(ClientStatus::failed) + count.of(ClientStatus::lost) > 0;
}

// Returns false if it has stopped at `most`.
bool collect_allocs(Turn& turn, const JobEntry& entry, Time old_enough, const std::set<std::uint64_t>& held,
                    std::size_t most) {
  if (std::ranges::none_of(entry.counts, has_ended_allocs)) return true;
  // Some of a running job's are kept in the end, so a part of them might be the same part for ever.
  if (entry.job && !entry.job->stop) most = SIZE_MAX;
  std::vector<Id> garbage;
  for (const AllocPtr& alloc : entry.allocs) {
    if (garbage.size() == most) break;
    if (!alloc->client_terminal() || alloc->modify_time > old_enough) continue;
    if (held.contains(alloc->job->version)) continue;
    const DeploymentPtr deployment = turn.state.deployment(alloc->deployment_id);
    AllocPtr next = turn.state.alloc(alloc->next_alloc);
    while (next && next->next_alloc && never_started(*next)) next = turn.state.alloc(next->next_alloc);
    const bool awaits_replacement = alloc->desired == DesiredStatus::run && !alloc->next_alloc &&
                                    entry.open_evals.contains(alloc->followup_eval);
    // A replacement that has not started may still fetch this one's disk.
    const bool is_needed = (deployment && deployment->active()) ||
                           (next && next->client == ClientStatus::pending) || awaits_replacement;
    if (!is_needed) garbage.push_back(alloc->id);
  }
  if (garbage.empty()) return true;
  const std::set<Id> kept = allocs_that_record_outcomes(turn.cluster(), entry);
  for (Id id : garbage) {
    if (!kept.contains(id)) turn.state.erase_alloc(id);
  }
  return garbage.size() < most;
}

void collect_history(Turn& turn, const JobEntry& entry, Time evals_old_enough, Time deployments_old_enough) {
  std::set<Id> evals;
  std::set<Id> deployments;
  for (const auto& [id, eval] : entry.evals) {
    if (eval->terminal() && eval->modify_time <= evals_old_enough) evals.insert(id);
  }
  for (const DeploymentPtr& deployment : entry.deployments) {
    if ((!deployment->active() || !entry.job) && deployment->modify_time <= deployments_old_enough)
      deployments.insert(deployment->id);
  }
  if (const EvalPtr outcome = entry.job ? latest_outcome(entry) : nullptr) evals.erase(outcome->id);
  if (const DeploymentPtr latest = entry.latest_deployment()) deployments.erase(latest->id);
  for (const AllocPtr& alloc : entry.allocs) {
    if (evals.empty() && deployments.empty()) return;
    evals.erase(alloc->eval_id);
    evals.erase(alloc->followup_eval);
    deployments.erase(alloc->deployment_id);
  }
  for (Id id : evals) turn.state.erase_eval(id);
  for (Id id : deployments) turn.state.erase_deployment(id);
}

}  // namespace

// The entry goes when the last thing in it does, so it is looked up again after each step.
bool collect_job(Turn& turn, Age age, const JobKey& key, std::size_t most) {
  const JobEntry* entry = turn.cluster().find_job(key);
  const Settings& settings = turn.settings;
  const bool is_batch = entry->job && entry->job->is_batch();
  const std::set<std::uint64_t> held = held_versions(turn, *entry);
  if (entry->job && held.empty() &&
      is_finished(turn.state, *entry, cutoff(turn, age, settings.job_gc_threshold))) {
    forget_job(turn, key);
    age = Age::any;
  }
  const Time old_enough =
      cutoff(turn, age, is_batch ? settings.batch_eval_gc_threshold : settings.eval_gc_threshold);
  entry = turn.cluster().find_job(key);
  if (entry != nullptr && !collect_allocs(turn, *entry, old_enough, held, most)) return false;
  entry = turn.cluster().find_job(key);
  if (entry != nullptr)
    collect_history(turn, *entry, old_enough, cutoff(turn, age, settings.deployment_gc_threshold));
  return true;
}

std::optional<JobKey> collect_jobs(Turn& turn, Age age, const JobKey& first) {
  const std::map<JobKey, JobEntry>& jobs = turn.cluster().jobs;
  const std::size_t changes_before = turn.state.unsealed().size();
  std::size_t read = 0;
  for (auto next = jobs.lower_bound(first); next != jobs.end();) {
    JobKey key = next->first;
    const std::size_t erased = turn.state.unsealed().size() - changes_before;
    if (read >= records_read_a_turn || erased >= records_erased_a_turn) return key;
    read += cost_of_job + next->second.allocs.size() + next->second.evals.size();
    if (!collect_job(turn, age, key, records_erased_a_turn)) return key;
    next = jobs.upper_bound(key);
  }
  return std::nullopt;
}

void collect_nodes(Turn& turn, Age age) {
  const Time old_enough = cutoff(turn, age, turn.settings.node_gc_threshold);
  std::vector<Id> garbage;
  for (const auto& [id, entry] : turn.cluster().nodes) {
    const bool is_old = Time(std::chrono::seconds(entry.node->status_updated_at)) <= old_enough;
    if (entry.node->status == NodeStatus::down && is_old && entry.ledger.holders() == 0)
      garbage.push_back(id);
  }
  for (Id id : garbage) turn.state.erase_node(id);
}

void collect_everything(const std::function<void(const Step&)>& in_turn) {
  in_turn([](Turn& turn) {
    collect_nodes(turn, Age::any);
    collect_tokens(turn, turn.now);
  });
  for (std::optional<JobKey> next = JobKey(); next;)
    in_turn([&](Turn& turn) { next = collect_jobs(turn, Age::any, *next); });
}

}  // namespace orch::server
