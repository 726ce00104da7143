#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "test/bench/subject.hpp"

// What a piece of work costs a server, and how long it holds others up.
namespace orch::bench {

// Makes a small read every 10 ms, on a connection of its own, for as long as it lives.
class Probe {
 public:
  explicit Probe(const Subject& subject);
  double slowest_ms() const { return slowest_ms_; }
  std::int64_t reads() const { return reads_; }

 private:
  const http::Client http_;
  std::atomic<double> slowest_ms_ = 0;
  std::atomic<std::int64_t> reads_ = 0;
  std::jthread thread_;
};

struct Cost {
  double cpu_seconds = 0;
  double slowest_read_ms = 0;

  Cost& operator+=(const Cost& more);
};

double cpu_seconds_of(pid_t pid);
// Until the server has had next to nothing to do for a while.
void await_calm(const Subject& subject);

enum class Probing : bool { off, on };

// Counts a server's CPU time from when it is calm.
class Meter {
 public:
  explicit Meter(const Subject& subject, Probing probing = Probing::on);
  // Of the work and all that follows from it. If it probes, it takes off what those reads cost at rest.
  Cost finish(const std::function<void()>& work) const;

 private:
  const Subject& subject_;
  const Probing probing_;
  double start_ = 0;
  double cost_of_read_ = 0;
};

inline Cost cost_of(const Subject& subject, const std::function<void()>& work) {
  return Meter(subject).finish(work);
}

// Nodes of `orch node simulate` in 20 racks, until this is dropped. Real nodes take none of the server's
// cores, so these run only when it leaves one idle.
class SimulatedNodes {
 public:
  SimulatedNodes(const Product& orch, const Subject& subject, std::int64_t count, std::int64_t batch = 100,
                 const std::string& datacenter = "dc1");
  const Strings& ids() const { return ids_; }

 private:
  Process process_;
  Strings ids_;
};

}  // namespace orch::bench
