#include "lib/http/client.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/http/body.hpp"

namespace orch::http {
namespace {

constexpr std::size_t max_head_bytes = std::size_t{256} << 10;
constexpr std::size_t max_idle_connections = 16;
// Well within servers' idle limits, so that a request rarely meets a closing connection.
constexpr Duration max_idle_time = 30s;

std::string host_header(const Url& url) {
  if (url.scheme == "unix") return "localhost";
  const std::string host = url.address.str();
  return url.address.port == (url.scheme == "https" ? 443 : 80) ? host.substr(0, host.rfind(':')) : host;
}

std::string format_head(const Request& request, const Headers& defaults) {
  const auto unfit = [](char c) { return static_cast<unsigned char>(c) <= ' ' || c == 0x7f; };
  if (std::ranges::any_of(request.method + request.target, unfit)) {
    fail(Fault::invalid, "cannot send {} {}: spaces and control characters must be percent-encoded",
         printable(request.method), quote(request.target));
  }
  std::string head =
      fmt::format("{} {} HTTP/1.1\r\n", request.method, request.target.empty() ? "/" : request.target);
  for (const auto& [name, value] : request.headers) {
    if (equal_ignoring_case(name, "Content-Length") || equal_ignoring_case(name, "Transfer-Encoding"))
      continue;
    head += fmt::format("{}: {}\r\n", name, value);
  }
  for (const auto& [name, value] : defaults) {
    if (!request.headers.has(name)) head += fmt::format("{}: {}\r\n", name, value);
  }
  if (request.body_file >= 0) {
    head += fmt::format("Content-Length: {}\r\n", lseek(request.body_file, 0, SEEK_END));
  } else if (!request.body.empty() || request.method == "POST" || request.method == "PUT") {
    head += fmt::format("Content-Length: {}\r\n", request.body.size());
  }
  return head + "\r\n";
}

void write_file(Connection& connection, int file) {
  std::string buffer(65536, '\0');
  for (off_t sent = 0;;) {
    const ssize_t count = pread(file, buffer.data(), buffer.size(), sent);
    if (count < 0) fail_errno("read the file to send");
    if (count == 0) return;
    connection.write({buffer.data(), static_cast<std::size_t>(count)});
    sent += count;
  }
}

// A server may refuse a request and hang up before reading all of it, so a failed write is left to show
// when the reply is read.
void write_request(Connection& connection, std::string head, const Request& request) {
  std::string_view body = request.body;
  try {
    if (body.size() < 16384) head += std::exchange(body, {});
    connection.write(head);
    request.body_file >= 0 ? write_file(connection, request.body_file) : connection.write(body);
  } catch (const Error&) {
    if (!connection.has_input()) throw;
  }
}

void read_head(Connection& connection, Reply& reply) {
  const std::string first = connection.read_line(max_head_bytes).value_or("");
  const auto status =
      first.starts_with("HTTP/1.") && first.size() >= 12 ? parse_integer(first.substr(9, 3)) : 0;
  if (status < 100) fail(Fault::unavailable, "the answer is not HTTP: {}", quote(first.substr(0, 40)));
  reply.status = static_cast<int>(*status);
  reply.headers = {};
  if (first.starts_with("HTTP/1.0")) reply.headers.add("Connection", "close");
  for (std::size_t budget = max_head_bytes;;) {
    const std::optional<std::string> line = connection.read_line(budget);
    if (!line) fail(Fault::unavailable, "the connection ended in the middle of the headers");
    if (line->empty()) return;
    budget -= line->size();
    const std::string_view text = *line;
    const std::size_t colon = text.find(':');
    if (colon != std::string_view::npos)
      reply.headers.add(trim(text.substr(0, colon)), trim(text.substr(colon + 1)));
  }
}

void drop_hop_headers(Headers& headers, bool upgrading) {
  for (const char* name :
       {"Keep-Alive", "Content-Length", "Transfer-Encoding", "Expect", "Accept-Encoding"}) {
    headers.erase(name);
  }
  if (!upgrading) headers.erase("Connection");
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
    if (idle_.size() == max_idle_connections) idle_.erase(idle_.begin());
    idle_.emplace_back(std::move(connection), std::chrono::steady_clock::now());
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<std::shared_ptr<Connection>, std::chrono::steady_clock::time_point>> idle_;
};

struct Reply::State {
  std::shared_ptr<Connection> connection;
  std::shared_ptr<Client::Pool> pool;  // null if the connection cannot be used again
  std::string origin;
  std::stop_token stop;
  BodyReader body;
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
  if (state_->pool && state_->body.finished() && !state_->stop.stop_requested()) {
    state_->pool->keep(std::move(state_->connection));
  }
}

std::string_view Reply::read_some() {
  if (!state_->unread.empty()) return std::exchange(state_->unread, {});
  std::string_view bytes;
  try {
    bytes = state_->body.read_some(*state_->connection);
  } catch (const Error& error) {
    state_->fail_with(error.what());
  }
  // A body that lasts until the connection closes must not look complete when we closed it.
  if (bytes.empty() && !state_->body.finished() && state_->stop.stop_requested()) state_->fail_with({});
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
  if (!options_.headers.has("Host")) options_.headers.add("Host", host_header(url_));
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
  if (url_.scheme != "https") return connection;
  try {
    const std::stop_callback on_stop(stop, [&connection] { connection->shut_down(); });
    connection->set_timeouts(options_.connect_timeout, options_.connect_timeout);
    connection->start_tls(*options_.tls, url_.address.host);
  } catch (const Error& error) {
    fail(Fault::unavailable, "cannot connect to {}: {}", url_.origin(), error.what());
  }
  return connection;
}

Reply Client::exchange(std::shared_ptr<Connection> connection, const Request& request,
                       Duration timeout) const {
  std::string head = format_head(request, options_.headers);
  Connection& wire = *connection;
  Reply reply(std::make_unique<Reply::State>());
  Reply::State& state = *reply.state_;
  state.connection = std::move(connection);
  state.origin = url_.origin();
  state.stop = request.stop;
  state.on_stop.emplace(request.stop, [&wire] { wire.shut_down(); });
  wire.set_timeouts(timeout, std::min(timeout, options_.timeout));
  try {
    write_request(wire, std::move(head), request);
    if (!wire.await_input()) fail(Fault::unavailable, "it closed the connection");
    do {
      read_head(wire, reply);
    } while (reply.status < 200 && reply.status != 101);
    if (request.method != "HEAD" && reply.status != 101 && reply.status != 204 && reply.status != 304) {
      state.body = BodyReader(reply.headers, BodyReader::Unframed::until_close);
    }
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
  Request onward = request;
  onward.headers.erase("Host");
  drop_hop_headers(onward.headers, request.headers.has("Upgrade"));
  const auto reply = std::make_shared<Reply>(open(onward, patience));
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
