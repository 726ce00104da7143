#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/model/cluster.hpp"
#include "scheduler/feasible/obstacle.hpp"

// Filters nodes by what does not depend on their load: constraints, drivers, devices, networks and volumes.
namespace orch::scheduler {

bool in_pool(const Job& job, const Node& node);
// The node is in the job's pool and in one of its datacenters.
bool in_scope(const Job& job, const Node& node);
// Why a node is no candidate for any group of the job.
std::optional<Obstacle> unavailability(const Job& job, const Node& node, Wording wording);

// Its client knows the same fields of a job as this server.
bool is_of_this_release(const Node& node);

// Whether the nodes that suit the group depend on the allocation's index.
bool has_volume_per_alloc(const TaskGroup& group);

// The tests that look at a node alone, and not at what runs on it.
class FeasibilityChecker {
 public:
  // `index` matters only for a per_alloc volume.
  FeasibilityChecker(const Cluster& cluster, const Job& job, const TaskGroup& group, std::uint32_t index);

  // The label of the first test that the node fails, or null.
  const std::string* rejection(const Node& node) const;
  // Whether an allocation that runs there may stay. It may while a driver is unwell, say.
  bool tolerates(const Node& node) const;
  void add_obstacles(const Node& node, Wording wording, Obstacles& obstacles) const;
  // Equal only for groups with the same scope, tests and ports. Nothing if a test reads more than the node.
  std::optional<std::string> signature() const;

 private:
  struct Test {
    std::string label;
    // With the label, it tells this test from any other.
    std::string subject;
    std::function<bool(const Node&)> passes;
    std::function<void(const Node&, Obstacle&)> put_in_words;
    bool binds_running = false;
    // It may fail only because that driver is unwell.
    std::string driver;
    // In place of `passes` and `put_in_words`, for a test that can fail in several ways.
    std::function<std::optional<Obstacle>(const Node&)> obstacle;
  };

  void test_constraints(const std::vector<Constraint>& constraints);
  void test_driver(const std::string& driver);
  void test_device(const Device& device);
  void test_network(const Network& network);
  void test_volume(const Cluster& cluster, const VolumeRequest& volume, std::uint32_t index);
  void test_secret_provider(const std::string& provider);
  void test_processors(const TaskGroup& group);
  void require(std::string label, std::function<bool(const Node&)> passes, const std::string& lack,
               std::string remedy);

  // The label for a node whose client lacks a field that the group sets, or null.
  const std::string* unknown_field(const Node& node) const;

  const Job& job_;
  const TaskGroup& group_;
  std::vector<Test> tests_;
  // By Node::job_fields, of which a cluster has one for each release that it runs.
  mutable NameMap<std::string> unknown_fields_;
  // Those that a test's `obstacle` has given, for `rejection` to point at.
  mutable std::set<std::string> labels_;
};

}  // namespace orch::scheduler
