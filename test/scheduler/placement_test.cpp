#include <set>

#include <fmt/format.h>

#include "cmd/server/operations/jobs.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::test;
using Catch::Contains;

namespace {

const std::string static_port = block("network", {R"(port "http" { static = 80 })"});

std::string rack_spread(const std::string& targets = {}) {
  return block("spread", {R"(attribute = "${meta.rack}")", targets});
}

std::string sidecar(const char* name, const char* hook, bool stays, const char* resources) {
  return task(name, resources,
              block("lifecycle", {"hook = " + quote(hook), fmt::format("sidecar = {}", stays)}));
}

}  // namespace

TEST_CASE("a quarter of a node in use packs at 0.486, and the fuller node wins") {
  Bench bench;
  bench.add({.name = "small"});
  bench.add({.name = "large", .cpu = 8000, .memory_mb = 8192});
  bench.submit({.resources = "cpu = 1000\nmemory = 1024"});
  const AllocPtr alloc = bench.live().at(0);
  CHECK(alloc->node_name == "small");
  REQUIRE(alloc->scores.get().size() == 2);
  CHECK(alloc->scores.get()[0].final_score == Approx(0.486).margin(0.001));
  CHECK(alloc->metrics->nodes_evaluated == 2);

  bench.configure([](SchedulerConfig& config) { config.algorithm = "spread"; });
  bench.submit({.id = "other"});
  CHECK(bench.spread("other") == Tally{{"large", 1}});
}

TEST_CASE("a group keeps its allocations apart while it can") {
  Bench bench;
  bench.add_nodes(3);
  bench.submit({.count = 3});
  CHECK(bench.spread() == Tally{{"n0", 1}, {"n1", 1}, {"n2", 1}});
}

TEST_CASE("the matching node wins an affinity, though another packs better") {
  Bench bench;
  bench.add({.name = "snug", .cpu = 1000, .memory_mb = 1000});
  bench.add({.name = "liked", .meta = {{"ssd", "yes"}}, .cpu = 1100, .memory_mb = 1100});
  bench.submit({.group = block("affinity", {R"(attribute = "${meta.ssd}")", R"(value = "yes")"}),
                .resources = "cpu = 990\nmemory = 990"});
  const std::vector<NodeScore> scores = bench.live().at(0)->scores.get();
  CHECK(bench.spread() == Tally{{"liked", 1}});
  CHECK(scores.at(1).final_score == Approx(scores.at(1).binpack / 2));
}

TEST_CASE("40 allocations over 20 racks are 2 each") {
  Bench bench;
  bench.add_nodes(40, 20);
  bench.submit({.count = 40, .group = rack_spread()});
  const Tally racks = bench.spread("web", "rack");
  CHECK(racks.size() == 20);
  for (const auto& [rack, count] : racks) CHECK(count == 2);
  CHECK(bench.live().at(0)->scores.get().at(0).expand().scores.contains("allocation-spread"));
}

TEST_CASE("a target of 50% gets half, however unevenly the nodes pack") {
  Bench bench;
  bench.add({.name = "a", .meta = {{"rack", "r0"}}, .cpu = 400000, .memory_mb = 400000});
  bench.add({.name = "b", .meta = {{"rack", "r1"}}, .cpu = 12000, .memory_mb = 12000});
  bench.add({.name = "c", .meta = {{"rack", "r2"}}, .cpu = 12000, .memory_mb = 12000});
  const int count = GENERATE(12, 100);
  bench.submit({.count = count, .group = rack_spread(R"(target "r0" { percent = 50 })")});
  CHECK(bench.spread().at("a") == count / 2);
}

TEST_CASE("of three equal datacenters, the only target gets its half and the others share the rest") {
  Bench bench;
  for (const char* name : {"dc1", "dc2", "dc3"}) bench.add({.name = name, .datacenter = name});
  bench.submit({.count = 12,
                .group = block("spread",
                               {R"(attribute = "${node.datacenter}")", R"(target "dc1" { percent = 50 })"})});
  CHECK(bench.spread() == Tally{{"dc1", 6}, {"dc2", 3}, {"dc3", 3}});
}

TEST_CASE("what does not fit waits, says why, and is placed when room appears") {
  Bench bench;
  bench.add({.name = "n0", .memory_mb = 1000});
  bench.submit({.id = "hog", .resources = "memory = 700"});
  bench.submit({.count = 2, .resources = "memory = 512"});
  const PlacementMetrics failure = bench.failure();
  CHECK(failure.dimension_exhausted == Tally{{"memory", 1}});
  CHECK(failure.coalesced_failures == 1);
  CHECK_FALSE(failure.hopeless);
  CHECK_THAT(failure.hint, Contains("memory: needs 512 MB, 300 MB free (hog holds 700 MB)") &&
                               Contains("lower memory from 512 to 300 MB"));

  bench.stop("hog");
  CHECK(bench.live().empty());
  bench.run_for(bench.habits.time_to_die);
  CHECK(bench.live().size() == 1);
  bench.add_nodes(1);
  CHECK(bench.live().size() == 2);
  CHECK(bench.entry().open_evals.empty());
}

TEST_CASE("blocked jobs get room by priority, then in order of submission") {
  Bench bench;
  for (const auto& [id, priority] : {std::pair("low", 40), {"first", 60}, {"second", 60}, {"high", 70}}) {
    bench.submit({.id = id, .job = fmt::format("priority = {}", priority), .resources = "memory = 3000"});
  }
  for (const char* id : {"high", "first", "second", "low"}) {
    CHECK(bench.live(id).empty());
    bench.add_nodes(1);
    CHECK(bench.live(id).size() == 1);
  }
}

TEST_CASE("a failure that no emptying could mend is hopeless, and a slip gets a suggestion") {
  Bench bench;
  bench.add_nodes(2);
  bench.submit({.id = "huge", .resources = "memory = 9000"});
  CHECK(bench.failure("huge").hopeless);
  bench.submit({.group = constraint("${attr.kernal.name}", "=", "linux")});
  CHECK(bench.failure().hopeless);
  CHECK(bench.failure().constraint_filtered == Tally{{"${attr.kernal.name} = linux", 2}});
  CHECK_THAT(bench.failure().hint, Contains("write ${attr.kernel.name} for ${attr.kernal.name}"));
}

TEST_CASE("datacenters are globs, and a pool keeps its nodes to itself") {
  Bench bench;
  bench.add({.name = "east", .datacenter = "eu-east"});
  bench.add({.name = "west", .datacenter = "us-west"});
  bench.change(bench.add({.name = "gpu", .datacenter = "eu-east"}),
               [](Node& node) { node.node_pool = "gpu"; });
  bench.submit({.count = 3, .job = R"(datacenters = ["eu-*"])"});
  CHECK(bench.spread() == Tally{{"east", 3}});
  bench.submit({.id = "any",
                .count = 3,
                .job = R"(node_pool = "all")",
                .group = "constraint { distinct_hosts = true }"});
  CHECK(bench.spread("any").size() == 3);
  bench.submit({.id = "far", .job = R"(datacenters = ["mars"])"});
  CHECK(bench.failure("far").nodes_available == Tally{{"mars", 0}});
}

TEST_CASE("distinct_hosts binds one job in one namespace") {
  Bench bench;
  bench.add_nodes(1);
  bench.act([](server::Turn& turn) { server::apply_namespace(turn, {.name = "b"}); });
  bench.submit({.count = 2, .job = "constraint { distinct_hosts = true }"});
  bench.submit({.job = "namespace = \"b\"\nconstraint { distinct_hosts = true }"});
  CHECK(bench.failure().constraint_filtered == Tally{{"distinct_hosts", 1}});
  CHECK(bench.cluster().node_list[0]->ledger.holders() == 2);
}

TEST_CASE("distinct_property caps each value, and passes over nodes that have none") {
  Bench bench;
  bench.add_nodes(4, 2);
  bench.add({.name = "rackless"});
  bench.submit({.count = 5, .group = constraint("${meta.rack}", "distinct_property", "2")});
  CHECK(bench.spread("web", "rack") == Tally{{"r0", 2}, {"r1", 2}});
  CHECK(bench.failure().constraint_filtered.at("distinct_property: ${meta.rack}=r0 used by 2 allocs") == 2);
}

TEST_CASE("a static port goes to one allocation, and dynamic ones avoid all that are taken") {
  Bench bench;
  bench.change(bench.add_nodes(1)[0], [](Node& node) {
    node.resources.min_dynamic_port = 79;
    node.resources.max_dynamic_port = 83;
    node.reserved.networks.ports = "81-82";
  });
  bench.submit({.count = 2, .group = static_port});
  CHECK(bench.failure().dimension_exhausted == Tally{{"network: reserved port collision http=80", 1}});
  bench.submit({.id = "any", .count = 3, .group = block("network", {R"(port "p" {})"})});
  std::set<int> ports;
  for (const AllocPtr& alloc : bench.live("any")) ports.insert(alloc->grant->ports.at(0).value);
  CHECK(ports == std::set{79, 83});
}

TEST_CASE("host networks and host volumes filter by name") {
  Bench bench;
  bench.add({.name = "plain"});
  bench.change(bench.add({.name = "rich"}), [](Node& node) {
    node.resources.networks[0].addresses.push_back({.address = "192.0.2.9", .alias = "private"});
    node.host_volumes = {{"data[0]", {}}, {"certs", {.read_only = true}}};
  });
  bench.submit({.group = block("network", {R"(port "p" { host_network = "private" })"})});
  CHECK(bench.live().at(0)->grant->ports.at(0).host_ip == "192.0.2.9");
  const auto volume = [](const char* source, const char* more) {
    return block(R"(volume "v")", {R"(type = "host")", "source = " + quote(source), more});
  };
  bench.submit({.id = "each", .count = 2, .group = volume("data", "per_alloc = true")});
  CHECK(bench.spread("each") == Tally{{"rich", 1}});
  bench.submit({.id = "writer", .group = volume("certs", "")});
  CHECK(bench.failure("writer").constraint_filtered == Tally{{"missing compatible host volumes", 2}});
  bench.submit({.id = "reader", .group = volume("certs", "read_only = true")});
  CHECK(bench.spread("reader") == Tally{{"rich", 1}});
}

TEST_CASE("a group needs as much as its hungriest phase") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit({.group = sidecar("setup", "prestart", false, "memory = 900") +
                         sidecar("proxy", "prestart", true, "memory = 50") +
                         sidecar("tidy", "poststop", false, "memory = 300")});
  CHECK(bench.live().at(0)->grant->memory_mb == 950);
}

TEST_CASE("memory_max is granted only where oversubscription is on") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit({.resources = "memory = 100\nmemory_max = 9000"});
  bench.configure([](SchedulerConfig& config) { config.memory_oversubscription = true; });
  bench.submit({.id = "over", .resources = "memory = 100\nmemory_max = 9000"});
  CHECK(bench.live().at(0)->grant->tasks.at(0).memory_max_mb == 0);
  CHECK(bench.live("over").at(0)->grant->tasks.at(0).memory_max_mb == 9000);
}

TEST_CASE("a task and its sidecar each get a core of their own") {
  Bench bench;
  const std::uint16_t cores = GENERATE(3, 4);
  bench.add({.name = "n0", .cores = cores});
  bench.submit(
      {.count = 2, .group = sidecar("side", "poststart", true, "cores = 1"), .resources = "cores = 1"});
  CHECK(bench.live().size() == cores / 2);
  std::set<std::uint16_t> taken;
  for (const AllocPtr& alloc : bench.live()) {
    for (const TaskGrant& task : alloc->grant->tasks) taken.insert(task.cores.at(0));
  }
  CHECK(taken.size() == 2 * bench.live().size());
}

TEST_CASE("cores come from one NUMA node where they fit, and must if that is required") {
  Bench bench;
  bench.add({.name = "n0", .cores = 8, .numa_nodes = 2});
  bench.submit({.id = "first", .resources = "cores = 3"});
  bench.submit({.id = "second", .resources = "cores = 3"});
  CHECK(bench.live("first").at(0)->grant->tasks[0].cores == Cores{0, 1, 2});
  CHECK(bench.live("second").at(0)->grant->tasks[0].cores == Cores{4, 5, 6});
  bench.submit({.id = "strict", .resources = "cores = 2\nnuma { affinity = \"require\" }"});
  CHECK(bench.failure("strict").dimension_exhausted == Tally{{"cores in one NUMA node", 1}});
  bench.submit({.id = "loose", .resources = "cores = 2"});
  CHECK(bench.live("loose").at(0)->grant->tasks[0].cores == Cores{3, 7});
}

TEST_CASE("a node that lacks a part takes ordinary jobs, and is filtered by name from the rest") {
  Bench bench;
  bench.change(bench.add({.name = "bare", .numa_nodes = 0}),
               [](Node& node) { node.resources.networks.clear(); });
  bench.submit({.resources = "cores = 1"});
  CHECK(bench.live().size() == 1);
  bench.submit({.id = "numa", .resources = "cores = 1\nnuma { affinity = \"require\" }"});
  CHECK(bench.failure("numa").constraint_filtered == Tally{{"missing NUMA topology", 1}});
  bench.submit({.id = "port", .group = static_port});
  CHECK(bench.failure("port").constraint_filtered == Tally{{"missing network", 1}});
}

TEST_CASE("a node that could not measure its CPU is not called exhausted") {
  Bench bench;
  bench.add({.name = "blind", .cpu = 0});
  bench.submit(Sketch());
  CHECK(bench.failure().dimension_exhausted.empty());
  CHECK_THAT(bench.failure().hint, Contains("CPU fingerprint failed") && Contains("cpu_total_compute"));
}

TEST_CASE("preemption evicts the least that serves, and the victim runs elsewhere") {
  Bench bench;
  bench.add({.name = "n0", .memory_mb = 1000});
  bench.submit({.id = "close", .job = "priority = 75", .resources = "memory = 200"});
  bench.submit({.id = "big", .job = "priority = 20", .resources = "memory = 450"});
  bench.submit({.id = "enough", .job = "priority = 20", .resources = "memory = 250"});
  bench.submit({.id = "tiny", .job = "priority = 10", .resources = "memory = 100"});
  bench.submit({.job = "priority = 80", .resources = "memory = 250"});
  CHECK(bench.live().empty());

  const AllocPtr victim = bench.live("enough").at(0);
  bench.configure([](SchedulerConfig& config) { config.preemption.service = true; });
  const AllocPtr alloc = bench.live().at(0);
  CHECK(alloc->preempted == std::vector{victim->id});
  CHECK(alloc->scores.get().at(0).expand().scores.at("preemption") > 0.99);
  CHECK(bench.again(victim)->desired == DesiredStatus::evict);
  bench.add_nodes(1);
  CHECK(bench.live("enough").at(0)->previous_alloc == victim->id);
}

TEST_CASE("among more nodes than are sampled, preemption finds the lowest priority, and then all the rest") {
  Bench bench;
  for (int number = 0; number < 600; ++number)
    bench.add({.name = fmt::format("n{}", number), .memory_mb = 1000});
  bench.submit({.id = "usual", .count = 597, .job = "priority = 50", .resources = "memory = 1000"});
  bench.submit({.id = "least", .count = 3, .job = "priority = 10", .resources = "memory = 1000"});
  bench.configure([](SchedulerConfig& config) { config.preemption.service = true; });
  for (const char* id : {"a", "b", "c"})
    bench.submit({.id = id, .job = "priority = 90", .resources = "memory = 1000"});
  CHECK(bench.live("least").empty());
  CHECK(bench.live("a").at(0)->metrics->dimension_exhausted == Tally{{"memory", 256}});
  CHECK(bench.live("usual").size() == 597);

  bench.submit({.count = 600, .job = "priority = 90", .resources = "memory = 1000"});
  CHECK(bench.live().size() == 597);
  CHECK(bench.live("usual").empty());
}

TEST_CASE("a system job preempts for a port") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit({.id = "idle", .job = "priority = 10"});
  bench.submit({.id = "holder", .job = "priority = 20", .group = static_port});
  bench.submit({.type = "system", .group = static_port});
  CHECK(bench.live().size() == 1);
  CHECK(bench.live("holder").empty());
  CHECK(bench.live("idle").size() == 1);
}

TEST_CASE("a large job is placed over many turns, and a small one of higher priority gets between") {
  Bench bench({.placements_a_turn = 10});
  bench.add_nodes(10, 5);
  bench.act([](server::Turn& turn) {
    server::submit_job(turn, sim::parse_job(Sketch{.count = 95, .group = rack_spread()}.hcl()));
  });
  bench.step();
  CHECK(bench.live().size() == 10);
  bench.submit({.id = "urgent", .job = "priority = 90"});
  CHECK(bench.live("urgent").at(0)->create_index < bench.live().at(10)->create_index);
  CHECK(bench.spread("web", "rack") == Tally{{"r0", 19}, {"r1", 19}, {"r2", 19}, {"r3", 19}, {"r4", 19}});
}
