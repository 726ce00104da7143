#include "cmd/agent/http/router.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "cmd/agent/audit/audit_log.hpp"
#include "cmd/agent/audit/event.hpp"
#include "cmd/agent/auth/access.hpp"
#include "cmd/agent/auth/access_watch.hpp"
#include "cmd/agent/auth/forgery.hpp"
#include "cmd/agent/telemetry/metrics.hpp"
#include "cmd/peers/group.hpp"
#include "lib/api/rpc_wire.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/version.hpp"
#include "lib/http/status.hpp"

namespace orch::agent {
namespace {

constexpr Routes (*families[])() = {
    acl_routes,        //
    agent_routes,      //
    alloc_routes,      //
    audit_routes,      //
    child_routes,      //
    client_routes,     //
    digest_routes,     //
    csi_routes,        //
    eval_routes,       //
    event_routes,      //
    file_routes,       //
    health_routes,     //
    history_routes,    //
    queue_routes,      //
    job_file_routes,   //
    job_routes,        //
    login_routes,      //
    namespace_routes,  //
    node_routes,       //
    page_routes,       //
    plan_routes,       //
    plugin_routes,     //
    intention_routes,  //
    quota_routes,      //
    rollout_routes,    //
    root_key_routes,   //
    run_routes,        //
    scaling_routes,    //
    search_routes,     //
    server_routes,     //
    service_routes,    //
    sign_in_routes,    //
    snapshot_routes,   //
    statuses_routes,   //
    telemetry_routes,  //
    variable_routes,   //
    version_routes,    //
    volume_routes,     //
};

// Parts of Nomad's API, by the start of their paths, and what each is for.
constexpr std::pair<std::string_view, std::string_view> lacking[] = {
    {"/v1/sentinel", "Sentinel policies"},
    {"/v1/recommendation", "sizing recommendations"},
    {"/v1/operator/autopilot", "settings for autopilot"},
    {"/v1/agent/pprof", "profiles of Go's runtime"},
    {"/v1/agent/host", "dump of an agent's host"},
    {"/v1/operator/license", "licences"},
    {"/v1/acl/identity", "introduction tokens"},
};

std::size_t fixed_letters(std::string_view pattern) {
  std::size_t count = 0;
  for (std::string_view segment : split(pattern, '/')) count += segment.starts_with('{') ? 0 : segment.size();
  return count;
}

// The greater is tried first: /v1/node/pool/drain is a pool, and /v1/job/web/summary a summary.
std::pair<std::size_t, std::size_t> precedence(const Route& route) {
  return {std::min(route.pattern.find('{'), route.pattern.size()), fixed_letters(route.pattern)};
}

[[noreturn]] void refuse_unknown(const http::Request& request) {
  for (const auto& [start, feature] : lacking) {
    if (request.path.starts_with(start))
      fail(Fault::unsupported, "orch has no {}; see `man orch-from-nomad`", feature);
  }
  fail(Fault::not_found, "{} is no route of orch's API; `man orch-api` lists them", quote(request.path));
}

void check_region(const ApiContext& context, const http::Request& request) {
  const std::string region = request.param("region").value_or("");
  if (!region.empty() && region != context.config.region) {
    fail(Fault::invalid, "No path to region {}: orch has no federation, and this cluster is {}",
         quote(region), quote(context.config.region));
  }
}

http::Response serve_here(Call& call, const Proof* inside) {
  AuditLog& audit = call.context.audit;
  Value event;
  http::Response response;
  try {
    authorize(call, inside);
    call.is_authorized = true;
    if (audit.is_on() && is_audited(call)) {
      event = audit_event(call.context, call.request, &call);
      audit.announce(event);
    }
    response = call.route.serve(call);
  } catch (const Error& error) {
    // A 404 keeps its index, so that a reader can wait for the thing to appear.
    response = http::text_response(http::status_of(error.fault()), error.what());
  }
  if (audit.is_on() && event.is_null() && is_audited_refusal(call, response))
    event = audit_event(call.context, call.request, &call);
  if (!event.is_null()) audit.record(completed(std::move(event), response, &call));
  call.finish(response);
  return response;
}

http::Response serve(const ApiContext& context, const Route& route, const http::Request& request,
                     const Strings& arguments, const Proof* inside) {
  if (!route.has(trait::local) && !context.config.server.enabled)
    return context.cluster.forward_to_server(request);
  bool reads_copy = false;
  bool was_authorized = false;
  const auto answer = [&](const http::Request& given) {
    Call call(context, route, given, arguments);
    call.reads_copy = reads_copy;
    http::Response response = serve_here(call, inside);
    was_authorized = call.is_authorized;
    return response;
  };
  const auto here = [&](const http::Request& given) {
    const bool is_watched = route.has(trait::lasting) && inside == nullptr && needs_token(context, given);
    return is_watched ? serve_while_allowed(context, given, answer) : answer(given);
  };
  peers::Group* group = context.cluster.group();
  // A node's own request has come to the leader already.
  if (group == nullptr || inside != nullptr) return here(request);
  const bool is_stale = peers::allows_stale(request) && !route.has(trait::leader_only);
  // With no leader to check tokens, an operator can still look at the servers and the tasks.
  reads_copy = is_stale || (route.has(trait::local) && !group->knows_leader());
  const bool is_long_poll = request.method == "GET" && request.param("index");
  if (!route.has(trait::local))
    return is_stale ? group->at_copy(request, here) : group->at_leader(request, here, is_long_poll);
  http::Response response = here(request);
  const bool is_unavailable = response.status == http::status_of(Fault::unavailable);
  const bool lost_leader = is_unavailable && (!was_authorized || !group->knows_leader());
  if (reads_copy || request.method != "GET" || !lost_leader) return response;
  reads_copy = !group->knows_leader();
  return here(request);
}

http::Response dispatch(const ApiContext& context, const http::Request& request, const Proof* inside) {
  try {
    refuse_forgery(context.config, request);
  } catch (const Error& error) {
    const http::Response refusal = http::text_response(http::status_of(error.fault()), error.what());
    if (context.audit.is_on())
      context.audit.record(completed(audit_event(context, request, nullptr), refusal, nullptr));
    throw;
  }
  check_region(context, request);
  RouteMatch match = match_route(request.method, request.target);
  if (match.route != nullptr) return serve(context, *match.route, request, match.arguments, inside);
  if (match.allowed.empty()) refuse_unknown(request);
  http::Response response =
      http::text_response(405, "Invalid method: this route takes " + join(match.allowed, ", "));
  response.headers.set("Allow", join(match.allowed, ", "));
  return response;
}

}  // namespace

std::span<const Route> all_routes() {
  static const Routes all = [] {
    Routes routes;
    for (const auto family : families) {
      for (const Route& route : family()) routes.push_back(route);
    }
    std::stable_sort(routes.begin(), routes.end(), [](const Route& left, const Route& right) {
      return precedence(left) > precedence(right);
    });
    return routes;
  }();
  return all;
}

RouteMatch match_route(std::string_view method, std::string_view target) {
  if (method == "POST") method = "PUT";
  // Still escaped, so that nothing in a name can be taken for a part of a route.
  const std::string_view path = target.substr(0, target.find('?'));
  const Route* known = nullptr;
  Strings allowed;
  for (const Route& route : all_routes()) {
    // `PUT /v1/job/x/summary` is a wrong method, and not a job called "x/summary".
    if (known != nullptr && precedence(route) < precedence(*known)) break;
    std::optional<Strings> arguments = http::match_path(route.pattern, path);
    if (!arguments) continue;
    std::ranges::transform(*arguments, arguments->begin(), http::unescape);
    if (route.method == method) return {&route, std::move(*arguments)};
    known = &route;
    allowed.emplace_back(route.method == "PUT" ? "PUT, POST" : route.method);
  }
  return {.allowed = std::move(allowed)};
}

http::Response route_request(const ApiContext& context, const http::Request& request, const Proof* inside) {
  http::Response response;
  try {
    response = dispatch(context, request, inside);
  } catch (const Error& error) {
    response = http::text_response(http::status_of(error.fault()), error.what());
  } catch (const std::exception& error) {
    response = http::text_response(500, error.what());
  }
  if (response.status == 500)
    log::error("http", "{} {} failed: {}", request.method, path_for_logs(request), response.body);
  log::debug("http", "{} {}: {}", request.method, path_for_logs(request), response.status);
  count_reply(request.method, response.status);
  response.headers.set("X-Orch-Version", version);
  if (response.status == 403)
    response.headers.set(rpc::acls_header, context.cluster.has_acls() ? "on" : "off");
  for (const auto& [name, value] : context.config.http_api_response_headers)
    response.headers.set(name, value);
  return response;
}

}  // namespace orch::agent
