#include <set>
#include <stdexcept>

#include "cmd/server/controllers/children.hpp"
#include "cmd/server/controllers/gc.hpp"
#include "cmd/server/operations/jobs.hpp"
#include "cmd/server/operations/nodes.hpp"
#include "cmd/server/operations/versions.hpp"
#include "lib/state/summary.hpp"
#include "test/server/rig.hpp"
#include "test/support/catch.hpp"

namespace orch::test {
namespace {

using server::Turn;

Job with_priority(Job job, std::int64_t priority) {
  job.priority = priority;
  return job;
}

std::vector<const JobEntry*> children(const CoreRig& rig, const std::string& parent) {
  return children_of(rig.state().cluster(), {"default", parent});
}

Job every_minute(bool prohibit_overlap) {
  Job job = job_of("cron", "batch");
  job.periodic = Periodic{.crons = {"* * * * *"}, .prohibit_overlap = prohibit_overlap};
  apply_defaults(job);
  return job;
}

TEST_CASE("waiting jobs get room by priority, and then in order of submission") {
  CoreRig rig;
  rig.add_node(100);
  for (const char* id : {"holder", "z-first", "a-second"}) rig.submit(job_of(id, "batch"));
  rig.submit(with_priority(job_of("urgent", "batch"), 55));
  if (GENERATE(false, true)) rig.restart();

  std::string running = "holder";
  for (const char* next : {"urgent", "z-first", "a-second"}) {
    REQUIRE(rig.live(next).empty());
    CHECK(summarize(rig.state().cluster(), rig.entry(next)).groups.at("g").queued == 1);
    rig.report(rig.live(running).at(0), ClientStatus::complete);
    REQUIRE(rig.live(next).size() == 1);
    CHECK(rig.entry(next).open_evals.empty());
    running = next;
  }
}

TEST_CASE("freed room tries one job of a long queue, not all of them") {
  int runs = 0;
  CoreRig rig([&](auto&&... arguments) { return ++runs, scheduler::schedule(arguments...); });
  rig.add_node(100);
  for (int number = 0; number < 50; ++number) rig.submit(job_of(std::to_string(number), "batch"));
  runs = 0;
  rig.report(rig.live("0").at(0), ClientStatus::complete);
  CHECK(rig.live("1").size() == 1);
  CHECK(runs <= 2);
}

TEST_CASE("a long search of the queue is spread over turns, and no newcomer gets ahead meanwhile") {
  int runs = 0;
  CoreRig rig([&](auto&&... arguments) { return ++runs, scheduler::schedule(arguments...); });
  rig.add_node(100);
  rig.submit(job_of("holder", "batch"));
  for (int number = 0; number < 1500; ++number) {
    Job too_large = with_priority(job_of(std::to_string(number), "batch"), 60);
    too_large.groups[0].tasks[0].resources->memory_mb = 101 + number;
    rig.submit(too_large);
  }
  rig.submit(job_of("last", "batch"));
  runs = 0;
  rig.write([&](Turn& turn) {
    const AllocPtr holder = rig.live("holder").at(0);
    record_report(turn, holder->node_id, {holder->id, ClientStatus::complete});
    submit_job(turn, job_of("newcomer", "batch"));
  });
  CHECK(rig.live("last").size() == 1);
  CHECK(rig.live("newcomer").empty());
  // Those two, and the few at which the search paused.
  CHECK(runs > 2);
  CHECK(runs < 10);
}

TEST_CASE("a waiting job is tried only for a node that meets its constraints") {
  int runs = 0;
  CoreRig rig([&](auto&&... arguments) { return ++runs, scheduler::schedule(arguments...); });
  const Id first = rig.add_node(100);
  const Id second = rig.add_node(100);
  rig.submit(job_of("holder", "batch", 2));
  Job picky = job_of("picky", "batch");
  picky.constraints = {{.attribute = "${meta.disk}", .value = "^ssd", .operand = "regexp"}};
  rig.submit(picky);
  runs = 0;
  for (const AllocPtr& alloc : rig.live("holder")) rig.report(alloc, ClientStatus::complete);
  CHECK(runs == 0);

  // The other takes its position.
  if (GENERATE(false, true)) rig.write([&](Turn& turn) { turn.state.erase_node(first); });
  rig.write([&](Turn& turn) {
    Node node = *turn.state.node(second);
    node.meta["disk"] = "ssd-1";
    turn.state.put(std::move(node));
  });
  CHECK(rig.live("picky").size() == 1);
}

TEST_CASE("a huge group counts what waits and what is done without going through either") {
  CoreRig rig;
  rig.add_node(300);
  rig.submit(job_of("sweep", "batch", 1'000'000));
  const auto live_indexes = [&] {
    std::set<std::uint32_t> indexes;
    for (const AllocPtr& alloc : rig.live("sweep")) indexes.insert(alloc->index);
    return indexes;
  };
  // The first stays behind.
  for (int ended = 0; ended < 20; ++ended) {
    const std::vector<AllocPtr> live = rig.live("sweep");
    rig.report(*std::ranges::max_element(live, {}, &Allocation::index), ClientStatus::complete);
    if (ended == 10) rig.restart();
  }
  CHECK(live_indexes() == std::set<std::uint32_t>{0, 1, 22});
  CHECK(summarize(rig.state().cluster(), rig.entry("sweep")).groups.at("g").queued == 1'000'000 - 23);
  CHECK(rig.entry("sweep").open_allocs().size() == 3);
}

TEST_CASE("a restart gives each allocation its own grant, which neighbours share again") {
  CoreRig rig;
  rig.add_node(10'000);
  Job larger = job_of("larger", "batch", 2);
  larger.groups[0].tasks[0].resources->memory_mb = 101;
  for (const Job& job : {job_of("first", "batch", 2), larger, job_of("last", "batch", 2)}) rig.submit(job);
  const auto packed_allocs = [&] {
    Strings packed;
    for (const auto& [id, slot] : rig.state().allocs()) packed.push_back(pack(*slot.record));
    return packed;
  };
  const Strings before = packed_allocs();
  rig.restart();
  CHECK(packed_allocs() == before);
  CHECK(rig.live("larger").at(0)->grant.get() == rig.live("larger").at(1)->grant.get());
}

TEST_CASE("a large job is stopped, and then collected, a part a turn") {
  std::size_t largest_plan = 0;
  CoreRig rig([&](auto&&... arguments) {
    scheduler::Plan plan = scheduler::schedule(arguments...);
    largest_plan = std::max(largest_plan, plan.allocs.size());
    return plan;
  });
  rig.add_node(300'000);
  Job job = job_of("large", "batch", 2500);
  job.groups[0].tasks[0].resources->cpu = 10;
  rig.submit(job);
  const std::vector<AllocPtr> allocs = rig.live("large");
  REQUIRE(allocs.size() == 2500);
  rig.write([](Turn& turn) { server::stop_job(turn, {"default", "large"}, {}); });
  CHECK(rig.live("large").empty());
  CHECK(largest_plan == 500);

  rig.write([&](Turn& turn) {
    for (const AllocPtr& alloc : allocs)
      server::record_report(turn, alloc->node_id, {alloc->id, ClientStatus::complete});
  });
  server::collect_everything([&](const server::Step& step) {
    rig.write([&](Turn& turn) {
      step(turn);
      CHECK(turn.state.unsealed().size() < 1100);
    });
  });
  CHECK(rig.state().cluster().jobs.empty());
  CHECK(rig.state().allocs_by_creation().empty());
}

TEST_CASE("a small job is placed while a huge one is still being placed") {
  CoreRig rig(scheduler::schedule, {.heartbeat_grace = 10'000h, .placements_a_turn = 10});
  rig.add_node(1'000'000);
  rig.write([](Turn& turn) {
    submit_job(turn, job_of("huge", "batch", 100));
    submit_job(turn, job_of("small", "batch"));
  });
  const Index small = rig.live("small").at(0)->create_index;
  const std::vector<AllocPtr> huge = rig.live("huge");
  REQUIRE(huge.size() == 100);
  CHECK(std::count_if(huge.begin(), huge.end(),
                      [&](const AllocPtr& alloc) { return alloc->create_index < small; }) <= 10);
}

TEST_CASE("an evaluation that throws is tried three times, fails with the cause, and holds up no other job") {
  int tries = 0;
  bool is_broken = true;
  CoreRig rig([&](const Cluster& cluster, const JobEntry& entry, const Evaluation& eval,
                  scheduler::Context& context) {
    if (entry.key.id == "odd" && is_broken) throw std::out_of_range("index " + std::to_string(++tries));
    return scheduler::schedule(cluster, entry, eval, context);
  });
  rig.add_node(1000);
  const Id first = rig.submit(job_of("odd", "batch")).eval->id;
  rig.submit(job_of("plain", "batch"));
  CHECK(rig.live("plain").size() == 1);

  rig.advance(30s);
  const EvalPtr failed = rig.state().eval(first);
  CHECK(tries == 3);
  CHECK(failed->status == EvalStatus::failed);
  CHECK(failed->status_description == "evaluation reached delivery limit (3): index 3");
  CHECK(rig.state().eval(failed->next_eval)->triggered_by == Trigger::failed_follow_up);

  is_broken = false;
  rig.restart();
  rig.advance(6min);
  CHECK(rig.live("odd").size() == 1);
}

TEST_CASE("a plan that cannot be applied whole places nothing") {
  bool is_broken = true;
  CoreRig rig([&](const Cluster& cluster, const JobEntry& entry, const Evaluation& eval,
                  scheduler::Context& context) {
    scheduler::Plan plan = scheduler::schedule(cluster, entry, eval, context);
    if (is_broken) plan.allocs.back()->grant = {};
    return plan;
  });
  rig.add_node(1000);
  rig.submit(job_of("web", "service", 3));
  CHECK(rig.entry("web").allocs.empty());
  CHECK(rig.entry("web").deployments.empty());

  is_broken = false;
  rig.advance(2s);
  CHECK(rig.live("web").size() == 3);
}

TEST_CASE("a node whose record breaks the scheduler is set aside, and the job runs elsewhere") {
  Id odd;
  CoreRig rig([&](const Cluster& cluster, const JobEntry& entry, const Evaluation& eval,
                  scheduler::Context& context) {
    if (cluster.find_node(odd)->node->takes_work()) throw scheduler::NodeFault(odd, "no topology");
    return scheduler::schedule(cluster, entry, eval, context);
  });
  odd = rig.add_node(1000);
  const Id plain = rig.add_node(1000);
  rig.submit(job_of("web", "service"));
  CHECK(rig.live("web").at(0)->node_id == plain);
  CHECK_THAT(rig.state().node(odd)->events.back().message,
             Catch::Contains("Set aside") && Catch::Contains("no topology"));

  rig.write([&](Turn& turn) { register_node(turn, node_with(odd, 2000), "secret"); });
  CHECK(rig.state().node(odd)->takes_work());
}

TEST_CASE("a silent node goes down after its TTL and grace, and its work moves") {
  CoreRig rig(scheduler::schedule, {});
  const Id silent = rig.add_node(1000);
  rig.submit(job_of("web", "service"));
  const AllocPtr first = rig.live("web").at(0);
  rig.advance(19s);
  const Id spare = rig.add_node(1000);
  CHECK(rig.state().node(silent)->status == NodeStatus::ready);
  rig.advance(2s);
  CHECK(rig.state().node(silent)->status == NodeStatus::down);
  CHECK(rig.state().alloc(first->id)->client == ClientStatus::lost);
  CHECK(rig.live("web").at(0)->node_id == spare);

  rig.report(first, ClientStatus::running);
  CHECK(rig.state().alloc(first->id)->client == ClientStatus::lost);
}

TEST_CASE("a server that stalled or restarted gives its nodes time to be heard") {
  CoreRig rig(scheduler::schedule, {});
  const Id id = rig.add_node(1000);
  rig.advance(GENERATE(0s, 16s));
  rig.now += 1h;
  if (GENERATE(false, true)) rig.restart();
  rig.advance(4s);
  CHECK(rig.heartbeats.renew(id, "secret", rig.now));
  CHECK_FALSE(rig.heartbeats.renew(id, "another's", rig.now));
  CHECK(rig.state().node(id)->status == NodeStatus::ready);
}

TEST_CASE("collecting garbage never makes finished work run again") {
  CoreRig rig;
  const Id node = rig.add_node(1000);
  rig.submit(job_of("work", "batch", 2));
  rig.report(rig.live("work").at(0), ClientStatus::complete);
  server::collect_everything([&](const server::Step& step) { rig.write(step); });
  rig.write([](Turn& turn) { evaluate_job(turn, {"default", "work"}, false); });
  CHECK(rig.live("work").size() == 1);

  rig.write([&](Turn& turn) { turn.state.erase_node(node); });
  rig.restart();
  rig.add_node(1000);
  CHECK(rig.live("work").size() == 1);
}

TEST_CASE("endless short jobs leave nothing behind") {
  CoreRig rig;
  rig.add_node(1000);
  for (int number = 0; number < 5; ++number) {
    rig.submit(job_of(std::to_string(number), number == 0 ? "service" : "batch"));
    const AllocPtr alloc = rig.live(std::to_string(number)).at(0);
    if (number < 2) rig.write([&](Turn& turn) { stop_job(turn, alloc->job->key(), {.purge = number == 1}); });
    rig.report(alloc, ClientStatus::complete);
  }
  rig.advance(3h);
  CHECK(rig.state().job({"default", "4"}));
  rig.advance(2h);
  rig.restart();
  CHECK(rig.state().cluster().jobs.empty());
  CHECK(rig.state().allocs().empty());
  CHECK(rig.state().evals().empty());
}

TEST_CASE("a version that has left the history lasts as long as an allocation runs it") {
  CoreRig rig;
  rig.add_node(1000);
  rig.submit(job_of("web", "service"));
  const AllocPtr alloc = rig.live("web").at(0);
  rig.write([](Turn& turn) { stop_job(turn, {"default", "web"}, {.purge = true}); });
  rig.submit(job_of("web", "batch"));
  rig.restart();
  CHECK(rig.state().alloc(alloc->id)->job->type == "service");
  CHECK(rig.entry("web").versions.size() == 1);
  CHECK(rig.entry("web").job->version == 0);
  CHECK(summarize(rig.state().cluster(), rig.entry("web")).groups.at("g").starting == 1);
}

TEST_CASE("history keeps six versions, and also the stable and the tagged one") {
  CoreRig rig;
  for (int count = 1; count <= 10; ++count) {
    rig.submit(job_of("web", "batch", count));
    if (count == 1) rig.write([](Turn& turn) { tag_version(turn, {"default", "web"}, {}, {"first"}); });
    if (count == 2) rig.write([](Turn& turn) { set_stable(turn, {"default", "web"}, 1, true); });
  }
  CHECK(rig.submit(job_of("web", "batch", 10)).job->version == 9);
  rig.restart();
  std::vector<std::uint64_t> kept;
  for (const JobPtr& version : rig.entry("web").versions) kept.push_back(version->version);
  CHECK(kept == std::vector<std::uint64_t>{9, 8, 7, 6, 5, 4, 1, 0});
}

TEST_CASE("a periodic job launches once for each time, through restarts, and once for all that it missed") {
  CoreRig rig;
  rig.submit(every_minute(false));
  for (int step = 0; step < 6; ++step) {
    rig.advance(30s);
    rig.restart();
  }
  CHECK(children(rig, "cron").size() == 3);
  CHECK(children(rig, "cron").front()->key.id == "cron/periodic-1767225660");
  rig.now += 1h;
  rig.restart();
  rig.advance(1s);
  CHECK(children(rig, "cron").size() == 4);
}

TEST_CASE("with prohibit_overlap no child starts while another runs") {
  CoreRig rig;
  rig.add_node(1000);
  rig.submit(every_minute(true));
  rig.advance(90s);
  rig.restart();
  rig.advance(2min);
  REQUIRE(children(rig, "cron").size() == 1);
  rig.report(children(rig, "cron").front()->allocs.at(0), ClientStatus::complete);
  rig.advance(1min);
  CHECK(children(rig, "cron").size() == 2);
}

TEST_CASE("dispatches beyond max_concurrent wait their turn, in order") {
  CoreRig rig;
  rig.add_node(1000);
  Job parent = job_of("queue", "batch");
  parent.parameterized = Parameterized{.payload = "optional", .max_concurrent = 2};
  rig.submit(parent);
  Strings ids;
  for (int number = 0; number < 5; ++number) {
    rig.write([&](Turn& turn) { ids.push_back(dispatch(turn, parent.key(), {}).job->id); });
  }
  for (std::size_t done = 0; done < ids.size(); ++done) {
    rig.restart();
    rig.advance(0s);
    for (std::size_t number = 0; number < ids.size(); ++number) {
      CHECK(job_status(rig.entry(ids[number])) == (number < done       ? "dead"
                                                   : number < done + 2 ? "running"
                                                                       : "pending"));
    }
    rig.report(rig.live(ids[done]).at(0), ClientStatus::complete);
  }
  CHECK(summarize(rig.state().cluster(), rig.entry("queue")).children.dead == 5);
}

TEST_CASE("a stored job that is past the limits fails its evaluation, and holds up no other") {
  CoreRig rig;
  rig.add_node(1000);
  Job huge = job_of("huge", "batch", 1'000'000);
  for (int number = 0; number < 200; ++number) {
    huge.groups.push_back(TaskGroup(huge.groups.front()));
    huge.groups.back().name = std::to_string(number);
  }
  const Id eval = rig.submit(huge).eval->id;
  rig.submit(job_of("small", "batch"));
  rig.advance(10s);
  CHECK(rig.live("small").size() == 1);
  CHECK_THAT(rig.state().eval(eval)->status_description, Catch::Contains("201000000 allocations"));
}

}  // namespace
}  // namespace orch::test
