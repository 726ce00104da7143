#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "test/bench/trials.hpp"

namespace orch::bench {
namespace {

// Of the jobs whose IDs start with "spread": how many allocations would have to move to make them even.
double spread_error(const Subject& subject, const Value& allocs) {
  const Value nodes = subject.get("/v1/nodes");
  NameMap<std::int64_t> rack_of;
  for (const Value& node : nodes.list())
    rack_of[node["ID"].text()] = *parse_integer(split(node["Name"].text(), '-').back()) % Subject::racks;
  NameMap<std::map<std::int64_t, std::int64_t>> counts;
  for (const Value& alloc : allocs.list()) {
    if (alloc["JobID"].text().starts_with("spread"))
      ++counts[alloc["JobID"].text()][rack_of.at(alloc["NodeID"].text())];
  }
  std::int64_t misplaced = 0;
  for (const auto& [job, racks] : counts) {
    std::int64_t total = 0;
    for (const auto& [rack, count] : racks) total += count;
    for (const auto& [rack, count] : racks)
      misplaced += std::max<std::int64_t>(0, count - total / Subject::racks);
  }
  return static_cast<double>(misplaced);
}

}  // namespace

double seconds_to_place(const Subject& subject, const Workload& each, std::int64_t jobs) {
  Strings evals(jobs);
  const int threads = static_cast<int>(std::min<std::int64_t>(jobs, 16));
  const double seconds = seconds_for([&] {
    in_parallel(threads, jobs, [&](std::int64_t number) {
      Workload workload = each;
      workload.id = fmt::format("{}-{}", each.id, number);
      evals[number] = subject.submit(workload);
    });
    in_parallel(threads, jobs, [&](std::int64_t number) { subject.await_placed(evals[number]); });
  });
  const Value listed = subject.get("/v1/jobs?prefix=" + each.id + "-");
  std::int64_t placed = 0;
  for (const Value& job : listed.list()) {
    for (const char* column : {"Starting", "Running"})
      placed += job["JobSummary"]["Summary"]["g"][column].integer();
  }
  const std::int64_t wanted =
      jobs * (each.type == "system" ? std::ssize(subject.get("/v1/nodes").list()) : each.count);
  insist(placed == wanted, fmt::format("{} allocations exist, rather than {}", wanted, placed));
  return seconds;
}

Figures bin_packing(const Product& product) {
  const Subject subject(product, Subject::Role::server);
  subject.await_ready();
  subject.add_silent_nodes(1000);
  const double before = megabytes_in(subject.pid(), "smaps_rollup", "Pss");
  const double seconds = seconds_to_place(subject, {.id = "pack", .count = 1000}, 10);
  const double grown = megabytes_in(subject.pid(), "smaps_rollup", "Pss") - before;
  return {{"Bin-pack 10 jobs of 1,000 on 1,000 nodes", seconds * 1000, "ms"},
          {"Server memory an allocation", grown * 1024 / 10'000, "KB"}};
}

Figures spreading(const Product& product) {
  const Subject subject(product, Subject::Role::server);
  subject.await_ready();
  subject.add_silent_nodes(1000);
  const double seconds =
      seconds_to_place(subject, {.id = "spread", .count = 400, .spreads_over_racks = true}, 3);
  return {{"Spread 3 jobs of 400 over 20 racks", seconds * 1000, "ms"},
          {"Allocations off an even spread, in that run",
           spread_error(subject, subject.get("/v1/allocations")), ""}};
}

Figures placement_quality(const Product& product) {
  const Subject subject(product, Subject::Role::server);
  subject.await_ready();
  subject.add_silent_nodes(200);
  for (std::int64_t number = 0; number < 60; ++number) {
    const bool spreads = number % 10 == 9;
    subject.await_placed(subject.submit({.id = fmt::format("{}-{}", spreads ? "spread" : "mixed", number),
                                         .type = number % 4 == 2 ? "batch" : "service",
                                         .count = spreads ? 40 : 1 + number * 7 % 12,
                                         .cpu = 500 << (number % 5),
                                         .memory_mb = 512 << (number * 3 % 5),
                                         .spreads_over_racks = spreads}));
  }
  const Value allocs = subject.get("/v1/allocations");
  std::set<std::string> used;
  for (const Value& alloc : allocs.list()) used.insert(alloc["NodeID"].text());
  return {{"Mixed workload: nodes used, of 200", static_cast<double>(used.size()), ""},
          {"Mixed workload: allocations off an even spread", spread_error(subject, allocs), ""}};
}

Figures one_machine(const Product& product) {
  std::optional<Subject> subject;
  std::vector<double> starts;
  for (int run = 0; run < 5; ++run) {
    subject.reset();
    starts.push_back(
        seconds_for([&] { subject.emplace(product, Subject::Role::server_and_client).await_ready(); }));
  }
  std::this_thread::sleep_for(3s);
  const double idle = megabytes_of_orchestrator();
  const double status = median_seconds(
      31, [&] { Process({product.binary, "node", "status"}, subject->file("cli.log")).await_success(); });

  int jobs = 0;
  const auto run = [&](std::int64_t count) {
    const std::string id = fmt::format("true-{}", ++jobs);
    subject->submit(
        {.id = id, .type = "batch", .count = count, .cpu = 10, .memory_mb = 16, .command = {"/bin/true"}});
    subject->await_summary(id, "Complete", count);
  };
  const double one = median_seconds(7, [&] { run(1); });

  const double before = megabytes_of_orchestrator();
  subject->submit({.id = "sleepers", .count = 50, .cpu = 10, .memory_mb = 16});
  subject->await_summary("sleepers", "Running", 50);
  std::this_thread::sleep_for(3s);
  const double overhead = (megabytes_of_orchestrator() - before) / 50;
  subject->send("DELETE", "/v1/job/sleepers");
  subject->await_summary("sleepers", "Complete", 50);

  // The fastest, as Nomad's client may ask before its server has a signing key, and then pause for 15 s.
  return {{"Agent start to node ready", std::ranges::min(starts) * 1000, "ms"},
          {"Idle agent memory", idle, "MB"},
          {"`node status`, as a whole process", status * 1000, "ms"},
          {"Submit to complete, one `true`", one * 1000, "ms"},
          {"Memory overhead a running task", overhead, "MB"},
          {"100 short tasks on one node", median_seconds(3, [&] { run(100); }) * 1000, "ms"}};
}

}  // namespace orch::bench
