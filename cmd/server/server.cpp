#include "cmd/server/server.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "cmd/server/activity.hpp"
#include "cmd/server/core/timing.hpp"
#include "cmd/server/operations/cluster_id.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/parking.hpp"

namespace orch::server {
namespace {

constexpr Duration rest_after_failure = 1s;
constexpr std::int64_t bulk_changes_a_turn = 50;
constexpr Duration between_probes = 2s;

// Stored and erased at once, to see whether the store takes writes again.
struct WriteProbe {
  static constexpr std::string_view collection = "write-probe";
  // A full disk may still have room for a few bytes.
  std::string filler;

  static const Table& table() {
    static const Table table("write probe", {{&WriteProbe::filler, "Filler"}});
    return table;
  }
};

// Runs a step, and holds back what it throws until it is known whether what it saw will be kept.
std::exception_ptr attempt(const std::function<void()>& step) {
  try {
    step();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

void await_durable(Committer& committer, Index index, Urgency urgency) {
  urgency == Urgency::usual ? committer.await(index) : committer.await_in_line(index);
}

Parking* parking_for(const Blocking& blocking) { return blocking.may_park ? Parking::current() : nullptr; }

}  // namespace

Server::Server(Settings settings, std::unique_ptr<Store> store, ScheduleFunction schedule)
    : settings_(std::move(settings)),
      store_(std::move(store)),
      schedule_(std::move(schedule)),
      heartbeats_(settings_),
      feed_(settings_.change_sets_kept) {
  load();
  ++activity().terms;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Server::Server(Settings settings, std::unique_ptr<State> state)
    : settings_(std::move(settings)), heartbeats_(settings_), feed_(settings_.change_sets_kept) {
  start_from(std::move(state));
}

Server::~Server() {
  thread_ = {};
  committer_->close();
  watchers_->wake_all();
}

void Server::load() {
  // Dropped first, so that two copies of a large state never need memory at once.
  core_.reset();
  start_from(store_ ? store_->load() : std::make_unique<State>());
}

void Server::start_from(std::unique_ptr<State> state) {
  committer_ = std::make_shared<Committer>(
      store_.get(), state->index(),
      Committer::Hooks{.durable = [this](std::span<const ChangeSet> sets) { publish(sets); },
                       .failed = [this] { alarm_.ring(); },
                       .tried =
                           [this](std::string_view failure) {
                             const std::lock_guard lock(failure_mutex_);
                             write_failure_ = failure;
                             next_probe_ = steady_clock() + between_probes;
                           }});
  core_ = std::make_unique<Core>(std::move(state), settings_, heartbeats_, Id::generate().low, steady_clock(),
                                 timed(schedule_), wall_offset());
}

void Server::publish(std::span<const ChangeSet> durable) {
  if (schedule_ && !store_) scratch_history_.append(tasks_finished_by(durable));
  feed_.publish(durable);
}

HistoryPage Server::history(const HistoryQuery& query) {
  return store_ ? store_->history(query) : scratch_history_.find(query);
}

void Server::wake_all() {
  alarm_.ring();
  watchers_->wake_all();
}

Core& Server::core() {
  if (committer_->failed()) {
    committer_->close();
    resting_until_ = steady_clock() + rest_after_failure;
    // Only once, or a store that cannot be loaded either would be tried in a tight loop.
    if (core_) wake_all();
    load();
  }
  core_->set_wall_offset(wall_offset());
  return *core_;
}

void Server::take_turn(const std::function<void(Core&)>& act) {
  Core& current = *core_;
  ChangeSet changes;
  try {
    act(current);
    changes = current.finish();
  } catch (...) {
    current.abort(steady_clock());
    throw;
  }
  if (changes.changes.empty()) return;
  watchers_->wake(changes);
  committer_->submit(std::move(changes));
}

Server::Lock Server::await_turn(Urgency urgency) {
  if (urgency == Urgency::usual) return Lock(mutex_);
  const Lock first_in_line(urgency == Urgency::fleet ? fleet_queue_ : bulk_queue_);
  Lock lock(mutex_);
  if (urgency == Urgency::fleet) return lock;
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
  const Index before = core().state().index();
  std::exception_ptr refusal;
  const auto run_change = [&](Core& current) {
    Turn turn = current.begin(steady_clock());
    refusal = attempt([&] { turn.state.atomically([&] { change(turn); }); });
    if (urgency == Urgency::bulk && planned_wake_ == Time{}) bulk_share_ -= std::ssize(turn.state.unsealed());
  };
  if (std::exception_ptr fault = attempt([&] { take_turn(run_change); })) refusal = std::move(fault);
  if (core_->next_wake() < planned_wake_) {
    alarm_.ring();
  }
  const Index index = core_->state().index();
  const std::shared_ptr<Committer> committer = committer_;
  lock.unlock();
  await_durable(*committer, index, urgency);
  // A turn that changes nothing is a read.
  if (store_ && index == before) store_->confirm();
  if (refusal) std::rethrow_exception(refusal);
  return index;
}

Index Server::read(const std::function<Index(const State&)>& look, const Blocking& blocking,
                   const Scan& scan) {
  const Parking* parking = parking_for(blocking);
  const auto deadline =
      (parking != nullptr ? parking->since() : std::chrono::steady_clock::now()) + blocking.wait;
  for (;;) {
    Lock lock = await_turn(blocking.urgency);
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
    const std::shared_ptr<Committer> committer = committer_;
    for (bool has_more = scan && !refusal; has_more && committer == committer_;) {
      refusal = attempt([&] { has_more = scan(core_->state()); });
      if (refusal || !has_more) break;
      // To the back of the line.
      lock.unlock();
      lock.lock();
      core();
    }
    // The state was loaded again between two slices.
    if (committer != committer_) continue;
    const Index seen = core_->state().index();
    lock.unlock();
    // What was seen has been undone; look again.
    if (attempt([&] { await_durable(*committer, seen, blocking.urgency); })) continue;
    if (store_) store_->confirm();
    if (refusal) std::rethrow_exception(refusal);
    return index;
  }
}

Index Server::restore(Batch batch) {
  read([&](const State& present) {
    merge_cluster_ids(batch, present);
    return present.index();
  });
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
  watchers_->wake(changes);
  committer_->submit(std::move(changes));
}

Evaluator::Backlog Server::backlog() {
  const Lock lock(mutex_);
  return core().backlog();
}

std::string Server::write_failure() {
  std::unique_lock lock(failure_mutex_);
  if (write_failure_.empty() || steady_clock() < next_probe_) return write_failure_;
  next_probe_ = steady_clock() + between_probes;
  lock.unlock();
  attempt([this] {
    write([](Turn& turn) { turn.state.save("", WriteProbe{std::string(64 << 10, '.')}); });
    write([](Turn& turn) { turn.state.erase_document(WriteProbe::collection, ""); });
  });
  lock.lock();
  return write_failure_;
}

void Server::watch(Lock& lock, const Blocking& blocking, std::chrono::steady_clock::time_point deadline) {
  if (Parking* parking = parking_for(blocking)) {
    std::shared_ptr<void> subscription = watchers_->add(blocking.topics, parking->waker());
    lock.unlock();
    parking->park(deadline, std::move(subscription));
  }
  std::condition_variable_any woken;
  const std::shared_ptr<void> subscription = watchers_->add(blocking.topics, [&] { woken.notify_one(); });
  bool has_waited = false;
  woken.wait_until(lock, blocking.stop, deadline, [&] { return std::exchange(has_waited, true); });
}

void Server::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    // Behind all the nodes that wait, or a backlog would let one of them through for each turn.
    Lock lock = await_turn(Urgency::fleet);
    planned_wake_ = {};
    try {
      const Time due = core().next_wake();
      const Time now = steady_clock();
      if (std::max(due, resting_until_) <= now) {
        take_turn([&](Core& current) { current.work(now); });
        bulk_share_ = std::min(bulk_share_ + bulk_changes_a_turn, bulk_changes_a_turn);
        bulk_may_go_.notify_one();
        const std::shared_ptr<Committer> committer = committer_;
        lock.unlock();
        committer->await_room(stop);
        continue;
      }
      planned_wake_ = std::max(due, resting_until_);
    } catch (const std::exception& error) {
      log::error("server", "{}", error.what());
      planned_wake_ = resting_until_ = steady_clock() + rest_after_failure;
    }
    const Time wake = planned_wake_;
    bulk_may_go_.notify_one();
    lock.unlock();
    alarm_.wait_until(wake, stop);
  }
}

}  // namespace orch::server
