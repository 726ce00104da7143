#include "cmd/agent/telemetry/events.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "cmd/agent/http/listing.hpp"
#include "cmd/agent/routes/volumes/csi_views.hpp"
#include "cmd/server/acl/acl.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "cmd/server/operations/services.hpp"
#include "cmd/server/server.hpp"
#include "lib/api/alloc_views.hpp"
#include "lib/state/summary.hpp"

namespace orch::agent {
namespace {

using Events = std::vector<Event>;

auto plainly(View record) {
  return [record](JsonWriter& out, server::Server&) { write_json(out, record); };
}

// Each row once, from what it was before the set to what it is after.
std::vector<Change> net_changes(const ChangeSet& set) {
  std::vector<Change> net;
  std::unordered_map<std::uint64_t, std::size_t> positions;
  for (const Change& change : set.changes) {
    if (change.kind == RecordKind::retired_job) continue;
    const auto [position, is_new] = positions.try_emplace(change.row, net.size());
    if (is_new) net.push_back(change);
    net[position->second].after = change.after;
  }
  return net;
}

Event job_event(const Job& job, bool is_purged) {
  const auto write = [&job](JsonWriter& out, server::Server& server) {
    Job shown = job;
    server.read([&](const State& state) {
      const JobEntry* entry = state.cluster().find_job(job.key());
      shown.status = entry != nullptr && entry->job ? job_status(*entry) : "dead";
      return state.index();
    });
    write_json(out, shown);
  };
  return {"Job", is_purged || job.stop ? "JobDeregistered" : "JobRegistered", job.id, job.ns, {}, write};
}

// A version is also retired to make room for a newer one, and erased when its last allocation lets go.
void add_purges(const ChangeSet& set, Events& events) {
  std::map<JobKey, const Job*> newest;
  std::set<JobKey> resubmitted;
  std::set<std::uint64_t> released;
  for (const Change& change : set.changes) {
    if (change.kind == RecordKind::job && !change.before) resubmitted.insert(change.subject<Job>().key());
    if (change.kind == RecordKind::alloc && change.before)
      released.insert(change.old_as<Allocation>()->job_revision);
  }
  for (const Change& change : set.changes) {
    if (change.kind != RecordKind::retired_job) continue;
    const Job& job = change.subject<Job>();
    if (resubmitted.contains(job.key()) || (!change.after && released.contains(job.revision))) continue;
    const Job*& known = newest[job.key()];
    if (known == nullptr || known->revision < job.revision) known = &job;
  }
  for (const auto& [key, job] : newest) events.push_back(job_event(*job, true));
}

std::string_view type_of_node_change(const Node* before, const Node* after) {
  if (after == nullptr) return "NodeDeregistration";
  if (before == nullptr || before->status != after->status) return "NodeRegistration";
  if (pack(before->drain) != pack(after->drain)) return "NodeDrain";
  return before->eligibility != after->eligibility ? "NodeEligibility" : "NodeRegistration";
}

std::string_view type_of_deployment_change(const Deployment* before, const Deployment& after) {
  if (before == nullptr) return "PlanResult";
  for (const auto& [name, group] : after.groups) {
    const auto old = before->groups.find(name);
    if (old == before->groups.end()) continue;
    if (group.promoted != old->second.promoted) return "DeploymentPromotion";
    const bool health_changed =
        group.healthy != old->second.healthy || group.unhealthy != old->second.unhealthy;
    if (health_changed && before->status == after.status) return "DeploymentAllocHealth";
  }
  return "DeploymentStatusUpdate";
}

// Events follow /v1/service/NAME, since proxies route by both.
std::vector<ServiceRegistration> services_of(const Allocation* alloc) {
  if (alloc == nullptr) return {};
  std::vector<ServiceRegistration> listed = services_offered(*alloc);
  std::erase_if(listed, [](const ServiceRegistration& service) { return !server::gets_traffic(service); });
  return listed;
}

Event service_event(std::string_view type, const Allocation& alloc, const ServiceRegistration& service) {
  const auto write = [&alloc, service](JsonWriter& out, server::Server& server) {
    NodePtr node;
    server.read([&](const State& state) {
      node = state.node(alloc.node_id);
      return state.index();
    });
    write_service(out, alloc, service, node ? node->datacenter : "");
  };
  return {"Service", type, service.id, alloc.job->ns, {alloc.job->id, service.name}, write};
}

void add_services(const Allocation* before, const Allocation* after, Events& events) {
  const std::vector<ServiceRegistration> old = services_of(before);
  const std::vector<ServiceRegistration> offered = services_of(after);
  for (const ServiceRegistration& service : old) {
    if (std::ranges::count(offered, service.id, &ServiceRegistration::id) == 0)
      events.push_back(service_event("ServiceDeregistration", *before, service));
  }
  for (const ServiceRegistration& service : offered) {
    const auto was = std::ranges::find(old, service.id, &ServiceRegistration::id);
    if (was == old.end() || pack(*was) != pack(service))
      events.push_back(service_event("ServiceRegistration", *after, service));
  }
}

void add_alloc(const Allocation* before, const Allocation* after, Events& events) {
  add_services(before, after, events);
  if (after == nullptr) return;
  const std::string_view type = before == nullptr                   ? "PlanResult"
                                : before->desired != after->desired ? "AllocationUpdateDesiredStatus"
                                                                    : "AllocationUpdated";
  const auto write = [after](JsonWriter& out, server::Server&) {
    api::AllocView view = api::view_of(*after);
    view.job.reset();
    write_json(out, view);
  };
  events.push_back({"Allocation",
                    type,
                    after->id.str(),
                    after->job->ns,
                    {after->job->id, after->deployment_id.str()},
                    write});
}

template <typename T>
void add_document(const Change& change, std::string_view topic, std::string_view upserted,
                  std::string_view deleted, Events& events) {
  const auto& document = change.subject<Document>();
  if (document.collection != T::collection) return;
  const auto write = [&document](JsonWriter& out, server::Server&) {
    write_json(out, unpack<T>(document.packed));
  };
  events.push_back({topic, change.after ? upserted : deleted, document.key, "", {}, write});
}

void add_host_volume(const Change& change, Events& events) {
  if (change.subject<Document>().collection != DynamicHostVolume::collection) return;
  const auto volume = unpack<DynamicHostVolume>(change.subject<Document>().packed);
  events.push_back({"HostVolume",
                    change.after ? "HostVolumeRegistered" : "HostVolumeDeleted",
                    volume.key(),
                    volume.ns,
                    {volume.key(), volume.name, volume.plugin_id},
                    [volume](JsonWriter& out, server::Server&) { write_json(out, volume); }});
}

void add_csi_volume(const Change& change, Events& events) {
  if (change.subject<Document>().collection != CsiVolume::collection) return;
  const auto volume = unpack<CsiVolume>(change.subject<Document>().packed);
  const auto holdings = [](const CsiVolume& each) { return pack(each.claims) + pack(each.attachments); };
  std::string_view type = change.after ? "CSIVolumeRegistered" : "CSIVolumeDeregistered";
  if (change.before && holdings(unpack<CsiVolume>(change.old_as<Document>()->packed)) != holdings(volume))
    type = "CSIVolumeClaim";
  const auto write = [volume](JsonWriter& out, server::Server& server) {
    Value view;
    server.read([&](const State& state) {
      view = csi_volume_view(state, volume);
      return state.index();
    });
    out.value(view);
  };
  events.push_back(
      {"CSIVolume", type, volume.id, volume.ns, {volume.id, volume.name, volume.plugin_id}, write});
}

// A plugin changes with the nodes that run it.
void add_csi_plugins(const Node* before, const Node* after, Events& events) {
  NameMap<std::array<std::string, 2>> forms;
  for (const Node* node : {before, after}) {
    if (node == nullptr) continue;
    for (const NameMap<CsiInfo>* parts : {&node->csi_controllers, &node->csi_nodes}) {
      for (const auto& [id, info] : *parts)
        forms[id][node == after ? 1 : 0] += pack(node->status) + pack(info);
    }
  }
  for (const auto& [id, form] : forms) {
    if (form[0] == form[1]) continue;
    const auto write = [id = id](JsonWriter& out, server::Server& server) {
      Value view;
      server.read([&](const State& state) {
        view = csi_plugin_view(state, id, [](std::string_view) { return false; });
        if (view.is_null()) view = csi_plugin_stub(state.cluster(), id);
        return state.index();
      });
      out.value(view);
    };
    events.push_back({"CSIPlugin", "NodeRegistration", id, "", {id}, write});
  }
}

void add_change(const Change& change, Events& events) {
  switch (change.kind) {
    case RecordKind::document:
      add_host_volume(change, events);
      add_csi_volume(change, events);
      add_document<server::AclPolicy>(change, "ACLPolicy", "ACLPolicyUpserted", "ACLPolicyDeleted", events);
      add_document<server::AclRole>(change, "ACLRole", "ACLRoleUpserted", "ACLRoleDeleted", events);
      add_document<server::AclToken>(change, "ACLToken", "ACLTokenUpserted", "ACLTokenDeleted", events);
      return add_document<NodePool>(change, "NodePool", "NodePoolUpserted", "NodePoolDeleted", events);
    case RecordKind::node: {
      add_csi_plugins(change.old_as<Node>(), change.new_as<Node>(), events);
      const auto& node = change.subject<Node>();
      const std::string_view type = type_of_node_change(change.old_as<Node>(), change.new_as<Node>());
      return events.push_back({"Node", type, node.id.str(), "", {}, plainly(node)});
    }
    case RecordKind::job:
      if (!change.before) events.push_back(job_event(change.subject<Job>(), false));
      return;
    case RecordKind::retired_job: return;
    case RecordKind::alloc:
      return add_alloc(change.old_as<Allocation>(), change.new_as<Allocation>(), events);
    case RecordKind::eval:
      if (const auto* eval = change.new_as<Evaluation>()) {
        events.push_back({"Evaluation",
                          "EvaluationUpdated",
                          eval->id.str(),
                          eval->ns,
                          {eval->job_id, eval->deployment_id.str()},
                          plainly(*eval)});
      }
      return;
    case RecordKind::deployment:
      if (const auto* rollout = change.new_as<Deployment>()) {
        const std::string_view type = type_of_deployment_change(change.old_as<Deployment>(), *rollout);
        events.push_back(
            {"Deployment", type, rollout->id.str(), rollout->ns, {rollout->job_id}, plainly(*rollout)});
      }
      return;
  }
}

}  // namespace

std::vector<Event> events_of(const ChangeSet& set) {
  Events events;
  add_purges(set, events);
  for (const Change& change : net_changes(set)) {
    if (change.before || change.after) add_change(change, events);
  }
  return events;
}

}  // namespace orch::agent
