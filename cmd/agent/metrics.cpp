#include "cmd/agent/metrics.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <utility>

#include "cmd/agent/agent.hpp"
#include "cmd/client/client.hpp"
#include "cmd/server/server.hpp"
#include "lib/base/json.hpp"
#include "lib/model/capacity.hpp"
#include "lib/state/summary.hpp"

namespace orch::agent {
namespace {

using Object = Value::Object;

// By the first digit of the status.
std::array<std::atomic<std::int64_t>, 6> replies;

// Adds metrics that share the start of their names, and some labels.
struct Family {
  Metrics& metrics;
  std::string start;
  StringMap labels;

  Family within(std::string_view part, StringMap more = {}) const {
    more.insert(labels.begin(), labels.end());
    return {metrics, fmt::format("{}{}.", start, part), std::move(more)};
  }
  void gauge(std::string_view name, const Value& number) const {
    metrics.push_back({start + std::string(name), labels, number.real()});
  }
  void counter(std::string_view name, const Value& number) const {
    gauge(name, number);
    metrics.back().is_counter = true;
  }
};

void measure_process(const Family& all) {
  const std::string pages = read_file("/proc/self/statm");
  const Family runtime = all.within("runtime");
  runtime.gauge("sys_bytes", parse_integer(split(pages, ' ').at(1)).value_or(0) * sysconf(_SC_PAGESIZE));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  runtime.counter("cpu_seconds", seconds(usage.ru_utime) + seconds(usage.ru_stime));
  for (std::size_t digit = 2; digit < replies.size(); ++digit)
    all.within("http", {{"status", fmt::format("{}xx", digit)}}).counter("replies", replies.at(digit).load());
}

void measure_job(const Family& server, const api::JobSummary& summary) {
  for (const auto& [name, group] : summary.groups) {
    const Family family = server.within(
        "job_summary", {{"namespace", summary.ns}, {"job", summary.job_id}, {"task_group", name}});
    family.gauge("queued", group.queued);
    family.gauge("starting", group.starting);
    family.gauge("running", group.running);
    family.gauge("complete", group.complete);
    family.gauge("failed", group.failed);
    family.gauge("lost", group.lost);
    family.gauge("unknown", group.unknown);
  }
}

void measure_server(const Family& all, server::Server& server, bool names_jobs) {
  std::map<std::string_view, std::int64_t> jobs;
  std::map<std::string_view, std::int64_t> nodes;
  std::vector<api::JobSummary> summaries;
  const Index index = server.read([&](const State& state) {
    jobs = {{"pending", 0}, {"running", 0}, {"dead", 0}};
    for (const std::string_view status : choice_names(NodeStatus())) nodes[status] = 0;
    summaries.clear();
    for (const auto& [key, entry] : state.cluster().jobs) {
      if (!entry.job) continue;
      ++jobs[job_status(entry)];
      if (names_jobs && !entry.job->is_parent()) summaries.push_back(summarize(state.cluster(), entry));
    }
    for (const NodeEntry* entry : state.cluster().node_list) ++nodes[name_of(entry->node->status)];
    return state.index();
  });
  const server::Evaluator::Backlog backlog = server.backlog();
  const Family family = all.within("nomad");
  all.gauge("raft.appliedIndex", index);
  family.gauge("broker.total_ready", backlog.ready);
  family.gauge("broker.total_waiting", backlog.waiting);
  family.gauge("blocked_evals.total_blocked", backlog.blocked);
  family.gauge("heartbeat.active", nodes["ready"]);
  for (const auto& [status, count] : jobs) family.within("job_status").gauge(status, count);
  for (const auto& [status, count] : nodes) family.within("node_status").gauge(status, count);
  for (const api::JobSummary& summary : summaries) measure_job(family, summary);
}

// Null if the thing has gone in the meantime.
Value ask(client::Client& client, const std::string& path) {
  try {
    const http::Response response = client.handle({.target = path, .path = path});
    return response.ok() ? parse_json(response.body) : Value();
  } catch (const Error& error) {
    if (error.fault() != Fault::not_found) throw;
    return {};
  }
}

void measure_host(const Family& client, const Value& stats) {
  client.gauge("uptime", stats["Uptime"]);
  for (const auto& [name, bytes] : stats["Memory"].object())
    client.within("host.memory").gauge(to_lower(name), bytes);
  for (const Value& cpu : stats["CPU"].list()) {
    const Family family = client.within("host.cpu", {{"cpu", cpu["CPU"].text()}});
    family.gauge("user", cpu["User"]);
    family.gauge("system", cpu["System"]);
    family.gauge("idle", cpu["Idle"]);
    family.gauge("total_percent", cpu["TotalPercent"]);
    family.gauge("total_ticks", cpu["TotalTicks"]);
  }
  // A device may be mounted in several places, and a series must come only once.
  NameMap<Value> disks;
  for (const Value& disk : stats["DiskStats"].list()) disks.emplace(disk["Device"].text(), disk);
  for (const auto& [device, disk] : disks) {
    const Family family = client.within("host.disk", {{"disk", device}});
    family.gauge("size", disk["Size"]);
    family.gauge("used", disk["Used"]);
    family.gauge("available", disk["Available"]);
    family.gauge("used_percent", disk["UsedPercent"]);
    family.gauge("inodes_percent", disk["InodesUsedPercent"]);
  }
}

void measure_capacity(const Family& client, const client::Inventory& inventory) {
  Ledger held;
  for (const AllocPtr& alloc : inventory.unfinished) held.hold(*alloc->grant);
  const Capacity total = capacity_of(*inventory.node);
  client.gauge("allocated.cpu", held.cpu());
  client.gauge("allocated.memory", held.memory_mb());
  client.gauge("allocated.disk", held.disk_mb());
  client.gauge("unallocated.cpu", total.cpu - held.cpu());
  client.gauge("unallocated.memory", total.memory_mb - held.memory_mb());
  client.gauge("unallocated.disk", total.disk_mb - held.disk_mb());
  client.gauge("allocations.running", inventory.unfinished.size());
  client.gauge("allocations.terminal", inventory.finished);
}

void measure_tasks(const Family& all, const Allocation& alloc, const Value& stats) {
  for (const auto& [task, load] : stats["Tasks"].object()) {
    const Family family = all.within("client.allocs", {{"namespace", alloc.job->ns},
                                                       {"job", alloc.job->id},
                                                       {"task_group", alloc.group().name},
                                                       {"task", task},
                                                       {"alloc_id", alloc.id.str()}});
    const Value& cpu = load["ResourceUsage"]["CpuStats"];
    const Value& memory = load["ResourceUsage"]["MemoryStats"];
    family.gauge("cpu.user", cpu["UserMode"]);
    family.gauge("cpu.system", cpu["SystemMode"]);
    family.gauge("cpu.total_percent", cpu["Percent"]);
    family.gauge("cpu.total_ticks", cpu["TotalTicks"]);
    family.gauge("cpu.throttled_periods", cpu["ThrottledPeriods"]);
    family.gauge("cpu.throttled_time", cpu["ThrottledTime"]);
    family.gauge("memory.rss", memory["RSS"]);
    family.gauge("memory.cache", memory["Cache"]);
    family.gauge("memory.swap", memory["Swap"]);
    family.gauge("memory.usage", memory["Usage"]);
    family.gauge("memory.max_usage", memory["MaxUsage"]);
    if (const TaskGrant* grant = alloc.grant->find_task(task)) {
      family.gauge("cpu.allocated", grant->cpu);
      family.gauge("memory.allocated", grant->memory_mb << 20);
    }
  }
}

void measure_client(const Family& all, client::Client& client, const TelemetryBlock& wanted,
                    bool names_jobs) {
  const client::Inventory inventory = client.inventory();
  const Node& node = *inventory.node;
  const Family family =
      all.within("client", {{"node_id", node.id.str()},
                            {"datacenter", node.datacenter},
                            {"node_class", node.node_class.empty() ? "none" : node.node_class},
                            {"node_pool", node.node_pool}});
  measure_capacity(family, inventory);
  if (wanted.publish_node_metrics) measure_host(family, ask(client, "/v1/client/stats"));
  if (!wanted.publish_allocation_metrics || !names_jobs) return;
  for (const AllocPtr& alloc : inventory.unfinished)
    measure_tasks(all, *alloc, ask(client, fmt::format("/v1/client/allocation/{}/stats", alloc->id.str())));
}

std::string label_text(const StringMap& labels) {
  Strings pairs;
  for (const auto& [name, value] : labels) {
    std::string& pair = pairs.emplace_back(name + "=\"");
    for (const char letter : value) {
      if (letter == '\\' || letter == '"' || letter == '\n') pair += '\\';
      pair += letter == '\n' ? 'n' : letter;
    }
    pair += '"';
  }
  return join(pairs, ",");
}

}  // namespace

void count_reply(int status) { ++replies.at(std::clamp(status / 100, 1, 5)); }

Metrics measure(Agent& agent, bool names_jobs) {
  Metrics metrics;
  const Family all{metrics, "nomad.", {{"host", agent.config().name}}};
  measure_process(all);
  if (const std::shared_ptr<server::Server> server = agent.server()) measure_server(all, *server, names_jobs);
  if (client::Client* client = agent.client())
    measure_client(all, *client, agent.config().telemetry, names_jobs);
  std::ranges::stable_sort(metrics, {}, &Metric::name);
  return metrics;
}

Value as_json(const Metrics& metrics) {
  Value::List gauges;
  Value::List counters;
  for (const Metric& metric : metrics) {
    Value& entry = (metric.is_counter ? counters : gauges)
                       .emplace_back(Object{{"Name", metric.name}, {"Labels", metric.labels}});
    entry.set(metric.is_counter ? "Sum" : "Value", metric.value);
    if (metric.is_counter) entry.set("Count", static_cast<std::int64_t>(metric.value));
  }
  std::string now = format_rfc3339(std::chrono::floor<std::chrono::seconds>(wall_clock()));
  std::ranges::replace(now, 'T', ' ');
  now.pop_back();
  return Object{{"Timestamp", now + " +0000 UTC"},
                {"Gauges", std::move(gauges)},
                {"Counters", std::move(counters)},
                {"Points", Value::List()},
                {"Samples", Value::List()}};
}

std::string as_prometheus_text(const Metrics& metrics) {
  std::string text;
  std::string last_name;
  for (const Metric& metric : metrics) {
    std::string name = metric.name;
    std::ranges::replace(name, '.', '_');
    if (name != last_name)
      text += fmt::format("# TYPE {} {}\n", name, metric.is_counter ? "counter" : "gauge");
    text += fmt::format("{}{{{}}} {}\n", name, label_text(metric.labels), metric.value);
    last_name = std::move(name);
  }
  return text;
}

}  // namespace orch::agent
