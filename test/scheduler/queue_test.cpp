#include <fmt/format.h>

#include "cmd/server/operations/dry_run.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "cmd/server/operations/quotas.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::test;
using Catch::Contains;

namespace {

// A batch job. Nodes have 4096 MB.
struct Work {
  std::string id;
  std::int64_t memory_mb = 1000;
  std::int64_t count = 1;
  std::string ns = "default";
  int priority = 50;
  std::string takes = "20s";
  std::string limit;

  Sketch sketch() const {
    return {id,
            "batch",
            count,
            fmt::format("namespace = \"{}\"\npriority = {}\nmeta {{ work = \"{}\" }}", ns, priority, takes),
            limit.empty() ? "" : "max_run_duration = " + quote(limit),
            fmt::format("cpu = 10\nmemory = {}", memory_mb)};
  }
};

void submit(Bench& bench, const Work& work) { bench.submit(work.sketch()); }

void apply(Bench& bench, const Namespace& ns) {
  bench.act([&](server::Turn& turn) { server::apply_namespace(turn, ns); });
  bench.run_for(0s);
}

void set_quota(Bench& bench, const QuotaResources& limit) {
  bench.act([&](server::Turn& turn) {
    server::apply_quota(turn, {.name = "team", .limits = {{"global", limit}}});
  });
  bench.run_for(0s);
}

std::size_t started(const Bench& bench, const std::string& id, const std::string& ns = "default") {
  return bench.cluster().find_job({ns, id})->allocs.size();
}

QueueListing queue_of(const Bench& bench) {
  return server::list_queue(bench.state(), bench.now(), [](const std::string&) { return true; });
}

Strings in_line(const Bench& bench) {
  Strings lines;
  for (const QueueEntry& entry : queue_of(bench).jobs)
    lines.push_back(fmt::format("{} {}", entry.job_id, name_of(entry.cause)));
  return lines;
}

// Four that end 5 s apart, so that the node is never empty by itself.
void fill_staggered(Bench& bench, const std::string& limit = {}) {
  for (int number = 0; number < 4; ++number) {
    submit(bench, {.id = fmt::format("early{}", number), .limit = limit});
    if (number < 3) bench.run_for(5s);
  }
}

}  // namespace

TEST_CASE("a job that needs the whole node waits only for what already runs") {
  const int priority = GENERATE(50, 100);
  Bench bench;
  bench.add_nodes(1);
  fill_staggered(bench);
  submit(bench, {.id = "large", .memory_mb = 4096, .priority = priority});
  submit(bench, {.id = "small", .count = 40});
  CHECK(in_line(bench) == Strings{"large first", "small behind"});
  CHECK(queue_of(bench).jobs.at(1).reason == R"(behind "large", for which room is held on node "n0")");
  bench.run_for(10s);
  if (GENERATE(false, true)) bench.restart_server();
  bench.run_for(11s);
  CHECK(started(bench, "large") == 1);
  CHECK(started(bench, "small") == 0);
  bench.run_for(5min);
  CHECK(started(bench, "small") == 40);
  CHECK(bench.cluster().all<Hold>().empty());
}

TEST_CASE("smaller work runs in held room only if its time limit ends in time") {
  Bench bench;
  bench.add_nodes(1);
  submit(bench, {.id = "early", .takes = "9m", .limit = "10m"});
  submit(bench, {.id = "large", .memory_mb = 4096});
  submit(bench, {.id = "unlimited"});
  submit(bench, {.id = "long", .limit = "11m"});
  submit(bench, {.id = "short", .limit = "9m"});
  CHECK(started(bench, "unlimited") == 0);
  CHECK(started(bench, "long") == 0);
  CHECK(started(bench, "short") == 1);
  CHECK_THAT(bench.failure("long").hint, Contains("max_run_duration under 9m55s"));

  submit(bench, {.id = "short"});
  CHECK(bench.live("short").at(0)->group().max_run_duration == 9min);
}

TEST_CASE("smaller work runs on other nodes, and in room that the first in line will not need") {
  Bench bench;
  bench.add_nodes(1);
  submit(bench, {.id = "early", .memory_mb = 2000});
  submit(bench, {.id = "large", .memory_mb = 3000});
  submit(bench, {.id = "beside", .count = 2});
  CHECK(started(bench, "beside") == 1);
  bench.add({.name = "little", .memory_mb = 1024});
  CHECK(started(bench, "beside") == 2);
  CHECK(started(bench, "large") == 0);
}

TEST_CASE("a job that could never fit, or that waits on services, holds nothing") {
  Bench bench;
  bench.add_nodes(1);
  bench.submit({.resources = "memory = 1000"});
  submit(bench, {.id = "early"});
  submit(bench, {.id = "huge", .memory_mb = 5000, .priority = 90});
  submit(bench, {.id = "large", .memory_mb = 4000, .priority = 80});
  submit(bench, {.id = "small"});
  CHECK(started(bench, "small") == 1);
  CHECK(in_line(bench) == Strings{"huge no-node", "large services"});

  bench.stop("web");
  bench.run_for(3s);
  CHECK(in_line(bench) == Strings{"huge no-node", "large first"});
}

TEST_CASE("held room is given up when its job is stopped, and does not bind a higher priority") {
  Bench bench;
  bench.add_nodes(1);
  submit(bench, {.id = "early"});
  submit(bench, {.id = "large", .memory_mb = 4096});
  submit(bench, {.id = "small"});
  submit(bench, {.id = "urgent", .priority = 51});
  CHECK(started(bench, "urgent") == 1);
  CHECK(started(bench, "small") == 0);
  bench.stop("large");
  CHECK(started(bench, "small") == 1);
}

TEST_CASE("a second namespace's task gets the next room") {
  Bench bench;
  bench.add_nodes(1);
  apply(bench, {.name = "other"});
  submit(bench, {.id = "many", .count = 40});
  bench.run_for(10s);
  submit(bench, {.id = "one", .ns = "other"});
  CHECK(in_line(bench) == Strings{"one first", "many behind"});
  bench.run_for(11s);
  CHECK(started(bench, "one", "other") == 1);
  CHECK(started(bench, "many") == 7);
}

TEST_CASE("namespaces get room in proportion to their shares") {
  Bench bench;
  bench.add_nodes(3);
  apply(bench, {.name = "one"});
  apply(bench, {.name = "three", .share = 3});
  submit(bench, {.id = "work", .count = 1000, .ns = "one"});
  submit(bench, {.id = "work", .count = 1000, .ns = "three"});
  bench.run_for(10min);
  CHECK(static_cast<double>(started(bench, "work", "three")) /
            static_cast<double>(started(bench, "work", "one")) ==
        Approx(3).epsilon(0.05));
}

TEST_CASE("a namespace's small jobs do not keep its own large one waiting for ever") {
  Bench bench;
  bench.add_nodes(1);
  apply(bench, {.name = "rich", .share = 100});
  submit(bench, {.id = "steady", .memory_mb = 3000, .count = 1000, .ns = "rich"});
  bench.run_for(7s);
  submit(bench, {.id = "early"});
  bench.run_for(5s);
  submit(bench, {.id = "large", .memory_mb = 4096});
  submit(bench, {.id = "small", .count = 1000});
  bench.run_for(14min);
  REQUIRE(started(bench, "large") == 0);
  CHECK(started(bench, "small") > 30);
  bench.run_for(2min);
  CHECK(started(bench, "large") == 1);
}

TEST_CASE("a share is measured by the resource that the namespace uses most") {
  Bench bench;
  bench.add_nodes(1);
  apply(bench, {.name = "cpu"});
  apply(bench, {.name = "memory"});
  bench.submit({"hot", "batch", 1, R"(namespace = "cpu")", "", "cpu = 3000\nmemory = 100"});
  submit(bench, {.id = "wide", .memory_mb = 2048, .ns = "memory"});
  const std::vector<NamespaceShare> shares = queue_of(bench).namespaces;
  CHECK(shares.at(0).held == 0.75);
  CHECK(shares.at(2).held == 0.5);
  CHECK(shares.at(1).due == 0);
  CHECK(shares.at(2).due == 0.5);
}

TEST_CASE("usage survives a restart, and halves in an hour") {
  Bench bench;
  bench.add_nodes(1);
  submit(bench, {.id = "work", .memory_mb = 4096, .takes = "1h"});
  bench.run_for(1h);
  bench.restart_server();
  CHECK(queue_of(bench).namespaces.at(0).average == Approx(0.5).epsilon(0.01));
  bench.run_for(1h);
  CHECK(queue_of(bench).namespaces.at(0).average == Approx(0.25).epsilon(0.01));
}

TEST_CASE("within a namespace, jobs of any size start in the order of submission") {
  Bench bench;
  bench.add_nodes(1);
  const Strings ids = {"d", "a", "c", "b"};
  for (std::size_t number = 0; number < ids.size(); ++number)
    submit(bench, {.id = ids[number], .memory_mb = number % 2 == 0 ? 2100 : 4000});
  for (std::size_t next = 1; next < ids.size(); ++next) {
    CHECK(started(bench, ids[next]) == 0);
    bench.run_for(20s);
    CHECK(started(bench, ids[next]) == 1);
  }
}

TEST_CASE("work over its quota waits, says so in figures, holds no node, and starts when there is room") {
  Bench bench;
  bench.add_nodes(1);
  set_quota(bench, {.memory_mb = 2500});
  apply(bench, {.name = "default", .quota = "team"});
  apply(bench, {.name = "free"});
  const Work work{.id = "work", .count = 5};
  const JobEntry planned = server::entry_if_submitted(bench.state(), sim::parse_job(work.sketch().hcl()));
  CHECK(server::plan_job(bench.state(), planned, bench.now()).failed_groups.at("main").quota_exhausted ==
        Strings{"memory exhausted (3000 needed > 2500 limit)"});

  submit(bench, work);
  CHECK(started(bench, "work") == 2);
  CHECK(queue_of(bench).jobs.at(0).reason ==
        R"(over quota "team": memory exhausted (3000 needed > 2500 limit))");
  submit(bench, {.id = "other", .memory_mb = 2096, .ns = "free", .priority = 1});
  CHECK(started(bench, "other", "free") == 1);
  bench.run_for(21s);
  CHECK(started(bench, "work") == 4);
  set_quota(bench, {.memory_mb = 3000});
  CHECK(started(bench, "work") == 5);
}

TEST_CASE("jobs that waited for their quota all run once they only lack room") {
  Bench bench;
  bench.add_nodes(1);
  set_quota(bench, {.memory_mb = 3000});
  apply(bench, {.name = "default", .quota = "team"});
  for (const char* id : {"a", "b", "c"}) submit(bench, {.id = id, .memory_mb = 3000});
  CHECK(in_line(bench) == Strings{"b quota", "c quota"});
  set_quota(bench, {});
  CHECK(in_line(bench) == Strings{"b first", "c behind"});
  bench.run_for(41s);
  CHECK(started(bench, "c") == 1);
}

TEST_CASE("under a quota, small jobs do not starve a large one that is ahead of them") {
  Bench bench;
  bench.add_nodes(2);
  set_quota(bench, {.memory_mb = 4000});
  apply(bench, {.name = "default", .quota = "team"});
  fill_staggered(bench);
  submit(bench, {.id = "large", .memory_mb = 4000});
  submit(bench, {.id = "small", .count = 40});
  bench.run_for(10s);
  CHECK_THAT(queue_of(bench).jobs.at(1).reason, Contains("kept for a job ahead"));
  bench.run_for(11s);
  CHECK(started(bench, "large") == 1);
  CHECK(started(bench, "small") == 0);
  bench.run_for(5min);
  CHECK(started(bench, "small") == 40);
}

TEST_CASE("a job that services leave no quota for keeps none") {
  Bench bench;
  bench.add_nodes(2);
  set_quota(bench, {.memory_mb = 4000});
  apply(bench, {.name = "default", .quota = "team"});
  bench.submit({.resources = "memory = 1000"});
  submit(bench, {.id = "early"});
  submit(bench, {.id = "large", .memory_mb = 4000});
  submit(bench, {.id = "small"});
  CHECK(started(bench, "small") == 1);
}

TEST_CASE("a service that fills its quota can still be updated, and cannot grow") {
  Bench bench;
  bench.add_nodes(2);
  set_quota(bench, {.memory_mb = 200});
  apply(bench, {.name = "default", .quota = "team"});
  bench.submit({.count = 2});
  bench.run_for(1min);
  bench.submit({.count = 2, .release = 1});
  bench.run_for(2min);
  CHECK(bench.versions() == Versions{1, 1});
  bench.submit({.count = 3, .release = 1});
  CHECK(bench.live().size() == 2);
}

TEST_CASE("a system job stops at its quota") {
  Bench bench;
  bench.add_nodes(3);
  set_quota(bench, {.cores = 2});
  apply(bench, {.name = "default", .quota = "team"});
  bench.submit({.type = "system", .resources = "cores = 1\nmemory = 100"});
  CHECK(bench.live().size() == 2);
  apply(bench, {.name = "default"});
  CHECK(bench.live().size() == 3);
}

TEST_CASE("a job that is too large for its quota and for every node is told of both") {
  Bench bench;
  bench.add_nodes(1);
  set_quota(bench, {.memory_mb = 2500});
  apply(bench, {.name = "default", .quota = "team"});
  submit(bench, {.id = "web", .memory_mb = 9000});
  CHECK_THAT(
      server::explain_job(bench.state(), bench.entry(), bench.now(), 1).groups.at(0).suggestion,
      Contains("lower memory") && Contains(R"(also over quota "team": memory exhausted (9000 needed)"));
}

TEST_CASE("a job that is larger than its whole quota is not told to wait for other work") {
  Bench bench;
  bench.add_nodes(2);
  set_quota(bench, {.memory_mb = 2500});
  apply(bench, {.name = "default", .quota = "team"});
  submit(bench, {.id = "early"});
  const auto suggestion = [&] {
    return server::explain_job(bench.state(), bench.entry(), bench.now(), 1).groups.at(0).suggestion;
  };

  submit(bench, {.id = "web", .memory_mb = 3000});
  CHECK(queue_of(bench).jobs.at(0).reason ==
        R"(over quota "team" even by itself: memory exhausted (3000 needed > 2500 limit))");
  CHECK(suggestion() == R"(raise quota "team" (or ask for less))");

  set_quota(bench, {.memory_mb = 3500});
  CHECK(queue_of(bench).jobs.at(0).reason ==
        R"(over quota "team": memory exhausted (4000 needed > 3500 limit))");
  CHECK(suggestion() == R"(raise quota "team" (or let other work under it end))");
}
