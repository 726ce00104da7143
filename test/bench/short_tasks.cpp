#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include <fmt/format.h>

#include "test/bench/meter.hpp"
#include "test/bench/slurm.hpp"
#include "test/bench/trials.hpp"

namespace orch::bench {
namespace {

constexpr int short_task_count = 2000;
// Its rate is steady long before that.
constexpr int slurm_array_size = 100;

double seconds_for_script(const std::string& script, const std::string& log) {
  return seconds_for([&] { Process({"/bin/sh", "-c", script + " </dev/null"}, log).await_success(); });
}

double seconds_on_slurm(const std::string& script) {
  const Slurm slurm(script, 1, 4, {"bench=1"});
  const double seconds = seconds_for([&] {
    slurm.run({"sbatch", fmt::format("--array=1-{}%4", slurm_array_size), "--account=bench", "--mem=100",
               "--chdir=" + slurm.folder(), "--wrap=/bin/true"});
    // `sbatch --wait` looks ever more rarely.
    while (!slurm.run({"squeue", "--noheader"}).empty()) std::this_thread::sleep_for(250ms);
  });
  const std::string done = slurm.run({"squeue", "--noheader", "--array", "--states=COMPLETED"});
  insist(std::ranges::count(done, '\n') == slurm_array_size, "Slurm has run the whole array");
  return seconds * short_task_count / slurm_array_size;
}

}  // namespace

Figures short_tasks(const Product& orch) {
  const Subject server(orch, Subject::Role::server);
  server.await_ready();
  const auto client_with = [](std::string_view driver) {
    return fmt::format(R"(client {{
  servers       = ["127.0.0.1:4647"]
  gc_max_allocs = 50
  options       = {{ "driver.allowlist" = "{}" }}
}})",
                       driver);
  };
  const auto sweep = [&](std::string_view flags) {
    return fmt::format("'{}' run {} -each 1..{} -j 4 -- /bin/true {{}}", orch.binary, flags,
                       short_task_count);
  };
  const std::string log = server.file("commands.log");
  const std::string inputs = server.file("inputs");
  Process({"/usr/bin/seq", std::to_string(short_task_count)}, inputs).await_success();
  const std::pair<std::string, std::string> local[] = {
      {"xargs", fmt::format("xargs -a '{}' -n 1 -P 4 /bin/true", inputs)},
      {"GNU parallel", fmt::format("parallel -a '{}' -j 4 /bin/true", inputs)},
      {"`run -dev`", sweep("-dev")}};

  // In turns, so that what else the machine does falls on all alike.
  std::vector<std::vector<double>> samples(std::size(local));
  for (int round = 0; round < 3; ++round) {
    for (std::size_t way = 0; way < samples.size(); ++way)
      samples[way].push_back(seconds_for_script(local[way].second, log));
  }
  Figures figures;
  const auto add = [&](std::string_view way, double seconds) {
    figures.push_back({fmt::format("2,000 short tasks: {}", way), seconds, "s"});
  };
  for (std::size_t way = 0; way < samples.size(); ++way) add(local[way].first, median(samples[way]));

  int number = 0;
  for (const std::string driver : {"raw_exec", "exec"}) {
    if (driver == "exec" && geteuid() != 0) continue;
    const Subject client(orch, Subject::Role::client, ++number, client_with(driver));
    server.await("/v1/nodes", [&](const Value& nodes) { return std::ssize(nodes.list()) == number; });
    const std::string script =
        sweep(fmt::format("-wait -constraint node.unique.name=bench-{}", 4646 + 10 * number));
    const Probe probe(server);
    add("a server and a client, " + driver,
        median({seconds_for_script(script, log), seconds_for_script(script, log),
                seconds_for_script(script, log)}));
    figures.push_back({"The slowest read meanwhile", probe.slowest_ms(), "ms"});
  }
  if (const char* slurm = std::getenv("SLURM"); slurm != nullptr && *slurm != '\0')
    add("Slurm, at its rate for an array of 100", seconds_on_slurm(slurm));
  return figures;
}

}  // namespace orch::bench
