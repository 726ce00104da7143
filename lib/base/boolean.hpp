#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/base/text.hpp"

namespace orch {

// As flags, query parameters and the environment spell it: true, t or 1; false, f or 0; in any case.
inline std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "1" || word == "t" || word == "true") return true;
  if (word == "0" || word == "f" || word == "false") return false;
  return std::nullopt;
}

}  // namespace orch
