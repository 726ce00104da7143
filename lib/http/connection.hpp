#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/text.hpp"
#include "lib/base/time.hpp"
#include "lib/http/url.hpp"

// Sockets: connecting, listening, and reading and writing with or without TLS.
namespace orch::http {

class TlsContext;
class TlsSession;

inline constexpr Duration forever = Duration::max();

// No connection could be made, so nothing was sent.
class ConnectError : public Error {
 public:
  explicit ConnectError(const std::string& message) : Error(Fault::unavailable, message) {}
};

// The first two throw a ConnectError.
Fd connect_tcp(const HostPort& address, Duration timeout, const std::stop_token& stop = {});
Fd connect_unix(const std::string& path);
Fd listen_tcp(const HostPort& address);
// Replaces a socket file that nothing listens on. By default only the owner may connect.
Fd listen_unix(const std::string& path, mode_t mode = 0600);
// The port that a socket is bound to, for one that asked for port 0.
int local_port(int socket);

// A connected socket, plain or TLS. One thread may read while another writes; any may call `shut_down`.
// A failure or a timeout throws an Error with Fault::unavailable.
class Connection {
 public:
  explicit Connection(Fd socket);
  ~Connection();

  // Does the handshake. `host` is the name that a client expects of the server, and `protocol` what it
  // asks for by ALPN.
  void start_tls(const TlsContext& context, const std::string& host = {}, std::string_view protocol = {});

  // Waits for some bytes, and gives at most `limit`; none at the end. The view lasts until the next read.
  std::string_view read_some(std::size_t limit = std::string_view::npos);
  // Up to and without the next "\n" or "\r\n". Nothing if the input ends before the line starts.
  std::optional<std::string> read_line(std::size_t limit);
  // Waits until there is something to read. False at the end.
  bool await_input();
  // Whether a read would return without waiting, now or within that time.
  bool has_input(Duration within = {});
  // Whether a read would return at once. Unlike `has_input`, it takes no session ticket of TLS for input.
  bool has_data();
  void write(std::string_view bytes);

  // How long any one read or write may wait. At first there is no limit.
  void set_timeouts(Duration read, Duration write);
  // A limit on all reads from now on, together.
  void set_read_deadline(Duration from_now);

  // Tells the peer that no more will be written.
  void finish_writing();
  // Wakes and ends all reads and writes, present and future.
  void shut_down();

  int fd() const { return socket_.get(); }
  // "address:port", or empty on a unix socket.
  std::string peer() const;
  // The DNS names and common name of the peer's verified certificate.
  Strings peer_names() const;

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  bool fill();

  Fd socket_;
  std::unique_ptr<TlsSession> tls_;
  std::string buffer_;
  std::string_view unread_;
  Duration read_timeout_ = forever;
  Duration write_timeout_ = forever;
  Deadline read_deadline_ = Deadline::max();
};

// Copies each one's input to the other until both have ended, or one fails.
void splice(Connection& one, Connection& other);

}  // namespace orch::http
