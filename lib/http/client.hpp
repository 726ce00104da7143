#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "lib/base/parking.hpp"
#include "lib/base/time.hpp"
#include "lib/http/connection.hpp"
#include "lib/http/message.hpp"
#include "lib/http/tls.hpp"
#include "lib/http/url.hpp"

// An HTTP client.
namespace orch::http {

inline constexpr std::size_t default_reply_limit = std::size_t{1} << 30;

struct ClientOptions {
  // For https. Without it, the system's authorities are trusted.
  std::shared_ptr<const TlsContext> tls;
  // Sent with each request that does not have them itself.
  Headers headers;
  Duration connect_timeout = 10s;
  // The longest silence in a call that gives none of its own.
  Duration timeout = 1min;
  // In place of connecting to the URL: an end of a socketpair, a tunnel.
  std::function<std::shared_ptr<Connection>(const std::stop_token&)> dial;
  // Is shown each TCP connection before anything is sent on it, and may throw a ConnectError.
  std::function<void(int socket)> check_socket;
};

// A reply whose body is still to be read. It may outlive its Client.
class Reply {
 public:
  Reply(Reply&& other) noexcept;
  ~Reply();

  int status = 0;
  Headers headers;

  bool ok() const { return status >= 200 && status < 300; }
  // The next bytes as they arrive; none at the end. A reply that is cut short throws.
  // The view lasts until the next read.
  std::string_view read_some();
  // Without its newline; nothing at the end.
  std::optional<std::string> read_line(std::size_t limit = default_read_limit);
  std::string read_all(std::size_t limit = default_reply_limit);
  // The connection itself, after status 101. It has no timeouts, and the request's stop token lets go of it.
  std::shared_ptr<Connection> take_connection();

 private:
  friend class Client;
  struct State;

  explicit Reply(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Calls one server, from any number of threads, and keeps connections open between calls.
// It follows no redirects and uses no proxy. Any status is a reply; a failure to get one throws an Error
// with Fault::unavailable (a ConnectError if nothing was sent), as does a request's stop token.
class Client {
 public:
  // Of the URL's target nothing is used. Its user and password become basic authentication.
  explicit Client(Url url, ClientOptions options = {});

  // `timeout` is the longest silence to put up with, or `forever`.
  Response send(const Request& request, std::optional<Duration> timeout = {}) const;
  Reply open(const Request& request, std::optional<Duration> timeout = {}) const;
  // Passes on a request that a Server received. The answer is streamed, and upgrades work.
  // `patience` is for the answer to begin.
  Response forward(const Request& request, Duration patience = forever) const;
  // The same for one that changes nothing and may wait long. It parks until the answer begins.
  Response forward_parked(const Request& request, Parking& parking) const;

  const Url& url() const { return url_; }

 private:
  friend class Reply;
  class Pool;

  std::shared_ptr<Connection> connect(const std::stop_token& stop) const;
  Reply exchange(std::shared_ptr<Connection> connection, const Request& request, Duration timeout,
                 bool is_sent = false) const;
  static Response relay(Reply answer);

  Url url_;
  ClientOptions options_;
  std::shared_ptr<Pool> pool_;
};

}  // namespace orch::http
