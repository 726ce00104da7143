#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <stop_token>
#include <string_view>
#include <thread>
#include <vector>

#include "lib/state/store.hpp"

namespace orch::server {

// Stores change-sets on a thread of its own, as many at once as have piled up. After one failure it
// stores nothing more: memory has run ahead of what can be kept, and must be loaded again.
class Committer {
 public:
  struct Hooks {
    std::function<void(std::span<const ChangeSet>)> durable;
    std::function<void()> failed;
    // Told of each commit before those who wait for it are: why it failed, or nothing.
    std::function<void(std::string_view)> tried;
  };

  // With no store, a change-set counts as durable at once. `index` is what the store holds.
  Committer(Store* store, Index index, Hooks hooks);

  void submit(ChangeSet changes);
  // Throws the failure, if that index will never be durable.
  void await(Index index);
  // The same for those that come by the hundred. Each wakes the next, since all at once would take the cores
  // from the next commit and from other requests.
  void await_in_line(Index index);
  // There is none while so much is queued that a new request's reply would be slow behind it.
  bool has_room() const;
  void await_room(const std::stop_token& stop);
  bool failed() const;
  // Stores what is queued, and then lets go of the store.
  void close();
  // After `close`: counts as a failure of its own.
  void abandon(std::exception_ptr failure);

 private:
  void run(const std::stop_token& stop);
  void wake_waiters();
  void wake_first_in_line();

  Store* store_;
  Hooks hooks_;
  mutable std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::condition_variable_any progressed_;
  std::multimap<Index, std::condition_variable*> line_;
  std::vector<ChangeSet> queue_;
  std::size_t queued_changes_ = 0;
  Index durable_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace orch::server
