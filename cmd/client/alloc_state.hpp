#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>

#include "cmd/client/alloc_dir.hpp"
#include "cmd/client/environment.hpp"
#include "cmd/client/records.hpp"
#include "cmd/client/site.hpp"

namespace orch::client {

// One allocation, as all the threads that work on it share it.
class AllocState {
 public:
  AllocState(const Site& site, AllocPtr alloc, Progress progress);

  const Site& site;
  const Id id;
  const AllocDir dir;

  // The latest version. An update in place changes settings, but never the set of tasks.
  AllocPtr alloc() const;
  void set_alloc(AllocPtr alloc);
  drivers::Network network() const;
  void set_network(drivers::Network network);
  Progress progress() const;
  TaskRecord record_of(const std::string& task) const;
  // For the group itself if `task` is empty.
  Environment environment(std::string_view task, StringMap supplied = {}) const;

  // Each of these wakes all who wait. `edit` must be quick, and call nothing else of this class.
  void change(const std::function<void(Progress&)>& edit);
  void change_task(const std::string& task, const std::function<void(TaskRecord&, TaskState&)>& edit);
  void add_event(const std::string& task, TaskEvent event);
  void wake();
  // For the keeper of what is derived: it wakes nobody.
  void derive(const std::function<void(Progress&)>& edit);

  // Counts the changes.
  std::uint64_t revision() const;
  // Returns when the revision is past `seen`, at `deadline`, or when stopped.
  void await_change(std::uint64_t seen, Time deadline, const std::stop_token& stop) const;

  // Writes what has changed to disk. Call it between recording an intent and acting on it.
  void save();
  // For when there is nothing better to do on a full disk than to carry on. False if it failed.
  bool save_or_warn();

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  AllocPtr alloc_;
  Progress progress_;
  drivers::Network network_;
  std::uint64_t revision_ = 0;

  std::mutex save_mutex_;
  AllocPtr saved_alloc_;
  std::string saved_progress_;
};

}  // namespace orch::client
