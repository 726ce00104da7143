#include <utility>

#include "cmd/agent/agent.hpp"
#include "cmd/agent/caller.hpp"
#include "cmd/agent/listing.hpp"
#include "cmd/agent/router.hpp"
#include "cmd/server/namespaces.hpp"
#include "cmd/server/variables.hpp"

namespace orch::agent {
namespace {

using server::Variable;

// What clients send is often what they were given, with its indexes and times.
struct VariableBody : Variable {
  StringMap items;
  static const Table& table() {
    static const Table table(Variable::table(), {{&VariableBody::items, "Items", flag::omit_empty}});
    return table;
  }
};

void require_on(const Call& call, std::string_view capability, const Variable& place) {
  if (place.ns == "*") fail(Fault::invalid, "a variable is in one namespace; name it in place of *");
  // One with a slash in it could spell another variable's key.
  server::check_name("namespace", place.ns);
  const Caller& caller = *call.caller;
  if (caller.may_on_variable(capability, place.ns, place.path)) return;
  const std::string reason = fmt::format("this needs the capability {} on the variable {} in namespace {}",
                                         capability, quote(place.path), quote(place.ns));
  if (!caller.task) deny(reason);
  deny(fmt::format(
      "{}; a task reads only nomad/jobs and its own job, group and task beneath it, until `orch acl "
      "policy apply -namespace {} -job {}` gives it more",
      reason, caller.task->ns, quote(caller.task->job)));
}

Variable place_of(const Call& call) { return {.ns = call.ns(), .path = call.args.front()}; }

// The parser's messages quote what they stumble on, which here may be a secret.
VariableBody body_of(Call& call) {
  try {
    return call.body.as<VariableBody>();
  } catch (const Error&) {
    fail(
        Fault::invalid,
        R"(the request's body must be JSON like {{"Items": {{"key": "value"}}}}, where each value is a string)");
  }
}

http::Response reply_variable(const Call& call, const Variable& variable) {
  VariableBody shown{variable};
  if (!variable.sealed_items.empty() && call.caller->may_on_variable("read", variable.ns, variable.path))
    shown.items = server::open_variable(call.agent.keyring(), variable);
  return call.reply(shown);
}

http::Response reply_conflict(const Call& call, const Variable& current) {
  http::Response response = reply_variable(call, current);
  response.status = 409;
  return response;
}

http::Response list_variables(Call& call) {
  const std::string ns = call.ns();
  const std::string prefix = call.text("prefix");
  std::vector<Variable> variables;
  call.read({server::topic::of(Variable::collection)}, [&](const State& state) {
    variables = state.list<Variable>(ns == "*" ? "" : ns + '/' + prefix);
    return state.changed_at(Variable::collection);
  });
  std::erase_if(variables, [&](const Variable& variable) {
    return (ns != "*" && variable.ns != ns) || !variable.path.starts_with(prefix) ||
           !call.caller->may_on_variable("list", variable.ns, variable.path);
  });
  return call.reply_list(
      variables.size(), [&](std::size_t item) { return variables[item].key(); },
      [&](JsonWriter& out, std::size_t item) { write_json(out, variables[item]); });
}

http::Response get_variable(Call& call) {
  const Variable place = place_of(call);
  std::optional<Variable> variable;
  call.read({server::topic::of(Variable::collection)}, [&](const State& state) {
    require_on(call, "read", place);
    variable = state.get<Variable>(place.key());
    return variable ? variable->modify_index : state.changed_at(Variable::collection);
  });
  return reply_variable(call, *or_not_found(variable, "variable"));
}

http::Response put_variable(Call& call) {
  for (const std::string_view operation : {"lock-acquire", "lock-renew", "lock-release"}) {
    if (call.request.param(operation))
      fail(Fault::unsupported, "orch has no variable locks; a write with ?cas= can stand in for one");
  }
  const VariableBody body = body_of(call);
  Variable place = place_of(call);
  if (call.text("namespace").empty() && !body.ns.empty()) place.ns = body.ns;
  require_on(call, "write", place);
  const std::optional<Index> expected = call.number("cas");
  const Variable sealed = server::seal_variable(call.agent.keyring(), place.ns, place.path, body.items);
  server::VariableOutcome outcome;
  call.write([&](server::Turn& turn) { outcome = server::put_variable(turn, sealed, expected); });
  if (!outcome.applied) return reply_conflict(call, outcome.current.value_or(place));
  return call.reply(VariableBody{*outcome.current, body.items});
}

http::Response delete_variable(Call& call) {
  const Variable place = place_of(call);
  require_on(call, "destroy", place);
  const std::optional<Index> expected = call.number("cas");
  server::VariableOutcome outcome;
  call.write([&](server::Turn& turn) { outcome = server::delete_variable(turn, place.key(), expected); });
  if (!outcome.applied) return reply_conflict(call, outcome.current.value_or(place));
  return {.status = 204};
}

}  // namespace

Routes variable_routes() {
  return {
      {"GET", "/v1/vars", {Scope::own_check, "list"}, list_variables},
      {"GET", "/v1/var/{path...}", {Scope::own_check, "read"}, get_variable},
      {"PUT", "/v1/var/{path...}", {Scope::own_check, "write"}, put_variable},
      {"DELETE", "/v1/var/{path...}", {Scope::own_check, "destroy"}, delete_variable},
  };
}

}  // namespace orch::agent
