#include "cmd/agent/simulate.hpp"

#include <memory>

#include "cmd/cli/format/output.hpp"
#include "cmd/cli/framework/interrupt.hpp"
#include "cmd/client/link/http_link.hpp"
#include "cmd/client/link/simulation.hpp"
#include "lib/api/client.hpp"
#include "lib/base/waiting.hpp"

namespace orch::agent {
namespace {

constexpr cli::TextFlag servers_flag{
    "servers", "HOST:PORT", "The servers' rpc addresses, with commas between (default 127.0.0.1:4647)."};
constexpr cli::CountFlag node_count_flag{"count", "N", "How many nodes (default 1)."};
constexpr cli::CountFlag cpu_flag{"cpu", "MHZ",
                                  "Each node's CPU (default 16000). 0 is a node that could not measure it."};
constexpr cli::CountFlag memory_flag{"memory", "MB", "Each node's memory (default 32768)."};
constexpr cli::CountFlag disk_flag{"disk", "MB", "Each node's disk (default 1000000)."};
constexpr cli::CountFlag racks_flag{"racks", "K", "Set `meta.rack` to r0, r1 and so on, K of them in turn."};
constexpr cli::CountFlag batch_flag{"batch", "N",
                                    "How many nodes make their calls together (default 100). Real nodes are "
                                    "as 1. A batch takes three threads and up to three connections."};
constexpr cli::Switch no_topology_flag{"no-topology",
                                       "Report no NUMA topology and no cores that can be reserved."};
constexpr cli::TextFlag dc_flag{"dc", "NAME", "The nodes' datacenter (default dc1)."};
constexpr cli::TextFlag ca_cert_flag{"ca-cert", "FILE", "Use TLS, and trust this authority."};
constexpr cli::TextFlag client_cert_flag{"client-cert", "FILE", "The certificate to join with."};
constexpr cli::TextFlag client_key_flag{"client-key", "FILE", "Its key."};
constexpr cli::TextFlag tls_server_name_flag{"tls-server-name", "NAME",
                                             "The name that the servers' certificates must carry."};

constexpr std::int64_t max_nodes = 100'000;
constexpr std::int64_t max_amount = 1'000'000'000;

client::HttpLink::Settings link_settings(const cli::Context& context) {
  client::HttpLink::Settings settings{.join_secret = api::environment_setting("JOIN_SECRET")};
  const std::string servers = context.value_or(servers_flag, "127.0.0.1:4647");
  for (const std::string_view server : split(servers, ',')) settings.servers.emplace_back(trim(server));
  if (context.has(ca_cert_flag) || context.has(client_cert_flag) || context.has(tls_server_name_flag)) {
    settings.tls = std::make_shared<http::TlsContext>(
        http::TlsContext::Side::client, http::TlsConfig{.ca_file = context[ca_cert_flag],
                                                        .cert_file = context[client_cert_flag],
                                                        .key_file = context[client_key_flag],
                                                        .server_name = context[tls_server_name_flag]});
  }
  return settings;
}

int simulate(cli::Context& context) {
  const auto amount = [&context](const cli::CountFlag& flag, std::int64_t usual) {
    const std::int64_t value = context[flag].value_or(usual);
    if (value > max_amount) context.misuse(fmt::format("-{} can be at most {}", flag.name, max_amount));
    return value;
  };
  const client::Simulation::Settings settings{.count = amount(node_count_flag, 1),
                                              .cpu_mhz = amount(cpu_flag, 16'000),
                                              .memory_mb = amount(memory_flag, 32'768),
                                              .disk_mb = amount(disk_flag, 1'000'000),
                                              .racks = amount(racks_flag, 0),
                                              .nodes_a_session = amount(batch_flag, 100),
                                              .topology = !context[no_topology_flag],
                                              .datacenter = context.value_or(dc_flag, "dc1")};
  if (settings.count < 1 || settings.count > max_nodes)
    context.misuse(fmt::format("-count must be from 1 to {}", max_nodes));
  if (settings.nodes_a_session < 1) context.misuse("-batch must be at least 1");
  cli::hold_signals();
  const cli::Interrupt interrupt(std::nullopt);
  client::Simulation simulation(settings, client::HttpLink(link_settings(context)));
  if (simulation.await_registration(interrupt.token()))
    cli::say("{} joined; Ctrl-C ends the simulation", counted(settings.count, "node"));
  sleep_for(Duration::max(), interrupt.token());
  return 0;
}

}  // namespace

constexpr cli::Command simulate_command{
    .name = "node simulate",
    .summary = "Join nodes that have no machine",
    .description =
        "Joins simulated nodes to a cluster over the real client protocol, for capacity planning and "
        "benchmarks. They offer every driver, run nothing, and report each allocation as running and "
        "healthy until it is stopped. When the command ends, they go down as any silent node does.\n\n"
        "Real jobs can be placed on them: use a cluster, or a datacenter, of their own. The cluster's "
        "`join_secret` is read from `ORCH_JOIN_SECRET`.",
    .flags = {servers_flag, node_count_flag, cpu_flag, memory_flag, disk_flag, racks_flag, batch_flag,
              no_topology_flag, dc_flag, ca_cert_flag, client_cert_flag, client_key_flag,
              tls_server_name_flag},
    .example = "orch node simulate -servers=127.0.0.1:4647 -count=5000 -racks=50",
    .run = simulate,
    .offline = true};

}  // namespace orch::agent
