#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "drivers/backends.hpp"
#include "drivers/capabilities.hpp"
#include "drivers/docker/container.hpp"
#include "drivers/docker/engine.hpp"
#include "drivers/docker/images.hpp"
#include "drivers/docker/relay.hpp"
#include "drivers/process/command.hpp"
#include "drivers/process/folders.hpp"
#include "drivers/schemas.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/json.hpp"
#include "lib/base/log.hpp"

namespace orch::drivers::docker {
namespace {

namespace fs = std::filesystem;
using Object = Value::Object;

// Each container names its agent, and the record in that agent's folder which it belongs to.
constexpr std::string_view agent_label = "orch.agent";
constexpr std::string_view record_label = "orch.record";

std::string endpoint_of(const Value& plugin) {
  const char* variable = std::getenv("DOCKER_HOST");
  return text_or(plugin["endpoint"],
                 variable != nullptr && *variable != '\0' ? variable : "unix:///var/run/docker.sock");
}

Duration duration_or(const Value& value, Duration otherwise) {
  return value.is_null() ? otherwise : Duration(value.integer());
}

std::string container_name(std::string name, Id alloc) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  if (std::isalnum(static_cast<unsigned char>(name.front())) == 0) name.insert(0, "task");
  return name + "-" + alloc.str();
}

std::string path_of(const RunRecord& run) { return "/containers/" + run.notes["container"].text(); }

// The names differ between cgroup v1 and v2.
Usage usage_of(const Value& stats) {
  const Value& cpu = stats["cpu_stats"];
  const Value& memory = stats["memory_stats"];
  const auto either = [&](const char* v1, const char* v2) {
    return std::max(memory["stats"][v1].integer(), memory["stats"][v2].integer());
  };
  return {.user_time = Duration(cpu["cpu_usage"]["usage_in_usermode"].integer()),
          .system_time = Duration(cpu["cpu_usage"]["usage_in_kernelmode"].integer()),
          .throttled_time = Duration(cpu["throttling_data"]["throttled_time"].integer()),
          .throttled_periods = cpu["throttling_data"]["throttled_periods"].integer(),
          .rss_bytes = either("total_rss", "anon"),
          .cache_bytes = either("total_cache", "file"),
          .swap_bytes = memory["stats"]["total_swap"].integer(),
          .memory_bytes = memory["usage"].integer(),
          .peak_memory_bytes = memory["max_usage"].integer()};
}

// With no `infra_image`, the host's own `sleep` holds a network, so that nothing has to be downloaded.
void sleep_in_empty_image(Value& body, Value& host) {
  Strings binds;
  for (const char* path : {"/bin", "/lib", "/lib64", "/usr"}) {
    if (fs::exists(path)) binds.push_back(fmt::format("{}:{}:ro", fs::canonical(path).native(), path));
  }
  host.set("Binds", binds);
  body.set("Cmd", Strings{"/bin/sleep", "2147483647"});
  body.set("User", "65534");
}

class Docker final : public Backend {
 public:
  Docker(const Settings& settings, Value plugin)
      : settings_(settings),
        plugin_(std::move(plugin)),
        engine_(endpoint_of(plugin_)),
        images_(engine_, settings.state_dir + "/images") {
    allowed_capabilities(plugin_);
  }

  bool probes_slowly() const override { return true; }

  Health probe(const std::stop_token& stop) override {
    try {
      engine_.ping(stop);
      if (attributes_.empty()) attributes_ = read_attributes(stop);
    } catch (const Error& error) {
      attributes_.clear();
      return {.detected = was_seen_,
              .description = fmt::format("No container engine answers: {}", error.what())};
    }
    was_seen_ = true;
    return healthy(attributes_);
  }

  void tidy(const std::stop_token& stop) override {
    const Value& gc = plugin_["gc"];
    const Value& dangling = gc["dangling_containers"];
    if (unless_false(gc["container"]) && unless_false(dangling["enabled"]) &&
        wall_clock() >= next_sweep_.load()) {
      remove_dangling(dangling["dry_run"].boolean(), stop);
      next_sweep_ = later(wall_clock(), duration_or(dangling["period"], 5min));
    }
    if (unless_false(gc["image"])) images_.remove_idle(duration_or(gc["image_delay"], 3min), stop);
  }

  Plan plan(const StartRequest& request) override {
    const Value& config = request.config;
    Value body = describe_container(settings_, plugin_, request);
    // Since then it belongs to the network's endpoint alone.
    if (engine_.speaks_at_least(1, 44)) body.edit_object().erase("MacAddress");
    bring_image(request);
    body.set("Image", ImageName::parse(config["image"].text()).str());
    const std::string id =
        create(container_name(request.spec.name, request.spec.alloc), request.run.dir, body);
    return {.launch = relay_launch(engine_, id, config["tty"].boolean()),
            .notes = Object{{"container", id},
                            {"own_cpuset", !config["cpuset_cpus"].text().empty()},
                            {"ipv6", config["advertise_ipv6_address"].boolean()}},
            .discards_output = plugin_["disable_log_collection"].boolean()};
  }

  void clean_up(const RunRecord& run) override {
    remove_containers_of(run.dir, unless_false(plugin_["gc"]["container"]));
  }

  std::string_view stop_signal() const override { return "SIGTERM"; }

  std::unique_ptr<Exec> exec(const RunRecord& run, const ExecRequest& request) override {
    return exec_in_container(engine_, run.notes["container"].text(), request);
  }

  std::optional<Usage> usage(const RunRecord& run) override {
    return usage_of(engine_.find(path_of(run) + "/stats?stream=0&one-shot=1"));
  }

  void pin(const RunRecord& run, const Pinning& wanted) override {
    if (run.notes["own_cpuset"].boolean()) return;
    const Value container = engine_.find(path_of(run) + "/json");
    const std::string& current = container["HostConfig"]["CpusetCpus"].text();
    const bool looks_right = current == wanted.cpus || (current.empty() && wanted.is_all);
    if (container.is_null()) return;
    if (engine_.is_podman())
      return pin_on_podman(run, container["State"]["Status"].text(), looks_right, wanted);
    if (!looks_right) engine_.post(path_of(run) + "/update", Object{{"CpusetCpus", wanted.cpus}});
  }

  std::string address(const RunRecord& run) override {
    const Value container = engine_.find(path_of(run) + "/json");
    for (const auto& [name, network] : container["NetworkSettings"]["Networks"].object()) {
      const std::string& address =
          network[run.notes["ipv6"].boolean() ? "GlobalIPv6Address" : "IPAddress"].text();
      if (!address.empty()) return address;
    }
    return {};
  }

  std::optional<NetworkHolder> hold_network(const std::string& record, Id alloc, const std::string& hostname,
                                            const Progress& progress) override {
    Value body = Object{{"Hostname", hostname}};
    Value host = Object{{"NetworkMode", "none"}, {"CapDrop", Strings{"ALL"}}};
    const ImageName image = ImageName::parse(text_or(plugin_["infra_image"], "localhost/orch-empty:1"));
    if (plugin_["infra_image"].text().empty()) {
      images_.make_empty(image);
      sleep_in_empty_image(body, host);
    } else {
      images_.pull(image, pull_of(image, {}, plugin_["infra_image_pull_timeout"], progress), progress);
    }
    body.set("Image", image.str());
    body.set("HostConfig", host);
    const std::string id = create(container_name("network", alloc), record, body);
    engine_.post("/containers/" + id + "/start");
    return NetworkHolder{id, engine_.get("/containers/" + id + "/json")["State"]["Pid"].integer()};
  }

  bool holds_network(const std::string& container) override {
    try {
      return engine_.find("/containers/" + container + "/json")["State"]["Running"].boolean();
    } catch (const http::ConnectError&) {
      // It may well be running while its engine is away.
      return true;
    }
  }

  void release_network(const std::string& record) override { remove_containers_of(record, true); }

 private:
  // Podman 4 lacks Docker's call for this. Its own needs a container that the runtime knows of, and the
  // container's description goes on showing the cores that it was created with.
  void pin_on_podman(const RunRecord& run, std::string_view status, bool created_right,
                     const Pinning& wanted) {
    if (status == "exited" || status == "stopped" || (status == "created" && created_right)) return;
    const std::string path = "/libpod" + path_of(run);
    if (status == "created") engine_.post(path + "/init");
    engine_.post(path + "/update", Object{{"cpu", Object{{"cpus", wanted.cpus}}}});
  }

  StringMap read_attributes(const std::stop_token& stop) {
    const Value info = engine_.get("/info", stop);
    Strings runtimes;
    for (const auto& [name, runtime] : info["Runtimes"].object()) runtimes.push_back(name);
    StringMap attributes{{"driver.docker.version", info["ServerVersion"].text()},
                         {"driver.docker.os_type", info["OSType"].text()},
                         {"driver.docker.runtimes", join(runtimes, ",")}};
    if (plugin_["allow_privileged"].boolean()) attributes["driver.docker.privileged.enabled"] = "true";
    if (plugin_["volumes"]["enabled"].boolean()) attributes["driver.docker.volumes.enabled"] = "true";
    const Value bridge = engine_.find("/networks/bridge", stop);
    for (const Value& range : bridge["IPAM"]["Config"].list()) {
      if (!range["Gateway"].text().empty())
        attributes.emplace("driver.docker.bridge_ip", range["Gateway"].text());
    }
    return attributes;
  }

  Pull pull_of(const ImageName& image, const Value& config, const Value& timeout,
               const Progress& progress) const {
    const auto credentials = [this, image, config, stop = progress.stop]() -> Value {
      try {
        return find_credentials(image, config["auth"], plugin_["auth"], stop);
      } catch (const Error& error) {
        if (!config["auth_soft_fail"].boolean()) throw;
        log::warn("docker", "pulling {} without credentials: {}", image.str(), error.what());
        return {};
      }
    };
    return {credentials, config["force_pull"].boolean(),
            duration_or(timeout, duration_or(plugin_["image_pull_timeout"], 5min)),
            duration_or(plugin_["pull_activity_timeout"], 2min)};
  }

  void bring_image(const StartRequest& request) {
    const Value& config = request.config;
    const ImageName image = ImageName::parse(config["image"].text());
    if (config["load"].text().empty()) {
      images_.pull(image, pull_of(image, config, config["image_pull_timeout"], request.progress),
                   request.progress);
      return;
    }
    const fs::path path =
        fs::weakly_canonical(fs::path(request.spec.task_dir()) / "local" / config["load"].text());
    if (!lies_in(path, request.spec.alloc_dir) || !fs::is_regular_file(path)) {
      fail(Fault::invalid, "there is no file {} in the task's local/ to load an image from",
           quote(config["load"].text()));
    }
    images_.load(image, open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get(), request.progress);
  }

  // Empty until this agent has made its first container.
  std::string agent_id(bool create_if_none) {
    const std::lock_guard lock(identity_mutex_);
    const std::string path = settings_.state_dir + "/container-label";
    if (create_if_none && !fs::exists(path)) replace_file(path, Id::generate().str());
    return read_file_if_exists(path).value_or("");
  }

  std::string create(const std::string& name, const std::string& record, Value body) {
    Value& labels = body.edit_object()["Labels"];
    labels.set(agent_label, agent_id(true));
    labels.set(record_label, record);
    // The task's last run may have left one of that name.
    for (const Value& old : own_containers({{"name", Strings{name}}})) {
      if (std::ranges::count(old["Names"].list(), Value("/" + name)) > 0) remove_container(old);
    }
    return engine_.post(http::make_target("/containers/create", {{"name", name}}), body, 5min)["Id"].text();
  }

  Value::List own_containers(Object filters, const std::stop_token& stop = {}) {
    const std::string agent = agent_id(false);
    if (agent.empty()) return {};
    filters["label"].edit_list().emplace_back(fmt::format("{}={}", agent_label, agent));
    return engine_
        .get(http::make_target("/containers/json", {{"all", "1"}, {"filters", to_json(filters)}}), stop)
        .list();
  }

  void remove_container(const Value& container, const std::stop_token& stop = {}) {
    engine_.remove("/containers/" + container["Id"].text() + "?force=1&v=1", stop);
  }

  void remove_containers_of(const std::string& record, bool even_if_stopped) {
    try {
      for (const Value& container :
           own_containers({{"label", Strings{fmt::format("{}={}", record_label, record)}}})) {
        if (even_if_stopped || container["State"].text() == "running") remove_container(container);
      }
    } catch (const Error& error) {
      log::warn("docker", "a container will be removed later: {}", error.what());
      next_sweep_ = Time();
    }
  }

  // A record is made before its container, so one without a record is a leftover, however new it is.
  void remove_dangling(bool only_tell, const std::stop_token& stop) {
    for (const Value& container : own_containers({}, stop)) {
      if (fs::exists(container["Labels"][record_label].text())) continue;
      log::info("docker", "the container {} belongs to no task", container["Id"].text().substr(0, 12));
      if (!only_tell) remove_container(container, stop);
    }
  }

  const Settings& settings_;
  Value plugin_;
  Engine engine_;
  Images images_;
  std::mutex identity_mutex_;
  std::atomic<Time> next_sweep_{};
  // The probe's own.
  StringMap attributes_;
  bool was_seen_ = false;
};

}  // namespace
}  // namespace orch::drivers::docker

namespace orch::drivers {

std::unique_ptr<Backend> make_docker(const Settings& settings, const Value& plugin) {
  return std::make_unique<docker::Docker>(settings, plugin);
}

}  // namespace orch::drivers
