#include "cmd/server/committer.hpp"

#include <utility>

#include "cmd/server/activity.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/log.hpp"

namespace orch::server {
namespace {

constexpr std::size_t max_queued_changes = 500;

}  // namespace

Committer::Committer(Store* store, Index index, Hooks hooks)
    : store_(store), hooks_(std::move(hooks)), durable_(index) {
  if (store_ != nullptr) thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Committer::submit(ChangeSet changes) {
  const std::lock_guard lock(mutex_);
  if (store_ == nullptr) {
    durable_ = changes.index;
    ++activity().change_sets;
    return hooks_.durable({&changes, 1});
  }
  queued_changes_ += changes.changes.size();
  queue_.push_back(std::move(changes));
  submitted_.notify_one();
}

void Committer::await(Index index) {
  std::unique_lock lock(mutex_);
  progressed_.wait(lock, [&] { return durable_ >= index || failure_; });
  if (durable_ < index) std::rethrow_exception(failure_);
}

void Committer::await_in_line(Index index) {
  std::unique_lock lock(mutex_);
  if (durable_ >= index) return;
  std::condition_variable called;
  const auto place = line_.emplace(index, &called);
  called.wait(lock, [&] { return durable_ >= index || failure_; });
  line_.erase(place);
  wake_first_in_line();
  if (durable_ < index) std::rethrow_exception(failure_);
}

void Committer::wake_first_in_line() {
  if (!line_.empty() && (durable_ >= line_.begin()->first || failure_)) line_.begin()->second->notify_one();
}

void Committer::wake_waiters() {
  progressed_.notify_all();
  wake_first_in_line();
}

bool Committer::has_room() const {
  const std::lock_guard lock(mutex_);
  return queued_changes_ < max_queued_changes;
}

void Committer::await_room(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  progressed_.wait(lock, stop, [&] { return queued_changes_ < max_queued_changes || failure_; });
}

bool Committer::failed() const {
  const std::lock_guard lock(mutex_);
  return failure_ != nullptr;
}

void Committer::close() { thread_ = {}; }

void Committer::abandon(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
}

void Committer::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (submitted_.wait(lock, stop, [&] { return !queue_.empty(); })) {
    std::vector<ChangeSet> sets = std::exchange(queue_, {});
    queued_changes_ = 0;
    progressed_.notify_all();
    lock.unlock();
    try {
      const Time began = steady_clock();
      Batch batch = pack_changes(sets);
      batch.finished = tasks_finished_by(sets);
      store_->commit(batch);
      activity().commits.add(steady_clock() - began);
      activity().change_sets += std::ssize(sets);
      hooks_.tried({});
    } catch (const std::exception& error) {
      log::error("server", "a change could not be stored, and is undone: {}", error.what());
      ++activity().failed_commits;
      hooks_.tried(error.what());
      lock.lock();
      failure_ = std::current_exception();
      wake_waiters();
      lock.unlock();
      return hooks_.failed();
    }
    lock.lock();
    durable_ = sets.back().index;
    wake_waiters();
    lock.unlock();
    hooks_.durable(sets);
    sets.clear();
    lock.lock();
  }
}

}  // namespace orch::server
