// consul-template's helpers. Their main operand comes last, so `subtract 2 5` is 3.
#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

#include <fmt/format.h>

#include "lib/base/boolean.hpp"
#include "lib/base/digest.hpp"
#include "lib/base/escape.hpp"
#include "lib/base/regex.hpp"
#include "lib/base/time.hpp"
#include "lib/base/unicode.hpp"
#include "lib/base/yaml.hpp"
#include "lib/template/addresses.hpp"
#include "lib/template/library.hpp"
#include "lib/template/values.hpp"

namespace orch::tmpl {
namespace {

constexpr std::size_t max_key_depth = 100;

const Value& field(const Value& record, std::string_view name) {
  const Value* found = find_member(record, name);
  if (found == nullptr) fail(Fault::invalid, "an element has no .{}", name);
  return plain(*found);
}

std::string with_swapped(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t i = 0; i < from.size(); ++i) std::ranges::replace(text, from[i], to[i]);
  return text;
}

Value by_tag(const Call& call) {
  Value::Object groups;
  for (const Value& service : call.list(0)) {
    const Value::List& tags = field(service, "Tags").list();
    check_size(tags.size(), show(service).size());
    for (const Value& tag : tags) groups[show(tag)].edit_list().push_back(service);
  }
  return groups;
}

// The key is the values of the named meta keys, joined by "_". `name|int` pads a number so that it sorts.
Value by_meta(const Call& call) {
  Value::Object groups;
  for (const Value& service : call.list(1)) {
    Strings parts;
    for (const std::string_view key : split(call.text(0), ',')) {
      const std::string_view name = key.substr(0, key.find('|'));
      const std::string& text = plain(field(service, "ServiceMeta")[name]).text();
      if (key.ends_with("|int")) {
        parts.push_back(fmt::format("{:05}", parse_integer(text).value_or(0)));
      } else {
        parts.push_back(text.empty() ? fmt::format("_no_{}_", name) : text);
      }
    }
    groups[join(parts, "_")].edit_list().push_back(service);
  }
  return groups;
}

Value by_key(const Call& call) {
  Value::Object groups;
  for (Value pair : call.list(0)) {
    const std::string key = field(pair, "Key").text();
    const std::size_t slash = key.find('/');
    if (slash == std::string::npos) continue;
    pair.set("Key", key.substr(slash + 1));
    groups[key.substr(0, slash)].edit_list().push_back(std::move(pair));
  }
  return groups;
}

void put_at_path(Value& tree, std::string_view path, const Value& leaf) {
  const auto steps = split(path, '/');
  if (steps.size() > max_key_depth)
    fail(Fault::too_large, "a key has more than the limit of {} parts", max_key_depth);
  Value* place = &tree;
  for (const std::string_view step : steps) {
    if (step.empty()) return;
    if (!place->is(Value::Kind::object)) *place = Value::Object();
    place = &place->edit_object()[std::string(step)];
  }
  *place = leaf;
}

Value explode(const Call& call) {
  Value tree = Value::Object();
  for (const Value& pair : call.list(0)) put_at_path(tree, field(pair, "Key").text(), field(pair, "Value"));
  return tree;
}

Value explode_map(const Call& call) {
  Value tree = Value::Object();
  for (const auto& [key, member] : call.object(0)) put_at_path(tree, key, member);
  return tree;
}

std::size_t count_held(const Call& call) {
  return std::ranges::count_if(call.list(0), [&](const Value& wanted) { return holds(call[1], wanted); });
}

Value indent(const Call& call) {
  Strings lines = split_text(call.text(1), "\n");
  check_size(lines.size(), call.integer(0));
  for (std::string& line : lines) {
    if (!line.empty()) line.insert(0, call.integer(0), ' ');
  }
  return join(lines, "\n");
}

std::int64_t whole(const Value& value) {
  if (value.is(Value::Kind::integer)) return value.integer();
  if (value.is(Value::Kind::text)) {
    if (const auto number = parse_integer(value.text().empty() ? "0" : value.text())) return *number;
  }
  fail(Fault::invalid, "the argument is not a whole number");
}

Value parse_bool(const Call& call) {
  if (const std::optional<bool> value = call.text(0).empty() ? false : parse_boolean(call.text(0)))
    return *value;
  fail(Fault::invalid, "the text is neither true nor false");
}

Value parse_float(const Call& call) {
  if (const auto number = parse_real(call.text(0).empty() ? "0" : call.text(0))) return *number;
  fail(Fault::invalid, "the text is not a number");
}

Value parse_uint(const Call& call) {
  if (whole(call[0]) < 0) fail(Fault::invalid, "the number is negative");
  return whole(call[0]);
}

Value decode_yaml(const Call& call) {
  try {
    return call.text(0).empty() ? Value::Object() : parse_yaml(call.text(0));
  } catch (const Error&) {
    fail(Fault::invalid, "the text is not valid YAML");
  }
}

Value split_trimmed(const Call& call) {
  return trim(call.text(1)).empty() ? Strings() : split_text(trim(call.text(1)), call.text(0));
}

Value split_to_map(const Call& call) {
  Value::Object map;
  for (const std::string& pair : split_text(trim(call.text(2)), call.text(0))) {
    const std::size_t at = pair.find(call.text(1));
    if (at != std::string::npos) map[pair.substr(0, at)] = pair.substr(at + call.text(1).size());
  }
  return map;
}

// Go writes a layout as the way one fixed moment would look in it.
Value timestamp(const Call& call) {
  static constexpr std::array<std::pair<std::string_view, const char*>, 24> pieces = {
      {{"January", "%B"},  {"Monday", "%A"}, {"Z07:00", "Z"}, {"-07:00", "+00:00"}, {"Z0700", "Z"},
       {"-0700", "+0000"}, {"2006", "%Y"},   {"Jan", "%b"},   {"Mon", "%a"},        {"MST", "UTC"},
       {"01", "%m"},       {"02", "%d"},     {"_2", "%e"},    {"03", "%I"},         {"04", "%M"},
       {"05", "%S"},       {"06", "%y"},     {"15", "%H"},    {"PM", "%p"},         {"1", "%-m"},
       {"2", "%-d"},       {"3", "%-I"},     {"4", "%-M"},    {"5", "%-S"}}};
  const std::time_t now = std::chrono::system_clock::to_time_t(wall_clock());
  std::string_view layout = call.size() > 0 ? std::string_view(call.text(0)) : "2006-01-02T15:04:05Z07:00";
  if (layout == "unix") return std::to_string(now);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::string text;
  while (!layout.empty()) {
    const auto piece =
        std::ranges::find_if(pieces, [&](const auto& entry) { return layout.starts_with(entry.first); });
    std::array<char, 32> field = {layout[0]};
    text.append(field.data(),
                piece == pieces.end() ? 1 : std::strftime(field.data(), field.size(), piece->second, &parts));
    layout.remove_prefix(piece == pieces.end() ? 1 : piece->first.size());
  }
  return text;
}

Value sockaddr(const Call& call) {
  Strings words;
  for (std::size_t i = 0; i < call.size(); ++i) words.push_back(call.text(i));
  const std::string expression = join(words, " ");
  if (expression.find("sockaddr") != std::string::npos) fail(Fault::invalid, "it cannot call itself");
  try {
    return render_address_template("{{ " + expression + " }}");
  } catch (const TemplateError&) {
    // Its message would quote the arguments, which may be secrets.
    fail(Fault::invalid, R"(the arguments are not an address expression, such as "GetInterfaceIP \"eth0\"")");
  }
}

template <char symbol>
Value reversed(const Call& call) {
  return arithmetic(symbol, call[1], call[0]);
}

constexpr std::array functions = std::to_array<Builtin>({
    {"add", 2, 2, reversed<'+'>},
    {"base64Decode", 1, 1, [](const Call& call) { return decode_base64(call.text(0)); }},
    {"base64Encode", 1, 1, [](const Call& call) -> Value { return base64_encode(call.text(0)); }},
    {"base64URLDecode", 1, 1,
     [](const Call& call) { return decode_base64(with_swapped(call.text(0), "-_", "+/")); }},
    {"base64URLEncode", 1, 1,
     [](const Call& call) -> Value { return with_swapped(base64_encode(call.text(0)), "+/", "-_"); }},
    {"byKey", 1, 1, by_key},
    {"byMeta", 2, 2, by_meta},
    {"byTag", 1, 1, by_tag},
    {"contains", 2, 2, [](const Call& call) -> Value { return holds(call[1], call[0]); }},
    {"containsAll", 2, 2, [](const Call& call) -> Value { return count_held(call) == call.list(0).size(); }},
    {"containsAny", 2, 2, [](const Call& call) -> Value { return count_held(call) > 0; }},
    {"containsNone", 2, 2, [](const Call& call) -> Value { return count_held(call) == 0; }},
    {"containsNotAll", 2, 2,
     [](const Call& call) -> Value { return count_held(call) < call.list(0).size(); }},
    {"divide", 2, 2, reversed<'/'>},
    {"executeTemplate", 1, 2},
    {"explode", 1, 1, explode},
    {"explodeMap", 1, 1, explode_map},
    {"in", 2, 2, [](const Call& call) -> Value { return holds(call[0], call[1]); }},
    {"indent", 2, 2, indent},
    {"join", 2, 2, join_list},
    {"loop", 1, 2,
     [](const Call& call) {
       return count_up(call.size() == 2 ? whole(call[0]) : 0, whole(call[call.size() - 1]), 1);
     }},
    {"maximum", 2, 2, reversed<'>'>},
    {"md5sum", 1, 1, [](const Call& call) -> Value { return to_hex(digest("md5", call.text(0))); }},
    {"mergeMap", 2, 2, [](const Call& call) { return merge_maps(call, false); }},
    {"mergeMapWithOverride", 2, 2, [](const Call& call) { return merge_maps(call, true); }},
    {"minimum", 2, 2, reversed<'<'>},
    {"modulo", 2, 2, reversed<'%'>},
    {"multiply", 2, 2, reversed<'*'>},
    {"parseBool", 1, 1, parse_bool},
    {"parseFloat", 1, 1, parse_float},
    {"parseInt", 1, 1, [](const Call& call) -> Value { return whole(call[0]); }},
    {"parseJSON", 1, 1, decode_json},
    {"parseUint", 1, 1, parse_uint},
    {"parseYAML", 1, 1, decode_yaml},
    {"regexMatch", 2, 2, [](const Call& call) -> Value { return pattern_of(call).found_in(call.text(1)); }},
    {"regexReplaceAll", 3, 3,
     [](const Call& call)
         -> Value { return pattern_of(call).replace_all(call.text(2), call.text(1), max_output); }},
    {"replaceAll", 3, 3, replace_all},
    {"scratch.Get", 1, 1},
    {"scratch.Key", 1, 1},
    {"scratch.MapSet", 3, 3},
    {"scratch.MapSetX", 3, 3},
    {"scratch.MapValues", 1, 1},
    {"scratch.Set", 2, 2},
    {"scratch.SetX", 2, 2},
    {"sha256Hex", 1, 1, [](const Call& call) -> Value { return to_hex(digest("sha256", call.text(0))); }},
    {"sockaddr", 1, any_number, sockaddr},
    {"split", 2, 2, split_trimmed},
    {"splitToMap", 3, 3, split_to_map},
    {"subtract", 2, 2, reversed<'-'>},
    {"timestamp", 0, 1, timestamp},
    {"toJSON", 1, 1, [](const Call& call) -> Value { return html_safe_json(encode_json(call[0], false)); }},
    {"toJSONPretty", 1, 1,
     [](const Call& call) -> Value { return html_safe_json(encode_json(call[0], true)); }},
    {"toLower", 1, 1, [](const Call& call) -> Value { return unicode::lower(call.text(0)); }},
    {"toTitle", 1, 1, [](const Call& call) -> Value { return unicode::title(call.text(0)); }},
    {"toUnescapedJSON", 1, 1, [](const Call& call) -> Value { return encode_json(call[0], false); }},
    {"toUnescapedJSONPretty", 1, 1, [](const Call& call) -> Value { return encode_json(call[0], true); }},
    {"toUpper", 1, 1, [](const Call& call) -> Value { return unicode::upper(call.text(0)); }},
    {"toYAML", 1, 1,
     [](const Call& call) -> Value { return trim(to_yaml(deeply_plain(call[0]), YamlQuotes::when_needed)); }},
    {"trim", 1, 2,
     [](const Call& call)
         -> Value { return call.size() == 1 ? trim(call.text(0)) : unicode::trim(call.text(1), call.text(0)); }},
    {"trimPrefix", 2, 2, trim_prefix},
    {"trimSpace", 1, 1, [](const Call& call) -> Value { return trim(call.text(0)); }},
    {"trimSuffix", 2, 2, trim_suffix},
});

}  // namespace

std::span<const Builtin> consul_functions() { return functions; }

}  // namespace orch::tmpl
