#include <algorithm>
#include <cstdlib>
#include <exception>
#include <span>

#include <fmt/core.h>

#include "cmd/cli/format/output.hpp"
#include "cmd/cli/framework/catalog.hpp"
#include "cmd/cli/framework/command.hpp"
#include "cmd/cli/framework/common_flags.hpp"
#include "cmd/cli/framework/help.hpp"
#include "cmd/cli/framework/parser.hpp"
#include "cmd/cli/run/console.hpp"
#include "lib/api/client.hpp"
#include "lib/base/error.hpp"
#include "lib/base/memory/exhaustion.hpp"

namespace orch::cli {

namespace {

// Nomad's commands that orch lacks, and what to do without each where there is a way.
constexpr std::pair<std::string_view, std::string_view> unsupported_commands[] = {
    {"acl policy self", "orch acl token self"},
    {"alloc pause", ""},
    {"deployment unblock", ""},
    {"license", ""},
    {"node config", "orch agent-info"},
    {"node identity", ""},
    {"node intro", ""},
    {"node pool init", "orch node pool apply -help"},
    {"operator autopilot get-config", ""},
    {"operator autopilot set-config", ""},
    {"operator client-state", ""},
    {"operator gossip", ""},
    {"operator raft info", ""},
    {"operator raft logs", ""},
    {"operator raft state", ""},
    {"operator snapshot redact", ""},
    {"operator snapshot state", "orch operator snapshot inspect FILE"},
    {"operator utilization", ""},
    {"recommendation", ""},
    {"sentinel", ""},
    {"setup", ""},
    {"tls ca info", "openssl x509 -noout -text -in FILE"},
    {"tls cert info", "openssl x509 -noout -text -in FILE"},
    {"var init", "orch var put -help"},
};

std::string advice_on(const Catalog& catalog, const std::string& family, const std::string& word) {
  if (word.starts_with('-')) return " Flags go after the command's name.";
  for (const auto& [name, instead] : unsupported_commands) {
    if (name != trim(fmt::format("{} {}", family, word))) continue;
    return instead.empty() ? " It is one of Nomad's that orch lacks; `man orch-from-nomad` lists them."
                           : fmt::format(" In place of Nomad's, try `{}`.", instead);
  }
  return did_you_mean(word, next_words(catalog, family));
}

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> spellings) {
  return std::ranges::count(spellings, word) != 0;
}

// A flag overrides the environment, in which any value counts.
void choose_color(const Context& ctx) {
  if (ctx[no_color_flag]) return set_color(false);
  if (ctx[force_color_flag]) return set_color(true);
  const char* no_color = std::getenv("NO_COLOR");
  if (no_color != nullptr && *no_color != '\0') return set_color(false);
  if (!api::environment_setting("CLI_NO_COLOR").empty()) return set_color(false);
  if (!api::environment_setting("CLI_FORCE_COLOR").empty()) set_color(true);
}

void report(const std::exception& error) {
  try {
    print_error(fmt::format("Error: {}", is_exhaustion(error) ? out_of_memory : error.what()));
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
    if (!arguments.error.empty()) ctx.misuse(arguments.error);
    return command.run(ctx);
  } catch (const std::exception& error) {
    report(error);
    return command.failure_code != nullptr ? command.failure_code(ctx) : 1;
  }
}

// The exit codes are those of Nomad: 1 for a family alone, 127 for no such command.
int dispatch(Strings words, const Hooks& hooks) {
  if (words.size() == 1 && is_any_of(words[0], {"-v", "-version", "--version"})) words = {"version"};
  const Catalog catalog = all_commands(hooks);
  const Selection selection = select_command(catalog, words);
  const auto rest = std::span<const std::string>(words).subspan(selection.length);
  if (selection.command != nullptr) return call(*selection.command, rest, hooks);

  if (rest.empty()) {
    write(family_help(catalog, selection.name), Stream::err);
    return words.empty() ? 127 : 1;
  }
  if (is_any_of(rest[0], {"-h", "-help", "--help"})) {
    write(family_help(catalog, selection.name));
    return 0;
  }
  const std::string family(trim("orch " + selection.name));
  const std::string advice = advice_on(catalog, selection.name, rest[0]);
  print_error(
      fmt::format("Error: `{0}` has no command {1}.{2}\nSee `{0} -help`.", family, quote(rest[0]), advice));
  return selection.length == 0 ? 127 : 1;
}

}  // namespace

int run(const Strings& words, const Hooks& hooks) {
  reserve_standard_streams();
  try {
    return dispatch(words, hooks);
  } catch (const std::exception& error) {
    report(error);
    return 1;
  }
}

}  // namespace orch::cli
