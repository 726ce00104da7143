#include <algorithm>
#include <cstdlib>
#include <exception>
#include <span>

#include <fmt/core.h>

#include "cmd/cli/arguments.hpp"
#include "cmd/cli/catalog.hpp"
#include "cmd/cli/command.hpp"
#include "cmd/cli/help.hpp"
#include "cmd/cli/output.hpp"
#include "lib/api/client.hpp"
#include "lib/base/error.hpp"

namespace orch::cli {

namespace {

// Nomad's commands that orch lacks, and what to do without each where there is a way.
constexpr std::pair<std::string_view, std::string_view> lacking[] = {
    {"acl auth-method", ""},
    {"acl binding-rule", ""},
    {"acl policy self", "orch acl token self"},
    {"alloc pause", ""},
    {"deployment unblock", ""},
    {"eval delete", ""},
    {"job scaling-events", "orch operator api /v1/job/JOB/scale"},
    {"license", ""},
    {"login", ""},
    {"node config", "orch agent-info"},
    {"node identity", ""},
    {"node intro", ""},
    {"node pool init", "orch node pool apply -help"},
    {"operator autopilot", ""},
    {"operator client-state", ""},
    {"operator debug", ""},
    {"operator gossip", ""},
    {"operator metrics", "orch operator api /v1/metrics"},
    {"operator raft info", ""},
    {"operator raft logs", ""},
    {"operator raft state", ""},
    {"operator root", ""},
    {"operator snapshot redact", ""},
    {"operator snapshot state", "orch operator snapshot inspect FILE"},
    {"operator utilization", ""},
    {"plugin", ""},
    {"quota", ""},
    {"recommendation", ""},
    {"scaling", ""},
    {"sentinel", ""},
    {"setup", ""},
    {"tls ca info", "openssl x509 -noout -text -in FILE"},
    {"tls cert info", "openssl x509 -noout -text -in FILE"},
    {"ui", ""},
    {"var init", "orch var put -help"},
    {"var lock", ""},
    {"volume", ""},
};

std::string advice_on(const Commands& commands, const std::string& family, const std::string& word) {
  if (word.starts_with('-')) return " Flags go after the command's name.";
  for (const auto& [name, instead] : lacking) {
    if (name != trim(fmt::format("{} {}", family, word))) continue;
    return instead.empty() ? " It is one of Nomad's that orch lacks; `man orch-from-nomad` lists them."
                           : fmt::format(" In place of Nomad's, try `{}`.", instead);
  }
  return did_you_mean(word, next_words(commands, family));
}

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> spellings) {
  return std::ranges::count(spellings, word) != 0;
}

void choose_color(const Context& ctx) {
  const char* no_color = std::getenv("NO_COLOR");
  const bool refused =
      (no_color != nullptr && *no_color != '\0') || !api::environment_setting("CLI_NO_COLOR").empty();
  if (ctx.on("no-color") || (refused && !ctx.on("force-color"))) {
    set_color(false);
  } else if (ctx.on("force-color") || !api::environment_setting("CLI_FORCE_COLOR").empty()) {
    set_color(true);
  }
}

void report(const std::exception& error) {
  try {
    print_error(fmt::format("Error: {}", error.what()));
  } catch (const Error&) {
    // Standard error is closed; the exit code still tells.
    return;
  }
}

int call(const Command& command, std::span<const std::string> words, const Hooks& hooks) {
  const Arguments arguments = parse_arguments(command, words);
  if (arguments.wants_help) {
    write(command_help(command));
    return 0;
  }
  Context ctx(command, arguments, hooks);
  choose_color(ctx);
  try {
    if (!arguments.mistake.empty()) ctx.misuse(arguments.mistake);
    return command.run(ctx);
  } catch (const std::exception& error) {
    report(error);
    return command.failure_code != nullptr ? command.failure_code(ctx) : 1;
  }
}

// The exit codes are those of Nomad: 1 for a family alone, 127 for no such command.
int dispatch(Strings words, const Hooks& hooks) {
  if (words.size() == 1 && is_any_of(words[0], {"-v", "-version", "--version"})) words = {"version"};
  const Commands commands = all_commands(hooks);
  const Selection selection = select_command(commands, words);
  const auto rest = std::span<const std::string>(words).subspan(selection.length);
  if (selection.command != nullptr) return call(*selection.command, rest, hooks);

  if (rest.empty() || is_any_of(rest[0], {"-h", "-help", "--help"})) {
    write(family_help(commands, selection.name), rest.empty() ? Stream::err : Stream::out);
    if (!rest.empty()) return 0;
    return words.empty() ? 127 : 1;
  }
  const std::string family(trim("orch " + selection.name));
  const std::string advice = advice_on(commands, selection.name, rest[0]);
  print_error(
      fmt::format("Error: `{0}` has no command {1}.{2}\nSee `{0} -help`.", family, quote(rest[0]), advice));
  return selection.length == 0 ? 127 : 1;
}

}  // namespace

int run(const Strings& words, const Hooks& hooks) {
  try {
    return dispatch(words, hooks);
  } catch (const std::exception& error) {
    report(error);
    return 1;
  }
}

}  // namespace orch::cli
