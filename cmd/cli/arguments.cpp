#include "cmd/cli/arguments.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "lib/base/boolean.hpp"

namespace orch::cli {

namespace {

bool is_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

const Flag* find_flag(const FlagList& flags, std::string_view name) {
  auto found = std::ranges::find(flags, name, &Flag::name);
  if (found == flags.end()) return nullptr;
  while (found->help.empty() && found != flags.begin()) --found;
  return &*found;
}

std::string unknown_flag(const FlagList& flags, std::string_view name) {
  Strings known;
  for (const Flag& flag : flags) known.push_back(fmt::format("-{}", flag.name));
  const std::string spelled = fmt::format("-{}", name);
  return fmt::format("unknown flag {}.{}", quote(spelled), did_you_mean(spelled, known));
}

Arguments sort_words(const Command& command, std::span<const std::string> words) {
  const FlagList flags = all_flags(command);
  Arguments result;
  const auto note = [&](std::string mistake) {
    if (result.mistake.empty()) result.mistake = std::move(mistake);
  };
  bool flags_ended = false;
  for (std::size_t at = 0; at < words.size(); ++at) {
    std::string_view word = words[at];
    if (flags_ended || !is_flag(word)) {
      result.positionals.push_back(words[at]);
      flags_ended = flags_ended || command.verbatim_tail;
      continue;
    }
    if (word == "--") {
      flags_ended = true;
      continue;
    }
    word.remove_prefix(word.starts_with("--") ? 2 : 1);
    const std::size_t equals = word.find('=');
    const std::string_view name = word.substr(0, equals);
    const Flag* flag = find_flag(flags, name);
    if (flag == nullptr) {
      if (name == "h" || name == "help") result.wants_help = true;
      note(unknown_flag(flags, name));
      continue;
    }
    std::string value(equals == std::string_view::npos ? "true" : word.substr(equals + 1));
    if (flag->value.empty()) {
      const auto state = parse_boolean(value);
      if (!state) note(fmt::format("-{} is true or false, not {}.", name, quote(value)));
      value = state.value_or(false) ? "true" : "false";
    } else if (equals == std::string_view::npos) {
      if (at + 1 == words.size()) note(fmt::format("-{0} needs a value: -{0}={1}.", name, flag->value));
      value = at + 1 < words.size() ? words[++at] : "";
    }
    result.flags.emplace_back(flag->name, std::move(value));
  }
  return result;
}

std::string check_count(std::string_view usage, const Strings& given) {
  std::size_t least = 0;
  std::size_t most = 0;
  std::ptrdiff_t depth = 0;
  for (const std::string_view word : split(usage, ' ')) {
    if (word.empty()) continue;
    depth += std::ranges::count(word, '[');
    if (depth == 0) ++least;
    ++most;
    depth -= std::ranges::count(word, ']');
  }
  if (given.size() < least) return fmt::format("too few arguments; it takes {}.", usage);
  if (given.size() <= most || usage.find("...") != std::string_view::npos) return {};
  return fmt::format("unexpected argument {}; it takes {}.", quote(given[most]), most == 0 ? "none" : usage);
}

}  // namespace

const FlagList& connection_flags() {
  static const FlagList flags = {
      {"address", "URL", "The agent to call (ORCH_ADDR). The default is http://127.0.0.1:4646."},
      {"namespace", "NAME", "The namespace to work in, or `*` for all of them (ORCH_NAMESPACE)."},
      {"region", "NAME", "The region that the agent must be in (ORCH_REGION)."},
      {"token", "SECRET", "The ACL token to present (ORCH_TOKEN)."},
      {"ca-cert", "FILE", "The authority that signed the agent's certificate (ORCH_CACERT)."},
      {"ca-path", "DIR", "A directory of such authorities (ORCH_CAPATH)."},
      {"client-cert", "FILE", "The certificate to present to the agent (ORCH_CLIENT_CERT)."},
      {"client-key", "FILE", "That certificate's private key (ORCH_CLIENT_KEY)."},
      {"tls-server-name", "NAME", "The name to expect in the agent's certificate (ORCH_TLS_SERVER_NAME)."},
      {"tls-skip-verify", "", "Accept any certificate from the agent (ORCH_SKIP_VERIFY)."},
  };
  return flags;
}

const FlagList& color_flags() {
  static const FlagList flags = {
      {"no-color", "", "Use no colour, even on a terminal (NO_COLOR or ORCH_CLI_NO_COLOR)."},
      {"force-color", "", "Use colour, even in a pipe (ORCH_CLI_FORCE_COLOR)."},
  };
  return flags;
}

FlagList all_flags(const Command& command) {
  return command.flags + (command.offline ? FlagList() : connection_flags()) + color_flags();
}

Arguments parse_arguments(const Command& command, std::span<const std::string> words) {
  Arguments result = sort_words(command, words);
  if (result.mistake.empty()) result.mistake = check_count(command.arguments, result.positionals);
  return result;
}

}  // namespace orch::cli
