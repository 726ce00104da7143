#include "cmd/server/topics.hpp"

#include <algorithm>
#include <functional>

#include "lib/model/mesh/sidecars.hpp"
#include "lib/state/state.hpp"

namespace orch::server::topic {
namespace {

void list_job(const Job& job, std::vector<Topic>& topics) {
  topics.push_back(of(job.key()));
  if (!job.parent_id.empty()) topics.push_back(of(JobKey{job.ns, job.parent_id}));
}

void list_callees(const Job& job, const TaskGroup& group, std::vector<Topic>& topics) {
  for (const Service& service : group.services) {
    const SidecarProxy* proxy = proxy_of(service);
    if (proxy == nullptr) continue;
    for (const Upstream& upstream : proxy->upstreams)
      topics.push_back(callers(destination_of(upstream, job)));
    if (proxy->transparent_proxy) topics.push_back(callers({job.ns, "*"}));
  }
}

void list_job_change(const Change& change, std::vector<Topic>& topics) {
  list_job(change.subject<Job>(), topics);
  for (const Job* job : {change.old_as<Job>(), change.new_as<Job>()}) {
    if (job == nullptr) continue;
    for (const TaskGroup& group : job->groups) list_callees(*job, group, topics);
  }
}

void list_document(const Change& change, std::vector<Topic>& topics) {
  const auto& subject = change.subject<Document>();
  topics.push_back(of(subject.collection));
  topics.push_back(of(subject.key));
  if (subject.collection != CsiVolume::collection) return;
  for (const Document* document : {change.old_as<Document>(), change.new_as<Document>()}) {
    if (document == nullptr) continue;
    for (const CsiAttachment& attachment : unpack<CsiVolume>(document->packed).attachments)
      topics.insert(topics.end(), {csi_steps(attachment.node_id), csi_steps(attachment.controller_node)});
  }
}

void list_alloc(const Change& change, Index index, std::vector<Topic>& topics) {
  const auto& alloc = change.subject<Allocation>();
  topics.insert(topics.end(), {of(alloc.id), of(alloc.node_id)});
  list_job(*alloc.job, topics);
  const auto is_plugin = [](const Task& task) { return static_cast<bool>(task.csi_plugin); };
  if (!alloc.group().volumes.empty() || std::ranges::any_of(alloc.group().tasks, is_plugin))
    topics.push_back(users_of_volumes());
  if (!change.after || alloc.assignment_index == index) topics.push_back(assignments(alloc.node_id));
  for (const Allocation* state : {change.old_as<Allocation>(), change.new_as<Allocation>()}) {
    if (state == nullptr) continue;
    for (const ServiceRegistration& entry : services_offered(*state))
      topics.insert(topics.end(), {services(), service(alloc.job->ns, entry.name)});
  }
  for (const Service& service : alloc.group().services) {
    if (service.connect)
      topics.insert(topics.end(),
                    {endpoints({alloc.job->ns, service.name}), endpoints({alloc.job->ns, "*"})});
  }
  if (alloc.client_terminal()) list_callees(*alloc.job, alloc.group(), topics);
}

}  // namespace

Topic of(RecordKind kind) {
  return static_cast<Topic>(kind == RecordKind::retired_job ? RecordKind::job : kind);
}
Topic of(Id id) { return std::hash<Id>()(id); }
Topic of(const JobKey& key) { return of(key.ns) * 31 + of(key.id); }
Topic of(std::string_view collection) { return std::hash<std::string_view>()(collection); }
Topic assignments(Id node_id) { return ~of(node_id); }
Topic services() { return of("services"); }
Topic service(std::string_view ns, std::string_view name) { return of(ns) * 37 + of(name); }
Topic csi_steps(Id node_id) { return of(node_id) + 1; }
Topic users_of_volumes() { return of("users of volumes"); }
Topic endpoints(const MeshName& service) { return ~of(service.str()); }
Topic callers(const MeshName& service) { return of(service.str()); }

void list(const Change& change, Index index, std::vector<Topic>& topics) {
  topics.push_back(of(change.kind));
  switch (change.kind) {
    case RecordKind::document: return list_document(change, topics);
    case RecordKind::node:
      if (!change.after) topics.push_back(assignments(change.subject<Node>().id));
      return topics.push_back(of(change.subject<Node>().id));
    case RecordKind::job:
    case RecordKind::retired_job: return list_job_change(change, topics);
    case RecordKind::alloc: return list_alloc(change, index, topics);
    case RecordKind::eval:
      topics.push_back(of(change.subject<Evaluation>().id));
      return topics.push_back(of(change.subject<Evaluation>().job_key()));
    case RecordKind::deployment:
      topics.push_back(of(change.subject<Deployment>().id));
      return topics.push_back(of(change.subject<Deployment>().job_key()));
  }
}

}  // namespace orch::server::topic
