#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/model/alloc/allocation.hpp"
#include "lib/model/alloc/cause.hpp"

// An allocation in the shapes of Nomad's API. The server writes them and the CLI reads them.
namespace orch::api {

struct TaskCpu {
  std::int64_t shares = 0;
  Cores reserved_cores;
  static const Table& table();
};

struct TaskMemory {
  std::int64_t mb = 0;
  std::int64_t max_mb = 0;
  static const Table& table();
};

struct TaskResources {
  TaskCpu cpu;
  TaskMemory memory;
  std::vector<Network> networks;
  std::vector<DeviceGrant> devices;
  static const Table& table();
};

struct SharedResources {
  std::int64_t disk_mb = 0;
  std::vector<Network> networks;
  std::vector<PortGrant> ports;
  static const Table& table();
};

struct AllocatedResources {
  NameMap<TaskResources> tasks;
  NameMap<Box<Lifecycle>> lifecycles;
  SharedResources shared;
  static const Table& table();
};

// An item of a list.
struct AllocStub {
  Id id;
  Id eval_id;
  std::string name;
  std::string ns;
  Id node_id;
  std::string node_name;
  std::string job_id;
  std::string job_type;
  std::uint64_t job_version = 0;
  std::string task_group;
  // In a sweep. It is a part of the job's definition, so `stub_of` leaves it to those who may show that.
  std::string input;
  // In a list, only with ?resources=true.
  Box<AllocatedResources> allocated;
  DesiredStatus desired{};
  std::string desired_description;
  DesiredTransition transition;
  ClientStatus client{};
  std::string client_description;
  NameMap<TaskState> task_states;
  Box<AllocFiles> files;
  Box<Cause> cause;
  Box<DeploymentStatus> deployment_status;
  Id followup_eval;
  Id next_alloc;
  Box<RescheduleTracker> reschedule_tracker;
  std::vector<Id> preempted;
  Id preempted_by;
  Index create_index = 0;
  Index modify_index = 0;
  Time create_time;
  Time modify_time;
  static const Table& table();
};

struct AllocView : AllocStub {
  Box<Job> job;
  Box<Resources> resources;
  Box<Resources> shared_resources;
  NameMap<Resources> task_resources;
  PlacementMetrics metrics;
  Id deployment_id;
  Box<NetworkStatus> network;
  Id previous_alloc;
  Index alloc_modify_index = 0;
  static const Table& table();
};

AllocatedResources allocated_resources(const Allocation& alloc);
// Only the fields of a stub that hold one plain value. It costs a fraction of the whole.
AllocStub worded_outline_of(const Allocation& alloc);
// The same without the name and the client's description, which take half of that time.
AllocStub outline_of(const Allocation& alloc);
AllocStub stub_of(const Allocation& alloc);
AllocView view_of(const Allocation& alloc);

}  // namespace orch::api
