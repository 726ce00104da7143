#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "cmd/server/change_feed.hpp"
#include "cmd/server/committer.hpp"
#include "cmd/server/core/core.hpp"
#include "cmd/server/scan.hpp"
#include "cmd/server/topics.hpp"
#include "cmd/server/watchers.hpp"
#include "lib/base/alarm.hpp"
#include "lib/base/fair_mutex.hpp"
#include "lib/state/history/scratch_history.hpp"

namespace orch::server {

// Nodes call by the thousand, so their calls queue for a turn one at a time, and another request waits for
// one. Bulk writes have a queue of their own. While the scheduler has a backlog they get a small share of
// the store, as work that waits to be placed matters more than news of work that runs.
enum class Urgency { usual, fleet, bulk };

// Makes a read wait until what it reads has changed.
struct Blocking {
  std::vector<Topic> topics;
  Index after = 0;
  Duration wait{};
  std::stop_token stop;
  // The request that it serves can be run again from the start, and so may give up its thread.
  bool may_park = false;
  Urgency urgency = Urgency::usual;
};

// The core with a clock, a thread and a store. One turn runs at a time, in order of arrival. Memory runs
// ahead of the store, so nothing returns from here before all that it saw is durable. Any thread may call.
class Server {
 public:
  // With no store, nothing is kept.
  Server(Settings settings, std::unique_ptr<Store> store, ScheduleFunction schedule = scheduler::schedule);
  // A copy of another server's state. It decides nothing, and changes only by `replay`.
  Server(Settings settings, std::unique_ptr<State> state);
  ~Server();

  // Runs a turn, and returns the state's index after it. If `change` throws, nothing has changed.
  Index write(const std::function<void(Turn&)>& change, Urgency urgency = Urgency::usual);
  // `look` takes pointers to what it needs, and returns when that last changed. It may run many times,
  // so it does little: what costs more is left to `scan`, whose first slice sees the same state as its last
  // run, and a reply is written afterwards.
  Index read(const std::function<Index(const State&)>& look, const Blocking& blocking = {},
             const Scan& scan = {});

  // It takes no turn. It has all that was durable at the last `read`.
  HistoryPage history(const HistoryQuery& query);

  // Replaces all state by these rows, at an index later than both. If they cannot be read, nothing changes.
  Index restore(Batch batch);
  // As State::replay.
  void replay(const Batch& batch, std::span<const Row> erased);

  const Settings& settings() const { return settings_; }
  Heartbeats& heartbeats() { return heartbeats_; }
  ChangeFeed& feed() { return feed_; }
  Evaluator::Backlog backlog();
  // Why the last commit failed; empty if it did not. A server that is called unwell gets no more requests,
  // so this tries a write of its own now and then.
  std::string write_failure();

 private:
  using Lock = std::unique_lock<FairMutex>;

  void load();
  void start_from(std::unique_ptr<State> state);
  void wake_all();
  void publish(std::span<const ChangeSet> durable);
  Core& core();
  Lock await_turn(Urgency urgency);
  // Hands what it changes to the committer. If it throws, nothing has changed.
  void take_turn(const std::function<void(Core&)>& act);
  void run(const std::stop_token& stop);
  void watch(Lock& lock, const Blocking& blocking, std::chrono::steady_clock::time_point deadline);

  const Settings settings_;
  const std::unique_ptr<Store> store_;
  const ScheduleFunction schedule_;
  Heartbeats heartbeats_;
  ChangeFeed feed_;
  // For a server that decides, and has no store.
  ScratchHistory scratch_history_{settings_.history};

  std::mutex failure_mutex_;
  std::string write_failure_;
  Time next_probe_;

  Alarm alarm_;
  FairMutex fleet_queue_;
  FairMutex bulk_queue_;
  FairMutex mutex_;
  std::unique_ptr<Core> core_;
  // Replaced along with the core. A waiter keeps the one that it started with.
  std::shared_ptr<Committer> committer_;
  // The core's own work rests until then, so that a full disk is not tried in a tight loop.
  Time resting_until_;
  // What the core's thread is sleeping until; zero while it works.
  Time planned_wake_;
  // How many changes bulk writes may make before the core's next turn, unless it sleeps.
  std::int64_t bulk_share_ = 0;
  std::condition_variable_any bulk_may_go_;
  const std::shared_ptr<Watchers> watchers_ = std::make_shared<Watchers>();
  std::jthread thread_;
};

}  // namespace orch::server
