#pragma once

#include <stop_token>

#include "cmd/cli/interrupt.hpp"
#include "lib/api/client.hpp"
#include "lib/base/error.hpp"
#include "lib/base/time.hpp"

namespace orch::cli {

// Rides out a restart of the agent, which leaves tasks running.
class Patience {
 public:
  // After a call has failed: pauses and says yes, unless trying again is of no use.
  bool allows_retry(const Error& error, const std::stop_token& stop) {
    if (error.fault() != Fault::unavailable || waited_ >= longest_outage) return false;
    await_descriptor(-1, 0, stop, pause);
    waited_ += pause;
    return !stop.stop_requested();
  }
  void note_success() { waited_ = 0s; }

 private:
  static constexpr Duration longest_outage = 10s;
  static constexpr Duration pause = 200ms;

  Duration waited_{};
};

// As Client::next, across a restart of the agent or a change of leader.
inline Value next_patiently(const api::Client& api, api::Watch& watch, const std::stop_token& stop = {}) {
  for (Patience patience;;) {
    try {
      return api.next(watch);
    } catch (const Error& error) {
      if (!patience.allows_retry(error, stop)) throw;
      // An answer that comes at once shows that the outage is over.
      watch.index = 0;
    }
  }
}

}  // namespace orch::cli
