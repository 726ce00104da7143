#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/id.hpp"
#include "lib/base/text.hpp"
#include "lib/base/time.hpp"
#include "lib/base/value.hpp"

// What a driver is asked to run, and what it hands back.
namespace orch::drivers {

struct Limits {
  std::int64_t cpu_mhz = 0;
  std::int64_t memory_mb = 0;
  // Above `memory_mb` it is the hard limit, and `memory_mb` a soft one. -1 is no hard limit.
  std::int64_t memory_max_mb = 0;
  // Held exclusively: every other task is moved off these until this one ends.
  std::vector<int> cores;
};

struct LogSettings {
  bool disabled = false;
  int max_files = 10;
  std::int64_t max_file_bytes = std::int64_t{10} << 20;
};

struct Mount {
  std::string host_path;
  std::string task_path;
  bool read_only = false;
  // "private" (also when empty), "host-to-task" or "bidirectional".
  std::string propagation;
  // "z" or "Z", for containers.
  std::string selinux_label;
};

struct PortMapping {
  std::string label;
  std::string host_ip;
  int host_port = 0;
  // The port inside the task's network; 0 or -1 for the same as `host_port`.
  int to = 0;

  int inside() const { return to > 0 ? to : host_port; }
};

struct Dns {
  Strings servers;
  Strings searches;
  Strings options;
};

// A network namespace that a group's tasks share. The empty one is the host's network.
struct Network {
  std::string namespace_path;
  // The container that holds the namespace, when containers have to join it.
  std::string container;
  std::string address;
  std::string hostname;
};

struct TaskSpec {
  // Names this one run: a restart gets a new ID. Store it before starting, and recover by it.
  Id run;
  Id alloc;
  std::string name;
  std::string driver;
  // The task's `config` block, with ${...} already replaced.
  Value config;
  // The task's own variables. Drivers that run on the host lay them over the agent's environment.
  StringMap env;
  std::string user;
  // Holds alloc/ (with alloc/logs/) and NAME/ (with local/, secrets/ and tmp/), which must exist.
  std::string alloc_dir;
  // Output goes to alloc/logs/NAME.stdout.N and NAME.stderr.N; a new run appends to the highest N.
  LogSettings logs;
  Limits limits;
  std::vector<Mount> mounts;
  // All ports of the group, and of the task's own network block.
  std::vector<PortMapping> ports;
  Network network;
  Dns dns;

  std::string task_dir() const { return alloc_dir + "/" + name; }
};

struct Exit {
  // 128 + N after signal N.
  int code = 0;
  int signal = 0;
  bool oom_killed = false;
  // Set when the true status is unknown (the machine restarted, the container was removed).
  std::string error;
  Time finished;
};

// Times count from the task's start, so a percentage takes two readings.
struct Usage {
  Duration user_time{};
  Duration system_time{};
  Duration throttled_time{};
  std::int64_t throttled_periods = 0;
  std::int64_t rss_bytes = 0;
  std::int64_t cache_bytes = 0;
  std::int64_t swap_bytes = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t peak_memory_bytes = 0;
};

enum class Stream { output, errors };

struct ExecRequest {
  Strings command;
  bool terminal = false;
};

// A further command inside a running task. One thread may sit in `run` while others call the rest.
class Exec {
 public:
  virtual ~Exec() = default;

  // Hands over the command's output until it ends, and returns its exit code.
  virtual int run(const std::function<void(Stream, std::string_view)>& on_output) = 0;
  virtual void write(std::string_view input) = 0;
  virtual void close_input() = 0;
  virtual void resize(int rows, int columns) = 0;
  // Makes `run` return.
  virtual void cancel() = 0;
};

// One run of a task. Any thread may call it. Dropping it leaves the task running, for a later recovery.
class Task {
 public:
  virtual ~Task() = default;

  // `callback` runs once, when the task and all its descendants are gone and its logs are complete:
  // on a driver's thread, or within this call if that is already so. It must return quickly, and neither
  // call nor drop this Task. It never runs after the Task is dropped.
  virtual void on_exit(std::function<void(const Exit&)> callback) = 0;
  // By name: "SIGHUP", "hup". An unknown name is refused.
  virtual void signal(std::string_view name) = 0;
  // Sends the signal (the driver's usual one if empty), and kills everything after `timeout`.
  // Returns at once; `on_exit` tells the end.
  virtual void stop(std::string_view signal, Duration timeout) = 0;
  // Kills what still runs, waits for that, and removes the run's cgroup, container and records.
  // Call it once the exit is stored; the run cannot be recovered afterwards.
  virtual void destroy() = 0;
  // The same for an exit that could not be stored: the records stay, so that the next agent can recover it.
  virtual void retire() = 0;
  virtual bool is_retired() const = 0;
  virtual Usage usage() = 0;
  virtual std::unique_ptr<Exec> exec(const ExecRequest& request) = 0;
  // The task's own IP address, if its driver gave it one.
  virtual std::string address() const { return {}; }
};

}  // namespace orch::drivers
