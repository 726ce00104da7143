#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "lib/base/regex.hpp"
#include "lib/template/template.hpp"

namespace orch::tmpl {

inline constexpr std::size_t any_number = SIZE_MAX;

struct Builtin {
  std::string_view name;
  std::size_t fewest;
  std::size_t most;
  // Null for the few that the renderer runs itself.
  Value (*run)(const Call&) = nullptr;
};

// A sprig function also answers to its name without `sprig_`, where no other has that name.
const Builtin* find_builtin(std::string_view name);
Strings builtin_names();

std::span<const Builtin> go_functions();
std::span<const Builtin> consul_functions();
std::span<const Builtin> sprig_functions();

// `scratch.Get`, `scratch.Set` and the rest.
Value use_scratch(Value::Object& scratch, std::string_view name, const Call& call);

// What more than one family offers, each under its own names. The text or list comes last, to suit a pipe.
Strings split_text(std::string_view text, std::string_view separator);
Value join_list(const Call& call);
Value replace_all(const Call& call);
Value trim_prefix(const Call& call);
Value trim_suffix(const Call& call);
// The first argument. A refusal does not quote it, since it may be a secret.
Regex pattern_of(const Call& call);
Value decode_base64(std::string text);
Value decode_json(const Call& call);
std::string encode_json(const Value& value, bool indented);
Value count_up(std::int64_t first, std::int64_t end, std::int64_t step);
Value slice(const Call& call);
Value arithmetic(char symbol, const Value& left, const Value& right);
// Later maps fill in what earlier ones lack, or with `overwrite` replace it.
Value merge_maps(const Call& call, bool overwrite);

}  // namespace orch::tmpl
