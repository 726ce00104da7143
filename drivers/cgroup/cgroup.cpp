#include "drivers/cgroup/cgroup.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "drivers/process/processes.hpp"
#include "drivers/records.hpp"
#include "drivers/schemas.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/id.hpp"

namespace orch::drivers {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view mount_point = "/sys/fs/cgroup";
constexpr std::array<const char*, 5> used_controllers = {"cpu", "cpuacct", "cpuset", "memory", "pids"};

void write_to(const std::string& path, std::string_view text) {
  write_all(open_file(path, O_WRONLY).get(), text, path);
}

// For a file that only some kernels have.
void write_if_there(const std::string& path, std::string_view text) {
  if (access(path.c_str(), F_OK) == 0) write_to(path, text);
}

// Empty if the cgroup is gone.
std::string read_from(const std::string& path) {
  try {
    return std::string(trim(read_file_if_exists(path).value_or("")));
  } catch (const Error&) {
    return {};
  }
}

std::int64_t number_in(const std::string& path) { return parse_integer(read_from(path)).value_or(0); }

// From lines of "KEY NUMBER".
std::int64_t entry(std::string_view table, std::string_view key) {
  for (const std::string_view line : split(table, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 2 && words[0] == key) return parse_integer(words[1]).value_or(0);
  }
  return 0;
}

Strings subdirectories(const std::string& directory) {
  Strings names;
  std::error_code error;
  for (fs::directory_iterator it(directory, error), end; !error && it != end; it.increment(error)) {
    if (it->is_directory(error)) names.push_back(it->path().filename());
  }
  return names;
}

// Children come before their parents.
void list_tree(const std::string& directory, Strings& found) {
  for (const std::string& name : subdirectories(directory)) list_tree(fs::path(directory) / name, found);
  found.push_back(directory);
}

std::vector<pid_t> processes_in(const std::string& directory) {
  std::vector<pid_t> pids;
  const std::string listing = read_from(directory + "/cgroup.procs");
  for (const std::string_view line : split(listing, '\n')) {
    // A process of another PID namespace is listed as 0, which kill(2) would take for our own group.
    if (const auto pid = parse_integer(line); pid && *pid > 0) pids.push_back(static_cast<pid_t>(*pid));
  }
  return pids;
}

bool remove_directory(const std::string& directory) {
  return rmdir(directory.c_str()) == 0 || errno == ENOENT;
}

std::string own_v1_directory(const std::string& controller) {
  const std::string top = fmt::format("{}/{}", mount_point, controller);
  const std::string membership = read_from("/proc/self/cgroup");
  for (const std::string_view line : split(membership, '\n')) {
    const auto parts = split(line, ':');
    if (parts.size() < 3 || std::ranges::count(split(parts[1], ','), controller) == 0) continue;
    // In a container, the hierarchy may be mounted from the container's own cgroup down.
    const std::string own = top + std::string(line.substr(parts[0].size() + parts[1].size() + 2));
    std::error_code ignored;
    return fs::canonical(fs::exists(own, ignored) ? own : top, ignored);
  }
  return {};
}

// Makes each level of a v1 path. A new cpuset has no CPUs or memory until it is given its parent's.
void make_v1_directory(const fs::path& directory) {
  if (mkdir(directory.c_str(), 0755) != 0) {
    if (errno == ENOENT) {
      make_v1_directory(directory.parent_path());
      return make_v1_directory(directory);
    }
    if (errno != EEXIST) fail_errno("create the cgroup", directory.native());
  }
  if (!fs::exists(directory / "cpuset.cpus")) return;
  for (const char* name : {"cpuset.cpus", "cpuset.mems"}) {
    if (read_from(directory / name).empty())
      write_to(directory / name, read_from(directory.parent_path() / name));
  }
}

// Only the true root may both hold processes and hand controllers down. Elsewhere the kernel refuses
// `memory`, and takes `cpu` as a wish for threaded mode, in which no child can be limited.
void vacate(const fs::path& directory) {
  if (!fs::exists(directory / "cgroup.type")) return;
  std::vector<pid_t> pids = processes_in(directory);
  if (pids.empty()) return;
  // The root of a container, or the cgroup that systemd has delegated to the agent.
  if (directory != mount_point && std::ranges::count(pids, getpid()) == 0) {
    fail(Fault::conflict, "the cgroup {} holds other processes; choose an empty one as cgroup_parent",
         directory.native());
  }
  const fs::path leaf = directory / "agent";
  make_directories(leaf);
  // A process may fork between the listing and the move.
  for (int round = 0; round < 10 && !pids.empty(); ++round, pids = processes_in(directory)) {
    for (const pid_t pid : pids) {
      try {
        write_to(leaf / "cgroup.procs", std::to_string(pid));
      } catch (const Error&) {
        if (kill(pid, 0) == 0) throw;
      }
    }
  }
  if (!read_from(directory / "cgroup.procs").empty())
    fail(Fault::conflict, "the cgroup {} holds processes that cannot be moved out of it", directory.native());
}

// Makes each level of a v2 path, and hands the controller down all the way.
void enable_v2(const fs::path& directory, const std::string& controller) {
  if (directory != mount_point) enable_v2(directory.parent_path(), controller);
  make_directories(directory);
  vacate(directory);
  const std::string enabled = read_from(directory / "cgroup.subtree_control");
  if (std::ranges::count(split(enabled, ' '), controller) > 0) return;
  write_to(directory / "cgroup.subtree_control", "+" + controller);
}

std::string new_root_directory(bool unified, const std::string& controller, const std::string& parent,
                               const std::string& name) {
  if (unified)
    return (fs::path(mount_point) / fs::path(parent.empty() ? "orch.slice" : parent).relative_path() / name);
  const std::string own = own_v1_directory(controller);
  if (own.empty()) fail(Fault::not_found, "the {} cgroup controller is not mounted", controller);
  if (parent.empty()) return fs::path(own) / name;
  return fs::canonical(fs::path(mount_point) / controller) / fs::path(parent).relative_path() / name;
}

}  // namespace

Cgroup Cgroup::open_root(const std::string& state_dir, const std::string& parent, std::string& shortfall) {
  Cgroup root;
  root.unified_ = fs::exists(fs::path(mount_point) / "cgroup.controllers");
  const std::string record = state_dir + "/cgroup";
  const StringMap before = text_map_of(read_record(record));
  const std::string name = "orch-" + Id::generate().short_str();
  StringMap planned;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      if (shortfall.empty()) shortfall = error.what();
    }
  };
  for (const std::string controller : used_controllers) {
    // Tasks may still run in the root of last time, even if the agent now starts from another cgroup.
    const auto old = before.find(controller);
    attempt([&] {
      const bool keep = old != before.end() && fs::exists(old->second);
      planned[controller] = keep ? old->second : new_root_directory(root.unified_, controller, parent, name);
    });
  }
  if (planned != before) write_record(record, planned);
  for (const auto& entry : planned) {
    attempt([&] {
      const auto& [controller, directory] = entry;
      if (root.unified_ && controller != "cpuacct") enable_v2(directory, controller);
      if (!root.unified_) make_v1_directory(directory);
      if (access(directory.c_str(), W_OK) != 0) fail_errno("write to the cgroup", directory);
      root.controllers_.insert(entry);
    });
  }
  Strings lacking;
  if (!root.has("memory")) lacking.emplace_back("memory");
  if (!root.has("cpu")) lacking.emplace_back("CPU shares");
  if (!root.has("cpuset")) lacking.emplace_back("cores");
  if (!root.has("pids")) lacking.emplace_back("processes");
  if (!lacking.empty()) shortfall = fmt::format("cannot limit {} ({})", join(lacking, ", "), shortfall);
  if (lacking.empty()) shortfall.clear();
  return root;
}

Cgroup Cgroup::at(const Strings& directories) {
  Cgroup found;
  for (const std::string& directory : directories) {
    const auto has_file = [&](const char* name) {
      return access((fs::path(directory) / name).c_str(), F_OK) == 0;
    };
    // Only cgroup v1 has several. A look for a file that is not there is slow in either.
    if (directories.size() == 1 && has_file("cgroup.controllers")) found.unified_ = true;
    const auto look_for = [&](const char* controller, const char* file) {
      if (!found.controllers_.contains(controller) && has_file(file))
        found.controllers_[controller] = directory;
    };
    look_for("memory", "memory.stat");
    look_for("cpuacct", found.unified_ ? "cpu.stat" : "cpuacct.usage");
  }
  return found;
}

Cgroup Cgroup::of_process(pid_t pid, std::string_view name) {
  const bool unified = fs::exists(fs::path(mount_point) / "cgroup.controllers");
  const std::string membership = read_from(fmt::format("/proc/{}/cgroup", pid));
  Strings directories;
  for (const std::string_view line : split(membership, '\n')) {
    const auto parts = split(line, ':');
    if (parts.size() < 3 || parts[1].empty() != unified) continue;
    const std::string_view path = line.substr(parts[0].size() + parts[1].size() + 2);
    if (path.find(name) != std::string_view::npos)
      directories.push_back(fmt::format("{}/{}{}", mount_point, parts[1], path));
  }
  return at(directories);
}

Cgroup Cgroup::child(std::string_view name) const {
  Cgroup result = *this;
  for (auto& [controller, directory] : result.controllers_) directory.append("/").append(name);
  return result;
}

Strings Cgroup::directories() const {
  std::set<std::string> distinct;
  for (const auto& [controller, directory] : controllers_) distinct.insert(directory);
  return {distinct.begin(), distinct.end()};
}

std::string Cgroup::file(std::string_view controller, std::string_view name) const {
  const auto found = controllers_.find(controller);
  return found == controllers_.end() ? "" : fmt::format("{}/{}", found->second, name);
}

void Cgroup::create(const Limits& limits) const {
  for (const std::string& directory : directories()) {
    unified_ ? make_directories(directory) : make_v1_directory(directory);
  }
  if (has("memory")) limit_memory(limits);
  if (!has("cpu") || limits.cpu_mhz <= 0) return;
  // One share is one MHz. The weights of v2 are the range of shares, mapped onto 1 to 10000.
  const std::int64_t shares = std::clamp<std::int64_t>(limits.cpu_mhz, 2, 262144);
  write_to(file("cpu", unified_ ? "cpu.weight" : "cpu.shares"),
           std::to_string(unified_ ? 1 + (shares - 2) * 9999 / 262142 : shares));
}

void Cgroup::limit_memory(const Limits& limits) const {
  if (limits.memory_mb <= 0) return;
  const std::int64_t hard = std::max(limits.memory_mb, limits.memory_max_mb);
  if (limits.memory_max_mb >= 0) {
    write_to(file("memory", unified_ ? "memory.max" : "memory.limit_in_bytes"), fmt::format("{}M", hard));
  }
  if (limits.memory_max_mb < 0 || hard > limits.memory_mb) {
    write_to(file("memory", unified_ ? "memory.low" : "memory.soft_limit_in_bytes"),
             fmt::format("{}M", limits.memory_mb));
  }
  write_if_there(file("memory", unified_ ? "memory.swap.max" : "memory.swappiness"), "0");
}

bool Cgroup::limit_processes(std::int64_t most) const {
  // The kernel takes nothing above its own greatest PID.
  constexpr std::int64_t greatest = 4 << 20;
  if (has("pids") && most > 0) write_to(file("pids", "pids.max"), std::to_string(std::min(most, greatest)));
  return has("pids");
}

std::string Cgroup::cpus() const {
  if (!has("cpuset")) return read_from("/sys/devices/system/cpu/online");
  return read_from(file("cpuset", unified_ ? "cpuset.cpus.effective" : "cpuset.cpus"));
}

void Cgroup::set_cpus(const std::string& cpus) const {
  if (has("cpuset")) write_if_there(file("cpuset", "cpuset.cpus"), cpus);
}

Usage Cgroup::usage() const {
  const std::string memory = read_from(file("memory", "memory.stat"));
  const std::string cpu = read_from(file("cpu", "cpu.stat"));
  if (unified_) {
    return {.user_time = 1us * entry(cpu, "user_usec"),
            .system_time = 1us * entry(cpu, "system_usec"),
            .throttled_time = 1us * entry(cpu, "throttled_usec"),
            .throttled_periods = entry(cpu, "nr_throttled"),
            .rss_bytes = entry(memory, "anon"),
            .cache_bytes = entry(memory, "file"),
            .swap_bytes = number_in(file("memory", "memory.swap.current")),
            .memory_bytes = number_in(file("memory", "memory.current")),
            .peak_memory_bytes = number_in(file("memory", "memory.peak"))};
  }
  const std::string ticks = read_from(file("cpuacct", "cpuacct.stat"));
  return {.user_time = from_ticks(entry(ticks, "user")),
          .system_time = from_ticks(entry(ticks, "system")),
          .throttled_time = 1ns * entry(cpu, "throttled_time"),
          .throttled_periods = entry(cpu, "nr_throttled"),
          .rss_bytes = entry(memory, "total_rss"),
          .cache_bytes = entry(memory, "total_cache"),
          .swap_bytes = entry(memory, "total_swap"),
          .memory_bytes = number_in(file("memory", "memory.usage_in_bytes")),
          .peak_memory_bytes = number_in(file("memory", "memory.max_usage_in_bytes"))};
}

CgroupTotals Cgroup::totals() const {
  CgroupTotals totals;
  if (has("cpuacct")) {
    totals.cpu_time = unified_ ? Duration(1us * entry(read_from(file("cpuacct", "cpu.stat")), "usage_usec"))
                               : Duration(number_in(file("cpuacct", "cpuacct.usage")));
  }
  if (!has("memory")) return totals;
  const std::int64_t peak = number_in(file("memory", unified_ ? "memory.peak" : "memory.max_usage_in_bytes"));
  const std::string memory = read_from(file("memory", "memory.stat"));
  if (memory.empty()) return totals;
  // The kernel counts shared memory and tmpfs as cache, though it cannot drop them.
  const std::int64_t shared = entry(memory, unified_ ? "shmem" : "total_shmem");
  totals.held_bytes = entry(memory, unified_ ? "anon" : "total_rss") + shared;
  totals.cached_bytes =
      entry(memory, unified_ ? "file" : "total_cache") - shared + entry(memory, "slab_reclaimable");
  totals.peak_bytes = peak;
  return totals;
}

bool Cgroup::saw_oom_kill() const {
  return entry(read_from(file("memory", unified_ ? "memory.events" : "memory.oom_control")), "oom_kill") > 0;
}

std::vector<pid_t> Cgroup::processes() const {
  Strings tree;
  for (const std::string& directory : directories()) list_tree(directory, tree);
  std::set<pid_t> pids;
  for (const std::string& directory : tree)
    std::ranges::copy(processes_in(directory), std::inserter(pids, pids.end()));
  return {pids.begin(), pids.end()};
}

void Cgroup::kill_processes() const {
  // A process may fork between the listing and the kill.
  for (int round = 0; round < 10; ++round) {
    const std::vector<pid_t> pids = processes();
    if (pids.empty()) return;
    if (unified_) write_if_there(directories().back() + "/cgroup.kill", "1");
    kill_and_wait(pids);
  }
}

void Cgroup::remove() const {
  if (std::ranges::all_of(directories(), remove_directory)) return;
  kill_processes();
  Strings tree;
  for (const std::string& directory : directories()) list_tree(directory, tree);
  for (const std::string& directory : tree) {
    // The kernel lets go of a cgroup a moment after the death of its last thread, and v1 does not say when.
    for (Duration pause = 1ms; !remove_directory(directory); pause *= 2) {
      if (errno != EBUSY || pause > 1s) fail_errno("remove the cgroup", directory);
      std::this_thread::sleep_for(pause);
    }
  }
}

void Cgroup::remove_if_unused() const { std::ranges::for_each(directories(), remove_directory); }

void Cgroup::remove_unknown(const std::function<bool(const std::string&)>& is_known) const {
  for (const std::string& directory : directories()) {
    for (const std::string& name : subdirectories(directory)) {
      if (!is_known(name)) child(name).remove();
    }
  }
}

void Cgroup::flatten() const {
  // In v2 a child never stands in the way of its parent's set.
  if (unified_ || !has("cpuset")) return;
  Strings tree;
  list_tree(controllers_.at("cpuset"), tree);
  tree.pop_back();
  for (const std::string& directory : tree) {
    for (const pid_t pid : processes_in(directory))
      write_to(file("cpuset", "cgroup.procs"), std::to_string(pid));
    if (!remove_directory(directory)) fail_errno("remove the cgroup", directory);
  }
}

}  // namespace orch::drivers
