#include "cmd/server/operations/dry_run.hpp"
#include "lib/reflect/field_set.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::test;
using Catch::Contains;

namespace {

GroupExplanation explain(const Bench& bench, std::size_t nodes_a_reason = 10) {
  return server::explain_job(bench.state(), bench.entry(), bench.now(), nodes_a_reason).groups.at(0);
}

}  // namespace

TEST_CASE("an explanation gives each node's reason, nearest miss first, and a change that works") {
  Bench bench;
  bench.add({.name = "busy", .meta = {{"rack", "r0"}}, .memory_mb = 1000});
  bench.submit({.id = "hog", .resources = "memory = 700"});
  bench.add({.name = "tiny", .meta = {{"rack", "r0"}}, .memory_mb = 128});
  bench.add({.name = "astray", .meta = {{"rack", "r9"}}});
  bench.drain(bench.add({.name = "retired", .meta = {{"rack", "r0"}}}));
  Sketch web{.group = constraint("${meta.rack}", "=", "r0"), .resources = "memory = 512"};
  bench.submit(web);

  const GroupExplanation group = explain(bench);
  CHECK(group.waiting == 1);
  REQUIRE(group.reasons.size() == 3);
  CHECK(group.reasons[0].count == 2);
  CHECK(group.reasons[0].nodes.at(0).node_name == "busy");
  CHECK(group.reasons[0].nodes.at(0).detail == "memory: needs 512 MB, 300 MB free (hog holds 700 MB)");
  CHECK(group.reasons[1].nodes.at(0).detail == "node is ineligible");
  CHECK(group.reasons[2].nodes.at(0).detail == R"(constraint "${meta.rack} = r0": ${meta.rack} is "r9")");
  CHECK(group.suggestion == "lower memory from 512 to 300 MB (or free 212 MB of memory)");
  CHECK(explain(bench, 1).reasons[0].nodes.size() == 1);

  web.resources = "memory = 300";
  bench.submit(web);
  CHECK(explain(bench).waiting == 0);
}

TEST_CASE("the advice is to free only what others hold") {
  Bench bench;
  bench.add({.name = "busy", .memory_mb = 1000});
  bench.submit({.id = "hog", .resources = "memory = 700"});
  bench.submit({.resources = "memory = 1000"});
  CHECK(explain(bench).suggestion == "lower memory from 1000 to 300 MB (or free 700 MB of memory)");
  bench.submit({.resources = "memory = 1001"});
  CHECK(explain(bench).suggestion == "lower memory from 1001 to 300 MB (or add 701 MB of memory)");
}

TEST_CASE("an explanation says why preemption makes no room") {
  Bench bench;
  bench.add({.name = "busy", .memory_mb = 1000});
  bench.submit({.id = "hog", .resources = "memory = 700"});
  bench.submit({.job = "priority = 60", .resources = "memory = 500"});
  CHECK_THAT(explain(bench).suggestion,
             Contains(R"(Preemption would make room on node "busy", but is off)") &&
                 Contains("-preempt-service-scheduler=true"));
  bench.submit({.job = "priority = 59", .resources = "memory = 500"});
  CHECK_THAT(explain(bench).suggestion, !Contains("Preemption"));
  bench.configure([](SchedulerConfig& config) { config.preemption.service = true; });
  CHECK_THAT(explain(bench).suggestion, Contains("only jobs whose priority is at least 10 below 59"));
  bench.submit({.job = "priority = 59", .resources = "memory = 5000"});
  CHECK_THAT(explain(bench).suggestion, !Contains("Preemption"));
}

TEST_CASE("an explanation does not blame priorities for room that is held") {
  Bench bench;
  bench.configure([](SchedulerConfig& config) { config.preemption.service = true; });
  bench.add({.name = "busy", .memory_mb = 1000});
  bench.submit({.id = "early", .type = "batch", .group = R"(max_run_duration = "1m")"});
  bench.submit({.id = "large", .type = "batch", .resources = "memory = 1000"});
  bench.submit({});
  CHECK_THAT(explain(bench).suggestion,
             Contains("let that job go first") && !Contains("Preemption") && !Contains("also held"));
  bench.submit({.resources = "memory = 950"});
  CHECK_THAT(explain(bench).suggestion, Contains("lower memory") && Contains(R"(node "busy" is also held)"));
}

TEST_CASE("the hint does not count what the same plan evicts") {
  Bench bench;
  bench.add({.name = "busy", .memory_mb = 1000});
  bench.configure([](SchedulerConfig& config) { config.preemption.service = true; });
  bench.submit({.id = "low", .job = "priority = 20", .resources = "memory = 800"});
  bench.submit({.count = 2, .resources = "memory = 900"});
  const auto first = std::ranges::find_if(bench.entry().evals, [](const auto& eval) {
    return eval.second->triggered_by == Trigger::job_register;
  });
  CHECK_THAT(
      first->second->failed_groups.at("main").hint,
      Contains("needs 900 MB, 100 MB free (web holds 900 MB). To fit, lower memory from 900 to 100 MB"));
}

TEST_CASE("an explanation names what a group waits for when that is not room") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit(Sketch());
  bench.crash(bench.live().at(0)->id);
  bench.run_for(1s);
  CHECK(explain(bench).waiting == 1);
  CHECK_THAT(explain(bench).note, Contains("is replaced after a delay"));
}

TEST_CASE("for a system job it lists the nodes that lack it") {
  Bench bench;
  bench.add_nodes(2, 2);
  bench.submit({.type = "system", .group = constraint("${meta.rack}", "=", "r0")});
  const GroupExplanation group = explain(bench);
  CHECK(group.placed == 1);
  CHECK(group.waiting == 0);
  CHECK(group.reasons.at(0).nodes.at(0).node_name == "n1");
}

TEST_CASE("a plan counts what a submission would do") {
  Bench bench;
  bench.add_nodes(2);
  CHECK(bench.plan({.count = 3}).place == 3);
  bench.submit({.count = 3});
  bench.run_for(1min);
  CHECK(bench.plan({.count = 3}).ignore == 3);

  const DesiredUpdates smaller = bench.plan({.count = 2});
  CHECK(std::tuple(smaller.stop, smaller.in_place_update, smaller.ignore) == std::tuple(1, 2, 0));
  const DesiredUpdates released = bench.plan({.count = 3, .release = 1});
  CHECK(std::tuple(released.destructive_update, released.ignore) == std::tuple(1, 2));
  CHECK(bench.plan({.count = 3, .job = R"(datacenters = ["dc2"])"}).destructive_update == 1);
  CHECK(bench.plan({.count = 3, .group = "update { canary = 2 }", .release = 1}).canary == 2);
}

TEST_CASE(
    "a node whose client lacks a field gets no group that sets it, and is told of by the field's name") {
  const auto sketch = [](const std::string& id, const std::string& kill_timeout) {
    return Sketch{.id = id, .group = task("side", "memory = 10", "kill_timeout = \"" + kill_timeout + "\"")};
  };
  // All fields but the one whose absence is felt by a task's `kill_timeout`.
  const Job probe = sim::parse_job(sketch("probe", "9s").hcl());
  const std::string all = field_set_of(Job::table());
  std::string older;
  for (std::size_t at = 0; at < all.size(); at += 3) {
    const std::string without = all.substr(0, at) + all.substr(at + 3);
    if (first_field_outside(without, probe) == "group.task.kill_timeout") older = without;
  }
  REQUIRE_FALSE(older.empty());

  Bench bench;
  const Id node = bench.add_nodes(1).at(0);
  bench.change(node, [&](Node& edited) { edited.job_fields = older; });
  bench.submit(sketch("default", "5s"));
  CHECK(bench.live("default").size() == 1);
  bench.submit(sketch("web", "9s"));
  CHECK(bench.live().empty());
  CHECK(bench.failure().constraint_filtered == Tally{{"client is too old for group.task.kill_timeout", 1}});

  bench.change(node, [&](Node& edited) { edited.job_fields = all; });
  bench.run_for(1s);
  CHECK(bench.live().size() == 1);
}
