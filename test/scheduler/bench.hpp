#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "test/sim/invariants.hpp"
#include "test/sim/world.hpp"

namespace orch::test {

// A job of one group "main" with one task "task". The text members are HCL.
struct Sketch {
  std::string id = "web";
  std::string type = "service";
  std::int64_t count = 1;
  std::string job;
  std::string group;
  std::string resources = "memory = 100";
  // A change to it replaces the allocations.
  int release = 0;

  std::string hcl() const;
};

std::string block(std::string_view name, const Strings& lines);
std::string constraint(std::string_view attribute, std::string_view operation, std::string_view value);
std::string task(std::string_view name, std::string_view resources, std::string_view more = {});

// A simulated cluster that is audited after every turn, with short ways to ask about it.
class Bench : public sim::World {
 public:
  explicit Bench(server::Settings settings = {});

  // These run what is due at once, and let no time pass.
  Id add(const sim::Shape& shape);
  // Named n0, n1 and so on, in racks r0, r1 and so on.
  std::vector<Id> add_nodes(int count, int racks = 1);
  void submit_hcl(const std::string& hcl);
  void submit(const Sketch& sketch) { submit_hcl(sketch.hcl()); }
  void stop(const std::string& id, bool purge = false);
  void stop_alloc(Id id);
  void drain(Id node_id, DrainStrategy spec = {.deadline = 1h});
  void configure(void (*edit)(SchedulerConfig&));

  const JobEntry& entry(const std::string& id = "web") const { return cluster().jobs.at({"default", id}); }
  // Those that are not terminal, by index.
  std::vector<AllocPtr> live(const std::string& id = "web") const;
  // Of those, in rising order.
  std::vector<std::uint64_t> versions(const std::string& id = "web") const;
  // How many are on each node, by its name; or by the value of one of its meta keys.
  Tally spread(const std::string& id = "web", const std::string& meta_key = {}) const;
  // What submitting it would do.
  DesiredUpdates plan(const Sketch& sketch) const;
  // From its blocked evaluation.
  PlacementMetrics failure(const std::string& id = "web") const;
  DeploymentPtr deployment(const std::string& id = "web") const { return entry(id).latest_deployment(); }
  AllocPtr again(const AllocPtr& alloc) const { return state().alloc(alloc->id); }

 private:
  sim::Auditor auditor_;
};

using Versions = std::vector<std::uint64_t>;

}  // namespace orch::test
