#include "cmd/agent/simulate.hpp"

#include <memory>

#include "cmd/cli/interrupt.hpp"
#include "cmd/cli/output.hpp"
#include "cmd/client/http_link.hpp"
#include "cmd/client/simulation.hpp"
#include "cmd/client/waiting.hpp"
#include "lib/api/client.hpp"

namespace orch::agent {
namespace {

constexpr std::int64_t max_nodes = 100'000;
constexpr std::int64_t max_amount = 1'000'000'000;

client::HttpLink::Settings link_settings(const cli::Context& context) {
  client::HttpLink::Settings settings{.join_secret = api::environment_setting("JOIN_SECRET")};
  const std::string servers = context.text("servers", "127.0.0.1:4647");
  for (const std::string_view server : split(servers, ',')) settings.servers.emplace_back(trim(server));
  if (context.has("ca-cert") || context.has("client-cert")) {
    settings.tls = std::make_shared<http::TlsContext>(
        http::TlsContext::Side::client, http::TlsConfig{.ca_file = context.text("ca-cert"),
                                                        .cert_file = context.text("client-cert"),
                                                        .key_file = context.text("client-key"),
                                                        .server_name = context.text("tls-server-name")});
  }
  return settings;
}

int simulate(cli::Context& context) {
  const auto amount = [&context](std::string_view flag, std::int64_t usual) {
    const std::int64_t value = context.count(flag).value_or(usual);
    if (value > max_amount) context.misuse(fmt::format("-{} can be at most {}", flag, max_amount));
    return value;
  };
  const client::Simulation::Settings settings{.count = amount("count", 1),
                                              .cpu_mhz = amount("cpu", 16'000),
                                              .memory_mb = amount("memory", 32'768),
                                              .disk_mb = amount("disk", 1'000'000),
                                              .racks = amount("racks", 0),
                                              .topology = !context.on("no-topology"),
                                              .datacenter = context.text("dc", "dc1")};
  if (settings.count < 1 || settings.count > max_nodes)
    context.misuse(fmt::format("-count must be from 1 to {}", max_nodes));
  cli::hold_signals();
  const cli::Interrupt interrupt(std::nullopt);
  client::HttpLink link(link_settings(context));
  client::Simulation simulation(settings, link);
  if (simulation.await_registration(interrupt.token()))
    cli::say("{} joined; Ctrl-C ends the simulation", counted(settings.count, "node"));
  client::sleep_for(Duration::max(), interrupt.token());
  return 0;
}

}  // namespace

cli::Command simulate_command() {
  return {.name = "node simulate",
          .summary = "Join nodes that have no machine",
          .description =
              "Joins simulated nodes to a cluster over the real client protocol, for capacity planning and "
              "benchmarks. They offer every driver, run nothing, and report each allocation as running and "
              "healthy until it is stopped. When the command ends, they go down as any silent node does.\n\n"
              "Real jobs can be placed on them: use a cluster, or a datacenter, of their own. The cluster's "
              "`join_secret` is read from `ORCH_JOIN_SECRET`.",
          .flags = {{"servers", "HOST:PORT",
                     "The servers' rpc addresses, with commas between (default 127.0.0.1:4647)."},
                    {"count", "N", "How many nodes (default 1)."},
                    {"cpu", "MHZ", "Each node's CPU (default 16000). 0 is a node that could not measure it."},
                    {"memory", "MB", "Each node's memory (default 32768)."},
                    {"disk", "MB", "Each node's disk (default 1000000)."},
                    {"racks", "K", "Set `meta.rack` to r0, r1 and so on, K of them in turn."},
                    {"no-topology", "", "Report no NUMA topology and no cores that can be reserved."},
                    {"dc", "NAME", "The nodes' datacenter (default dc1)."},
                    {"ca-cert", "FILE", "Use TLS, and trust this authority."},
                    {"client-cert", "FILE", "The certificate to join with."},
                    {"client-key", "FILE", "Its key."},
                    {"tls-server-name", "NAME", "The name that the servers' certificates must carry."}},
          .example = "orch node simulate -servers=127.0.0.1:4647 -count=5000 -racks=50",
          .run = simulate,
          .offline = true};
}

}  // namespace orch::agent
