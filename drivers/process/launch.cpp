#include "drivers/process/launch.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <type_traits>
#include <utility>

#include <fmt/core.h>

#include "drivers/process/processes.hpp"

namespace orch::drivers {
namespace {

// Walks a Launch in one order for both directions. JSON would not do: arguments need not be UTF-8.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view input) : input_(input) {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    (field(fields), ...);
  }

  std::string output;

 private:
  void bytes(void* place, std::size_t size) {
    if (!input_) {
      output.append(static_cast<char*>(place), size);
    } else {
      input_->remove_prefix(input_->copy(static_cast<char*>(place), size));
    }
  }

  template <typename Plain>
    requires std::is_trivially_copyable_v<Plain>
  void field(Plain& value) {
    bytes(static_cast<void*>(&value), sizeof value);
  }

  template <typename Sequence>
  void length(Sequence& sequence) {
    std::size_t size = sequence.size();
    field(size);
    sequence.resize(size);
  }

  void field(std::string& text) {
    length(text);
    bytes(text.data(), text.size());
  }

  template <typename Item>
  void field(std::vector<Item>& items) {
    length(items);
    for (Item& item : items) field(item);
  }

  template <typename Item>
  void field(std::optional<Item>& item) {
    bool present = item.has_value();
    field(present);
    if (present) field(item ? *item : item.emplace());
  }

  void field(std::pair<std::string, std::string>& entry) { (*this)(entry.first, entry.second); }

  void field(StringMap& map) {
    std::vector<std::pair<std::string, std::string>> entries(map.begin(), map.end());
    field(entries);
    map.insert(entries.begin(), entries.end());
  }

  void field(Mount& it) { (*this)(it.host_path, it.task_path, it.read_only, it.propagation); }
  void field(Account& it) { (*this)(it.uid, it.gid, it.groups); }
  void field(Isolation& it) { (*this)(it.root, it.mounts, it.own_pids, it.own_ipc, it.bounding, it.ambient); }
  void field(Launch& it) {
    (*this)(it.command, it.routine, it.routine_input, it.env, it.work_dir, it.account, it.isolation,
            it.network_namespace, it.oom_score_adj, it.cgroups, it.unified_cgroup, it.name, it.run_dir,
            it.log_dir, it.logs, it.die_with_agent);
  }

  std::optional<std::string_view> input_;
};

// A note is kept as the target of a symbolic link: that appears whole or not at all, and a short one
// needs no free block, so it can be written to a full disk.
void write_note(const std::string& path, const std::string& text) {
  [[maybe_unused]] const int result = symlink(text.substr(0, 1000).c_str(), path.c_str());
}

std::optional<std::string> read_note(const std::string& path) {
  std::array<char, PATH_MAX> text;
  const ssize_t size = readlink(path.c_str(), text.data(), text.size());
  if (size < 0) return std::nullopt;
  return std::string(text.data(), size);
}

}  // namespace

std::optional<int> await_relayed_signal(Duration timeout) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, relayed_signal());
  const timespec limit{std::max(timeout, 0ns) / 1s, (std::max(timeout, 0ns) % 1s).count()};
  siginfo_t info{};
  if (TEMP_FAILURE_RETRY(sigtimedwait(&wanted, &info, &limit)) < 0) return std::nullopt;
  return info.si_value.sival_int;
}

std::string pack(Launch launch) {
  Archive archive;
  archive(launch);
  return std::move(archive.output);
}

Launch unpack_launch(std::string_view bytes) {
  Launch launch;
  Archive archive(bytes);
  archive(launch);
  return launch;
}

void record_exit(const std::string& run_dir, const Exit& exit) {
  write_note(run_dir + "/exit", fmt::format("{} {} {:d} {}|{}", exit.code, exit.signal, exit.oom_killed,
                                            wall_clock().time_since_epoch().count(), exit.error));
}

std::optional<Exit> recorded_exit(const std::string& run_dir) {
  const auto note = read_note(run_dir + "/exit");
  if (!note) return std::nullopt;
  const std::size_t bar = note->find('|');
  const auto words = split(std::string_view(*note).substr(0, bar), ' ');
  if (bar == std::string::npos || words.size() != 4) return std::nullopt;
  const auto number = [&](std::size_t i) { return parse_integer(words[i]).value_or(0); };
  return Exit{static_cast<int>(number(0)), static_cast<int>(number(1)), number(2) != 0, note->substr(bar + 1),
              Time(Duration(number(3)))};
}

void record_process(const std::string& run_dir, pid_t pid) {
  write_note(run_dir + "/process", identity_of(pid));
}

std::optional<std::string> recorded_process(const std::string& run_dir) {
  return read_note(run_dir + "/process");
}

void record_retirement(const std::string& run_dir) { write_note(run_dir + "/retired", "yes"); }

bool has_recorded_retirement(const std::string& run_dir) {
  return read_note(run_dir + "/retired").has_value();
}

Exit exit_of(int status) {
  if (WIFSIGNALED(status)) return {.code = 128 + WTERMSIG(status), .signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

}  // namespace orch::drivers
