#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "lib/state/history/history.hpp"
#include "lib/state/state.hpp"

// What a server's operations and controllers are given to work with.
namespace orch::server {

struct Settings {
  std::string region = "global";

  Duration min_heartbeat_ttl = 10s;
  Duration heartbeat_grace = 10s;
  // How long nodes have to find a server that has just started or taken over; never less than usual.
  Duration failover_heartbeat_ttl = 5min;

  Duration gc_interval = 5min;
  Duration job_gc_threshold = 4h;
  Duration eval_gc_threshold = 1h;
  Duration batch_eval_gc_threshold = 24h;
  Duration deployment_gc_threshold = 1h;
  Duration node_gc_threshold = 24h;
  std::size_t job_versions_kept = 6;
  std::size_t change_sets_kept = 100;
  HistoryLimits history;

  // Applies until an operator sets one.
  Box<SchedulerConfig> scheduler;
  // Keeps one turn to a few milliseconds, so that a huge job does not hold up a small one.
  std::int64_t placements_a_turn = 500;
};

struct ClockStep {
  // What the wall clock read just after it.
  Time at;
  Duration size;
};

// Who asks for a change.
struct Submitter {
  // Empty if that cannot be told.
  std::string name;
  // The accessor of their token.
  std::string token_id;
};

// One step of the server, with the state to itself. All that it changes is stored together, and
// if it throws, nothing is.
struct Turn {
  State& state;
  Random& random;
  const Settings& settings;
  Time now;
  // Since this server began to lead, oldest first.
  std::span<const ClockStep> forward_steps;
  // Nothing in a turn of the server's own.
  std::optional<Submitter> submitter;

  const Cluster& cluster() const { return state.cluster(); }
  // What was stamped at or before this time is at least that old.
  Time ago(Duration age) const;
  // As State::add_version, in the submitter's name. One that the server makes stays in the name of whoever
  // made the version that it is copied from.
  JobPtr add_version(Job job);
  // Adds a pending evaluation.
  EvalPtr evaluate(const Job& job, Trigger trigger);
  // The same, unless the job already has one that is about to run.
  void ensure_evaluation(const JobEntry& entry, Trigger trigger, Id node_id = {});
};

}  // namespace orch::server
