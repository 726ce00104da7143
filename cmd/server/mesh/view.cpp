#include "cmd/server/mesh/view.hpp"

#include <algorithm>
#include <utility>

#include "cmd/server/mesh/authority.hpp"
#include "cmd/server/mesh/intentions.hpp"
#include "cmd/server/operations/services.hpp"
#include "lib/http/url.hpp"
#include "lib/model/mesh/sidecars.hpp"

namespace orch::server {
namespace {

bool is_healthy(const ServiceRegistration& entry) {
  return gets_traffic(entry) && (!entry.failing || entry.only_warns);
}

// Its proxy or native task, and every main task that has not ended.
bool has_tasks_running(const Allocation& alloc, const AllocReport& report, const Service& service) {
  return std::ranges::all_of(alloc.group().tasks, [&](const Task& task) {
    const auto state = report.task_states.find(task.name);
    const TaskPhase phase = state == report.task_states.end() ? TaskPhase::pending : state->second.state;
    if (mesh_service_of(alloc.group(), task) == &service) return phase == TaskPhase::running;
    return task.lifecycle || phase != TaskPhase::pending;
  });
}

// Empty unless it takes calls for that service.
std::string endpoint_of(const Allocation& alloc, const std::string& name) {
  const Service* service = find_mesh_service(alloc.group(), name);
  if (service == nullptr || alloc.client != ClientStatus::running) return {};
  const AllocReport report = alloc.report.get();
  const auto entry = std::ranges::find(report.services, name, &ServiceRegistration::name);
  if (entry == report.services.end() || !is_healthy(*entry)) return {};
  if (!has_tasks_running(alloc, report, *service)) return {};
  if (service->connect->native) return http::HostPort{entry->address, static_cast<int>(entry->port)}.str();
  const auto port = std::ranges::find(alloc.grant->ports, sidecar_port_label(*service), &PortGrant::label);
  if (port == alloc.grant->ports.end()) return {};
  // On a node that has only loopback, as under -dev, a caller would dial its own.
  if ((port->host_ip.starts_with("127.") || port->host_ip == "::1") && report.network)
    return http::HostPort{report.network->address, port->to > 0 ? port->to : port->value}.str();
  return http::HostPort{port->host_ip, port->value}.str();
}

rpc::MeshDestination look_up_destination(const State& state, const MeshName& caller, const MeshName& service,
                                         const std::string& datacenter = {}) {
  rpc::MeshDestination destination{service};
  const std::vector<CallRule> rules = stated_rules(state, service);
  if (const CallRule* rule = rule_for(rules, caller)) {
    if (!rule->allows) destination.refusal = rule->reason;
  } else if (service.ns != caller.ns) {
    destination.refusal = explain_lack_of_rule(caller, service);
  }
  // Where another namespace's services run is none of its business.
  const auto offering = state.services().find({service.ns, service.name});
  if (!destination.refusal.empty() || offering == state.services().end()) return destination;
  for (const Id id : offering->second) {
    const NodePtr node = state.node(state.alloc(id)->node_id);
    if (!datacenter.empty() && (!node || node->datacenter != datacenter)) continue;
    if (std::string endpoint = endpoint_of(*state.alloc(id), service.name); !endpoint.empty())
      destination.endpoints.push_back(std::move(endpoint));
  }
  return destination;
}

}  // namespace

rpc::MeshView view_of_mesh(const State& state, const Job& job, const Service& service) {
  const MeshName own{job.ns, service.name};
  rpc::MeshView view{mesh_roots(state)};
  const SidecarProxy* proxy = proxy_of(service);
  if (proxy == nullptr) return view;
  view.callers = call_rules(state, own);
  for (const Upstream& upstream : proxy->upstreams)
    view.destinations.push_back(
        look_up_destination(state, own, destination_of(upstream, job), upstream.datacenter));
  if (!proxy->transparent_proxy) return view;
  for (auto next = state.services().lower_bound({job.ns, ""});
       next != state.services().end() && next->first.first == job.ns; ++next) {
    const std::string& name = next->first.second;
    const auto is_member = [&](Id id) {
      return find_mesh_service(state.alloc(id)->group(), name) != nullptr;
    };
    if (std::ranges::any_of(next->second, is_member))
      view.destinations.push_back(look_up_destination(state, own, {job.ns, name}));
  }
  return view;
}

std::vector<Topic> topics_of_view(const Job& job, const Service& service) {
  std::vector<Topic> topics = {topic::of(MeshAuthority::collection)};
  const SidecarProxy* proxy = proxy_of(service);
  if (proxy == nullptr) return topics;
  topics.insert(topics.end(), {topic::of(Intention::collection), topic::callers({job.ns, service.name}),
                               topic::callers({job.ns, "*"})});
  for (const Upstream& upstream : proxy->upstreams)
    topics.push_back(topic::endpoints(destination_of(upstream, job)));
  if (proxy->transparent_proxy) topics.push_back(topic::endpoints({job.ns, "*"}));
  return topics;
}

}  // namespace orch::server
