#include "lib/http/client.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/http/call.hpp"
#include "lib/http/certificate_error.hpp"
#include "lib/http/proxy.hpp"

namespace orch::http {
namespace {

constexpr std::size_t max_idle_connections = 16;
// Well within servers' idle limits, so that a request rarely meets a closing connection.
constexpr Duration max_idle_time = 30s;

void check_request_line(const Request& request) {
  const auto unfit = [](char c) { return static_cast<unsigned char>(c) <= ' ' || c == 0x7f; };
  if (std::ranges::any_of(request.method + request.target, unfit)) {
    fail(Fault::invalid, "cannot send {} {}: spaces and control characters must be percent-encoded",
         printable(request.method), quote(request.target));
  }
}

void drop_hop_headers(Headers& headers, bool upgrading) {
  for (const char* name :
       {"Keep-Alive", "Content-Length", "Transfer-Encoding", "Expect", "Accept-Encoding"}) {
    headers.erase(name);
  }
  if (!upgrading) headers.erase("Connection");
}

Request for_next_hop(Request request) {
  // The next server could not hold the origin against the host that the browser asked for; this one has.
  for (const char* name : {"Host", "Origin"}) request.headers.erase(name);
  drop_hop_headers(request.headers, request.headers.has("Upgrade"));
  return request;
}

}  // namespace

class Client::Pool {
 public:
  std::shared_ptr<Connection> take() {
    const std::lock_guard lock(mutex_);
    while (!idle_.empty()) {
      auto [connection, since] = std::move(idle_.back());
      idle_.pop_back();
      if (std::chrono::steady_clock::now() - since < max_idle_time && !connection->has_input())
        return connection;
    }
    return nullptr;
  }

  void keep(std::shared_ptr<Connection> connection) {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    // Long polls that are answered together come back together.
    const std::size_t most = max_idle_connections + dials_for_polls_;
    while (!idle_.empty() && (idle_.size() >= most || now - idle_.front().second >= max_idle_time))
      idle_.pop_front();
    idle_.emplace_back(std::move(connection), now);
  }

  // Thousands of long polls may come together, and their handshakes would leave no core for anything else.
  std::unique_lock<std::mutex> await_turn_to_dial() {
    return std::unique_lock(lanes_[dials_for_polls_++ % lanes_.size()]);
  }

 private:
  std::array<std::mutex, 8> lanes_;
  std::atomic<std::size_t> dials_for_polls_ = 0;
  std::mutex mutex_;
  std::deque<std::pair<std::shared_ptr<Connection>, std::chrono::steady_clock::time_point>> idle_;
};

struct Reply::State {
  std::shared_ptr<Connection> connection;
  std::shared_ptr<Client::Pool> pool;  // null if the connection cannot be used again
  std::string origin;
  std::stop_token stop;
  std::optional<Call> call;
  std::string_view unread;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;

  [[noreturn]] void fail_with(std::string_view reason) const {
    fail(Fault::unavailable, "no complete answer from {}: {}", origin,
         stop.stop_requested() ? "cancelled" : reason);
  }
};

Reply::Reply(std::unique_ptr<State> state) : state_(std::move(state)) {}
Reply::Reply(Reply&& other) noexcept = default;

Reply::~Reply() {
  if (!state_) return;
  state_->on_stop.reset();
  if (state_->pool && state_->call->finished() && !state_->stop.stop_requested()) {
    state_->pool->keep(std::move(state_->connection));
  }
}

std::string_view Reply::read_some() {
  if (!state_->unread.empty()) return std::exchange(state_->unread, {});
  std::string_view bytes;
  try {
    bytes = state_->call->read_some();
  } catch (const Error& error) {
    state_->fail_with(error.what());
  }
  // A body that lasts until the connection closes must not look complete when we closed it.
  if (bytes.empty() && !state_->call->finished() && state_->stop.stop_requested()) state_->fail_with({});
  return bytes;
}

std::optional<std::string> Reply::read_line(std::size_t limit) {
  std::string line;
  for (std::string_view bytes; !(bytes = read_some()).empty();) {
    const std::size_t newline = bytes.find('\n');
    line += bytes.substr(0, newline);
    if (line.size() > limit) fail(Fault::too_large, "{} sent a line of over {} bytes", state_->origin, limit);
    if (newline == std::string_view::npos) continue;
    state_->unread = bytes.substr(newline + 1);
    return line;
  }
  if (line.empty()) return std::nullopt;
  return line;
}

std::string Reply::read_all(std::size_t limit) {
  std::string body;
  for (std::string_view bytes; !(bytes = read_some()).empty();) {
    body += bytes;
    if (body.size() > limit)
      fail(Fault::too_large, "{} sent a reply of over {} bytes", state_->origin, limit);
  }
  return body;
}

std::shared_ptr<Connection> Reply::take_connection() {
  state_->on_stop.reset();
  state_->pool.reset();
  state_->connection->set_timeouts(forever, forever);
  return state_->connection;
}

Client::Client(Url url, ClientOptions options)
    : url_(std::move(url)), options_(std::move(options)), pool_(std::make_shared<Pool>()) {
  if (!options_.headers.has("Host")) options_.headers.add("Host", url_.host_header());
  if (!url_.user_info.empty() && !options_.headers.has("Authorization")) {
    const bool has_password = url_.user_info.find(':') != std::string::npos;
    options_.headers.add("Authorization",
                         "Basic " + base64_encode(url_.user_info + (has_password ? "" : ":")));
  }
  if (url_.scheme == "https" && !options_.tls) {
    options_.tls = std::make_shared<TlsContext>(TlsContext::Side::client, TlsConfig{});
  }
}

std::shared_ptr<Connection> Client::connect(const std::stop_token& stop) const {
  if (options_.dial) return options_.dial(stop);
  if (url_.scheme == "unix") return std::make_shared<Connection>(connect_unix(url_.socket_path));
  auto connection = std::make_shared<Connection>(connect_tcp(url_.address, options_.connect_timeout, stop));
  if (options_.check_socket) options_.check_socket(connection->fd());
  if (url_.scheme != "https") return connection;
  try {
    const std::stop_callback on_stop(stop, [&connection] { connection->shut_down(); });
    connection->set_timeouts(options_.connect_timeout, options_.connect_timeout);
    connection->start_tls(*options_.tls, url_.address.host);
  } catch (const CertificateError& error) {
    throw CertificateError(fmt::format("cannot connect to {}: {}", url_.origin(), error.what()));
  } catch (const Error& error) {
    fail(Fault::unavailable, "cannot connect to {}: {}", url_.origin(), error.what());
  }
  return connection;
}

Reply Client::exchange(std::shared_ptr<Connection> connection, const Request& request, Duration timeout,
                       bool is_sent) const {
  check_request_line(request);
  Connection& wire = *connection;
  Reply reply(std::make_unique<Reply::State>());
  Reply::State& state = *reply.state_;
  state.connection = std::move(connection);
  state.origin = url_.origin();
  state.stop = request.stop;
  state.on_stop.emplace(request.stop, [&wire] { wire.shut_down(); });
  wire.set_timeouts(timeout, std::min(timeout, options_.timeout));
  try {
    const bool is_proxied = options_.dial.target<PlainProxyDialer>() != nullptr;
    Call& call = state.call.emplace(wire);
    Response head =
        is_sent ? call.receive(request)
                : call.start(request, is_proxied ? "http://" + url_.host_header() : "", options_.headers);
    reply.status = head.status;
    reply.headers = std::move(head.headers);
  } catch (const Error& error) {
    state.fail_with(error.what());
  }
  if (reply.status != 101 && !reply.headers.lists("Connection", "close") &&
      !request.headers.lists("Connection", "close")) {
    state.pool = pool_;
  }
  return reply;
}

Reply Client::open(const Request& request, std::optional<Duration> timeout) const {
  const Duration patience = timeout.value_or(options_.timeout);
  if (const std::shared_ptr<Connection> kept = pool_->take()) {
    try {
      return exchange(kept, request, patience);
    } catch (const Error&) {
      // The server may have closed it just as we wrote. Only a read is safe to repeat.
      if (request.method != "GET" || request.stop.stop_requested() || !kept->has_input()) throw;
    }
  }
  return exchange(connect(request.stop), request, patience);
}

Response Client::send(const Request& request, std::optional<Duration> timeout) const {
  Reply reply = open(request, timeout);
  std::string body = reply.read_all();
  return {.status = reply.status, .headers = std::move(reply.headers), .body = std::move(body)};
}

Response Client::forward(const Request& request, Duration patience) const {
  return relay(open(for_next_hop(request), patience));
}

Response Client::forward_parked(const Request& request, Parking& parking) const {
  struct Sent {
    std::shared_ptr<Pool> by;
    std::shared_ptr<Connection> on;
  };
  const Request onward = for_next_hop(request);
  std::any before = std::exchange(parking.memory, {});
  const Sent* known = std::any_cast<Sent>(&before);
  std::shared_ptr<Connection> connection = known != nullptr && known->by == pool_ ? known->on : nullptr;
  if (!connection) {
    check_request_line(onward);
    connection = pool_->take();
    if (!connection) {
      const std::unique_lock<std::mutex> turn = pool_->await_turn_to_dial();
      connection = connect(request.stop);
    }
    const std::stop_callback on_stop(request.stop, [&connection] { connection->shut_down(); });
    connection->set_timeouts(options_.timeout, options_.timeout);
    Call(*connection).send(onward, options_.headers);
  }
  if (request.stop.stop_requested() || connection->has_data())
    return relay(exchange(std::move(connection), onward, forever, true));
  parking.memory = Sent{pool_, connection};
  parking.park_on(connection->fd(), std::chrono::steady_clock::now() + 1h);
}

Response Client::relay(Reply answer) {
  const auto reply = std::make_shared<Reply>(std::move(answer));
  reply->state_->connection->set_timeouts(forever, forever);
  Response response{.status = reply->status, .headers = reply->headers};
  drop_hop_headers(response.headers, reply->status == 101);
  if (reply->status == 101) {
    response.takeover = [reply](const std::shared_ptr<Connection>& near) {
      splice(*near, *reply->take_connection());
    };
  } else if (reply->headers.has("Content-Length")) {
    response.body = reply->read_all();
  } else {
    response.stream = [reply](const Sink& sink) {
      std::string_view bytes;
      while (!(bytes = reply->read_some()).empty() && sink(bytes)) {
      }
    };
  }
  return response;
}

}  // namespace orch::http
