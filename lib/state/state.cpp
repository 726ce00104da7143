#include "lib/state/state.hpp"

#include <algorithm>

#include "lib/base/error.hpp"
#include "lib/reflect/record.hpp"
#include "lib/state/record_types.hpp"

namespace orch {
namespace {

// Revisions of one change-set are told apart in the low bits, so none is ever used twice.
constexpr int revision_bits = 20;

template <typename Map>
auto record_in(const Map& slots, Id id) {
  const auto found = slots.find(id);
  return found == slots.end() ? nullptr : found->second.record;
}

}  // namespace

State::State() {
  fill_defaults(cluster_.default_config);
  changed_at_.fill(index_);
}

State::~State() = default;

NodePtr State::node(Id id) const { return record_in(nodes_, id); }
EvalPtr State::eval(Id id) const { return record_in(evals_, id); }
DeploymentPtr State::deployment(Id id) const { return record_in(deployments_, id); }

JobPtr State::job(const JobKey& key) const {
  const JobEntry* entry = cluster_.find_job(key);
  return entry == nullptr ? nullptr : entry->job;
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
  if (node->status == NodeStatus::ready) cluster_.capacity.add(*node);
  if (const NodePtr old = swap_in(RecordKind::node, nodes_[node->id], node)) {
    if (old->status == NodeStatus::ready) cluster_.capacity.add(*old, -1);
    cluster_.volumes.add(*old, -1);
  } else {
    entry.position = static_cast<std::uint32_t>(cluster_.node_list.size());
    entry.allocs_changed_at = entry.assigned_at = entry.collected_at = next_index();
    cluster_.node_list.push_back(&entry);
    cluster_.rooms.emplace_back();
    cluster_.node_by_id[node->id] = &entry;
  }
  entry.node = node;
  cluster_.volumes.add(*node, 1);
  entry.generation = ++cluster_.node_generation;
  cluster_.rooms[entry.position] = entry.room();
}

void State::erase_node(Id id) {
  NodeEntry& entry = cluster_.nodes.at(id);
  NodeEntry& last = cluster_.nodes.at(cluster_.node_list.back()->node->id);
  cluster_.node_list[last.position = entry.position] = &last;
  last.generation = ++cluster_.node_generation;
  cluster_.rooms[last.position] = last.room();
  cluster_.node_list.pop_back();
  cluster_.rooms.pop_back();
  cluster_.node_by_id.erase(id);
  if (entry.node->status == NodeStatus::ready) cluster_.capacity.add(*entry.node, -1);
  cluster_.volumes.add(*entry.node, -1);
  swap_in(RecordKind::node, nodes_.at(id), nullptr);
  nodes_.erase(id);
  auto removed = cluster_.nodes.extract(id);
  if (!entry.allocs.empty()) departed_.insert(std::move(removed));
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

void State::swap_version(Revision& slot, JobPtr job, bool retired) {
  swap_in(retired ? RecordKind::retired_job : RecordKind::job, slot, std::move(job));
  if (restoring_row_ == 0) changes_.back().was_retired = slot.retired;
  slot.retired = retired;
}

void State::install(const JobPtr& job, bool retired) {
  Revision& revision = revisions_[job->revision];
  swap_version(revision, job, retired);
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
  changed_at_[static_cast<std::size_t>(RecordKind::job)] = next_index();
  swap_version(slot, slot.users > 0 ? slot.record : nullptr, true);
  if (slot.users == 0) revisions_.erase(revision);
}

void State::release(std::uint64_t revision) {
  Revision& slot = revisions_.at(revision);
  if (--slot.users == 0 && slot.retired && !is_replaying_) retire(revision);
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
  if (eval->status == EvalStatus::blocked) {
    cluster_.blocked_evals[eval->id] = eval;
  } else {
    cluster_.blocked_evals.erase(eval->id);
  }
}

void State::erase_eval(Id id) {
  const JobKey key = swap_in(RecordKind::eval, evals_.at(id), nullptr)->job_key();
  evals_.erase(id);
  JobEntry& job = touch_job(key);
  job.evals.erase(id);
  job.open_evals.erase(id);
  cluster_.blocked_evals.erase(id);
  drop_job_if_empty(key);
}

DeploymentPtr State::put(Deployment deployment) {
  stamp(deployment, this->deployment(deployment.id).get());
  DeploymentPtr record = std::make_shared<Deployment>(std::move(deployment));
  install(record);
  return record;
}

// Rows are numbered in order of creation, so they keep a job's deployments oldest first.
void State::install(const DeploymentPtr& deployment) {
  std::vector<DeploymentPtr>& list = touch_job(deployment->job_key()).deployments;
  if (const DeploymentPtr old = swap_in(RecordKind::deployment, deployments_[deployment->id], deployment)) {
    std::replace(list.begin(), list.end(), old, deployment);
  } else {
    const auto row_of = [&](const DeploymentPtr& one) { return deployments_.at(one->id).row; };
    list.insert(std::ranges::upper_bound(list, row_of(deployment), {}, row_of), deployment);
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
  const Index created = cluster_.config().create_index;
  config.create_index = created != 0 ? created : next_index();
  config.modify_index = next_index();
  save("config", config);
}

void State::install(const std::shared_ptr<const Document>& document) {
  mirror(document->collection, document->key, &document->packed);
  Collection& collection = collections_[document->collection];
  collection.changed_at = next_index();
  swap_in(RecordKind::document, collection.documents[document->key], document);
}

void State::mirror(std::string_view collection, std::string_view key, const std::string* packed) {
  const auto update = [&]<typename T>(NameMap<T>& records) {
    if (collection != T::collection) return;
    const auto index = [&](int step) {
      if constexpr (std::same_as<T, CsiVolume> || std::same_as<T, DynamicHostVolume>) {
        if (const T* record = cluster_.find<T>(key)) cluster_.volumes.add(*record, step);
      }
    };
    index(-1);
    if (packed != nullptr) {
      records.insert_or_assign(std::string(key), unpack<T>(*packed));
    } else {
      records.erase(std::string(key));
    }
    index(1);
  };
  std::apply([&](auto&... each) { (update(each), ...); }, cluster_.records);
}

void State::erase_document(std::string_view collection, std::string_view key) {
  if (find_document(collection, key) == nullptr) return;
  Collection& holder = collections_.find(collection)->second;
  const auto found = holder.documents.find(key);
  mirror(collection, key, nullptr);
  swap_in(RecordKind::document, found->second, nullptr);
  holder.documents.erase(found);
  holder.changed_at = next_index();
}

const NameMap<State::Slot<Document>>& State::collection(std::string_view name) const {
  static const NameMap<Slot<Document>> none;
  const auto found = collections_.find(name);
  return found == collections_.end() ? none : found->second.documents;
}

const Document* State::find_document(std::string_view collection, std::string_view key) const {
  const NameMap<Slot<Document>>& all = this->collection(collection);
  const auto found = all.find(key);
  return found == all.end() ? nullptr : found->second.record.get();
}

std::vector<const Document*> State::documents(std::string_view collection, std::string_view key_prefix,
                                              std::size_t limit) const {
  std::vector<const Document*> found;
  const NameMap<Slot<Document>>& all = this->collection(collection);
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
  return {index_, std::exchange(changes_, {}), std::exchange(output_ends_, {})};
}

void State::restore(std::uint64_t row, RecordKind kind, std::string_view data) {
  restoring_row_ = row;
  last_row_ = std::max(last_row_, row);
  take_in(kind, data);
}

void State::restore(std::uint64_t row, const std::shared_ptr<Allocation>& alloc) {
  restoring_row_ = row;
  last_row_ = std::max(last_row_, row);
  install(with_job(alloc));
}

void State::take_in(RecordKind kind, std::string_view data) {
  with_record_type(kind, [&]<typename T>(std::type_identity<T>) {
    if constexpr (std::same_as<T, Allocation>) {
      install(with_job(alloc_unpacker_.unpack(data)));
    } else if constexpr (std::same_as<T, Job>) {
      install(std::make_shared<const Job>(unpack<Job>(data)), kind == RecordKind::retired_job);
    } else {
      install(std::make_shared<const T>(unpack<T>(data)));
    }
  });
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
