#include "cmd/peers/forwarding.hpp"

#include <memory>
#include <utility>

#include "lib/base/parking.hpp"
#include "lib/base/waiting.hpp"
#include "lib/http/status.hpp"

namespace orch::peers {
namespace {

// How long a request waits for there to be a leader.
constexpr Duration hold = 3s;
constexpr Duration node_patience = 15s;
constexpr Duration pause_between_tries = 25ms;
// "Misdirected": the server does not lead, and has done nothing.
constexpr int not_leader = 421;

struct Stoppable {
  Stoppable(const std::stop_token& stop, http::Request original)
      : either(stop, original.stop), request(std::move(original)) {
    request.stop = either.token();
  }

  AnyStop either;
  http::Request request;
};

// Nothing if it is safe to try again.
std::optional<http::Response> try_leader(const Leader& leader, const http::Request& request,
                                         const http::Handler& here, bool is_long_poll) {
  const bool is_read = request.method == "GET";
  const http::Handler there = [&](const http::Request& onward) {
    return pass_on(*leader.http, onward, {}, is_long_poll ? Parking::current() : nullptr);
  };
  try {
    http::Response response = serve_until(leader.deposed, request, leader.http ? there : here);
    const bool was_cut_off =
        response.status == http::status_of(Fault::unavailable) && leader.deposed.stop_requested();
    if (response.status == not_leader || (is_read && was_cut_off)) return std::nullopt;
    return response;
  } catch (const http::ConnectError&) {
    if (!leader.http) throw;
  } catch (const Error& error) {
    if (error.fault() != Fault::unavailable ||
        (!leader.http && !(is_read && leader.deposed.stop_requested())))
      throw;
    if (!is_read) {
      fail(Fault::unavailable,
           "No cluster leader: {} was lost before it answered. The change may or may not have been made",
           quote(leader.peer.name));
    }
  }
  return std::nullopt;
}

}  // namespace

http::Response serve_until(const std::stop_token& stop, http::Request request, const http::Handler& handler) {
  if (Parking* parking = Parking::current()) parking->wake_on(stop);
  const auto kept = std::make_shared<Stoppable>(stop, std::move(request));
  http::Response response = handler(kept->request);
  if (response.stream)
    response.stream = [kept, stream = std::move(response.stream)](const http::Sink& sink) { stream(sink); };
  if (response.takeover) {
    response.takeover =
        [kept, takeover = std::move(response.takeover)](std::shared_ptr<http::Connection> connection) {
          takeover(std::move(connection));
        };
  }
  return response;
}

http::Response pass_on(const http::Client& server, http::Request request, Id node, Parking* parking) {
  // A caller must not be able to speak as a server.
  request.headers.erase(Wire::proof_header);
  request.headers.set(passed_on_header, node ? node.str() : "leader");
  if (parking == nullptr) return server.forward(request, node ? node_patience : http::forever);
  request.headers.set(waited_header,
                      std::to_string((std::chrono::steady_clock::now() - parking->since()) / 1ms));
  return server.forward_parked(request, *parking);
}

http::Response serve_at_leader(Directory& directory, Election& election, const http::Request& request,
                               const http::Handler& here, bool is_long_poll) {
  const bool was_passed_on = request.headers.has(passed_on_header);
  Instant deadline = Clock::now() + hold;
  do {
    const std::optional<Leader> leader =
        directory.await_leader(was_passed_on ? Instant() : deadline, request.stop);
    if (was_passed_on && (!leader || leader->http))
      return http::text_response(not_leader, "this server does not lead");
    if (!leader) break;
    const AnyStop given_up(request.stop, leader->deposed);
    if (!leader->http && !election.server(deadline, given_up.token())) continue;
    const Instant begun = Clock::now();
    if (std::optional<http::Response> response = try_leader(*leader, request, here, is_long_poll))
      return std::move(*response);
    // A blocking query's own wait is no part of the wait for a leader.
    if (request.param("index")) deadline += Clock::now() - begun;
  } while (Clock::now() < deadline && sleep_for(pause_between_tries, request.stop));
  if (request.stop.stop_requested()) fail(Fault::unavailable, "this server is shutting down; ask another");
  fail(Fault::unavailable,
       "No cluster leader: a majority of the servers must be running and in touch; `orch server members` "
       "shows them");
}

}  // namespace orch::peers
