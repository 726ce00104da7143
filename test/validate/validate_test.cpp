#include "cmd/validate/validate.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include "lib/base/json.hpp"
#include "lib/model/record_json.hpp"

namespace orch {

using Catch::Contains;

namespace {

// Lines for the job, its group and its task. They start on lines 2, 4 and 6 if each is one line.
struct Parts {
  std::string job;
  std::string group;
  std::string task;
  std::string driver = "driver = \"raw_exec\"\nconfig { command = \"true\" }";
};

hcl::JobFile read(const Parts& parts) {
  return hcl::read_job_file(
      {"a.hcl", fmt::format("job \"j\" {{\n{}\ngroup \"g\" {{\n{}\ntask \"t\" {{\n{}\n{}\n}}\n}}\n}}",
                            parts.job, parts.group, parts.task, parts.driver)});
}

std::string verdict(const Parts& parts) {
  hcl::JobFile file = read(parts);
  validate_job_file(file);
  return file.diagnostics.errors() + file.diagnostics.warnings();
}

void check_all(const std::vector<std::pair<Parts, std::string>>& cases) {
  for (const auto& [parts, message] : cases) CHECK_THAT(verdict(parts), Contains(message));
}

}  // namespace

TEST_CASE("a plain job of each type has nothing to report, nor has what the server makes of it") {
  for (const char* type : {"service", "batch", "system", "sysbatch"}) {
    Job job = *read({.job = fmt::format("type = \"{}\"", type)}).job;
    CHECK(admit_job(job).empty());
    Job again = from_json<Job>(parse_json(json_of(job)));
    CHECK(admit_job(again).empty());
    CHECK(json_of(again) == json_of(job));
  }
}

TEST_CASE("each broken rule is an error on its own line") {
  check_all({
      {{.job = "type = \"servce\""}, "a.hcl:2:1: error: The job block's type must be one of"},
      {{.job = "priority = 0"}, "priority must be at least 1, not 0"},
      {{.job = "id = \"a b\""}, "no space"},
      {{.job = "group \"g\" {}"}, "already a group named \"g\""},
      {{.job = "update { min_healthy_time = \"1h\" }"},
       "a.hcl:2:1: error: The min_healthy_time (1h0m0s) must be shorter"},
      {{.job = "type = \"system\"\nmigrate {}"},
       "a.hcl:3:1: error: A job of type \"system\" cannot have a migrate block"},
      {{.job = "type = \"system\"", .group = "count = 2"}, "count cannot be 2"},
      {{.job = "constraint {\nattribute = \"${meta.a}\"\nregexp = \"(\"\n}"},
       "a.hcl:4:1: error: Invalid regular expression"},
      {{.job = "spread {\nattribute = \"${meta.a}\"\ntarget \"a\" { percent = 60 }\ntarget \"b\" { percent = "
               "60 }\n}"},
       "120%"},
      {{.job = "type = \"batch\"", .group = "after = [\"g\"]"}, "cycle"},
      {{.job = "type = \"batch\"", .group = "after = [\"h\"]"}, "no group \"h\""},
      {{.group = "count = -1"}, "a.hcl:4:1: error: The group block's count must be at least 0"},
      {{.group = "restart { attempts = 1000 }"}, "do not fit in an interval"},
      {{.group = "reschedule { attempts = 1 }"}, "unlimited = false"},
      {{.group = "network {\nport \"a\" { static = 1 }\nport \"b\" { static = 1 }\n}"},
       "a.hcl:6:12: error: The static port 1 is already taken"},
      {{.group = "scaling {\nmin = 2\nmax = 3\n}\ncount = 1"}, "outside its scaling range"},
      {{.group = "service { name = \"a_b\" }"}, "must suit DNS"},
      {{.task = "resources { memory = 1 }"},
       "a.hcl:6:13: error: The resources block's memory must be at least 10"},
      {{.task = "resources { cpu = 9000000000000000000 }"}, "at most"},
      {{.task = "resources {\ncpu = 1\ncores = 1\n}"}, "either cpu or cores"},
      {{.task = "kill_signal = \"SIGTREM\""}, "Did you mean \"SIGTERM\"?"},
      {{.task = "logs { max_files = 100 }"}, "ephemeral_disk"},
      {{.task = "lifecycle { hook = \"prestart\" }"}, "needs a main task"},
      {{.task = "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\n}"}, "no volume block named \"v\""},
      {{.task = "template {\ndata = \"x\"\ndestination = \"local/../../../x\"\n}"}, "leads out of"},
      {{.task = "template {\ndestination = \"x\"\ndata = <<E\none\n  {{ evn \"A\" }}\nE\n}"},
       "a.hcl:10:3: error: In this template, line 2: orch has no template function \"evn\". Did you mean "
       "\"env\"?"},
      {{.driver = "driver = \"raw_exec\"\nconfig {\ncomand = \"x\"\n}"}, "a.hcl:9:1: error"},
      {{.driver = "driver = \"raw_exec\"\nconfig { comand = \"x\" }"}, "Did you mean \"command\"?"},
  });
}

TEST_CASE("all problems come at once, and one mistake is not reported twice") {
  CHECK_THAT(verdict({"priorty = 1", "count = -1", "user = f()"}),
             Contains("a.hcl:2:") && Contains("a.hcl:4:") && Contains("a.hcl:6:"));
  for (const char* driver :
       {"drver = \"exec\"", "driver = var.x", "driver = \"exec\"\nconfig { command = var.x }"}) {
    hcl::JobFile file = read({.driver = driver});
    validate_job_file(file);
    CHECK(file.diagnostics.error_count() == 1);
  }
}

TEST_CASE("what orch lacks is refused by name") {
  check_all({
      {{.job = "multiregion {}"}, "multiregion, which orch does not support"},
      {{.group = "service {\nconnect { native = true }\n}"}, "Consul Connect"},
      {{.group = "volume \"v\" {\ntype = \"csi\"\nsource = \"s\"\n}"}, "CSI volumes"},
      {{.task = "resources {\ndevice \"gpu\" {}\n}"}, "the device block"},
      {{.driver = "driver = \"rkt\""}, "The driver \"rkt\" is not supported"},
  });
}

TEST_CASE("a setting that can do nothing gets a warning") {
  const std::string pin = "constraint {\nattribute = \"${meta.a}\"\nvalue = \"x\"\n}";
  check_all({
      {{pin, "spread { attribute = \"${meta.a}\" }"}, "distinct_hosts"},
      {{"spread { attribute = \"${meta.a}\" }", pin}, "warning: This spread can do nothing"},
      {{"spread { attribute = \"${node.region}\" }"}, "warning: No node has ${node.region}"},
      {{.group = "network {\nport \"http\" {}\n}\nservice { port = \"htpp\" }"},
       "warning: No port is labelled \"htpp\". Did you mean \"http\"?"},
      {{.task = "env { P = \"${NOMAD_PORT_web}\" }"}, "a.hcl:6:7: warning: No port is labelled \"web\""},
      {{.job = "constraint {\nattribute = \"attr.kernel.name\"\nvalue = \"linux\"\n}"}, "is plain text"},
      {{.job = "type = \"batch\"\nperiodic { crons = [\"@daily\"] }\nparameterized { max_concurrent = 1 }"},
       "warning: This max_concurrent does nothing"},
      {{.job = "spread { attribute = \"${node.datacentre}\" }"}, "Did you mean \"node.datacenter\"?"},
  });
  CHECK(verdict({.group = "network {\nport \"a-b\" {}\n}", .task = "env { P = \"${NOMAD_PORT_a_b}\" }"}) ==
        "");
}

TEST_CASE("older forms are brought up to date, with a warning that shows today's") {
  const std::string docker =
      "driver = \"docker\"\nconfig {\nimage = \"i\"\nport_map { http = 80 }\n}\nresources {\nnetwork {\nport "
      "\"http\" {}\n}\n}";
  const Parts parts{"constraint {\nattribute = \"$attr.kernel.name\"\nvalue = \"linux\"\n}",
                    "task \"first\" {\n" + docker + "\n}", "", docker};
  CHECK_THAT(verdict(parts), !Contains("error") && Contains("\"${attr.kernel.name}\"") &&
                                 Contains("port \"http\" { to = 80 }"));

  Job job = *read(parts).job;
  admit_job(job);
  CHECK(job.constraints[0].attribute == "${attr.kernel.name}");
  const auto& ports = job.groups[0].networks[0].dynamic_ports;
  REQUIRE(ports.size() == 2);
  CHECK((ports[0].label == "http" && ports[0].to == 80 && ports[1].label == "t_http" && ports[1].to == 80));
  CHECK(to_json(job.groups[0].tasks[1].config) == R"({"image":"i","ports":["t_http"]})");
  CHECK(job.groups[0].tasks[1].env.at("NOMAD_PORT_http") == "${NOMAD_PORT_t_http}");
  CHECK(admit_job(job).empty());
}

}  // namespace orch
