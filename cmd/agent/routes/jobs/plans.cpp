#include <limits>
#include <utility>

#include "cmd/agent/http/router.hpp"
#include "cmd/agent/http/submission.hpp"
#include "cmd/server/operations/dry_run.hpp"
#include "cmd/server/server.hpp"
#include "lib/api/alloc_views.hpp"
#include "lib/base/clock.hpp"
#include "lib/model/job/cron.hpp"
#include "lib/model/job/diff.hpp"

namespace orch::agent {
namespace {

constexpr std::size_t nodes_a_reason = 10;

Value value_of(View view) { return parse_json(json_of(view)); }

Value annotations_of(const Call& call, const scheduler::Plan& plan) {
  std::vector<api::AllocStub> preempted;
  for (const std::shared_ptr<Allocation>& alloc : plan.allocs) {
    if (alloc->desired == DesiredStatus::evict && !alloc->client_terminal() &&
        call.may("read-job", alloc->job->ns)) {
      preempted.push_back(api::stub_of(*alloc));
    }
  }
  return Value::Object{{"DesiredTGUpdates", value_of(plan.updates)},
                       {"PreemptedAllocs", value_of(preempted)}};
}

Time first_launch(const Job& job) {
  if (!job.periodic || !job.periodic->enabled || job.stop) return {};
  return next_launch(*job.periodic, wall_clock()).value_or(Time{});
}

http::Response plan_job(Call& call) {
  const CheckedSubmission checked = read_submission(call);
  JobPtr before;
  JobPtr after;
  scheduler::Plan plan;
  call.read({}, [&](const State& state) {
    const JobEntry entry = server::entry_if_submitted(state, *checked.request.job);
    before = state.job(entry.key);
    after = entry.job;
    plan = server::plan_job(state, entry, wall_clock());
    return state.index();
  });
  return call.reply(Value::Object{
      {"Annotations", annotations_of(call, plan)},
      {"CreatedEvals", value_of(plan.followups)},
      {"Diff", checked.request.diff ? diff_jobs(before.get(), after.get(), &plan.updates) : Value()},
      {"FailedTGAllocs", value_of(plan.failed_groups)},
      {"JobModifyIndex", before ? before->job_modify_index : 0},
      {"NextPeriodicLaunch", format_rfc3339(first_launch(*after))},
      {"Warnings", checked.warnings},
      {"Index", call.index}});
}

// Without a job, the one that the path names.
http::Response explain(Call& call, const Job* job) {
  const std::size_t limit = call.flag("all") ? std::numeric_limits<std::size_t>::max() : nodes_a_reason;
  Explanation explanation;
  call.read({}, [&](const State& state) {
    explanation =
        job != nullptr
            ? server::explain_job(state, server::entry_if_submitted(state, *job), wall_clock(), limit)
            : server::explain_job(state, server::require_job(state, call.job_key()), wall_clock(), limit);
    return state.index();
  });
  return call.reply(explanation);
}

struct Rebalance {
  bool dry_run = false;
  static const Table& table() {
    static const Table table("request", {{&Rebalance::dry_run, "DryRun"}});
    return table;
  }
};

http::Response rebalance(Call& call) {
  const bool dry_run = call.body.as<Rebalance>().dry_run;
  std::vector<Move> moves;
  EvalPtr eval;
  const std::vector<Id> overdue = call.server().heartbeats().overdue(steady_clock());
  call.write([&](server::Turn& turn) {
    moves = server::plan_rebalance(turn.state, call.job_key(), turn.now, overdue);
    if (!dry_run) eval = server::start_rebalance(turn, call.job_key(), moves);
  });
  return call.reply(Value::Object{
      {"Moves", value_of(moves).list()}, {"EvalID", eval ? eval->id.str() : ""}, {"Index", call.index}});
}

}  // namespace

Routes plan_routes() {
  constexpr Need propose{Scope::in_body, "submit-job,plan-job"};
  return {
      {"PUT", "/v1/job/{id...}/plan", propose, plan_job, trait::unaudited},
      {"PUT", "/v1/job/{id...}/explain", propose,
       [](Call& call) { return explain(call, read_submission(call).request.job.get()); }, trait::unaudited},
      {"GET",
       "/v1/job/{id...}/explain",
       {Scope::ns, "read-job"},
       [](Call& call) { return explain(call, nullptr); }},
      {"PUT", "/v1/job/{id...}/rebalance", {Scope::ns, "submit-job"}, rebalance},
  };
}

}  // namespace orch::agent
