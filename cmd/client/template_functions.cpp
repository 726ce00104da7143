#include "cmd/client/template_functions.hpp"

#include <algorithm>
#include <utility>

#include "cmd/client/consul.hpp"
#include "lib/base/json.hpp"

namespace orch::client {
namespace {

using tmpl::Call;

// "path@place" is a variable's namespace, or a key's datacenter.
struct Located {
  std::string path;
  http::Query query;
};

Located locate(std::string_view text, std::string_view place_parameter) {
  text = trim(text);
  const std::size_t at = text.rfind('@');
  Located located;
  if (at != std::string_view::npos) located.query.emplace_back(place_parameter, text.substr(at + 1));
  const std::string_view path = text.substr(0, at);
  located.path = path.substr(std::min(path.find_first_not_of('/'), path.size()));
  return located;
}

Source variable(const TemplateWorld& world, const Call& call) {
  const Located where = locate(call.text(0), "namespace");
  return from_server(world, fmt::format("nomadVar({})", call.text(0)),
                     http::make_target("/v1/var/" + http::escape(where.path), where.query));
}

Value metadata_of(Value variable) {
  variable.edit_object().erase("Items");
  return variable;
}

void add_variable_functions(const TemplateWorld& world, tmpl::Functions& functions) {
  functions["nomadVar"] = [&world](const Call& call) {
    const Value found = world.watches.require(variable(world, call));
    StringMap items;
    for (const auto& [key, value] : found["Items"].object()) items[key] = value.text();
    return tmpl::variable_items(items, metadata_of(found));
  };
  functions["nomadVarExists"] = [&world](const Call& call) -> Value {
    return !world.watches.get(variable(world, call)).is_null();
  };
  for (const bool safe : {false, true}) {
    functions[safe ? "nomadVarListSafe" : "nomadVarList"] = [&world, safe](const Call& call) -> Value {
      const std::string asked = call.size() > 0 ? call.text(0) : "";
      Located where = locate(asked, "namespace");
      where.query.emplace_back("prefix", where.path);
      const Source source = from_server(world, fmt::format("nomadVarList({})", asked),
                                        http::make_target("/v1/vars", where.query));
      const Value found = world.watches.get(source);
      if (safe && found.list().empty()) throw Waiting{source.name};
      Value::List entries;
      for (const Value& entry : found.list())
        entries.push_back(tmpl::with_members(entry["Path"], entry.object()));
      return entries;
    };
  }
}

Source key(const TemplateWorld& world, const Call& call) {
  const Located where = locate(call.text(0), "dc");
  return from_consul(world, fmt::format("key({})", call.text(0)),
                     http::make_target("/v1/kv/" + http::escape(where.path), where.query));
}

std::string decoded(const Value& pair) { return base64_decode(pair["Value"].text()).value_or(""); }

std::string value_of_key(const Value& reply) {
  return reply.list().empty() ? "" : decoded(reply.list().front());
}

Value list_keys(const TemplateWorld& world, const Call& call, bool deep, bool safe) {
  Located where = locate(call.text(0), "dc");
  if (!where.path.empty() && !where.path.ends_with('/')) where.path += '/';
  where.query.emplace_back("recurse", "");
  const Source source = from_consul(world, fmt::format("tree({})", call.text(0)),
                                    http::make_target("/v1/kv/" + http::escape(where.path), where.query));
  const Value found = world.watches.get(source);
  Value::List pairs;
  for (const Value& pair : found.list()) {
    const std::string name = pair["Key"].text().substr(where.path.size());
    if (name.empty() || name.ends_with('/') || (!deep && name.find('/') != std::string::npos)) continue;
    pairs.emplace_back(Value::Object{
        {"Path", pair["Key"]}, {"Key", name}, {"Value", decoded(pair)}, {"Flags", pair["Flags"]}});
  }
  if (safe && pairs.empty()) throw Waiting{source.name};
  return pairs;
}

void add_key_functions(const TemplateWorld& world, tmpl::Functions& functions) {
  functions["key"] = [&world](const Call& call) -> Value {
    return value_of_key(world.watches.require(key(world, call)));
  };
  // Without a Consul no key exists, so a job that gives defaults still runs.
  const auto look = [&world](const Call& call) {
    return world.state.site.consul == nullptr ? Value() : world.watches.get(key(world, call));
  };
  functions["keyExists"] = [look](const Call& call) -> Value { return !look(call).is_null(); };
  functions["keyOrDefault"] = [look](const Call& call) -> Value {
    const std::string value = value_of_key(look(call));
    return value.empty() ? call[1] : Value(value);
  };
  functions["ls"] = [&world](const Call& call) { return list_keys(world, call, false, false); };
  functions["tree"] = [&world](const Call& call) { return list_keys(world, call, true, false); };
  functions["safeLs"] = [&world](const Call& call) { return list_keys(world, call, false, true); };
  functions["safeTree"] = [&world](const Call& call) { return list_keys(world, call, true, true); };
}

Value secret(const TemplateWorld& world, const Call& call) {
  const VaultClient::Caller caller = world.vault_caller();
  StringMap data;
  for (std::size_t i = 1; i < call.size(); ++i) {
    const std::string& pair = call.text(i);
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) fail(Fault::invalid, "argument {} is not like \"key=value\"", i + 1);
    data[std::string(trim(pair.substr(0, equals)))] = trim(pair.substr(equals + 1));
  }
  return world.watches.require(world.state.site.vault->secret(caller, std::string(trim(call.text(0))), data));
}

Value certificate(const TemplateWorld& world, const Call& call) {
  const Value issued = secret(world, call)["Data"];
  if (issued["certificate"].text().empty())
    fail(Fault::invalid, "Vault's answer has no certificate; the path should be like \"pki/issue/ROLE\"");
  const auto pem = [](const Value& text) { return text.text().empty() ? "" : text.text() + "\n"; };
  Strings chain;
  for (const Value& authority : issued["ca_chain"].list()) chain.push_back(pem(authority));
  Value parts = Value::Object{{"Cert", pem(issued["certificate"])},
                              {"Key", pem(issued["private_key"])},
                              {"CA", pem(issued["issuing_ca"])},
                              {"CAChain", chain}};
  parts.set("Data", Value(parts));
  return parts;
}

void add_vault_functions(const TemplateWorld& world, tmpl::Functions& functions) {
  functions["secret"] = [&world](const Call& call) { return secret(world, call); };
  functions["pkiCert"] = [&world](const Call& call) { return certificate(world, call); };
  functions["secrets"] = [&world](const Call& call) {
    const VaultClient::Caller caller = world.vault_caller();
    return world.watches.get(world.state.site.vault->list(caller, std::string(trim(call.text(0)))));
  };
}

void add_local_functions(const TemplateWorld& world, tmpl::Functions& functions) {
  const auto look = [&world](const Call& call) { return world.environment.find(call.text(0)); };
  functions["env"] = [look](const Call& call) -> Value { return look(call).value_or(""); };
  functions["envOrDefault"] = [look](const Call& call) -> Value { return look(call).value_or(call.text(1)); };
  functions["mustEnv"] = [look](const Call& call) -> Value {
    if (look(call).value_or("").empty())
      fail(Fault::invalid, "the variable {} is not set", quote(call.text(0)));
    return *look(call);
  };
  functions["file"] = [&world](const Call& call) {
    const std::string path = world.environment.task_path(call.text(0));
    // Waiting will not mend a path that leads out.
    world.state.dir.read(path);
    const auto fetch = [&dir = world.state.dir, path](const Reading&, const std::stop_token&) {
      const std::optional<std::string> bytes = dir.read(path);
      return Reading{bytes ? Value(*bytes) : Value(), {}, wall_clock() + 2s};
    };
    return world.watches.require({fmt::format("file({})", call.text(0)), fetch});
  };
}

}  // namespace

Source from_server(const TemplateWorld& world, std::string name, std::string target) {
  const Site& site = world.state.site;
  const rpc::ApiCall call{.node = site.credential, .alloc_id = world.state.id, .task = world.task};
  if (target.find("namespace=") == std::string::npos)
    target = http::make_target(target, {{"namespace", world.state.alloc()->job->ns}});
  const auto fetch = [&server = site.server, call, target](const Reading& last, const std::stop_token& stop) {
    rpc::ApiCall next = call;
    next.target = http::make_target(target, {{"index", std::to_string(last.position.integer())}});
    const rpc::ApiReply reply = server.ask(next, stop);
    if (reply.status != 200 && reply.status != 404) fail(Fault::unavailable, "{}", trim(reply.body));
    return Reading{reply.status == 404 ? Value() : parse_json(reply.body), std::max<Index>(reply.index, 1)};
  };
  return {std::move(name), fetch};
}

Source from_consul(const TemplateWorld& world, std::string name, std::string target) {
  const Consul* consul = world.state.site.consul;
  if (consul == nullptr) fail(Fault::invalid, "it needs Consul, and this node's agent has no consul block");
  const auto fetch = [consul, target = std::move(target)](const Reading& last, const std::stop_token& stop) {
    const auto after = static_cast<std::uint64_t>(last.position.integer());
    Consul::Answer answer = consul->read(target, after, stop);
    // Without an index it cannot be waited on. A Consul that has lost its state counts from the start again.
    return Reading{std::move(answer.value), answer.index < after ? 0 : answer.index,
                   answer.index == 0 ? wall_clock() + 15s : Time{}};
  };
  return {std::move(name), fetch};
}

tmpl::Functions task_functions(const TemplateWorld& world) {
  tmpl::Functions functions;
  add_local_functions(world, functions);
  add_variable_functions(world, functions);
  add_service_functions(world, functions);
  add_key_functions(world, functions);
  add_vault_functions(world, functions);
  return functions;
}

}  // namespace orch::client
