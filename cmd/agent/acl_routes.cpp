#include <algorithm>
#include <utility>

#include "cmd/agent/access.hpp"
#include "cmd/agent/agent.hpp"
#include "cmd/agent/listing.hpp"
#include "cmd/agent/router.hpp"

// Policies, roles and tokens, and the keys that vouch for tasks' identities.
namespace orch::agent {
namespace {

using Object = Value::Object;
using server::AclPolicy;
using server::AclRole;
using server::AclToken;
namespace topic = server::topic;

constexpr std::string_view how_to_enable = "set acl { enabled = true } on every agent";

template <http::Response (*serve)(Call&)>
http::Response if_enabled(Call& call) {
  if (!call.agent.config().acl.enabled) fail(Fault::invalid, "ACL support disabled; {}", how_to_enable);
  return serve(call);
}

bool is_manager(const Call& call) { return call.caller->permissions.is_management(); }

// Each kind of record: its key, what is shown of it, and whether the caller may see it.

std::string key_of(const AclPolicy& policy) { return policy.name; }
std::string key_of(const AclRole& role) { return role.id.str(); }
std::string key_of(const AclToken& token) { return token.accessor.str(); }

AclPolicy shown(const State&, AclPolicy policy) { return policy; }
AclRole shown(const State&, AclRole role) { return role; }
AclToken shown(const State& state, AclToken token) { return with_current_roles(state, std::move(token)); }

bool is_own(const Caller& caller, const AclPolicy& policy) {
  return std::ranges::count(caller.policies, policy.name) > 0;
}
bool is_own(const Caller& caller, const AclRole& role) {
  return caller.token && std::ranges::count(caller.token->roles, role.id, &server::AclLink::id) > 0;
}
bool is_own(const Caller& caller, const AclToken& token) {
  return caller.token && caller.token->accessor == token.accessor;
}

template <typename T>
http::Response list(Call& call) {
  std::vector<T> records;
  call.read({topic::of(T::collection)}, [&](const State& state) {
    records.clear();
    for (T& record : state.list<T>(call.text("prefix"))) {
      if (is_manager(call) || is_own(*call.caller, record))
        records.push_back(shown(state, std::move(record)));
    }
    return state.changed_at(T::collection);
  });
  return call.reply_list(
      records.size(), [&](std::size_t item) { return key_of(records[item]); },
      [&](JsonWriter& out, std::size_t item) { write_json(out, records[item]); });
}

template <typename T>
std::optional<T> by_key(const State& state, std::string_view key) {
  return state.get<T>(key);
}

template <typename T, std::optional<T> (*find)(const State&, std::string_view) = by_key<T>>
http::Response get(Call& call) {
  std::optional<T> record;
  call.read({topic::of(T::collection)}, [&](const State& state) {
    record = find(state, call.args.front());
    if (!is_manager(call) && !(record && is_own(*call.caller, *record)))
      deny(fmt::format("reading another's {} needs a management token", T::table().name()));
    if (record) record = shown(state, std::move(*record));
    return record ? record->modify_index : state.changed_at(T::collection);
  });
  return call.reply(*or_not_found(record, T::table().name()));
}

// The path's ID, which the body need not repeat and must not contradict.
void settle_id(const Call& call, Id& in_body) {
  if (call.args.empty()) return;
  if (in_body && in_body != call.id())
    fail(Fault::invalid, "the path names {} and the body {}", call.id().str(), in_body.str());
  in_body = call.id();
}

// A task is confined even with ACLs off, so the policies that widen its reach are usable then too.
http::Response put_policy(Call& call) {
  auto policy = call.body.as<AclPolicy>();
  call.settle_name(policy.name);
  if (policy.name == "self")
    fail(Fault::invalid, R"("self" stands for the caller's policies; choose another name)");
  server::compile_policy(policy);
  if (!policy.attached_to && !call.agent.config().acl.enabled) {
    fail(Fault::invalid,
         "ACL support disabled, so only a policy that is attached to a job has any effect; {}",
         how_to_enable);
  }
  call.write([&](server::Turn& turn) { server::apply_policy(turn, std::move(policy)); });
  return {};
}

http::Response delete_policy(Call& call) {
  call.write([&](server::Turn& turn) { server::delete_policy(turn, call.args.front()); });
  return {};
}

http::Response put_role(Call& call) {
  auto role = call.body.as<AclRole>();
  settle_id(call, role.id);
  call.write([&](server::Turn& turn) { role = server::apply_role(turn, role); });
  return call.reply(role);
}

http::Response put_token(Call& call) {
  if (!call.args.empty() && call.args.front() == "onetime")
    fail(Fault::unsupported, "orch has no one-time tokens, which serve only the web interface");
  auto token = call.body.as<AclToken>();
  settle_id(call, token.accessor);
  if (!token.accessor && !token.secret.empty())
    fail(Fault::invalid, "the server chooses a new token's secret; leave SecretID out");
  const AclBlock& limits = call.agent.config().acl;
  call.write([&](server::Turn& turn) {
    token = token.accessor
                ? server::update_token(turn, token)
                : server::create_token(turn, token, Id::generate(),
                                       {limits.token_min_expiration_ttl, limits.token_max_expiration_ttl});
  });
  return call.reply(token);
}

template <void (*erase)(server::Turn&, Id)>
http::Response remove(Call& call) {
  call.write([&](server::Turn& turn) { erase(turn, call.id()); });
  return {};
}

http::Response get_own_token(Call& call) {
  const Caller& caller = *call.caller;
  if (caller.task)
    fail(Fault::not_found, "ACL token not found: that is a task's identity, which has no record");
  call.index = std::max<Index>(caller.as_of, 1);
  AclToken token = caller.token.value_or(
      AclToken{.name = "Anonymous Token", .type = "client", .policies = {"anonymous"}, .ttl = ""});
  token.secret = caller.proof.secret;
  Value reply = parse_json(json_of(token));
  if (!caller.token) reply.set("AccessorID", "anonymous");
  return call.reply(reply);
}

// Whoever can write this file in the leader's data_dir can read its database too.
Index reset_index(const Agent& agent) {
  const std::string path = agent.data_dir() + "/server/acl-bootstrap-reset";
  const std::optional<std::string> text = read_file_if_exists(path);
  const std::optional<std::int64_t> index = parse_integer(trim(text.value_or("0")));
  if (!index) fail(Fault::invalid, "the server's acl-bootstrap-reset must hold just the reset index");
  return *index;
}

struct BootstrapRequest {
  std::string secret;
  static const Table& table() {
    static const Table table("request", {{&BootstrapRequest::secret, "BootstrapSecret"}});
    return table;
  }
};

http::Response bootstrap(Call& call) {
  const std::string wanted(trim(call.body.as<BootstrapRequest>().secret));
  const std::optional<Id> secret = wanted.empty() ? Id::generate() : Id::parse(wanted);
  if (!secret || !*secret) fail(Fault::invalid, "invalid acl token: a bootstrap secret must be a UUID");
  const Index reset = reset_index(call.agent);
  AclToken token;
  call.write([&](server::Turn& turn) { token = server::bootstrap_token(turn, *secret, reset); });
  return call.reply(token);
}

// Says whether the caller would be admitted to another route, and does not run it.
http::Response check(Call& call) {
  RouteMatch match = match_route(call.text("method"), call.text("path"));
  if (match.route == nullptr) fail(Fault::invalid, "the parameters method and path name no route");
  const Route& route = *match.route;
  if (route.need.scope == Scope::own_check || route.need.scope == Scope::in_body)
    fail(Fault::invalid, "what that route allows depends on more than its path");
  Call other(call.agent, route, call.request, std::move(match.arguments));
  admit(other, &call.caller->proof);
  return {.status = 204};
}

http::Response get_public_keys(Call& call) {
  return call.reply(server::public_keys(call.server(), call.agent.keyring()));
}

http::Response get_discovery(Call& call) {
  const std::string& issuer = call.agent.config().server.oidc_issuer;
  if (issuer.empty()) {
    fail(Fault::not_found,
         "OIDC discovery is off; set server {{ oidc_issuer }}, or give /.well-known/jwks.json as the JWKS "
         "URL");
  }
  const std::string_view slash = issuer.ends_with('/') ? "" : "/";
  return call.reply(Object{{"issuer", issuer},
                           {"jwks_uri", fmt::format("{}{}.well-known/jwks.json", issuer, slash)},
                           {"id_token_signing_alg_values_supported", Strings{"RS256"}},
                           {"response_types_supported", Strings{"code"}},
                           {"subject_types_supported", Strings{"public"}}});
}

}  // namespace

Routes acl_routes() {
  constexpr Need manage{Scope::management};
  constexpr Need own{Scope::own_check};
  constexpr Need open{Scope::open};
  return {
      {"PUT", "/v1/acl/bootstrap", open, if_enabled<bootstrap>},
      {"GET", "/v1/acl/check", own, check},
      {"GET", "/v1/acl/policies", own, list<AclPolicy>},
      {"GET", "/v1/acl/policy/self", own, list<AclPolicy>},
      {"GET", "/v1/acl/policy/{name}", own, get<AclPolicy>},
      {"PUT", "/v1/acl/policy/{name}", manage, put_policy},
      {"DELETE", "/v1/acl/policy/{name}", manage, delete_policy},
      {"GET", "/v1/acl/roles", own, if_enabled<list<AclRole>>},
      {"PUT", "/v1/acl/role", manage, if_enabled<put_role>},
      {"GET", "/v1/acl/role/{id}", own, if_enabled<get<AclRole>>},
      {"GET", "/v1/acl/role/name/{name}", own, if_enabled<get<AclRole, server::role_named>>},
      {"PUT", "/v1/acl/role/{id}", manage, if_enabled<put_role>},
      {"DELETE", "/v1/acl/role/{id}", manage, if_enabled<remove<server::delete_role>>},
      {"GET", "/v1/acl/tokens", manage, if_enabled<list<AclToken>>},
      {"PUT", "/v1/acl/token", manage, if_enabled<put_token>},
      {"GET", "/v1/acl/token/self", own, if_enabled<get_own_token>},
      {"GET", "/v1/acl/token/{accessor}", own, if_enabled<get<AclToken>>},
      {"PUT", "/v1/acl/token/{accessor}", manage, if_enabled<put_token>},
      {"DELETE", "/v1/acl/token/{accessor}", manage, if_enabled<remove<server::delete_token>>},
      {"GET", "/.well-known/jwks.json", open, get_public_keys},
      {"GET", "/.well-known/openid-configuration", open, get_discovery},
  };
}

}  // namespace orch::agent
