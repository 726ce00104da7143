#include <string>

#include "cmd/agent/agent.hpp"
#include "cmd/agent/router.hpp"
#include "cmd/agent/server_routes.hpp"
#include "cmd/server/gc.hpp"
#include "cmd/server/server.hpp"
#include "lib/base/version.hpp"

// The agent itself, and the cluster as a whole.
namespace orch::agent {
namespace {

using Object = Value::Object;

Value stats_of(Call& call) {
  const Config& config = call.agent.config();
  Value stats = Object{{"runtime", StringMap{{"kernel.name", "linux"}, {"version", std::string(version)}}}};
  if (const std::optional<Id> node_id = call.agent.node_id()) {
    stats.set("client",
              StringMap{{"node_id", node_id->str()},
                        {"known_servers",
                         config.server.enabled ? config.advertise.rpc : join(config.client.servers, ",")}});
  }
  if (!config.server.enabled) return stats;
  const std::shared_ptr<server::Server> server = call.agent.server();
  stats.set("nomad", StringMap{{"server", "true"},
                               {"leader", server ? "true" : "false"},
                               {"leader_addr", leader_address(call.agent)},
                               {"bootstrap", has_peers(config.server) ? "false" : "true"},
                               {"known_regions", "1"}});
  if (call.agent.group() != nullptr) stats.set("log", log_stats(call.agent));
  if (!server) return stats;
  const Index index = server->read([](const State& state) { return state.index(); });
  const server::Evaluator::Backlog backlog = server->backlog();
  stats.set("state", StringMap{{"last_index", std::to_string(index)},
                               {"evaluations_ready", std::to_string(backlog.ready)},
                               {"evaluations_waiting", std::to_string(backlog.waiting)},
                               {"evaluations_blocked", std::to_string(backlog.blocked)}});
  return stats;
}

http::Response get_self(Call& call) {
  Value config = parse_json(json_of(call.agent.config()));
  config.set("NodeName", call.agent.config().name);
  config.set("Version", Object{{"Version", nomad_version},
                               {"OrchVersion", version},
                               {"VersionPrerelease", ""},
                               {"VersionMetadata", ""},
                               {"Revision", ""}});
  return call.reply(
      Object{{"config", config}, {"member", own_member(call.agent)}, {"stats", stats_of(call)}});
}

http::Response get_health(Call& call) {
  const Config& config = call.agent.config();
  const std::string wanted = call.text("type");
  Value health = Object{};
  bool all_well = true;
  for (const auto& [role, runs] :
       {std::pair("client", config.client.enabled), std::pair("server", config.server.enabled)}) {
    if (wanted.empty() ? !runs : wanted != role) continue;
    const bool is_well = runs && (role != std::string_view("server") || !leader_address(call.agent).empty());
    const std::string trouble = runs ? "no leader" : std::string(role) + " not enabled";
    health.set(role, Object{{"ok", is_well}, {"message", is_well ? "ok" : trouble}});
    all_well = all_well && is_well;
  }
  http::Response response = call.reply(health);
  if (!all_well) response.status = 500;
  return response;
}

http::Response get_servers(Call& call) {
  const Config& config = call.agent.config();
  return call.reply(config.client.servers.empty() ? Strings{config.advertise.rpc} : config.client.servers);
}

http::Response get_regions(Call& call) { return call.reply(Strings{call.agent.config().region}); }

http::Response collect_garbage(Call& call) {
  call.write(server::collect_everything);
  return {};
}

// Summaries are worked out at each read, so they are always reconciled.
http::Response reconcile_summaries(Call&) { return {}; }

http::Response get_scheduler_config(Call& call) {
  SchedulerConfig config;
  call.read({server::topic::of(State::scheduler_collection)}, [&](const State& state) {
    config = state.cluster().config;
    return config.modify_index;
  });
  return call.reply(Object{{"SchedulerConfig", parse_json(json_of(config))},
                           {"Index", call.index},
                           {"KnownLeader", true},
                           {"LastContact", 0}});
}

http::Response set_scheduler_config(Call& call) {
  const auto config = call.body.as<SchedulerConfig>();
  if (!config.algorithm.empty() && config.algorithm != "binpack" && config.algorithm != "spread") {
    fail(Fault::invalid, R"(invalid scheduler algorithm {}: use "binpack" or "spread")",
         quote(config.algorithm));
  }
  const std::optional<Index> expected = call.number("cas");
  bool updated = false;
  call.write([&](server::Turn& turn) {
    updated = !expected || *expected == turn.cluster().config.modify_index;
    if (updated) turn.state.put(config);
  });
  return call.reply(Object{{"Updated", updated}, {"Index", call.index}});
}

}  // namespace

Routes agent_routes() {
  constexpr Need open{Scope::open};
  constexpr bool local = true;
  return {
      {"GET", "/v1/agent/self", {Scope::agent, "read"}, get_self, local},
      {"GET", "/v1/agent/health", open, get_health, local},
      {"GET", "/v1/agent/servers", {Scope::agent, "read"}, get_servers, local},
      {"GET", "/v1/regions", open, get_regions},
      {"PUT", "/v1/system/gc", {Scope::management}, collect_garbage},
      {"PUT", "/v1/system/reconcile/summaries", {Scope::management}, reconcile_summaries},
      {"GET", "/v1/operator/scheduler/configuration", {Scope::operator_, "read"}, get_scheduler_config},
      {"PUT", "/v1/operator/scheduler/configuration", {Scope::operator_, "write"}, set_scheduler_config},
  };
}

}  // namespace orch::agent
