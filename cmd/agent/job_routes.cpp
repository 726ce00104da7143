#include <utility>

#include "cmd/agent/listing.hpp"
#include "cmd/agent/router.hpp"
#include "cmd/agent/submission.hpp"
#include "cmd/server/jobs.hpp"
#include "cmd/server/namespaces.hpp"
#include "lib/state/summary.hpp"

namespace orch::agent {
namespace {

namespace topic = server::topic;

// Hands `take` the entry of the request's job, if there is one. Without a job, a list of its parts is empty.
void read_entry(Call& call, const std::function<void(const State&, const JobEntry*)>& take) {
  const JobKey key = call.job_key();
  call.read({topic::of(key)}, [&](const State& state) {
    const JobEntry* entry = state.cluster().find_job(key);
    take(state, entry);
    return entry != nullptr ? entry->changed_at : state.changed_at(RecordKind::job);
  });
}

// Without ?all, what a purged job of the same name left behind is not shown.
bool belongs(const Call& call, const JobEntry& entry, Index job_create_index) {
  return !entry.job || entry.job->create_index == job_create_index || call.flag("all");
}

http::Response list_jobs(Call& call) {
  const std::string prefix = call.text("prefix");
  const std::string ns = call.ns();
  const std::string pool = call.args.empty() ? "all" : call.args.front();
  const bool with_meta = call.flag("meta");
  std::vector<api::JobStub> stubs;
  call.read({topic::of(RecordKind::job), topic::of(RecordKind::alloc), topic::of(RecordKind::eval)},
            [&](const State& state) {
              stubs.clear();
              or_not_found(server::find_node_pool(state, pool), "node pool");
              const std::map<JobKey, JobEntry>& jobs = state.cluster().jobs;
              for (auto next = ns == "*" ? jobs.begin() : jobs.lower_bound({ns, prefix}); next != jobs.end();
                   ++next) {
                const auto& [key, entry] = *next;
                if (ns != "*" && (key.ns != ns || !key.id.starts_with(prefix))) break;
                if (!entry.job || !key.id.starts_with(prefix) || !call.lists(key.ns)) continue;
                if (pool != "all" && entry.job->node_pool != pool) continue;
                api::JobStub& stub = stubs.emplace_back(api::stub_of(*entry.job));
                stub.status = job_status(entry);
                stub.summary = summarize(state.cluster(), entry);
                if (with_meta) stub.meta = entry.job->meta;
              }
              return std::max({state.changed_at(RecordKind::job), state.changed_at(RecordKind::alloc),
                               state.changed_at(RecordKind::eval)});
            });
  // A comma sorts before all that a namespace can hold, so the tokens are in the list's order.
  return call.reply_list(
      stubs.size(), [&](std::size_t item) { return stubs[item].ns + ',' + stubs[item].id; },
      [&](JsonWriter& out, std::size_t item) { write_json(out, stubs[item]); });
}

http::Response get_job(Call& call) {
  JobPtr job;
  std::string_view status;
  read_entry(call, [&](const State&, const JobEntry* entry) {
    job = entry != nullptr ? entry->job : nullptr;
    if (job) status = job_status(*entry);
  });
  Job shown = *or_not_found(job, "job");
  shown.status = status;
  return call.reply(shown);
}

http::Response get_summary(Call& call) {
  std::optional<api::JobSummary> summary;
  const JobKey key = call.job_key();
  call.read({topic::of(key)}, [&](const State& state) {
    summary.reset();
    const JobEntry* entry = state.cluster().find_job(key);
    if (entry == nullptr || !entry->job) return state.changed_at(RecordKind::job);
    summary = summarize(state.cluster(), *entry);
    return summary->modify_index;
  });
  return call.reply(*or_not_found(summary, "job"));
}

http::Response list_allocs(Call& call) {
  std::vector<AllocPtr> allocs;
  read_entry(call, [&](const State&, const JobEntry* entry) {
    allocs.clear();
    if (entry == nullptr) return;
    for (const AllocPtr& alloc : entry->allocs) {
      if (belongs(call, *entry, alloc->job->create_index)) allocs.push_back(alloc);
    }
  });
  return reply_allocs(call, std::move(allocs));
}

http::Response list_evals(Call& call) {
  std::vector<EvalPtr> evals;
  read_entry(call, [&](const State&, const JobEntry* entry) {
    evals.clear();
    if (entry == nullptr) return;
    for (const auto& [id, eval] : entry->evals) {
      if (!entry->job || eval->modify_index >= entry->job->create_index || call.flag("all"))
        evals.push_back(eval);
    }
  });
  return reply_evals(call, std::move(evals));
}

http::Response list_deployments(Call& call) {
  std::vector<DeploymentPtr> deployments;
  read_entry(call, [&](const State&, const JobEntry* entry) {
    deployments.clear();
    if (entry == nullptr) return;
    for (const DeploymentPtr& deployment : entry->deployments) {
      if (belongs(call, *entry, deployment->job_create_index)) deployments.push_back(deployment);
    }
  });
  return reply_by_creation(call, std::move(deployments),
                           [](const Deployment& deployment) { return View(deployment); });
}

http::Response get_latest_deployment(Call& call) {
  DeploymentPtr latest;
  read_entry(call, [&](const State&, const JobEntry* entry) {
    latest = entry != nullptr ? entry->latest_deployment() : nullptr;
  });
  return latest ? call.reply(*latest) : call.reply(Value());
}

http::Response list_actions(Call& call) {
  JobPtr job;
  read_entry(call,
             [&](const State&, const JobEntry* entry) { job = entry != nullptr ? entry->job : nullptr; });
  Value::List actions;
  for (const TaskGroup& group : or_not_found(job, "job")->groups) {
    for (const Task& task : group.tasks) {
      for (const Action& action : task.actions) {
        actions.emplace_back(Value::Object{{"Name", action.name},
                                           {"Command", action.command},
                                           {"Args", action.args},
                                           {"TaskName", task.name},
                                           {"TaskGroupName", group.name}});
      }
    }
  }
  return call.reply(actions);
}

http::Response run_job(Call& call) {
  Admitted admitted = admit_request(call);
  api::JobRequest& request = admitted.request;
  const server::SubmitOptions options{
      .expected_index = request.enforce_index ? std::optional(request.job_modify_index) : std::nullopt,
      .preserve_counts = request.preserve_counts,
      .preserve_resources = request.preserve_resources,
      .force_version = request.rerun,
      .eval_priority = request.eval_priority};
  server::Submitted submitted;
  call.write(
      [&](server::Turn& turn) { submitted = server::submit_job(turn, std::move(*request.job), options); });
  api::Receipt receipt = receipt_for(submitted, call.index);
  receipt.warnings = admitted.warnings;
  return call.reply(receipt);
}

http::Response stop_job(Call& call) {
  const server::StopOptions options{
      .purge = call.flag("purge"),
      .no_shutdown_delay = call.flag("no_shutdown_delay"),
      .eval_priority = static_cast<std::int64_t>(call.number("eval_priority").value_or(0))};
  if (options.eval_priority > 100) fail(Fault::invalid, "eval_priority must be between 1 and 100");
  server::Submitted stopped;
  call.write([&](server::Turn& turn) { stopped = server::stop_job(turn, call.job_key(), options); });
  return call.reply(receipt_for(stopped, call.index));
}

struct EvalOptions {
  bool force_reschedule = false;
  static const Table& table() {
    static const Table table("EvalOptions", {{&EvalOptions::force_reschedule, "ForceReschedule"}});
    return table;
  }
};

struct EvalRequest {
  std::string job_id;
  EvalOptions options;
  static const Table& table() {
    static const Table table("request",
                             {{&EvalRequest::job_id, "JobID"}, {&EvalRequest::options, "EvalOptions"}});
    return table;
  }
};

http::Response evaluate_job(Call& call) {
  auto request = call.body.as<EvalRequest>();
  call.settle_name(request.job_id);
  server::Submitted result;
  call.write([&](server::Turn& turn) {
    result.eval = server::evaluate_job(turn, call.job_key(), request.options.force_reschedule);
    result.job = turn.state.job(call.job_key());
  });
  return call.reply(receipt_for(result, call.index));
}

}  // namespace

Routes job_routes() {
  constexpr Need read{Scope::ns, "read-job"};
  constexpr Need submit{Scope::ns, "submit-job"};
  return {
      {"GET", "/v1/jobs", {Scope::listing, "list-jobs"}, list_jobs},
      {"GET", "/v1/node/pool/{name}/jobs", {Scope::listing, "list-jobs"}, list_jobs},
      {"PUT", "/v1/jobs", {Scope::in_body, "submit-job"}, run_job},
      {"GET", "/v1/job/{id...}", read, get_job},
      {"PUT", "/v1/job/{id...}", {Scope::in_body, "submit-job"}, run_job},
      {"DELETE", "/v1/job/{id...}", submit, stop_job},
      {"GET", "/v1/job/{id...}/summary", read, get_summary},
      {"GET", "/v1/job/{id...}/allocations", read, list_allocs},
      {"GET", "/v1/job/{id...}/evaluations", read, list_evals},
      {"GET", "/v1/job/{id...}/deployments", read, list_deployments},
      {"GET", "/v1/job/{id...}/deployment", read, get_latest_deployment},
      {"GET", "/v1/job/{id...}/actions", read, list_actions},
      {"PUT", "/v1/job/{id...}/evaluate", submit, evaluate_job},
  };
}

}  // namespace orch::agent
