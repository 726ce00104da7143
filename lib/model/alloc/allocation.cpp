#include "lib/model/alloc/allocation.hpp"

#include <fmt/format.h>

#include "lib/base/error.hpp"
#include "lib/base/memory/block_pool.hpp"

namespace orch {

using namespace flag;

std::span<const std::string_view> choice_names(DesiredStatus) {
  static constexpr std::string_view names[] = {"run", "stop", "evict"};
  return names;
}

const Table& TaskGrant::table() {
  using R = TaskGrant;
  static const Table table("task grant", {
                                             {&R::task, "Task"},
                                             {&R::cpu, "CPU"},
                                             {&R::memory_mb, "MemoryMB"},
                                             {&R::memory_max_mb, "MemoryMaxMB"},
                                             {&R::cores, "Cores"},
                                             {&R::devices, "Devices", omit_empty},
                                         });
  return table;
}

const Table& PortGrant::table() {
  using R = PortGrant;
  static const Table table("port grant", {
                                             {&R::label, "Label"},
                                             {&R::value, "Value"},
                                             {&R::to, "To"},
                                             {&R::host_ip, "HostIP"},
                                             {&R::ignore_collision, "IgnoreCollision", omit_empty},
                                         });
  return table;
}

const Table& Grant::table() {
  using R = Grant;
  static const Table table("grant", {
                                        {&R::cpu, "CPU"},
                                        {&R::memory_mb, "MemoryMB"},
                                        {&R::disk_mb, "DiskMB"},
                                        {&R::tasks, "Tasks"},
                                        {&R::ports, "Ports"},
                                    });
  return table;
}

const TaskGrant* Grant::find_task(std::string_view task_name) const {
  for (const TaskGrant& granted : tasks) {
    if (granted.task == task_name) return &granted;
  }
  return nullptr;
}

const Table& DesiredTransition::table() {
  using R = DesiredTransition;
  static const Table table("desired transition", {
                                                     {&R::migrate, "Migrate", nullable},
                                                     {&R::reschedule, "Reschedule", nullable},
                                                     {&R::force_reschedule, "ForceReschedule", nullable},
                                                     {&R::no_shutdown_delay, "NoShutdownDelay", nullable},
                                                 });
  return table;
}

const Table& DeploymentStatus::table() {
  using R = DeploymentStatus;
  static const Table table("deployment status", {
                                                    {&R::healthy, "Healthy"},
                                                    {&R::timestamp, "Timestamp"},
                                                    {&R::canary, "Canary"},
                                                    {&R::modify_index, "ModifyIndex"},
                                                });
  return table;
}

const Table& RescheduleEvent::table() {
  using R = RescheduleEvent;
  static const Table table("reschedule event", {
                                                   {&R::time, "RescheduleTime", unix_nanos},
                                                   {&R::previous_alloc, "PrevAllocID"},
                                                   {&R::previous_node, "PrevNodeID"},
                                                   {&R::delay, "Delay"},
                                               });
  return table;
}

const Table& RescheduleTracker::table() {
  using R = RescheduleTracker;
  static const Table table("reschedule tracker",
                           {{&R::events, "Events"}, {&R::last_reschedule, "LastReschedule"}});
  return table;
}

const Table& Allocation::table() {
  using R = Allocation;
  static const Table table("allocation", {
                                             {&R::id, "ID"},
                                             {&R::job_revision, "JobRevision"},
                                             {&R::group_position, "GroupPosition"},
                                             {&R::index, "Index"},
                                             {&R::input, "Input"},
                                             {&R::eval_id, "EvalID"},
                                             {&R::node_id, "NodeID"},
                                             {&R::node_name, "NodeName"},
                                             {&R::grant, "Grant"},
                                             {&R::metrics, "Metrics"},
                                             {&R::scores, "Scores"},
                                             {&R::desired, "DesiredStatus"},
                                             {&R::client, "ClientStatus"},
                                             {&R::transition, "DesiredTransition"},
                                             {&R::desired_description, "DesiredDescription"},
                                             {&R::report, "Report"},
                                             {&R::disconnected_at, "DisconnectedAt"},
                                             {&R::deployment_id, "DeploymentID"},
                                             {&R::deployment_status, "DeploymentStatus"},
                                             {&R::reschedule_tracker, "RescheduleTracker"},
                                             {&R::previous_alloc, "PreviousAllocation"},
                                             {&R::next_alloc, "NextAllocation"},
                                             {&R::followup_eval, "FollowupEvalID"},
                                             {&R::preempted_by, "PreemptedByAllocation"},
                                             {&R::preempted, "PreemptedAllocations"},
                                             {&R::create_index, "CreateIndex"},
                                             {&R::modify_index, "ModifyIndex"},
                                             {&R::assignment_index, "AllocModifyIndex"},
                                             {&R::create_time, "CreateTime"},
                                             {&R::modify_time, "ModifyTime"},
                                         });
  return table;
}

std::shared_ptr<Allocation> new_allocation(Allocation alloc) {
  return std::allocate_shared<Allocation>(PoolAllocator<Allocation>(), std::move(alloc));
}

void Allocation::set_job(JobPtr version, std::string_view group_name) {
  const TaskGroup* found = version->find_group(group_name);
  if (found == nullptr)
    fail(Fault::internal, "job {} has no group {}", quote(version->id), quote(group_name));
  group_position = static_cast<std::uint32_t>(found - version->groups.data());
  job_revision = version->revision;
  job = std::move(version);
}

bool Allocation::counts_for(const Job& version) const {
  if (job->create_index != version.create_index) return false;
  return job->version == version.version || (succeeded() && version.retries(job->version));
}

std::string Allocation::name() const { return fmt::format("{}.{}[{}]", job->id, group().name, index); }

}  // namespace orch
