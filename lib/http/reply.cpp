#include "lib/http/reply.hpp"

#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include <zlib.h>

#include "lib/base/error.hpp"
#include "lib/base/log.hpp"

namespace orch::http {
namespace {

// What fits in one packet gains nothing.
constexpr std::size_t gzip_from_bytes = 1400;
// Up to here, a copy costs less than a second write.
constexpr std::size_t joined_up_to_bytes = 16384;

// Clients go by the number, so a rare status may have none.
std::string_view phrase_of(int status) {
  switch (status) {
    case 101: return "Switching Protocols";
    case 200: return "OK";
    case 204: return "No Content";
    case 400: return "Bad Request";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 405: return "Method Not Allowed";
    case 408: return "Request Timeout";
    case 409: return "Conflict";
    case 413: return "Content Too Large";
    case 431: return "Request Header Fields Too Large";
    case 500: return "Internal Server Error";
    case 501: return "Not Implemented";
    case 503: return "Service Unavailable";
    case 507: return "Insufficient Storage";
    default: return "";
  }
}

bool is_worth_gzip(const Response& response) {
  const std::string_view type = response.headers.get("Content-Type");
  return response.body.size() >= gzip_from_bytes &&
         response.body.size() < std::numeric_limits<uInt>::max() / 2 &&
         !response.headers.has("Content-Encoding") &&
         (type.starts_with("text/") || type.starts_with("application/json"));
}

// If zlib has no memory, the body stays as it is.
void gzip(Response& response) {
  constexpr int window_with_gzip_header = 15 + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    return;
  std::string packed(deflateBound(&stream, response.body.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(response.body.data());
  stream.avail_in = static_cast<uInt>(response.body.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) == Z_STREAM_END) {
    packed.resize(stream.total_out);
    response.body = std::move(packed);
    response.headers.add("Content-Encoding", "gzip");
  }
  deflateEnd(&stream);
}

std::string format_head(const Response& response) {
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status, phrase_of(response.status));
  for (const auto& [name, value] : response.headers) head.append(name).append(": ").append(value) += "\r\n";
  return head += "\r\n";
}

bool try_to_write(Connection& connection, std::string before, std::string_view bytes = {},
                  std::string_view after = {}) {
  try {
    if (bytes.size() <= joined_up_to_bytes) {
      connection.write(before.append(bytes).append(after));
    } else {
      for (const std::string_view part : {std::string_view(before), bytes, after}) connection.write(part);
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool write_stream(Connection& connection, const Response& response, bool in_chunks) {
  bool is_heard = true;
  try {
    response.stream([&](std::string_view bytes) {
      // An empty chunk would be the end.
      if (!is_heard || bytes.empty()) return is_heard;
      return is_heard = in_chunks
                            ? try_to_write(connection, fmt::format("{:x}\r\n", bytes.size()), bytes, "\r\n")
                            : try_to_write(connection, "", bytes);
    });
  } catch (const std::exception& error) {
    log::debug("http", "a reply broke off: {}", error.what());
    return false;
  }
  return is_heard && (!in_chunks || try_to_write(connection, "0\r\n\r\n"));
}

}  // namespace

bool write_reply(Connection& connection, Response& response, const ReplyTerms& terms) {
  Headers& headers = response.headers;
  headers.erase("Content-Length");
  headers.erase("Transfer-Encoding");
  if (response.status == 101) return try_to_write(connection, format_head(response));
  if (terms.is_last) headers.set("Connection", "close");
  if (response.status == 204 || response.status == 304)
    return try_to_write(connection, format_head(response));

  if (!headers.has("Content-Type") && (response.stream || !response.body.empty()))
    headers.add("Content-Type", response.stream ? "application/octet-stream" : "text/plain");
  if (response.stream) {
    if (terms.may_chunk) headers.add("Transfer-Encoding", "chunked");
    return try_to_write(connection, format_head(response)) &&
           (terms.head_only || write_stream(connection, response, terms.may_chunk));
  }
  if (terms.may_gzip && is_worth_gzip(response)) gzip(response);
  headers.add("Content-Length", std::to_string(response.body.size()));
  return try_to_write(connection, format_head(response),
                      terms.head_only ? std::string_view() : response.body);
}

}  // namespace orch::http
