
#include <algorithm>
#include <memory>
#include <set>

#include <fmt/core.h>

#include "cmd/cli/families.hpp"
#include "cmd/cli/interrupt.hpp"
#include "cmd/cli/job_file.hpp"
#include "cmd/cli/monitor.hpp"
#include "cmd/cli/output.hpp"
#include "cmd/cli/tables.hpp"
#include "cmd/cli/wait.hpp"
#include "lib/api/client.hpp"
#include "lib/api/views.hpp"
#include "lib/base/error.hpp"

namespace orch::cli {

namespace {

api::Receipt submit(const Context& ctx, const api::Client& api, const LoadedJob& loaded, bool rerun) {
  const auto check_index = ctx.count("check-index");
  const api::JobRequest request{.job = loaded.job,
                                .submission = from_json<JobSubmission>(loaded.submission),
                                .enforce_index = check_index.has_value(),
                                .job_modify_index = static_cast<Index>(check_index.value_or(0)),
                                .policy_override = ctx.on("policy-override"),
                                .preserve_counts = ctx.on("preserve-counts"),
                                .preserve_resources = ctx.on("preserve-resources"),
                                .eval_priority = ctx.count("eval-priority").value_or(0),
                                .rerun = rerun};
  auto receipt = from_json<api::Receipt>(api.put("/v1/jobs", json_of(request)));
  print_server_warnings(loaded, receipt.warnings);
  return receipt;
}

int run_in_foreground(Context& ctx, const LoadedJob& loaded) {
  return run_to_end(ctx.api(), ctx.duration("timeout"), [&](const api::Client& api) {
    return Submitted{loaded.job.id, submit(ctx, api, loaded, true).job_modify_index};
  });
}

// A script wants its answer now, where a cluster would try again for a minute.
void try_once(Job& job) {
  for (TaskGroup& group : job.groups) {
    if (job.type == "batch" && !job.reschedule && !group.reschedule) {
      give(group.reschedule.edit(), &ReschedulePolicy::attempts, 0);
      give(group.reschedule.edit(), &ReschedulePolicy::unlimited, false);
    }
    for (Task& task : group.tasks)
      if (!group.restart && !task.restart) give(task.restart.edit(), &RestartPolicy::attempts, 0);
  }
}

Strings drivers_of(const Job& job) {
  std::set<std::string> drivers;
  for (const TaskGroup& group : job.groups)
    for (const Task& task : group.tasks) drivers.insert(task.driver);
  return {drivers.begin(), drivers.end()};
}

int run_privately(Context& ctx, LoadedJob& loaded) {
  Job& job = loaded.job;
  if (job.is_batch()) try_once(job);
  // The private agent is the whole world, so it stands for wherever the job was meant to run.
  job.region.clear();
  job.node_pool.clear();
  job.datacenters.clear();

  const std::unique_ptr<PrivateAgent> agent = ctx.hooks().start_private_agent(drivers_of(job));
  ctx.settings() = {.ns = job.ns, .dial = [&](const std::stop_token&) { return agent->dial(); }};
  if (!job.ns.empty() && job.ns != "default")
    ctx.api().put("/v1/namespace", to_json(Value::Object{{"Name", job.ns}}));
  return run_in_foreground(ctx, loaded);
}

void check_can_wait(const Context& ctx, const Job& job) {
  if (job.is_parent()) {
    fail(Fault::invalid, "job {} only launches other jobs, so there is no end to wait for. {}", quote(job.id),
         job.periodic ? "Run it on an agent, without -wait."
                      : "Run it on an agent, then use `orch job dispatch -wait`.");
  }
  if (job.stop) fail(Fault::invalid, "job {} has Stop set, so it would run nothing", quote(job.id));
  if (!job.is_batch() && !ctx.on("dev")) {
    fail(Fault::invalid,
         "-wait is for batch jobs, and job {} never ends. Give it type = \"batch\", or leave out -wait.",
         quote(job.id));
  }
}

int run_job(Context& ctx) {
  ctx.at_most_one({"detach", "wait", "output"});
  ctx.at_most_one({"detach", "dev", "output"});
  ctx.at_most_one({"dev", "address"});
  const bool foreground = ctx.on("wait") || ctx.on("dev");
  if (ctx.duration("timeout") && !foreground) ctx.misuse("-timeout needs -wait or -dev.");

  LoadedJob loaded = load_job_file(ctx, ctx.arg(0), ctx.on("output") ? Checks::parse_only : Checks::all);
  Job& job = loaded.job;
  if (ctx.has("consul-namespace")) job.consul_namespace = ctx.text("consul-namespace");
  if (ctx.has("vault-namespace")) job.vault_namespace = ctx.text("vault-namespace");
  if (ctx.on("output")) {
    print_json(Value::Object{{"Job", parse_json(json_of(job))}});
    return 0;
  }

  if (!job.ns.empty()) ctx.settings().ns = job.ns;
  if (foreground) {
    check_can_wait(ctx, job);
    hold_signals();
    return ctx.on("dev") ? run_privately(ctx, loaded) : run_in_foreground(ctx, loaded);
  }
  const api::Receipt receipt = submit(ctx, ctx.api(), loaded, false);
  if (ctx.on("detach") || !receipt.eval_id) say("Job registration successful");
  if (job.periodic && !job.parameterized) {
    apply_defaults(job);
    say("Approximate next launch time: {}", show_next_launch(job));
  }
  return follow_or_detach(ctx, receipt.eval_id);
}

}  // namespace

Commands job_run_commands() {
  return {
      {.name = "job run",
       .aliases = {"run"},
       .summary = "Run a job, or update one",
       .arguments = "FILE",
       .description =
           "FILE holds HCL or JSON; `-` is standard input. The command follows the evaluation, and the "
           "deployment if there is one. It exits with 2 if something cannot be placed, and with 1 on an "
           "error or a failed deployment.\n\n"
           "With `-wait` or `-dev`, standard output is the tasks' own, and all else goes to standard error. "
           "The exit code is that of the first task to fail for good (128+N after signal N), 124 after "
           "`-timeout`, or 125 if the job cannot be run at all. A finished job is run again.",
       .flags =
           FlagList{{"dev", "",
                     "As `-wait`, on a private agent that lives as long as the command. The job's region, "
                     "datacenters and node pool are ignored. A batch job with no retry policy is tried "
                     "once; a service runs until Ctrl-C."}} +
           wait_flags() + monitor_flags() + job_file_flags() +
           FlagList{
               {"output", "", "Print the job as JSON, and do not submit it."},
               {"check-index", "N",
                "Submit only if the job's modify index is still N, as `job plan` gave it; 0 for a new job."},
               {"eval-priority", "N", "The evaluation's priority, in place of the job's."},
               {"preserve-counts", "", "Keep the counts that the running job has."},
               {"preserve-resources", "", "Keep the resources that the running job has."},
               {"policy-override", "",
                "Accepted for Nomad's scripts. orch has no Sentinel policies to override."},
               {"consul-namespace", "NAME", "The job's Consul namespace."},
               {"vault-namespace", "NAME", "The job's Vault namespace."}},
       .example = "orch run -wait -timeout=10m -var version=1.4 tests.nomad.hcl",
       .run = run_job,
       .failure_code = wait_failure_code},
  };
}

}  // namespace orch::cli
