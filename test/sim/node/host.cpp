#include "test/sim/node/host.hpp"

#include <algorithm>
#include <utility>

#include "cmd/server/operations/nodes.hpp"
#include "lib/reflect/packing.hpp"
#include "test/sim/invariants.hpp"

namespace orch::sim {
namespace {

constexpr Duration slowest_stop = 8s;
// From an agent's decision until the server has heard of it.
constexpr Duration longest_lag = 1s;

bool is_listed(const AllocReport& report, const std::string& service) {
  return std::ranges::count(report.services, service, &ServiceRegistration::name) > 0;
}

bool has_failed_task(const AllocReport& report) {
  return std::ranges::any_of(report.task_states, [](const auto& entry) { return entry.second.failed; });
}

}  // namespace

bool Host::is_running(Id alloc, const std::string& task) const {
  return std::ranges::any_of(processes, [&](const auto& entry) {
    const Process& process = entry.second;
    return process.alloc->id == alloc && !process.exit && (task.empty() || process.task == task);
  });
}

void Host::build_directory(Id alloc) { set_up_from_.try_emplace(alloc, now()); }

void Host::take_disk(const Allocation& alloc, const client::DiskTrail& trail) {
  if (!trail.is_local) return;
  std::vector<Id> sources = trail.passed;
  sources.push_back(trail.last);
  for (const Id source : sources) {
    if (is_running(source))
      violated("{} takes the sticky disk of {}, which still runs", alloc.id.short_str(), source.short_str());
    if (const auto disk = disks_.extract(source)) disks_[alloc.id] = disk.mapped();
  }
}

void Host::check_disk(const Allocation& alloc) const {
  Id writer = alloc.id;
  while (writer && !writers_.contains(writer)) writer = world.state().alloc(writer)->previous_alloc;
  const auto disk = disks_.find(alloc.id);
  if (writer && (disk == disks_.end() || disk->second != writer))
    violated("{} starts without the sticky disk that {} wrote", alloc.id.short_str(), writer.short_str());
}

std::string Host::make_network(Id alloc) { return networks_[alloc] = engine_holder(); }

void Host::release_network(Id alloc) {
  if (is_running(alloc)) violated("the network of {} is released under its tasks", alloc.short_str());
  networks_.erase(alloc);
}

void Host::release_directory(Id alloc) {
  if (networks_.contains(alloc)) violated("the hooks of {} are not released in reverse", alloc.short_str());
}

void Host::check_start(const Allocation& alloc, const std::string& task, Id run) const {
  const std::string who = fmt::format("task {} of {}", task, alloc.id.short_str());
  const auto stored = store.find(alloc.id);
  if (stored == store.end() ||
      unpack<client::AllocRecord>(stored->second.packed_record).tasks.at(task).run != run)
    violated("{} starts before its run is stored", who);
  if (is_running(alloc.id, task)) violated("{} runs twice", who);
  if (task == "tidy" && is_running(alloc.id)) violated("{} starts before the others have ended", who);
  if (task == "main" && alloc.group().find_task("init") != nullptr && !initialized_.contains(alloc.id))
    violated("{} starts before its prestart task has succeeded", who);
  const Task* proxy = alloc.group().find_task("proxy");
  if (task == "main" && proxy != nullptr && proxy->lifecycle->wait_for_checks && !proxied_.contains(alloc.id))
    violated("{} starts before the checks of its sidecar have passed", who);
  for (const auto& [other_run, other] : processes) {
    if (!other.exit && other.alloc->id != alloc.id && other.alloc->name() == alloc.name())
      violated("{} starts while {}, of the same name, runs", who, other.alloc->id.short_str());
  }
  if (task == "main") check_disk(alloc);
}

bool Host::start(const AllocPtr& alloc, const std::string& task, Id run) {
  const auto network = networks_.find(alloc->id);
  if (network == networks_.end()) violated("{} starts a task without its network", alloc->id.short_str());
  if (!is_engine_up || network->second != engine_holder()) return false;
  check_start(*alloc, task, run);
  processes[run] = {alloc, task};
  if (task == "main") writers_.insert(disks_[alloc->id] = alloc->id);
  if (task == "proxy") start_proxy(alloc->id, run);
  if (task == "init" || task == "tidy") agenda.emplace(now() + up_to(2s), [this, run] { end(run, {}); });
  return true;
}

void Host::start_proxy(Id alloc, Id run) {
  if (std::exchange(hangs_next_proxy_, false)) {
    crashed_.insert(alloc);
    return;
  }
  agenda.emplace(now() + up_to(2s), [this, alloc, run] {
    const auto found = processes.find(run);
    if (found == processes.end() || found->second.exit) return;
    found->second.is_ready = true;
    proxied_.insert(alloc);
    if (on_ready) on_ready(found->second);
  });
}

void Host::stop(Id run, Duration timeout) {
  const Process& process = processes.at(run);
  if (process.exit) return;
  const Id id = process.alloc->id;
  const AllocReport report = world.state().alloc(id)->report.get();
  if (is_listed(report, "group") || is_listed(report, process.task))
    violated("task {} of {} is signalled while a service of its is listed", process.task, id.short_str());
  const Duration delay = process.alloc->group().shutdown_delay.value_or(0s);
  if (unlisted_at_.contains(id) && !excused_.contains(id) &&
      now() + longest_lag < unlisted_at_.at(id) + delay)
    violated("task {} of {} is signalled before the group's shutdown_delay is over", process.task,
             id.short_str());
  agenda.emplace(now() + std::min(up_to(slowest_stop), timeout),
                 [this, run] { end(run, {.code = 130, .signal = 2}); });
}

void Host::remove(Id run) {
  const Process process = processes.extract(run).mapped();
  if (!process.exit) violated("a run of task {} of {} is lost", process.task, process.alloc->id.short_str());
}

void Host::end(Id run, const drivers::Exit& exit) {
  const auto found = processes.find(run);
  if (found == processes.end() || found->second.exit) return;
  Process& process = found->second;
  process.exit = exit;
  if (process.task == "init" && exit.code == 0) initialized_.insert(process.alloc->id);
  if (on_exit) on_exit(process);
}

void Host::deliver(const AllocReport& report) {
  const AllocPtr alloc = world.state().alloc(report.id);
  const std::string who = report.id.short_str();
  if (has_failed_task(report) && !crashed_.contains(report.id))
    violated("{} has failed, and none of its tasks did", who);
  if (is_terminal(report.status) && (is_running(report.id) || networks_.contains(report.id)))
    violated("{} is reported ended while it holds something", who);
  if (report.healthy == false && !has_failed_task(report) &&
      (!set_up_from_.contains(report.id) ||
       now() < set_up_from_.at(report.id) + alloc->group().update->healthy_deadline))
    violated("{} is called unhealthy before it has had its healthy_deadline", who);
  if (alloc->report && is_listed(alloc->report.get(), "group") && !is_listed(report, "group"))
    unlisted_at_[report.id] = now();
  world.act([&](server::Turn& turn) { server::record_report(turn, node_, report); });
}

void Host::crash(Id run) {
  crashed_.insert(processes.at(run).alloc->id);
  end(run, {.code = 1});
}

void Host::stop_engine(Duration outage) {
  if (!std::exchange(is_engine_up, false)) return;
  ++engine_starts_;
  for (const auto& [run, process] : processes)
    end(run, {.code = 137, .error = "the engine stopped", .interrupted = true});
  agenda.emplace(now() + outage, [this] { is_engine_up = true; });
}

void Host::reboot() {
  processes.clear();
  networks_.clear();
  ++engine_starts_;
}

void Host::check_quiet() const {
  for (const AllocPtr& alloc : world.cluster().find_node(node_)->allocs) {
    const std::string who = alloc->id.short_str();
    const auto is_its = [&](const auto& entry) { return entry.second.alloc->id == alloc->id; };
    if (!alloc->terminal()) {
      if (alloc->client != ClientStatus::running || !is_running(alloc->id, "main"))
        violated("{} never runs", who);
      if (!is_listed(alloc->report.get(), "group") || !is_listed(alloc->report.get(), "main"))
        violated("the services of {} are never listed", who);
    } else if (!alloc->client_terminal()) {
      violated("{} never ends", who);
    } else if (std::ranges::any_of(processes, is_its) || networks_.contains(alloc->id)) {
      violated("{} has left something behind", who);
    }
  }
}

}  // namespace orch::sim
