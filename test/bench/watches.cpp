#include <algorithm>
#include <filesystem>
#include <iterator>
#include <thread>

#include <fmt/format.h>

#include "lib/base/clock.hpp"
#include "lib/http/server.hpp"
#include "test/bench/meter.hpp"
#include "test/bench/trials.hpp"

namespace orch::bench {
namespace {

constexpr const char* roomy_client = R"(client {
  cpu_total_compute = 1000000
  memory_total_mb   = 1000000
})";

// An agent that is server and client.
class WatchedNode {
 public:
  explicit WatchedNode(const Product& orch)
      : agent_(orch, Subject::Role::server_and_client, 0, roomy_client) {
    agent_.await_ready();
  }

  const Subject& agent() const { return agent_; }

  void submit(const std::string& id, int count, std::string_view task_hcl) const {
    const std::string hcl = fmt::format(R"(job "{}" {{
  update {{ max_parallel = 0 }}
  group "g" {{
    count          = {}
    shutdown_delay = "0s"
    ephemeral_disk {{ size = 10 }}
    task "t" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sleep"
        args    = ["3600"]
      }}
      resources {{
        cpu    = 10
        memory = 16
      }}
      logs {{ disabled = true }}
      {}
    }}
  }}
}})",
                                        id, count, task_hcl);
    const Value job = agent_.send("PUT", "/v1/jobs/parse", Value::Object{{"JobHCL", hcl}});
    agent_.send("PUT", "/v1/jobs", Value::Object{{"Job", job}});
  }

  void run(const std::string& id, int count, std::string_view task_hcl) const {
    submit(id, count, task_hcl);
    agent_.await_summary(id, "Running", count);
  }

  void stop(const std::string& id, int count) const {
    agent_.send("DELETE", "/v1/job/" + id);
    agent_.await_summary(id, "Complete", count);
  }

  // Over a round of checks.
  double most_threads() const {
    std::ptrdiff_t most = 0;
    for (const Time limit = steady_clock() + 10s; steady_clock() < limit; std::this_thread::sleep_for(50ms)) {
      const std::filesystem::directory_iterator threads(fmt::format("/proc/{}/task", agent_.pid()));
      most = std::max(most, std::distance(begin(threads), end(threads)));
    }
    return static_cast<double>(most);
  }

 private:
  const Subject agent_;
};

std::string template_block(std::string_view text) {
  return fmt::format("template {{\n destination = \"local/out\"\n data = <<END\n{}\nEND\n}}\n", text);
}

std::string service_block(std::string_view name, std::string_view more) {
  return fmt::format("service {{\n name = \"{}\"\n provider = \"nomad\"\n{}\n}}\n", name, more);
}

// Of one change to a service's tags, beside 300 tasks.
Cost cost_of_service_change(const Product& orch, std::string_view bystanders_hcl) {
  constexpr int changes = 100;
  const WatchedNode node(orch);
  node.run("watched", 1, service_block("watched", ""));
  node.run("bystanders", 300, bystanders_hcl);
  node.run("changing", 1, service_block("changing", ""));
  Cost cost = cost_of(node.agent(), [&] {
    for (int change = 0; change < changes; ++change) {
      const std::string tag = fmt::format("v{}", change);
      node.submit("changing", 1, service_block("changing", fmt::format(R"(tags = ["{}"])", tag)));
      node.agent().await("/v1/service/changing", [&](const Value& entries) {
        return !entries.list().empty() && entries.list().front()["Tags"] == Value(Strings{tag});
      });
    }
  });
  cost.cpu_seconds /= changes;
  node.stop("bystanders", 300);
  for (const char* id : {"watched", "changing"}) node.stop(id, 1);
  return cost;
}

Figures count_threads(const Product& orch) {
  const WatchedNode node(orch);
  const Probe probe(node.agent());
  node.run("wide", 1,
           template_block(R"({{ range $n := loop 1000 }}{{ nomadService (print "s" $n) }}{{ end }})"));
  const double for_lookups = node.most_threads();
  node.stop("wide", 1);
  // It stands for the tasks.
  http::Server checked([](const http::Request&) { return http::Response(); });
  checked.listen(http::listen_tcp({"127.0.0.1", 8080}));
  const Time began = steady_clock();
  node.run("many", 1000,
           template_block(R"({{ nomadVarExists "nomad/jobs/many" }})") +
               service_block("many", R"(address = "127.0.0.1"
port = "8080"
check {
  type     = "http"
  path     = "/health"
  interval = "10s"
  timeout  = "2s"
})"));
  const std::chrono::duration<double> starting = steady_clock() - began;
  const double for_tasks = node.most_threads();
  node.stop("many", 1000);
  return {{"Threads, with a template of 1,000 look-ups", for_lookups, ""},
          {"Threads, with 1,000 tasks with a template and a check", for_tasks, ""},
          {"Starting those", starting.count(), "s"},
          {"The slowest read until they have stopped", probe.slowest_ms(), "ms"}};
}

}  // namespace

Figures watches(const Product& orch) {
  Figures figures = count_threads(orch);
  Cost alone = cost_of_service_change(orch, "");
  const Cost watched = cost_of_service_change(orch, template_block(R"({{ nomadService "watched" }})"));
  figures.push_back({"CPU for a service's change, beside 300 tasks", alone.cpu_seconds * 1000, "ms"});
  figures.push_back({"The same, when their templates watch another", watched.cpu_seconds * 1000, "ms"});
  figures.push_back({"The slowest read meanwhile", (alone += watched).slowest_read_ms, "ms"});
  return figures;
}

}  // namespace orch::bench
