#include "scheduler/explain/diagnosis.hpp"

#include <cstddef>
#include <memory>
#include <string>

#include <fmt/format.h>

#include "lib/reflect/record_json.hpp"
#include "scheduler/rank/placement.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::scheduler;
using namespace orch::test;

namespace {

void put_varied_node(State& state, Random& random, Id id) {
  sim::Shape shape{.name = "n" + id.short_str(),
                   .datacenter = fmt::format("dc{}", random.below(2)),
                   .cpu = static_cast<std::int64_t>(1000 + 500 * random.below(4)),
                   .memory_mb = static_cast<std::int64_t>(1000 + 500 * random.below(4))};
  shape.meta["rack"] = fmt::format("r{}", random.below(3));
  Node node = sim::make_node(shape);
  node.id = id;
  node.status = random.below(10) == 0 ? NodeStatus::down : NodeStatus::ready;
  node.node_class = fmt::format("c{}", random.below(2));
  if (random.below(10) == 0) node.max_allocs = 1;
  if (random.below(10) == 0) node.drivers.clear();
  normalize(node);
  if (random.below(5) == 0) {
    node.resources.max_dynamic_port = node.resources.min_dynamic_port + 2;
    node.reserved.networks.ports = fmt::format("22,{}", node.resources.min_dynamic_port);
  }
  state.put(std::move(node));
}

Sketch varied_job(Random& random, const std::string& id) {
  const Strings demands = {"",
                           "",
                           constraint("${meta.rack}", "=", "r1"),
                           constraint("${meta.rack}", "=", "r2"),
                           constraint("${meta.rack}", "=", "r7"),
                           "constraint { distinct_hosts = true }\n"};
  const Strings networks = {"", block("network", {R"(port "a" {})"}),
                            block("network", {R"(port "a" { static = 80 })"})};
  return {.id = id,
          .count = 40,
          .job = random.below(3) == 0 ? R"(datacenters = ["dc1"])" : "",
          .group = demands[random.below(demands.size())] + networks[random.below(networks.size())],
          .resources =
              fmt::format("cpu = {}\nmemory = {}", 100 + 400 * random.below(7), 100 + 400 * random.below(7))};
}

// Places what fits of the job, and returns how many nodes the diagnosis of the rest has looked at.
std::size_t place_and_diagnose(State& state, Random& random, Cache& cache, const Sketch& sketch) {
  CAPTURE(sketch.hcl());
  const JobPtr job = state.add_version(sim::parse_job(sketch.hcl()));
  const Cluster& cluster = state.cluster();
  Context context{.now = Time(), .random = random, .budget = 1000, .cache = &cache};
  PlanBuilder builder(cluster, *cluster.find_job(job->key()), {}, context);
  PlacementRequest request{.job = &job, .group = job->groups.data(), .count = sketch.count};
  place_all(builder, {&request, 1});

  NodeScorer scorer(builder, *job, job->groups[0]);
  const std::vector<RejectedNode> sample = sample_rejected_nodes(scorer);
  const PlacementMetrics of_all = failure_metrics(scorer, find_rejected_nodes(scorer, cluster.node_list));
  REQUIRE(json_of(failure_metrics(scorer, sample)) == json_of(of_all));
  for (const std::shared_ptr<Allocation>& alloc : builder.plan.allocs) {
    REQUIRE(scorer.filter.rejection(*state.node(alloc->node_id)) == nullptr);
    state.put(alloc);
  }
  return sample.size();
}

}  // namespace

TEST_CASE("a failure's metrics are those that a look at every node would give") {
  const std::uint64_t seed = GENERATE(range(0, 20));
  CAPTURE(seed);
  Random random(seed);
  State state;
  Cache cache;
  const std::vector<const NodeEntry*>& nodes = state.cluster().node_list;
  const auto any_node = [&] { return nodes[random.below(nodes.size())]->node->id; };
  for (int number = 0; number < 100; ++number) put_varied_node(state, random, random.id());
  for (int number = 0; number < 30; ++number) {
    place_and_diagnose(state, random, cache, varied_job(random, fmt::format("j{}", number)));
    put_varied_node(state, random, any_node());
    state.erase_node(any_node());
    put_varied_node(state, random, random.id());
  }
}

TEST_CASE("a failure looks at no more nodes in a large cluster than there are kinds of them") {
  Random random(1);
  State state;
  Cache cache;
  for (int number = 0; number < 2000; ++number) put_varied_node(state, random, random.id());
  CHECK(place_and_diagnose(state, random, cache, {.resources = "memory = 9000"}) <= 8);
}
