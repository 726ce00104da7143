#include "test/bench/meter.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include <fmt/format.h>

#include "lib/base/waiting.hpp"

namespace orch::bench {
namespace {

constexpr Duration calm_spell = 250ms;

// What the meter read when it had all but stopped.
double once_calm(const std::function<double()>& cpu_seconds) {
  constexpr double calm_cpu_seconds = 0.012;
  double last = 0;
  for (double before = -1; (last = cpu_seconds()) - before > calm_cpu_seconds; before = last)
    std::this_thread::sleep_for(calm_spell);
  return last;
}

}  // namespace

Probe::Probe(const Subject& subject) : http_(subject.http().url(), {.timeout = 10min}) {
  const auto read = [this] {
    insist(http_.send({.target = "/v1/namespace/default"}).ok(), "a read succeeds");
  };
  // It opens the connection. That takes as long as the server needs to find it among this program's
  // thousands.
  read();
  ++reads_;
  thread_ = std::jthread([this, read](const std::stop_token& stop) {
    while (sleep_for(10ms, stop)) {
      const double taken = seconds_for(read);
      slowest_ms_ = std::max<double>(slowest_ms_, taken * 1000);
      ++reads_;
    }
  });
}

Cost& Cost::operator+=(const Cost& more) {
  cpu_seconds += more.cpu_seconds;
  slowest_read_ms = std::max(slowest_read_ms, more.slowest_read_ms);
  return *this;
}

double cpu_seconds_of(pid_t pid) {
  clockid_t clock = 0;
  timespec used{};
  insist(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0, "the server runs");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

void await_calm(const Subject& subject) {
  once_calm([&] { return cpu_seconds_of(subject.pid()); });
}

Meter::Meter(const Subject& subject, Probing probing) : subject_(subject), probing_(probing) {
  await_calm(subject);
  start_ = cpu_seconds_of(subject.pid());
  if (probing == Probing::off) return;
  const double at_rest = start_;
  const Probe probe(subject);
  std::this_thread::sleep_for(2 * calm_spell);
  start_ = cpu_seconds_of(subject.pid());
  cost_of_read_ = (start_ - at_rest) / static_cast<double>(probe.reads());
}

Cost Meter::finish(const std::function<void()>& work) const {
  if (probing_ == Probing::off) {
    work();
    return {once_calm([&] { return cpu_seconds_of(subject_.pid()) - start_; })};
  }
  const Probe probe(subject_);
  work();
  const double cpu_seconds = once_calm([&] {
    return cpu_seconds_of(subject_.pid()) - start_ - cost_of_read_ * static_cast<double>(probe.reads());
  });
  return {cpu_seconds, probe.slowest_ms()};
}

SimulatedNodes::SimulatedNodes(const Product& orch, const Subject& subject, std::int64_t count,
                               std::int64_t batch, const std::string& datacenter)
    : process_(
          {"/usr/bin/chrt", "--idle", "0", orch.binary, "node", "simulate", "-servers=127.0.0.1:4647",
           fmt::format("-count={}", count), "-cpu=64000", "-memory=65536",
           fmt::format("-racks={}", Subject::racks), "-dc=" + datacenter, fmt::format("-batch={}", batch)},
          subject.file("nodes.log")) {
  subject.await("/v1/nodes", [&](const Value& nodes) {
    ids_.clear();
    for (const Value& node : nodes.list()) {
      if (node["Datacenter"].text() == datacenter) ids_.push_back(node["ID"].text());
    }
    return std::ssize(ids_) == count;
  });
}

}  // namespace orch::bench
