#include "lib/state/state.hpp"

#include <algorithm>

#include "lib/base/error.hpp"
#include "lib/model/record.hpp"

namespace orch {
namespace {

// Revisions of one change-set are told apart in the low bits, so none is ever used twice.
constexpr int revision_bits = 20;

template <typename Map>
auto record_in(const Map& slots, Id id) {
  const auto found = slots.find(id);
  return found == slots.end() ? nullptr : found->second.record;
}

template <typename T>
void replace_with_last(std::vector<T>& items, std::size_t position) {
  items[position] = items.back();
  items.pop_back();
}

template <typename T>
void share_if_equal(Box<T>& own, const Box<T>& other) {
  if (pack(own) == pack(other)) own = other;
}

bool concerns_client(const Allocation& before, const Allocation& after) {
  const bool server_judged =
      after.client != before.client && (!after.report || after.report->status != after.client);
  return server_judged || before.desired != after.desired || before.job_revision != after.job_revision ||
         before.deployment_id != after.deployment_id || before.is_canary() != after.is_canary() ||
         before.next_alloc != after.next_alloc || changes(before.transition, after.transition) != 0;
}

GroupCount& count_for(JobEntry& entry, const Allocation& alloc) {
  for (GroupCount& count : entry.counts) {
    if (count.job_create_index == alloc.job->create_index && count.group == alloc.group().name) return count;
  }
  return entry.counts.emplace_back(GroupCount{alloc.job->create_index, alloc.group().name});
}

}  // namespace

bool offers_services(const Allocation& alloc) {
  return alloc.report && !alloc.report->services.empty() && !alloc.client_terminal() &&
         alloc.client != ClientStatus::unknown;
}

State::State() {
  fill_defaults(cluster_.config);
  changed_at_.fill(index_);
}

State::~State() = default;

NodePtr State::node(Id id) const { return record_in(nodes_, id); }
EvalPtr State::eval(Id id) const { return record_in(evals_, id); }
DeploymentPtr State::deployment(Id id) const { return record_in(deployments_, id); }

AllocPtr State::alloc(Id id) const {
  const AllocSlot* slot = allocs_.find(id);
  return slot == nullptr ? nullptr : slot->record;
}

std::span<const AllocPtr> State::allocs_on(Id node_id) const {
  for (const std::map<Id, NodeEntry>* nodes : {&cluster_.nodes, &departed_}) {
    if (const auto found = nodes->find(node_id); found != nodes->end()) return found->second.allocs;
  }
  return {};
}

JobPtr State::job(const JobKey& key) const {
  const JobEntry* entry = cluster_.find_job(key);
  return entry == nullptr ? nullptr : entry->job;
}

template <typename T>
std::shared_ptr<const T> State::swap_in(RecordKind kind, Slot<T>& slot,
                                        std::type_identity_t<std::shared_ptr<const T>> record) {
  if (restoring_row_ != 0) {
    slot.row = restoring_row_;
  } else {
    if (slot.row == 0) slot.row = ++last_row_;
    changes_.push_back({kind, slot.row, slot.record, record});
    changed_at_[static_cast<std::size_t>(kind)] = next_index();
  }
  return std::exchange(slot.record, std::move(record));
}

template <typename T>
void State::stamp(T& record, const T* old) const {
  record.create_index = old != nullptr ? old->create_index : next_index();
  record.modify_index = next_index();
  if constexpr (requires { record.create_time; }) {
    record.create_time = old != nullptr ? old->create_time : now_;
    record.modify_time = now_;
  }
}

JobEntry& State::touch_job(const JobKey& key) {
  const auto [found, is_new] = cluster_.jobs.try_emplace(key);
  if (is_new) found->second.key = key;
  found->second.changed_at = next_index();
  return found->second;
}

void State::drop_job_if_empty(const JobKey& key) {
  const JobEntry& entry = cluster_.jobs.at(key);
  if (!entry.job && entry.allocs.empty() && entry.evals.empty() && entry.deployments.empty())
    cluster_.jobs.erase(key);
}

NodePtr State::put(Node node) {
  stamp(node, this->node(node.id).get());
  node.draining = static_cast<bool>(node.drain);
  for (NodeEvent& event : node.events) {
    if (event.create_index == 0) event.create_index = next_index();
  }
  NodePtr record = std::make_shared<Node>(std::move(node));
  install(record);
  return record;
}

void State::install(const NodePtr& node) {
  cluster_.nodes.insert(departed_.extract(node->id));
  NodeEntry& entry = cluster_.nodes[node->id];
  if (!swap_in(RecordKind::node, nodes_[node->id], node)) {
    entry.position = static_cast<std::uint32_t>(cluster_.node_list.size());
    entry.allocs_changed_at = entry.assigned_at = entry.collected_at = next_index();
    cluster_.node_list.push_back(&entry);
    cluster_.node_by_id[node->id] = &entry;
  }
  entry.node = node;
  ++cluster_.node_generation;
}

void State::erase_node(Id id) {
  NodeEntry& entry = cluster_.nodes.at(id);
  NodeEntry& last = cluster_.nodes.at(cluster_.node_list.back()->node->id);
  cluster_.node_list[last.position = entry.position] = &last;
  cluster_.node_list.pop_back();
  cluster_.node_by_id.erase(id);
  swap_in(RecordKind::node, nodes_.at(id), nullptr);
  nodes_.erase(id);
  auto removed = cluster_.nodes.extract(id);
  if (!entry.allocs.empty()) departed_.insert(std::move(removed));
  ++cluster_.node_generation;
}

NodeEntry& State::home_of(const Allocation& alloc) {
  const auto found = cluster_.node_by_id.find(alloc.node_id);
  return found != cluster_.node_by_id.end() ? *found->second : departed_[alloc.node_id];
}

JobPtr State::add_version(Job job, std::size_t versions_kept) {
  const JobPtr current = this->job(job.key());
  stamp(job, current.get());
  job.version = current ? current->version + 1 : 0;
  job.job_modify_index = next_index();
  job.submit_time = now_;
  job.revision = (next_index() << revision_bits) + changes_.size();
  JobPtr record = std::make_shared<Job>(std::move(job));
  install(record, false);

  // The newest stable version stays, as a failed deployment reverts to it. So do tagged ones.
  std::size_t untagged = 0;
  bool stable_seen = false;
  std::erase_if(touch_job(record->key()).versions, [&](const JobPtr& version) {
    const bool is_fallback = version->stable && !std::exchange(stable_seen, true);
    if (version->version_tag || ++untagged <= versions_kept || is_fallback) return false;
    retire(version->revision);
    return true;
  });
  return record;
}

void State::amend_version(Job job) {
  job.modify_index = next_index();
  const bool retired = revisions_.at(job.revision).retired;
  install(std::make_shared<const Job>(std::move(job)), retired);
}

void State::install(const JobPtr& job, bool retired) {
  Revision& revision = revisions_[job->revision];
  revision.retired = retired;
  swap_in(retired ? RecordKind::retired_job : RecordKind::job, revision, job);
  if (retired) return;
  JobEntry& entry = touch_job(job->key());
  const auto place = std::find_if(entry.versions.begin(), entry.versions.end(),
                                  [&](const JobPtr& other) { return other->revision <= job->revision; });
  if (place != entry.versions.end() && (*place)->revision == job->revision) {
    *place = job;
  } else {
    entry.versions.insert(place, job);
  }
  entry.job = entry.versions.front();
}

void State::purge_job(const JobKey& key) {
  JobEntry& entry = touch_job(key);
  for (const JobPtr& version : std::exchange(entry.versions, {})) retire(version->revision);
  entry.job = nullptr;
  drop_job_if_empty(key);
}

void State::retire(std::uint64_t revision) {
  Revision& slot = revisions_.at(revision);
  slot.retired = true;
  changed_at_[static_cast<std::size_t>(RecordKind::job)] = next_index();
  swap_in(RecordKind::retired_job, slot, slot.users > 0 ? slot.record : nullptr);
  if (slot.users == 0) revisions_.erase(revision);
}

void State::release(std::uint64_t revision) {
  Revision& slot = revisions_.at(revision);
  if (--slot.users == 0 && slot.retired && !is_replica_) retire(revision);
}

AllocPtr State::put(std::shared_ptr<Allocation> alloc) {
  const AllocPtr old = this->alloc(alloc->id);
  if (!alloc->grant || !revisions_.contains(alloc->job_revision) || (old && old->node_id != alloc->node_id)) {
    fail(Fault::internal, "allocation {} lacks its resources or its job, or changes its node",
         alloc->id.str());
  }
  stamp(*alloc, old.get());
  alloc->assignment_index = !old || concerns_client(*old, *alloc) ? next_index() : old->assignment_index;
  AllocPtr record = std::move(alloc);
  install(record);
  return record;
}

void State::install(const AllocPtr& alloc) {
  NodeEntry& node = home_of(*alloc);
  JobEntry& job = touch_job(alloc->job->key());
  AllocSlot& slot = allocs_[alloc->id];
  ++revisions_.at(alloc->job_revision).users;
  if (const AllocPtr old = swap_in(RecordKind::alloc, slot, alloc)) {
    account(*old, node, job, -1);
    release(old->job_revision);
    node.allocs[slot.in_node] = job.allocs[slot.in_job] = alloc;
    node.assignment_indexes[slot.in_node] = alloc->assignment_index;
  } else {
    slot.in_node = static_cast<std::uint32_t>(node.allocs.size());
    slot.in_job = static_cast<std::uint32_t>(job.allocs.size());
    node.allocs.push_back(alloc);
    node.assignment_indexes.push_back(alloc->assignment_index);
    job.allocs.push_back(alloc);
  }
  account(*alloc, node, job, 1);
  node.assigned_at = std::max(node.assigned_at, alloc->assignment_index);
}

void State::erase_alloc(Id id) {
  AllocSlot& slot = allocs_[id];
  const AllocPtr alloc = swap_in(RecordKind::alloc, slot, nullptr);
  NodeEntry& node = home_of(*alloc);
  JobEntry& job = touch_job(alloc->job->key());
  account(*alloc, node, job, -1);
  std::erase_if(job.counts,
                [](const GroupCount& count) { return count.by_status == GroupCount().by_status; });
  node.assigned_at = node.collected_at = next_index();

  allocs_[node.allocs.back()->id].in_node = slot.in_node;
  replace_with_last(node.allocs, slot.in_node);
  replace_with_last(node.assignment_indexes, slot.in_node);
  allocs_[job.allocs.back()->id].in_job = slot.in_job;
  replace_with_last(job.allocs, slot.in_job);
  if (node.allocs.empty()) departed_.erase(alloc->node_id);
  allocs_.erase(id);
  release(alloc->job_revision);
  drop_job_if_empty(alloc->job->key());
}

void State::account(const Allocation& alloc, NodeEntry& node, JobEntry& job, int step) {
  node.allocs_changed_at = next_index();
  if (!alloc.client_terminal()) step > 0 ? node.ledger.hold(*alloc.grant) : node.ledger.release(*alloc.grant);
  GroupCount& count = count_for(job, alloc);
  count.by_status[static_cast<std::size_t>(alloc.client)] += step;
  if (!alloc.terminal()) count.live += step;

  if (!offers_services(alloc)) return;
  services_changed_at_ = next_index();
  for (const ServiceRegistration& service : alloc.report->services) {
    const ServiceKey key{alloc.job->ns, service.name};
    std::set<Id>& offering = services_[key];
    if (step > 0) {
      offering.insert(alloc.id);
    } else {
      offering.erase(alloc.id);
    }
    if (offering.empty()) services_.erase(key);
  }
}

EvalPtr State::put(Evaluation eval) {
  stamp(eval, this->eval(eval.id).get());
  EvalPtr record = std::make_shared<Evaluation>(std::move(eval));
  install(record);
  return record;
}

void State::install(const EvalPtr& eval) {
  swap_in(RecordKind::eval, evals_[eval->id], eval);
  JobEntry& job = touch_job(eval->job_key());
  job.evals[eval->id] = eval;
  if (eval->terminal()) {
    job.open_evals.erase(eval->id);
  } else {
    job.open_evals.insert(eval->id);
  }
}

void State::erase_eval(Id id) {
  const JobKey key = swap_in(RecordKind::eval, evals_.at(id), nullptr)->job_key();
  evals_.erase(id);
  JobEntry& job = touch_job(key);
  job.evals.erase(id);
  job.open_evals.erase(id);
  drop_job_if_empty(key);
}

DeploymentPtr State::put(Deployment deployment) {
  stamp(deployment, this->deployment(deployment.id).get());
  DeploymentPtr record = std::make_shared<Deployment>(std::move(deployment));
  install(record);
  return record;
}

// Rows are numbered in order of creation, so restoring them keeps a job's deployments oldest first.
void State::install(const DeploymentPtr& deployment) {
  std::vector<DeploymentPtr>& list = touch_job(deployment->job_key()).deployments;
  if (const DeploymentPtr old = swap_in(RecordKind::deployment, deployments_[deployment->id], deployment)) {
    std::replace(list.begin(), list.end(), old, deployment);
  } else {
    list.push_back(deployment);
  }
}

void State::erase_deployment(Id id) {
  const DeploymentPtr old = swap_in(RecordKind::deployment, deployments_.at(id), nullptr);
  deployments_.erase(id);
  std::erase(touch_job(old->job_key()).deployments, old);
  drop_job_if_empty(old->job_key());
}

void State::put(SchedulerConfig config) {
  fill_defaults(config);
  config.create_index = cluster_.config.create_index != 0 ? cluster_.config.create_index : next_index();
  config.modify_index = next_index();
  put_document({std::string(scheduler_collection), "config", pack(config)});
}

void State::put_document(Document document) {
  if (document.collection == scheduler_collection) cluster_.config = unpack<SchedulerConfig>(document.packed);
  Collection& collection = collections_[document.collection];
  collection.changed_at = next_index();
  Slot<Document>& slot = collection.documents[document.key];
  swap_in(RecordKind::document, slot, std::make_shared<Document>(std::move(document)));
}

void State::erase_document(std::string_view collection, std::string_view key) {
  if (find_document(collection, key) == nullptr) return;
  Collection& holder = collections_.find(collection)->second;
  const auto found = holder.documents.find(key);
  swap_in(RecordKind::document, found->second, nullptr);
  holder.documents.erase(found);
  holder.changed_at = next_index();
}

const Document* State::find_document(std::string_view collection, std::string_view key) const {
  const auto holder = collections_.find(collection);
  if (holder == collections_.end()) return nullptr;
  const auto found = holder->second.documents.find(key);
  return found == holder->second.documents.end() ? nullptr : found->second.record.get();
}

std::vector<const Document*> State::documents(std::string_view collection, std::string_view key_prefix,
                                              std::size_t limit) const {
  std::vector<const Document*> found;
  const auto holder = collections_.find(collection);
  if (holder == collections_.end()) return found;
  const NameMap<Slot<Document>>& all = holder->second.documents;
  for (auto next = all.lower_bound(key_prefix); next != all.end() && next->first.starts_with(key_prefix);
       ++next) {
    if (found.size() == limit) break;
    found.push_back(next->second.record.get());
  }
  return found;
}

Index State::changed_at(std::string_view collection) const {
  const auto holder = collections_.find(collection);
  return holder == collections_.end() ? restored_at_ : holder->second.changed_at;
}

ChangeSet State::seal() {
  if (!changes_.empty()) ++index_;
  return {index_, std::exchange(changes_, {})};
}

void State::restore(std::uint64_t row, RecordKind kind, std::string_view data) {
  restoring_row_ = row;
  last_row_ = std::max(last_row_, row);
  take_in(row, kind, data);
}

void State::take_in(std::uint64_t row, RecordKind kind, std::string_view data) {
  switch (kind) {
    case RecordKind::document: return put_document(unpack<Document>(data));
    case RecordKind::node: return install(std::make_shared<const Node>(unpack<Node>(data)));
    case RecordKind::job:
    case RecordKind::retired_job:
      return install(std::make_shared<const Job>(unpack<Job>(data)), kind != RecordKind::job);
    case RecordKind::eval: return install(std::make_shared<const Evaluation>(unpack<Evaluation>(data)));
    case RecordKind::deployment: return install(std::make_shared<const Deployment>(unpack<Deployment>(data)));
    case RecordKind::alloc: return install(unpack_alloc(data));
  }
  fail(Fault::unsupported, "row {} is of a kind that only a newer orch knows; upgrade this one", row);
}

AllocPtr State::unpack_alloc(std::string_view data) const {
  const auto alloc = std::make_shared<Allocation>();
  unpack(data, *alloc);
  if (!revisions_.contains(alloc->job_revision)) {
    fail(Fault::internal, "allocation {} refers to a job that is not stored", alloc->id.str());
  }
  alloc->job = revisions_.at(alloc->job_revision).record;
  // Those that were placed together shared these, which are half of an allocation's memory.
  if (const JobEntry* entry = cluster_.find_job(alloc->job->key()); entry && !entry->allocs.empty()) {
    share_if_equal(alloc->grant, entry->allocs.back()->grant);
    share_if_equal(alloc->metrics, entry->allocs.back()->metrics);
  }
  return alloc;
}

// Erasures leave no trace in storage, so anything may have changed as late as the last index.
void State::restored(Index index) {
  restoring_row_ = 0;
  index_ = restored_at_ = services_changed_at_ = std::max(index, index_);
  changed_at_.fill(index_);
  for (auto& [id, node] : cluster_.nodes)
    node.allocs_changed_at = node.assigned_at = node.collected_at = index_;
  for (auto& [key, job] : cluster_.jobs) job.changed_at = index_;
  for (auto& [name, collection] : collections_) collection.changed_at = index_;
}

}  // namespace orch
