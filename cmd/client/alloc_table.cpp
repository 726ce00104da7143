#include "cmd/client/alloc_table.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cmd/client/waiting.hpp"
#include "drivers/process/folders.hpp"
#include "fingerprint/system.hpp"
#include "lib/base/json.hpp"
#include "lib/base/log.hpp"
#include "lib/base/version.hpp"
#include "lib/model/record_json.hpp"

namespace orch::client {
namespace {

// However crowded the node or full its disk, whoever ran a job gets a moment to read its logs.
constexpr Duration grace_when_crowded = 5s;
constexpr Duration grace_on_full_disk = 1min;

struct ReceivedJob {
  JobPtr job;
  std::string warning;
};

ReceivedJob read_job(const rpc::JobText& text) {
  Job job;
  Problems problems;
  read_json(parse_json(text.json), job, problems);
  if (has_errors(problems)) {
    return {nullptr, fmt::format("This node, with orch {}, cannot read the job: {}", version,
                                 describe(problems, Severity::error))};
  }
  job.revision = text.revision;
  std::string warning;
  if (!problems.empty()) {
    warning = fmt::format("This node, with orch {}, ignores a part of the job: {}", version,
                          describe(problems, Severity::warning));
    log::warn("client", "job {}: {}", quote(job.id), warning);
  }
  return {std::make_shared<Job>(std::move(job)), std::move(warning)};
}

bool compete(const Grant& one, const Grant& other) {
  const auto same_port = [](const PortGrant& left, const PortGrant& right) {
    return left.value == right.value;
  };
  if (std::ranges::find_first_of(one.ports, other.ports, same_port) != one.ports.end()) return true;
  const auto share_cores = [](const TaskGrant& left, const TaskGrant& right) {
    return std::ranges::find_first_of(left.cores, right.cores) != left.cores.end();
  };
  return std::ranges::find_first_of(one.tasks, other.tasks, share_cores) != one.tasks.end();
}

// Not only its direct successor: that one may have been replaced in turn before it ran.
bool is_same_replica(const Allocation& one, const Allocation& other) {
  return one.index == other.index && one.job->id == other.job->id && one.job->ns == other.job->ns &&
         one.group().name == other.group().name;
}

// An allocation that is being stopped holds its ports, cores and data until it has finished.
bool must_wait(const Allocation& alloc, const Allocation& other) {
  return other.terminal() &&
         (other.id == alloc.previous_alloc || is_same_replica(alloc, other) ||
          std::ranges::count(alloc.preempted, other.id) > 0 || compete(*alloc.grant, *other.grant));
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

}  // namespace

AllocTable::AllocTable(const Site& site) : site_(site) {
  std::set<Id> live;
  for (auto& [alloc, progress] : site_.store.load_allocs()) {
    if (!is_terminal(progress.report.status)) live.insert(alloc->id);
    entries_[alloc->id].runner = std::make_shared<AllocRunner>(site_, alloc, std::move(progress));
  }
  site_.drivers.remove_leftovers(live);
  if (!live.empty()) log::info("client", "took over {}", counted(std::ssize(live), "allocation"));
  for (const RunnerPtr& runner : runners()) start(runner);
  collector_ = std::jthread([this](const std::stop_token& stop) {
    repeat("collect finished allocations", stop, [&] { collect_garbage(stop); });
  });
}

AllocTable::~AllocTable() {
  collector_ = {};
  for (const RunnerPtr& runner : runners()) runner->leave();
  for (const RunnerPtr& runner : runners()) runner->await_thread();
}

std::vector<RunnerPtr> AllocTable::runners() {
  const std::lock_guard lock(mutex_);
  std::vector<RunnerPtr> all;
  all.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) all.push_back(entry.runner);
  return all;
}

void AllocTable::start(const RunnerPtr& runner) {
  const AllocPtr alloc = runner->state().alloc();
  std::vector<std::stop_token> predecessors;
  for (const RunnerPtr& other : runners()) {
    if (other != runner && must_wait(*alloc, *other->state().alloc()))
      predecessors.push_back(other->finished());
  }
  runner->start(std::move(predecessors), [this] { wake_collector(); });
}

void AllocTable::assign(const rpc::Assignments& assignments) {
  std::map<std::uint64_t, ReceivedJob> jobs;
  for (const rpc::JobText& text : assignments.jobs) jobs[text.revision] = read_job(text);

  for (const rpc::NodeAssignments& node : assignments.nodes) {
    // Stops go first, so that the new ones know whom to wait for.
    std::vector<AllocPtr> fresh;
    std::vector<RunnerPtr> stopping;
    for (Allocation changed : node.changed) {
      const RunnerPtr runner = find(changed.id, 0s, {});
      changed.job = jobs.at(changed.job_revision).job;
      if (runner && !changed.job)
        changed.set_job(runner->state().alloc()->job, runner->state().alloc()->group().name);
      if (runner) {
        if (changed.terminal() && !runner->finished().stop_requested()) stopping.push_back(runner);
        runner->update(std::make_shared<Allocation>(std::move(changed)));
      } else if (!changed.client_terminal() && !was_collected(changed.id)) {
        fresh.push_back(std::make_shared<Allocation>(std::move(changed)));
      }
    }
    if (node.all) keep_only(*node.all);
    // They are recorded first too, so that the new ones still know after a crash.
    if (!fresh.empty()) {
      for (const RunnerPtr& runner : stopping) runner->state().save_or_warn();
    }
    for (const AllocPtr& alloc : fresh) add(alloc, jobs.at(alloc->job_revision).warning);
    if (!std::exchange(swept_, true)) remove_stray_directories();
  }
}

void AllocTable::add(const AllocPtr& alloc, const std::string& warning) {
  if (!alloc->job) {
    return site_.session.report(site_.credential,
                                {.id = alloc->id, .status = ClientStatus::failed, .description = warning});
  }
  const auto runner = std::make_shared<AllocRunner>(site_, alloc, first_progress(*alloc, warning));
  runner->update(alloc);
  start(runner);
  const std::lock_guard lock(mutex_);
  entries_[alloc->id].runner = runner;
  collection_due_ = {};
  changed_.notify_all();
}

bool AllocTable::was_collected(Id id) {
  const std::lock_guard lock(mutex_);
  return collected_.contains(id);
}

void AllocTable::keep_only(const std::vector<Id>& known) {
  const std::set<Id> wanted(known.begin(), known.end());
  std::vector<RunnerPtr> orphans;
  std::unique_lock lock(mutex_);
  std::erase_if(collected_, [&](Id id) { return !wanted.contains(id); });
  for (auto& [id, entry] : entries_) {
    if (!wanted.contains(id) && !std::exchange(entry.orphaned, true)) orphans.push_back(entry.runner);
  }
  lock.unlock();
  for (const RunnerPtr& runner : orphans) runner->abort();
  if (!orphans.empty()) wake_collector();
}

// Only once a server has spoken: an allocation whose record was lost may still want its directory.
void AllocTable::remove_stray_directories() {
  for (const auto& entry : std::filesystem::directory_iterator(site_.config.alloc_dir)) {
    const std::optional<Id> id = Id::parse(entry.path().filename().string());
    if (!id || find(*id, 0s, {}) || was_collected(*id)) continue;
    remove_directory(entry.path());
    site_.store.remove(*id);
  }
}

void AllocTable::report_again() {
  for (const RunnerPtr& runner : runners()) runner->report_again();
}

void AllocTable::abort_all() {
  for (const RunnerPtr& runner : runners()) runner->abort();
  await_stopped({});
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
  if (!runner || !runner->finished().stop_requested() || site_.session.has_unsent_report(id)) return false;
  for (const RunnerPtr& other : runners()) {
    const bool heir = other->state().alloc()->previous_alloc == id;
    if (heir && !other->finished().stop_requested() && !other->state().progress().prepared) return false;
  }
  std::unique_lock lock(mutex_);
  if (entries_.erase(id) == 0) return true;
  collected_.insert(id);
  lock.unlock();
  runner->await_thread();
  remove_directory(runner->state().dir.root());
  site_.store.remove(id);
  return true;
}

void AllocTable::collect_all() {
  for (const RunnerPtr& runner : runners()) collect(runner->state().id);
}

void AllocTable::wake_collector() {
  const std::lock_guard lock(mutex_);
  collection_due_ = {};
  changed_.notify_all();
}

void AllocTable::collect_garbage(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const Time planned = collection_due_;
  changed_.wait_until(lock, stop, planned, [this] { return collection_due_ == Time{}; });
  collection_due_ = wall_clock() + std::clamp<Duration>(site_.config.gc.interval, 100ms, 24h);
  std::multimap<Time, Entry> finished;
  for (const auto& [id, entry] : entries_) {
    if (entry.runner->finished().stop_requested()) finished.emplace(entry.runner->finished_at(), entry);
  }
  std::int64_t surplus = std::ssize(entries_) - site_.config.gc.max_allocs;
  lock.unlock();

  Time look_again = Time::max();
  bool disk_full = !finished.empty() && is_disk_full(site_.config);
  for (const auto& [ended, entry] : finished) {
    if (stop.stop_requested() || !(entry.orphaned || surplus > 0 || disk_full)) continue;
    const Time ripe =
        entry.orphaned ? ended : ended + (surplus > 0 ? grace_when_crowded : grace_on_full_disk);
    const Time now = wall_clock();
    if (now < ripe || !collect(entry.runner->state().id))
      look_again = std::min(look_again, std::max(ripe, now + 1s));
    // One that has to wait must not cost a later one its place.
    --surplus;
    disk_full = disk_full && (now < ripe || is_disk_full(site_.config));
  }
  lock.lock();
  collection_due_ = std::min(collection_due_, look_again);
}

}  // namespace orch::client
