#include "lib/reflect/record.hpp"

#include "lib/base/error.hpp"
#include "lib/model/alloc/allocation.hpp"
#include "lib/reflect/packing.hpp"
#include "lib/reflect/record_json.hpp"
#include "test/support/catch.hpp"

namespace orch {
namespace {

Job job_from(std::string_view json) {
  Job job = from_json<Job>(parse_json(json));
  apply_defaults(job);
  return job;
}

Problems problems_in(std::string_view json) {
  Job job;
  Problems problems;
  read_json(parse_json(json), job, problems);
  return problems;
}

constexpr std::string_view two_tasks = R"({"ID": "web", "TaskGroups": [{"Name": "g", "Tasks": [
    {"Name": "a", "Driver": "exec"}, {"Name": "b", "Driver": "exec"}]}]})";

TEST_CASE("a field given as zero keeps that, and one left out takes its default") {
  CHECK(job_from(R"({"TaskGroups": [{"Count": 0}]})").groups[0].count == 0);
  CHECK(job_from(R"({"TaskGroups": [{"Count": null}]})").groups[0].count == 1);
  Job stored = unpack<Job>(pack(job_from(R"({"TaskGroups": [{"Count": 0}]})")));
  apply_defaults(stored);
  CHECK(stored.groups[0].count == 0);
}

TEST_CASE("a value of the wrong type or out of range is an error with its path") {
  const Problems problems =
      problems_in(R"({"priority": 1.5, "TaskGroups": [{}, {"Count": "two"}], "Version": -1})");
  CHECK(describe(problems, Severity::error) ==
        "TaskGroups[1].Count: must be a whole number in range, not a string\n"
        "Version: must be a whole number in range, not below 0, not -1\n"
        "Priority: must be a whole number in range, not 1.5");
}

TEST_CASE("an unknown key is a warning that names the likely one, unless it holds nothing") {
  CHECK_THAT(describe(problems_in(R"({"reigon": "eu"})"), Severity::warning),
             Catch::Contains(R"(Did you mean "Region"?)"));
  CHECK(problems_in(R"({"VaultToken": "", "Future": null})").empty());
}

TEST_CASE("one key in two spellings is an error, since one value would be lost") {
  CHECK(has_errors(problems_in(R"({"Priority": 10, "priority": 20})")));
}

TEST_CASE("each field of a job, a group and a task is in exactly one class of change") {
  for (const Table* table : {&Job::table(), &TaskGroup::table(), &Task::table()}) {
    for (const Field& field : table->fields()) {
      INFO(field.json);
      CHECK(std::popcount(field.flags & flag::any_change) == 1);
    }
  }
}

TEST_CASE("only a change of the replacing class restarts a group") {
  const Job before = job_from(two_tasks);
  Job after = before;
  after.groups[0].count = 5;
  after.groups[0].tasks[0].logs->max_files = 2;
  std::swap(after.groups[0].tasks[0], after.groups[0].tasks[1]);
  CHECK_FALSE(needs_replacement(before, after, "g"));
  CHECK(before.groups[0].tasks[0].logs->max_files == 10);

  SECTION("within a block that is otherwise live") { after.groups[0].tasks[0].logs->disabled = true; }
  SECTION("in a task") { after.groups[0].tasks[1].env["A"] = "1"; }
  SECTION("in the job") { after.meta["a"] = "1"; }
  CHECK(needs_replacement(before, after, "g"));
}

TEST_CASE("a stored field that this build does not know is refused, not dropped") {
  CHECK_THROWS_WITH(unpack<Constraint>(pack(Affinity{.attribute = "a", .weight = 5})),
                    Catch::Contains("newer orch"));
}

TEST_CASE("a packed record that is cut short or altered is refused or read, and never crashes") {
  const std::string bytes = pack(job_from(two_tasks));
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK_THROWS_AS(unpack<Job>(bytes.substr(0, size)), Error);
  Random random(7);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string altered = bytes;
    altered[random.below(altered.size())] = static_cast<char>(random.next());
    try {
      unpack<Job>(altered);
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 250);
}

// The same fields as an allocation has packed.
struct Unpacked {
  std::vector<NodeScore> scores;
  Box<AllocReport> report;
  static const Table& table() {
    static const Table table("unpacked", {{&Unpacked::scores, "Scores"}, {&Unpacked::report, "Report"}});
    return table;
  }
};

Unpacked sample_parts() {
  AllocReport report{.status = ClientStatus::running, .services = {{.name = "web", .port = 80}}};
  report.task_states["main"].events.push_back({.type = "Started", .details = {{"pid", "7"}}});
  return {{{.node_id = {1, 2}, .binpack = 0.5}, {}}, report};
}

TEST_CASE("what is kept packed is stored as if it were not, and gives each field by itself") {
  const Unpacked parts = sample_parts();
  CHECK(pack(Allocation{.scores = parts.scores, .report = *parts.report}) == pack(parts));
  CHECK(pack(Allocation{.scores = std::vector<NodeScore>()}) == pack(Unpacked{}));
  CHECK(pack(Allocation{.report = AllocReport()}) == pack(Unpacked{.report = AllocReport()}));

  const auto alloc = unpack<Allocation>(pack(parts));
  CHECK(changes(alloc.scores.get(), parts.scores) == 0);
  CHECK(changes(alloc.report.get(), *parts.report) == 0);
  CHECK(alloc.report.get(&AllocReport::services).at(0).port == 80);
  CHECK(alloc.report.get(&AllocReport::description).empty());
  CHECK(Allocation().report.get(&AllocReport::status) == ClientStatus::pending);
}

TEST_CASE("a damaged part is refused when it is taken in packed, and never when it is read later") {
  const std::string bytes = pack(sample_parts());
  Random random(11);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string altered = bytes;
    altered[random.below(altered.size())] = static_cast<char>(random.next());
    Allocation alloc;
    try {
      alloc = unpack<Allocation>(altered);
    } catch (const Error&) {
      ++refused;
      continue;
    }
    CHECK_NOTHROW(alloc.scores.get());
    CHECK_NOTHROW(alloc.report.get());
    CHECK_NOTHROW(alloc.report.get(&AllocReport::last_errors));
  }
  CHECK(refused > 1000);
}

TEST_CASE("a node that lacks every optional part is made whole") {
  Node node{.id = {1, 2}};
  node.resources.memory.mb = -5;
  normalize(node);
  CHECK(node.datacenter == "dc1");
  CHECK(node.node_pool == "default");
  CHECK(node.resources.memory.mb == 0);
  CHECK(node.resources.min_dynamic_port == 20000);
  CHECK(node.cpu_unmeasured());
}

}  // namespace
}  // namespace orch
