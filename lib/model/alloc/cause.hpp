#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lib/model/alloc/allocation.hpp"

// Why an allocation is unwell, picked from its tasks' events and its checks.
namespace orch {

struct Cause {
  // Empty if it is no one task's.
  std::string task;
  std::string message;
  // If the task's own exit is the cause.
  std::optional<std::int64_t> exit_code;
  std::int64_t restarts = 0;
  // `cause_of` leaves this to those who may show a task's output.
  std::string last_error;
  static const Table& table();
};

// Nothing for one that is well, or that was stopped while it was. The report is its own, unpacked.
Box<Cause> cause_of(const Allocation& alloc, const AllocReport& report, Time now);

// The exit with which the task failed, or for which its policy last restarted it. Null if there is none.
const TaskEvent* failed_exit_of(const TaskState& task);

}  // namespace orch
