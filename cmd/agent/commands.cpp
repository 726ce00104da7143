#include "cmd/agent/commands.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "cmd/agent/agent.hpp"
#include "cmd/agent/log_output.hpp"
#include "cmd/agent/monitor.hpp"
#include "cmd/agent/simulate.hpp"
#include "cmd/cli/interrupt.hpp"
#include "cmd/cli/output.hpp"
#include "cmd/client/client.hpp"
#include "cmd/peers/group.hpp"
#include "cmd/server/server.hpp"
#include "drivers/driver.hpp"
#include "lib/base/error.hpp"
#include "lib/base/version.hpp"

namespace orch::agent {
namespace {

// The zygote comes first: tasks must inherit no thread, and none of what follows.
void prepare_process(const Config& config) {
  if (config.client.enabled) drivers::start_zygote();
  std::signal(SIGPIPE, SIG_IGN);
  // A write past `ulimit -f` then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

// Threads inherit the mask, so these signals reach only sigwait.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (int number : {SIGINT, SIGTERM, SIGHUP}) {
    sigaddset(&signals, number);
    // A shell starts a background job with SIGINT ignored.
    std::signal(number, SIG_DFL);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

ConfigSources sources_of(const cli::Context& context) {
  ConfigSources sources{.dev = context.on("dev"), .paths = context.all("config")};
  for (const auto& [name, value] : context.flags()) {
    if (name != "dev" && name != "config") sources.flags.emplace_back(name, value);
  }
  return sources;
}

void announce(const Agent& agent) {
  const Config& config = agent.config();
  const std::string_view roles = !config.server.enabled  ? "client"
                                 : config.client.enabled ? "server and client"
                                                         : "server";
  log::info("agent", "orch {} has started as {} {} in {}, with its data in {}", version, roles,
            quote(config.name), config.datacenter, agent.data_dir());
  log::info("agent", "the API is at {}://{}", config.tls.http ? "https" : "http",
            http::HostPort{config.addresses.http, config.ports.http}.str());
}

void reload(Agent& agent, const ConfigSources& sources) {
  try {
    const Config config = load_config(sources).config;
    agent.certificates().reload(config);
    set_output_level(log::parse_level(config.log_level).value_or(log::Level::info));
    log::info("agent",
              "reloaded log_level and the TLS certificates; other settings take a restart, which leaves "
              "tasks running");
  } catch (const Error& error) {
    log::error("agent", "the configuration stays as it was: {}", error.what());
  }
}

bool asks_to_leave(const Config& config, int signal) {
  return signal == SIGINT ? config.leave_on_interrupt : config.leave_on_terminate;
}

void drain_before_leaving(const Agent& agent, int signal) {
  const Config& config = agent.config();
  const Box<DrainOnShutdown>& drain = config.client.drain_on_shutdown;
  if (!drain || agent.client() == nullptr || !asks_to_leave(config, signal)) return;
  log::info("agent", "draining this node before shutting down; another signal ends the wait");
  // A server that goes silent must not keep the agent for ever.
  const cli::Interrupt impatience(std::min<Duration>(drain->force ? 0s : drain->deadline, 24h) +
                                  config.client.max_kill_timeout + 1min);
  try {
    agent.client()->drain({drain->force ? -1s : drain->deadline, drain->ignore_system_jobs},
                          impatience.token());
    log::info("agent", "the node is drained, and takes no work until `orch node eligibility -enable`");
  } catch (const Error& error) {
    log::warn("agent", "the drain was not seen to its end: {}", error.what());
  }
}

int run_agent(cli::Context& context) {
  const ConfigSources sources = sources_of(context);
  LoadedConfig loaded = load_config(sources);
  if (!loaded.warnings.empty()) cli::print_warning(loaded.warnings);
  prepare_process(loaded.config);
  const sigset_t signals = block_signals();
  direct_log(loaded.config);

  Agent agent(std::move(loaded.config), {});
  announce(agent);
  int number = 0;
  while (sigwait(&signals, &number) == 0 && number == SIGHUP) reload(agent, sources);
  drain_before_leaving(agent, number);
  log::info("agent", "shutting down{}",
            !agent.config().client.enabled ? ""
            : agent.config().dev           ? ", and stopping all tasks"
                                           : "; tasks keep running");
  if (agent.group() != nullptr && asks_to_leave(agent.config(), number)) agent.group()->leave();
  return 0;
}

class EmbeddedAgent final : public cli::PrivateAgent {
 public:
  EmbeddedAgent(Config config, const Strings& drivers)
      : agent_(std::move(config), {.opens_ports = false, .awaited_drivers = drivers}) {
    const Id node = *agent_.node_id();
    agent_.server()->read([&](const State& state) -> Index { return state.node(node) ? 1 : 0; },
                          {.topics = {server::topic::of(node)}, .wait = 2min});
  }

  std::shared_ptr<http::Connection> dial() override {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      fail_errno("connect to the private agent");
    Fd ours(ends[0]);
    agent_.serve(std::make_shared<http::Connection>(Fd(ends[1])));
    return std::make_shared<http::Connection>(std::move(ours));
  }

 private:
  Agent agent_;
};

std::unique_ptr<cli::PrivateAgent> start_private_agent(const Strings& drivers) {
  Config config = load_config({.dev = true}).config;
  prepare_process(config);
  log::set_level(log::Level::error);
  return std::make_unique<EmbeddedAgent>(std::move(config), drivers);
}

cli::Command agent_command() {
  cli::FlagList flags = {
      {"config", "FILE",
       "A configuration file in HCL or JSON, or a directory of them. May be repeated; later ones win."},
      {"dev", "",
       "Be server and client at once, on loopback, with raw_exec enabled. Tasks end with the agent, and "
       "without a data_dir nothing is kept."},
  };
  for (const ConfigFlag& flag : config_flags()) flags.push_back({flag.name, flag.value_name, flag.help});
  return {.name = "agent",
          .summary = "Run an agent",
          .description =
              "Runs a server, which keeps the cluster's state and places work, or a client, which runs "
              "tasks, or both. SIGINT and SIGTERM end it and leave its tasks running, to be adopted at its "
              "next start. `man orch-agent` lists the configuration's keys.",
          .flags = std::move(flags),
          .example = "orch agent -dev",
          .run = run_agent,
          .offline = true};
}

}  // namespace

cli::Hooks cli_hooks() {
  return {.commands = {agent_command(), config_validate_command(), simulate_command()},
          .start_private_agent = start_private_agent};
}

}  // namespace orch::agent
