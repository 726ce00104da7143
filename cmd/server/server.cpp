#include "cmd/server/server.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "cmd/server/timing.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"

namespace orch::server {
namespace {

constexpr Duration rest_after_failure = 1s;
constexpr std::int64_t bulk_changes_a_turn = 50;

// Runs a step, and holds back what it throws until it is known whether what it saw will be kept.
std::exception_ptr attempt(const std::function<void()>& step) {
  try {
    step();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

Server::Server(Settings settings, std::unique_ptr<Store> store, ScheduleFunction schedule)
    : settings_(std::move(settings)),
      store_(std::move(store)),
      schedule_(std::move(schedule)),
      liveness_(settings_),
      feed_(settings_.change_sets_kept) {
  load();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Server::Server(Settings settings, std::unique_ptr<State> state)
    : settings_(std::move(settings)), liveness_(settings_), feed_(settings_.change_sets_kept) {
  start_from(std::move(state));
}

Server::~Server() {
  thread_ = {};
  committer_->close();
}

void Server::load() {
  // Dropped first, so that two copies of a large state never need memory at once.
  core_.reset();
  start_from(store_ ? store_->load() : std::make_unique<State>());
}

void Server::start_from(std::unique_ptr<State> state) {
  committer_ = std::make_shared<Committer>(
      store_.get(), state->index(),
      Committer::Hooks{.durable = [this](std::span<const ChangeSet> sets) { feed_.publish(sets); },
                       .failed = [this] { alarm_.ring(); }});
  core_ = std::make_unique<Core>(std::move(state), settings_, liveness_, Id::generate().low, wall_clock(),
                                 timed(schedule_));
}

void Server::wake_all() {
  alarm_.ring();
  for (const auto& [topic, watchers] : watchers_) {
    for (Watcher* watcher : watchers) watcher->notify_one();
  }
}

Core& Server::core() {
  if (committer_->failed()) {
    committer_->close();
    resting_until_ = wall_clock() + rest_after_failure;
    // Only once, or a store that cannot be loaded either would be tried in a tight loop.
    if (core_) wake_all();
    load();
  }
  return *core_;
}

void Server::finish_turn() {
  ChangeSet changes = core_->finish();
  if (changes.changes.empty()) return;
  wake_watchers(changes);
  committer_->submit(std::move(changes));
}

Server::Lock Server::await_turn(Urgency urgency) {
  if (urgency == Urgency::usual) return Lock(mutex_);
  const Lock first_in_line(bulk_queue_);
  Lock lock(mutex_);
  if (const std::shared_ptr<Committer> committer = committer_; !committer->has_room()) {
    lock.unlock();
    committer->await_room({});
    lock.lock();
  }
  bulk_may_go_.wait(lock, [this] { return bulk_share_ > 0 || planned_wake_ != Time{}; });
  return lock;
}

Index Server::write(const std::function<void(Turn&)>& change, Urgency urgency) {
  if (!schedule_) fail(Fault::invalid, "this request changes the state, so it cannot be answered stale");
  Lock lock = await_turn(urgency);
  Turn turn = core().begin(wall_clock());
  const Index before = turn.state.index();
  const std::exception_ptr refusal = attempt([&] { change(turn); });
  if (urgency == Urgency::bulk && planned_wake_ == Time{}) bulk_share_ -= std::ssize(turn.state.unsealed());
  finish_turn();
  if (core_->next_wake() < planned_wake_) {
    alarm_.ring();
  }
  const Index index = core_->state().index();
  const std::shared_ptr<Committer> committer = committer_;
  lock.unlock();
  committer->await(index);
  // A turn that changes nothing is a read.
  if (store_ && index == before) store_->confirm();
  if (refusal) std::rethrow_exception(refusal);
  return index;
}

Index Server::read(const std::function<Index(const State&)>& look, const Blocking& blocking) {
  const auto deadline = std::chrono::steady_clock::now() + blocking.wait;
  for (;;) {
    Lock lock(mutex_);
    Index index = 0;
    std::exception_ptr refusal;
    for (;;) {
      const State& state = core().state();
      refusal = attempt([&] { index = look(state); });
      if (refusal || index > blocking.after || blocking.stop.stop_requested() ||
          std::chrono::steady_clock::now() >= deadline)
        break;
      watch(lock, blocking, deadline);
    }
    const Index seen = core_->state().index();
    const std::shared_ptr<Committer> committer = committer_;
    lock.unlock();
    // What was seen has been undone; look again.
    if (attempt([&] { committer->await(seen); })) continue;
    if (store_) store_->confirm();
    if (refusal) std::rethrow_exception(refusal);
    return index;
  }
}

Index Server::restore(Batch batch) {
  std::unique_ptr<State> state = state_of(batch);
  const Lock lock(mutex_);
  const Index current = core().state().index();
  committer_->await(current);
  batch.index = std::max(batch.index, current) + 1;
  batch.replaces_all = true;
  committer_->close();
  wake_all();
  try {
    if (store_) store_->commit(batch);
  } catch (const std::exception&) {
    committer_->abandon(std::current_exception());
    throw;
  }
  state->restored(batch.index);
  start_from(std::move(state));
  return batch.index;
}

void Server::replay(const Batch& batch, std::span<const Row> erased) {
  const Lock lock(mutex_);
  ChangeSet changes = core_->replay(batch, erased);
  wake_watchers(changes);
  committer_->submit(std::move(changes));
}

Evaluator::Backlog Server::backlog() {
  const Lock lock(mutex_);
  return core().backlog();
}

void Server::watch(Lock& lock, const Blocking& blocking, std::chrono::steady_clock::time_point deadline) {
  Watcher watcher;
  for (Topic topic : blocking.topics) watchers_[topic].insert(&watcher);
  bool has_waited = false;
  watcher.wait_until(lock, blocking.stop, deadline, [&] { return std::exchange(has_waited, true); });
  for (Topic topic : blocking.topics) {
    const auto found = watchers_.find(topic);
    if (found != watchers_.end() && found->second.erase(&watcher) > 0 && found->second.empty())
      watchers_.erase(found);
  }
}

void Server::wake_watchers(const ChangeSet& changes) {
  std::vector<Topic> topics;
  for (const Change& change : changes.changes) {
    if (watchers_.empty()) return;
    topics.clear();
    topic::list(change, changes.index, topics);
    for (Topic topic : topics) {
      const auto woken = watchers_.extract(topic);
      if (woken.empty()) continue;
      for (Watcher* watcher : woken.mapped()) watcher->notify_one();
    }
  }
}

void Server::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    Lock lock(mutex_);
    planned_wake_ = {};
    try {
      const Time due = core().next_wake();
      const Time now = wall_clock();
      if (std::max(due, resting_until_) <= now) {
        const std::exception_ptr fault = attempt([&] { core_->work(now); });
        finish_turn();
        bulk_share_ = std::min(bulk_share_ + bulk_changes_a_turn, bulk_changes_a_turn);
        bulk_may_go_.notify_one();
        if (fault) std::rethrow_exception(fault);
        const std::shared_ptr<Committer> committer = committer_;
        lock.unlock();
        committer->await_room(stop);
        continue;
      }
      planned_wake_ = std::max(due, resting_until_);
    } catch (const std::exception& error) {
      log::error("server", "{}", error.what());
      planned_wake_ = resting_until_ = wall_clock() + rest_after_failure;
    }
    const Time wake = planned_wake_;
    bulk_may_go_.notify_one();
    lock.unlock();
    alarm_.wait_until(wake, stop);
  }
}

}  // namespace orch::server
