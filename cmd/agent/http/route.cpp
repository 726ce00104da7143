#include "cmd/agent/http/route.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "cmd/agent/audit/event.hpp"
#include "cmd/agent/auth/access.hpp"
#include "cmd/agent/auth/submitter.hpp"
#include "cmd/peers/forwarding.hpp"
#include "cmd/peers/group.hpp"
#include "cmd/server/server.hpp"
#include "lib/base/boolean.hpp"
#include "lib/base/error.hpp"

namespace orch::agent {
namespace {

constexpr Duration default_wait = 5min;
constexpr Duration longest_wait = 10min;

}  // namespace

Call::Call(const ApiContext& context, const Route& route, const http::Request& request, Strings arguments)
    : context(context),
      route(route),
      request(request),
      args(std::move(arguments)),
      caller(std::make_shared<Caller>()) {}

bool Call::flag(std::string_view name, bool fallback) const {
  const std::optional<std::string> given = request.param(name);
  if (!given) return fallback;
  if (const std::optional<bool> value = given->empty() ? true : parse_boolean(*given)) return *value;
  fail(Fault::invalid, "the parameter {} must be true or false, not {}", name, quote(*given));
}

std::optional<std::uint64_t> Call::number(std::string_view name) const {
  const std::string given = text(name);
  if (given.empty()) return std::nullopt;
  const std::optional<std::int64_t> value = parse_integer(given);
  if (!value || *value < 0)
    fail(Fault::invalid, "the parameter {} must be a whole number, not {}", name, quote(given));
  return *value;
}

std::string Call::ns() const {
  std::string name = text("namespace");
  if (name.empty()) name = request.headers.get("X-Nomad-Namespace");
  return name.empty() ? "default" : name;
}

JobKey Call::job_key() const { return {ns(), args.at(0)}; }

Id Call::id() const {
  const std::optional<Id> id = Id::parse(args.at(0));
  if (!id)
    fail(Fault::invalid,
         "{} is not a whole ID; to search by a prefix, list with ?prefix=", quote(args.at(0)));
  return *id;
}

void Call::settle_name(std::string& in_body) const {
  if (args.empty()) return;
  if (!in_body.empty() && in_body != args.front())
    fail(Fault::invalid, "the path names {} and the body {}", quote(args.front()), quote(in_body));
  in_body = args.front();
}

void Call::settle_id(Id& in_body) const {
  if (args.empty()) return;
  if (in_body && in_body != id())
    fail(Fault::invalid, "the path names {} and the body {}", id().str(), in_body.str());
  in_body = id();
}

bool Call::lists(std::string_view ns) const {
  const std::string wanted = this->ns();
  return (wanted == "*" || wanted == ns) && may(route.need.capability, ns);
}

bool Call::may(std::string_view capability, std::string_view ns) const {
  return route.has(trait::discovery) ? caller->may_see_services(ns) : caller->may(capability, ns);
}

void Call::require(std::string_view ns) const {
  if (may(route.need.capability, ns)) return;
  deny(fmt::format("this needs the capability {} in namespace {}",
                   fmt::join(split(route.need.capability, ','), " or "), quote(ns)));
}

bool Call::has_server() {
  if (!server_ && !reads_copy) server_ = context.cluster.server();
  return server_ || reads_copy;
}

server::Server& Call::server() {
  if (!server_) server_ = reads_copy ? context.cluster.group()->copy() : context.cluster.server();
  if (!server_) fail(Fault::unavailable, "No cluster leader");
  return *server_;
}

void Call::read(std::vector<server::Topic> topics, const std::function<Index(const State&)>& look,
                const server::Scan& scan) {
  server::Blocking blocking{std::move(topics), number("index").value_or(0), default_wait, request.stop};
  if (const std::string wait = text("wait"); !wait.empty()) {
    const std::optional<Duration> given = parse_duration(wait);
    if (!given || *given < 0s)
      fail(Fault::invalid, R"(the parameter wait must be a duration such as "30s", not {})", quote(wait));
    if (*given > 0s) blocking.wait = std::min(*given, longest_wait);
  }
  const std::int64_t waited = parse_integer(request.headers.get(peers::waited_header)).value_or(0);
  blocking.wait -= std::clamp<std::int64_t>(waited, 0, blocking.wait / 1ms) * 1ms;
  // A list's request may need a body, and then is no GET.
  const bool is_query = request.method == "GET" || route.need.scope == Scope::listing;
  if (blocking.after == 0 || !is_query) blocking.wait = 0s;
  blocking.may_park = request.method == "GET" && !route.has(trait::local | trait::lasting | trait::audited);
  const auto look_if_allowed = [&](const State& state) {
    authorize_again(*this, state);
    return look(state);
  };
  index = std::max<Index>(server().read(look_if_allowed, blocking, scan), 1);
}

void Call::write(const std::function<void(server::Turn&)>& change) {
  index = server().write([&](server::Turn& turn) {
    turn.submitter = submitter();
    change(turn);
    subjects = subjects_of(turn.state);
  });
}

server::Submitter Call::submitter() const { return known_as ? *known_as : submitter_of(*caller, request); }

JsonWriter Call::writer() const {
  return JsonWriter(parse_boolean(request.param("pretty").value_or("false")).value_or(true)
                        ? JsonStyle::indented
                        : JsonStyle::compact);
}

http::Response Call::reply(View value) const {
  JsonWriter out = writer();
  write_json(out, value);
  return http::json_response(out.take());
}

void Call::finish(http::Response& response) const {
  if (index != 0) {
    response.headers.set("X-Nomad-Index", std::to_string(index));
    response.headers.set("X-Nomad-KnownLeader", "true");
    response.headers.set("X-Nomad-LastContact", "0");
  }
  body.add_warnings(response);
}

}  // namespace orch::agent
