#include "cmd/agent/access.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/format.h>

#include "cmd/agent/agent.hpp"
#include "cmd/server/server.hpp"
#include "lib/base/error.hpp"

namespace orch::agent {
namespace {

using server::Area;

// What a node reads of an allocation whose disk one of its own is to take over.
constexpr std::string_view migration_patterns[] = {"/v1/allocation/{id}", "/v1/client/fs/disk/{id}",
                                                   "/v1/client/fs/cat/{id}", "/v1/client/fs/readat/{id}"};

bool is_migration(const Call& call, const State& state) {
  if (call.route.method != "GET" || std::ranges::count(migration_patterns, call.route.pattern) == 0)
    return false;
  return std::ranges::any_of(state.allocs_on(call.caller->proof.node_id), [&](const AllocPtr& alloc) {
    return alloc->previous_alloc && alloc->previous_alloc == call.id() && !alloc->client_terminal();
  });
}

// For drain_on_shutdown.
bool is_own_drain(const Call& call) {
  const std::string_view pattern = call.route.method == "GET" ? "/v1/node/{id}" : "/v1/node/{id}/drain";
  return call.route.pattern == pattern && call.id() == call.caller->proof.node_id;
}

std::optional<std::string> namespace_of_record(const Call& call, const State& state) {
  const Id id = call.id();
  const Scope scope = call.route.need.scope;
  if (const AllocPtr alloc = state.alloc(id); alloc && scope == Scope::alloc) return alloc->job->ns;
  if (const EvalPtr eval = state.eval(id); eval && scope == Scope::eval) return eval->ns;
  if (const DeploymentPtr found = state.deployment(id); found && scope == Scope::deployment) return found->ns;
  return std::nullopt;
}

void require_somewhere(const Call& call) {
  if (!call.caller->permissions.allows_somewhere(Area::ns, call.route.need.capability))
    deny(fmt::format("this needs the capability {}",
                     fmt::join(split(call.route.need.capability, ','), " or ")));
}

// One that does not exist is left to the handler, which says so.
void require_on_record(const Call& call, const State& state) {
  require_somewhere(call);
  const std::optional<std::string> ns = namespace_of_record(call, state);
  if (!ns) return;
  if (!call.may(call.route.need.capability, *ns)) deny("that belongs to another namespace");
  if (call.route.need.capability == "alloc-exec")
    require_exec(*call.caller, *state.alloc(call.id()), call.text("task"));
}

void require_level(const Call& call, Area area) {
  const std::string_view level = call.route.need.capability;
  if (!call.caller->permissions.allows(area, "", level))
    deny(fmt::format(R"(this needs {} {{ policy = "{}" }})", name_of(area), level));
}

void authorize(const Call& call, const State& state) {
  const Caller& caller = *call.caller;
  if (caller.permissions.is_management()) return;
  if (caller.proof.node_id) {
    if (!is_migration(call, state) && !is_own_drain(call))
      deny("a node reads only the allocations that its own replace");
    return;
  }
  switch (call.route.need.scope) {
    case Scope::ns: return call.require(call.ns());
    case Scope::listing: return call.ns() == "*" ? require_somewhere(call) : call.require(call.ns());
    case Scope::in_body: return require_somewhere(call);
    case Scope::alloc:
    case Scope::eval:
    case Scope::deployment: return require_on_record(call, state);
    case Scope::node: return require_level(call, Area::node);
    case Scope::agent: return require_level(call, Area::agent);
    case Scope::operator_: return require_level(call, Area::operator_);
    case Scope::management: deny("this needs a management token");
    case Scope::own_check:
    case Scope::open: return;
  }
}

bool looks_like_jwt(std::string_view token) { return std::ranges::count(token, '.') == 2; }

Proof proof_in(Call& call) {
  std::string token = token_in(call.request);
  // Any other JWT, such as a proxy's, is an unknown token like the rest.
  if (looks_like_jwt(token)) {
    if (std::optional<server::Bearer> bearer = server::verify_identity(call.server(), token))
      return {.task = std::move(bearer)};
  }
  return {.secret = std::move(token)};
}

// An agent without the state knows no tokens, so it asks a server whether the request would be allowed.
void ask_server(Call& call) {
  const std::string token = token_in(call.request);
  if (!call.agent.config().acl.enabled && !looks_like_jwt(token)) return;
  http::Query query = call.request.query;
  query.insert(query.begin(), {{"method", std::string(call.route.method)}, {"path", call.request.path}});
  // With its path and query too, since this server may take the lead meanwhile and answer for itself.
  http::Request question{.stop = call.request.stop, .path = "/v1/acl/check", .query = std::move(query)};
  question.target = http::make_target(question.path, question.query);
  if (!token.empty()) question.headers.set("X-Nomad-Token", token);
  const http::Response answer = call.agent.forward_to_server(question);
  if (answer.status != 204)
    throw Error(answer.status == 403 ? Fault::denied : Fault::unavailable, answer.body);
}

}  // namespace

void admit(Call& call, const Proof* inside) {
  if (call.route.need.scope == Scope::open) return;
  if (inside == nullptr && !call.has_server()) return ask_server(call);
  const bool acl_enabled = call.agent.config().acl.enabled;
  const Proof proof = inside != nullptr ? *inside : proof_in(call);
  if (std::optional<Caller> unrestricted = Caller::if_unrestricted(proof, acl_enabled)) {
    call.caller = std::make_shared<Caller>(std::move(*unrestricted));
    return;
  }
  call.server().read([&](const State& state) {
    call.caller = std::make_shared<Caller>(Caller::resolve(state, proof, acl_enabled));
    authorize(call, state);
    return state.index();
  });
}

void admit_again(Call& call, const State& state) {
  if (call.route.need.scope == Scope::open) return;
  if (!call.caller->is_current(state))
    call.caller =
        std::make_shared<Caller>(Caller::resolve(state, call.caller->proof, call.caller->acl_enabled));
  authorize(call, state);
}

void require_volumes(const Caller& caller, const Job& job) {
  for (const TaskGroup& group : job.groups) {
    for (const auto& [name, volume] : group.volumes) {
      const std::string_view needed = volume.read_only ? "mount-readonly,mount-readwrite" : "mount-readwrite";
      if (caller.permissions.allows(Area::host_volume, volume.source, needed)) continue;
      deny(fmt::format("this needs the capability {} on the host_volume {}", split(needed, ',').front(),
                       quote(volume.source)));
    }
  }
}

void require_exec(const Caller& caller, const Allocation& alloc, std::string_view task) {
  if (!caller.may("alloc-exec", alloc.job->ns)) deny("this needs the capability alloc-exec");
  const auto reaches_host = [&](const Task& each) {
    return (task.empty() || each.name == task) && each.driver == "raw_exec";
  };
  if (std::ranges::any_of(alloc.group().tasks, reaches_host) && !caller.may("alloc-node-exec", alloc.job->ns))
    deny("a raw_exec task is not isolated from its node, so this needs the capability alloc-node-exec");
}

}  // namespace orch::agent
