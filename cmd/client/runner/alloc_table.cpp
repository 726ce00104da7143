#include "cmd/client/runner/alloc_table.hpp"

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "cmd/client/csi/node_storage.hpp"
#include "cmd/client/hooks/disk.hpp"
#include "cmd/client/link/assignments.hpp"
#include "cmd/client/machine/lifecycle.hpp"
#include "drivers/process/folders.hpp"
#include "fingerprint/system.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/log.hpp"
#include "lib/base/waiting.hpp"
#include "lib/model/alloc/replica.hpp"
#include "lib/model/job/stopping.hpp"
#include "lib/model/volume/lookup.hpp"

namespace orch::client {
namespace {

// A round looks at every allocation, so those that finish meanwhile share the next.
constexpr Duration between_collections = 100ms;
// However full the disk, whoever ran a job gets a moment to read its logs.
constexpr Duration grace_on_full_disk = 1min;
// On a full disk, for how long a failure is spared while there are successes to collect in its place.
constexpr Duration grace_for_failure = 10min;
// Longer than the longest wait of the default reschedule policy.
constexpr Duration grace_for_sticky_disk = 2h;

// For a running allocation whose new version cannot be read. It goes on as it was, or stops.
AllocPtr last_readable(AllocState& state, bool terminal, const std::string& problem) {
  state.add_event("", make_event("Warning", problem));
  const auto alloc = std::make_shared<Allocation>(*state.alloc());
  if (terminal) alloc->desired = DesiredStatus::stop;
  return alloc;
}

// Its successor may be waiting for room, or for its turn to be rescheduled, or be copying from another node.
bool may_be_inherited(AllocState& state) {
  const AllocPtr alloc = state.alloc();
  const EphemeralDisk& disk = *alloc->group().ephemeral_disk;
  if (!disk.sticky && !disk.migrate) return false;
  const AllocRecord record = state.record();
  const bool is_done = alloc->desired == DesiredStatus::run && record.report.status == ClientStatus::complete;
  return !is_done && state.is_set_up() && holds_data(state.dir);
}

bool is_disk_full(const ClientConfig& config) {
  const fingerprint::FileSystem disk = fingerprint::file_system_of(config.alloc_dir);
  const auto percent = [](std::int64_t part, std::int64_t whole) {
    return whole > 0 ? 100.0 * static_cast<double>(part) / static_cast<double>(whole) : 0;
  };
  return percent(disk.used, disk.used + disk.available) > config.gc.disk_usage_threshold ||
         percent(disk.inodes_used, disk.inodes) > config.gc.inode_usage_threshold;
}

void remove_directory(const std::string& path) {
  try {
    drivers::remove_folder(path);
  } catch (const std::exception& error) {
    log::warn("client", "{}", error.what());
  }
}

void abort_and_await(std::span<const RunnerPtr> runners) {
  Duration longest{};
  for (const RunnerPtr& runner : runners) {
    runner->abort();
    const AllocPtr alloc = runner->state().alloc();
    longest = std::max(longest, time_to_stop(*alloc->job, alloc->group()));
  }
  // One that lost a step when memory ran out would never finish. Its tasks die with this process.
  const Time deadline = steady_clock() + longest + 10s;
  for (const RunnerPtr& runner : runners) sleep_for(deadline - steady_clock(), runner->finished());
}

}  // namespace

AllocTable::AllocTable(const NodeContext& context) : context_(context) {
  std::set<Id> live;
  for (auto& [alloc, record] : context_.store.load_allocs()) {
    if (!is_terminal(record.report.status)) live.insert(alloc->id);
    entries_[alloc->id].runner = std::make_shared<AllocRunner>(context_, alloc, std::move(record));
  }
  if (!live.empty()) log::info("client", "took over {}", counted(std::ssize(live), "allocation"));
  std::set<Id> known;
  for (const auto& [id, entry] : entries_) known.insert(id);
  live.merge(unclaimed_.emplace(context_, known).allocs());
  context_.drivers.remove_leftovers(live);
  start(runners());
  collector_ = std::jthread([this](const std::stop_token& stop) {
    repeat("collect finished allocations", stop, [&] { collect_garbage(stop); });
  });
}

AllocTable::~AllocTable() {
  collector_ = {};
  for (const RunnerPtr& runner : runners()) runner->leave();
  for (const RunnerPtr& runner : runners()) runner->close();
}

std::vector<RunnerPtr> AllocTable::runners() {
  const std::lock_guard lock(mutex_);
  std::vector<RunnerPtr> all;
  all.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) all.push_back(entry.runner);
  return all;
}

std::vector<RunnerPtr> AllocTable::unfinished() {
  const std::lock_guard lock(mutex_);
  std::vector<RunnerPtr> found;
  std::erase_if(unfinished_, [&](Id id) {
    const auto entry = entries_.find(id);
    if (entry == entries_.end() || entry->second.runner->finished().stop_requested()) return true;
    found.push_back(entry->second.runner);
    return false;
  });
  return found;
}

std::vector<AllocPtr> AllocTable::unended() {
  std::vector<AllocPtr> allocs;
  for (const RunnerPtr& runner : runners()) {
    if (!is_terminal(runner->state().record().report.status)) allocs.push_back(runner->state().alloc());
  }
  return allocs;
}

bool AllocTable::has_work() { return !runners().empty() || context_.store.has_allocs(); }

std::optional<LocalDisk> AllocTable::find_disk(Id id) {
  const RunnerPtr runner = find(id, 0s, {});
  if (!runner) return std::nullopt;
  return LocalDisk{runner->state().is_set_up(), runner->state().alloc()->previous_alloc};
}

// All at once, so that each knows of those among them that it has to wait for.
void AllocTable::start(const std::vector<RunnerPtr>& fresh) {
  std::map<Id, RunnerPtr> stopping;
  for (const std::vector<RunnerPtr>& some : {unfinished(), fresh}) {
    for (const RunnerPtr& other : some) {
      if (other->state().alloc()->terminal()) stopping.emplace(other->state().id, other);
    }
  }
  for (const RunnerPtr& runner : fresh) {
    const AllocPtr alloc = runner->state().alloc();
    Predecessors predecessors{.find_disk = [this](Id id) { return find_disk(id); }};
    for (const auto& [id, other] : stopping) {
      if (must_wait(*alloc, *other->state().alloc())) predecessors.holders.emplace(id, other->finished());
    }
    runner->start(std::move(predecessors), [this] { collector_alarm_.ring(); });
    const std::lock_guard lock(mutex_);
    entries_[alloc->id].runner = runner;
    unfinished_.insert(alloc->id);
    changed_.notify_all();
  }
  if (!fresh.empty()) collector_alarm_.ring();
}

void AllocTable::assign(const rpc::Assignments& assignments) {
  Strings healthy_drivers;
  for (const auto& [name, health] : context_.drivers.health()) {
    if (health.healthy) healthy_drivers.push_back(name);
  }
  AssignmentReader reader(assignments.jobs, std::move(healthy_drivers));
  for (const rpc::NodeAssignments& node : assignments.nodes) {
    // Stops go first, so that the new ones know whom to wait for.
    std::vector<AllocPtr> fresh;
    std::vector<RunnerPtr> stopping;
    for (const rpc::AssignedAlloc& changed : node.changed) {
      auto [alloc, problem] = reader.read(changed);
      if (!alloc) log::warn("client", "allocation {}: {}", changed.id.short_str(), problem);
      // A server that has been restored from a snapshot may take what has ended for running.
      const bool lacks_end = alloc && !alloc->has_reported_end();
      if (const RunnerPtr runner = find(changed.id, 0s, {})) {
        if (changed.terminal && !runner->finished().stop_requested()) stopping.push_back(runner);
        runner->update(alloc ? alloc : last_readable(runner->state(), changed.terminal, problem));
        if (lacks_end && runner->finished().stop_requested())
          context_.session.report(context_.credential, runner->state().record().report);
      } else if (const std::optional<ClientStatus> ended = end_of_collected(changed.id)) {
        if (lacks_end)
          context_.session.report(context_.credential,
                                  {.id = changed.id,
                                   .status = *ended,
                                   .description = "It has ended, and its node has no more record of it"});
      } else if (!alloc) {
        const ClientStatus status = changed.terminal ? ClientStatus::complete : ClientStatus::failed;
        context_.session.report(context_.credential,
                                {.id = changed.id, .status = status, .description = problem});
      } else if (!alloc->client_terminal()) {
        fresh.push_back(alloc);
      }
    }
    if (node.all) keep_only(*node.all);
    // They are recorded first too, so that the new ones still know after a crash.
    if (!fresh.empty()) {
      for (const RunnerPtr& runner : stopping) runner->state().save();
    }
    // Those that are stopped already go first, so that their heirs find them.
    std::ranges::stable_partition(fresh, [](const AllocPtr& alloc) { return alloc->terminal(); });
    std::vector<RunnerPtr> made;
    made.reserve(fresh.size());
    for (const AllocPtr& alloc : fresh) made.push_back(make_runner(alloc));
    unclaimed_->discard();
    start(made);
    if (!std::exchange(swept_, true)) remove_stray_directories();
  }
}

RunnerPtr AllocTable::make_runner(const AllocPtr& alloc) {
  const auto runner = std::make_shared<AllocRunner>(context_, alloc, unclaimed_->claim(*alloc));
  runner->update(alloc);
  return runner;
}

std::optional<ClientStatus> AllocTable::end_of_collected(Id id) {
  const std::lock_guard lock(mutex_);
  const auto found = collected_.find(id);
  return found == collected_.end() ? std::nullopt : std::optional(found->second);
}

void AllocTable::keep_only(const std::vector<Id>& known) {
  const std::set<Id> wanted(known.begin(), known.end());
  std::vector<RunnerPtr> orphans;
  std::unique_lock lock(mutex_);
  std::erase_if(collected_, [&](const auto& entry) { return !wanted.contains(entry.first); });
  for (auto& [id, entry] : entries_) {
    if (!wanted.contains(id) && !std::exchange(entry.orphaned, true)) orphans.push_back(entry.runner);
  }
  lock.unlock();
  for (const RunnerPtr& runner : orphans) runner->abort();
  if (!orphans.empty()) collector_alarm_.ring();
}

// Only once a server has spoken: an allocation whose record was lost may still want its directory.
void AllocTable::remove_stray_directories() {
  std::set<Id> known;
  for (const RunnerPtr& runner : runners()) known.insert(runner->state().id);
  context_.csi.mounts().abandon_all_but(known);
  for (const auto& entry : std::filesystem::directory_iterator(context_.config.alloc_dir)) {
    const std::optional<Id> id = Id::parse(entry.path().filename().string());
    if (!id || find(*id, 0s, {}) || end_of_collected(*id)) continue;
    remove_directory(entry.path());
    context_.store.remove(*id);
  }
}

void AllocTable::report_again() {
  for (const RunnerPtr& runner : runners()) runner->report_again();
}

void AllocTable::abort_all() {
  std::vector<RunnerPtr> all = runners();
  // CSI plugins go last, since they unmount the others' volumes.
  const auto plugins = std::ranges::stable_partition(
      all, [](const RunnerPtr& runner) { return !runs_node_plugin(*runner->state().alloc()); });
  abort_and_await({all.begin(), plugins.begin()});
  abort_and_await(plugins);
}

void AllocTable::await_stopped(const std::stop_token& stop) {
  for (const RunnerPtr& runner : runners()) {
    if (runner->state().alloc()->terminal())
      sleep_for(Duration::max(), AnyStop(runner->finished(), stop).token());
  }
}

RunnerPtr AllocTable::find(Id id, Duration patience, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, patience, [&] { return entries_.contains(id) || collected_.contains(id); });
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : found->second.runner;
}

bool AllocTable::collect(Id id) {
  const RunnerPtr runner = find(id, 0s, {});
  // Until the server knows that it has ended, the server would have it run again.
  if (!runner || !runner->finished().stop_requested() || context_.session.has_unsent_report(id)) return false;
  if (holds_.keeps(*runner)) return false;
  for (const RunnerPtr& other : unfinished()) {
    const AllocPtr later = other->state().alloc();
    const bool heir = later->previous_alloc == id ||
                      (later->previous_alloc && is_same_replica(*later, *runner->state().alloc()));
    if (heir && !other->state().is_set_up()) return false;
  }
  const ClientStatus ended = runner->state().record().report.status;
  std::unique_lock lock(mutex_);
  if (entries_.erase(id) == 0) return true;
  collected_.emplace(id, ended);
  lock.unlock();
  runner->close();
  remove_directory(runner->state().dir.root());
  context_.store.remove(id);
  holds_.forget(id);
  return true;
}

void AllocTable::collect_all() {
  for (const RunnerPtr& runner : runners()) collect(runner->state().id);
}

Time AllocTable::collect_oldest(const Finished& finished, std::int64_t surplus, Duration grace_if_full,
                                const std::stop_token& stop) {
  Time look_again = Time::max();
  bool disk_full = !finished.empty() && is_disk_full(context_.config);
  for (const auto& [ended, entry] : finished) {
    if (stop.stop_requested() || !(entry.orphaned || surplus > 0 || disk_full)) continue;
    if (!entry.orphaned && !disk_full && steady_clock() < ended + grace_for_sticky_disk &&
        may_be_inherited(entry.runner->state()))
      continue;
    const Time ripe = entry.orphaned
                          ? ended
                          : ended + (surplus > 0 ? context_.config.gc.grace_when_crowded : grace_if_full);
    const Time now = steady_clock();
    if (now < ripe || !collect(entry.runner->state().id))
      look_again = std::min(look_again, std::max(ripe, now + 1s));
    // One that has to wait must not cost a later one its place.
    --surplus;
    disk_full = disk_full && (now < ripe || is_disk_full(context_.config));
  }
  return look_again;
}

void AllocTable::collect_garbage(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  Finished successes;
  Finished failures;
  for (const auto& [id, entry] : entries_) {
    if (!entry.runner->finished().stop_requested()) continue;
    (entry.runner->has_failed() ? failures : successes).emplace(entry.runner->finished_at(), entry);
  }
  const std::int64_t max_allocs = context_.config.gc.max_allocs;
  const std::int64_t surplus = std::ssize(entries_) - max_allocs;
  lock.unlock();

  const Time next_success = collect_oldest(successes, surplus, grace_on_full_disk, stop);
  // Only other failures crowd a failure out. Else a sweep that runs `max_allocs` tasks at once would keep
  // none.
  const Time next_failure =
      collect_oldest(failures, std::ssize(failures) - max_allocs,
                     next_success == Time::max() ? grace_on_full_disk : grace_for_failure, stop);
  const Time routinely = steady_clock() + std::min<Duration>(context_.config.gc.interval, 24h);
  sleep_for(between_collections, stop);
  collector_alarm_.wait_until(std::min({routinely, next_success, next_failure}), stop);
}

}  // namespace orch::client
