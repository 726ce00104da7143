#include "cmd/validate/validate.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "cmd/validate/passes.hpp"
#include "drivers/schemas.hpp"
#include "drivers/signals.hpp"
#include "lib/model/job/limits.hpp"
#include "lib/model/job/validation/job.hpp"
#include "lib/model/mesh/sidecars.hpp"
#include "lib/template/lookup.hpp"
#include "lib/template/template.hpp"

namespace orch {
namespace {

// The task's config as its driver will get it, as far as the schema cares.
Value config_with_argv(const Checked<Task>& task, const std::string& driver) {
  Value config = task->config;
  if (task->argv.empty()) return config;
  if (!drivers::has_config_key(driver, "command")) {
    task.error(&Task::argv, fmt::format("The {} driver runs no command, so it takes no argv.", driver));
    return config;
  }
  if (!config["command"].is_null() || !config["args"].is_null())
    task.error(&Task::argv, "Give either argv, or command and args in the config, not both.");
  if (task->argv.front().empty()) task.error(&Task::argv, "The name of the program to run is empty.");
  config.set("command", "argv");
  return config;
}

void check_under_driver(const Checked<Task>& task, const std::string& driver) {
  if (!drivers::is_driver(driver)) {
    Strings names = drivers::driver_names();
    // Only the sidecars that orch adds have it.
    std::erase(names, connect_driver);
    return task.error(&Task::driver,
                      fmt::format("The driver {} is not supported; orch has {}.{}", quote(driver),
                                  join(names, ", "), did_you_mean(driver, names)));
  }
  if (!task->config.is_null() && !task->config.is(Value::Kind::object))
    return task.error(&Task::config, "A task's config must be an object.");
  for (auto& [key, message] : drivers::check_config(driver, config_with_argv(task, driver))) {
    const std::string path = task.path_of(&Task::config);
    task.problems().push_back({Severity::error, key.empty() ? path : path_to(path, key), std::move(message)});
  }
  if (!task->volume_mounts.empty() && !drivers::can_mount_volumes(driver)) {
    task.error(&Task::volume_mounts, fmt::format("The {} driver cannot mount volumes.", driver));
  }
}

void check_driver(const Checked<Task>& task) {
  if (task->driver.empty()) return;
  const std::size_t problems = task.problems().size();
  for (const std::string& driver : driver_choices(task->driver)) {
    if (task.problems().size() == problems) check_under_driver(task, driver);
  }
}

template <typename R>
void check_signal(const Checked<R>& block, std::string R::* member) {
  const std::string& name = *block.*member;
  if (name.empty() || drivers::parse_signal(name)) return;
  block.error(member, fmt::format("There is no signal named {}.{}", quote(name),
                                  did_you_mean(name, drivers::signal_names())));
}

void check_signals(const Checked<Task>& task) {
  check_signal(task, &Task::kill_signal);
  for (const auto& file : task.each(&Task::templates)) check_signal(file, &Template::change_signal);
  for (const auto& vault : task.each(&Task::vault)) check_signal(vault, &Vault::change_signal);
  for (const auto& identity : task.each(&Task::identities)) check_signal(identity, &Identity::change_signal);
}

tmpl::Template parse_template(const Template& file) {
  return tmpl::Template(file.data, {file.left_delimiter, file.right_delimiter, tmpl::task_function_names()});
}

void check_lookup(const tmpl::Use& use) {
  if (!use.first_argument.is(Value::Kind::text) || !tmpl::takes_lookup(use.function)) return;
  try {
    tmpl::parse_lookup(use.function, use.first_argument.text());
  } catch (const Error& error) {
    throw tmpl::TemplateError(
        use.line, fmt::format("in {} {}: {}", use.function, quote(use.first_argument.text()), error.what()));
  }
}

void check_template_syntax(const Checked<Template>& file) {
  try {
    const tmpl::Template parsed = parse_template(*file);
    std::ranges::for_each(parsed.uses(), check_lookup);
  } catch (const tmpl::TemplateError& error) {
    file.problems().push_back({Severity::error, path_to(file.path_of(&Template::data), error.line() - 1),
                               fmt::format("In this template, {}", error.what())});
  }
}

}  // namespace

Strings consul_functions_in(const Job& job) {
  std::set<std::string> names;
  for (const TaskGroup& group : job.groups) {
    for (const Task& task : group.tasks) {
      for (const Template& file : task.templates) {
        const tmpl::Template parsed = parse_template(file);
        for (const tmpl::Use& use : parsed.uses()) {
          if (tmpl::needs_consul(use.function)) names.insert(use.function);
        }
      }
    }
  }
  return {names.begin(), names.end()};
}

Problems prepare_job(Job& job) {
  Problems problems;
  if (std::optional<std::string> excess = excess_of_size(job))
    return {{Severity::error, "", std::move(*excess)}};
  validate::refuse_unsupported(job, problems);
  validate::update_older_forms(job, problems);
  apply_defaults(job);
  const Checked<Job> checked(job, "", problems);
  check_job(checked);
  for (const auto& group : checked.each(&Job::groups)) {
    for (const auto& task : group.each(&TaskGroup::tasks)) {
      check_driver(task);
      check_signals(task);
      std::ranges::for_each(task.each(&Task::templates), check_template_syntax);
    }
  }
  validate::warn_of_settings_without_effect(checked);
  validate::warn_of_unknown_variables(checked);
  validate::warn_of_dispatched_values_in_scripts(checked);
  return problems;
}

Problems validate_job_file(hcl::JobFile& file) {
  if (!file.job) return {};
  Job job = *file.job;
  Problems problems = prepare_job(job);
  if (!file.source.looks_like_json())
    validate::warn_of_escapes_in_scripts({job, "", problems}, file.source.text());
  file.report(problems);
  return problems;
}

}  // namespace orch
