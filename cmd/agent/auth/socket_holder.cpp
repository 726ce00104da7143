#include "cmd/agent/auth/socket_holder.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/text.hpp"

namespace orch::agent {
namespace {

// They open sockets on the host for a guest that has a network of its own.
constexpr std::string_view relays[] = {"qemu-", "slirp4netns", "pasta", "passt"};

// One that opens thousands of connections is found again without listing them all.
struct Place {
  pid_t process = 0;
  int descriptor = 0;
};
constexpr int nearby = 64;
std::array<std::atomic<Place>, 4> crowded_places;

void note_crowded(Place place) {
  static std::atomic<std::size_t> next = 0;
  const auto known =
      std::ranges::find(crowded_places, place.process, [](Place other) { return other.process; });
  (known != crowded_places.end() ? *known : crowded_places.at(next++ % crowded_places.size())) = place;
}

// A caller has usually just started, or is one that keeps calling, such as a proxy.
constexpr std::ptrdiff_t just_started = 8;
std::array<std::atomic<pid_t>, 8> regular_callers;

bool is_regular(pid_t process) {
  return std::ranges::any_of(regular_callers, [process](const auto& caller) { return caller == process; });
}

void note_regular(pid_t process) {
  static std::atomic<std::size_t> next = 0;
  if (!is_regular(process)) regular_callers.at(next++ % regular_callers.size()) = process;
}

std::string path_in(pid_t process, std::string_view name) {
  return fmt::format("/proc/{}/{}", process, name);
}

std::vector<int> numbers_in(const std::string& directory) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const auto number = parse_integer(entry->d_name)) numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

// Empty if the process has gone.
std::string read_if_there(const std::string& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return {};
  }
}

std::vector<pid_t> processes_likeliest_first(const std::vector<Place>& crowded) {
  std::vector<pid_t> processes = numbers_in("/proc");
  const std::string load = read_if_there("/proc/loadavg");
  const std::int64_t last = parse_integer(trim(load.substr(load.rfind(' ') + 1))).value_or(0);
  std::ranges::sort(processes, {}, [last](pid_t process) { return static_cast<unsigned>(last - process); });
  // This one seldom calls itself, and may have the most descriptors.
  if (const auto own = std::ranges::find(processes, getpid()); own != processes.end())
    std::rotate(own, own + 1, processes.end());
  for (const Place place : crowded) std::erase(processes, place.process);
  auto unlikely = processes.begin() + std::min(just_started, std::ssize(processes));
  unlikely = std::stable_partition(unlikely, processes.end(), is_regular);
  // Each of these takes as long as hundreds of others.
  for (const Place place : crowded) unlikely = processes.insert(unlikely, place.process);
  return processes;
}

// The words of one line of /proc/PID/status. The kernel escapes the process's name, so it forges none.
Strings status_line(std::string_view status, std::string_view name) {
  const std::string start = fmt::format("\n{}:", name);
  const std::size_t found = status.find(start);
  if (found == std::string_view::npos) return {};
  status.remove_prefix(found + start.size());
  std::string line(trim(status.substr(0, status.find('\n'))));
  std::ranges::replace(line, '\t', ' ');
  const auto words = split(line, ' ');
  return {words.begin(), words.end()};
}

std::optional<std::pair<dev_t, ino_t>> file_at(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

bool runs_as(pid_t process, uid_t user) {
  struct stat status{};
  return stat(path_in(process, "").c_str(), &status) == 0 && status.st_uid == user;
}

std::vector<Place> crowded_places_of(uid_t user) {
  std::vector<Place> places(crowded_places.begin(), crowded_places.end());
  std::erase_if(places, [user](Place place) { return place.process == 0 || !runs_as(place.process, user); });
  return places;
}

bool leads_to(Place place, std::string_view target) {
  std::array<char, 64> link{};
  const std::string path = fmt::format("/proc/{}/fd/{}", place.process, place.descriptor);
  return readlink(path.c_str(), link.data(), link.size() - 1) > 0 && target == link.data();
}

bool is_confined(pid_t process, std::string_view status) {
  static const std::size_t own_depth = status_line(read_if_there("/proc/self/status"), "NSpid").size();
  if (status_line(status, "NSpid").size() > own_depth) return true;
  // Kernel threads have no memory, and some have roots of their own.
  if (status_line(status, "VmSize").empty()) return false;
  const auto root = file_at(path_in(process, "root"));
  return root && root != file_at("/") && root != file_at("/proc/1/root");
}

bool is_relay(pid_t process) {
  const std::string name = read_if_there(path_in(process, "comm"));
  return std::ranges::any_of(relays, [&](std::string_view relay) { return name.starts_with(relay); });
}

// Its present user says nothing, since it may have been root when it made the socket. But in a user
// namespace, as a browser's sandbox or a rootless container is, it was never anyone whom that does not map.
bool could_have_been(pid_t process, std::string_view status, uid_t user) {
  static const std::string own_map = read_if_there("/proc/self/uid_map");
  const std::string map = read_if_there(path_in(process, "uid_map"));
  if (map.empty() || map == own_map ||
      std::ranges::count(status_line(status, "Uid"), std::to_string(user)) > 0)
    return true;
  return std::ranges::any_of(split(trim(map), '\n'), [user](std::string_view line) {
    std::vector<std::string_view> numbers = split(line, ' ');
    std::erase(numbers, "");
    if (numbers.size() != 3) return true;
    const std::int64_t first = parse_integer(numbers[1]).value_or(user);
    return first <= user && user < first + parse_integer(numbers[2]).value_or(1);
  });
}

// A socket stays in the cgroup that it was made in, and a task cannot leave its own.
bool is_in_other_cgroup(pid_t process, std::uint64_t cgroup) {
  // Old kernels give the root for every socket once cgroup v1 classifies traffic.
  constexpr std::uint64_t root_cgroup = 1;
  const std::string memberships = "\n" + read_if_there(path_in(process, "cgroup"));
  const std::size_t line = memberships.find("\n0::");
  if (cgroup <= root_cgroup || line == std::string::npos) return false;
  const std::string_view path = split(std::string_view(memberships).substr(line + 4), '\n').front();
  for (const char* mount : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    const std::string directory = mount + std::string(path);
    const std::string members = read_if_there(directory + "/cgroup.threads");
    if (std::ranges::count(split(members, '\n'), std::to_string(process)) == 0) continue;
    const auto found = file_at(directory);
    return found && found->second != cgroup;
  }
  return false;
}

}  // namespace

std::optional<pid_t> find_holder(const http::SocketOwner& socket) {
  const std::string target = fmt::format("socket:[{}]", socket.inode);
  const auto holds = [&](Place place) {
    if (!leads_to(place, target)) return false;
    if (place.descriptor > nearby) note_crowded(place);
    return true;
  };
  const std::vector<Place> crowded = crowded_places_of(socket.uid);
  for (int step = 0; step < nearby; ++step) {
    for (const auto [process, descriptor] : crowded) {
      if (holds({process, descriptor + step + 1}) || holds({process, descriptor - step})) return process;
    }
  }
  std::ptrdiff_t tried = 0;
  for (const pid_t process : processes_likeliest_first(crowded)) {
    ++tried;
    if (!runs_as(process, socket.uid)) continue;
    const std::vector<int> descriptors = numbers_in(path_in(process, "fd"));
    if (std::none_of(descriptors.rbegin(), descriptors.rend(),
                     [&](int open) { return holds({process, open}); }))
      continue;
    if (tried > just_started) note_regular(process);
    return process;
  }
  return std::nullopt;
}

bool is_isolated(pid_t process) {
  const std::string status = read_if_there(path_in(process, "status"));
  // One that is ending shows nothing, and gets no benefit of the doubt.
  return is_confined(process, status) || is_relay(process) ||
         status_line(read_if_there(path_in(process, "status")), "VmSize").empty();
}

std::optional<pid_t> find_isolated_suspect(const http::SocketOwner& socket) {
  // Each network namespace has files of its own there, and anyone may look at them.
  const auto own_network = file_at("/proc/self/net/dev");
  for (const pid_t process : numbers_in("/proc")) {
    const std::string status = read_if_there(path_in(process, "status"));
    if (!is_confined(process, status) && !(runs_as(process, socket.uid) && is_relay(process))) continue;
    const auto network = file_at(path_in(process, "net/dev"));
    // A process whose first thread has ended shows no network, while its other threads go on.
    const bool shares_network =
        network ? network == own_network : status_line(status, "Threads") != Strings{"1"};
    if (shares_network && could_have_been(process, status, socket.uid) &&
        !is_in_other_cgroup(process, socket.cgroup))
      return process;
  }
  return std::nullopt;
}

bool has_group(pid_t process, gid_t group) {
  const std::string status = read_if_there(path_in(process, "status"));
  const std::string number = std::to_string(group);
  return std::ranges::count(status_line(status, "Groups"), number) > 0 ||
         std::ranges::count(status_line(status, "Gid"), number) > 0;
}

}  // namespace orch::agent
