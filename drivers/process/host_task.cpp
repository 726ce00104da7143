#include "drivers/process/host_task.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "drivers/capabilities.hpp"
#include "drivers/process/folders.hpp"
#include "drivers/process/isolation.hpp"
#include "drivers/resolver.hpp"
#include "drivers/schemas.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"

namespace orch::drivers {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view default_env_denylist =
    "AWS_ACCESS_KEY_ID,AWS_SECRET_ACCESS_KEY,AWS_SESSION_TOKEN,CONSUL_HTTP_TOKEN,CONSUL_HTTP_TOKEN_FILE,"
    "CONSUL_LICENSE,CONSUL_TOKEN,GOOGLE_APPLICATION_CREDENTIALS,NOMAD_LICENSE,NOMAD_TOKEN,ORCH_TOKEN,"
    "VAULT_LICENSE,VAULT_TOKEN";

struct User {
  Account account;
  std::string name;
  std::string home;
};

User find_user(const std::string& name) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(65536);
  getpwnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
  const auto number = parse_integer(name);
  if (found == nullptr && number && *number >= 0 && *number < static_cast<uid_t>(-1)) {
    const auto id = static_cast<uid_t>(*number);
    getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
    if (found == nullptr) return {{id, id, {id}}, name, "/"};
  }
  if (found == nullptr) fail(Fault::invalid, "there is no user {} on this node", quote(name));
  std::vector<gid_t> groups(1);
  int count = 1;
  while (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) groups.resize(count);
  groups.resize(count);
  return {{entry.pw_uid, entry.pw_gid, groups}, entry.pw_name, entry.pw_dir};
}

// `ranges` is like "0,10-15".
bool in_ranges(const Value& ranges, std::int64_t id) {
  bool found = false;
  if (ranges.text().empty()) return found;
  for (const std::string_view range : split(ranges.text(), ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_integer(trim(ends.front()));
    const auto last = parse_integer(trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last) {
      fail(Fault::invalid, "{} is not a list of IDs, such as \"0,10-15\"", quote(ranges.text()));
    }
    found |= *first <= id && id <= *last;
  }
  return found;
}

void check_user(const Settings& settings, const Value& plugin, const TaskSpec& spec, const User& user) {
  const Enclosure enclosure = enclosure_of(spec.driver);
  const bool usually = enclosure == Enclosure::own_root || enclosure == Enclosure::virtual_machine;
  const Strings checked = option_list(settings, "user.checked_drivers", usually ? spec.driver : "");
  if (!spec.user.empty() && std::ranges::count(checked, spec.driver) > 0 &&
      std::ranges::count(option_list(settings, "user.denylist", "root"), user.name) > 0) {
    fail(Fault::denied, "this node runs no {} task as {}; see the client option user.denylist", spec.driver,
         quote(user.name));
  }
  const auto is_denied = [&](gid_t group) { return in_ranges(plugin["denied_host_gids"], group); };
  if (in_ranges(plugin["denied_host_uids"], user.account.uid) ||
      std::ranges::any_of(user.account.groups, is_denied)) {
    fail(Fault::denied,
         "this node runs no {} task as {}; see the plugin's denied_host_uids and denied_host_gids",
         spec.driver, quote(user.name));
  }
  if (user.account.uid != geteuid() && geteuid() != 0) {
    fail(Fault::denied, "the task cannot run as {}, since the agent does not run as root", quote(user.name));
  }
}

Launch launch_as(const std::string& user_name, const Settings& settings, const Value& plugin,
                 const StartRequest& request) {
  const TaskSpec& spec = request.spec;
  Launch launch{.env = own_environment(),
                .work_dir = text_or(request.config["work_dir"], spec.task_dir()),
                .network_namespace = spec.network.namespace_path,
                .oom_score_adj = static_cast<int>(request.config["oom_score_adj"].integer())};
  for (const std::string& name : option_list(settings, "env.denylist", default_env_denylist))
    launch.env.erase(name);
  // These speak of the agent's own process.
  for (const char* name : {"PWD", "OLDPWD", "NOTIFY_SOCKET"}) launch.env.erase(name);

  const bool restricted = !plugin["denied_host_uids"].is_null() || !plugin["denied_host_gids"].is_null();
  if (user_name.empty() && restricted)
    check_user(settings, plugin, spec, find_user(std::to_string(geteuid())));
  if (!user_name.empty()) {
    const User user = find_user(user_name);
    check_user(settings, plugin, spec, user);
    if (geteuid() == 0) launch.account = user.account;
    launch.env["HOME"] = user.home;
    launch.env["USER"] = launch.env["LOGNAME"] = user.name;
  }

  for (const auto& [name, value] : spec.env) launch.env[name] = value;
  for (const Value* patterns : {&plugin["denied_envvars"], &request.config["denied_envvars"]}) {
    for (const Value& pattern : patterns->list()) {
      std::erase_if(launch.env, [&](const auto& entry) { return glob_matches(pattern.text(), entry.first); });
    }
  }
  return launch;
}

std::vector<Mount> system_mounts(const Settings& settings) {
  StringMap wanted = settings.chroot_env;
  if (wanted.empty()) {
    for (const char* path : {"/bin", "/etc", "/lib", "/lib32", "/lib64", "/sbin", "/usr"})
      wanted[path] = path;
  }
  std::vector<Mount> mounts;
  for (const auto& [source, target] : wanted) {
    if (access(source.c_str(), F_OK) == 0) mounts.push_back({source, target, true});
  }
  return mounts;
}

bool is_private(const Value& plugin, const Value& config, const std::string& key) {
  return text_or(config[key], plugin["default_" + key].text()) != "host";
}

}  // namespace

Strings option_list(const Settings& settings, std::string_view name, std::string_view otherwise) {
  // Nomad still reads the names that these options had before.
  std::string old_name(name);
  if (name.ends_with(".allowlist")) old_name.replace(name.size() - 9, 5, "white");
  if (name.ends_with(".denylist")) old_name.replace(name.size() - 8, 4, "black");
  auto given = settings.options.find(name);
  if (given == settings.options.end()) given = settings.options.find(old_name);
  Strings items;
  for (const std::string_view item :
       split(given == settings.options.end() ? otherwise : given->second, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

Account find_account(const std::string& user) { return find_user(user).account; }

Launch host_launch(const Settings& settings, const Value& plugin, const StartRequest& request) {
  if (has_settings(request.spec.dns)) {
    request.progress.tell(
        fmt::format("A {} task uses the host's resolver, not the dns block", request.spec.driver));
  }
  return launch_as(request.spec.user, settings, plugin, request);
}

Launch isolated_launch(const Settings& settings, const Value& plugin, const StartRequest& request) {
  const TaskSpec& spec = request.spec;
  const Value& config = request.config;
  if (const auto obstacle = isolation_obstacle()) throw Error(Fault::denied, obstacle->description);
  Launch launch = launch_as(spec.user.empty() ? "nobody" : spec.user, settings, plugin, request);
  launch.work_dir = text_or(config["work_dir"], "/");
  if (!spec.env.contains("TMPDIR")) launch.env["TMPDIR"] = "/tmp";

  const Capabilities bounding = task_capabilities(plugin, config);
  const Capabilities passed_on =
      parse_capabilities(config["cap_add"]) | *parse_capability("net_bind_service");
  Isolation isolation{.root = spec.task_dir(),
                      .mounts = system_mounts(settings),
                      .own_pids = is_private(plugin, config, "pid_mode"),
                      .own_ipc = is_private(plugin, config, "ipc_mode"),
                      .bounding = bounding,
                      .ambient = bounding & passed_on};
  isolation.mounts.push_back({spec.alloc_dir + "/alloc", "/alloc"});
  // The agent keeps there what the task is not to read, such as a token that it has declined.
  make_directories(request.run.dir + "/empty");
  isolation.mounts.push_back({request.run.dir + "/empty", "/private", true});
  if (const auto file = resolver_file(spec.dns, spec.network, request.run.dir); !file.empty()) {
    isolation.mounts.push_back({file, "/etc/resolv.conf", true});
  }
  std::ranges::copy(spec.mounts, std::back_inserter(isolation.mounts));
  for (Mount& mount : isolation.mounts) {
    mount.task_path = (fs::path("/") / mount.task_path / "").lexically_normal().parent_path();
    if (mount.task_path == "/") fail(Fault::invalid, "nothing can be mounted on the task's root");
  }
  // Outer ones first; of two on one path, the task's own goes on top.
  std::multimap<std::string, Mount> by_path;
  for (const Mount& mount : isolation.mounts) by_path.emplace(mount.task_path, mount);
  isolation.mounts.clear();
  for (const auto& [path, mount] : by_path) isolation.mounts.push_back(mount);
  launch.isolation = std::move(isolation);
  return launch;
}

std::optional<Health> isolation_obstacle() {
  if (may_administer_system()) return std::nullopt;
  return undetected("Isolating tasks needs an agent that runs as root");
}

void check_host_plugin(const Value& plugin) {
  allowed_capabilities(plugin);
  for (const char* key : {"denied_host_uids", "denied_host_gids"}) in_ranges(plugin[key], 0);
}

Strings task_command(const StartRequest& request, const Launch& launch) {
  Strings command = texts_of(request.config["args"]);
  const fs::path name = request.config["command"].text();
  command.insert(command.begin(), name);
  const fs::path home = fs::canonical(request.spec.task_dir());
  for (const fs::path& candidate :
       {home / "local" / name.relative_path(), home / name.relative_path(), home / name}) {
    std::error_code error;
    const fs::path file = fs::canonical(candidate, error);
    if (error || !lies_in(file, home) || !fs::is_regular_file(file)) continue;
    fs::permissions(file, fs::perms(0555), fs::perm_options::add, error);
    // Not the link's target: a program may go by the name that it was called with.
    command.front() = launch.isolation ? "/" / candidate.lexically_relative(home) : candidate;
    break;
  }
  return command;
}

Health VersionProbe::probe(const std::string& program, const std::string& flag, const std::stop_token& stop,
                           const Interpret& interpret) {
  const auto path = find_program(program);
  if (!path) return undetected(program + " is not in the agent's PATH");
  const std::string version = fmt::format("{} {}", fs::canonical(*path).string(),
                                          fs::last_write_time(*path).time_since_epoch().count());
  if (version == seen_) return health_;
  const CommandResult result = run_command({.arguments = {*path, flag}, .stop = stop});
  if (result.code != 0) fail(Fault::unavailable, "{} {} failed: {}", *path, flag, trim(result.errors));
  health_ = interpret(result);
  seen_ = version;
  return health_;
}

}  // namespace orch::drivers
