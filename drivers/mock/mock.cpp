#include <condition_variable>
#include <csignal>
#include <mutex>

#include "drivers/backends.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/json.hpp"

namespace orch::drivers {
namespace {

Exit pretend(const Value& config, const std::function<void()>& started) {
  started();
  write_all(1, config["stdout_string"].text(), "the output");
  write_all(2, config["stderr_string"].text(), "the output");
  const Time end = later(wall_clock(), Duration(config["run_for"].integer()));
  while (const auto signal = await_relayed_signal(end - wall_clock())) {
    if (*signal != SIGINT && *signal != SIGTERM && *signal != SIGKILL) continue;
    // It takes `kill_after` to stop, unless it is killed first.
    const Time stopped = later(wall_clock(), Duration(config["kill_after"].integer()));
    std::optional<int> next = signal;
    while (next && *next != SIGKILL) next = await_relayed_signal(stopped - wall_clock());
    const int cause = next.value_or(*signal);
    return {.code = 128 + cause, .signal = cause};
  }
  return {.code = static_cast<int>(config["exit_code"].integer()),
          .signal = static_cast<int>(config["exit_signal"].integer()),
          .error = config["exit_err_msg"].text()};
}

// Runs nothing, and behaves as its config says: for testing jobs and clusters.
class Mock final : public Backend {
 public:
  Health probe(const std::stop_token& /*stop*/) override { return healthy(); }

  Plan plan(const StartRequest& request) override {
    const Value& config = request.config;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(
        lock, request.progress.stop, Duration(config["start_block_for"].integer()), [] { return false; });
    if (!config["start_error"].text().empty()) {
      throw Error(config["start_error_recoverable"].boolean() ? Fault::unavailable : Fault::invalid,
                  config["start_error"].text());
    }
    return {{.routine = pretend, .routine_input = to_json(config)}};
  }

  std::unique_ptr<Exec> exec(const RunRecord& /*run*/, const ExecRequest& /*request*/) override {
    fail(Fault::invalid, "a mock_driver task has no inside to run a command in");
  }
};

}  // namespace

std::unique_ptr<Backend> make_mock(const Settings& /*settings*/, const Value& /*plugin*/) {
  return std::make_unique<Mock>();
}

}  // namespace orch::drivers
