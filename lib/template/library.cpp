#include "lib/template/library.hpp"

#include <algorithm>
#include <cmath>

#include "lib/base/json.hpp"
#include "lib/base/unicode.hpp"
#include "lib/template/values.hpp"

namespace orch::tmpl {
namespace {

const std::map<std::string_view, const Builtin*>& builtins() {
  static const auto all = [] {
    std::map<std::string_view, const Builtin*> by_name;
    for (const auto family : {go_functions(), consul_functions(), sprig_functions()}) {
      for (const Builtin& builtin : family) by_name[builtin.name] = &builtin;
    }
    for (const Builtin& builtin : sprig_functions())
      by_name.try_emplace(builtin.name.substr(builtin.name.find('_') + 1), &builtin);
    return by_name;
  }();
  return all;
}

void merge_into(Value::Object& merged, const Value::Object& more, bool overwrite) {
  for (const auto& [key, member] : more) {
    Value& held = merged[key];
    if (plain(held).is(Value::Kind::object) && plain(member).is(Value::Kind::object)) {
      Value::Object inner = plain(held).object();
      merge_into(inner, plain(member).object(), overwrite);
      held = std::move(inner);
    } else if (overwrite || !is_true(held)) {
      held = member;
    }
  }
}

}  // namespace

const Builtin* find_builtin(std::string_view name) {
  const auto found = builtins().find(name);
  return found == builtins().end() ? nullptr : found->second;
}

Strings builtin_names() {
  Strings names;
  for (const auto& entry : builtins()) names.emplace_back(entry.first);
  return names;
}

Value use_scratch(Value::Object& scratch, std::string_view name, const Call& call) {
  const std::string& key = call.text(0);
  if (name == "scratch.Key") return scratch.contains(key);
  if (name == "scratch.Get") return scratch.contains(key) ? scratch[key] : Value();
  if (name == "scratch.MapValues") {
    Value::List values;
    if (!scratch.contains(key)) return values;
    for (const auto& entry : scratch[key].object()) values.push_back(entry.second);
    return values;
  }
  const bool in_map = name.starts_with("scratch.Map");
  Value::Object& target = in_map ? scratch[key].edit_object() : scratch;
  const std::string& inner_key = in_map ? call.text(1) : key;
  if (!name.ends_with('X') || !target.contains(inner_key)) target[inner_key] = *call.arguments.back();
  return "";
}

Strings split_text(std::string_view text, std::string_view separator) {
  Strings parts;
  while (!separator.empty() || !text.empty()) {
    check_size(parts.size(), sizeof(std::string));
    const std::size_t end =
        separator.empty() ? std::max<std::size_t>(utf8_size(text), 1) : text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) break;
    text.remove_prefix(end + separator.size());
  }
  return parts;
}

Value join_list(const Call& call) {
  if (call[1].is(Value::Kind::text)) return call[1];
  check_size(call.list(1).size(), call.text(0).size());
  Strings parts;
  for (const Value& element : call.list(1)) parts.push_back(show(element));
  return join(parts, call.text(0));
}

Value replace_all(const Call& call) {
  const Strings parts = split_text(call.text(2), call.text(0));
  check_size(parts.size(), call.text(1).size());
  return join(parts, call.text(1));
}

Value trim_prefix(const Call& call) {
  return call.text(1).substr(call.text(1).starts_with(call.text(0)) ? call.text(0).size() : 0);
}

Value trim_suffix(const Call& call) {
  const std::string& text = call.text(1);
  return text.substr(0, text.size() - (text.ends_with(call.text(0)) ? call.text(0).size() : 0));
}

Value decode_base64(std::string text) {
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r'; });
  if (auto bytes = base64_decode(text)) return std::move(*bytes);
  fail(Fault::invalid, "the text is not base64");
}

Value decode_json(const Call& call) {
  try {
    return call.text(0).empty() ? Value::Object() : parse_json(call.text(0));
  } catch (const JsonError& error) {
    fail(Fault::invalid, "the text is not valid JSON at byte {}", error.offset());
  }
}

std::string encode_json(const Value& value, bool indented) {
  const std::string text = to_json(deeply_plain(value), indented ? JsonStyle::indented : JsonStyle::compact);
  // Templates indent by two spaces, where the API indents by four.
  Strings lines;
  for (const std::string_view line : split(trim(text), '\n'))
    lines.emplace_back(line.substr(line.find_first_not_of(' ') / 2));
  return join(lines, "\n");
}

Value count_up(std::int64_t first, std::int64_t end, std::int64_t step) {
  Value::List numbers;
  for (__int128_t next = first; step > 0 ? next < end : step < 0 && next > end; next += step) {
    if (numbers.size() == 1'000'000)
      fail(Fault::too_large, "the list grows past the limit of {} numbers", numbers.size());
    numbers.emplace_back(static_cast<std::int64_t>(next));
  }
  return numbers;
}

Value slice(const Call& call) {
  const bool is_text = call[0].is(Value::Kind::text);
  const std::int64_t size = is_text ? std::ssize(call.text(0)) : std::ssize(call.list(0));
  const std::int64_t first = call.size() > 1 ? call.integer(1) : 0;
  const std::int64_t end = call.size() > 2 ? call.integer(2) : size;
  if (first < 0 || first > end || end > size)
    fail(Fault::invalid, "the indexes are out of range for a length of {}", size);
  if (is_text) return call.text(0).substr(first, end - first);
  return Value::List(call.list(0).begin() + first, call.list(0).begin() + end);
}

// `<` and `>` choose the lesser and the greater. Whole numbers wrap around, as Go's do.
Value arithmetic(char symbol, const Value& left, const Value& right) {
  if (!is_number(left) || !is_number(right)) {
    fail(Fault::invalid, "it needs numbers, not {} and {}; parseInt makes one of a string", left.kind_name(),
         right.kind_name());
  }
  if ((symbol == '/' || symbol == '%') && right.real() == 0) fail(Fault::invalid, "it cannot divide by zero");
  const auto apply = [symbol](auto a, auto b) {
    switch (symbol) {
      case '+': return a + b;
      case '-': return a - b;
      case '*': return a * b;
      case '/': return a / b;
      case '<': return std::min(a, b);
      default: return std::max(a, b);
    }
  };
  if (left.is(Value::Kind::integer) && right.is(Value::Kind::integer)) {
    const __int128_t a = left.integer();
    const __int128_t b = right.integer();
    return static_cast<std::int64_t>(symbol == '%' ? a % b : apply(a, b));
  }
  return symbol == '%' ? std::fmod(left.real(), right.real()) : apply(left.real(), right.real());
}

Regex pattern_of(const Call& call) {
  const std::string& pattern = call.text(0);
  try {
    return Regex(pattern);
  } catch (const Error& error) {
    // "invalid regular expression: FAULT: PATTERN"
    const std::string_view message = error.what();
    fail(Fault::invalid, "{}", message.substr(0, message.find(": ", message.find(": ") + 1)));
  }
}

Value merge_maps(const Call& call, bool overwrite) {
  Value::Object merged = call.object(0);
  for (std::size_t i = 1; i < call.size(); ++i) merge_into(merged, call.object(i), overwrite);
  return merged;
}

}  // namespace orch::tmpl
