#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cmd/server/topics.hpp"

namespace orch::server {

// Who waits on which topics. Any thread may call. A watcher may outlive this.
class Watchers : public std::enable_shared_from_this<Watchers> {
 public:
  // `wake` is called, at most once, until the result is dropped. It must not call back.
  [[nodiscard]] std::shared_ptr<void> add(std::vector<Topic> topics, std::function<void()> wake);
  void wake(const ChangeSet& changes);
  void wake_all();

 private:
  struct Watcher;

  void wake(const std::unordered_set<Watcher*>& watchers);

  std::uint32_t& count_of(Topic topic) { return counts_[topic % counts_.size()]; }

  std::mutex mutex_;
  std::unordered_map<Topic, std::unordered_set<Watcher*>> by_topic_;
  // How many keys of `by_topic_` end in each number. Most topics have no watcher, and this says so from the
  // cache.
  std::array<std::uint32_t, 1 << 14> counts_{};
};

}  // namespace orch::server
