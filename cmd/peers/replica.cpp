#include "cmd/peers/replica.hpp"

#include <exception>
#include <utility>

#include "cmd/peers/wire.hpp"
#include "lib/base/log.hpp"
#include "lib/base/version.hpp"

namespace orch::peers {

Replica::Replica(std::string path, server::Settings settings)
    : path_(std::move(path)), settings_(std::move(settings)), store_(path_) {
  const std::string position = store_.position();
  progress_ = {position.empty() ? Position{} : decode<Position>(position), store_.index()};
}

Replica::Progress Replica::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void Replica::check_history(Id history) const {
  const Progress mine = progress();
  if (!history || mine.index == 0 || mine.position.history == history) return;
  throw CannotFollow(
      fmt::format("{} holds state that is not this cluster's, and joining would discard it. Move it aside to "
                  "join; or, to keep it, start the cluster with this server among the first",
                  path_));
}

void Replica::apply(const Batch& batch, const Position& position) {
  const std::lock_guard store_lock(store_mutex_);
  if (position.sequence <= progress_.position.sequence) return;
  const std::vector<Row> erased = view_ ? store_.rows_erased_by(batch) : std::vector<Row>();
  store_.commit(batch, json_of(position));
  try {
    if (batch.replaces_all) drop_view();
    if (view_) view_->replay(batch, erased);
  } catch (const std::exception& error) {
    log::error("peers", "the copy for stale reads will be loaded again: {}", error.what());
    drop_view();
  }
  const std::lock_guard lock(mutex_);
  progress_ = {position, batch.index};
}

void Replica::drop_view() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<server::Server> dropped = std::exchange(view_, {});
  std::stop_source outdated = std::exchange(outdated_, {});
  lock.unlock();
  outdated.request_stop();
}

std::unique_ptr<State> Replica::load() {
  const std::lock_guard lock(store_mutex_);
  return store_.load();
}

Snapshot Replica::snapshot() const {
  auto [batch, position] = SqliteStore(path_).dump();
  return {.version = std::string(version),
          .taken = wall_clock(),
          .batch = std::move(batch),
          .position = std::move(position)};
}

Replica::View Replica::view() {
  if (const std::lock_guard lock(mutex_); view_) return {view_, outdated_.get_token()};
  const std::lock_guard store_lock(store_mutex_);
  // Its empty state would pass for the cluster's: no jobs, and no ACL tokens.
  if (progress_.index == 0)
    fail(Fault::unavailable, "No cluster leader: this server has no copy of the state yet");
  std::shared_ptr<server::Server> loaded =
      view_ ? view_ : std::make_shared<server::Server>(settings_, store_.load());
  const std::lock_guard lock(mutex_);
  view_ = std::move(loaded);
  return {view_, outdated_.get_token()};
}

}  // namespace orch::peers
