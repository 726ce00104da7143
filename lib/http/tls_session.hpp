#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "lib/base/text.hpp"
#include "lib/http/tls.hpp"

struct ssl_st;

namespace orch::http {

// What one attempt on a non-blocking socket came to.
struct IoResult {
  std::size_t bytes = 0;
  // If not zero, nothing was done: poll for these events and try again.
  short await = 0;
};

// TLS on one non-blocking socket. No call waits, and calls from two threads take turns.
class TlsSession {
 public:
  TlsSession(const TlsContext& context, int socket, const std::string& host);

  void ask_for(std::string_view protocol);
  bool is_server() const;
  IoResult handshake();
  IoResult read(std::span<char> into);
  IoResult write(std::string_view bytes);
  void finish_writing();
  bool has_input();
  // Takes in what the socket has of TLS's own, and tells whether more is there.
  bool has_data();
  Strings peer_names();

 private:
  IoResult outcome(int result, std::size_t bytes, bool is_handshake = false);

  int socket_;
  bool has_shared_key_ = false;
  std::string remedy_;
  std::mutex mutex_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace orch::http
