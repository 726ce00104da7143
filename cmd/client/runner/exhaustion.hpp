#pragma once

#include <exception>
#include <string>

#include "cmd/client/machine/events.hpp"
#include "lib/base/error.hpp"
#include "lib/base/memory/exhaustion.hpp"

// A lack of threads or memory fails the allocation which asked for them, and never the agent.
namespace orch::client {

// For a task's event.
inline std::string describe(const std::exception& error) {
  if (!is_exhaustion(error)) return error.what();
  return "the agent is out of threads or memory; raise its limits, or run less on this node";
}

inline Failure failure_of(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  const bool may_pass =
      error != nullptr && (error->fault() == Fault::unavailable || error->fault() == Fault::no_space);
  return {describe(failure), may_pass || is_exhaustion(failure)};
}

}  // namespace orch::client
