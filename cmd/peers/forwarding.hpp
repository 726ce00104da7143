#pragma once

#include <stop_token>

#include "cmd/peers/election.hpp"

namespace orch::peers {

// Marks a request that another server has passed on, and that goes no further. It holds "leader", or the ID
// of the node in this agent; a request for that has been authorised already.
inline constexpr std::string_view passed_on_header = "Sec-Orch-Passed-On";

// On a long poll that is passed on: the milliseconds that it has waited already, as at a former leader.
inline constexpr std::string_view waited_header = "Sec-Orch-Waited";

// Runs the handler with a request that `stop` stops too, and that lasts as long as the reply.
http::Response serve_until(const std::stop_token& stop, http::Request request, const http::Handler& handler);

// Sends a request on to the leader, or to the server whose agent runs that node. With `parking`, it
// waits for the answer there.
http::Response pass_on(const http::Client& server, http::Request request, Id node = {},
                       Parking* parking = nullptr);

// As Group::at_leader.
http::Response serve_at_leader(Directory& directory, Election& election, const http::Request& request,
                               const http::Handler& here, bool is_long_poll);

}  // namespace orch::peers
