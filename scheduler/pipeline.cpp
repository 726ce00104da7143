#include "scheduler/pipeline.hpp"

#include <set>

#include "scheduler/reschedule.hpp"

namespace orch::scheduler {
namespace {

bool succeeded(const Allocation& alloc) {
  return alloc.desired == DesiredStatus::run && alloc.client == ClientStatus::complete;
}

bool failed_for_good(const Allocation& alloc) {
  if (alloc.next_alloc) return false;
  if (alloc.desired != DesiredStatus::run) return is_finished_batch(alloc);
  return alloc.client == ClientStatus::failed && !can_reschedule(alloc);
}

}  // namespace

bool is_finished_batch(const Allocation& alloc) {
  return alloc.job->is_batch() && (succeeded(alloc) || was_ended_by_drain(alloc));
}

NameMap<Stage> stages_of(const JobEntry& entry) {
  const Job& job = *entry.job;
  NameMap<GroupProgress> progress;
  NameMap<std::set<std::uint32_t>> completed;
  for (const AllocPtr& alloc : entry.allocs) {
    if (alloc->job->create_index != job.create_index || alloc->job->version != job.version) continue;
    const std::string& name = alloc->group().name;
    GroupProgress& group = progress[name];
    group.started = true;
    group.failed = group.failed || failed_for_good(*alloc);
    if (succeeded(*alloc) && completed[name].insert(alloc->index).second) ++group.completed;
  }
  return stages_from(job, progress);
}

}  // namespace orch::scheduler
