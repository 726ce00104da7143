// What one small operation costs, in a cluster of some size and in one of ten times that.
#include <fmt/format.h>

#include "test/bench/meter.hpp"
#include "test/bench/trials.hpp"

namespace orch::bench {
namespace {

// Nodes that jobs of ten allocations fill, and as many waiting jobs as a fifth of the nodes.
Figures operations_on(const Product& orch, std::int64_t nodes) {
  const Subject subject(orch, Subject::Role::server);
  subject.await_ready();
  const SimulatedNodes fleet(orch, subject, nodes, 5);
  seconds_to_place(subject, {.id = "filler", .type = "batch", .count = 10, .cpu = 6400, .priority = 20},
                   nodes);
  in_parallel(4, nodes / 5, [&](std::int64_t number) {
    subject.submit({.id = fmt::format("waiting-{}", number), .type = "batch", .cpu = 30'000, .priority = 20});
  });
  subject.submit({.id = "parent", .type = "batch", .priority = 20, .max_concurrent = 1});
  subject.send("PUT", "/v1/job/parent/dispatch");
  subject.send("PUT", "/v1/operator/scheduler/configuration",
               Value::Object{{"PreemptionConfig", Value::Object{{"ServiceSchedulerEnabled", true}}}});

  Figures figures;
  Cost all;
  const auto measure = [&](const std::string& what, int runs, const std::function<void(int)>& operation) {
    const Cost cost = cost_of(subject, [&] {
      for (int run = 0; run < runs; ++run) operation(run);
    });
    figures.push_back(
        {fmt::format("{} nodes: CPU to {}", nodes, what), cost.cpu_seconds * 1000 / runs, "ms"});
    all += cost;
  };
  measure("dispatch", 100, [&](int) { subject.send("PUT", "/v1/job/parent/dispatch"); });
  measure("search by prefix", 100, [&](int) {
    subject.send("PUT", "/v1/search", Value::Object{{"Prefix", "filler-12"}, {"Context", "all"}});
  });
  measure("search by a part of a name", 20, [&](int) {
    subject.send("PUT", "/v1/search/fuzzy", Value::Object{{"Text", "ller-12"}, {"Context", "all"}});
  });
  measure("queue a job of a new size", 50, [&](int run) {
    subject.submit({.id = fmt::format("late-{}", run), .type = "batch", .cpu = 30'001 + run, .priority = 20});
  });
  measure("list the queue", 20, [&](int) { subject.get("/v1/queue"); });
  measure("explain why a job waits", 20,
          [&](int run) { subject.get(fmt::format("/v1/job/waiting-{}/explain", run)); });
  measure("preempt for a job", 50, [&](int run) {
    subject.await_placed(subject.submit({.id = fmt::format("urgent-{}", run), .cpu = 6400, .priority = 90}));
  });
  // Or all the old evaluations would be collected along with the stopped jobs.
  subject.send("PUT", "/v1/system/gc");
  measure("stop a job", 50, [&](int run) { subject.send("DELETE", fmt::format("/v1/job/filler-{}", run)); });
  measure("collect those 50", 1, [&](int) { subject.send("PUT", "/v1/system/gc"); });
  insist(subject.http().send({.target = "/v1/job/filler-0"}).status == 404, "the stopped jobs are gone");
  figures.push_back({"The slowest read meanwhile", all.slowest_read_ms, "ms"});
  return figures;
}

}  // namespace

Figures operations(const Product& orch) {
  Figures figures = operations_on(orch, 500);
  for (const Figure& figure : operations_on(orch, 5000)) figures.push_back(figure);
  return figures;
}

}  // namespace orch::bench
