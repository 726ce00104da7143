#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/model/alloc/placement_metrics.hpp"
#include "lib/model/alloc/report.hpp"
#include "lib/model/job/job.hpp"
#include "lib/model/node/node.hpp"
#include "lib/reflect/packed.hpp"

// An allocation: one instance of a task group, placed on one node.
namespace orch {

enum class DesiredStatus : std::uint8_t { run, stop, evict };
std::span<const std::string_view> choice_names(DesiredStatus);

struct TaskGrant {
  std::string task;
  std::int64_t cpu = 0;
  std::int64_t memory_mb = 0;
  std::int64_t memory_max_mb = 0;
  Cores cores;
  std::vector<DeviceGrant> devices;
  static const Table& table();
};

struct PortGrant {
  std::string label;
  std::uint16_t value = 0;
  // As the job gave it: 0 for none, -1 for the same as `value`.
  int to = 0;
  std::string host_ip;
  bool ignore_collision = false;
  static const Table& table();
};

// What an allocation holds on its node. Allocations without ports, cores or devices can share one.
struct Grant {
  // Totals: for CPU and memory, those of the lifecycle phase that needs most.
  std::int64_t cpu = 0;
  std::int64_t memory_mb = 0;
  std::int64_t disk_mb = 0;
  std::vector<TaskGrant> tasks;
  std::vector<PortGrant> ports;

  const TaskGrant* find_task(std::string_view task_name) const;
  static const Table& table();
};

// What an operator or a controller has asked the scheduler to do with an allocation.
struct DesiredTransition {
  bool migrate = false;
  bool reschedule = false;
  bool force_reschedule = false;
  bool no_shutdown_delay = false;
  static const Table& table();
};

struct DeploymentStatus {
  std::optional<bool> healthy;
  Time timestamp;
  bool canary = false;
  Index modify_index = 0;
  bool operator==(const DeploymentStatus&) const = default;
  static const Table& table();
};

struct RescheduleEvent {
  Time time;
  Id previous_alloc;
  Id previous_node;
  Duration delay{};
  static const Table& table();
};

struct RescheduleTracker {
  std::vector<RescheduleEvent> events;
  std::string last_reschedule;
  static const Table& table();
};

// The stored form, which is kept small. lib/api has the shapes that the API shows.
struct Allocation {
  Id id;
  // Not stored: whoever unpacks an allocation finds the job by `job_revision`.
  JobPtr job;
  std::uint64_t job_revision = 0;
  // Its group's position in that version of the job.
  std::uint32_t group_position = 0;
  // The number in its name.
  std::uint32_t index = 0;
  // In a sweep: the input that it is for.
  std::string input;
  Id eval_id;
  Id node_id;
  std::string node_name;
  Box<Grant> grant;
  Box<PlacementMetrics> metrics;
  // The best five nodes, the chosen one first.
  Packed<std::vector<NodeScore>> scores;

  DesiredStatus desired{};
  ClientStatus client{};
  DesiredTransition transition;
  std::string desired_description;
  // The latest from its client. `client` can differ from it: the server decides on unknown and lost.
  Packed<AllocReport> report;
  // When its node was last found disconnected; zero once that has been settled.
  Time disconnected_at;

  Id deployment_id;
  Box<DeploymentStatus> deployment_status;
  Box<RescheduleTracker> reschedule_tracker;
  Id previous_alloc;
  Id next_alloc;
  Id followup_eval;
  Id preempted_by;
  std::vector<Id> preempted;

  // The state sets these. `assignment_index` moves only for a change that its client must hear of.
  Index create_index = 0;
  Index modify_index = 0;
  Index assignment_index = 0;
  Time create_time;
  Time modify_time;

  // Points it at a version of its job, and at the group of that name in it.
  void set_job(JobPtr version, std::string_view group_name);
  const TaskGroup& group() const { return job->groups[group_position]; }
  // JOB.GROUP[INDEX]
  std::string name() const;

  // Until its client reports it ended, or it is lost, it holds its resources.
  bool client_terminal() const { return is_terminal(client); }
  bool terminal() const { return desired != DesiredStatus::run || client_terminal(); }
  bool has_reported_end() const { return is_terminal(report.get(&AllocReport::status)); }
  // Of a batch job: it has done its work.
  bool succeeded() const { return desired == DesiredStatus::run && client == ClientStatus::complete; }
  // It is of that version of its job, or did a part of the work of which that is a retry.
  bool counts_for(const Job& version) const;
  bool is_canary() const { return deployment_status && deployment_status->canary; }
  std::optional<bool> healthy() const {
    return deployment_status ? deployment_status->healthy : std::nullopt;
  }
  static const Table& table();
};

using AllocPtr = std::shared_ptr<const Allocation>;

// For those that a server keeps.
std::shared_ptr<Allocation> new_allocation(Allocation alloc = {});

}  // namespace orch
