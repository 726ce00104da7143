#include "scheduler/feasible/resources.hpp"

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

std::vector<Cores> free_cores_by_numa_node(const Node& node, const ProposedUsage& usage) {
  std::map<std::uint16_t, std::uint16_t> numa_node_of;
  for (const CoreInfo& core : node.resources.processors.topology.cores)
    numa_node_of[core.id] = core.numa_node;
  std::map<std::uint16_t, Cores> by_numa_node;
  for (std::uint16_t core : node.resources.cpu.reservable_cores) {
    if (!usage.holds_core(core)) by_numa_node[numa_node_of[core]].push_back(core);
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

ResourceAsk::ResourceAsk(const TaskGroup& group, const SchedulerConfig& config)
    : group_(group), ports_(group), devices_(group) {
  Grant& grant = plain_.edit();
  for (const Task& task : group.tasks) {
    const Resources& asked = *task.resources;
    const bool may_exceed = config.memory_oversubscription || task.is_unlimited_command();
    grant.tasks.push_back({task.name, asked.cpu, asked.memory_mb, may_exceed ? asked.memory_max_mb : 0});
    cores_ += asked.cores;
  }
  grant.cpu = peak(group, grant.tasks, &TaskGrant::cpu);
  grant.memory_mb = peak(group, grant.tasks, &TaskGrant::memory_mb);
  grant.disk_mb = group.ephemeral_disk->size_mb;
}

std::vector<TaskGrant> ResourceAsk::task_grants_on(const Node& node) const {
  std::vector<TaskGrant> tasks = plain_->tasks;
  for (std::size_t position = 0; position < tasks.size(); ++position) {
    const std::int64_t cores = group_.tasks[position].resources->cores;
    if (cores > 0)
      tasks[position].cpu = std::min(cores, node.resources.cpu.total_cores) * mhz_of_a_core(node);
  }
  return tasks;
}

std::int64_t ResourceAsk::cpu_on(const Node& node) const {
  return cores_ == 0 ? plain_->cpu : peak(group_, task_grants_on(node), &TaskGrant::cpu);
}

Amounts ResourceAsk::least_amounts() const {
  Amounts least{.cores = cores_};
  least.add(*plain_);
  for (const Task& task : group_.tasks) {
    for (const Device& device : task.resources->devices) {
      const auto slashes = std::ranges::count(device.name, '/');
      least.devices[(slashes == 0 ? "?/" : "") + device.name + (slashes < 2 ? "/?" : "")] += device.count;
    }
  }
  return least;
}

void ResourceAsk::assign_cores(const Node& node, const ProposedUsage& usage, std::vector<TaskGrant>& tasks,
                               std::vector<Shortage>& shortages) const {
  std::vector<Cores> pools = free_cores_by_numa_node(node, usage);
  std::int64_t free = 0;
  for (const Cores& pool : pools) free += std::ssize(pool);
  if (free < cores_) return shortages.push_back({&limit::cores, cores_, free});

  // The tasks that must stay within one NUMA node choose first.
  for (const bool strict : {true, false}) {
    for (std::size_t position = 0; position < tasks.size(); ++position) {
      if (needs_one_numa_node(group_.tasks[position]) != strict) continue;
      const std::int64_t count = group_.tasks[position].resources->cores;
      const std::int64_t most = std::ssize(*std::ranges::max_element(pools, {}, &Cores::size));
      if (strict && most < count) return shortages.push_back({&limit::numa_cores, count, most});
      tasks[position].cores = take_cores(pools, count);
    }
  }
}

std::vector<Shortage> ResourceAsk::shortages(const Node& node, const ProposedUsage& usage) const {
  std::vector<Shortage> found;
  if (std::vector<PortGrant> granted; const Port* port = ports_.assign(node, usage, nullptr, granted)) {
    found.push_back({&limit::ports, 1, 0, port});
  }
  if (!devices_.empty()) {
    for (const auto& [request, needed, free] : devices_.assign(node, usage).shortages) {
      const Resource& resource = request->block->memory_mb > 0 ? limit::device_memory : limit::devices;
      found.push_back({&resource, needed, free, nullptr, request});
    }
  }
  if (cores_ > 0) {
    std::vector<TaskGrant> tasks(group_.tasks.size());
    assign_cores(node, usage, tasks, found);
  }
  const auto check = [&](const Resource& resource, std::int64_t needed, std::int64_t free) {
    if (needed > free) found.push_back({&resource, needed, std::max<std::int64_t>(free, 0)});
  };
  const Capacity capacity = capacity_of(node);
  for (const Resource& resource : counted_resources) {
    // CPU is the one whose amount depends on the node.
    const bool is_cpu = resource.held == &Grant::cpu;
    if (is_cpu && node.cpu_unmeasured()) continue;
    const std::int64_t needed = is_cpu ? cpu_on(node) : *plain_.*resource.held;
    check(resource, needed, capacity.*resource.capacity - usage.held(resource.capacity));
  }
  if (node.max_allocs > 0) check(limit::allocations, 1, node.max_allocs - usage.holders());
  return found;
}

bool ResourceAsk::may_fit(const Capacity& node, const Capacity& held) const {
  return std::ranges::all_of(counted_resources, [&](const Resource& resource) {
    const std::int64_t capacity = node.*resource.capacity;
    const std::int64_t needed = *plain_.*resource.held;
    // The CPU of whole cores depends on the node, and one whose CPU is unmeasured has none.
    if (resource.held == &Grant::cpu && (cores_ > 0 || capacity <= 0)) return true;
    return needed <= std::max<std::int64_t>(capacity - held.*resource.capacity, 0);
  });
}

std::optional<Shortfall> ResourceAsk::shortfall(const NodeRoom& room) const {
  if (!is_uniform() || room.capacity.cpu <= 0 || (room.max_allocs > 0 && room.holders >= room.max_allocs))
    return std::nullopt;
  Shortfall lack;
  for (std::size_t place = 0; place < counted_resources.size(); ++place) {
    const Resource& resource = counted_resources[place];
    const std::int64_t needed = *plain_.*resource.held;
    const std::int64_t free = room.capacity.*resource.capacity - room.held.*resource.capacity;
    if (free < 0) return std::nullopt;
    if (needed <= free) continue;
    lack.first = std::min(lack.first, place);
    lack.missing += Shortage{&resource, needed, free}.missing_part();
  }
  return lack;
}

bool ResourceAsk::could_ever_fit(const Node& node) const {
  const Ledger empty;
  if (devices_.empty()) return fits(node, ProposedUsage(empty));
  Node repaired = node;
  for (DeviceGroup& group : repaired.resources.devices) {
    for (DeviceInstance& instance : group.instances) instance.healthy = true;
  }
  return fits(repaired, ProposedUsage(empty));
}

Box<Grant> ResourceAsk::grant(const Node& node, const ProposedUsage& usage, Random& random) const {
  if (is_uniform() && ports_.empty()) return plain_;
  Grant grant = *plain_;
  grant.cpu = cpu_on(node);
  grant.tasks = task_grants_on(node);
  ports_.assign(node, usage, &random, grant.ports);
  if (std::vector<Shortage> none; cores_ > 0) assign_cores(node, usage, grant.tasks, none);
  for (auto& [task, device] : devices_.assign(node, usage).grants)
    grant.tasks[task].devices.push_back(std::move(device));
  return grant;
}

}  // namespace orch::scheduler
