#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "cmd/client/allocdir/output_holds.hpp"
#include "cmd/client/runner/alloc_runner.hpp"
#include "cmd/client/runner/node_context.hpp"
#include "cmd/client/runner/orphans.hpp"
#include "lib/base/alarm.hpp"

// The table of a node's allocation runners.
namespace orch::client {

using RunnerPtr = std::shared_ptr<AllocRunner>;

// A node's allocations, from their assignment until their directories are collected.
class AllocTable {
 public:
  // Takes over what an earlier run of the agent left, and removes what belongs to no allocation.
  explicit AllocTable(const NodeContext& context);
  // Leaves tasks as they are.
  ~AllocTable();

  void assign(const rpc::Assignments& assignments);
  void report_again();
  // Whether there is anything to lose: tasks, or their files.
  bool has_work();
  // Stops all tasks, and waits for that as long as their own settings can make it take.
  void abort_all();
  // Waits for those that the server has stopped to finish.
  void await_stopped(const std::stop_token& stop);

  // Waits up to `patience` for one that the server has assigned and that has not yet arrived.
  RunnerPtr find(Id id, Duration patience, const std::stop_token& stop);
  // Removes a finished allocation's directory. False if it is not finished, or is still needed.
  bool collect(Id id);
  void collect_all();
  std::vector<RunnerPtr> runners();
  // Those whose tasks have not all ended.
  std::vector<AllocPtr> unended();
  OutputHolds& holds() { return holds_; }

 private:
  struct Entry {
    RunnerPtr runner;
    // The server has forgotten it, so it goes as soon as it has finished.
    bool orphaned = false;
  };
  // By when each finished.
  using Finished = std::multimap<Time, Entry>;

  std::vector<RunnerPtr> unfinished();
  RunnerPtr make_runner(const AllocPtr& alloc);
  void start(const std::vector<RunnerPtr>& fresh);
  std::optional<LocalDisk> find_disk(Id id);
  std::optional<ClientStatus> end_of_collected(Id id);
  void keep_only(const std::vector<Id>& known);
  void remove_stray_directories();
  // Collects `surplus` of them, and more while the disk is full. Returns when one that has to wait can go.
  Time collect_oldest(const Finished& finished, std::int64_t surplus, Duration grace_if_full,
                      const std::stop_token& stop);
  void collect_garbage(const std::stop_token& stop);

  const NodeContext& context_;
  bool swept_ = false;
  std::optional<UnclaimedRuns> unclaimed_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Id, Entry> entries_;
  // All that have not finished, and some that have.
  std::set<Id> unfinished_;
  // Collected here and still known to the server, which could name them in an answer that is under way.
  std::map<Id, ClientStatus> collected_;
  Alarm collector_alarm_;
  OutputHolds holds_{context_.session, [this] { return runners(); }};
  std::jthread collector_;
};

}  // namespace orch::client
