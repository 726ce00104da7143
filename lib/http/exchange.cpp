#include "lib/http/exchange.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <httplib.h>

#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/http/body.hpp"

// The only file that knows cpp-httplib, which parses requests and frames and compresses replies.
namespace orch::http {
namespace {

constexpr std::size_t max_line_bytes = 8000;  // just within httplib's own limit
constexpr std::size_t gzip_from_bytes = 1400;

void replace_from(std::string& text, std::size_t from, char wanted, std::string_view replacement) {
  while ((from = text.find(wanted, from)) != std::string::npos) {
    text.replace(from, 1, replacement);
    from += replacement.size();
  }
}

// Reads a request's head within the limits, and rewords what httplib would get wrong: it refuses a second
// `?`, percent-decodes header values, and gives Range to a regex that can overflow the stack.
std::string read_head(Connection& connection, const Limits& limits) {
  std::string head;
  for (;;) {
    std::optional<std::string> line = connection.read_line(max_line_bytes);
    if (!line) fail(Fault::unavailable, "the peer hung up");
    if (line->empty() && head.empty()) continue;
    if (line->empty()) return head + "\r\n";
    if (head.empty()) {
      replace_from(*line, line->find('?') + 1, '?', "%3F");
    } else {
      // httplib would drop it, though it may be the folded end of a Transfer-Encoding.
      if (line->find(':') == std::string::npos) fail(Fault::invalid, "a header line has no colon");
      if (equal_ignoring_case(std::string_view(*line).substr(0, 6), "Range:")) continue;
      replace_from(*line, 0, '%', "%25");
    }
    head += *line + "\r\n";
    if (head.size() > limits.header_bytes) {
      fail(Fault::too_large, "the headers are larger than the limit of {} bytes", limits.header_bytes);
    }
  }
}

// One request and its reply. httplib reads the head from here, and its writes are gathered here.
class Exchange final : public httplib::Stream {
 public:
  Exchange(Connection& connection, std::string head, const Handler& handler, const Limits& limits)
      : connection_(connection), handler_(handler), limits_(limits), head_(std::move(head)) {}

  void respond(httplib::Request& parsed, httplib::Response& out);
  bool flush(std::string_view more = {});

  bool is_readable() const override { return true; }
  bool is_writable() const override { return !broken_; }
  ssize_t read(char* into, std::size_t size) override {
    const std::size_t count = head_.copy(into, size, head_read_);
    head_read_ += count;
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* data, std::size_t size) override {
    if (size < 16384) {
      output_.append(data, size);
    } else {
      flush({data, size});
    }
    return broken_ ? -1 : static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return -1; }

  Request request;
  Response response;
  // Until the whole request has been read, what follows cannot be taken for the next one.
  bool consumed = false;

 private:
  void receive(const httplib::Request& parsed);
  bool stream_to(httplib::DataSink& sink);

  Connection& connection_;
  const Handler& handler_;
  const Limits& limits_;
  std::string head_;
  std::size_t head_read_ = 0;
  std::string output_;
  bool broken_ = false;
};

bool Exchange::flush(std::string_view more) {
  try {
    if (!broken_) connection_.write(std::exchange(output_, {}));
    if (!broken_) connection_.write(more);
  } catch (const Error&) {
    broken_ = true;
  }
  return !broken_;
}

void Exchange::receive(const httplib::Request& parsed) {
  request.method = parsed.method;
  request.target = parsed.target;
  const std::string_view target = request.target;
  if (!target.starts_with('/'))
    fail(Fault::invalid, "a request's target must be a path, which starts with /");
  const std::size_t mark = target.find('?');
  request.path = unescape(target.substr(0, mark));
  if (mark != std::string_view::npos) request.query = parse_query(target.substr(mark + 1));
  for (const auto& [name, value] : parsed.headers) {
    // httplib passes the addresses as headers.
    if (!name.starts_with("REMOTE_") && !name.starts_with("LOCAL_")) request.headers.add(name, value);
  }
  if (const std::string_view encoding = request.headers.get("Content-Encoding");
      !encoding.empty() && encoding != "identity") {
    fail(Fault::unsupported, "the Content-Encoding {} is not supported: send the body as it is",
         quote(encoding));
  }

  BodyReader body(request.headers, BodyReader::Unframed::nothing);
  std::size_t limit = limits_.body_bytes;
  const auto is_too_large = [&] {
    return request.body.size() > limit || body.promised() > limit - request.body.size();
  };
  for (;;) {
    if (is_too_large() && limit == limits_.body_bytes && limits_.larger_body) {
      limit = std::max(limit, limits_.larger_body(request));
      connection_.set_read_deadline(limits_.request * static_cast<std::int64_t>(limit / limits_.body_bytes));
    }
    if (is_too_large())
      fail(Fault::too_large, "the request's body is larger than the limit of {} bytes", limit);
    if (!output_.empty()) flush();  // "100 Continue"
    const std::string_view bytes = body.read_some(connection_);
    if (bytes.empty()) break;
    request.body += bytes;
  }
  connection_.set_read_deadline(forever);
  consumed = true;
}

bool Exchange::stream_to(httplib::DataSink& sink) {
  if (!flush()) return false;
  try {
    response.stream([&](std::string_view bytes) {
      // To httplib, an empty piece is the end.
      return bytes.empty() ? !broken_ : sink.write(bytes.data(), bytes.size()) && flush();
    });
  } catch (const std::exception& error) {
    log::debug("http", "the reply to {} broke off: {}", request.path, error.what());
    return false;
  }
  sink.done();
  return true;
}

void Exchange::respond(httplib::Request& parsed, httplib::Response& out) {
  try {
    receive(parsed);
    response = handler_(request);
  } catch (const Error& error) {
    response = text_response(static_cast<int>(error.fault()), error.what());
  } catch (const std::exception& error) {
    log::error("http", "{} {} failed: {}", request.method, request.path, error.what());
    response = text_response(500, error.what());
  }

  // Brotli is too slow, and gzip would hold a stream's pieces back.
  parsed.headers.erase("Accept-Encoding");
  if (response.body.size() >= gzip_from_bytes && request.headers.lists("Accept-Encoding", "gzip")) {
    parsed.set_header("Accept-Encoding", "gzip");
  }
  if (!consumed || request.headers.lists("Connection", "close") || parsed.version == "HTTP/1.0") {
    parsed.headers.erase("Connection");
    parsed.set_header("Connection", "close");
  }
  out.status = response.status;
  out.body = std::move(response.body);
  if (response.stream) {
    const auto provider = [this](std::size_t, httplib::DataSink& sink) { return stream_to(sink); };
    if (parsed.version == "HTTP/1.0") {
      out.set_content_provider("application/octet-stream", provider);
    } else {
      out.set_chunked_content_provider("application/octet-stream", provider);
    }
    if (response.headers.has("Content-Type")) out.headers.erase("Content-Type");
  }
  for (const auto& [name, value] : response.headers) out.set_header(name, value);
}

class Engine : public httplib::Server {
 public:
  // Whether the connection is good for another request.
  static bool run(Exchange& exchange) {
    // Never destroyed: connections may still be ending while the process exits.
    static Engine& engine = *new Engine;
    current = {.exchange = &exchange};
    bool closing = false;
    const bool answered = engine.process_request(exchange, false, closing,
                                                 [](httplib::Request& parsed) { current.parsed = &parsed; });
    return exchange.flush() && answered && !closing && exchange.consumed &&
           !exchange.request.headers.lists("Connection", "close");
  }

 private:
  struct Call {
    Exchange* exchange;
    httplib::Request* parsed;
  };

  Engine() {
    svr_sock_ = 0;  // with an invalid one it believes itself stopped, and streams nothing
    set_pre_routing_handler([](const httplib::Request&, httplib::Response& out) {
      current.exchange->respond(*current.parsed, out);
      return HandlerResponse::Handled;
    });
    set_post_routing_handler([](const httplib::Request&, httplib::Response& out) {
      out.headers.erase("Keep-Alive");  // it states httplib's limits, not ours
      if (out.status == 101) out.headers.erase("Content-Length");
    });
  }

  // httplib's hooks take no context.
  static inline thread_local Call current;
};

// Closing with unread input resets the connection, and the peer may then lose our last answer.
void linger(Connection& connection) {
  connection.finish_writing();
  connection.set_read_deadline(1s);
  while (!connection.read_some().empty()) {
  }
}

}  // namespace

void refuse(Connection& connection, int status, std::string_view reason) {
  connection.write(fmt::format(
      "HTTP/1.1 {} Refused\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n\r\n{}",
      status, reason.size(), reason));
}

void serve_requests(const std::shared_ptr<Connection>& connection, const Handler& handler,
                    const Limits& limits, const std::stop_token& stop) {
  const std::string peer = connection->peer();
  const Strings peer_names = connection->peer_names();
  connection->set_timeouts(forever, limits.stalled_write);
  for (;;) {
    connection->set_read_deadline(limits.idle);
    if (!connection->await_input()) return;
    connection->set_read_deadline(limits.request);
    std::string head;
    try {
      head = read_head(*connection, limits);
    } catch (const Error& error) {
      const Fault fault = error.fault();
      refuse(*connection,
             fault == Fault::too_large ? 431
             : fault == Fault::invalid ? 400
                                       : 408,
             error.what());
      return linger(*connection);
    }

    Exchange exchange(*connection, std::move(head), handler, limits);
    exchange.request = {.stop = stop, .peer = peer, .peer_names = peer_names};
    const bool reusable = Engine::run(exchange);
    if (!exchange.consumed) return linger(*connection);
    if (exchange.response.takeover) {
      connection->set_timeouts(forever, forever);
      return exchange.response.takeover(connection);
    }
    if (!reusable) return connection->finish_writing();
  }
}

}  // namespace orch::http
