#include "lib/api/alloc_views.hpp"

#include <algorithm>
#include <string_view>

#include "lib/reflect/record.hpp"

namespace orch::api {

using namespace flag;

const Table& TaskCpu::table() {
  static const Table table("task CPU",
                           {{&TaskCpu::shares, "CpuShares"}, {&TaskCpu::reserved_cores, "ReservedCores"}});
  return table;
}

const Table& TaskMemory::table() {
  static const Table table("task memory",
                           {{&TaskMemory::mb, "MemoryMB"}, {&TaskMemory::max_mb, "MemoryMaxMB"}});
  return table;
}

const Table& TaskResources::table() {
  using R = TaskResources;
  static const Table table(
      "task resources",
      {{&R::cpu, "Cpu"}, {&R::memory, "Memory"}, {&R::networks, "Networks"}, {&R::devices, "Devices"}});
  return table;
}

const Table& SharedResources::table() {
  using R = SharedResources;
  static const Table table("shared resources",
                           {{&R::disk_mb, "DiskMB"}, {&R::networks, "Networks"}, {&R::ports, "Ports"}});
  return table;
}

const Table& AllocatedResources::table() {
  using R = AllocatedResources;
  static const Table table(
      "allocated resources",
      {{&R::tasks, "Tasks"}, {&R::lifecycles, "TaskLifecycles"}, {&R::shared, "Shared"}});
  return table;
}

const Table& AllocStub::table() {
  using R = AllocStub;
  static const Table table("allocation", {
                                             {&R::id, "ID"},
                                             {&R::eval_id, "EvalID"},
                                             {&R::name, "Name"},
                                             {&R::ns, "Namespace"},
                                             {&R::node_id, "NodeID"},
                                             {&R::node_name, "NodeName"},
                                             {&R::job_id, "JobID"},
                                             {&R::job_type, "JobType"},
                                             {&R::job_version, "JobVersion"},
                                             {&R::task_group, "TaskGroup"},
                                             {&R::input, "Input", omit_empty},
                                             {&R::allocated, "AllocatedResources", omit_empty},
                                             {&R::desired, "DesiredStatus"},
                                             {&R::desired_description, "DesiredDescription"},
                                             {&R::transition, "DesiredTransition"},
                                             {&R::client, "ClientStatus"},
                                             {&R::client_description, "ClientDescription"},
                                             {&R::task_states, "TaskStates"},
                                             {&R::files, "Files", omit_empty},
                                             {&R::cause, "Cause", omit_empty},
                                             {&R::deployment_status, "DeploymentStatus"},
                                             {&R::followup_eval, "FollowupEvalID"},
                                             {&R::next_alloc, "NextAllocation"},
                                             {&R::reschedule_tracker, "RescheduleTracker"},
                                             {&R::preempted, "PreemptedAllocations"},
                                             {&R::preempted_by, "PreemptedByAllocation"},
                                             {&R::create_index, "CreateIndex"},
                                             {&R::modify_index, "ModifyIndex"},
                                             {&R::create_time, "CreateTime", unix_nanos},
                                             {&R::modify_time, "ModifyTime", unix_nanos},
                                         });
  return table;
}

const Table& AllocView::table() {
  using R = AllocView;
  static const Table table(AllocStub::table(), {
                                                   {&R::job, "Job"},
                                                   {&R::resources, "Resources"},
                                                   {&R::shared_resources, "SharedResources"},
                                                   {&R::task_resources, "TaskResources"},
                                                   {&R::metrics, "Metrics"},
                                                   {&R::deployment_id, "DeploymentID"},
                                                   {&R::network, "NetworkStatus"},
                                                   {&R::previous_alloc, "PreviousAllocation"},
                                                   {&R::alloc_modify_index, "AllocModifyIndex"},
                                               });
  return table;
}

namespace {

// The networks that were asked for, with the ports and the address that were given.
std::vector<Network> granted_networks(std::vector<Network> networks, const Grant& grant) {
  for (Network& network : networks) {
    for (std::vector<Port>* ports : {&network.reserved_ports, &network.dynamic_ports}) {
      for (Port& port : *ports) {
        const auto given = std::ranges::find(grant.ports, port.label, &PortGrant::label);
        if (given == grant.ports.end()) continue;
        port.value = given->value;
        if (network.ip.empty()) network.ip = given->host_ip;
      }
    }
  }
  return networks;
}

// Clients read these numbers without a check for null.
Resources complete(Resources resources) {
  for (auto member : {&Resources::cpu, &Resources::memory_mb}) give(resources, member, resources.*member);
  fill_defaults(resources);
  return resources;
}

std::string client_description(const Allocation& alloc) {
  if (alloc.report.get(&AllocReport::status) == alloc.client)
    return alloc.report.get(&AllocReport::description);
  return alloc.client == ClientStatus::unknown ? "alloc is unknown since its node is disconnected" : "";
}

}  // namespace

AllocatedResources allocated_resources(const Allocation& alloc) {
  const Grant& grant = *alloc.grant;
  AllocatedResources allocated;
  allocated.shared = {grant.disk_mb, granted_networks(alloc.group().networks, grant), grant.ports};
  for (const TaskGrant& given : grant.tasks) {
    const Task* task = alloc.group().find_task(given.task);
    if (task == nullptr) continue;
    allocated.tasks[given.task] = {
        {given.cpu, given.cores}, {given.memory_mb, given.memory_max_mb}, {}, given.devices};
    allocated.lifecycles[given.task] = task->lifecycle;
  }
  return allocated;
}

AllocStub outline_of(const Allocation& alloc) {
  return {.id = alloc.id,
          .eval_id = alloc.eval_id,
          .ns = alloc.job->ns,
          .node_id = alloc.node_id,
          .node_name = alloc.node_name,
          .job_id = alloc.job->id,
          .job_type = alloc.job->type,
          .job_version = alloc.job->version,
          .task_group = alloc.group().name,
          .desired = alloc.desired,
          .desired_description = alloc.desired_description,
          .client = alloc.client,
          .followup_eval = alloc.followup_eval,
          .next_alloc = alloc.next_alloc,
          .preempted_by = alloc.preempted_by,
          .create_index = alloc.create_index,
          .modify_index = alloc.modify_index,
          .create_time = alloc.create_time,
          .modify_time = alloc.modify_time};
}

AllocStub worded_outline_of(const Allocation& alloc) {
  AllocStub stub = outline_of(alloc);
  stub.name = alloc.name();
  stub.client_description = client_description(alloc);
  return stub;
}

AllocStub stub_of(const Allocation& alloc) {
  AllocStub stub = worded_outline_of(alloc);
  stub.transition = alloc.transition;
  AllocReport report = alloc.report.get();
  stub.cause = cause_of(alloc, report, wall_clock());
  stub.task_states = std::move(report.task_states);
  stub.files = report.files;
  stub.deployment_status = alloc.deployment_status;
  stub.reschedule_tracker = alloc.reschedule_tracker;
  stub.preempted = alloc.preempted;
  return stub;
}

AllocView view_of(const Allocation& alloc) {
  AllocView view{stub_of(alloc)};
  const AllocatedResources allocated = allocated_resources(alloc);
  Resources total{.cpu = alloc.grant->cpu,
                  .memory_mb = alloc.grant->memory_mb,
                  .disk_mb = alloc.grant->disk_mb,
                  .networks = allocated.shared.networks};
  for (const auto& [name, task] : allocated.tasks) {
    total.memory_max_mb += std::max(task.memory.mb, task.memory.max_mb);
    view.task_resources[name] = complete({.cpu = task.cpu.shares,
                                          .cores = std::ssize(task.cpu.reserved_cores),
                                          .memory_mb = task.memory.mb,
                                          .memory_max_mb = task.memory.max_mb,
                                          .networks = task.networks});
  }
  view.allocated = allocated;
  view.job = without_sweep_inputs(*alloc.job);
  view.resources = complete(total);
  view.shared_resources = complete({.disk_mb = total.disk_mb, .networks = total.networks});
  if (alloc.metrics) view.metrics = *alloc.metrics;
  for (const NodeScore& score : alloc.scores.get()) view.metrics.score_meta.push_back(score.expand());
  view.deployment_id = alloc.deployment_id;
  view.network = alloc.report.get(&AllocReport::network);
  view.previous_alloc = alloc.previous_alloc;
  view.alloc_modify_index = alloc.assignment_index;
  return view;
}

}  // namespace orch::api
