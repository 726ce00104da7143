#include "cmd/server/operations/dry_run.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::test;
using Catch::Contains;

namespace {

const JobKey web{"default", "web"};

// Runs the job on a node of its own, and then adds a spare one.
Id settle_then_add_spare(Bench& bench, const Sketch& sketch) {
  const Id first = bench.add_nodes(1)[0];
  bench.submit(sketch);
  bench.run_for(15s);
  bench.add_nodes(1);
  return first;
}

std::size_t rebalance(Bench& bench) {
  const std::vector<Move> moves =
      server::plan_rebalance(bench.state(), web, bench.now(), bench.overdue_nodes());
  bench.act([&](server::Turn& turn) { server::start_rebalance(turn, web, moves); });
  bench.run_for(0s);
  return moves.size();
}

}  // namespace

TEST_CASE("a drain stops an allocation only once its replacement is healthy") {
  Bench bench;
  const Id node = settle_then_add_spare(bench, {});
  bench.drain(node);
  bench.restart_server();
  bench.run_for(9s);
  CHECK(bench.spread() == Tally{{"n0", 1}, {"n1", 1}});
  bench.run_for(1s);
  CHECK(bench.spread() == Tally{{"n1", 1}});
  CHECK(bench.state().node(node)->drain);
  bench.run_for(bench.habits.time_to_die);
  CHECK(bench.state().node(node)->last_drain->status == "complete");
  CHECK(bench.state().node(node)->eligibility == Eligibility::ineligible);
}

TEST_CASE("a drain stops it first where the job says so") {
  Bench bench;
  bench.drain(settle_then_add_spare(bench, {.group = "migrate { stop_first = true }"}));
  CHECK(bench.spread() == Tally{{"n1", 1}});
}

TEST_CASE("with no room elsewhere, a drain stops max_parallel and waits for its deadline") {
  Bench bench;
  const Id node = bench.add_nodes(1)[0];
  bench.submit({.count = 3});
  bench.run_for(15s);
  bench.drain(node);
  bench.run_for(59min);
  CHECK(bench.live().size() == 2);
  bench.run_for(2min);
  CHECK(bench.live().empty());
  CHECK_FALSE(bench.state().node(node)->drain);
}

TEST_CASE("two nodes drained at once give up their copies one after the other") {
  Bench bench;
  const std::vector<Id> nodes = bench.add_nodes(2);
  bench.submit({.count = 2, .group = "migrate { stop_first = true }"});
  const std::vector<AllocPtr> copies = bench.live();
  bench.add_nodes(2);
  for (Id node : nodes) bench.drain(node);
  const auto originals = [&] {
    return !bench.again(copies[0])->terminal() + !bench.again(copies[1])->terminal();
  };
  bench.run_for(9s);
  CHECK(originals() == 1);
  bench.run_for(1s);
  CHECK(originals() == 0);
}

TEST_CASE("batch work ends by itself or at the deadline, and system jobs leave last") {
  Bench bench;
  const Id node = settle_then_add_spare(bench, {.id = "agent", .type = "system"});
  bench.habits.batch_work = 10min;
  bench.submit({.type = "batch", .count = 2, .group = "constraint { distinct_hosts = true }"});
  const bool ignore_system = GENERATE(false, true);
  bench.drain(node, {.deadline = 1min, .ignore_system_jobs = ignore_system});
  bench.run_for(59s);
  CHECK(bench.live().size() == 2);
  CHECK(bench.live("agent").size() == 2);
  bench.add_nodes(1);
  bench.run_for(10s);
  CHECK(bench.spread() == Tally{{"n1", 1}});
  CHECK(bench.spread("agent").contains("n0") == ignore_system);
  CHECK_FALSE(bench.state().node(node)->drain);
}

TEST_CASE("a forced drain moves everything at once") {
  Bench bench;
  bench.drain(settle_then_add_spare(bench, {.count = 3}), {.deadline = -1s});
  CHECK(bench.spread() == Tally{{"n1", 3}});
}

TEST_CASE("a rebalance makes the fewest moves that restore a spread, one at a time") {
  Bench bench;
  bench.add_nodes(2, 3);
  bench.submit({.count = 6, .group = block("spread", {R"(attribute = "${meta.rack}")"})});
  CHECK_THROWS_WITH(rebalance(bench), Contains("under way"));
  bench.run_for(15s);
  bench.add_nodes(1, 3);
  CHECK(rebalance(bench) == 2);
  CHECK(bench.live().size() == 7);
  CHECK_THROWS_WITH(rebalance(bench), Contains("still being moved"));
  bench.run_for(1min);
  CHECK(bench.spread() == Tally{{"n0", 2}, {"n1", 2}, {"n2", 2}});
  CHECK(rebalance(bench) == 0);
}

TEST_CASE("a rebalance moves nothing for the sake of a node that is about to be marked down") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit({.group = block("affinity", {R"(attribute = "${node.unique.name}")", R"(value = "n1")"})});
  bench.run_for(15s);
  const Id liked = bench.add_nodes(1)[0];
  bench.send_heartbeat(*bench.state().node(liked));
  bench.set_reachable(liked, false);
  bench.run_for(16s);
  REQUIRE(bench.state().node(liked)->status == NodeStatus::ready);
  CHECK(rebalance(bench) == 0);
}

TEST_CASE("a rebalance drops the moves whose gain has gone before their turn") {
  Bench bench;
  bench.add_nodes(2);
  bench.submit(
      {.count = 4, .group = block("affinity", {R"(attribute = "${node.unique.name}")", R"(value = "n2")"})});
  bench.run_for(1min);
  const Id liked = bench.add_nodes(1)[0];
  bench.send_heartbeat(*bench.state().node(liked));
  bench.set_reachable(liked, false);
  REQUIRE(rebalance(bench) > 1);
  bench.run_for(10min);
  CHECK(bench.live().size() == 4);
  for (const AllocPtr& alloc : bench.live()) CHECK_FALSE(alloc->previous_alloc);
}

TEST_CASE("a rebalance follows an affinity, and takes back a move that fails") {
  Bench bench;
  settle_then_add_spare(
      bench, {.group = block("affinity", {R"(attribute = "${node.unique.name}")", R"(value = "n1")"})});
  const Id original = bench.live().at(0)->id;
  CHECK(rebalance(bench) == 1);
  bench.crash(bench.live().at(1)->id);
  bench.run_for(5min);
  CHECK(bench.live().size() == 1);
  CHECK(bench.live().at(0)->id == original);
  CHECK(rebalance(bench) == 1);
  bench.run_for(1min);
  CHECK(bench.spread() == Tally{{"n1", 1}});
}
