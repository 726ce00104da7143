#include <fmt/format.h>

#include "cmd/server/operations/dry_run.hpp"
#include "lib/reflect/record_json.hpp"
#include "test/scheduler/bench.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::test;
using Catch::Contains;

namespace {

// Its instances are MODEL-0, MODEL-1 and so on.
DeviceGroup gpus(const std::string& model, int count, const char* memory = "16384 MiB") {
  DeviceGroup group{{"nvidia", "gpu", model}, {}, {{"memory", DeviceAttribute::parse(memory)}}};
  for (int number = 0; number < count; ++number)
    group.instances.push_back({fmt::format("{}-{}", model, number), true});
  return group;
}

void equip(Bench& bench, Id node_id, const std::vector<DeviceGroup>& groups) {
  bench.change(node_id, [&](Node& node) { node.resources.devices = groups; });
  bench.run_for(0s);
}

Id add_node(Bench& bench, const std::string& name, const std::vector<DeviceGroup>& groups) {
  const Id id = bench.add({.name = name});
  equip(bench, id, groups);
  return id;
}

std::string device(const std::string& name, const Strings& lines = {}) {
  return "memory = 100\n" + block("device " + quote(name), lines);
}

// For each allocation, all its tasks' instances.
Strings granted(const Bench& bench, const std::string& job = "web") {
  Strings all;
  for (const AllocPtr& alloc : bench.live(job)) {
    Strings ids;
    for (const TaskGrant& task : alloc->grant->tasks) {
      for (const DeviceGrant& grant : task.devices) ids.push_back(join(grant.ids, ","));
    }
    all.push_back(join(ids, " "));
  }
  return all;
}

std::string nearest_miss(const Bench& bench) {
  const Explanation explanation = server::explain_job(bench.state(), bench.entry(), bench.now(), 1);
  return explanation.groups.at(0).reasons.at(0).nodes.at(0).detail;
}

}  // namespace

TEST_CASE("a device is asked for by its type, its vendor and type, or its whole name") {
  for (const char* name : {"gpu", "nvidia/gpu", "nvidia/gpu/RTX A4000/PCIe"})
    CHECK(device_matches(name, "nvidia/gpu/RTX A4000/PCIe"));
  for (const char* name : {"", "nvidia", "gp", "amd/gpu", "gpu/RTX A4000", "nvidia/gpu/RTX A4000"})
    CHECK_FALSE(device_matches(name, "nvidia/gpu/RTX A4000/PCIe"));
}

TEST_CASE("a device's attribute has a type, and reads back as it was written") {
  const auto json = [](const char* text) { return json_of(DeviceAttribute::parse(text)); };
  CHECK(json("16GiB") == R"({"Int":16,"Unit":"GiB"})");
  CHECK(json("1.5 GHz") == R"({"Float":1.5,"Unit":"GHz"})");
  CHECK(json("0") == R"({"Int":0,"Unit":""})");
  CHECK(json("false") == R"({"Bool":false,"Unit":""})");
  for (const char* text : {"1.10", "535.54.03", "007", "4 apples", "MiB"})
    CHECK(DeviceAttribute::parse(text).text == text);
}

TEST_CASE("each instance is granted once, and comes free when its holder ends") {
  Bench bench;
  bench.add({.name = "plain"});
  add_node(bench, "n0", {gpus("T4", 5)});
  bench.submit({.id = "hog", .count = 2, .resources = device("gpu", {"count = 2"})});
  CHECK(granted(bench, "hog") == Strings{"T4-0,T4-1", "T4-2,T4-3"});
  CHECK(bench.cluster().capacity.devices == Tally{{"nvidia/gpu/T4", 5}});
  CHECK(bench.cluster().held.at("default").devices == Tally{{"nvidia/gpu/T4", 4}});

  bench.submit({.resources = device("nvidia/gpu", {"count = 3"})});
  CHECK(bench.failure().constraint_filtered == Tally{{"missing devices", 1}});
  CHECK(bench.failure().dimension_exhausted == Tally{{"devices: no devices match request", 1}});
  CHECK(nearest_miss(bench) == R"(device "nvidia/gpu": needs 3, 1 free (hog holds 4))");
  bench.stop("hog");
  bench.run_for(1min);
  REQUIRE(bench.live().size() == 1);
  CHECK(bench.cluster().held.at("default").devices == Tally{{"nvidia/gpu/T4", 3}});
}

TEST_CASE("constraints on devices know units") {
  const auto [attribute, operation, value, expected] =
      GENERATE(table<std::string, std::string, std::string, Strings>({
          {"${device.attr.memory}", ">=", "17 GiB", {"H100-0"}},
          {"${device.attr.memory}", "=", "80GiB", {"H100-0"}},
          {"${device.attr.memory}", "!=", "16 GiB", {"H100-0"}},
          {"${device.attr.memory}", ">", "17 GB", {"T4-0"}},
          {"${device.attr.memory}", ">", "1 W", {}},
          {"${device.attr.memory}", ">", "1", {}},
          {"${device.attr.absent}", "<", "1 GiB", {}},
          {"${device.model}", "regexp", "^H", {"H100-0"}},
          {"${device.vendor}", "=", "amd", {}},
          {"${device.ids}", "set_contains", "other,T4-1", {"T4-1"}},
      }));
  CAPTURE(attribute, operation, value);
  Bench bench;
  add_node(bench, "n0", {gpus("T4", 2), gpus("H100", 1, "81920 MiB")});
  bench.submit({.resources = device("gpu", {constraint(attribute, operation, value)})});
  CHECK(granted(bench) == expected);
}

TEST_CASE("an explanation says what a node's devices lack") {
  Bench bench;
  const Id node = bench.add({.name = "n0"});
  bench.submit({.resources = device("gpu", {constraint("${device.attr.memory}", ">", "20 GiB")})});
  CHECK(nearest_miss(bench) == R"(device "gpu": needs 1, has no devices)");
  equip(bench, node, {gpus("T4", 2)});
  CHECK(nearest_miss(bench) == R"(device "gpu": needs 1, has 2 nvidia/gpu/T4, of which 2 cannot meet )"
                               R"("${device.attr.memory} > 20 GiB" (it is "16384 MiB"))");
  CHECK(bench.failure().hopeless);
}

TEST_CASE("a device's affinity chooses the node, and the model on it") {
  Bench bench;
  for (const char* name : {"n0", "n1", "n2"}) add_node(bench, name, {gpus("T4", 1)});
  add_node(bench, "n3", {gpus("T4", 1), gpus("H100", 1)});
  bench.submit({.resources = device(
                    "gpu", {block("affinity", {R"(attribute = "${device.model}")", R"(value = "H100")"})})});
  CHECK(granted(bench) == Strings{"H100-0"});
  CHECK(bench.live().at(0)->scores.get().at(0).expand().scores.at("devices") == 1);
}

TEST_CASE("one block leaves another what only that can use") {
  Bench bench;
  add_node(bench, "n0", {gpus("A", 2), gpus("B", 1), gpus("C", 2)});
  const auto of_models = [](const char* models, int count) {
    return device("gpu", {fmt::format("count = {}", count), constraint("${device.model}", "regexp", models)});
  };
  // The first to choose would take from A, where the second needs both, as the third needs C.
  bench.submit({.group = task("one", of_models("A|B", 1)) + task("two", of_models("A|C", 2)),
                .resources = of_models("C", 2)});
  CHECK(granted(bench) == Strings{"B-0 A-0,A-1 C-0,C-1"});
}

TEST_CASE("an unhealthy device is not offered, is waited for, and stays with its holder") {
  Bench bench;
  DeviceGroup group = gpus("T4", 2);
  const Id node = add_node(bench, "n0", {group});
  bench.submit({.id = "first", .resources = device("gpu")});
  for (DeviceInstance& instance : group.instances) instance = {instance.id, false, "lost"};
  equip(bench, node, {group});
  CHECK(bench.cluster().capacity.devices.empty());
  CHECK_THAT(bench.state().node(node)->events.back().message, Contains("T4-1 is unhealthy: lost"));
  bench.submit({.resources = device("gpu")});
  CHECK_FALSE(bench.failure().hopeless);
  CHECK_THAT(nearest_miss(bench), Contains("T4-1 is unhealthy (lost)"));
  CHECK(granted(bench, "first") == Strings{"T4-0"});
  equip(bench, node, {gpus("T4", 2)});
  CHECK(granted(bench) == Strings{"T4-1"});
}

TEST_CASE("shares of a device's memory are packed, and never mix with a whole grant") {
  Bench bench;
  add_node(bench, "n0", {gpus("T4", 3)});
  bench.submit({.id = "whole", .resources = device("gpu")});
  bench.submit({.id = "shares", .count = 3, .resources = device("gpu", {"memory = 6000"})});
  CHECK(granted(bench, "shares") == Strings{"T4-1", "T4-1", "T4-2"});
  bench.submit({.id = "rest", .resources = device("gpu", {"memory = 4384"})});
  CHECK(granted(bench, "rest") == Strings{"T4-1"});
  CHECK(bench.cluster().held.at("default").devices == Tally{{"nvidia/gpu/T4", 5}});

  bench.submit({.resources = device("gpu")});
  CHECK_THAT(nearest_miss(bench), Contains("needs 1, 0 free"));
  bench.submit({.resources = device("gpu", {"memory = 10385"})});
  CHECK_THAT(nearest_miss(bench), Contains("needs 10385 MB, 10384 MB free (shares holds 18000 MB"));
  bench.submit({.resources = device("gpu", {"memory = 16385"})});
  CHECK_THAT(nearest_miss(bench), Contains("with 16384 MB of memory to share"));
}

TEST_CASE("tasks of a group share an instance, but one task's blocks do not") {
  Bench bench;
  add_node(bench, "n0", {gpus("T4", 2)});
  const std::string share = device("gpu", {"memory = 1000"});
  bench.submit({.group = task("other", share),
                .resources = share + block(R"(device "nvidia/gpu")", {"memory = 1000"})});
  CHECK(granted(bench) == Strings{"T4-0 T4-0 T4-1"});
}

TEST_CASE("an update takes over its predecessor's device") {
  Bench bench;
  add_node(bench, "n0", {gpus("T4", 1)});
  Sketch work{.type = "batch", .count = 2, .resources = device("gpu", {"memory = 8192"})};
  bench.submit(work);
  work.release = 1;
  bench.submit(work);
  CHECK(bench.versions() == Versions{1, 1});
  CHECK(granted(bench) == Strings{"T4-0", "T4-0"});
}

TEST_CASE("preemption evicts those that hold the device, and no others") {
  Bench bench;
  bench.configure([](SchedulerConfig& config) { config.preemption.service = true; });
  add_node(bench, "n0", {gpus("T4", 2)});
  bench.submit({.id = "idle", .job = "priority = 10"});
  bench.submit({.id = "close", .job = "priority = 75", .resources = device("gpu")});
  bench.submit(
      {.id = "shares", .count = 4, .job = "priority = 20", .resources = device("gpu", {"memory = 4096"})});
  const bool whole = GENERATE(true, false);
  bench.submit({.job = "priority = 80", .resources = device("gpu", {whole ? "" : "memory = 5000"})});
  CHECK(granted(bench) == Strings{"T4-1"});
  CHECK(bench.live("shares").size() == (whole ? 0 : 2));
  CHECK(bench.live("idle").size() == 1);
  CHECK(bench.live("close").size() == 1);
}

TEST_CASE("a system job runs where its device is") {
  Bench bench;
  const Id late = bench.add({.name = "n0"});
  add_node(bench, "n1", {gpus("T4", 1)});
  bench.submit({.type = "system", .resources = device("gpu")});
  CHECK(bench.spread() == Tally{{"n1", 1}});
  equip(bench, late, {gpus("T4", 1)});
  CHECK(bench.spread() == Tally{{"n0", 1}, {"n1", 1}});
}
