#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cmd/server/controllers/children.hpp"
#include "lib/base/log.hpp"
#include "lib/state/summary.hpp"
#include "test/sim/busy_queue.hpp"
#include "test/sim/simulation.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using Catch::Contains;
using scheduler::Context;
using scheduler::Plan;

namespace {

constexpr std::uint64_t seeds = 600;

// The first violation that any seed finds: with a sabotage, of those that have launches, and else of the
// rest. One fault can break several invariants, so `kind` may name the one that is to be shown to work.
std::string first_violation(const server::ScheduleFunction& schedule, const sim::Sabotage& sabotage = {},
                            std::string_view kind = {}) {
  log::set_level(log::Level::error);
  // The search for a fault that is known to be there ends when it is found.
  for (std::uint64_t seed = 1; seed <= (kind.empty() ? seeds : 10 * seeds); ++seed) {
    if (static_cast<bool>(sabotage) != sim::has_launches(seed)) continue;
    const auto violation = sim::simulate(seed, schedule, false, sabotage);
    if (violation && violation->find(kind) != std::string::npos)
      return *violation + "; `./dev sim 1 " + std::to_string(seed) + "` repeats it";
  }
  return "none";
}

// A scheduler that sees the cluster as `distort` leaves a copy of it.
server::ScheduleFunction seeing(const std::function<void(Cluster&, const JobEntry&)>& distort) {
  return [distort](const Cluster& cluster, const JobEntry& entry, const Evaluation& eval, Context& context) {
    Cluster copy{.nodes = cluster.nodes,
                 .records = cluster.records,
                 .held = cluster.held,
                 .lasting = cluster.lasting,
                 .capacity = cluster.capacity,
                 .default_config = cluster.default_config};
    for (const auto& [key, hold] : cluster.all<Hold>()) {
      if (const JobEntry* holder = cluster.find_job(hold.job_key())) copy.jobs[holder->key] = *holder;
    }
    for (auto& [id, node] : copy.nodes) {
      node.position = static_cast<std::uint32_t>(copy.node_list.size());
      copy.node_list.push_back(&node);
      copy.node_by_id[id] = &node;
    }
    distort(copy, entry);
    for (const NodeEntry* node : copy.node_list) copy.rooms.push_back(node->room());
    context.cache = nullptr;
    return scheduler::schedule(copy, entry, eval, context);
  };
}

std::string misled_by(const std::function<void(NodeEntry&, const JobEntry&)>& distort,
                      std::string_view kind = {}) {
  return first_violation(seeing([&](Cluster& cluster, const JobEntry& entry) {
                           for (auto& [id, node] : cluster.nodes) distort(node, entry);
                         }),
                         {}, kind);
}

std::string first_violation_when_busy(const server::ScheduleFunction& schedule) {
  log::set_level(log::Level::error);
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    if (const auto violation = sim::simulate_busy_queue(seed, schedule))
      return *violation + "; `./dev sim 1 " + std::to_string(seed) + "` repeats it";
  }
  return "none";
}

// With a scheduler that sees the job as `distort` leaves a copy of it.
std::string misreading(const std::function<void(TaskGroup&)>& distort, std::string_view kind = {}) {
  return first_violation(
      [&](const Cluster& cluster, const JobEntry& entry, const Evaluation& eval, Context& context) {
        if (!entry.job || entry.job->is_system()) return scheduler::schedule(cluster, entry, eval, context);
        Job job = *entry.job;
        for (TaskGroup& group : job.groups) distort(group);
        JobEntry copy = entry;
        copy.job = std::make_shared<const Job>(std::move(job));
        context.cache = nullptr;
        Plan plan = scheduler::schedule(cluster, copy, eval, context);
        for (const std::shared_ptr<Allocation>& alloc : plan.allocs) {
          if (alloc->job == copy.job) alloc->job = entry.job;
        }
        return plan;
      },
      {}, kind);
}

std::string sabotaged_by(const sim::Sabotage& sabotage) {
  return first_violation(scheduler::schedule, sabotage);
}

// With a server that loses what it has stored in that collection.
std::string forgetting(const char* collection) {
  return sabotaged_by([&](server::Turn& turn) {
    for (const Document* document : turn.state.documents(collection, "", 1))
      turn.state.erase_document(collection, std::string(document->key));
  });
}

// With a controller that now and then sees a parent as `distort` leaves a copy of it.
std::string controlled_by(Time (*controller)(server::Turn&, const JobEntry&), const std::string& parent,
                          const std::function<void(Job&)>& distort) {
  return sabotaged_by([&](server::Turn& turn) {
    const JobPtr stored = turn.state.job({"default", parent});
    if (!stored) return;
    Job job = *stored;
    distort(job);
    controller(turn, {.key = job.key(), .job = std::make_shared<const Job>(job)});
  });
}

// With a server that does that to the last of the dispatched jobs.
std::string mishandling(const std::function<void(server::Turn&, const JobEntry&)>& mishandle) {
  return sabotaged_by([&](server::Turn& turn) {
    const std::vector<const JobEntry*> children = children_of(turn.cluster(), {"default", "queue"});
    if (!children.empty()) mishandle(turn, *children.back());
  });
}

void make_ineligible(NodeEntry& entry) {
  Node node = *entry.node;
  node.eligibility = Eligibility::ineligible;
  entry.node = std::make_shared<const Node>(std::move(node));
}

}  // namespace

TEST_CASE("the cluster keeps its invariants under random events") {
  CHECK(first_violation(scheduler::schedule) == "none");
}

TEST_CASE(
    "children are launched once, kept within their limits and counted rightly, through random outages") {
  CHECK(sabotaged_by([](server::Turn&) {}) == "none");
}

TEST_CASE("an allocation that is stopped while its node is cut off does not linger") {
  CHECK(sim::simulate(537, scheduler::schedule).value_or("none") == "none");
}

TEST_CASE("it catches a system job that gives up on a node whose driver came late") {
  std::set<std::pair<Id, Index>> given_up;
  CHECK_THAT(misled_by(
                 [&](NodeEntry& entry, const JobEntry& job) {
                   if (!job.job || job.job->type != "system") return;
                   const std::pair pair(entry.node->id, job.job->create_index);
                   if (!entry.node->drivers.at("raw_exec").healthy) given_up.insert(pair);
                   if (given_up.contains(pair)) make_ineligible(entry);
                 },
                 "would fit"),
             Contains("would fit"));
}

TEST_CASE("it catches a system job that stays away from a node that was once drained") {
  CHECK_THAT(misled_by(
                 [](NodeEntry& entry, const JobEntry& job) {
                   if (job.job && job.job->type == "system" && entry.node->last_drain) make_ineligible(entry);
                 },
                 "would fit"),
             Contains("would fit"));
}

TEST_CASE("it catches resources that are released before their holder is dead") {
  CHECK_THAT(misled_by([](NodeEntry& entry, const JobEntry& job) {
               for (const AllocPtr& alloc : entry.allocs) {
                 if (alloc->terminal() && !alloc->client_terminal() && alloc->job->key() != job.key) {
                   entry.ledger.release(*alloc->grant);
                 }
               }
               std::erase_if(entry.allocs, [](const AllocPtr& alloc) { return alloc->terminal(); });
             }),
             Contains("by what runs"));
}

TEST_CASE("it catches a ledger that forgets cores") {
  CHECK_THAT(misled_by([](NodeEntry& entry, const JobEntry&) {
               entry.ledger = {};
               for (const AllocPtr& alloc : entry.allocs) {
                 Grant grant = *alloc->grant;
                 for (TaskGrant& task : grant.tasks) task.cores.clear();
                 if (!alloc->client_terminal()) entry.ledger.hold(grant);
               }
             }),
             Contains("core") && Contains("held twice"));
}

TEST_CASE("no job that can fit waits for ever in a cluster that is always full") {
  CHECK(first_violation_when_busy(scheduler::schedule) == "none");
}

TEST_CASE("it catches small jobs that take the room which is held for a large one") {
  CHECK_THAT(first_violation_when_busy(seeing([](Cluster& cluster, const JobEntry&) {
               std::get<NameMap<Hold>>(cluster.records).clear();
             })),
             Contains("is starved"));
}

TEST_CASE("it catches a quota that is passed") {
  CHECK_THAT(first_violation(seeing([](Cluster& cluster, const JobEntry&) { cluster.held.clear(); })),
             Contains("quota team is passed"));
}

TEST_CASE("it catches a device that is granted twice") {
  CHECK_THAT(misled_by([](NodeEntry& entry, const JobEntry&) {
               entry.ledger = {};
               for (const AllocPtr& alloc : entry.allocs) {
                 Grant grant = *alloc->grant;
                 for (TaskGrant& task : grant.tasks) task.devices.clear();
                 if (!alloc->client_terminal()) entry.ledger.hold(grant);
               }
             }),
             Contains("is granted twice"));
}

TEST_CASE("it catches a gang that is partly placed") {
  CHECK_THAT(misreading([](TaskGroup& group) { group.gang = false; }), Contains("is partly placed"));
}

TEST_CASE("it catches a drain that goes past migrate.max_parallel") {
  CHECK_THAT(misreading(
                 [](TaskGroup& group) {
                   if (group.migrate) group.migrate->max_parallel = 100;
                 },
                 "past migrate.max_parallel"),
             Contains("past migrate.max_parallel"));
}

TEST_CASE("it catches an update that goes past max_parallel") {
  CHECK_THAT(misreading([](TaskGroup& group) {
               if (group.update && group.update->max_parallel > 0) ++group.update->max_parallel;
             }),
             Contains("replaced past max_parallel"));
}

TEST_CASE("it catches a pipeline that runs out of order") {
  CHECK_THAT(misreading([](TaskGroup& group) { group.after.clear(); }),
             Contains("before group first was done"));
}

TEST_CASE("it catches a launch that is made twice") {
  CHECK_THAT(forgetting("launch"), Contains("second child for its time"));
}

TEST_CASE("it catches a launch that is left out") {
  CHECK_THAT(controlled_by(server::launch_when_due, "periodic",
                           [](Job& job) { job.periodic->prohibit_overlap = true; }),
             Contains("missed a launch"));
}

TEST_CASE("it catches a launch that ignores prohibit_overlap") {
  CHECK_THAT(controlled_by(server::launch_when_due, "periodic",
                           [](Job& job) { job.periodic->prohibit_overlap = false; }),
             Contains("overlaps another child"));
}

TEST_CASE("it catches a queue that goes past max_concurrent") {
  CHECK_THAT(controlled_by(server::start_queued_children, "queue",
                           [](Job& job) { job.parameterized->max_concurrent *= 2; }),
             Contains("past its parent's max_concurrent"));
}

TEST_CASE("it catches a child that jumps its queue") {
  CHECK_THAT(mishandling([](server::Turn& turn, const JobEntry& child) {
               const auto waits = [](const JobEntry* other) { return other->evals.empty(); };
               const std::vector<const JobEntry*> all = children_of(turn.cluster(), {"default", "queue"});
               const auto is_ahead = [&](const JobEntry* other) {
                 return waits(other) && other->job->revision < child.job->revision;
               };
               if (waits(&child) && std::ranges::any_of(all, is_ahead))
                 turn.evaluate(*child.job, Trigger::job_register);
             }),
             Contains("overtook"));
}

TEST_CASE("it catches a child that is dropped from its queue") {
  CHECK_THAT(forgetting("queued-child"), Contains("is not scheduled") || Contains("overtook"));
}

TEST_CASE("it catches an idempotency token that is honoured twice") {
  CHECK_THAT(mishandling([](server::Turn& turn, const JobEntry& child) {
               if (child.job->dispatch_idempotency_token.empty()) return;
               Job twin = *child.job;
               twin.id += "-again";
               turn.state.add_version(std::move(twin));
             }),
             Contains("has the idempotency token of"));
}

TEST_CASE("it catches a parent that does not count a child") {
  CHECK_THAT(mishandling([](server::Turn& turn, const JobEntry& child) {
               if (job_status(child) != "dead") return;
               Job orphan = *child.job;
               orphan.parent_id.clear();
               turn.state.amend_version(std::move(orphan));
             }),
             Contains("differ from its children"));
}
