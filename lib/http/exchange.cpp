#include "lib/http/exchange.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/http/body.hpp"
#include "lib/http/reply.hpp"

// Requests are read strictly: what a proxy in front might read in another way is refused.
namespace orch::http {
namespace {

constexpr std::size_t max_line_bytes = 8000;

// The lines of one head, within the limits.
class HeadLines {
 public:
  HeadLines(Connection& connection, std::size_t limit) : connection_(connection), limit_(limit) {}

  std::string next() {
    std::optional<std::string> line = connection_.read_line(max_line_bytes);
    if (!line) fail(Fault::unavailable, "the peer hung up");
    size_ += line->size() + 2;
    if (size_ > limit_) fail(Fault::too_large, "the headers are larger than the limit of {} bytes", limit_);
    return std::move(*line);
  }

 private:
  Connection& connection_;
  std::size_t limit_;
  std::size_t size_ = 0;
};

// Returns whether it is of HTTP/1.1, rather than 1.0.
bool parse_request_line(std::string_view line, Request& request) {
  const auto words = split(line, ' ');
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  if (words.size() != 3 || words[0].empty() || !std::ranges::all_of(words[0], is_capital) ||
      std::ranges::any_of(words[1], is_control) || (words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0")) {
    fail(Fault::invalid, "a request must start with a line like GET /v1/jobs HTTP/1.1");
  }
  const std::string_view target = words[1].substr(0, words[1].find('#'));
  if (!target.starts_with('/'))
    fail(Fault::invalid, "a request's target must be a path, which starts with /");
  request.method = words[0];
  request.target = target;
  const std::size_t mark = target.find('?');
  request.path = unescape(target.substr(0, mark));
  if (mark != std::string_view::npos) request.query = parse_query(target.substr(mark + 1));
  return words[2] == "HTTP/1.1";
}

ReplyTerms read_head(Connection& connection, const Limits& limits, Request& request) {
  HeadLines lines(connection, limits.header_bytes);
  std::string line;
  while (line.empty()) line = lines.next();
  const bool is_modern = parse_request_line(line, request);
  while (!(line = lines.next()).empty()) {
    const std::string_view text = line;
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) fail(Fault::invalid, "a header line has no colon");
    request.headers.add(text.substr(0, colon), trim(text.substr(colon + 1)));
  }
  return {.head_only = request.method == "HEAD",
          .may_gzip = request.headers.lists("Accept-Encoding", "gzip"),
          .may_chunk = is_modern,
          .is_last = !is_modern || request.headers.lists("Connection", "close")};
}

void read_body(Connection& connection, const Limits& limits, Request& request) {
  if (const std::string_view encoding = request.headers.get("Content-Encoding");
      !encoding.empty() && encoding != "identity") {
    fail(Fault::unsupported, "the Content-Encoding {} is not supported: send the body as it is",
         quote(encoding));
  }
  BodyReader body(request.headers, BodyReader::Unframed::nothing);
  std::size_t limit = limits.body_bytes;
  const auto is_too_large = [&] {
    return request.body.size() > limit || body.promised() > limit - request.body.size();
  };
  for (bool awaits_leave = request.headers.lists("Expect", "100-continue");;) {
    if (is_too_large() && limit == limits.body_bytes && limits.larger_body) {
      limit = std::max(limit, limits.larger_body(request));
      connection.set_read_deadline(limits.request * static_cast<std::int64_t>(limit / limits.body_bytes));
    }
    if (is_too_large())
      fail(Fault::too_large, "the request's body is larger than the limit of {} bytes", limit);
    if (std::exchange(awaits_leave, false)) connection.write("HTTP/1.1 100 Continue\r\n\r\n");
    const std::string_view bytes = body.read_some(connection);
    if (bytes.empty()) return;
    request.body += bytes;
  }
}

Response respond(const Handler& handler, const Request& request) {
  try {
    return handler(request);
  } catch (const Error& error) {
    return text_response(static_cast<int>(error.fault()), error.what());
  } catch (const std::exception& error) {
    log::error("http", "{} {} failed: {}", request.method, printable(request.path), error.what());
    return text_response(500, error.what());
  }
}

// Closing with unread input resets the connection, and the peer may then lose our last answer.
void linger(Connection& connection) {
  connection.finish_writing();
  connection.set_read_deadline(1s);
  while (!connection.read_some().empty()) {
  }
}

// Nothing if the request has been refused. Since it was not read whole, no other can follow it.
std::optional<ReplyTerms> receive(Connection& connection, const Limits& limits, Request& request) {
  std::optional<ReplyTerms> terms;
  connection.set_read_deadline(limits.request);
  try {
    terms = read_head(connection, limits, request);
    read_body(connection, limits, request);
  } catch (const Error& error) {
    const Fault fault = error.fault();
    const int status = fault == Fault::unavailable           ? 408
                       : fault == Fault::too_large && !terms ? 431
                                                             : static_cast<int>(fault);
    refuse(connection, status, error.what());
    linger(connection);
    return std::nullopt;
  }
  connection.set_read_deadline(forever);
  return terms;
}

}  // namespace

void refuse(Connection& connection, int status, std::string_view reason) {
  Response response = text_response(status, std::string(reason));
  write_reply(connection, response, {.is_last = true});
}

void serve_requests(const std::shared_ptr<Connection>& connection, const Handler& handler,
                    const Limits& limits, const std::stop_token& stop) {
  const std::string peer = connection->peer();
  const Strings peer_names = connection->peer_names();
  connection->set_timeouts(forever, limits.stalled_write);
  for (;;) {
    connection->set_read_deadline(limits.idle);
    if (!connection->await_input()) return;
    Request request{.stop = stop, .peer = peer, .peer_names = peer_names};
    const std::optional<ReplyTerms> terms = receive(*connection, limits, request);
    if (!terms) return;
    Response response = respond(handler, request);
    const bool is_whole = write_reply(*connection, response, *terms);
    if (response.takeover) {
      connection->set_timeouts(forever, forever);
      return response.takeover(connection);
    }
    if (!is_whole || terms->is_last) return connection->finish_writing();
  }
}

}  // namespace orch::http
