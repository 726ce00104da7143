#pragma once

#include <exception>
#include <new>
#include <system_error>

// The standard library throws when a thread or memory cannot be had.
namespace orch {

inline bool is_exhaustion(const std::exception& error) {
  const auto* system = dynamic_cast<const std::system_error*>(&error);
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         (system != nullptr && system->code() == std::errc::resource_unavailable_try_again);
}

// For a command, in place of what the library says.
inline constexpr const char* out_of_memory =
    "the command is out of memory or threads; raise its limits, or run fewer tasks at once";

}  // namespace orch
