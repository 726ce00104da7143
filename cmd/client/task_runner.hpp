#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include "cmd/client/alloc_state.hpp"
#include "cmd/client/lifecycle.hpp"
#include "cmd/client/usage.hpp"
#include "drivers/task.hpp"

namespace orch::client {

class TaskInputs;

// Runs one task on a thread of its own: starts it, waits, and restarts it, until it is dead.
class TaskRunner {
 public:
  // What its allocation's runner does for it.
  struct Owner {
    // Returns when the services that the allocation's state no longer warrants are gone from their
    // registries.
    std::function<void(const std::stop_token&)> withdraw_services;
    // Fires once a server has said that the allocation is still ours.
    std::stop_token confirmed;
    // Fires when the agent stops and leaves tasks as they are.
    std::stop_token leaving;
  };

  // Takes over the recorded run, if there is one.
  TaskRunner(AllocState& state, std::string name, Owner owner);
  ~TaskRunner();

  const std::string& name() const { return name_; }
  AllocState& state() const { return state_; }

  // Only the allocation's own thread calls these four.
  void launch();
  bool is_launched() const { return launched_; }
  // Makes it drop whatever it is waiting for, and look at its order.
  void interrupt() { thread_.request_stop(); }
  void join();

  // False if the task is not running.
  bool restart(Order order, const std::string& reason);
  bool signal(std::string_view signal, const std::string& reason);
  // Stops the task for good, as failed.
  void fail(const std::string& reason);
  // The present run, or null.
  std::shared_ptr<drivers::Task> run() const;
  // The run has ended, and its task's state does not say so yet.
  bool has_unread_exit() const;
  Environment environment() const;
  // The variables that come from its templates, its Vault token and its identities.
  void supply(StringMap variables);
  // Nothing unless it is running.
  std::optional<Load> load();

 private:
  void work(const std::stop_token& interrupted);
  bool await_turn(const std::stop_token& interrupted);
  void start(const std::stop_token& interrupted);
  void gather_inputs(const Task& task, const std::stop_token& interrupted);
  void adopt(std::unique_ptr<drivers::Task> run);
  void record_start();
  void supervise(drivers::Task& run);
  void end_run(drivers::Task& run, Order order);
  void conclude(std::optional<TaskEvent> last_event, Outcome outcome);

  AllocState& state_;
  const std::string name_;
  const Owner owner_;
  // Its run vanished, as after a reboot, or its record fell behind on a full disk. Either way the allocation
  // may have been stopped or replaced meanwhile.
  bool needs_confirmation_ = false;
  LoadMeter meter_;

  mutable std::mutex mutex_;
  std::optional<drivers::Exit> exit_;
  std::shared_ptr<drivers::Task> run_;
  StringMap supplied_;

  std::unique_ptr<TaskInputs> inputs_;
  std::atomic<bool> launched_ = false;
  std::jthread thread_;
};

}  // namespace orch::client
