// Work that is not uniform: many jobs that wait, one huge group, and services that all differ.
#include <algorithm>
#include <map>
#include <optional>

#include <fmt/format.h>

#include "cmd/client/link/http_link.hpp"
#include "test/bench/meter.hpp"
#include "test/bench/silent_nodes.hpp"
#include "test/bench/trials.hpp"

namespace orch::bench {
namespace {

using Members = Value::Object;

Value condition(const std::string& attribute, const std::string& operand, const std::string& value) {
  return Members{{"LTarget", attribute}, {"Operand", operand}, {"RTarget", value}};
}

std::int64_t count_listed(const Subject& subject, const std::string& target) {
  return std::ssize(subject.get(target).list());
}

// `describe` makes each of the waiting jobs one that cannot run.
Cost stop_beside_waiting(const Product& orch, std::int64_t nodes, void (*describe)(Workload&, std::int64_t)) {
  const Subject subject(orch, Subject::Role::server);
  subject.await_ready();
  const SimulatedNodes fleet(orch, subject, nodes);
  subject.submit({.id = "everywhere", .type = "system"});
  subject.await_summary("everywhere", "Running", nodes);
  in_parallel(4, nodes / 2, [&](std::int64_t number) {
    Workload job{.id = fmt::format("waiting-{}", number), .memory_mb = 100 + number};
    describe(job, number);
    subject.submit(job);
  });
  const Cost cost = cost_of(subject, [&] { subject.send("DELETE", "/v1/job/everywhere"); });
  subject.await_summary("everywhere", "Complete", nodes);
  insist(count_listed(subject, "/v1/evaluations?status=blocked") == nodes / 2, "all the jobs still wait");
  return cost;
}

void constrain(Workload& job, const std::string& pattern) {
  job.more_of_job["Constraints"] = Value::List{condition("${node.unique.name}", "regexp", pattern)};
}

// A batch group of which 100 run at a time, on nodes that report only what they are told to.
class LargeGroup {
 public:
  LargeGroup(const Product& orch, std::int64_t count) : subject_(orch, Subject::Role::server) {
    subject_.await_ready();
    secrets_ = register_with_orch(4647, 10, Subject::racks);
    probe_.emplace(subject_);
    subject_.submit({.id = "sweep", .type = "batch", .count = count, .cpu = 6400});
    await_room_filled();
  }

  double slowest_read_ms() const { return probe_->slowest_ms(); }

  void finish(std::int64_t count) {
    for (; count > 0; count -= at_once) send(ends_of(at_once));
  }

  // The server's, from the report of one allocation's end until the next one is placed.
  double milliseconds_of_cpu_an_end() {
    std::vector<double> samples;
    for (int run = 0; run < 21; ++run) {
      const rpc::Report report = ends_of(1);
      const double before = cpu_seconds_of(subject_.pid());
      send(report);
      samples.push_back((cpu_seconds_of(subject_.pid()) - before) * 1000);
    }
    return median(samples);
  }

 private:
  static constexpr std::int64_t at_once = 100;

  void await_room_filled() const { subject_.await_summary("sweep", "Starting", at_once); }

  rpc::Report ends_of(std::int64_t count) const {
    const Value page = subject_.get(
        fmt::format("/v1/allocations?per_page={}&reverse=true&filter=ClientStatus+%3D%3D+pending", count));
    rpc::Report report;
    for (const Value& alloc : page.list()) {
      const Id node = *Id::parse(alloc["NodeID"].text());
      report.nodes.push_back(
          {{node, secrets_.at(node)}, {{*Id::parse(alloc["ID"].text()), ClientStatus::complete}}});
    }
    return report;
  }

  void send(const rpc::Report& report) {
    link_.ask(report);
    await_room_filled();
  }

  Subject subject_;
  std::optional<Probe> probe_;
  client::HttpLink link_{{.servers = {"127.0.0.1:4647"}}};
  std::map<Id, Id> secrets_;
};

constexpr std::int64_t instances_of_service = 10;

Workload varied_service(std::int64_t number) {
  Value affinity = condition("${meta.rack}", "=", fmt::format("r{}", number % Subject::racks));
  if (number % 2 == 1) affinity = condition("${node.datacenter}", "=", fmt::format("dc{}", 1 + number % 3));
  affinity.set("Weight", 10 + number % 80);
  const Value network =
      Members{{"DynamicPorts", Value::List{Members{{"Label", "http"}}, Members{{"Label", "admin"}}}}};
  return {.id = fmt::format("service-{}", number),
          .count = instances_of_service,
          .cpu = 100 + number * 37 % 1900,
          .memory_mb = 64 + number * 53 % 1984,
          .spreads_over_racks = true,
          .more_of_job = {{"Affinities", Value::List{affinity}}},
          .more_of_group = {{"Networks", Value::List{network}}}};
}

void insist_all_run(const Subject& subject, std::int64_t services, const Strings& left_nodes) {
  const Value running = subject.get("/v1/allocations?task_states=false&filter=ClientStatus+%3D%3D+running");
  insist(std::ssize(running.list()) == services * instances_of_service, "every service runs in full");
  for (const Value& alloc : running.list())
    insist(std::ranges::count(left_nodes, alloc["NodeID"].text()) == 0,
           "nothing runs on the nodes that left");
}

struct ServiceCosts {
  Cost place, drain, lose;
  // A replacement may land on a node that is yet to be drained or missed, and then moves again.
  double evaluations = 0;

  Cost total() const { return (Cost(place) += drain) += lose; }
};

ServiceCosts serve_varied(const Product& orch, std::int64_t nodes, Probing probing) {
  const Subject subject(orch, Subject::Role::server, 0, R"(server { heartbeat_grace = "10s" })");
  subject.await_ready();
  // Each calls by itself. In batches, the smaller cluster's few would fall silent, and get their news, all at
  // once.
  const SimulatedNodes staying(orch, subject, nodes / 5 * 3, 1, "dc1");
  const SimulatedNodes drained(orch, subject, nodes / 5, 1, "dc2");
  std::optional<SimulatedNodes> lost(std::in_place, orch, subject, nodes / 5, 1, "dc3");
  const Strings lost_ids = lost->ids();
  const std::int64_t services = nodes / 4;

  ServiceCosts costs;
  costs.place = Meter(subject, probing).finish([&] {
    in_parallel(4, services, [&](std::int64_t number) { subject.submit(varied_service(number)); });
  });
  insist_all_run(subject, services, {});
  costs.drain = Meter(subject, probing).finish([&] {
    in_parallel(4, std::ssize(drained.ids()), [&](std::int64_t number) {
      subject.send("PUT", "/v1/node/" + drained.ids()[number] + "/drain",
                   Members{{"DrainSpec", Members{{"Deadline", Duration(1h).count()}}}});
    });
  });
  insist_all_run(subject, services, drained.ids());
  const Meter meter(subject, probing);
  lost.reset();
  const auto await_down = [&](const std::string& id) {
    subject.await("/v1/node/" + id, [](const Value& node) { return node["Status"].text() == "down"; });
  };
  costs.lose = meter.finish([&] { std::ranges::for_each(lost_ids, await_down); });
  insist_all_run(subject, services, lost_ids);
  costs.evaluations = static_cast<double>(count_listed(subject, "/v1/evaluations"));
  return costs;
}

}  // namespace

Figures waiting_jobs(const Product& orch) {
  const auto one_pattern = [](Workload& job, std::int64_t) { constrain(job, "^gpu-[0-9]+$"); };
  const auto own_pattern = [](Workload& job, std::int64_t number) {
    constrain(job, fmt::format("^gpu-{}$", number));
  };
  const auto too_large = [](Workload& job, std::int64_t) {
    constrain(job, "^sim-[0-9]+$");
    job.memory_mb += 65'536;
  };
  const Cost small = stop_beside_waiting(orch, 200, one_pattern);
  Cost all = stop_beside_waiting(orch, 2000, one_pattern);
  Figures figures = {{"Stop a system job on 200 nodes, 100 jobs waiting: CPU", small.cpu_seconds, "s"},
                     {"On 2,000 nodes, 1,000 waiting on one pattern", all.cpu_seconds, "s"}};
  const Cost different = stop_beside_waiting(orch, 2000, own_pattern);
  const Cost matching = stop_beside_waiting(orch, 2000, too_large);
  figures.push_back({"Each on a pattern of its own", different.cpu_seconds, "s"});
  figures.push_back({"All nodes match, and none has room", matching.cpu_seconds, "s"});
  figures.push_back({"The slowest read meanwhile", ((all += different) += matching).slowest_read_ms, "ms"});
  return figures;
}

Figures waiting_group(const Product& orch) {
  Figures figures = {{"One allocation ends, of a group of 1,000: CPU",
                      LargeGroup(orch, 1000).milliseconds_of_cpu_an_end(), "ms"}};
  LargeGroup million(orch, 1'000'000);
  figures.push_back({"Of a group of 1,000,000", million.milliseconds_of_cpu_an_end(), "ms"});
  million.finish(100'000);
  figures.push_back({"The same, once 100,000 have ended", million.milliseconds_of_cpu_an_end(), "ms"});
  figures.push_back({"The slowest read meanwhile", million.slowest_read_ms(), "ms"});
  return figures;
}

Figures varied_services(const Product& orch) {
  Figures figures;
  std::vector<Cost> totals;
  for (const std::int64_t nodes : {200, 2000}) {
    // The smaller costs less than the probe does, so the slowest read is taken from a run of its own.
    const ServiceCosts costs = serve_varied(orch, nodes, Probing::off);
    figures.push_back({fmt::format("{} services on {} nodes: CPU to place", nodes / 4, nodes),
                       costs.place.cpu_seconds, "s"});
    figures.push_back({"To drain a fifth", costs.drain.cpu_seconds, "s"});
    figures.push_back({"To lose a fifth", costs.lose.cpu_seconds, "s"});
    figures.push_back({"Evaluations in all", costs.evaluations, ""});
    totals.push_back(costs.total());
  }
  figures.push_back(
      {"The larger over the smaller", totals.back().cpu_seconds / totals.front().cpu_seconds, "x"});
  figures.push_back(
      {"The slowest read meanwhile", serve_varied(orch, 2000, Probing::on).total().slowest_read_ms, "ms"});
  return figures;
}

}  // namespace orch::bench
