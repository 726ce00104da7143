// The part of State that keeps allocations, and all that is derived from them.
#include <algorithm>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/model/alloc/gang.hpp"
#include "lib/reflect/record.hpp"
#include "lib/state/state.hpp"

namespace orch {
namespace {

constexpr std::size_t prefetched_together = 32;

template <typename T>
void replace_with_last(std::vector<T>& items, std::size_t position) {
  items[position] = items.back();
  items.pop_back();
}

bool concerns_client(const Allocation& before, const Allocation& after) {
  const bool server_set_health = after.client != before.client &&
                                 (!after.report || after.report.get(&AllocReport::status) != after.client);
  return server_set_health || before.desired != after.desired || before.job_revision != after.job_revision ||
         before.deployment_id != after.deployment_id || before.is_canary() != after.is_canary() ||
         before.next_alloc != after.next_alloc || changes(before.transition, after.transition) != 0;
}

GroupCount& count_for(JobEntry& entry, const Allocation& alloc) {
  for (GroupCount& count : entry.counts) {
    if (count.job_create_index == alloc.job->create_index && count.group == alloc.group().name) return count;
  }
  return entry.counts.emplace_back(GroupCount{alloc.job->create_index, alloc.group().name});
}

// The scheduler needs nothing of it but its index.
bool is_plainly_done(const Allocation& alloc) {
  return alloc.succeeded() && alloc.job->type == "batch" && !in_gang(alloc);
}

auto done_work_of(JobEntry& job, const Allocation& alloc) {
  return std::ranges::find_if(job.done_work, [&](const DoneWork& work) {
    return work.example->job_revision == alloc.job_revision &&
           work.example->group_position == alloc.group_position;
  });
}

}  // namespace

std::vector<ServiceRegistration> services_offered(const Allocation& alloc) {
  if (alloc.client_terminal() || alloc.client == ClientStatus::unknown) return {};
  return alloc.report.get(&AllocReport::services);
}

AllocPtr State::alloc(Id id) const {
  const AllocSlot* slot = allocs_.find(id);
  return slot == nullptr ? nullptr : slot->record;
}

void State::prefetch_allocs(std::span<const Id> ids) const {
  allocs_.prefetch(ids);
  for (const Id id : ids) {
    if (const AllocSlot* slot = allocs_.find(id)) prefetch(*slot->record);
  }
}

std::span<const AllocPtr> State::allocs_on(Id node_id) const {
  for (const std::map<Id, NodeEntry>* nodes : {&cluster_.nodes, &departed_}) {
    if (const auto found = nodes->find(node_id); found != nodes->end()) return found->second.allocs;
  }
  return {};
}

NodeEntry& State::home_of(const Allocation& alloc) {
  const auto found = cluster_.node_by_id.find(alloc.node_id);
  return found != cluster_.node_by_id.end() ? *found->second : departed_[alloc.node_id];
}

AllocPtr State::put(std::shared_ptr<Allocation> alloc) {
  const AllocPtr old = this->alloc(alloc->id);
  if (!alloc->grant || !revisions_.contains(alloc->job_revision) || (old && old->node_id != alloc->node_id)) {
    fail(Fault::internal, "allocation {} lacks its resources or its job, or changes its node",
         alloc->id.str());
  }
  stamp(*alloc, old.get());
  alloc->assignment_index = !old || concerns_client(*old, *alloc) ? next_index() : old->assignment_index;
  AllocPtr record = std::move(alloc);
  install(record);
  return record;
}

void State::put(std::span<std::shared_ptr<Allocation>> allocs) {
  std::vector<Id> ahead;
  for (std::size_t next = 0; next < allocs.size(); ++next) {
    if (next % prefetched_together == 0) {
      ahead.clear();
      for (const auto& alloc : allocs.subspan(next, std::min(prefetched_together, allocs.size() - next)))
        ahead.push_back(alloc->id);
      prefetch_allocs(ahead);
    }
    put(std::move(allocs[next]));
  }
}

void State::install(const AllocPtr& alloc) {
  NodeEntry& node = home_of(*alloc);
  JobEntry& job = touch_job(alloc->job->key());
  AllocSlot& slot = allocs_[alloc->id];
  ++revisions_.at(alloc->job_revision).users;
  std::vector<AllocPtr>& made_together = allocs_by_creation_[alloc->create_index];
  if (const AllocPtr old = swap_in(RecordKind::alloc, slot, alloc)) {
    account(*old, node, job, -1);
    release(old->job_revision);
    leave_done_work(job, slot);
    node.allocs[slot.in_node] = job.allocs[slot.in_job] = made_together[slot.in_creation] = alloc;
    node.assignment_indexes[slot.in_node] = alloc->assignment_index;
  } else {
    slot.in_node = static_cast<std::uint32_t>(node.allocs.size());
    slot.in_job = static_cast<std::uint32_t>(job.allocs.size());
    slot.in_creation = static_cast<std::uint32_t>(made_together.size());
    made_together.push_back(alloc);
    node.allocs.push_back(alloc);
    node.assignment_indexes.push_back(alloc->assignment_index);
    job.allocs.push_back(alloc);
  }
  account(*alloc, node, job, 1);
  if (is_plainly_done(*alloc)) join_done_work(job, slot);
  // These are past the next index only while a turn is undone.
  node.assigned_at = std::min(std::max(node.assigned_at, alloc->assignment_index), next_index());
  node.collected_at = std::min(node.collected_at, next_index());
}

void State::erase_alloc(Id id) {
  AllocSlot& slot = allocs_[id];
  const AllocPtr alloc = swap_in(RecordKind::alloc, slot, nullptr);
  NodeEntry& node = home_of(*alloc);
  JobEntry& job = touch_job(alloc->job->key());
  account(*alloc, node, job, -1);
  std::erase_if(job.counts,
                [](const GroupCount& count) { return count.by_status == GroupCount().by_status; });
  node.assigned_at = node.collected_at = next_index();

  leave_done_work(job, slot);
  std::vector<AllocPtr>& made_together = allocs_by_creation_.at(alloc->create_index);
  allocs_[made_together.back()->id].in_creation = slot.in_creation;
  replace_with_last(made_together, slot.in_creation);
  if (made_together.empty()) allocs_by_creation_.erase(alloc->create_index);
  allocs_[node.allocs.back()->id].in_node = slot.in_node;
  replace_with_last(node.allocs, slot.in_node);
  replace_with_last(node.assignment_indexes, slot.in_node);
  allocs_[job.allocs.back()->id].in_job = slot.in_job;
  replace_with_last(job.allocs, slot.in_job);
  if (node.allocs.empty()) departed_.erase(alloc->node_id);
  allocs_.erase(id);
  release(alloc->job_revision);
  drop_job_if_empty(alloc->job->key());
}

void State::move_in_job(JobEntry& job, AllocSlot& slot, std::size_t position) {
  std::swap(job.allocs[slot.in_job], job.allocs[position]);
  allocs_[job.allocs[slot.in_job]->id].in_job = slot.in_job;
  slot.in_job = static_cast<std::uint32_t>(position);
}

// A second allocation that has done the same work stays among the open ones.
void State::join_done_work(JobEntry& job, AllocSlot& slot) {
  auto work = done_work_of(job, *slot.record);
  if (work == job.done_work.end()) work = job.done_work.insert(work, {slot.record});
  if (work->indexes.insert(slot.record->index)) move_in_job(job, slot, job.done_allocs++);
}

void State::leave_done_work(JobEntry& job, AllocSlot& slot) {
  if (slot.in_job >= job.done_allocs) return;
  const Allocation& alloc = *job.allocs[slot.in_job];
  const auto work = done_work_of(job, alloc);
  work->indexes.erase(alloc.index);
  if (work->indexes.size() == 0) job.done_work.erase(work);
  move_in_job(job, slot, --job.done_allocs);
}

void State::account(const Allocation& alloc, NodeEntry& node, JobEntry& job, int step) {
  node.allocs_changed_at = next_index();
  if (!alloc.client_terminal()) {
    step > 0 ? node.ledger.hold(*alloc.grant) : node.ledger.release(*alloc.grant);
    const std::int64_t priority = alloc.desired == DesiredStatus::run ? alloc.job->priority : 0;
    const std::int64_t left = node.priorities[priority] += step;
    if (left == 0) node.priorities.erase(priority);
  }
  cluster_.volumes.add(alloc, step);
  GroupCount& count = count_for(job, alloc);
  count.by_status[static_cast<std::size_t>(alloc.client)] += step;
  if (!alloc.terminal()) {
    count.live += step;
    cluster_.held[alloc.job->ns].add(*alloc.grant, step);
    if (!alloc.job->is_batch() || alloc.client == ClientStatus::unknown)
      cluster_.lasting[alloc.job->ns].add(*alloc.grant, step);
    if (!alloc.job->is_batch())
      step > 0 ? node.lasting.hold(*alloc.grant) : node.lasting.release(*alloc.grant);
  }
  const bool is_listed =
      node.position < cluster_.node_list.size() && cluster_.node_list[node.position] == &node;
  if (is_listed) node.copy_load_to(cluster_.rooms[node.position]);

  for (const ServiceRegistration& service : services_offered(alloc)) {
    services_changed_at_ = next_index();
    const ServiceKey key{alloc.job->ns, service.name};
    std::set<Id>& offering = services_[key];
    if (step > 0) {
      offering.insert(alloc.id);
    } else {
      offering.erase(alloc.id);
    }
    if (offering.empty()) services_.erase(key);
  }
}

AllocPtr State::with_job(const std::shared_ptr<Allocation>& alloc) const {
  if (!revisions_.contains(alloc->job_revision)) {
    fail(Fault::internal, "allocation {} refers to a job that is not stored", alloc->id.str());
  }
  alloc->job = revisions_.at(alloc->job_revision).record;
  return alloc;
}

}  // namespace orch
