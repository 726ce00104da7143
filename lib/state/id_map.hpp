#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "lib/base/id.hpp"
#include "lib/base/memory/prefetch.hpp"

namespace orch {

// A map in order of ID, for IDs that are random. Their first bits then pick one of many short sorted
// buckets, so a lookup among a million misses the cache three times, where a tree does twenty.
// Adding or erasing an entry moves others. It grows a little at a time, so that no change has to move them
// all.
template <typename T>
class IdMap {
 public:
  using mapped_type = T;
  using value_type = std::pair<Id, T>;
  using Bucket = std::vector<value_type>;

  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = IdMap::value_type;
    using difference_type = std::ptrdiff_t;
    using pointer = const value_type*;
    using reference = const value_type&;

    Iterator(const Bucket* bucket, std::size_t position, const Bucket* end)
        : bucket_(bucket), position_(position), end_(end) {
      settle();
    }
    reference operator*() const { return (*bucket_)[position_]; }
    pointer operator->() const { return &**this; }
    Iterator& operator++() {
      ++position_;
      settle();
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    void settle() {
      for (; bucket_ != end_ && position_ == bucket_->size(); ++bucket_) position_ = 0;
    }

    const Bucket* bucket_;
    std::size_t position_;
    const Bucket* end_;
  };

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Iterator begin() const { return {buckets_.data(), 0, past_buckets()}; }
  Iterator end() const { return {past_buckets(), 0, past_buckets()}; }
  Iterator lower_bound(Id id) const {
    const Bucket& bucket = buckets_[bucket_of(id)];
    return {&bucket, static_cast<std::size_t>(place_in(bucket, id) - bucket.begin()), past_buckets()};
  }

  // Null if there is none.
  const T* find(Id id) const {
    const Bucket& bucket = buckets_[bucket_of(id)];
    const auto place = place_in(bucket, id);
    return place != bucket.end() && place->first == id ? &place->second : nullptr;
  }
  T* find(Id id) { return const_cast<T*>(std::as_const(*this).find(id)); }

  // Makes the look-ups of these few that follow quick.
  void prefetch(std::span<const Id> ids) const {
    for (const Id id : ids) orch::prefetch(buckets_[bucket_of(id)]);
    for (const Id id : ids) orch::prefetch(std::span(buckets_[bucket_of(id)]));
  }

  T& operator[](Id id) {
    if (T* found = find(id)) return *found;
    if (++size_ > fullest * buckets_.size()) double_buckets();
    if (split_ < buckets_.size()) split_next();
    Bucket& bucket = buckets_[bucket_of(id)];
    // Doubling would leave a third of the room unused.
    if (bucket.size() == bucket.capacity()) bucket.reserve(bucket.size() + 2 + bucket.size() / 8);
    return bucket.emplace(place_in(bucket, id), id, T())->second;
  }

  void erase(Id id) {
    size_ -=
        std::erase_if(buckets_[bucket_of(id)], [&](const value_type& entry) { return entry.first == id; });
    if (bits_ > 1 && size_ < buckets_.size()) halve_buckets();
  }

 private:
  // Entries a bucket, on average.
  static constexpr std::size_t fullest = 8;

  static auto place_in(const Bucket& bucket, Id id) {
    return std::ranges::find_if(bucket, [&](const value_type& entry) { return entry.first >= id; });
  }
  std::size_t bucket_of(Id id) const {
    const std::size_t bucket = id.high >> (64 - bits_);
    return bucket < split_ ? bucket : bucket & ~std::size_t{1};
  }
  const Bucket* past_buckets() const { return buckets_.data() + buckets_.size(); }

  // All pairs have been split by now, since there were more additions than buckets.
  void double_buckets() {
    std::vector<Bucket> doubled(2 * buckets_.size());
    for (std::size_t old = 0; old < buckets_.size(); ++old) doubled[2 * old] = std::move(buckets_[old]);
    buckets_ = std::move(doubled);
    ++bits_;
    split_ = 0;
  }

  void split_next() {
    split_ += 2;
    refill(std::exchange(buckets_[split_ - 2], {}));
  }

  void halve_buckets() {
    split_ = std::size_t{1} << --bits_;
    for (Bucket& old : std::exchange(buckets_, std::vector<Bucket>(split_))) refill(std::move(old));
  }

  void refill(Bucket entries) {
    for (value_type& entry : entries) {
      Bucket& bucket = buckets_[bucket_of(entry.first)];
      bucket.reserve(fullest);
      bucket.push_back(std::move(entry));
    }
  }

  int bits_ = 1;
  std::vector<Bucket> buckets_ = std::vector<Bucket>(2);
  // From this bucket on, the first of each pair still holds the entries of both.
  std::size_t split_ = 2;
  std::size_t size_ = 0;
};

}  // namespace orch
