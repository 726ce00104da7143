#include "lib/http/call.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include <httplib.h>

#include "lib/base/error.hpp"

namespace orch::http {
namespace {

constexpr std::size_t max_head_bytes = std::size_t{256} << 10;
constexpr std::size_t piece_bytes = 65536;
// "HTTP/1.1 200". The phrase after it goes no further: a long one would overflow the library's std::regex.
constexpr std::size_t status_bytes = 12;

// The library's client, without its sockets.
class LibraryClient : httplib::ClientImpl {
 public:
  LibraryClient() : ClientImpl("") {
    set_url_encode(false);
    set_decompress(false);
  }

  httplib::Error run(MessageStream& stream, httplib::Request& request, httplib::Response& response) {
    StreamAdapter<httplib::Stream> adapter(stream);
    httplib::Error error = httplib::Error::Success;
    process_request(adapter, request, response, false, error);
    return error;
  }
};

[[noreturn]] void fail_not_http(std::string_view line) {
  fail(Fault::unavailable, "the answer is not HTTP: {}", quote(line.substr(0, 40)));
}

void add_headers(httplib::Request& to, const Request& request, const Headers& defaults) {
  for (const auto& [name, value] : request.headers) to.headers.emplace(name, value);
  for (const auto& [name, value] : defaults) {
    if (!request.headers.has(name)) to.headers.emplace(name, value);
  }
  to.headers.erase("Content-Length");
  to.headers.erase("Transfer-Encoding");
  if (!to.has_header("User-Agent")) to.set_header("User-Agent", "orch");
}

// Through a provider, which spares a copy of the body.
void add_body(httplib::Request& to, const Request& request) {
  if (request.body_file >= 0) {
    const off_t size = lseek(request.body_file, 0, SEEK_END);
    if (size < 0) fail_errno("read the file to send");
    to.content_length_ = static_cast<std::size_t>(size);
    to.content_provider_ = [&request](std::size_t offset, std::size_t left, httplib::DataSink& sink) {
      std::string buffer(std::min(left, piece_bytes), '\0');
      const ssize_t count =
          pread(request.body_file, buffer.data(), buffer.size(), static_cast<off_t>(offset));
      if (count < 0) fail_errno("read the file to send");
      if (count == 0) fail(Fault::unavailable, "the file to send has shrunk");
      return sink.write(buffer.data(), static_cast<std::size_t>(count));
    };
  } else if (!request.body.empty()) {
    to.content_length_ = request.body.size();
    to.content_provider_ = [&request](std::size_t offset, std::size_t left, httplib::DataSink& sink) {
      return sink.write(request.body.data() + offset, left);
    };
  }
}

httplib::Request library_request(const Request& request, const std::string& target_prefix,
                                 const Headers& defaults) {
  httplib::Request sent;
  sent.method = request.method;
  sent.path = target_prefix + (request.target.empty() ? "/" : request.target);
  add_headers(sent, request, defaults);
  add_body(sent, request);
  // The body is left for read_some. Without a receiver, some releases would ask for it compressed.
  sent.response_handler = [](const httplib::Response&) { return false; };
  sent.content_receiver = [](const char*, std::size_t, std::uint64_t, std::uint64_t) { return false; };
  return sent;
}

bool has_body(std::string_view method, int status) {
  const bool opens_tunnel = status == 101 || (method == "CONNECT" && status / 100 == 2);
  return method != "HEAD" && !opens_tunnel && status != 204 && status != 304;
}

// RFC 9112 has a client put up with these. What follows such a reply on its connection is not to be trusted.
void settle_framing(Headers& headers) {
  if (headers.has("Transfer-Encoding") && headers.has("Content-Length")) {
    headers.erase("Content-Length");
    return headers.set("Connection", "close");
  }
  std::set<std::string> lengths;
  for (const auto& [name, value] : headers) {
    if (!equal_ignoring_case(name, "Content-Length")) continue;
    for (const std::string_view length : split(value, ',')) lengths.emplace(trim(length));
  }
  if (lengths.size() == 1) headers.set("Content-Length", *lengths.begin());
}

bool is_interim(std::string_view status_line) {
  const std::string_view status = status_line.substr(status_bytes - 3, 3);
  return status.starts_with('1') && status != "101";
}

}  // namespace

std::string Call::next_head_line() {
  std::optional<std::string> line = stream_.connection().read_line(max_head_bytes - head_bytes_);
  if (!line) fail(Fault::unavailable, "the connection ended in the middle of the headers");
  head_bytes_ += line->size();
  return std::move(*line);
}

bool Call::supply_head_line() {
  if (head_bytes_ == 0) {
    // A server may refuse a request and hang up before reading all of it, so its answer comes first.
    if (!stream_.write_failure().empty() && !stream_.connection().has_input())
      throw Error(Fault::unavailable, stream_.write_failure());
    if (!stream_.connection().await_input()) fail(Fault::unavailable, "it closed the connection");
  }
  const std::string line = next_head_line();
  if (status_line_.empty()) {
    if (!line.starts_with("HTTP/1.") || line.size() < status_bytes) fail_not_http(line);
    if (is_interim(line)) {
      // The library knows only 100, and only without headers.
      while (!next_head_line().empty()) continue;
    } else {
      status_line_ = line.substr(0, 40);
      stream_.supply(line.substr(0, status_bytes) + "\r\n");
    }
    return true;
  }
  const std::string_view text = line;
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos)
    stream_.supply_header(trim(text.substr(0, colon)), trim(text.substr(colon + 1)));
  if (line.empty()) stream_.supply("\r\n");
  return !line.empty();
}

void Call::send(const Request& request, const Headers& defaults) {
  httplib::Request sent = library_request(request, "", defaults);
  httplib::Response unread;
  // The library sends a request only to read a reply.
  stream_.supply("HTTP/1.1 204\r\n\r\n");
  LibraryClient().run(stream_, sent, unread);
  stream_.flush();
}

Response Call::receive(const Request& request) {
  stream_.drop_writes();
  return start(request, "", {});
}

Response Call::start(const Request& request, const std::string& target_prefix, const Headers& defaults) {
  httplib::Request sent = library_request(request, target_prefix, defaults);
  httplib::Response received;
  stream_.expect_head([this] { return supply_head_line(); });
  const httplib::Error error = LibraryClient().run(stream_, sent, received);
  if (error == httplib::Error::Read || received.status < 100) fail_not_http(status_line_);
  stream_.drop_writes();

  Response head{.status = received.status, .headers = stream_.all_headers(received.headers)};
  if (received.version == "HTTP/1.0") head.headers.set("Connection", "close");
  settle_framing(head.headers);
  const Framing framing = has_body(request.method, head.status)
                              ? Framing::of(head.headers, Framing::Kind::until_close)
                              : Framing{};
  kind_ = framing.kind;
  left_ = framing.length;
  has_ended_ = kind_ == Framing::Kind::length && left_ == 0;
  stream_.expect_body(kind_);
  return head;
}

// The library pushes a whole body to a callback, while our callers pull. Rather than spend a thread on each
// reply, we stop it after each piece, and start it again on a head that describes the rest.
void Call::resume_body() {
  if (kind_ == Framing::Kind::chunks && left_ == 0) stream_.skip_chunk_end();
  stream_.supply("HTTP/1.1 200\r\n");
  if (kind_ == Framing::Kind::length) stream_.supply(fmt::format("Content-Length: {}\r\n", left_));
  if (kind_ == Framing::Kind::chunks) stream_.supply("Transfer-Encoding: chunked\r\n");
  stream_.supply("\r\n");
  if (kind_ == Framing::Kind::chunks && left_ > 0) stream_.supply(fmt::format("{:x}\r\n", left_));
}

void Call::read_piece() {
  resume_body();
  httplib::Request unsent;
  unsent.content_receiver = [this](const char* bytes, std::size_t size, std::uint64_t offset,
                                   std::uint64_t total) {
    stream_.note_content();
    piece_.append(bytes, size);
    if (kind_ != Framing::Kind::until_close) {
      left_ = total - offset - size;
      if (left_ == 0) return kind_ == Framing::Kind::length;
    }
    return piece_.size() < piece_bytes && stream_.connection().has_input();
  };
  httplib::Response response;
  if (LibraryClient().run(stream_, unsent, response) == httplib::Error::Canceled) return;
  stream_.finish_body();
  has_ended_ = true;
}

std::string_view Call::read_some() {
  piece_.clear();
  try {
    if (!has_ended_ && !failure_) read_piece();
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  // What came before a failure is still given.
  if (piece_.empty() && failure_) std::rethrow_exception(failure_);
  return piece_;
}

}  // namespace orch::http
