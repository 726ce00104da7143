// The routes that look at a job without storing it.
#include <algorithm>

#include "cmd/agent/router.hpp"
#include "cmd/validate/validate.hpp"
#include "lib/api/views.hpp"
#include "lib/model/record.hpp"

namespace orch::agent {
namespace {

struct ParseRequest {
  std::string text;
  std::string variables;
  bool canonicalize = false;

  static const Table& table() {
    using R = ParseRequest;
    static const Table table(
        "request", {{&R::text, "JobHCL"}, {&R::variables, "Variables"}, {&R::canonicalize, "Canonicalize"}});
    return table;
  }
};

http::Response parse_job(Call& call) {
  const auto request = call.body.as<ParseRequest>();
  if (request.text.empty())
    fail(Fault::invalid, R"(Job spec is empty: send {{"JobHCL": "the text of the job file"}})");
  hcl::Inputs inputs;
  if (!request.variables.empty()) inputs.variable_files.emplace_back("Variables", request.variables);
  hcl::JobFile file = hcl::read_job_file({"input.hcl", request.text}, inputs);
  file.diagnostics.throw_errors();
  if (request.canonicalize) apply_defaults(*file.job);
  return call.reply(*file.job);
}

// As in Nomad, an invalid job is still a successful answer.
http::Response validate_job(Call& call) {
  api::JobRequest request;
  Problems problems;
  read_json(call.body.json(), request, problems);
  if (!request.job) fail(Fault::invalid, R"(Job must be specified: send {{"Job": {{...}}}})");
  clear_server_owned(*request.job);
  if (!has_errors(problems)) std::ranges::move(admit_job(*request.job), std::back_inserter(problems));
  Value errors;
  for (const Problem& problem : problems) {
    if (problem.severity == Severity::error)
      errors.edit_list().emplace_back(describe({problem}, Severity::error));
  }
  return call.reply(Value(Value::Object{{"DriverConfigValidated", true},
                                        {"ValidationErrors", errors},
                                        {"Error", describe(problems, Severity::error)},
                                        {"Warnings", describe(problems, Severity::warning)}}));
}

}  // namespace

Routes job_file_routes() {
  return {
      {"PUT", "/v1/jobs/parse", {Scope::ns, "parse-job,submit-job"}, parse_job},
      {"PUT", "/v1/validate/job", {Scope::ns, "read-job,submit-job"}, validate_job},
  };
}

}  // namespace orch::agent
