#include "cmd/client/alloc_state.hpp"

#include <algorithm>
#include <utility>

#include "cmd/client/lifecycle.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/model/packing.hpp"

namespace orch::client {

AllocState::AllocState(const Site& site, AllocPtr alloc, Progress progress)
    : site(site),
      id(alloc->id),
      dir(site.config.alloc_dir + "/" + id.str()),
      alloc_(std::move(alloc)),
      progress_(std::move(progress)) {}

AllocPtr AllocState::alloc() const {
  const std::lock_guard lock(mutex_);
  return alloc_;
}

void AllocState::set_alloc(AllocPtr alloc) {
  change([&](Progress&) { alloc_ = std::move(alloc); });
}

drivers::Network AllocState::network() const {
  const std::lock_guard lock(mutex_);
  return network_;
}

void AllocState::set_network(drivers::Network network) {
  change([&](Progress& progress) {
    network_ = std::move(network);
    if (!network_.address.empty()) progress.report.network = NetworkStatus{"eth0", network_.address};
  });
}

Progress AllocState::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

TaskRecord AllocState::record_of(const std::string& task) const {
  const std::lock_guard lock(mutex_);
  return progress_.tasks.at(task);
}

Environment AllocState::environment(std::string_view task, StringMap supplied) const {
  const AllocPtr current = alloc();
  return Environment({.alloc = *current,
                      .task = current->group().find_task(task),
                      .node = site.node(),
                      .region = site.config.region,
                      .alloc_dir = dir.root(),
                      .address = network().address,
                      .supplied = std::move(supplied)});
}

void AllocState::change(const std::function<void(Progress&)>& edit) {
  const std::lock_guard lock(mutex_);
  edit(progress_);
  ++revision_;
  changed_.notify_all();
}

void AllocState::change_task(const std::string& task,
                             const std::function<void(TaskRecord&, TaskState&)>& edit) {
  change([&](Progress& progress) { edit(progress.tasks.at(task), progress.report.task_states.at(task)); });
}

void AllocState::add_event(const std::string& task, TaskEvent event) {
  change_task(task, [&](TaskRecord&, TaskState& state) { client::add_event(state, std::move(event)); });
}

void AllocState::wake() {
  change([](Progress&) {});
}

void AllocState::derive(const std::function<void(Progress&)>& edit) {
  const std::lock_guard lock(mutex_);
  edit(progress_);
}

std::uint64_t AllocState::revision() const {
  const std::lock_guard lock(mutex_);
  return revision_;
}

void AllocState::await_change(std::uint64_t seen, Time deadline, const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, stop, std::min(deadline, wall_clock() + 24h), [&] { return revision_ != seen; });
}

void AllocState::save() {
  if (site.config.temporary) return;
  const std::lock_guard lock(save_mutex_);
  if (const AllocPtr current = alloc(); current != saved_alloc_) {
    site.store.save(*current);
    saved_alloc_ = current;
  }
  const Progress current = progress();
  std::string packed = pack(current);
  if (packed == saved_progress_) return;
  site.store.save(current);
  saved_progress_ = std::move(packed);
}

bool AllocState::save_or_warn() {
  try {
    save();
    return true;
  } catch (const Error& error) {
    log::warn("client", "cannot record allocation {}: {}", id.short_str(), error.what());
    return false;
  }
}

}  // namespace orch::client
