#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "lib/base/time.hpp"

// Priority queues whose entries can be found, moved and removed by key.
namespace orch::server {

inline constexpr Time never = Time::max();

// Keys in the order of their ranks, each key at most once.
template <typename Key, typename Rank>
class RankedKeys {
 public:
  void set(const Key& key, Rank rank) {
    erase(key);
    ranks_.emplace(key, rank);
    order_.emplace(std::move(rank), key);
  }

  // Adds the key, or moves it forward; never back.
  void advance(const Key& key, Rank rank) {
    const auto found = ranks_.find(key);
    if (found == ranks_.end() || rank < found->second) set(key, std::move(rank));
  }

  void erase(const Key& key) {
    const auto found = ranks_.find(key);
    if (found == ranks_.end()) return;
    order_.erase({found->second, key});
    ranks_.erase(found);
  }

  bool empty() const { return order_.empty(); }
  std::size_t size() const { return order_.size(); }
  bool contains(const Key& key) const { return ranks_.contains(key); }
  const Key& first() const { return order_.begin()->second; }
  const Rank& first_rank() const { return order_.begin()->first; }

  std::vector<Key> keys_up_to(const Rank& last) const {
    std::vector<Key> keys;
    for (auto next = order_.begin(); next != order_.end() && next->first <= last; ++next)
      keys.push_back(next->second);
    return keys;
  }

  Key take_first() {
    Key key = first();
    erase(key);
    return key;
  }

 private:
  std::map<Key, Rank> ranks_;
  std::set<std::pair<Rank, Key>> order_;
};

// What is due when.
template <typename Key>
class KeyedQueue : public RankedKeys<Key, Time> {
 public:
  Time next() const { return this->empty() ? never : this->first_rank(); }

  std::optional<Key> take_due(Time now) {
    if (next() > now) return std::nullopt;
    return this->take_first();
  }
};

}  // namespace orch::server
