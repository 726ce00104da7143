#include <algorithm>
#include <functional>
#include <vector>

#include <fmt/core.h>

#include "cmd/cli/details.hpp"
#include "cmd/cli/families.hpp"
#include "cmd/cli/job_explain.hpp"
#include "cmd/cli/listing.hpp"
#include "cmd/cli/lookup.hpp"
#include "cmd/cli/outcome.hpp"
#include "cmd/cli/placement.hpp"
#include "cmd/cli/tables.hpp"
#include "lib/api/client.hpp"

namespace orch::cli {

namespace {

using Evaluations = std::vector<Evaluation>;
using std::to_string;

Value fetch_allocs(Context& ctx, const std::string& id) {
  const bool all = ctx.on("all-allocs") || ctx.on("all");
  Value allocs = ctx.api().get(api::job_path(id, "/allocations"), {{"all", show_bool(all)}});
  return std::move(allocs.edit_list());
}

Value job_data(Context& ctx, const std::string& id) {
  const api::Client& api = ctx.api();
  return Value::Object{{"Summary", api.get(api::job_path(id, "/summary"))},
                       {"Allocations", fetch_allocs(ctx, id)},
                       {"LatestDeployment", api.get(api::job_path(id, "/deployment"))},
                       {"Evaluations", api.get(api::job_path(id, "/evaluations"))}};
}

void print_fields(const Job& job) {
  Rows rows = {{"ID", job.id},
               {"Name", job.name},
               {"Submit Date", show_time(job.submit_time)},
               {"Type", job.type},
               {"Priority", to_string(job.priority)},
               {"Datacenters", join(job.datacenters, ",")},
               {"Namespace", job.ns},
               {"Node Pool", job.node_pool},
               {"Status", job.status + (job.stop ? " (stopped)" : "")},
               {"Periodic", show_bool(static_cast<bool>(job.periodic))},
               {"Parameterized", show_bool(job.parameterized && !job.dispatched)}};
  if (!job.dispatch_idempotency_token.empty())
    rows.push_back({"Idempotency Token", job.dispatch_idempotency_token});
  if (job.periodic && !job.parameterized) rows.push_back({"Next Periodic Launch", show_next_launch(job)});
  print_pairs(rows);
}

void print_children(Context& ctx, const Job& job, const api::ChildrenSummary& summary) {
  if (!job.periodic) {
    print_heading("Parameterized Job");
    print_pairs(Rows{{"Payload", job.parameterized->payload},
                     {"Required Metadata", join(job.parameterized->meta_required, ", ")},
                     {"Optional Metadata", join(job.parameterized->meta_optional, ", ")}});
  }
  print_heading(job.periodic ? "Children Job Summary" : "Parameterized Job Summary");
  print_table({{"Pending", "Running", "Dead"},
               {to_string(summary.pending), to_string(summary.running), to_string(summary.dead)}});

  Rows rows = {{"ID", "Status"}};
  for (const auto& child : ctx.api().get<std::vector<api::JobStub>>("/v1/jobs", {{"prefix", job.id + '/'}}))
    if (child.parent_id == job.id) rows.push_back({child.id, child.status});
  if (rows.size() == 1) return say("\nNo instances of this job have been launched");
  print_heading(job.periodic ? "Previously Launched Jobs" : "Dispatched Jobs");
  print_table(rows);
}

void print_summary(const api::JobSummary& summary) {
  Rows rows = {{"Task Group", "Queued", "Starting", "Running", "Failed", "Complete", "Lost", "Unknown"}};
  for (const auto& [name, group] : summary.groups) {
    rows.push_back({name, to_string(group.queued), to_string(group.starting), to_string(group.running),
                    to_string(group.failed), to_string(group.complete), to_string(group.lost),
                    to_string(group.unknown)});
  }
  print_heading("Summary");
  print_table(rows);
}

void print_pipeline(const Job& job, const AllocStubs& allocs) {
  const NameMap<Stage> stages = stages_of(job, allocs);
  Rows rows = {{"Task Group", "State", "After"}};
  for (const TaskGroup& group : job.groups)
    rows.push_back({group.name, show(stages.at(group.name)), join(group.after, ",")});
  print_heading("Pipeline");
  print_table(rows);
}

void print_evals(const Context& ctx, const Evaluations& evals) {
  Rows rows = {{"ID", "Priority", "Triggered By", "Status", "Placement Failures"}};
  for (const Evaluation& eval : evals) {
    rows.push_back({show_id(ctx, eval.id), to_string(eval.priority), show(eval.triggered_by),
                    show(eval.status), show_placement_failures(eval)});
  }
  print_heading("Evaluations");
  print_table(rows);
}

// Only what still holds: a failure that is being waited out, or a last evaluation that failed.
void print_failures(const Evaluations& evals) {
  const auto failed = std::ranges::find(evals, EvalStatus::failed, &Evaluation::status);
  const auto complete = std::ranges::find(evals, EvalStatus::complete, &Evaluation::status);
  if (failed < complete) {
    print_heading("Evaluation Failure");
    print_line(failed->status_description);
  }
  if (std::ranges::count(evals, EvalStatus::blocked, &Evaluation::status) == 0) return;
  const Evaluation& latest = *std::ranges::max_element(evals, {}, [](const Evaluation& eval) {
    return std::pair(!eval.failed_groups.empty(), eval.modify_index);
  });
  if (!latest.failed_groups.empty()) print_heading("Placement Failure");
  std::string_view gap;
  for (const auto& [group, metrics] : latest.failed_groups)
    write(fmt::format("{}Task Group {}:\n{}", std::exchange(gap, "\n"), quote(group),
                      failure_bullets(metrics, 2)));
}

void print_reschedules(const Context& ctx, const AllocStubs& allocs, const Evaluations& evals) {
  Rows rows = {{"Task Group", "Eval ID", "Eval Time"}};
  for (const Evaluation& eval : evals) {
    if (eval.status != EvalStatus::pending || eval.wait_until == Time{}) continue;
    const auto alloc = std::ranges::find(allocs, eval.id, &api::AllocStub::followup_eval);
    if (alloc != allocs.end())
      rows.push_back({alloc->task_group, show_id(ctx, eval.id), show_age(eval.wait_until)});
  }
  if (rows.size() == 1) return;
  print_heading("Future Rescheduling Attempts");
  print_table(rows);
}

void print_latest_deployment(const Context& ctx, const Deployment& deployment) {
  print_heading("Latest Deployment");
  print_pairs(Rows{{"ID", show_id(ctx, deployment.id)},
                   {"Status", show(deployment.status)},
                   {"Description", deployment.status_description}});
  print_heading("Deployed");
  print_table(rollout_rows(deployment));
}

int job_status(Context& ctx) {
  return ctx.args().empty() ? list_jobs(ctx) : show_job(ctx, find_job(ctx, ctx.arg(0)));
}

int job_allocs(Context& ctx) {
  const Value allocs = fetch_allocs(ctx, find_job(ctx, ctx.arg(0)));
  if (!print_data(ctx, allocs)) print_allocs(ctx, from_json<AllocStubs>(allocs));
  return 0;
}

}  // namespace

int list_jobs(Context& ctx) {
  if (!wants_data(ctx))
    return show_list(ctx, {"/v1/jobs", {}, "No running jobs"},
                     [&](const Value& jobs) { print_jobs(ctx, jobs); });
  Value::List data;
  for (const auto& job : ctx.api().get<std::vector<api::JobStub>>("/v1/jobs")) {
    ctx.api().set_namespace(job.ns);
    data.push_back(job_data(ctx, job.id));
  }
  print_data(ctx, data);
  return 0;
}

int show_job(Context& ctx, const std::string& id) {
  if (wants_data(ctx)) {
    print_data(ctx, Value::List{job_data(ctx, id)});
    return 0;
  }
  const auto job = ctx.api().get<Job>(api::job_path(id));
  print_fields(job);
  if (ctx.on("short")) return 0;
  if (job.is_parent()) {
    print_children(ctx, job, ctx.api().get<api::JobSummary>(api::job_path(id, "/summary")).children);
    return 0;
  }

  const Value data = job_data(ctx, id);
  auto allocs = from_json<AllocStubs>(data["Allocations"]);
  auto evals = from_json<Evaluations>(data["Evaluations"]);
  std::ranges::sort(evals, std::greater(), &Evaluation::create_index);
  print_summary(from_json<api::JobSummary>(data["Summary"]));
  // A stop is a version of its own, in which no group will ever run.
  if (is_pipeline(job) && !job.stop) print_pipeline(job, allocs);
  if (ctx.on("evals") || ctx.on("verbose")) print_evals(ctx, evals);
  print_failures(evals);
  if (job.is_system() && job.status != "dead") print_nodes_lacking(ctx, id);
  print_reschedules(ctx, allocs, evals);
  if (const Value& latest = data["LatestDeployment"]; !latest.is_null())
    print_latest_deployment(ctx, from_json<Deployment>(latest));
  print_heading("Allocations");
  print_allocs(ctx, std::move(allocs));
  return 0;
}

Commands job_status_commands() {
  constexpr std::string_view all_help = "Include the allocations of a purged job of the same name.";
  return {
      {.name = "job status",
       .summary = "List jobs, or show one",
       .arguments = "[JOB]",
       .description =
           "For one job it shows counts by group, why anything is unplaced, the latest deployment and "
           "the allocations.",
       .flags = FlagList{{"short", "", "Show only the job's own fields."},
                         {"evals", "", "List its evaluations too."},
                         {"all-allocs", "", all_help},
                         verbose_flag()} +
                data_flags(),
       .example = "orch job status web",
       .run = job_status},
      {.name = "job allocs",
       .summary = "List a job's allocations",
       .arguments = "JOB",
       .flags = FlagList{{"all", "", all_help}, verbose_flag()} + data_flags(),
       .example = "orch job allocs -t '{{range .}}{{println .ID}}{{end}}' web",
       .run = job_allocs},
  };
}

}  // namespace orch::cli
