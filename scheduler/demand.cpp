#include "scheduler/demand.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace orch::scheduler {
namespace {

// The most that the tasks use at once. A prestart sidecar is there throughout.
std::int64_t peak(const TaskGroup& group, const std::vector<TaskGrant>& tasks,
                  std::int64_t TaskGrant::* amount) {
  std::int64_t throughout = 0;
  std::int64_t prestart = 0;
  std::int64_t main = 0;
  std::int64_t poststop = 0;
  for (std::size_t position = 0; position < tasks.size(); ++position) {
    const Lifecycle* lifecycle = group.tasks[position].lifecycle.get();
    std::int64_t* phase = &main;
    if (lifecycle != nullptr && lifecycle->hook == "prestart")
      phase = lifecycle->sidecar ? &throughout : &prestart;
    if (lifecycle != nullptr && lifecycle->hook == "poststop") phase = &poststop;
    *phase += tasks[position].*amount;
  }
  return throughout + std::max({prestart, main, poststop});
}

std::vector<Cores> free_cores_by_numa_node(const Node& node, const Load& load) {
  std::map<std::uint16_t, std::uint16_t> numa_node_of;
  for (const CoreInfo& core : node.resources.processors.topology.cores)
    numa_node_of[core.id] = core.numa_node;
  std::map<std::uint16_t, Cores> by_numa_node;
  for (std::uint16_t core : node.resources.cpu.reservable_cores) {
    if (!load.holds_core(core)) by_numa_node[numa_node_of[core]].push_back(core);
  }
  std::vector<Cores> pools;
  pools.reserve(by_numa_node.size());
  for (auto& [numa_node, cores] : by_numa_node) pools.push_back(std::move(cores));
  return pools;
}

// Takes from the smallest pool that has all that is still wanted, or else empties the largest.
Cores take_cores(std::vector<Cores>& pools, std::int64_t count) {
  Cores taken;
  while (std::ssize(taken) < count) {
    const std::int64_t wanted = count - std::ssize(taken);
    std::ranges::stable_sort(pools, {}, &Cores::size);
    Cores& pool = *std::find_if(pools.begin(), pools.end() - 1,
                                [&](const Cores& cores) { return std::ssize(cores) >= wanted; });
    const auto end = pool.begin() + std::min(wanted, std::ssize(pool));
    taken.insert(taken.end(), pool.begin(), end);
    pool.erase(pool.begin(), end);
  }
  std::ranges::sort(taken);
  return taken;
}

bool needs_one_numa_node(const Task& task) {
  return task.resources->numa && task.resources->numa->affinity == "require";
}

}  // namespace

Demand::Demand(const TaskGroup& group, const SchedulerConfig& config) : group_(group), ports_(group) {
  Grant& grant = plain_.edit();
  for (const Task& task : group.tasks) {
    const Resources& asked = *task.resources;
    grant.tasks.push_back(
        {task.name, asked.cpu, asked.memory_mb, config.memory_oversubscription ? asked.memory_max_mb : 0});
    cores_ += asked.cores;
  }
  grant.cpu = peak(group, grant.tasks, &TaskGrant::cpu);
  grant.memory_mb = peak(group, grant.tasks, &TaskGrant::memory_mb);
  grant.disk_mb = group.ephemeral_disk->size_mb;
}

std::vector<TaskGrant> Demand::task_grants_on(const Node& node) const {
  std::vector<TaskGrant> tasks = plain_->tasks;
  for (std::size_t position = 0; position < tasks.size(); ++position) {
    const std::int64_t cores = group_.tasks[position].resources->cores;
    if (cores > 0)
      tasks[position].cpu = std::min(cores, node.resources.cpu.total_cores) * mhz_of_a_core(node);
  }
  return tasks;
}

std::int64_t Demand::cpu_on(const Node& node) const {
  return cores_ == 0 ? plain_->cpu : peak(group_, task_grants_on(node), &TaskGrant::cpu);
}

void Demand::assign_cores(const Node& node, const Load& load, std::vector<TaskGrant>& tasks,
                          std::vector<Shortage>& shortages) const {
  std::vector<Cores> pools = free_cores_by_numa_node(node, load);
  std::int64_t free = 0;
  for (const Cores& pool : pools) free += std::ssize(pool);
  if (free < cores_) return shortages.push_back({Dimension::cores, cores_, free});

  // The tasks that must stay within one NUMA node choose first.
  for (const bool strict : {true, false}) {
    for (std::size_t position = 0; position < tasks.size(); ++position) {
      if (needs_one_numa_node(group_.tasks[position]) != strict) continue;
      const std::int64_t count = group_.tasks[position].resources->cores;
      const std::int64_t most = std::ssize(*std::ranges::max_element(pools, {}, &Cores::size));
      if (strict && most < count) return shortages.push_back({Dimension::numa_cores, count, most});
      tasks[position].cores = take_cores(pools, count);
    }
  }
}

std::vector<Shortage> Demand::shortages(const Node& node, const Load& load) const {
  std::vector<Shortage> found;
  if (std::vector<PortGrant> granted; const Port* port = ports_.assign(node, load, nullptr, granted)) {
    found.push_back({Dimension::port, 1, 0, port});
  }
  if (cores_ > 0) {
    std::vector<TaskGrant> tasks(group_.tasks.size());
    assign_cores(node, load, tasks, found);
  }
  const auto check = [&](Dimension dimension, std::int64_t needed, std::int64_t free) {
    if (needed > free) found.push_back({dimension, needed, std::max<std::int64_t>(free, 0)});
  };
  const Capacity capacity = capacity_of(node);
  if (!node.cpu_unmeasured()) check(Dimension::cpu, cpu_on(node), capacity.cpu - load.cpu());
  check(Dimension::memory, plain_->memory_mb, capacity.memory_mb - load.memory_mb());
  check(Dimension::disk, plain_->disk_mb, capacity.disk_mb - load.disk_mb());
  if (node.max_allocs > 0) check(Dimension::allocations, 1, node.max_allocs - load.holders());
  return found;
}

Box<Grant> Demand::grant(const Node& node, const Load& load, Random& random) const {
  if (cores_ == 0 && ports_.empty()) return plain_;
  Grant grant{cpu_on(node), plain_->memory_mb, plain_->disk_mb, task_grants_on(node)};
  ports_.assign(node, load, &random, grant.ports);
  if (std::vector<Shortage> none; cores_ > 0) assign_cores(node, load, grant.tasks, none);
  return grant;
}

}  // namespace orch::scheduler
