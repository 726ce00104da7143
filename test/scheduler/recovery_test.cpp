#include <functional>

#include "cmd/server/controllers/drain.hpp"
#include "cmd/server/controllers/gc.hpp"
#include "cmd/server/operations/jobs.hpp"
#include "lib/state/summary.hpp"
#include "scheduler/reconcile/pipeline.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::test;

namespace {

const std::string crashes = R"(meta { mode = "crash" })";
const std::string no_deployments = "update { max_parallel = 0 }\n";

std::string stage(const char* name, const std::string& more) {
  return block("group " + quote(name), {more, "reschedule { attempts = 0 }", task("task", "memory = 100")});
}

std::string group_running(const Bench& bench) {
  const std::vector<AllocPtr> live = bench.live();
  return live.size() == 1 ? live[0]->group().name : counted(std::ssize(live), "allocation");
}

}  // namespace

TEST_CASE("reschedule delays grow by their function up to the cap") {
  using Delays = std::vector<Duration>;
  const auto [function, expected] =
      GENERATE(table<const char*, Delays>({{"constant", {10s, 10s, 10s, 10s, 10s, 10s}},
                                           {"exponential", {10s, 20s, 40s, 60s, 60s, 60s}},
                                           {"fibonacci", {10s, 10s, 20s, 30s, 50s, 60s}}}));
  Bench bench;
  bench.add_nodes(2);
  bench.submit({.job = crashes,
                .group = no_deployments + block("reschedule", {R"(delay = "10s")", R"(max_delay = "1m")",
                                                               "delay_function = " + quote(function)})});
  CAPTURE(function);
  for (const Duration delay : expected) {
    const AllocPtr failing = bench.live().at(0);
    bench.run_for(bench.habits.time_to_crash + delay - 1s);
    REQUIRE(bench.live().empty());
    CHECK(bench.state().eval(bench.again(failing)->followup_eval)->status == EvalStatus::pending);
    bench.restart_server();
    bench.run_for(1s);
    CHECK(bench.live().at(0)->previous_alloc == failing->id);
  }
}

TEST_CASE("a failed allocation moves to another node, until its attempts are spent") {
  Bench bench;
  bench.add_nodes(2);
  bench.submit({.type = "batch", .job = crashes});
  const AllocPtr first = bench.live().at(0);
  bench.run_for(9s);
  const AllocPtr second = bench.live().at(0);
  CHECK(second->node_id != first->node_id);
  CHECK(second->scores.get().at(1).reschedule_penalty == -1);
  CHECK(bench.again(first)->desired_description == "alloc was rescheduled because it failed");
  bench.run_for(10min);
  CHECK(bench.entry().allocs.size() == 2);
  CHECK(job_status(bench.entry()) == "dead");

  bench.act([](server::Turn& turn) { server::evaluate_job(turn, {"default", "web"}, true); });
  bench.run_for(0s);
  CHECK(bench.live().size() == 1);
}

TEST_CASE("finished batch work runs again for a new version only") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit({.type = "batch", .count = 2});
  bench.run_for(1min);
  bench.submit({.type = "batch", .count = 2});
  CHECK(bench.live().empty());
  bench.submit({.type = "batch", .count = 2, .release = 1});
  CHECK(bench.live().size() == 2);
}

TEST_CASE("a silent node's allocations are lost and replaced, and stay so when it returns") {
  Bench bench;
  const Id first = bench.add_nodes(1)[0];
  bench.submit(Sketch());
  const AllocPtr original = bench.live().at(0);
  bench.add_nodes(1);
  bench.set_reachable(first, false);
  bench.run_for(1min);
  CHECK(bench.again(original)->client == ClientStatus::lost);
  bench.set_reachable(first, true);
  bench.run_for(1min);
  CHECK(bench.spread() == Tally{{"n1", 1}});
  CHECK(bench.machines().at(first).running().empty());
}

TEST_CASE("with a disconnect block") {
  Bench bench;
  const Id first = bench.add_nodes(1)[0];
  const auto cut_off = [&](const Strings& settings) {
    bench.submit({.group = block("disconnect", settings)});
    AllocPtr original = bench.live().at(0);
    bench.run_for(1min);
    bench.add_nodes(1);
    bench.set_reachable(first, false);
    bench.run_for(1min);
    return original;
  };
  const std::string lost_after = R"(lost_after = "10m")";

  SECTION("one of the two is kept when the node returns") {
    const auto [strategy, kept] = GENERATE(table<const char*, const char*>({{"best_score", "n0"},
                                                                            {"keep_original", "n0"},
                                                                            {"keep_replacement", "n1"},
                                                                            {"longest_running", "n0"}}));
    const AllocPtr original = cut_off({lost_after, "reconcile = " + quote(strategy)});
    CHECK(bench.again(original)->client == ClientStatus::unknown);
    CHECK(bench.live().size() == 2);
    bench.set_reachable(first, true);
    bench.run_for(1s);
    CHECK(bench.spread() == Tally{{kept, 1}});
    CHECK(bench.live().at(0)->client == ClientStatus::running);
  }
  SECTION("it is lost in the end") {
    const AllocPtr original = cut_off({lost_after});
    bench.run_for(10min);
    CHECK(bench.again(original)->client == ClientStatus::lost);
    CHECK(bench.state().node(first)->status == NodeStatus::down);
  }
  SECTION("replace = false waits for it however long it takes") {
    const AllocPtr original = cut_off({lost_after, "replace = false"});
    bench.run_for(1h);
    CHECK(bench.spread() == Tally{{"n0", 1}});
    bench.stop_alloc(original->id);
    CHECK(bench.spread() == Tally{{"n1", 1}});
  }
  SECTION("the replacement waits for stop_on_client_after") {
    cut_off({R"(stop_on_client_after = "5m")"});
    CHECK(bench.live().empty());
    bench.run_for(5min);
    CHECK(bench.spread() == Tally{{"n1", 1}});
  }
}

TEST_CASE("a system job reaches a node whatever the order of events") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit(
      {.type = "system", .group = constraint("${meta.rack}", "=", "r0"), .resources = "memory = 3000"});
  bench.run_for(1min);
  Node late = sim::make_node({"late", {{"rack", "r0"}}});
  const auto expect_arrival = [&](const std::function<void()>& event) {
    bench.run_for(1min);
    REQUIRE_FALSE(bench.spread().contains("late"));
    event();
    bench.run_for(5s);
    CHECK(bench.spread() == Tally{{"late", 1}, {"n0", 1}});
  };

  SECTION("it joins") {
    expect_arrival([&] { bench.join(late); });
  }
  SECTION("its driver turns healthy") {
    late.drivers["raw_exec"].healthy = false;
    const Id id = bench.join(late);
    expect_arrival([&] { bench.change(id, [](Node& node) { node.drivers["raw_exec"].healthy = true; }); });
  }
  SECTION("its meta changes, and changes back") {
    const Id id = bench.join(late);
    bench.run_for(1s);
    bench.change(id, [](Node& node) { node.meta["rack"] = "r1"; });
    expect_arrival([&] { bench.change(id, [](Node& node) { node.meta["rack"] = "r0"; }); });
  }
  SECTION("room is freed") {
    bench.submit({.id = "hog", .job = "priority = 55", .resources = "memory = 2000"});
    late.meta["rack"] = "r1";
    const Id id = bench.join(late);
    bench.run_for(1s);
    bench.change(id, [](Node& node) { node.meta["rack"] = "r0"; });
    expect_arrival([&] { bench.stop("hog"); });
  }
  SECTION("it returns") {
    const Id id = bench.join(late);
    bench.run_for(1s);
    bench.set_reachable(id, false);
    expect_arrival([&] { bench.set_reachable(id, true); });
  }
  SECTION("it is drained, and made eligible again") {
    const Id id = bench.join(late);
    bench.run_for(1s);
    bench.drain(id);
    expect_arrival([&] {
      bench.act([&](server::Turn& turn) { server::set_drain(turn, id, {.mark_eligible = true}); });
    });
  }
}

TEST_CASE("a system allocation outlasts an unwell driver, and comes back after it fails") {
  Bench bench;
  const Id node = bench.add_nodes(1)[0];
  bench.submit({.type = "system"});
  const AllocPtr first = bench.live().at(0);
  for (const bool healthy : {false, true}) {
    bench.change(node, [&](Node& changed) { changed.drivers["raw_exec"].healthy = healthy; });
    bench.run_for(1min);
    CHECK(bench.live().at(0)->id == first->id);
  }
  bench.crash(first->id);
  bench.run_for(29s);
  CHECK(bench.live().empty());
  bench.run_for(1s);
  CHECK(bench.live().size() == 1);
}

TEST_CASE("a sysbatch job runs once on each node, later ones too") {
  Bench bench;
  bench.add_nodes(2);
  bench.submit({.type = "sysbatch"});
  bench.run_for(1min);
  bench.add_nodes(1);
  CHECK(bench.spread() == Tally{{"n2", 1}});
  server::collect_everything([&](const server::Step& step) { bench.act(step); });
  bench.run_for(1min);
  CHECK(bench.entry().allocs.size() == 3);
}

TEST_CASE("a pipeline runs its groups in order, and a failure skips what depends on it") {
  Bench bench;
  bench.add_nodes(1);
  const bool test_fails = GENERATE(false, true);
  bench.submit_hcl(
      block(R"(job "web")",
            {R"(type = "batch")", stage("ship", R"(after = ["test", "build"])"),
             stage("test", "after = [\"build\"]\n" + (test_fails ? crashes : "")), stage("build", "")}));
  CHECK(group_running(bench) == "build");
  bench.restart_server();
  bench.run_for(21s);
  CHECK(group_running(bench) == "test");
  bench.run_for(20s);
  CHECK(group_running(bench) == (test_fails ? "0 allocations" : "ship"));
  bench.run_for(20s);
  CHECK(scheduler::stages_of(bench.entry()) ==
        NameMap<Stage>{{"build", Stage::done},
                       {"test", test_fails ? Stage::failed : Stage::done},
                       {"ship", test_fails ? Stage::skipped : Stage::done}});
  CHECK(job_status(bench.entry()) == "dead");
}

TEST_CASE("max_concurrent lets a group's allocations run a few at a time, in order") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit({.type = "batch", .count = 5, .group = "max_concurrent = 2"});
  CHECK(summarize(bench.cluster(), bench.entry()).groups.at("main").queued == 3);
  for (const std::uint32_t first : {0, 2, 4}) {
    CHECK(bench.live().size() == (first < 4 ? 2 : 1));
    CHECK(bench.live().at(0)->index == first);
    bench.run_for(bench.habits.batch_work);
  }
  CHECK(summarize(bench.cluster(), bench.entry()).groups.at("main").complete == 5);
}

TEST_CASE("a node that is about to be marked down gets only what fits nowhere else") {
  Bench bench;
  const Id late = bench.add({.name = "late", .meta = {{"rack", "r0"}}, .memory_mb = 1000});
  bench.add({.name = "prompt", .meta = {{"rack", "r1"}}, .memory_mb = 1000});
  const std::string wish =
      block("affinity", {R"(attribute = "${meta.rack}")", R"(value = "r0")", "weight = 100"});
  Sketch sticky{.id = "sticky", .group = wish + "ephemeral_disk { sticky = true }"};
  bench.submit(sticky);
  bench.run_for(1min);
  bench.send_heartbeat(*bench.state().node(late));
  bench.set_reachable(late, false);

  bench.run_for(14s);
  bench.submit({.id = "early", .group = wish});
  CHECK(bench.spread("early") == Tally{{"late", 1}});

  bench.run_for(2s);
  bench.submit({.count = 3, .group = wish, .resources = "memory = 400"});
  CHECK(bench.spread() == Tally{{"late", 1}, {"prompt", 2}});
  ++sticky.release;
  bench.submit(sticky);
  CHECK(bench.versions("sticky") == Versions{1});
  CHECK(bench.spread("sticky") == Tally{{"late", 1}});
}

TEST_CASE("one allocation on a node that is about to be marked down draws no other there") {
  Bench bench;
  const Id late = bench.add({.name = "late", .meta = {{"rack", "r0"}}, .memory_mb = 1000});
  Sketch web{
      .group = block("affinity", {R"(attribute = "${meta.rack}")", R"(value = "r0")", "weight = 100"}) +
               block("update", {"max_parallel = 2"}),
      .resources = "memory = 600"};
  bench.submit(web);
  bench.add({.name = "prompt", .meta = {{"rack", "r1"}}, .memory_mb = 1000});
  web.count = 2;
  bench.submit(web);
  bench.run_for(1min);
  for (const Id node : {late, bench.add({.name = "later", .meta = {{"rack", "r0"}}, .memory_mb = 1000})}) {
    bench.send_heartbeat(*bench.state().node(node));
    bench.set_reachable(node, false);
  }
  bench.run_for(16s);
  ++web.release;
  bench.submit(web);
  REQUIRE(bench.versions() == Versions(2, 2));
  CHECK(bench.spread()["prompt"] == 1);
}
