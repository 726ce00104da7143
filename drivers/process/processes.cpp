#include "drivers/process/processes.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <map>

#include <fmt/core.h>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"

namespace orch::drivers {
namespace {

// The fields of /proc/PID/stat, numbered as in proc(5).
class StatLine {
 public:
  explicit StatLine(pid_t pid) {
    const Fd file(open(fmt::format("/proc/{}/stat", pid).c_str(), O_RDONLY | O_CLOEXEC));
    const ssize_t size = file ? read(file.get(), buffer_.data(), buffer_.size()) : 0;
    if (size <= 0) return;
    // The command's name comes before, in brackets, and may hold anything.
    const std::string_view line(buffer_.data(), size);
    const std::size_t start = line.find('(') + 1;
    name_ = line.substr(start, line.rfind(')') - start);
    fields_ = split(trim(line.substr(line.rfind(')') + 1)), ' ');
  }
  StatLine(const StatLine&) = delete;

  bool empty() const { return fields_.empty(); }
  std::string_view name() const { return name_; }
  std::string_view text(std::size_t field) const {
    return field - 3 < fields_.size() ? fields_[field - 3] : "";
  }
  std::int64_t number(std::size_t field) const { return parse_integer(text(field)).value_or(0); }

 private:
  std::array<char, 2048> buffer_;
  std::string_view name_;
  std::vector<std::string_view> fields_;
};

const std::string& boot_id() {
  static const std::string id(trim(read_file("/proc/sys/kernel/random/boot_id")));
  return id;
}

}  // namespace

Duration from_ticks(std::int64_t ticks) { return ticks * (Duration(1s) / sysconf(_SC_CLK_TCK)); }

std::optional<Process> find_process(pid_t pid) {
  const StatLine stat(pid);
  if (stat.empty()) return std::nullopt;
  return Process{
      .pid = pid,
      .parent = static_cast<pid_t>(stat.number(4)),
      .session = static_cast<pid_t>(stat.number(6)),
      .name = std::string(stat.name()),
      .state = stat.text(3).empty() ? '?' : stat.text(3).front(),
      .usage = {.user_time = from_ticks(stat.number(14) + stat.number(16)),
                .system_time = from_ticks(stat.number(15) + stat.number(17)),
                .rss_bytes = stat.number(24) * sysconf(_SC_PAGESIZE)},
  };
}

std::vector<Process> all_processes() {
  std::vector<Process> processes;
  for (const std::string& name : names_in("/proc")) {
    const auto pid = parse_integer(name);
    if (const auto process = pid ? find_process(static_cast<pid_t>(*pid)) : std::nullopt) {
      processes.push_back(*process);
    }
  }
  return processes;
}

std::vector<Process> descendants_of(pid_t ancestor) {
  std::map<pid_t, std::vector<Process>> children;
  for (const Process& process : all_processes()) children[process.parent].push_back(process);
  std::vector<Process> found = std::exchange(children[ancestor], {});
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const Process& child : std::exchange(children[found[i].pid], {})) found.push_back(child);
  }
  return found;
}

bool is_running(std::string_view program, std::string_view argument) {
  return std::ranges::any_of(names_in("/proc"), [&](const std::string& name) {
    if (!parse_integer(name)) return false;
    const Fd file(open(fmt::format("/proc/{}/cmdline", name).c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 1024> buffer;
    const ssize_t size = file ? read(file.get(), buffer.data(), buffer.size()) : 0;
    const auto words = split({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}, '\0');
    return words.size() > 1 && split(words[0], '/').back() == program && words[1] == argument;
  });
}

std::string identity_of(pid_t pid) {
  return fmt::format("{} {} {}", pid, StatLine(pid).number(22), boot_id());
}

bool is_of_this_boot(std::string_view identity) { return identity.ends_with(boot_id()); }

std::optional<Process> find_by_identity(std::string_view identity) {
  const auto pid = static_cast<pid_t>(parse_integer(split(identity, ' ').front()).value_or(0));
  return pid > 0 && identity_of(pid) == identity ? find_process(pid) : std::nullopt;
}

void kill_by_identity(std::string_view identity) {
  const auto leader = find_by_identity(identity);
  if (!leader) return;
  const pid_t pid = leader->pid;
  std::vector<pid_t> doomed{pid};
  for (const Process& process : descendants_of(pid)) doomed.push_back(process.pid);
  for (const Process& process : all_processes()) {
    if (process.session == pid) doomed.push_back(process.pid);
  }
  kill_and_wait(doomed);
}

void kill_and_wait(const std::vector<pid_t>& pids) {
  for (const pid_t pid : pids) kill(pid, SIGKILL);
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  for (const pid_t pid : pids) {
    const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    const auto left = (deadline - std::chrono::steady_clock::now()) / 1ms;
    pollfd death{handle.get(), POLLIN};
    if (handle && left > 0) poll(&death, 1, static_cast<int>(left));
  }
}

std::size_t command_line_size() {
  const StatLine stat(getpid());
  const bool in_place = stat.number(48) == reinterpret_cast<std::intptr_t>(program_invocation_name);
  return in_place ? stat.number(49) - stat.number(48) : 0;
}

Strings names_in(const std::string& directory) {
  DIR* listing = opendir(directory.c_str());
  if (listing == nullptr && (errno == ENOENT || errno == ENOTDIR)) return {};
  if (listing == nullptr) fail_errno("list", directory);
  Strings names;
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(listing);
  return names;
}

}  // namespace orch::drivers
