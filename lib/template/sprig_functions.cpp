// The part of the sprig library that works on text, numbers, lists and maps.
#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <set>

#include "lib/base/digest.hpp"
#include "lib/base/escape.hpp"
#include "lib/base/printf.hpp"
#include "lib/base/regex.hpp"
#include "lib/base/unicode.hpp"
#include "lib/template/library.hpp"
#include "lib/template/values.hpp"

namespace orch::tmpl {
namespace {

using Kind = Value::Kind;

// Sprig takes whatever is no number for 0.
double real_of(const Value& value) {
  if (value.is(Kind::text)) return parse_real(value.text()).value_or(0);
  return is_number(value) ? value.real() : value == Value(true) ? 1 : 0;
}

std::int64_t whole_of(const Value& value) {
  if (value.is(Kind::integer)) return value.integer();
  const auto exact = value.is(Kind::text) ? parse_integer(value.text()) : std::nullopt;
  return exact.value_or(static_cast<std::int64_t>(std::clamp(real_of(value), -9e18, 9e18)));
}

template <char symbol>
Value fold(const Call& call) {
  Value result = whole_of(call[0]);
  for (std::size_t i = 1; i < call.size(); ++i) result = arithmetic(symbol, result, whole_of(call[i]));
  return result;
}

Value spaced(const Call& call, std::string (*spell)(const Value&)) {
  Strings parts;
  for (const Value* argument : call.arguments) {
    if (!argument->is_null()) parts.push_back(spell(*argument));
  }
  return join(parts, " ");
}

Value coalesce(const Call& call) {
  const auto found = std::ranges::find_if(call.arguments, [](const Value* value) { return is_true(*value); });
  return found == call.arguments.end() ? Value() : **found;
}

Value nospace(const Call& call) {
  std::string text = call.text(0);
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  return text;
}

std::string indent(const Call& call) {
  const Strings lines = split_text(call.text(1), "\n");
  check_size(lines.size(), call.integer(0));
  const std::string margin(call.integer(0), ' ');
  return margin + join(lines, "\n" + margin);
}

Value repeat(const Call& call) {
  check_size(call.integer(0), std::max<std::size_t>(call.text(1).size(), 1));
  std::string text;
  for (std::int64_t i = 0; i < call.integer(0); ++i) text += call.text(1);
  return text;
}

Value substr(const Call& call) {
  const std::string& text = call.text(2);
  const std::size_t first = std::clamp<std::int64_t>(call.integer(0), 0, std::ssize(text));
  return text.substr(first, std::max(static_cast<std::size_t>(call.integer(1)), first) - first);
}

Value trunc(const Call& call) {
  const std::string& text = call.text(1);
  return call.integer(0) >= 0 ? text.substr(0, call.integer(0))
                              : text.substr(std::max<std::int64_t>(std::ssize(text) + call.integer(0), 0));
}

Value split_numbered(const Call& call) {
  Value::Object parts;
  for (std::string& part : split_text(call.text(1), call.text(0)))
    parts.emplace("_" + std::to_string(parts.size()), std::move(part));
  return parts;
}

Strings find_all(const Call& call, std::size_t most) {
  Strings found;
  pattern_of(call).for_each_match(call.text(1), [&](const Regex::Match& match) {
    check_size(found.size(), sizeof(std::string));
    if (found.size() < most) found.emplace_back(match[0]);
  });
  return found;
}

Value list(const Call& call) {
  Value::List all;
  for (const Value* argument : call.arguments) all.push_back(*argument);
  return all;
}

template <bool at_front>
Value extended(const Call& call) {
  Value::List all = call.list(0);
  all.insert(at_front ? all.begin() : all.end(), *call.arguments[1]);
  return all;
}

Value concat(const Call& call) {
  Value::List all;
  for (std::size_t i = 0; i < call.size(); ++i)
    all.insert(all.end(), call.list(i).begin(), call.list(i).end());
  return all;
}

Value filtered(Value::List all, const std::function<bool(const Value&)>& keep) {
  std::erase_if(all, std::not_fn(keep));
  return all;
}

Value uniq(const Call& call) {
  std::set<std::string> seen;
  return filtered(call.list(0),
                  [&](const Value& element) { return seen.insert(encode_json(element, false)).second; });
}

Value without(const Call& call) {
  return filtered(call.list(0), [&](const Value& element) {
    return std::none_of(call.arguments.begin() + 1, call.arguments.end(),
                        [&](const Value* unwanted) { return equal(element, *unwanted); });
  });
}

template <int from_front, int from_back>
Value shortened(const Call& call) {
  return call.list(0).empty()
             ? Value::List()
             : Value::List(call.list(0).begin() + from_front, call.list(0).end() - from_back);
}

Strings shown(const Value::List& all) {
  Strings texts;
  for (const Value& element : all) texts.push_back(show(element));
  return texts;
}

Value sort_alpha(const Call& call) {
  Strings texts = shown(call.list(0));
  std::ranges::sort(texts);
  return texts;
}

Value dict(const Call& call) {
  Value::Object map;
  for (std::size_t i = 0; i < call.size(); i += 2)
    map[show(call[i])] = i + 1 < call.size() ? *call.arguments[i + 1] : Value("");
  return map;
}

Value keys(const Call& call) {
  Strings all;
  for (std::size_t i = 0; i < call.size(); ++i) {
    for (const auto& entry : call.object(i)) all.push_back(entry.first);
  }
  return all;
}

Value values(const Call& call) {
  Value::List all;
  for (const auto& entry : call.object(0)) all.push_back(entry.second);
  return all;
}

Value set(const Call& call) {
  Value::Object map = call.object(0);
  map[call.text(1)] = *call.arguments[2];
  return map;
}

Value omit(const Call& call) {
  Value::Object map = call.object(0);
  for (std::size_t i = 1; i < call.size(); ++i) map.erase(call.text(i));
  return map;
}

Value pick(const Call& call) {
  Value::Object map;
  for (std::size_t i = 1; i < call.size(); ++i) {
    if (call.object(0).contains(call.text(i))) map[call.text(i)] = call[0][call.text(i)];
  }
  return map;
}

constexpr std::array functions = std::to_array<Builtin>({
    {"sprig_add", 1, any_number, fold<'+'>},
    {"sprig_add1", 1, 1, [](const Call& call) { return arithmetic('+', whole_of(call[0]), 1); }},
    {"sprig_append", 2, 2, extended<false>},
    {"sprig_atoi", 1, 1, [](const Call& call) -> Value { return parse_integer(call.text(0)).value_or(0); }},
    {"sprig_b64dec", 1, 1, [](const Call& call) { return decode_base64(call.text(0)); }},
    {"sprig_b64enc", 1, 1, [](const Call& call) -> Value { return base64_encode(call.text(0)); }},
    {"sprig_base", 1, 1,
     [](const Call& call) -> Value { return std::filesystem::path(call.text(0)).filename().string(); }},
    {"sprig_cat", 0, any_number, [](const Call& call) { return spaced(call, show); }},
    {"sprig_ceil", 1, 1, [](const Call& call) -> Value { return std::ceil(real_of(call[0])); }},
    {"sprig_coalesce", 0, any_number, coalesce},
    {"sprig_compact", 1, 1, [](const Call& call) { return filtered(call.list(0), is_true); }},
    {"sprig_concat", 0, any_number, concat},
    {"sprig_contains", 2, 2, [](const Call& call) -> Value { return holds(call.text(1), call.text(0)); }},
    {"sprig_default", 1, 2,
     [](const Call& call) { return call.size() == 2 && is_true(call[1]) ? call[1] : call[0]; }},
    {"sprig_dict", 0, any_number, dict},
    {"sprig_div", 2, 2, fold<'/'>},
    {"sprig_empty", 1, 1, [](const Call& call) -> Value { return !is_true(call[0]); }},
    {"sprig_first", 1, 1,
     [](const Call& call) { return call.list(0).empty() ? Value() : call.list(0).front(); }},
    {"sprig_float64", 1, 1, [](const Call& call) -> Value { return real_of(call[0]); }},
    {"sprig_floor", 1, 1, [](const Call& call) -> Value { return std::floor(real_of(call[0])); }},
    {"sprig_fromJson", 1, 1, decode_json},
    {"sprig_get", 2, 2,
     [](const Call& call) {
       return call.object(0).contains(call.text(1)) ? call[0][call.text(1)] : Value("");
     }},
    {"sprig_has", 2, 2, [](const Call& call) -> Value { return holds(call[1], call[0]); }},
    {"sprig_hasKey", 2, 2, [](const Call& call) -> Value { return call.object(0).contains(call.text(1)); }},
    {"sprig_hasPrefix", 2, 2,
     [](const Call& call) -> Value { return call.text(1).starts_with(call.text(0)); }},
    {"sprig_hasSuffix", 2, 2, [](const Call& call) -> Value { return call.text(1).ends_with(call.text(0)); }},
    {"sprig_indent", 2, 2, [](const Call& call) -> Value { return indent(call); }},
    {"sprig_initial", 1, 1, shortened<0, 1>},
    {"sprig_int", 1, 1, fold<'+'>},
    {"sprig_int64", 1, 1, fold<'+'>},
    {"sprig_join", 2, 2, join_list},
    {"sprig_keys", 1, any_number, keys},
    {"sprig_last", 1, 1,
     [](const Call& call) { return call.list(0).empty() ? Value() : call.list(0).back(); }},
    {"sprig_list", 0, any_number, list},
    {"sprig_lower", 1, 1, [](const Call& call) -> Value { return unicode::lower(call.text(0)); }},
    {"sprig_max", 1, any_number, fold<'>'>},
    {"sprig_merge", 1, any_number, [](const Call& call) { return merge_maps(call, false); }},
    {"sprig_mergeOverwrite", 1, any_number, [](const Call& call) { return merge_maps(call, true); }},
    {"sprig_min", 1, any_number, fold<'<'>},
    {"sprig_mod", 2, 2, fold<'%'>},
    {"sprig_mul", 1, any_number, fold<'*'>},
    {"sprig_nindent", 2, 2, [](const Call& call) -> Value { return '\n' + indent(call); }},
    {"sprig_nospace", 1, 1, nospace},
    {"sprig_omit", 1, any_number, omit},
    {"sprig_pick", 1, any_number, pick},
    {"sprig_prepend", 2, 2, extended<true>},
    {"sprig_quote", 0, any_number,
     [](const Call&
            call) { return spaced(call, [](const Value& value) { return format_text({'q'}, show(value)); }); }},
    {"sprig_regexFind", 2, 2, [](const Call& call) -> Value { return join(find_all(call, 1), ""); }},
    {"sprig_regexFindAll", 3, 3, [](const Call& call) -> Value { return find_all(call, call.integer(2)); }},
    {"sprig_regexMatch", 2, 2, [](const Call& call) -> Value { return !find_all(call, 1).empty(); }},
    {"sprig_regexReplaceAll", 3, 3,
     [](const Call& call)
         -> Value { return pattern_of(call).replace_all(call.text(1), call.text(2), max_output); }},
    {"sprig_repeat", 2, 2, repeat},
    {"sprig_replace", 3, 3, replace_all},
    {"sprig_rest", 1, 1, shortened<1, 0>},
    {"sprig_reverse", 1, 1,
     [](const Call& call) -> Value { return Value::List(call.list(0).rbegin(), call.list(0).rend()); }},
    {"sprig_set", 3, 3, set},
    {"sprig_sha1sum", 1, 1, [](const Call& call) -> Value { return to_hex(digest("sha1", call.text(0))); }},
    {"sprig_sha256sum", 1, 1,
     [](const Call& call) -> Value { return to_hex(digest("sha256", call.text(0))); }},
    {"sprig_slice", 1, 3, slice},
    {"sprig_sortAlpha", 1, 1, sort_alpha},
    {"sprig_split", 2, 2, split_numbered},
    {"sprig_splitList", 2, 2,
     [](const Call& call) -> Value { return split_text(call.text(1), call.text(0)); }},
    {"sprig_squote", 0, any_number,
     [](const Call&
            call) { return spaced(call, [](const Value& value) { return "'" + show(value) + "'"; }); }},
    {"sprig_sub", 2, 2, fold<'-'>},
    {"sprig_substr", 3, 3, substr},
    {"sprig_ternary", 3, 3, [](const Call& call) { return call[is_true(call[2]) ? 0 : 1]; }},
    {"sprig_title", 1, 1, [](const Call& call) -> Value { return unicode::title(call.text(0)); }},
    {"sprig_toJson", 1, 1,
     [](const Call& call) -> Value { return html_safe_json(encode_json(call[0], false)); }},
    {"sprig_toPrettyJson", 1, 1,
     [](const Call& call) -> Value { return html_safe_json(encode_json(call[0], true)); }},
    {"sprig_toRawJson", 1, 1, [](const Call& call) -> Value { return encode_json(call[0], false); }},
    {"sprig_toString", 1, 1, [](const Call& call) -> Value { return show(call[0]); }},
    {"sprig_toStrings", 1, 1, [](const Call& call) -> Value { return shown(call.list(0)); }},
    {"sprig_trim", 1, 1, [](const Call& call) -> Value { return trim(call.text(0)); }},
    {"sprig_trimAll", 2, 2,
     [](const Call& call) -> Value { return unicode::trim(call.text(1), call.text(0)); }},
    {"sprig_trimPrefix", 2, 2, trim_prefix},
    {"sprig_trimSuffix", 2, 2, trim_suffix},
    {"sprig_trunc", 2, 2, trunc},
    {"sprig_uniq", 1, 1, uniq},
    {"sprig_unset", 2, 2, omit},
    {"sprig_until", 1, 1,
     [](const Call& call) { return count_up(0, call.integer(0), call.integer(0) < 0 ? -1 : 1); }},
    {"sprig_untilStep", 3, 3,
     [](const Call& call) { return count_up(call.integer(0), call.integer(1), call.integer(2)); }},
    {"sprig_upper", 1, 1, [](const Call& call) -> Value { return unicode::upper(call.text(0)); }},
    {"sprig_values", 1, 1, values},
    {"sprig_without", 1, any_number, without},
});

}  // namespace

std::span<const Builtin> sprig_functions() { return functions; }

}  // namespace orch::tmpl
