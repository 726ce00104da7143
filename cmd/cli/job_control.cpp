#include <algorithm>

#include <fmt/core.h>

#include "cmd/cli/families.hpp"
#include "cmd/cli/interrupt.hpp"
#include "cmd/cli/lookup.hpp"
#include "cmd/cli/monitor.hpp"
#include "cmd/cli/output.hpp"
#include "cmd/cli/wait.hpp"
#include "lib/api/client.hpp"
#include "lib/api/views.hpp"
#include "lib/base/error.hpp"

namespace orch::cli {

namespace {

Id eval_of(const Value& reply) { return from_json<api::Receipt>(reply).eval_id; }

int stop_jobs(Context& ctx) {
  http::Query query = {{"purge", show_bool(ctx.on("purge"))},
                       {"no_shutdown_delay", show_bool(ctx.on("no-shutdown-delay"))}};
  if (const auto priority = ctx.count("eval-priority"))
    query.emplace_back("eval_priority", std::to_string(*priority));

  // All are found first, so that a slip in the last name does not leave the work half done.
  std::vector<JobKey> jobs;
  for (const std::string& name : ctx.args()) {
    ctx.api().set_namespace(ctx.settings().ns);
    std::string id = find_job(ctx, name);
    if (id != name && !confirm(ctx, fmt::format("Stop job {}?", quote(id))))
      fail(Fault::conflict, "cancelled; no job was stopped");
    jobs.push_back({ctx.api().ns(), std::move(id)});
  }
  int exit_code = 0;
  for (const JobKey& job : jobs) {
    ctx.api().set_namespace(job.ns);
    const Id eval = eval_of(ctx.api().remove(api::job_path(job.id), query));
    if (eval && ctx.on("detach")) print_line(eval.str());
    if (eval && !ctx.on("detach"))
      exit_code = std::max(exit_code, follow_evaluation(ctx, eval, Follow::evaluation_only));
  }
  return exit_code;
}

int start_job(Context& ctx) {
  const std::string id = find_job(ctx, ctx.arg(0));
  auto job = ctx.api().get<Job>(api::job_path(id));
  if (!job.stop)
    fail(Fault::conflict, "job {} has not been stopped; its status is {}", quote(id), job.status);
  job.stop = false;
  api::JobRequest request{.job = job, .enforce_index = true, .job_modify_index = job.job_modify_index};
  const auto source =
      ctx.api().find(api::job_path(id, "/submission"), {{"version", std::to_string(job.version)}});
  if (source) read_json(*source, request.submission);
  const Id eval = eval_of(ctx.api().put("/v1/jobs", json_of(request)));
  if (ctx.on("detach") || !eval) say("Job start successful");
  return follow_or_detach(ctx, eval);
}

int scale_job(Context& ctx) {
  const auto count = parse_integer(ctx.args().back());
  if (!count || *count < 0)
    ctx.misuse(fmt::format("the count must be 0 or more, not {}.", quote(ctx.args().back())));
  const std::string id = find_job(ctx, ctx.arg(0));
  std::string group = ctx.arg(1);
  if (ctx.args().size() == 2) {
    Strings groups;
    for (const TaskGroup& each : ctx.api().get<Job>(api::job_path(id)).groups) groups.push_back(each.name);
    if (groups.size() != 1) ctx.misuse(fmt::format("name one of the job's groups: {}.", join(groups, ", ")));
    group = groups.front();
  }
  const Value request = Value::Object{{"Count", *count},
                                      {"Target", StringMap{{"Job", id}, {"Group", group}}},
                                      {"Message", "submitted using the orch CLI"},
                                      {"JobModifyIndex", ctx.count("check-index").value_or(0)}};
  const Id eval = eval_of(ctx.api().put(api::job_path(id, "/scale"), to_json(request)));
  if (ctx.on("detach") || !eval) say("Job scale successful");
  return follow_or_detach(ctx, eval);
}

int evaluate_job(Context& ctx) {
  const std::string id = find_job(ctx, ctx.arg(0));
  const Value request = Value::Object{
      {"JobID", id}, {"EvalOptions", Value::Object{{"ForceReschedule", ctx.on("force-reschedule")}}}};
  const Id eval = eval_of(ctx.api().put(api::job_path(id, "/evaluate"), to_json(request)));
  if (!ctx.on("detach")) return follow_evaluation(ctx, eval);
  say("Created eval ID: {}", quote(show_id(ctx, eval)));
  return 0;
}

int force_launch(Context& ctx) {
  const Id eval = eval_of(ctx.api().put(api::job_path(find_job(ctx, ctx.arg(0)), "/periodic/force")));
  if (ctx.on("detach")) say("Force periodic successful");
  return follow_or_detach(ctx, eval);
}

int dispatch_job(Context& ctx) {
  ctx.at_most_one({"detach", "wait"});
  const auto timeout = ctx.duration("timeout");
  if (timeout && !ctx.on("wait")) ctx.misuse("-timeout needs -wait.");
  const std::string id = find_job(ctx, ctx.arg(0));
  Value request = Value::Object{
      {"JobID", id}, {"Meta", ctx.pairs("meta")}, {"IdPrefixTemplate", ctx.text("id-prefix-template")}};
  if (ctx.args().size() > 1) request.set("Payload", base64_encode(read_input(ctx.arg(1))));
  http::Query query;
  if (ctx.has("idempotency-token")) query.emplace_back("idempotency_token", ctx.text("idempotency-token"));
  const auto dispatch = [&](const api::Client& api) {
    return api.put(api::job_path(id, "/dispatch"), to_json(request), query);
  };

  if (ctx.on("wait")) {
    if (ctx.api().get<Job>(api::job_path(id)).periodic) {
      fail(Fault::invalid,
           "a dispatch of job {} is periodic, so there is no end to wait for; leave out -wait", quote(id));
    }
    hold_signals();
    return run_to_end(ctx.api(), timeout, [&](const api::Client& api) {
      const std::string child = dispatch(api)["DispatchedJobID"].text();
      print_line("==> Dispatched job " + quote(child), Style::cyan, Stream::err);
      return Submitted{child};
    });
  }
  const Value reply = dispatch(ctx.api());
  const Id eval = eval_of(reply);
  Rows rows = {{"Dispatched Job ID", reply["DispatchedJobID"].text()}};
  if (eval) rows.push_back({"Evaluation ID", show_id(ctx, eval)});
  print_pairs(rows);
  if (!eval || ctx.on("detach")) return 0;
  print_line();
  return follow_evaluation(ctx, eval);
}

}  // namespace

Commands job_control_commands() {
  return {
      {.name = "job stop",
       .aliases = {"stop"},
       .summary = "Stop jobs",
       .arguments = "JOB...",
       .description =
           "A stopped job stays listed, with its history and logs, until it is purged or collected.",
       .flags = FlagList{{"purge", "", "Forget the job too."},
                         {"yes", "", "Do not ask when a job is named by a prefix."},
                         {"no-shutdown-delay", "", "Skip the job's `shutdown_delay`."},
                         {"eval-priority", "N", "The evaluation's priority, in place of the job's."},
                         {"global", "", "Stop it in every region. orch has only one."}} +
                monitor_flags(),
       .example = "orch job stop -purge web",
       .run = stop_jobs},
      {.name = "job start",
       .aliases = {"start"},
       .summary = "Start a stopped job again",
       .arguments = "JOB",
       .flags = monitor_flags(),
       .example = "orch job start web",
       .run = start_job},
      {.name = "job scale",
       .summary = "Change a group's count",
       .arguments = "JOB [GROUP] COUNT",
       .description = "A job with one group need not name it. A `scaling` block's bounds hold.",
       .flags = FlagList{{"check-index", "N", "Scale only if the job's modify index is still N."}} +
                monitor_flags(),
       .example = "orch job scale web 5",
       .run = scale_job},
      {.name = "job eval",
       .summary = "Have a job scheduled afresh",
       .arguments = "JOB",
       .flags = FlagList{{"force-reschedule", "",
                          "Replace failed allocations now, whatever their `reschedule` policy."}} +
                monitor_flags(),
       .example = "orch job eval -force-reschedule web",
       .run = evaluate_job},
      {.name = "job periodic force",
       .summary = "Launch a periodic job now",
       .arguments = "JOB",
       .flags = monitor_flags(),
       .example = "orch job periodic force backup",
       .run = force_launch},
      {.name = "job dispatch",
       .summary = "Launch a parameterized job",
       .arguments = "JOB [FILE]",
       .description =
           "FILE is the payload; `-` is standard input. With `-wait` the output and the exit code are as "
           "for `orch run -wait`.",
       .flags = FlagList{{"meta", "KEY=VALUE", "A parameter. May be repeated."},
                         {"idempotency-token", "TEXT", "Launch nothing if an earlier launch had this token."},
                         {"id-prefix-template", "TEXT", "Text to put in the new job's ID."}} +
                wait_flags() + monitor_flags(),
       .example = "orch job dispatch -wait -meta size=720 encode clip.json",
       .run = dispatch_job,
       .failure_code = wait_failure_code},
  };
}

}  // namespace orch::cli
