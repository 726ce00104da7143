#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "lib/http/connection.hpp"
#include "lib/http/message.hpp"
#include "lib/http/quota.hpp"
#include "lib/http/server.hpp"

namespace orch::http {

// Whom a connection's requests come from.
struct Sender {
  // As in Admission.
  Headers headers;
  // Its name in the quota of large bodies, if there is one.
  std::string name;
  Quota* large_bodies = nullptr;
};

// Why a connection has nothing to do.
struct Pause {
  enum class Kind : std::uint8_t {
    // Or it has been taken over.
    ended,
    // It waits for its next request.
    idle,
    // Its request waits to be woken.
    parked,
  };

  Kind kind;
  std::chrono::steady_clock::time_point until;
  // If not negative: input on it wakes a parked request.
  int awaited_fd = -1;
};

class Exchange;

// A connection's requests, which are answered one after another.
class Conversation {
 public:
  // `wake` is called when a request that has parked is to be served again.
  Conversation(std::shared_ptr<Connection> connection, const Handler& handler, const Limits& limits,
               std::stop_token stop = {}, Sender sender = {}, std::function<void()> wake = {});
  ~Conversation();

  // For as long as there is something to do.
  Pause serve();

 private:
  std::shared_ptr<Connection> connection_;
  const Handler& handler_;
  const Limits& limits_;
  Sender sender_;
  std::function<void()> wake_;
  // What all its requests have in common.
  Request blank_;
  std::unique_ptr<Exchange> parked_;
};

// A last answer, for a peer whose request will not be read.
void refuse(Connection& connection, int status, std::string_view reason);
// After that: closing with unread input resets the connection, and the peer may then lose the answer.
void linger(Connection& connection);

}  // namespace orch::http
