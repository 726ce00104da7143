#include "test/sim/invariants.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "lib/model/alloc/gang.hpp"
#include "lib/state/summary.hpp"
#include "test/sim/sharing.hpp"

namespace orch::sim {
namespace {

std::string describe(const Allocation& alloc) {
  return fmt::format("{}/{} ({})", alloc.job->ns, alloc.name(), alloc.id.short_str());
}

template <typename Wanted>
std::vector<AllocPtr> select(const std::vector<AllocPtr>& allocs, Wanted wanted) {
  std::vector<AllocPtr> found;
  std::ranges::copy_if(allocs, std::back_inserter(found),
                       [&](const AllocPtr& alloc) { return wanted(*alloc); });
  return found;
}

bool same_group(const Allocation& left, const Allocation& right) {
  return left.job->create_index == right.job->create_index && left.group().name == right.group().name;
}

void check_holdings(const Node& node, const std::vector<AllocPtr>& allocs, std::string_view which) {
  Grant total;
  std::set<std::uint16_t> ports;
  std::set<std::uint16_t> cores;
  for (const AllocPtr& alloc : allocs) {
    total.cpu += alloc->grant->cpu;
    total.memory_mb += alloc->grant->memory_mb;
    for (const PortGrant& port : alloc->grant->ports) {
      if (!ports.insert(port.value).second)
        violated("port {} is held twice on {} by {}", port.value, node.name, which);
    }
    for (const TaskGrant& task : alloc->grant->tasks) {
      for (std::uint16_t core : task.cores) {
        if (!cores.insert(core).second) violated("core {} is held twice on {} by {}", core, node.name, which);
      }
    }
  }
  check_devices(node, allocs, which);
  if (total.cpu > node.resources.cpu.mhz || total.memory_mb > node.resources.memory.mb) {
    violated("{} is over-committed by {}: {} MHz, {} MB", node.name, which, total.cpu, total.memory_mb);
  }
}

void check_node(const World& world, const NodeEntry& entry) {
  const Node& node = *entry.node;
  check_holdings(node, select(entry.allocs, [](const Allocation& alloc) { return !alloc.terminal(); }),
                 "what is meant to run");
  check_holdings(node, world.machines().at(node.id).running(), "what runs");
  std::int64_t memory_mb = 0;
  for (const AllocPtr& alloc : entry.allocs)
    memory_mb += alloc->client_terminal() ? 0 : alloc->grant->memory_mb;
  if (memory_mb != entry.ledger.held().memory_mb)
    violated("the ledger of {} differs from a recount", node.name);
  std::map<std::int64_t, std::int64_t> priorities;
  for (const AllocPtr& alloc : entry.allocs) {
    if (!alloc->client_terminal()) ++priorities[alloc->terminal() ? 0 : alloc->job->priority];
  }
  if (priorities != entry.priorities) violated("the priorities on {} differ from a recount", node.name);
  if (world.cluster().rooms.at(entry.position) != entry.room())
    violated("the room of {} is out of date", node.name);
}

void check_done_work(const JobEntry& entry) {
  using Key = std::tuple<std::uint64_t, std::uint32_t, std::uint32_t>;
  std::multiset<Key> of_allocs;
  for (const AllocPtr& alloc : std::span(entry.allocs).first(entry.done_allocs)) {
    if (!alloc->succeeded()) violated("{} counts as done", describe(*alloc));
    of_allocs.emplace(alloc->job_revision, alloc->group_position, alloc->index);
  }
  std::multiset<Key> of_work;
  for (const DoneWork& work : entry.done_work) {
    for (const auto& [first, end] : work.indexes.runs()) {
      for (std::uint32_t index = first; index < end; ++index)
        of_work.emplace(work.example->job_revision, work.example->group_position, index);
    }
  }
  if (of_allocs != of_work) violated("the done work of {} differs from a recount", entry.key.id);
}

void check_summary(const Cluster& cluster, const JobEntry& entry) {
  check_done_work(entry);
  for (const auto& [name, shown] : summarize(cluster, entry).groups) {
    std::map<ClientStatus, std::int64_t> count;
    for (const AllocPtr& alloc : entry.allocs) {
      if (alloc->job->create_index == entry.job->create_index && alloc->group().name == name)
        ++count[alloc->client];
    }
    using enum ClientStatus;
    if (std::tie(shown.starting, shown.running, shown.unknown, shown.complete, shown.failed, shown.lost) !=
        std::tie(count[pending], count[running], count[unknown], count[complete], count[failed],
                 count[lost])) {
      violated("the summary of {} differs from a recount", entry.key.id);
    }
  }
}

bool is_done(const JobEntry& entry, const Job& job, const TaskGroup& group) {
  std::set<std::uint32_t> indexes;
  for (const AllocPtr& alloc : entry.allocs) {
    if (alloc->job_revision == job.revision && alloc->group().name == group.name &&
        alloc->client == ClientStatus::complete && alloc->desired == DesiredStatus::run) {
      indexes.insert(alloc->index);
    }
  }
  return std::ssize(indexes) >= group.count;
}

bool has_distinct_hosts(const TaskGroup& group) {
  return std::ranges::count(group.constraints, "distinct_hosts", &Constraint::operand) > 0;
}

void check_placement(const World& world, const JobEntry& entry, const Allocation& alloc) {
  const TaskGroup& group = alloc.group();
  const Node& node = *world.state().node(alloc.node_id);
  if (!node.takes_work()) violated("{} was placed on {}, which takes no work", describe(alloc), node.name);
  for (const std::string& earlier : group.after) {
    if (!is_done(entry, *alloc.job, *alloc.job->find_group(earlier))) {
      violated("{} started before group {} was done", describe(alloc), earlier);
    }
  }
  const auto peers = select(
      entry.allocs, [&](const Allocation& other) { return same_group(alloc, other) && !other.terminal(); });
  if (group.max_concurrent > 0 && !alloc.previous_alloc && std::ssize(peers) > group.max_concurrent) {
    violated("{} went past max_concurrent", describe(alloc));
  }
  const auto is_neighbour = [&](const AllocPtr& other) {
    // A newer version that has dropped the constraint may join it later in the same plan.
    const bool is_unbound = !alloc.job->is_system() && other->create_index == alloc.create_index &&
                            other->job->version > alloc.job->version && !has_distinct_hosts(other->group());
    return other->node_id == alloc.node_id && !other->next_alloc && !is_unbound;
  };
  if ((has_distinct_hosts(group) || alloc.job->is_system()) &&
      std::ranges::count_if(peers, is_neighbour) > 1) {
    violated("{} shares {} with another of its group", describe(alloc), node.name);
  }
}

// A running allocation has just been stopped for an update.
void check_update_pace(const JobEntry& entry, const Allocation& stopped) {
  const DeploymentPtr deployment = entry.latest_deployment();
  if (!deployment || !deployment->active() || !deployment->groups.contains(stopped.group().name)) return;
  const auto unproven = select(entry.allocs, [&](const Allocation& alloc) {
    return alloc.deployment_id == deployment->id && same_group(alloc, stopped) && !alloc.terminal() &&
           !alloc.next_alloc && alloc.healthy() != true && alloc.previous_alloc;
  });
  if (std::ssize(unproven) > entry.job->find_group(stopped.group().name)->update->max_parallel) {
    violated("{} was replaced past max_parallel", describe(stopped));
  }
}

// An allocation has just been given a successor to move to.
void check_drain_pace(const JobEntry& entry, const Allocation& moved) {
  const TaskGroup& group = *entry.job->find_group(moved.group().name);
  const auto moving = select(entry.allocs, [&](const Allocation& alloc) {
    return same_group(alloc, moved) && alloc.transition.migrate && !alloc.terminal() && alloc.next_alloc;
  });
  if (std::ssize(moving) > group.migrate->max_parallel) {
    violated("{} was moved past migrate.max_parallel", describe(moved));
  }
}

}  // namespace

void Auditor::check_change(const World& world, const Allocation* before, const Allocation& after) {
  const JobEntry* entry = world.cluster().find_job(after.job->key());
  if (entry == nullptr || !entry->job || world.state().alloc(after.id).get() != &after) return;
  const Work work{after.job_revision, after.group().name, after.index,
                  after.job->is_system() ? after.node_id : Id{}};
  if (after.job->is_batch() && after.client == ClientStatus::complete &&
      after.desired == DesiredStatus::run) {
    if (!after.job->is_system() || world.state().node(after.node_id)) finished_.insert(work);
  }
  // A gang that ends early gives up the work of its members that had completed.
  if (in_gang(after) && before != nullptr && before->succeeded() && !after.succeeded()) finished_.erase(work);
  if (before == nullptr) {
    if (finished_.contains(work)) violated("{} does finished work again", describe(after));
    return check_placement(world, *entry, after);
  }
  if (before->terminal() || !after.job->is_service() || entry->job->find_group(after.group().name) == nullptr)
    return;
  if (after.desired_description == "alloc is being updated due to job update")
    check_update_pace(*entry, after);
  if (after.transition.migrate && !after.terminal() && after.next_alloc && !before->next_alloc) {
    check_drain_pace(*entry, after);
  }
}

void Auditor::check(const World& world, const ChangeSet& changes) {
  std::set<JobKey> jobs;
  for (const Change& change : changes.changes) {
    // A node that has been purged comes back as a new one, on which no sysbatch job has run.
    if (change.kind == RecordKind::node && !change.after) {
      std::erase_if(finished_,
                    [&](const Work& work) { return std::get<Id>(work) == change.subject<Node>().id; });
    }
    if (change.kind != RecordKind::alloc) continue;
    jobs.insert(change.subject<Allocation>().job->key());
    if (change.after) check_change(world, change.old_as<Allocation>(), change.subject<Allocation>());
  }
  if (jobs.empty()) return;
  check_sharing(world, changes);
  for (const NodeEntry* node : world.cluster().node_list) check_node(world, *node);
  for (const JobKey& key : jobs) {
    const JobEntry* entry = world.cluster().find_job(key);
    if (entry != nullptr && entry->job) check_summary(world.cluster(), *entry);
  }
}

}  // namespace orch::sim
