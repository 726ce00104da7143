#include "cmd/server/watchers.hpp"

#include <utility>

namespace orch::server {

struct Watchers::Watcher {
  std::shared_ptr<Watchers> all;
  std::vector<Topic> topics;
  std::function<void()> wake;

  ~Watcher() {
    const std::lock_guard lock(all->mutex_);
    for (const Topic topic : topics) {
      const auto found = all->by_topic_.find(topic);
      if (found != all->by_topic_.end() && found->second.erase(this) > 0 && found->second.empty()) {
        all->by_topic_.erase(found);
        --all->count_of(topic);
      }
    }
  }
};

std::shared_ptr<void> Watchers::add(std::vector<Topic> topics, std::function<void()> wake) {
  const std::shared_ptr<Watcher> watcher(new Watcher{shared_from_this(), std::move(topics), std::move(wake)});
  const std::lock_guard lock(mutex_);
  for (const Topic topic : watcher->topics) {
    const auto [watchers, is_new] = by_topic_.try_emplace(topic);
    if (is_new) ++count_of(topic);
    watchers->second.insert(watcher.get());
  }
  return watcher;
}

void Watchers::wake(const std::unordered_set<Watcher*>& watchers) {
  for (Watcher* watcher : watchers) {
    if (watcher->wake) std::exchange(watcher->wake, nullptr)();
  }
}

void Watchers::wake(const ChangeSet& changes) {
  const std::lock_guard lock(mutex_);
  std::vector<Topic> topics;
  for (const Change& change : changes.changes) {
    if (by_topic_.empty()) return;
    topics.clear();
    topic::list(change, changes.index, topics);
    for (const Topic topic : topics) {
      if (count_of(topic) == 0) continue;
      if (const auto woken = by_topic_.extract(topic)) {
        --count_of(topic);
        wake(woken.mapped());
      }
    }
  }
}

void Watchers::wake_all() {
  const std::lock_guard lock(mutex_);
  counts_.fill(0);
  for (const auto& [topic, watchers] : std::exchange(by_topic_, {})) wake(watchers);
}

}  // namespace orch::server
