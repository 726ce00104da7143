#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "cmd/client/link/http_link.hpp"
#include "cmd/client/link/session.hpp"

namespace orch::client {

// Nodes without machines. They speak the real protocol, run nothing, and report each allocation as running
// and healthy until it is stopped.
class Simulation {
 public:
  struct Settings {
    std::int64_t count = 0;
    // 0 is a failed CPU fingerprint.
    std::int64_t cpu_mhz = 0;
    std::int64_t memory_mb = 0;
    std::int64_t disk_mb = 0;
    // If not 0, meta.rack is r0, r1, ... in turn.
    std::int64_t racks = 0;
    // A poll costs the server in proportion to its nodes, and a session costs three threads here.
    std::int64_t nodes_a_session = 100;
    bool topology = true;
    std::string datacenter;
  };

  // Each session gets a copy of the link, since a real node shares no connection with another.
  Simulation(const Settings& settings, const HttpLink& link);
  ~Simulation();

  // False if it was stopped first.
  bool await_registration(const std::stop_token& stop);

 private:
  std::list<HttpLink> links_;
  std::vector<std::unique_ptr<Session>> sessions_;
};

}  // namespace orch::client
