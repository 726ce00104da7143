#include "cmd/agent/router.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "cmd/agent/access.hpp"
#include "cmd/agent/agent.hpp"
#include "cmd/agent/forgery.hpp"
#include "cmd/agent/metrics.hpp"
#include "cmd/peers/group.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/version.hpp"

namespace orch::agent {
namespace {

constexpr Routes (*families[])() = {
    acl_routes,        //
    agent_routes,      //
    alloc_routes,      //
    child_routes,      //
    client_routes,     //
    eval_routes,       //
    event_routes,      //
    job_file_routes,   //
    job_routes,        //
    namespace_routes,  //
    node_routes,       //
    plan_routes,       //
    rollout_routes,    //
    search_routes,     //
    server_routes,     //
    service_routes,    //
    snapshot_routes,   //
    telemetry_routes,  //
    variable_routes,   //
    version_routes,    //
};

// Parts of Nomad's API, by the start of their paths, and what each is for.
constexpr std::pair<std::string_view, std::string_view> lacking[] = {
    {"/v1/volume", "CSI and dynamic host volumes"},
    {"/v1/plugin", "CSI plugins"},
    {"/v1/quota", "quotas"},
    {"/v1/sentinel", "Sentinel policies"},
    {"/v1/scaling", "autoscaler policies"},
    {"/v1/recommendation", "sizing recommendations"},
    {"/v1/operator/autopilot", "autopilot"},
    {"/v1/operator/license", "licences"},
    {"/v1/acl/auth-method", "single sign-on"},
    {"/v1/acl/binding-rule", "single sign-on"},
    {"/v1/acl/oidc", "single sign-on"},
    {"/v1/acl/login", "single sign-on"},
    {"/v1/acl/identity", "introduction tokens"},
    {"/v1/operator/keyring", "rotation of root keys"},
    {"/ui", "web interface"},
};

std::size_t fixed_letters(std::string_view pattern) {
  std::size_t count = 0;
  for (std::string_view segment : split(pattern, '/')) count += segment.starts_with('{') ? 0 : segment.size();
  return count;
}

[[noreturn]] void refuse_unknown(const http::Request& request) {
  for (const auto& [start, feature] : lacking) {
    if (request.path.starts_with(start))
      fail(Fault::unsupported, "orch has no {}; see `man orch-from-nomad`", feature);
  }
  fail(Fault::not_found, "{} is no route of orch's API; `man orch-api` lists them", quote(request.path));
}

void check_region(const Agent& agent, const http::Request& request) {
  const std::string region = request.param("region").value_or("");
  if (!region.empty() && region != agent.config().region) {
    fail(Fault::invalid, "No path to region {}: orch has no federation, and this cluster is {}",
         quote(region), quote(agent.config().region));
  }
}

http::Response serve_here(Call& call, const Proof* inside) {
  http::Response response;
  try {
    admit(call, inside);
    response = call.route.serve(call);
  } catch (const Error& error) {
    // A 404 keeps its index, so that a reader can wait for the thing to appear.
    response = http::text_response(static_cast<int>(error.fault()), error.what());
  }
  call.finish(response);
  return response;
}

bool is_for_want_of_leader(const http::Response& response) {
  return response.status == static_cast<int>(Fault::unavailable) &&
         response.body.starts_with("No cluster leader");
}

http::Response serve(Agent& agent, const Route& route, const http::Request& request, const Strings& arguments,
                     const Proof* inside) {
  if (!route.is_local && !agent.config().server.enabled) return agent.forward_to_server(request);
  bool reads_copy = false;
  const auto here = [&](const http::Request& given) {
    Call call(agent, route, given, arguments);
    call.reads_copy = reads_copy;
    return serve_here(call, inside);
  };
  peers::Group* group = agent.group();
  // A node's own request has come to the leader already.
  if (group == nullptr || inside != nullptr) return here(request);
  const bool is_stale = peers::allows_stale(request) && route.pattern != "/v1/event/stream";
  // With no leader to check tokens, an operator can still look at the servers and the tasks.
  reads_copy = is_stale || (route.is_local && !group->knows_leader());
  if (!route.is_local) return is_stale ? group->at_copy(request, here) : group->at_leader(request, here);
  http::Response response = here(request);
  if (reads_copy || request.method != "GET" || !is_for_want_of_leader(response)) return response;
  // The leader was lost while it checked the token.
  reads_copy = !group->knows_leader();
  return here(request);
}

http::Response dispatch(Agent& agent, const http::Request& request, const Proof* inside) {
  refuse_forgery(agent.config(), request);
  check_region(agent, request);
  RouteMatch match = match_route(request.method, request.path);
  if (match.route != nullptr) return serve(agent, *match.route, request, match.arguments, inside);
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
      return fixed_letters(left.pattern) > fixed_letters(right.pattern);
    });
    return routes;
  }();
  return all;
}

RouteMatch match_route(std::string_view method, std::string_view path) {
  if (method == "POST") method = "PUT";
  const Route* known = nullptr;
  Strings allowed;
  for (const Route& route : all_routes()) {
    // `PUT /v1/job/x/summary` is a wrong method, and not a job called "x/summary".
    if (known != nullptr && fixed_letters(route.pattern) < fixed_letters(known->pattern)) break;
    std::optional<Strings> arguments = http::match_path(route.pattern, path);
    if (!arguments) continue;
    if (route.method == method) return {&route, std::move(*arguments)};
    known = &route;
    allowed.emplace_back(route.method == "PUT" ? "PUT, POST" : route.method);
  }
  return {.allowed = std::move(allowed)};
}

http::Response route_request(Agent& agent, const http::Request& request, const Proof* inside) {
  http::Response response;
  try {
    response = dispatch(agent, request, inside);
  } catch (const Error& error) {
    response = http::text_response(static_cast<int>(error.fault()), error.what());
  } catch (const std::exception& error) {
    response = http::text_response(500, error.what());
  }
  if (response.status == 500)
    log::error("http", "{} {} failed: {}", request.method, request.path, response.body);
  log::debug("http", "{} {}: {}", request.method, request.path, response.status);
  count_reply(response.status);
  response.headers.set("X-Orch-Version", version);
  for (const auto& [name, value] : agent.config().http_api_response_headers)
    response.headers.set(name, value);
  return response;
}

}  // namespace orch::agent
