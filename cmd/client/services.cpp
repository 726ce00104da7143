#include "cmd/client/services.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "cmd/client/consul.hpp"
#include "lib/base/digest.hpp"
#include "lib/model/packing.hpp"

namespace orch::client {
namespace {

// Where a port, given by label or number, is reached under an address_mode.
http::HostPort locate(const AllocState& state, const TaskRunner* task, std::string_view mode,
                      const std::string& label) {
  const AllocPtr alloc = state.alloc();
  const NodePtr node = state.site.node();
  const auto own_address = node->attributes.find("unique.network.ip-address");
  http::HostPort outer{own_address == node->attributes.end() ? "" : own_address->second,
                       static_cast<int>(parse_integer(label).value_or(0))};
  http::HostPort inner{state.network().address, outer.port};
  for (const PortGrant& port : alloc->grant->ports) {
    if (port.label != label) continue;
    outer = {port.host_ip, port.value};
    inner.port = port.to > 0 ? port.to : port.value;
  }
  if (const auto run = mode == "driver" && task != nullptr ? task->run() : nullptr;
      run && !run->address().empty()) {
    inner.host = run->address();
  }
  return (mode == "driver" || mode.starts_with("alloc")) && !inner.host.empty() ? inner : outer;
}

// A container on a network of the user's own making is meant to be reached there, and not through the host.
bool prefers_own_address(const Task& task, const Environment& environment) {
  if (task.driver != "docker") return false;
  const std::string network = environment.expand(task.config["network_mode"].text());
  const Value& ipv6 = task.config["advertise_ipv6_address"];
  return ipv6 == Value(true) || environment.expand(ipv6.text()) == "true" ||
         !(network.empty() || network == "bridge" || network == "default");
}

Check expand(Check check, const Environment& environment) {
  for (std::string* text :
       {&check.name, &check.command, &check.path, &check.protocol, &check.port_label, &check.method,
        &check.body, &check.grpc_service, &check.tls_server_name, &check.initial_status}) {
    *text = environment.expand(*text);
  }
  check.args = environment.expand(check.args);
  for (auto& [name, values] : check.header) values = environment.expand(values);
  return check;
}

Value consul_definition(const Service& service, const ServiceRegistration& entry,
                        const Environment& environment) {
  Value definition = Value::Object{
      {"Name", entry.name}, {"Tags", entry.tags}, {"Address", entry.address},
      {"Port", entry.port}, {"Meta", entry.meta}, {"EnableTagOverride", service.enable_tag_override}};
  if (!service.kind.empty()) definition.set("Kind", service.kind);
  if (service.weights) {
    definition.set("Weights", Value::Object{{"Passing", service.weights->passing},
                                            {"Warning", service.weights->warning}});
  }
  for (const auto& [name, address] : environment.expand(service.tagged_addresses)) {
    const bool has_port = std::ranges::count(address, ':') == 1;
    const std::size_t colon = has_port ? address.find(':') : address.size();
    const std::int64_t port = has_port ? parse_integer(address.substr(colon + 1)).value_or(0) : entry.port;
    definition.edit_object()["TaggedAddresses"].set(
        name, Value::Object{{"Address", address.substr(0, colon)}, {"Port", port}});
  }
  return definition;
}

}  // namespace

struct Services::Plan {
  ServiceRegistration entry;
  // Null for one in the built-in registry.
  Value in_consul;
  std::vector<CheckPlan> checks;
};

Services::Plan Services::plan(const Service& service, TaskRunner* task,
                              const Environment& environment) const {
  const AllocPtr alloc = state_.alloc();
  const std::string label = environment.expand(service.port_label);
  const std::string own_address = environment.expand(service.address);
  const bool at_container = service.address_mode == "auto" && own_address.empty() && task != nullptr &&
                            prefers_own_address(*alloc->group().find_task(task->name()), environment);
  const http::HostPort address = locate(state_, task, at_container ? "driver" : service.address_mode, label);
  const bool canary = alloc->is_canary();
  Plan plan{{.name = environment.expand(service.name),
             .tags = environment.expand(canary && !service.canary_tags.empty() ? service.canary_tags
                                                                               : service.tags),
             .address = own_address.empty() ? address.host : own_address,
             .port = address.port,
             .meta = environment.expand(canary && !service.canary_meta.empty() ? service.canary_meta
                                                                               : service.meta)}};
  plan.entry.id =
      fmt::format("_nomad-task-{}-{}-{}-{}", alloc->id.str(),
                  task != nullptr ? task->name() : "group-" + alloc->group().name, plan.entry.name, label);
  const bool in_consul = service.provider == "consul" && state_.site.consul != nullptr;
  if (in_consul) plan.in_consul = consul_definition(service, plan.entry, environment);

  for (const Check& written : service.checks) {
    CheckPlan check{.service = plan.entry.name, .in_consul = in_consul};
    for (const auto& runner : tasks_) {
      if (written.task_name.empty() || written.task_name == runner->name())
        check.tasks.push_back(runner.get());
    }
    if (check.tasks.empty()) continue;
    // A group's script runs in a task, and may use that task's variables.
    check.check = expand(
        written, task == nullptr && written.type == "script" ? check.tasks[0]->environment() : environment);
    check.address = locate(state_, task, written.address_mode,
                           check.check.port_label.empty() ? label : check.check.port_label);
    if (!own_address.empty() && written.address_mode.empty()) check.address.host = own_address;
    plan.checks.push_back(std::move(check));
  }
  return plan;
}

std::vector<Services::Plan> Services::plan_all() const {
  const AllocPtr alloc = state_.alloc();
  const Progress progress = state_.progress();
  std::vector<Plan> plans;
  const auto add = [&](const std::vector<Service>& services, TaskRunner* task) {
    if (services.empty()) return;
    const Environment environment = task != nullptr ? task->environment() : state_.environment("");
    for (const Service& service : services) plans.push_back(plan(service, task, environment));
  };
  if (progress.prepared && progress.ending_since == Time{}) add(alloc->group().services, nullptr);
  for (const auto& task : tasks_) {
    const bool serving = progress.report.task_states.at(task->name()).state == TaskPhase::running &&
                         progress.tasks.at(task->name()).order == Order::none;
    if (serving) add(alloc->group().find_task(task->name())->services, task.get());
  }

  std::set<std::string> taken;
  for (Plan& plan : plans) {
    // Services may differ in their tags alone.
    while (!taken.insert(plan.entry.id).second) plan.entry.id += "-2";
    for (CheckPlan& check : plan.checks) {
      check.id =
          to_hex(digest("sha256", plan.entry.id + check.address.str() + pack(check.check))).substr(0, 32);
    }
  }
  return plans;
}

std::vector<ServiceRegistration> Services::update() {
  std::vector<Plan> plans = plan_all();
  std::vector<ServiceRegistration> entries;
  Value::Object for_consul;
  NameMap<std::unique_ptr<CheckRunner>> earlier;
  const std::lock_guard lock(mutex_);
  earlier.swap(checks_);
  for (Plan& plan : plans) {
    for (const CheckPlan& check : plan.checks) {
      if (checks_.contains(check.id)) continue;
      checks_.insert(earlier.extract(check.id));
      std::unique_ptr<CheckRunner>& runner = checks_[check.id];
      if (!runner) runner = std::make_unique<CheckRunner>(state_, check);
      if (runner->status() != CheckStatus::passing) plan.entry.failing = true;
      if (check.in_consul) plan.in_consul.edit_object()["Checks"].edit_list().push_back(check.for_consul());
    }
    if (plan.in_consul.is_null()) {
      entries.push_back(std::move(plan.entry));
    } else {
      plan.in_consul.set("ID", plan.entry.id);
      for_consul[plan.entry.id] = std::move(plan.in_consul);
    }
  }
  if (state_.site.consul != nullptr) state_.site.consul->declare(state_.id, std::move(for_consul));
  return entries;
}

std::string Services::failing_check() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, runner] : checks_) {
    const Check& check = runner->plan().check;
    const CheckStatus status = runner->status();
    const bool excused = check.on_update == "ignore" ||
                         (check.on_update == "ignore_warnings" && status == CheckStatus::warning);
    if (status != CheckStatus::passing && !excused) return check.name;
  }
  return {};
}

Value Services::check_results() const {
  const std::lock_guard lock(mutex_);
  Value::Object results;
  for (const auto& [id, runner] : checks_) results[id] = runner->describe();
  return results;
}

}  // namespace orch::client
