#include "cmd/client/link/simulation.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "cmd/client/machine/lifecycle.hpp"
#include "drivers/schemas.hpp"
#include "lib/base/formats/json.hpp"
#include "lib/base/version.hpp"
#include "lib/reflect/record_json.hpp"

namespace orch::client {
namespace {

constexpr std::int64_t mhz_a_core = 2000;

NodeResources make_resources(const Simulation::Settings& settings, const std::string& address) {
  const std::int64_t cores = std::clamp<std::int64_t>(settings.cpu_mhz / mhz_a_core, 1, 1024);
  NodeResources resources{
      .cpu = {settings.cpu_mhz, cores}, .memory = {settings.memory_mb}, .disk = {settings.disk_mb}};
  resources.networks = {{"host", "eth0", 1000, {{address, "default", "ipv4"}}}, {.mode = "bridge"}};
  if (!settings.topology) return resources;
  resources.processors.topology.numa_nodes = {0};
  for (std::int64_t core = 0; core < cores; ++core) {
    const auto id = static_cast<std::uint16_t>(core);
    resources.cpu.reservable_cores.push_back(id);
    resources.processors.topology.cores.push_back({.id = id, .mhz = settings.cpu_mhz / cores});
  }
  return resources;
}

Node make_node(const Simulation::Settings& settings, std::int64_t number, Id id, Time started) {
  // From the range that is set aside for benchmarks, so it is nobody's address.
  const std::string address =
      fmt::format("198.{}.{}.{}", 18 + ((number >> 16) & 1), (number >> 8) & 255, number & 255);
  Node node{.id = id, .name = fmt::format("sim-{}", number), .datacenter = settings.datacenter};
  node.resources = make_resources(settings, address);
  node.attributes = {{"kernel.name", "linux"},
                     {"cpu.arch", "amd64"},
                     {"cpu.numcores", std::to_string(node.resources.cpu.total_cores)},
                     {"cpu.totalcompute", std::to_string(settings.cpu_mhz)},
                     {"memory.totalbytes", std::to_string(settings.memory_mb << 20)},
                     {"orch.simulated", "true"},
                     {"orch.version", std::string(version)},
                     {"nomad.version", std::string(nomad_version)},
                     {"unique.hostname", node.name},
                     {"unique.network.ip-address", address}};
  for (const std::string& driver : drivers::driver_names()) {
    node.attributes.insert_or_assign("driver." + driver, std::string("1"));
    node.drivers[driver] = {
        .detected = true, .healthy = true, .health_description = "Healthy", .update_time = started};
  }
  if (settings.racks > 0) node.meta["rack"] = fmt::format("r{}", number % settings.racks);
  return node;
}

AllocReport simulated_report(const Allocation& alloc, const Job& job, Time now) {
  AllocReport report = alloc.report ? alloc.report.get() : AllocReport{.id = alloc.id};
  for (const Task& task : job.groups.at(alloc.group_position).tasks) {
    TaskState& state = report.task_states[task.name];
    if (alloc.terminal()) {
      mark_dead(state, now);
    } else if (state.state == TaskPhase::pending) {
      state = {.state = TaskPhase::running, .started_at = now};
    }
  }
  if (!alloc.terminal() && !job.is_batch()) {
    report.healthy = true;
    report.health_deployment = alloc.deployment_id;
  }
  derive_status(report, alloc.terminal());
  return report;
}

void answer(Session& session, const std::map<Id, Id>& secrets, const rpc::Assignments& news) {
  std::map<std::uint64_t, Job> jobs;
  for (const rpc::JobText& text : news.jobs) jobs[text.revision] = from_json<Job>(parse_json(text.json));
  const Time now = wall_clock();
  for (const rpc::NodeAssignments& node : news.nodes) {
    for (const rpc::AssignedAlloc& assigned : node.changed) {
      const auto alloc = unpack<Allocation>(assigned.packed);
      if (alloc.has_reported_end()) continue;
      session.report({node.node_id, secrets.at(node.node_id)},
                     simulated_report(alloc, jobs.at(alloc.job_revision), now));
    }
  }
}

}  // namespace

Simulation::Simulation(const Settings& settings, const HttpLink& link) {
  const Time started = wall_clock();
  for (std::int64_t first = 0; first < settings.count; first += settings.nodes_a_session) {
    std::vector<rpc::Credential> nodes;
    std::map<Id, Id> secrets;
    while (std::ssize(nodes) < std::min(settings.nodes_a_session, settings.count - first)) {
      nodes.push_back({Id::generate(), Id::generate()});
      secrets[nodes.back().node_id] = nodes.back().secret;
    }
    const auto describe = [=] {
      std::vector<rpc::Enrolment> enrolments;
      enrolments.reserve(nodes.size());
      for (const rpc::Credential& node : nodes) {
        enrolments.push_back(
            {make_node(settings, first + std::ssize(enrolments), node.node_id, started), node.secret});
      }
      return enrolments;
    };
    Session& session = *sessions_.emplace_back(std::make_unique<Session>(links_.emplace_back(link), nodes));
    session.start(
        {describe, [&session, secrets](const rpc::Assignments& news) { answer(session, secrets, news); }});
  }
}

Simulation::~Simulation() {
  for (const auto& session : sessions_) session->stop();
}

bool Simulation::await_registration(const std::stop_token& stop) {
  return std::ranges::all_of(sessions_,
                             [&stop](const auto& session) { return session->await_registration(stop); });
}

}  // namespace orch::client
