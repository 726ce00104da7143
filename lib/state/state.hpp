#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "lib/model/cluster.hpp"
#include "lib/reflect/packing.hpp"
#include "lib/state/alloc_unpacker.hpp"
#include "lib/state/change.hpp"
#include "lib/state/id_map.hpp"

namespace orch {

// Everything that a server knows, in memory. Each write stamps the record's indexes and times, keeps
// all that is derived from it in step, and notes the change for `seal`. Not thread-safe.
class State {
 public:
  template <typename T>
  struct Slot {
    std::shared_ptr<const T> record;
    std::uint64_t row = 0;
  };
  struct AllocSlot : Slot<Allocation> {
    std::uint32_t in_node = 0;
    std::uint32_t in_job = 0;
    std::uint32_t in_creation = 0;
  };
  // A service's namespace and name.
  using ServiceKey = std::pair<std::string, std::string>;

  State();
  // The cluster's node list points into itself.
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  const Cluster& cluster() const { return cluster_; }
  // That of the last sealed change-set. An empty state is at 1, so that a blocking query can wait on it.
  Index index() const { return index_; }
  // What writes are being stamped with.
  Index next_index() const { return index_ + 1; }
  Index changed_at(RecordKind kind) const { return changed_at_[static_cast<std::size_t>(kind)]; }
  Time now() const { return now_; }
  void set_now(Time now) { now_ = now; }

  // Each of these is null if there is none.
  NodePtr node(Id id) const;
  JobPtr job(const JobKey& key) const;
  AllocPtr alloc(Id id) const;
  EvalPtr eval(Id id) const;
  DeploymentPtr deployment(Id id) const;

  // Makes reading and replacing these few allocations quick, among so many that none is in the cache.
  void prefetch_allocs(std::span<const Id> ids) const;
  // Those of an erased node too.
  std::span<const AllocPtr> allocs_on(Id node_id) const;
  const IdMap<AllocSlot>& allocs() const { return allocs_; }
  // By `create_index`, and within that in no particular order.
  const std::map<Index, std::vector<AllocPtr>>& allocs_by_creation() const { return allocs_by_creation_; }
  const std::map<Id, Slot<Evaluation>>& evals() const { return evals_; }
  const std::map<Id, Slot<Deployment>>& deployments() const { return deployments_; }
  // The allocations that offer each service now.
  const std::map<ServiceKey, std::set<Id>>& services() const { return services_; }
  Index services_changed_at() const { return services_changed_at_; }

  NodePtr put(Node node);
  // Its allocations stay: they are the record of what has been done.
  void erase_node(Id id);

  // Adds a new version, and numbers it. The job must have had its defaults applied.
  JobPtr add_version(Job job, std::size_t versions_kept = 6);
  // Changes what is noted about a version, such as `stable`, without making a new one.
  void amend_version(Job job);
  // Its allocations, evaluations and deployments stay until they are erased.
  void purge_job(const JobKey& key);

  // Its job's version must be here.
  AllocPtr put(std::shared_ptr<Allocation> alloc);
  AllocPtr put(Allocation alloc) { return put(new_allocation(std::move(alloc))); }
  void put(std::span<std::shared_ptr<Allocation>> allocs);
  void erase_alloc(Id id);
  // They leave with this turn's change-set, and are no part of the state.
  void pass_to_history(Id alloc, NameMap<OutputEnd> ends) { output_ends_[alloc] = std::move(ends); }
  EvalPtr put(Evaluation eval);
  void erase_eval(Id id);
  DeploymentPtr put(Deployment deployment);
  void erase_deployment(Id id);
  void put(SchedulerConfig config);
  // For as long as none is stored.
  void assume(SchedulerConfig config) { cluster_.default_config = std::move(config); }

  // Documents. T is a record with `static constexpr std::string_view collection`.
  template <typename T>
  std::optional<T> get(std::string_view key) const {
    const Document* found = find_document(T::collection, key);
    return found == nullptr ? std::nullopt : std::optional<T>(unpack<T>(found->packed));
  }
  // In key order.
  template <typename T>
  std::vector<T> list(std::string_view key_prefix = {}) const {
    std::vector<T> found;
    for (const Document* document : documents(T::collection, key_prefix))
      found.push_back(unpack<T>(document->packed));
    return found;
  }
  template <typename T>
  void save(std::string key, const T& record) {
    install(
        std::make_shared<const Document>(Document{std::string(T::collection), std::move(key), pack(record)}));
  }
  std::vector<const Document*> documents(std::string_view collection, std::string_view key_prefix,
                                         std::size_t limit = SIZE_MAX) const;
  const NameMap<Slot<Document>>& collection(std::string_view name) const;
  void erase_document(std::string_view collection, std::string_view key);
  Index changed_at(std::string_view collection) const;

  const std::vector<Change>& unsealed() const { return changes_; }
  // If `change` throws, what it wrote is undone. Pointers into the cluster may then be stale.
  void atomically(const std::function<void()>& change);
  // Undoes all unsealed changes but the first `kept`.
  void roll_back(std::size_t kept = 0);
  // Ends a turn. The index moves only if something changed.
  ChangeSet seal();

  // Takes in stored rows, which must come by kind in RecordKind's order. Then call `restored`.
  void restore(std::uint64_t row, RecordKind kind, std::string_view data);
  // The same for an allocation that has been unpacked already.
  void restore(std::uint64_t row, const std::shared_ptr<Allocation>& alloc);
  void restored(Index index);
  // The index at which it was loaded. What changed before that is not known.
  Index restored_at() const { return restored_at_; }

  // Every record, as if all had just been made.
  ChangeSet dump() const;
  // Repeats another server's changes, after which this state can only be read and replayed on.
  // `erased` is what the rows that the batch erases held.
  ChangeSet replay(const Batch& batch, std::span<const Row> erased);

 private:
  struct Revision : Slot<Job> {
    bool retired = false;
    std::int64_t users = 0;
  };
  struct Collection {
    NameMap<Slot<Document>> documents;
    Index changed_at = 0;
  };

  // Puts a record in a slot, or empties it, and notes the change. Returns what was there.
  template <typename T>
  std::shared_ptr<const T> swap_in(RecordKind kind, Slot<T>& slot,
                                   std::type_identity_t<std::shared_ptr<const T>> record);
  void swap_version(Revision& slot, JobPtr job, bool retired);
  template <typename T>
  void stamp(T& record, const T* old) const;
  NodeEntry& home_of(const Allocation& alloc);
  JobEntry& touch_job(const JobKey& key);
  void drop_job_if_empty(const JobKey& key);

  void install(const NodePtr& node);
  void install(const JobPtr& job, bool retired);
  void install(const AllocPtr& alloc);
  void install(const EvalPtr& eval);
  void install(const DeploymentPtr& deployment);
  void install(const std::shared_ptr<const Document>& document);
  void uninstall(const Node& node) { erase_node(node.id); }
  void uninstall(const Job& version);
  void uninstall(const Allocation& alloc) { erase_alloc(alloc.id); }
  void uninstall(const Evaluation& eval) { erase_eval(eval.id); }
  void uninstall(const Deployment& deployment) { erase_deployment(deployment.id); }
  void uninstall(const Document& document) { erase_document(document.collection, document.key); }
  // Keeps the scheduler's copy of a document in step. `packed` is null for one that is erased.
  void mirror(std::string_view collection, std::string_view key, const std::string* packed);

  void take_in(RecordKind kind, std::string_view data);
  AllocPtr with_job(const std::shared_ptr<Allocation>& alloc) const;
  void undo(const Change& change);
  void unlist(const Job& version);

  void retire(std::uint64_t revision);
  void release(std::uint64_t revision);
  void move_in_job(JobEntry& job, AllocSlot& slot, std::size_t position);
  void join_done_work(JobEntry& job, AllocSlot& slot);
  void leave_done_work(JobEntry& job, AllocSlot& slot);
  void account(const Allocation& alloc, NodeEntry& node, JobEntry& job, int step);
  const Document* find_document(std::string_view collection, std::string_view key) const;

  Cluster cluster_;
  std::unordered_map<Id, Slot<Node>> nodes_;
  // Erased nodes that still have allocations.
  std::map<Id, NodeEntry> departed_;
  std::unordered_map<std::uint64_t, Revision> revisions_;
  IdMap<AllocSlot> allocs_;
  std::map<Index, std::vector<AllocPtr>> allocs_by_creation_;
  std::map<Id, Slot<Evaluation>> evals_;
  std::map<Id, Slot<Deployment>> deployments_;
  NameMap<Collection> collections_;
  std::map<ServiceKey, std::set<Id>> services_;

  AllocUnpacker alloc_unpacker_;
  Index index_ = 1;
  std::array<Index, 7> changed_at_{};
  Index services_changed_at_ = 1;
  Index restored_at_ = 1;
  Time now_;
  std::uint64_t last_row_ = 0;
  std::uint64_t restoring_row_ = 0;
  // Each change then comes by itself, so none may set off another.
  bool is_replaying_ = false;
  std::vector<Change> changes_;
  std::map<Id, NameMap<OutputEnd>> output_ends_;
};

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

// Those in its report, for as long as they are on offer.
std::vector<ServiceRegistration> services_offered(const Allocation& alloc);

}  // namespace orch
