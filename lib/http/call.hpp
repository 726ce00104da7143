#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "lib/http/connection.hpp"
#include "lib/http/message.hpp"
#include "lib/http/message_stream.hpp"

namespace orch::http {

// The client's adapter to cpp-httplib: it sends one request on a connection, and reads the reply.
class Call {
 public:
  explicit Call(Connection& connection) : stream_(connection) {}

  // Gives the reply's status and headers. `target_prefix` goes before the request's target, and `defaults`
  // stand in for headers that it lacks.
  Response start(const Request& request, const std::string& target_prefix, const Headers& defaults);
  // The two halves of `start`, each on a Call of its own.
  void send(const Request& request, const Headers& defaults);
  Response receive(const Request& request);
  // The body's next bytes; none at the end. The view lasts until the next read.
  std::string_view read_some();
  // Whether the connection stands at the start of the next reply.
  bool finished() const { return has_ended_ && kind_ != Framing::Kind::until_close; }

 private:
  bool supply_head_line();
  std::string next_head_line();
  void resume_body();
  void read_piece();

  MessageStream stream_;
  std::string status_line_;
  std::size_t head_bytes_ = 0;

  Framing::Kind kind_ = Framing::Kind::length;
  // Of the body, or of the present chunk.
  std::uint64_t left_ = 0;
  bool has_ended_ = false;
  std::string piece_;
  std::exception_ptr failure_;
};

}  // namespace orch::http
