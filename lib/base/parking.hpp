#pragma once

#include <any>
#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

namespace orch {

// Lets a request that has nothing to say yet give up its thread. Its handler is left by an exception, and is
// called again from the start when the request is woken, so only one that changes nothing may park.
class Parking {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  // Any thread may call `wake`, until this is dropped or run again.
  explicit Parking(std::function<void()> wake) : wake_(std::move(wake)) {}

  // Calls the handler. False if it has parked.
  bool run(const std::function<void()>& handler);
  Instant deadline() const { return deadline_; }

  // That of the handler which this thread is in, or null.
  static Parking* current();
  // When the handler was first called.
  Instant since() const { return since_; }
  const std::function<void()>& waker() const { return wake_; }
  void wake_on(const std::stop_token& stop);
  // `subscription` is whatever will call the waker. It is kept while the request is parked.
  [[noreturn]] void park(Instant deadline, std::shared_ptr<void> subscription);
  // Until the descriptor has input. It must be open for as long, and so belongs in `memory`.
  [[noreturn]] void park_on(int fd, Instant deadline);
  // Negative if there is none.
  int awaited_fd() const { return awaited_fd_; }

  // What the handler keeps for its next call.
  std::any memory;

 private:
  std::function<void()> wake_;
  Instant since_ = std::chrono::steady_clock::now();
  Instant deadline_;
  int awaited_fd_ = -1;
  std::vector<std::shared_ptr<void>> subscriptions_;
};

}  // namespace orch
