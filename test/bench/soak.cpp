// Three servers under short jobs, for long enough to see whether memory and disk level off.
#include <filesystem>
#include <fstream>
#include <list>
#include <thread>

#include <fmt/format.h>

#include "lib/base/error.hpp"
#include "test/bench/trials.hpp"

namespace orch::bench {
namespace {

namespace fs = std::filesystem;

// By default what has ended stays for hours, and so would grow throughout by design.
constexpr const char* short_memory = R"(
server {
  job_gc_interval         = "20s"
  job_gc_threshold        = "1m"
  eval_gc_threshold       = "1m"
  batch_eval_gc_threshold = "1m"
  history_max_mb          = 1
}
)";
constexpr int jobs_a_second = 5;
constexpr int samples = 6;

double megabytes_under(const std::string& folder) {
  double bytes = 0;
  std::error_code gone;
  for (fs::recursive_directory_iterator next(folder, gone); !gone && next != fs::end(next);
       next.increment(gone)) {
    std::error_code no_file;
    const auto size = next->file_size(no_file);
    bytes += no_file ? 0 : static_cast<double>(size);
  }
  return bytes / (1 << 20);
}

pid_t etcd_of(const Subject& server) {
  for (const auto& thread : fs::directory_iterator(fmt::format("/proc/{}/task", server.pid()))) {
    if (pid_t child = 0; std::ifstream(thread.path() / "children") >> child) return child;
  }
  fail(Fault::internal, "a server has no etcd");
}

}  // namespace

Figures soak(const Product& orch) {
  const std::list<Subject> servers = three_servers(orch, short_memory);
  const Subject& leader = leader_among(servers);
  const Subject node(orch, Subject::Role::client, 3, R"(client {
    servers       = ["127.0.0.1:4647"]
    gc_max_allocs = 50
  })");
  node.await_ready();

  using Clock = std::chrono::steady_clock;
  const auto a_sample = parse_integer(setting("MINUTES")).value_or(30) * 60s / samples;
  Figures figures;
  const Clock::time_point start = Clock::now();
  std::int64_t jobs = 0;
  for (int sample = 1; sample <= samples; ++sample) {
    for (; Clock::now() < start + sample * a_sample; ++jobs) {
      std::this_thread::sleep_until(start + jobs * 1000ms / jobs_a_second);
      const std::string id = fmt::format("short-{}", jobs);
      leader.submit({.id = id, .type = "batch", .count = 2, .command = {"/bin/true"}});
      leader.await_summary(id, "Complete", 2);
    }
    const auto largest = [&](const std::function<double(const Subject&)>& measure) {
      double most = 0;
      for (const Subject& server : servers) most = std::max(most, measure(server));
      return most;
    };
    const auto resident = [](pid_t pid) { return megabytes_in(pid, "status", "VmRSS"); };
    figures.insert(
        figures.end(),
        {{fmt::format("After {} jobs: a server's memory", jobs),
          largest([&](const Subject& one) { return resident(one.pid()); }), "MB"},
         {"Its etcd's", largest([&](const Subject& one) { return resident(etcd_of(one)); }), "MB"},
         {"The node's", resident(node.pid()), "MB"},
         {"A server's disk", largest([](const Subject& one) { return megabytes_under(one.file("data")); }),
          "MB"},
         {"Of which etcd's",
          largest([](const Subject& one) { return megabytes_under(one.file("data/server/etcd")); }), "MB"},
         {"And the audit log's",
          largest([](const Subject& one) { return megabytes_under(one.file("data/audit")); }), "MB"}});
  }
  return figures;
}

}  // namespace orch::bench
