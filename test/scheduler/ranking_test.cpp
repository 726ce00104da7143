#include <algorithm>
#include <functional>
#include <memory>
#include <optional>

#include <fmt/format.h>

#include "scheduler/rank/placement.hpp"
#include "scheduler/rank/rank_iterator.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::scheduler;
using namespace orch::test;

namespace {

std::string random_preferences(Random& random) {
  const Strings choices = {
      block("spread", {R"(attribute = "${meta.rack}")"}),
      block("spread",
            {R"(attribute = "${node.datacenter}")", "weight = 80", R"(target "dc0" { percent = 70 })"}),
      block("affinity", {R"(attribute = "${meta.rack}")", R"(value = "r1")"}),
      block("affinity", {R"(attribute = "${node.datacenter}")", R"(value = "dc1")", "weight = -30"}),
      constraint("${meta.rack}", "!=", "r2"),
      constraint("${meta.rack}", "distinct_property", "6"),
      "constraint { distinct_hosts = true }\n",
  };
  std::string chosen;
  for (const std::string& selection : choices) chosen += random.below(3) == 0 ? selection : "";
  return chosen;
}

void populate(Bench& bench, Random& random) {
  for (std::uint64_t node = 3 + random.below(15); node > 0; --node) {
    sim::Shape shape{.name = fmt::format("n{}", node),
                     .datacenter = fmt::format("dc{}", random.below(3)),
                     .cpu = static_cast<std::int64_t>(1000 + 500 * random.below(4)),
                     .memory_mb = static_cast<std::int64_t>(1000 + 500 * random.below(4))};
    if (random.below(8) > 0) shape.meta["rack"] = fmt::format("r{}", random.below(5));
    bench.add(shape);
  }
  bench.submit(
      {.id = "filler", .type = "batch", .count = 10, .job = "priority = 10", .resources = "memory = 600"});
  if (random.below(2) == 0)
    bench.configure([](SchedulerConfig& config) { config.preemption.service = true; });
}

// Scores every node from nothing, with property counts that are counted afresh.
std::optional<Rank> naive_merit(PlanBuilder& builder, const PlacementHints& hints,
                                const NodeEntry* only = nullptr) {
  const Job& job = *builder.entry.job;
  NodeScorer scorer(builder, job, job.groups[0]);
  std::optional<Rank> best;
  for (const NodeEntry* node : builder.cluster.node_list) {
    if (only != nullptr && node != only) continue;
    if (scorer.filter.rejection(*node->node) != nullptr || !scorer.properties.allows(*node->node)) continue;
    const std::optional<NodeOption> option =
        scorer.option(*node, hints, may_preempt(builder.cluster.config(), job));
    if (!option) continue;
    const Rank rank =
        NodeScorer::complete(scorer.rank_at(scorer.properties.position_of(*node->node), hints), *option);
    if (!best || rank.beats(*best)) best = rank;
  }
  return best;
}

// Returns how many nodes the ranking has looked at.
std::int64_t check_ranking(const Cluster& cluster, Time now, Random& random, const std::string& preferences,
                           Cache* cache = nullptr) {
  const JobEntry entry{{"default", "web"},
                       std::make_shared<const Job>(sim::parse_job(
                           Sketch{.count = 40, .group = preferences, .resources = "memory = 400"}.hcl()))};
  const TaskGroup& group = entry.job->groups[0];
  Context context{.now = now, .random = random, .cache = cache};
  PlanBuilder builder(cluster, entry, {}, context);
  NodeScorer scorer(builder, *entry.job, group);
  RankIterator iterator(scorer, group.count);

  for (std::uint32_t index = 0; index < group.count; ++index) {
    const std::vector<const NodeEntry*>& nodes = cluster.node_list;
    const Allocation failed{.node_id = nodes[random.below(nodes.size())]->node->id,
                            .client = ClientStatus::failed};
    const PlacementHints hints{random.below(4) == 0 ? &failed : nullptr};
    const std::optional<Rank> best = naive_merit(builder, hints);
    auto selection = iterator.best(hints);
    REQUIRE(selection.has_value() == best.has_value());
    if (!selection) break;

    const NodeEntry& node = *selection->node;
    const Rank chosen = naive_merit(builder, hints, &node).value();
    REQUIRE(chosen.tier() == best->tier());
    REQUIRE(chosen.final_score == Approx(best->final_score).margin(1e-12));
    REQUIRE(selection->scores.front().final_score == Approx(chosen.final_score).margin(1e-6));
    REQUIRE(std::ranges::is_sorted(selection->scores, std::greater(), &NodeScore::final_score));
    commit(scorer, {&entry.job, &group, index}, *selection, {});
    iterator.rescore(node);
  }
  return iterator.metrics()->nodes_evaluated;
}

}  // namespace

TEST_CASE("the ranking picks what scoring every node for every allocation would") {
  const std::uint64_t seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  Random random(seed);
  Bench bench;
  populate(bench, random);
  check_ranking(bench.cluster(), bench.now(), random, random_preferences(random));
}

TEST_CASE("in a large cluster, spreads and affinities get the best of all nodes from a look at few") {
  const std::uint64_t seed = GENERATE(range(0, 6));
  CAPTURE(seed);
  Random random(seed);
  State state;
  const auto put_node = [&](Id id) {
    sim::Shape shape{.name = "n",
                     .datacenter = fmt::format("dc{}", random.below(3)),
                     .cpu = static_cast<std::int64_t>(1000 + random.below(3000)),
                     .memory_mb = static_cast<std::int64_t>(300 + random.below(3000))};
    if (random.below(8) > 0) shape.meta["rack"] = fmt::format("r{}", random.below(5));
    Node node = sim::make_node(shape);
    node.id = id;
    node.status = NodeStatus::ready;
    normalize(node);
    state.put(std::move(node));
  };
  for (int number = 0; number < 700; ++number) put_node(random.id());
  if (seed % 2 == 1) state.put(SchedulerConfig{.algorithm = "spread"});
  const std::string preferences =
      block("spread", {R"(attribute = "${meta.rack}")"}) + random_preferences(random);
  Cache cache;
  check_ranking(state.cluster(), Time(), random, preferences, &cache);

  // What the cache knows of these is now wrong.
  const std::vector<const NodeEntry*>& nodes = state.cluster().node_list;
  for (int number = 0; number < 200; ++number) put_node(nodes[random.below(nodes.size())]->node->id);
  for (int number = 0; number < 50; ++number) state.erase_node(nodes[random.below(nodes.size())]->node->id);
  check_ranking(state.cluster(), Time(), random, preferences, &cache);
  CHECK(check_ranking(state.cluster(), Time(), random, block("spread", {R"(attribute = "${meta.rack}")"})) <
        100);
}

TEST_CASE("no room in a large cluster is overlooked") {
  State state;
  Random random(1);
  for (int number = 0; number < 700; ++number) {
    Node node = sim::make_node({.name = "n", .memory_mb = number < 690 ? 100 : 200});
    node.id = random.id();
    node.status = NodeStatus::ready;
    normalize(node);
    state.put(std::move(node));
  }
  const JobPtr job = state.add_version(sim::parse_job(Sketch{.count = 711}.hcl()));
  Context context{Time(), random};
  const Plan plan = schedule(state.cluster(), *state.cluster().find_job(job->key()), {}, context);
  CHECK(plan.allocs.size() == 710);
  CHECK(plan.queued.at("main") == 1);
}
