#include "drivers/schemas.hpp"

#include <string>

#include <fmt/core.h>

#include "lib/base/formats/json.hpp"
#include "test/support/catch.hpp"

using namespace orch;
using namespace orch::drivers;
using Catch::Contains;

namespace {

std::string problems(const char* driver, const char* config) {
  Strings lines;
  for (const auto& [key, message] : check_config(driver, parse_json(config)))
    lines.push_back(fmt::format("{}|{}", key, message));
  return join(lines, "\n");
}

}  // namespace

TEST_CASE("each mistake in a config block is named, with the key that it is under") {
  CHECK(problems("raw_exec", R"({"comand": "x"})") ==
        "comand|the raw_exec config has no key \"comand\". Did you mean \"command\"?\n"
        "|the raw_exec config: \"command\" is required");
  CHECK_THAT(problems("exec", R"({"command": "x", "args": "-l"})"), Contains("must be a list of strings"));
  CHECK_THAT(problems("exec", R"({"command": "x", "pid_mode": "own"})"), Contains("one of private, host"));
  CHECK_THAT(problems("exec", R"({"command": "x", "cap_add": ["flying", []]})"),
             Contains("no Linux capability"));
  CHECK_THAT(problems("exec", R"({"command": "x", "work_dir": "local"})"), Contains("absolute"));
  CHECK_THAT(problems("java", "{}"), Contains("or \"class\" is required"));
  CHECK_THAT(problems("mock_driver", R"({"run_for": 5})"), Contains("a duration"));
  CHECK_THAT(problems("docker", R"({"image": "x", "isolation": "hyperv"})"), Contains("not supported"));
  CHECK(problems("docker", R"({"image": "x", "mount": [{"source": "v"}]})") ==
        "mount|the docker config: \"mount.target\" is required");
}

TEST_CASE("a value that is filled in on the node passes at submission and is checked there") {
  const char* config = R"({"image": "x", "shm_size": "${NOMAD_META_size}"})";
  CHECK(problems("docker", config).empty());
  CHECK_THROWS_WITH(read_config("docker", parse_json(config)), Contains("a whole number"));
}

TEST_CASE("a config reads the same however its blocks and values were written") {
  const Value blocks =
      parse_json(R"({"image": "x", "args": [80, true], "init": "true", "auth": [{"username": "u"}],
      "labels": [{"a": 1}, {"b": "2"}], "mount": {"target": "/t"}, "port_map": [{"http": "80"}]})");
  const Value attributes =
      parse_json(R"({"image": "x", "args": ["80", "true"], "init": true, "auth": {"username": "u"},
      "labels": {"a": "1", "b": "2"}, "mount": [{"target": "/t"}], "port_map": {"http": 80}})");
  CHECK(to_json(read_config("docker", blocks)) == to_json(attributes));
  CHECK(to_json(read_config("docker", attributes)) == to_json(attributes));
}

TEST_CASE("a plugin block with an unknown key is refused") {
  CHECK_THROWS_WITH(read_plugin_config("raw_exec", parse_json(R"({"enable": true})")),
                    Contains("\"enabled\""));
}

TEST_CASE("older client options count as plugin settings, where the block does not say otherwise") {
  const StringMap options{{"docker.volumes.enabled", "1"},
                          {"docker.cleanup.image", "false"},
                          {"docker.caps.whitelist", "CHOWN, KILL"},
                          {"driver.raw_exec.enable", "true"}};
  const Value block = parse_json(R"({"volumes": {"selinuxlabel": "z"}, "gc": {"image": true}})");
  CHECK(
      to_json(read_plugin_config("docker", block, options)) ==
      R"({"allow_caps":["CHOWN","KILL"],"gc":{"image":true},"volumes":{"enabled":true,"selinuxlabel":"z"}})");
  CHECK(read_plugin_config("raw_exec", {}, options)["enabled"].boolean());
}
