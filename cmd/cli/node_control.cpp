#include <algorithm>
#include <future>
#include <map>
#include <stop_token>

#include <fmt/core.h>

#include "cmd/cli/families.hpp"
#include "cmd/cli/lookup.hpp"
#include "cmd/cli/patience.hpp"
#include "cmd/cli/tables.hpp"
#include "lib/api/client.hpp"
#include "lib/base/error.hpp"

namespace orch::cli {

namespace {

std::string node_path(Id id, std::string_view rest = {}) {
  return fmt::format("/v1/node/{}{}", id.str(), rest);
}

void note(std::string_view text) { say("{}: {}", show_time(wall_clock()), text); }

int set_eligibility(Context& ctx) {
  if (ctx.on("enable") == ctx.on("disable")) ctx.misuse("give either -enable or -disable.");
  const Id id = chosen_node(ctx);
  const std::string_view state = name_of(ctx.on("enable") ? Eligibility::eligible : Eligibility::ineligible);
  ctx.api().put(node_path(id, "/eligibility"),
                to_json(Value::Object{{"NodeID", id.str()}, {"Eligibility", state}}));
  say("Node {} scheduling eligibility set: {} for scheduling", quote(id.str()), state);
  return 0;
}

void note_change(const api::AllocStub& before, const api::AllocStub& after) {
  const std::string name = "Alloc " + quote(after.id.str());
  if (!before.transition.migrate && after.transition.migrate) note(name + " marked for migration");
  if (before.desired == DesiredStatus::run && after.desired != DesiredStatus::run) note(name + " draining");
  if (before.client != after.client)
    note(fmt::format("{} status {} -> {}", name, name_of(before.client), name_of(after.client)));
}

// Reports on the node's allocations until none is left that the drain is to move.
void follow_allocs(const api::Client& agent, Id node, bool ignore_system, const std::stop_token& stop) {
  const api::Client api = agent.until(stop);
  std::map<Id, api::AllocStub> seen;
  api::Watch watch{.path = node_path(node, "/allocations")};
  for (bool any_left = true; any_left;) {
    any_left = false;
    for (const auto& alloc : from_json<AllocStubs>(next_patiently(api, watch, stop))) {
      if (seen.contains(alloc.id)) note_change(seen[alloc.id], alloc);
      seen[alloc.id] = alloc;
      any_left = any_left || !(is_terminal(alloc.client) || (ignore_system && alloc.job_type == "system"));
    }
  }
}

int monitor_drain(const api::Client& api, Id id, bool ignore_system) {
  std::stop_source abandon;
  auto allocs = std::async(std::launch::async, follow_allocs, api, id, ignore_system, abandon.get_token());
  try {
    api::Watch watch{.path = node_path(id)};
    auto node = from_json<Node>(next_patiently(api, watch));
    while (node.drain) node = from_json<Node>(next_patiently(api, watch));
    if (node.last_drain && node.last_drain->status == "canceled")
      fail(Fault::conflict, "the drain of node {} was cancelled", id.short_str());
  } catch (const Error&) {
    abandon.request_stop();
    throw;
  }
  note("Drain complete for node " + id.str());
  allocs.get();
  note(fmt::format("All allocations on node {} have stopped", quote(id.str())));
  return 0;
}

int watch_drain(Context& ctx, Id id) {
  const auto node = ctx.api().get<Node>(node_path(id));
  if (!node.drain) {
    print_warning("No drain strategy set");
    return 0;
  }
  note(fmt::format("Monitoring node {}: Ctrl-C to detach monitoring", quote(id.str())));
  return monitor_drain(ctx.api(), id, node.drain->ignore_system_jobs);
}

Duration drain_deadline(const Context& ctx) {
  if (ctx.on("force")) return -1s;
  if (ctx.on("no-deadline")) return 0s;
  const Duration deadline = ctx.duration("deadline").value_or(1h);
  if (deadline == 0s) ctx.misuse("-deadline must be above zero; see -force and -no-deadline.");
  return deadline;
}

int drain_node(Context& ctx) {
  ctx.at_most_one({"enable", "disable", "monitor"});
  ctx.at_most_one({"disable", "monitor", "deadline", "force", "no-deadline"});
  ctx.at_most_one({"enable", "keep-ineligible"});
  const bool enable = ctx.on("enable");
  if (!enable && !ctx.on("disable") && !ctx.on("monitor")) ctx.misuse("give -enable, -disable or -monitor.");
  const Id id = chosen_node(ctx);
  if (ctx.on("monitor")) return watch_drain(ctx, id);

  StringMap meta = ctx.pairs("meta");
  if (ctx.has("m")) meta[enable ? "message" : "cancel_message"] = ctx.text("m");
  Value request = Value::Object{
      {"NodeID", id.str()}, {"MarkEligible", !enable && !ctx.on("keep-ineligible")}, {"Meta", meta}};
  if (enable) {
    request.set("DrainSpec", Value::Object{{"Deadline", drain_deadline(ctx).count()},
                                           {"IgnoreSystemJobs", ctx.on("ignore-system")}});
  }
  const bool is_guess = !ctx.on("self") && ctx.arg(0).size() < id.short_str().size();
  if (is_guess && !confirm(ctx, fmt::format("{} the drain of node {}?", enable ? "Start" : "End", id.str())))
    fail(Fault::conflict, "cancelled; the node is as it was");
  ctx.api().put(node_path(id, "/drain"), to_json(request));

  const std::string done =
      fmt::format("Node {} drain strategy {}", quote(id.str()), enable ? "set" : "unset");
  if (!enable || ctx.on("detach")) {
    print_line(done);
    return 0;
  }
  note("Ctrl-C to stop monitoring: will not cancel the node drain");
  note(done);
  return monitor_drain(ctx.api(), id, ctx.on("ignore-system"));
}

http::Query node_query(Context& ctx) {
  if (!ctx.has("node-id")) return {};
  return {{"node_id", find_node(ctx, ctx.text("node-id")).str()}};
}

int apply_meta(Context& ctx) {
  Value meta = ctx.split_pairs(ctx.args());
  for (const std::string& keys : ctx.all("unset"))
    for (const std::string_view key : split(keys, ',')) meta.set(key, {});
  if (meta.object().empty()) ctx.misuse("give a KEY=VALUE, or -unset.");
  ctx.api().put("/v1/client/metadata", to_json(Value::Object{{"Meta", meta}}), node_query(ctx));
  return 0;
}

int read_meta(Context& ctx) {
  const Value reply = ctx.api().get("/v1/client/metadata", node_query(ctx));
  if (print_data(ctx, reply)) return 0;
  const auto print_part = [&](std::string_view key) {
    Rows rows;
    for (const auto& [name, value] : reply[key].object())
      rows.push_back({name, value.is_null() ? "<unset>" : value.text()});
    print_pairs(rows);
  };
  print_line("All Meta", Style::bold);
  print_part("Meta");
  print_heading("Dynamic Meta");
  print_part("Dynamic");
  print_heading("Static Meta");
  print_part("Static");
  return 0;
}

}  // namespace

Commands node_control_commands() {
  const Flag self{"self", "", "The node of the agent that is called."};
  const Flag node_id{"node-id", "NODE", "The node, if not that of the agent that is called."};
  return {
      {.name = "node eligibility",
       .summary = "Let a node take new work, or not",
       .arguments = "[NODE]",
       .description = "What already runs there stays.",
       .flags = {{"enable", "", "It may take new work."}, {"disable", "", "It may not."}, self},
       .example = "orch node eligibility -disable b62a",
       .run = set_eligibility},
      {.name = "node drain",
       .aliases = {"node-drain"},
       .summary = "Move all work off a node",
       .arguments = "[NODE]",
       .description =
           "Services move as their `migrate` blocks allow, batch work may finish, and system jobs leave "
           "last. The node stays ineligible afterwards.",
       .flags = {{"enable", "", "Start a drain, and follow it."},
                 {"disable", "", "End a drain, and make the node eligible."},
                 {"monitor", "", "Follow a drain that is under way."},
                 {"deadline", "DURATION", "Stop whatever is left after this long. The default is 1h."},
                 {"no-deadline", "", "Wait as long as it takes."},
                 {"force", "", "Stop everything at once."},
                 {"ignore-system", "", "Leave system jobs running."},
                 {"keep-ineligible", "", "With `-disable`, leave the node ineligible."},
                 {"detach", "", "Do not follow the drain."},
                 {"m", "TEXT", "A message to record with the drain."},
                 {"meta", "KEY=VALUE", "More to record. May be repeated."},
                 self,
                 {"yes", "", "Do not ask when fewer than eight characters of the ID are given."}},
       .example = "orch node drain -enable -deadline=10m -self",
       .run = drain_node},
      {.name = "node meta apply",
       .summary = "Change a running node's metadata",
       .arguments = "[KEY=VALUE...]",
       .description = "The change outlasts restarts, and overrides the agent's configuration.",
       .flags = {node_id, {"unset", "KEYS", "Remove these keys, with commas between."}},
       .example = "orch node meta apply -unset=spare rack=r2",
       .run = apply_meta},
      {.name = "node meta read",
       .summary = "Show a node's metadata, and where it came from",
       .flags = FlagList{node_id} + data_flags(),
       .example = "orch node meta read -node-id=b62a",
       .run = read_meta},
  };
}

}  // namespace orch::cli
