#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "cmd/client/template_functions.hpp"
#include "lib/base/digest.hpp"

// The template functions that look up services and nodes, in Consul or in the built-in registry.
namespace orch::client {
namespace {

using tmpl::Call;

// "TAG.NAME@DATACENTER~NEAR|STATUS,STATUS"
struct ServiceQuery {
  std::string name;
  std::string tag;
  http::Query place;
  std::set<std::string, std::less<>> statuses = {"passing"};

  explicit ServiceQuery(std::string_view text) {
    const auto take_after = [&text](char mark) {
      const std::size_t at = text.find(mark);
      const std::string_view tail = at == std::string_view::npos ? "" : text.substr(at + 1);
      text = text.substr(0, at);
      return tail;
    };
    if (const std::string_view listed = take_after('|'); !listed.empty()) {
      statuses.clear();
      for (const std::string_view status : split(listed, ',')) statuses.emplace(trim(status));
    }
    if (const std::string_view near = take_after('~'); !near.empty()) place.emplace_back("near", near);
    if (const std::string_view datacenter = take_after('@'); !datacenter.empty())
      place.emplace_back("dc", datacenter);
    const std::size_t dot = text.rfind('.');
    if (dot != std::string_view::npos) tag = text.substr(0, dot);
    name = trim(text.substr(dot + 1));
  }

  bool has_tag(const Value& tags) const {
    return tag.empty() || std::ranges::count(tags.list(), Value(tag)) > 0;
  }
  bool takes(std::string_view status) const { return statuses.contains("any") || statuses.contains(status); }
};

Value sorted(const Value& texts) {
  std::set<std::string> unique;
  for (const Value& text : texts.list()) unique.insert(text.text());
  return Strings(unique.begin(), unique.end());
}

// As in a Go map of strings, a missing key reads as empty.
Value lenient(const Value& meta) { return tmpl::with_members(meta.object(), {{"", ""}}); }

void sort_instances(Value::List& instances) {
  std::ranges::sort(instances, {},
                    [](const Value& one) { return std::tie(one["Node"].text(), one["ID"].text()); });
}

// Has the members of both nomadService's and service's entries.
Value::List built_in_instances(const TemplateWorld& world, const ServiceQuery& query) {
  const Value found = world.watches.get(from_server(world, fmt::format("nomadService({})", query.name),
                                                    "/v1/service/" + http::escape(query.name)));
  Value::List instances;
  for (const Value& entry : found.list()) {
    const char* status = entry["Failing"].boolean() ? "critical" : "passing";
    if (!query.has_tag(entry["Tags"]) || !query.takes(status)) continue;
    Value::Object instance = {
        {"Name", entry["ServiceName"]},  {"Node", entry["NodeID"]}, {"NodeAddress", entry["Address"]},
        {"Tags", sorted(entry["Tags"])}, {"Status", status},        {"ServiceMeta", lenient(entry["Meta"])},
        {"NodeMeta", lenient({})}};
    for (const char* same : {"ID", "NodeID", "Address", "Port", "Datacenter", "JobID", "AllocID"})
      instance[same] = entry[same];
    instances.emplace_back(std::move(instance));
  }
  sort_instances(instances);
  return instances;
}

// The `count` that rank highest for this key, so that each caller keeps its choice as instances come and go.
Value::List choose(Value::List instances, std::int64_t count, const std::string& key) {
  std::ranges::sort(instances, {},
                    [&key](const Value& one) { return digest("sha256", key + one["ID"].text()); });
  instances.resize(std::clamp<std::int64_t>(count, 0, std::ssize(instances)));
  sort_instances(instances);
  return instances;
}

Value nomad_service(const TemplateWorld& world, const Call& call) {
  ServiceQuery query(call.text(call.size() == 3 ? 2 : 0));
  query.statuses = {"any"};
  Value::List instances = built_in_instances(world, query);
  // A check's result is no part of this function's answer, and must not count as a change.
  for (Value& instance : instances) instance.edit_object().erase("Status");
  return call.size() == 3 ? choose(std::move(instances), call.integer(0), call.text(1)) : instances;
}

Value nomad_services(const TemplateWorld& world) {
  const Value found = world.watches.get(from_server(world, "nomadServices", "/v1/services"));
  Value::List services;
  for (const Value& space : found.list()) {
    for (const Value& one : space["Services"].list()) {
      services.emplace_back(Value::Object{{"Name", one["ServiceName"]}, {"Tags", sorted(one["Tags"])}});
    }
  }
  return services;
}

std::string worst_status(const Value& checks) {
  std::string worst = "passing";
  for (const Value& check : checks.list()) {
    if (check["CheckID"].text().find("_maintenance") != std::string::npos) return "maintenance";
    if (check["Status"].text() != "passing" && worst != "critical") worst = check["Status"].text();
  }
  return worst;
}

// `kind` is "service", or "connect" for the ways into it from Consul's mesh.
Value::List consul_instances(const TemplateWorld& world, const ServiceQuery& query, std::string_view kind,
                             const std::string& asked) {
  const std::string path = fmt::format("/v1/health/{}/{}", kind, http::escape(query.name));
  const Value found = world.watches.get(
      from_consul(world, fmt::format("{}({})", kind, asked), http::make_target(path, query.place)));
  Value::List instances;
  for (const Value& entry : found.list()) {
    const Value& node = entry["Node"];
    const Value& service = entry["Service"];
    const std::string status = worst_status(entry["Checks"]);
    if (!query.has_tag(service["Tags"]) || !query.takes(status)) continue;
    instances.emplace_back(
        Value::Object{{"Node", node["Node"]},
                      {"NodeID", node["ID"]},
                      {"NodeAddress", node["Address"]},
                      {"NodeTaggedAddresses", node["TaggedAddresses"].object()},
                      {"NodeMeta", lenient(node["Meta"])},
                      {"ID", service["ID"]},
                      {"Name", service["Service"]},
                      {"Address", service["Address"].text().empty() ? node["Address"] : service["Address"]},
                      {"Port", service["Port"]},
                      {"Tags", sorted(service["Tags"])},
                      {"ServiceMeta", lenient(service["Meta"])},
                      {"ServiceTaggedAddresses", service["TaggedAddresses"].object()},
                      {"Weights", service["Weights"]},
                      {"Checks", entry["Checks"]},
                      {"Status", status}});
  }
  if (query.place.empty() || query.place.front().first != "near") sort_instances(instances);
  return instances;
}

Value service(const TemplateWorld& world, const Call& call, std::string_view kind) {
  const std::string asked = call.size() > 1 ? call.text(0) + "|" + call.text(1) : call.text(0);
  const ServiceQuery query(asked);
  if (query.name.empty()) return Value::List();
  return world.state.site.consul == nullptr && kind == "service"
             ? built_in_instances(world, query)
             : consul_instances(world, query, kind, asked);
}

Value from_catalog(const TemplateWorld& world, const Call& call, std::string_view function,
                   const std::string& path) {
  const std::string asked = call.size() > 0 ? call.text(0) : "";
  return world.watches.get(from_consul(world, fmt::format("{}({})", function, asked),
                                       http::make_target("/v1/catalog/" + path, ServiceQuery(asked).place)));
}

Value services(const TemplateWorld& world, const Call& call) {
  if (world.state.site.consul == nullptr) return nomad_services(world);
  const Value found = from_catalog(world, call, "services", "services");
  Value::List all;
  for (const auto& [name, tags] : found.object())
    all.emplace_back(Value::Object{{"Name", name}, {"Tags", sorted(tags)}});
  return all;
}

Value node(const TemplateWorld& world, const Call& call) {
  std::string name = call.size() > 0 ? call.text(0).substr(0, call.text(0).find('@')) : "";
  if (name.empty())
    name = world.watches
               .require(from_consul(world, "the Consul agent's name", "/v1/agent/self"))["Config"]["NodeName"]
               .text();
  Value found = from_catalog(world, call, "node", "node/" + http::escape(name));
  if (found.is_null()) return found;
  Value::List offered;
  for (const auto& [id, one] : found["Services"].object()) offered.push_back(one);
  found.set("Services", std::move(offered));
  return found;
}

Value mesh_roots(const TemplateWorld& world) {
  Value::List roots =
      world.watches.require(from_consul(world, "caRoots", "/v1/agent/connect/ca/roots"))["Roots"].list();
  for (Value& root : roots) root.set("RootCertPEM", Value(root["RootCert"]));
  return roots;
}

Value mesh_certificate(const TemplateWorld& world, const Call& call) {
  return world.watches.require(from_consul(world, fmt::format("caLeaf({})", call.text(0)),
                                           "/v1/agent/connect/ca/leaf/" + http::escape(call.text(0))));
}

}  // namespace

void add_service_functions(const TemplateWorld& world, tmpl::Functions& functions) {
  functions["nomadService"] = [&world](const Call& call) { return nomad_service(world, call); };
  functions["nomadServices"] = [&world](const Call&) { return nomad_services(world); };
  functions["service"] = [&world](const Call& call) { return service(world, call, "service"); };
  functions["connect"] = [&world](const Call& call) { return service(world, call, "connect"); };
  functions["caRoots"] = [&world](const Call&) { return mesh_roots(world); };
  functions["caLeaf"] = [&world](const Call& call) { return mesh_certificate(world, call); };
  functions["services"] = [&world](const Call& call) { return services(world, call); };
  functions["node"] = [&world](const Call& call) { return node(world, call); };
  functions["nodes"] = [&world](const Call& call) { return from_catalog(world, call, "nodes", "nodes"); };
  functions["datacenters"] = [&world](const Call&) {
    return from_catalog(world, {}, "datacenters", "datacenters");
  };
}

}  // namespace orch::client
