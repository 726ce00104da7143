#include <unistd.h>

#include <array>
#include <utility>

#include <fmt/core.h>

#include "cmd/cli/families.hpp"
#include "cmd/cli/listing.hpp"
#include "cmd/cli/lookup.hpp"
#include "lib/api/client.hpp"
#include "lib/base/boolean.hpp"
#include "lib/base/error.hpp"
#include "lib/model/scheduler_config.hpp"

// Agents, and the cluster as a whole.
namespace orch::cli {

namespace {

constexpr std::string_view scheduler_path = "/v1/operator/scheduler/configuration";

int show_agent(Context& ctx) {
  const Value self = ctx.api().get("/v1/agent/self");
  if (print_data(ctx, self)) return 0;
  for (const auto& [section, stats] : self["stats"].object()) {
    print_line(section);
    for (const auto& [name, value] : stats.object()) say("  {} = {}", name, printable(cell_of(value)));
  }
  return 0;
}

int collect_garbage(Context& ctx) {
  ctx.api().put("/v1/system/gc");
  return 0;
}

int reconcile_summaries(Context& ctx) {
  ctx.api().put("/v1/system/reconcile/summaries");
  return 0;
}

struct Switch {
  std::string_view flag;
  std::string_view title;
  bool* value;
};

std::array<Switch, 7> switches_of(SchedulerConfig& config) {
  return {{{"memory-oversubscription", "Memory Oversubscription", &config.memory_oversubscription},
           {"reject-job-registration", "Reject Job Registration", &config.reject_job_registration},
           {"pause-eval-broker", "Pause Eval Broker", &config.pause_eval_broker},
           {"preempt-system-scheduler", "Preemption System Scheduler", &config.preemption.system},
           {"preempt-service-scheduler", "Preemption Service Scheduler", &config.preemption.service},
           {"preempt-batch-scheduler", "Preemption Batch Scheduler", &config.preemption.batch},
           {"preempt-sysbatch-scheduler", "Preemption SysBatch Scheduler", &config.preemption.sysbatch}}};
}

int get_scheduler(Context& ctx) {
  const Value reply = ctx.api().get(scheduler_path);
  if (print_data(ctx, reply)) return 0;
  auto config = from_json<SchedulerConfig>(reply["SchedulerConfig"]);
  Rows rows = {{"Scheduler Algorithm", config.algorithm}};
  for (const Switch& each : switches_of(config))
    rows.push_back({std::string(each.title), show_bool(*each.value)});
  rows.push_back({"Modify Index", std::to_string(config.modify_index)});
  print_pairs(rows);
  return 0;
}

int set_scheduler(Context& ctx) {
  auto config = from_json<SchedulerConfig>(ctx.api().get(scheduler_path)["SchedulerConfig"]);
  config.algorithm = ctx.text("scheduler-algorithm", config.algorithm);
  for (const Switch& each : switches_of(config)) {
    if (!ctx.has(each.flag)) continue;
    const std::optional<bool> state = parse_boolean(ctx.text(each.flag));
    if (!state) ctx.misuse(fmt::format("-{} is true or false.", each.flag));
    *each.value = *state;
  }
  const auto expected = ctx.count("check-index").value_or(config.modify_index);
  if (!ctx.api()
           .put(scheduler_path, json_of(config), {{"cas", std::to_string(expected)}})["Updated"]
           .boolean())
    fail(Fault::conflict, "the configuration's modify index is no longer {}, so nothing was changed",
         expected);
  say("Scheduler configuration updated!");
  return 0;
}

void copy_out(http::Reply& reply) {
  for (std::string_view bytes; !(bytes = reply.read_some()).empty();)
    write(is_terminal(Stream::out) ? printable_lines(bytes) : std::string(bytes));
}

http::Request raw_request(Context& ctx) {
  std::string target = ctx.arg(0);
  if (target.find("://") < target.find('/')) {
    const http::Url url = http::Url::parse(target);
    ctx.settings().address = url.origin();
    target = url.target;
  }
  if (!target.starts_with('/')) ctx.misuse("the path starts with a slash, as in /v1/jobs.");
  const std::size_t mark = std::min(target.find('?'), target.size());
  http::Query query = http::parse_query(target.substr(std::min(mark + 1, target.size())));
  if (ctx.has("filter")) query.emplace_back("filter", ctx.text("filter"));

  // A read that is asked for by name takes no body, so it cannot hang on an open pipe.
  const std::string method = to_upper(ctx.text("X"));
  std::string body = method == "GET" || ::isatty(STDIN_FILENO) == 1 ? "" : read_input("-");
  http::Request request = ctx.api().request(!method.empty() ? method
                                            : body.empty()  ? "GET"
                                                            : "POST",
                                            target.substr(0, mark), query);
  request.body = std::move(body);
  for (const std::string_view header : ctx.all("H")) {
    const std::size_t colon = header.find(':');
    if (colon == std::string_view::npos) ctx.misuse("-H takes \"Name: value\".");
    request.headers.set(header.substr(0, colon), trim(header.substr(colon + 1)));
  }
  return request;
}

int call_api(Context& ctx) {
  const http::Request request = raw_request(ctx);
  if (ctx.on("dryrun") || ctx.on("verbose")) {
    print_line(fmt::format("{} {}", request.method, request.target), Style::plain,
               ctx.on("dryrun") ? Stream::out : Stream::err);
  }
  if (ctx.on("dryrun")) return 0;
  http::Reply reply = ctx.api().open_unchecked(request);
  if (ctx.on("verbose"))
    for (const auto& [name, value] : reply.headers)
      print_line(fmt::format("< {}: {}", name, value), Style::plain, Stream::err);
  if (!reply.ok())
    fail(static_cast<Fault>(reply.status), "status {}: {}", reply.status, trim(reply.read_all()));
  copy_out(reply);
  return 0;
}

int monitor_log(Context& ctx) {
  http::Query query = {{"log_level", ctx.text("log-level", "info")},
                       {"log_json", show_bool(ctx.on("json"))},
                       {"plain", "true"}};
  if (ctx.has("node-id")) query.emplace_back("node_id", find_node(ctx, ctx.text("node-id")).str());
  http::Reply reply = ctx.api().open(ctx.api().request("GET", "/v1/agent/monitor", query));
  copy_out(reply);
  return 0;
}

}  // namespace

Commands cluster_commands() {
  return {
      {.name = "agent-info",
       .summary = "Show an agent's state",
       .flags = data_flags(),
       .example = "orch agent-info",
       .run = show_agent},
      {.name = "monitor",
       .summary = "Follow an agent's log",
       .flags = {{"log-level", "LEVEL", "One of trace, debug, info (the default), warn and error."},
                 {"node-id", "NODE", "That node's agent, not the one that is called."},
                 {"json", "", "One JSON object a line."}},
       .example = "orch monitor -log-level=debug",
       .run = monitor_log},
      {.name = "system gc",
       .summary = "Forget all finished work and lost nodes now",
       .example = "orch system gc",
       .run = collect_garbage},
      {.name = "system reconcile summaries",
       .summary = "Do nothing, for Nomad's scripts",
       .description = "A job's summary is counted afresh at each read, so it cannot be wrong.",
       .example = "orch system reconcile summaries",
       .run = reconcile_summaries},
      {.name = "operator scheduler get-config",
       .summary = "Show the scheduler's settings",
       .flags = data_flags(),
       .example = "orch operator scheduler get-config",
       .run = get_scheduler},
      {.name = "operator scheduler set-config",
       .summary = "Change the scheduler's settings",
       .description = "Those that are not named stay as they are.",
       .flags = {{"scheduler-algorithm", "NAME",
                  "`binpack` fills nodes one by one; `spread` keeps them even."},
                 {"memory-oversubscription", "BOOL", "Let tasks use up to their `memory_max`."},
                 {"reject-job-registration", "BOOL", "Refuse jobs from all but management tokens."},
                 {"pause-eval-broker", "BOOL", "Schedule nothing."},
                 {"preempt-system-scheduler", "BOOL", "Let system jobs evict work of lower priority."},
                 {"preempt-service-scheduler", "BOOL", "The same for services."},
                 {"preempt-batch-scheduler", "BOOL", "The same for batch jobs."},
                 {"preempt-sysbatch-scheduler", "BOOL", "The same for sysbatch jobs."},
                 {"check-index", "N", "Change them only if their modify index is still N."}},
       .example = "orch operator scheduler set-config -scheduler-algorithm=spread",
       .run = set_scheduler},
      {.name = "operator api",
       .summary = "Call a route of the HTTP API",
       .arguments = "PATH",
       .description =
           "It uses the same address, token and certificates as other commands. Standard input, unless it "
           "is a terminal or the method is GET, is the body. A refusal exits with 1.",
       .flags = {{"X", "METHOD", "The default is GET, or POST if there is a body."},
                 {"H", "HEADER", "Send this `Name: value` too. May be repeated."},
                 {"filter", "EXPRESSION", "List only the items for which the expression holds."},
                 {"verbose", "", "Print the request and the reply's headers on standard error."},
                 {"dryrun", "", "Print the request, and do not send it."}},
       .example = "orch operator api -X GET '/v1/jobs?prefix=web'",
       .run = call_api},
  };
}

}  // namespace orch::cli
