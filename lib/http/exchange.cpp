#include "lib/http/exchange.hpp"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <httplib.h>

#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/parking.hpp"
#include "lib/http/message_stream.hpp"
#include "lib/http/status.hpp"

// The server's adapter to cpp-httplib. Requests are read strictly: what a proxy in front might read in
// another way is refused.
namespace orch::http {
namespace {

constexpr std::size_t max_request_line_bytes = 8000;
// A larger body gets the time for a request once for each of these.
constexpr std::size_t bytes_a_period = std::size_t{16} << 20;
// What fits in one packet gains nothing.
constexpr std::size_t gzip_from_bytes = 1400;
// A request that follows a reply so soon finds the thread still there.
constexpr Duration prompt_request = 1ms;

[[noreturn]] void fail_request_line() {
  fail(Fault::invalid, "a request must start with a line like GET /v1/jobs HTTP/1.1");
}

// Passes the lines of a request's head to the library, within the limits.
class HeadReader {
 public:
  HeadReader(MessageStream& stream, std::size_t limit) : stream_(stream), limit_(limit) {}

  // False after the last.
  bool supply_line() {
    const std::optional<std::string> line =
        stream_.connection().read_line(method_.empty() ? max_request_line_bytes : limit_);
    if (!line) fail(Fault::unavailable, "the peer hung up");
    size_ += line->size() + 2;
    if (size_ > limit_) fail(Fault::too_large, "the headers are larger than the limit of {} bytes", limit_);
    if (method_.empty()) {
      if (!line->empty()) supply_request_line(*line);
      return true;
    }
    if (line->empty()) {
      stream_.supply("\r\n");
      return false;
    }
    const std::string_view text = *line;
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) fail(Fault::invalid, "a header line has no colon");
    stream_.supply_header(text.substr(0, colon), trim(text.substr(colon + 1)));
    return true;
  }

  const std::string& method() const { return method_; }

 private:
  // The library reads a body only for some methods, so each request is a PUT to it. It refuses a second `?`.
  void supply_request_line(std::string_view line) {
    const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
    const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
    method_ = line.substr(0, line.find(' '));
    if (std::ranges::count(line, ' ') != 2 || std::ranges::any_of(line, is_control) || method_.empty() ||
        !std::ranges::all_of(method_, is_capital)) {
      fail_request_line();
    }
    std::string passed = "PUT";
    bool in_query = false;
    for (const char& c : line.substr(method_.size())) {
      passed += c == '?' && std::exchange(in_query, true) ? "%3F" : std::string_view(&c, 1);
    }
    stream_.supply(passed + "\r\n");
  }

  MessageStream& stream_;
  std::size_t limit_;
  std::size_t size_ = 0;
  std::string method_;
};

// As a proxy is sent it: "http://host/path". That leaves the path, and its host outranks the Host header.
std::optional<Url> take_absolute_form(std::string& target) {
  const std::string start = to_lower(target.substr(0, 8));
  if (!start.starts_with("http://") && start != "https://") return std::nullopt;
  Url url = Url::parse(target);
  target = url.target;
  return url;
}

// Unlike a failure to read, it keeps its status.
struct Refusal : Error {
  using Error::Error;
};

// How large one request's body may grow.
class BodyBudget {
 public:
  BodyBudget(Connection& connection, const Limits& limits, const Sender& sender)
      : connection_(connection), limits_(limits), limit_(limits.body_bytes) {
    if (sender.large_bodies != nullptr) held_.emplace(*sender.large_bodies, sender.name);
  }

  // Throws unless this much may be added to the request's body.
  void reserve(const Request& request, std::uint64_t more) {
    const auto is_too_large = [&] { return more > limit_ - request.body.size(); };
    if (is_too_large() && limit_ == limits_.body_bytes && limits_.larger_body) raise_limit(request);
    if (is_too_large())
      fail(Fault::too_large, "the request's body is larger than the limit of {} bytes", limit_);
    if (held_ && limit_ > limits_.body_bytes && !held_->grow_to(request.body.size() + more)) {
      throw Refusal(
          Fault::unavailable,
          fmt::format("one peer may send {} MiB of requests at once; try again when the others are done",
                      limits_.peer_body_bytes >> 20));
    }
  }

 private:
  void raise_limit(const Request& request) {
    try {
      limit_ = std::max(limit_, limits_.larger_body(request));
    } catch (const Error& error) {
      throw Refusal(error.fault(), error.what());
    }
    const std::size_t periods = std::max<std::size_t>(limit_ / bytes_a_period, 1);
    connection_.set_read_deadline(limits_.request * static_cast<std::int64_t>(periods));
  }

  Connection& connection_;
  const Limits& limits_;
  std::size_t limit_;
  std::optional<Quota::Share> held_;
};

// The library's server, without its sockets and threads, and with one route for every request.
class LibraryServer : httplib::Server {
 public:
  // Is given the request's head. It may change it, which changes how the library goes on.
  using OnHead = std::function<void(httplib::Request&)>;
  using Answer = std::function<void(httplib::Request&, httplib::Response&, const httplib::ContentReader&)>;

  LibraryServer() {
    // With none, it would believe that it has been stopped, and end each stream at once.
    svr_sock_ = 0;
    Put("/", [this](const httplib::Request&, httplib::Response& response,
                    const httplib::ContentReader& body) { (*answer_)(*request_, response, body); });
    set_exception_handler([](const httplib::Request&, httplib::Response&, const std::exception_ptr& error) {
      std::rethrow_exception(error);
    });
    // What it adds by itself is untrue of this server.
    set_post_routing_handler([](const httplib::Request&, httplib::Response& response) {
      response.headers.erase("Keep-Alive");
      response.headers.erase("Accept-Ranges");
      if (!may_have_body(response.status)) response.headers.erase("Content-Length");
    });
  }

  // It is costly to make, and keeps nothing between requests.
  static LibraryServer& of_this_thread() {
    thread_local LibraryServer library;
    return library;
  }

  static bool may_have_body(int status) { return status != 101 && status != 204 && status != 304; }

  // Reads one request and writes its reply.
  void run(MessageStream& stream, const OnHead& on_head, const Answer& answer) {
    request_ = nullptr;
    answer_ = &answer;
    StreamAdapter<httplib::Stream> adapter(stream);
    process(*this, adapter, [&](httplib::Request& request) {
      request_ = &request;
      on_head(request);
      request.path = "/";
    });
    // Its own refusal, which gives no cause, is never flushed.
    if (request_ == nullptr) fail_request_line();
    stream.flush();
  }

 private:
  // Later releases take the addresses too.
  template <typename Self>
  static void process(Self& self, httplib::Stream& stream, const OnHead& on_head) {
    bool closed = false;
    if constexpr (requires { self.process_request(stream, false, closed, on_head); }) {
      self.process_request(stream, false, closed, on_head);
    } else {
      self.process_request(stream, "", 0, "", 0, false, closed, on_head);
    }
  }

  httplib::Request* request_ = nullptr;
  const Answer* answer_ = nullptr;
};

Response respond(const Handler& handler, const Request& request) {
  try {
    return handler(request);
  } catch (const Error& error) {
    return text_response(status_of(error.fault()), error.what());
  } catch (const std::exception& error) {
    log::error("http", "{} {} failed: {}", request.method, printable(request.path), error.what());
    return text_response(500, error.what());
  }
}

}  // namespace

// One request and its reply.
class Exchange {
 public:
  Exchange(Connection& connection, const Limits& limits, const Sender& sender, Request request,
           std::function<void()> wake)
      : stream_(connection),
        head_(stream_, limits.header_bytes),
        budget_(connection, limits, sender),
        sender_(sender),
        request_(std::move(request)),
        parking_(std::move(wake)) {}

  // False if the request has been refused. Since it was not read whole, no other can follow it.
  bool run(const Handler& handler) {
    stream_.expect_head([this] { return head_.supply_line(); });
    try {
      LibraryServer::of_this_thread().run(
          stream_, [this](httplib::Request& parsed) { take_head(parsed); },
          [&](httplib::Request& parsed, httplib::Response& reply, const httplib::ContentReader& body) {
            read_body(body);
            if (call(handler)) return prepare_reply(parsed, reply);
            stream_.drop_writes();
          });
      return true;
    } catch (const Error& error) {
      refuse(stream_.connection(), status_for(error), error.what());
      return false;
    }
  }

  bool is_parked() const { return is_parked_; }
  Pause pause() const { return {Pause::Kind::parked, parking_.deadline(), parking_.awaited_fd()}; }

  void resume(const Handler& handler) {
    if (!call(handler)) return;
    stream_.resume_writes();
    // The library writes a reply only to a request.
    stream_.supply("PUT / HTTP/1.1\r\n\r\n");
    LibraryServer::of_this_thread().run(
        stream_, [](httplib::Request&) {},
        [&](httplib::Request& parsed, httplib::Response& reply, const httplib::ContentReader&) {
          prepare_reply(parsed, reply);
        });
  }

  // After a reply that broke off, only closing the connection shows that.
  bool keeps_connection() const { return !is_last_ && !broke_off_ && stream_.write_failure().empty(); }
  const Response& response() const { return response_; }

 private:
  // False if it has parked.
  bool call(const Handler& handler) {
    is_parked_ = !parking_.run([&] { response_ = respond(handler, request_); });
    return !is_parked_;
  }

  void take_head(httplib::Request& parsed) {
    const std::optional<Url> whole = take_absolute_form(parsed.target);
    if (!parsed.target.starts_with('/'))
      fail(Fault::invalid, "a request's target must be a path, which starts with /");
    has_head_ = true;
    request_.method = head_.method();
    request_.target = parsed.target;
    // The library's own path and parameters lose text: `f=a==b` gives `b`, and `%u0041` gives `A`.
    const std::string_view target = request_.target;
    const std::size_t mark = target.find('?');
    request_.path = unescape(target.substr(0, mark));
    if (mark != std::string_view::npos) request_.query = parse_query(target.substr(mark + 1));

    for (const char* added : {"REMOTE_ADDR", "REMOTE_PORT", "LOCAL_ADDR", "LOCAL_PORT"})
      parsed.headers.erase(added);
    request_.headers = stream_.all_headers(parsed.headers);
    if (whole) request_.headers.set("Host", whole->host_header());
    may_chunk_ = parsed.version == "HTTP/1.1";
    is_last_ = !may_chunk_ || request_.headers.lists("Connection", "close");
    for (const auto& [name, value] : sender_.headers) request_.headers.set(name, value);
    // Left to see the rest, it would inflate bodies and parse forms.
    parsed.headers = check_body_headers();
  }

  // Gives the headers by which the library is to read it.
  httplib::Headers check_body_headers() {
    if (const std::string_view encoding = request_.headers.get("Content-Encoding");
        !encoding.empty() && encoding != "identity") {
      fail(Fault::unsupported, "the Content-Encoding {} is not supported: send the body as it is",
           quote(encoding));
    }
    const Framing framing = Framing::of(request_.headers, Framing::Kind::length);
    budget_.reserve(request_, framing.length);
    stream_.expect_body(framing.kind, [this](std::uint64_t size) { budget_.reserve(request_, size); });
    httplib::Headers headers;
    if (framing.kind == Framing::Kind::chunks) {
      headers.emplace("Transfer-Encoding", "chunked");
    } else {
      headers.emplace("Content-Length", std::to_string(framing.length));
    }
    if (request_.headers.lists("Expect", "100-continue")) headers.emplace("Expect", "100-continue");
    return headers;
  }

  void read_body(const httplib::ContentReader& body) {
    stream_.flush();
    body([this](const char* bytes, std::size_t size) {
      stream_.note_content();
      request_.body.append(bytes, size);
      return true;
    });
    stream_.finish_body();
    stream_.connection().set_read_deadline(forever);
  }

  void prepare_reply(httplib::Request& parsed, httplib::Response& reply) {
    Headers& headers = response_.headers;
    headers.erase("Content-Length");
    headers.erase("Transfer-Encoding");
    if (is_last_ && response_.status != 101) headers.set("Connection", "close");
    parsed.method = request_.method;
    reply.status = response_.status;
    for (const auto& [name, value] : headers) reply.headers.emplace(name, value);
    if (!LibraryServer::may_have_body(response_.status)) return;
    // Never for a live stream, whose pieces it would hold back, and never with Brotli, which takes far
    // longer.
    const bool is_worth_gzip =
        response_.stream ? response_.is_bulk && may_chunk_ : response_.body.size() >= gzip_from_bytes;
    if (is_worth_gzip && request_.headers.lists("Accept-Encoding", "gzip") &&
        !headers.has("Content-Encoding"))
      parsed.set_header("Accept-Encoding", "gzip");
    if (response_.stream) return prepare_stream(reply);
    reply.body = std::move(response_.body);
  }

  void prepare_stream(httplib::Response& reply) {
    const std::string type = reply.has_header("Content-Type") ? reply.get_header_value("Content-Type")
                                                              : "application/octet-stream";
    reply.headers.erase("Content-Type");
    const auto provider = [this](std::size_t, httplib::DataSink& sink) { return write_stream(sink); };
    if (may_chunk_) {
      reply.set_chunked_content_provider(type, provider);
    } else {
      reply.set_content_provider(type, provider);
    }
  }

  bool write_stream(httplib::DataSink& sink) {
    stream_.flush();
    if (!stream_.write_failure().empty()) return false;
    try {
      response_.stream([&](std::string_view bytes) {
        // An empty chunk would be the end.
        if (!bytes.empty()) sink.write(bytes.data(), bytes.size());
        stream_.flush();
        return stream_.write_failure().empty();
      });
      sink.done();
    } catch (const std::exception& error) {
      log::debug("http", "a reply broke off: {}", error.what());
      broke_off_ = true;
    }
    return !broke_off_;
  }

  int status_for(const Error& error) const {
    const bool is_refusal = dynamic_cast<const Refusal*>(&error) != nullptr;
    if (error.fault() == Fault::unavailable && !is_refusal) return 408;
    if (error.fault() == Fault::too_large && !has_head_) return 431;
    return status_of(error.fault());
  }

  MessageStream stream_;
  HeadReader head_;
  BodyBudget budget_;
  const Sender& sender_;
  Request request_;
  Response response_;
  Parking parking_;
  bool is_parked_ = false;
  bool has_head_ = false;
  // HTTP/1.0 has no chunks, so there a stream ends with its connection.
  bool may_chunk_ = true;
  bool is_last_ = false;
  bool broke_off_ = false;
};

void refuse(Connection& connection, int status, std::string_view reason) {
  MessageStream stream(connection);
  // The library writes a reply only to a request.
  stream.supply("PUT / HTTP/1.1\r\nConnection: close\r\n\r\n");
  LibraryServer().run(
      stream, [](httplib::Request&) {},
      [&](httplib::Request&, httplib::Response& reply, const httplib::ContentReader&) {
        reply.status = status;
        reply.set_content(std::string(reason), "text/plain; charset=utf-8");
      });
}

void linger(Connection& connection) {
  connection.finish_writing();
  connection.set_read_deadline(1s);
  while (!connection.read_some().empty()) {
  }
}

Conversation::Conversation(std::shared_ptr<Connection> connection, const Handler& handler,
                           const Limits& limits, std::stop_token stop, Sender sender,
                           std::function<void()> wake)
    : connection_(std::move(connection)),
      handler_(handler),
      limits_(limits),
      sender_(std::move(sender)),
      wake_(std::move(wake)),
      blank_{.stop = std::move(stop), .peer = connection_->peer(), .peer_names = connection_->peer_names()} {
  connection_->set_timeouts(forever, limits.stalled_write);
}

Conversation::~Conversation() = default;

Pause Conversation::serve() {
  for (;;) {
    std::unique_ptr<Exchange> exchange = std::move(parked_);
    if (exchange) {
      exchange->resume(handler_);
    } else {
      if (!connection_->has_input(prompt_request))
        return {Pause::Kind::idle, std::chrono::steady_clock::now() + limits_.idle};
      connection_->set_read_deadline(limits_.request);
      if (!connection_->await_input()) return {Pause::Kind::ended};
      exchange = std::make_unique<Exchange>(*connection_, limits_, sender_, blank_, wake_);
      if (!exchange->run(handler_)) {
        linger(*connection_);
        return {Pause::Kind::ended};
      }
    }
    if (exchange->is_parked()) {
      parked_ = std::move(exchange);
      return parked_->pause();
    }
    if (exchange->response().takeover) {
      connection_->set_timeouts(forever, forever);
      exchange->response().takeover(connection_);
      return {Pause::Kind::ended};
    }
    if (!exchange->keeps_connection()) {
      connection_->finish_writing();
      return {Pause::Kind::ended};
    }
  }
}

}  // namespace orch::http
