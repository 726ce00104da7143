#include "cmd/client/setup.hpp"

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "cmd/client/artifact/artifact.hpp"
#include "cmd/client/inputs.hpp"
#include "cmd/client/lifecycle.hpp"
#include "drivers/process/host_task.hpp"
#include "drivers/schemas.hpp"
#include "lib/base/error.hpp"

namespace orch::client {
namespace {

std::vector<drivers::PortMapping> ports_of(const Allocation& alloc) {
  std::vector<drivers::PortMapping> ports;
  ports.reserve(alloc.grant->ports.size());
  for (const PortGrant& port : alloc.grant->ports) {
    ports.push_back({port.label, port.host_ip, port.value, port.to});
  }
  return ports;
}

const Network* own_network(const TaskGroup& group) {
  const bool own =
      !group.networks.empty() && !group.networks[0].mode.empty() && group.networks[0].mode != "host";
  return own ? group.networks.data() : nullptr;
}

void create_network(AllocState& state, const Allocation& alloc, const std::stop_token& stop) {
  const Network* network = own_network(alloc.group());
  if (network == nullptr) return;
  drivers::NetworkSpec spec{.alloc = alloc.id,
                            .mode = network->mode,
                            .hostname = state.environment("").expand(network->hostname),
                            .ports = ports_of(alloc)};
  for (const Task& task : alloc.group().tasks) spec.drivers.push_back(task.driver);
  state.set_network(
      state.site.drivers.create_network(spec, {.report = [](std::string_view) {}, .stop = stop}));
}

drivers::Dns dns_of(const TaskGroup& group, const Environment& environment) {
  if (group.networks.empty() || !group.networks[0].dns) return {};
  const Dns& dns = *group.networks[0].dns;
  return {environment.expand(dns.servers), environment.expand(dns.searches), environment.expand(dns.options)};
}

std::vector<drivers::Mount> mounts_of(const TaskGroup& group, const Task& task, const Node& node,
                                      const Environment& environment) {
  std::vector<drivers::Mount> mounts;
  for (const VolumeMount& mount : task.volume_mounts) {
    const auto request = group.volumes.find(environment.expand(mount.volume));
    if (request == group.volumes.end())
      fail(Fault::invalid, "the group has no volume {}", quote(mount.volume));
    const std::string source =
        request->second.source +
        (request->second.per_alloc ? environment.expand("[${NOMAD_ALLOC_INDEX}]") : "");
    const auto volume = node.host_volumes.find(source);
    if (volume == node.host_volumes.end())
      fail(Fault::invalid, "this node has no host volume {}", quote(source));
    const HostVolume& host = volume->second;
    if (!std::filesystem::exists(host.path)) {
      fail(Fault::unavailable, "the host volume {} is at {}, which does not exist", quote(source), host.path);
    }
    mounts.push_back({host.path, environment.expand(mount.destination),
                      host.read_only || request->second.read_only || mount.read_only, mount.propagation_mode,
                      mount.selinux_label});
  }
  return mounts;
}

FileOwnership owner_of(const Task& task, const Environment& environment) {
  std::string user = environment.expand(task.user);
  if (user.empty() && drivers::enclosure_of(task.driver) == drivers::Enclosure::own_root) user = "nobody";
  if (user.empty()) return {};
  const drivers::Account account = drivers::find_account(user);
  return {.user = account.uid, .group = account.gid};
}

}  // namespace

void set_up_allocation(AllocState& state, const std::stop_token& stop) {
  const AllocPtr alloc = state.alloc();
  for (const Task& task : alloc->group().tasks) {
    state.dir.build_task(task.name);
    // A temporary agent may be killed outright, and must leave no mount behind.
    if (state.site.config.temporary) continue;
    state.dir.keep_in_memory(task.name + "/secrets", std::max<std::int64_t>(task.resources->secrets_mb, 1));
    if (has_credentials(task)) state.dir.keep_in_memory(task.name + "/private", 1);
  }
  create_network(state, *alloc, stop);
}

void release_allocation(AllocState& state) {
  if (own_network(state.alloc()->group()) != nullptr) state.site.drivers.destroy_network(state.id);
}

void fetch_artifacts(AllocState& state, const Task& task, const Environment& environment,
                     const std::stop_token& stop) {
  if (task.artifacts.empty()) return;
  state.add_event(task.name, make_event("Downloading Artifacts", "Client is downloading artifacts"));
  for (Artifact artifact : task.artifacts) {
    artifact.source = environment.expand(artifact.source);
    artifact.options = environment.expand(artifact.options);
    artifact.headers = environment.expand(artifact.headers);
    artifact.destination = environment.task_path(artifact.destination);
    const FileOwnership owner = artifact.chown ? owner_of(task, environment) : FileOwnership();
    fetch_artifact({artifact, task.name, owner}, state.dir, state.site.config.artifact, stop);
  }
}

void set_up_task(AllocState& state, const Task& task, const Environment& environment) {
  const AllocPtr alloc = state.alloc();
  if (task.dispatch_payload && alloc->job->dispatched) {
    state.dir.write(environment.task_path("local/" + task.dispatch_payload->file), alloc->job->payload,
                    {.mode = 0666});
  }
}

drivers::TaskSpec describe_run(const AllocState& state, const Task& task, const Environment& environment) {
  const AllocPtr alloc = state.alloc();
  drivers::TaskSpec spec{
      .run = Id::generate(),
      .alloc = alloc->id,
      .name = task.name,
      .driver = task.driver,
      .config = environment.expand_config(task.config),
      .env = environment.variables(),
      .user = environment.expand(task.user),
      .alloc_dir = state.dir.root(),
      .logs = {task.logs->disabled, static_cast<int>(task.logs->max_files),
               task.logs->max_file_size_mb << 20},
      .mounts = mounts_of(alloc->group(), task, *state.site.node(), environment),
      .ports = ports_of(*alloc),
      .network = state.network(),
      .dns = dns_of(alloc->group(), environment),
  };
  if (const TaskGrant* grant = alloc->grant->find_task(task.name)) {
    spec.limits = {
        grant->cpu, grant->memory_mb, grant->memory_max_mb, {grant->cores.begin(), grant->cores.end()}};
  }
  return spec;
}

}  // namespace orch::client
