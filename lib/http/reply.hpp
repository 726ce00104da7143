#pragma once

#include "lib/http/connection.hpp"
#include "lib/http/message.hpp"

namespace orch::http {

// What the request has settled about its reply.
struct ReplyTerms {
  bool head_only = false;
  bool may_gzip = false;
  // HTTP/1.0 has none, so there a stream ends with its connection.
  bool may_chunk = true;
  bool is_last = false;
};

// Returns whether the reply went out whole. If not, the connection must be closed to show that.
bool write_reply(Connection& connection, Response& response, const ReplyTerms& terms);

}  // namespace orch::http
