#include "lib/base/parking.hpp"

namespace orch {
namespace {

// No std::exception, so that nothing on the way takes it for a failure.
struct Parked {};

thread_local Parking* current_parking = nullptr;

struct ParkingScope {
  Parking* outer;
  ~ParkingScope() { current_parking = outer; }
};

}  // namespace

bool Parking::run(const std::function<void()>& handler) {
  subscriptions_.clear();
  awaited_fd_ = -1;
  const ParkingScope scope{std::exchange(current_parking, this)};
  try {
    handler();
  } catch (const Parked&) {
    return false;
  }
  subscriptions_.clear();
  return true;
}

Parking* Parking::current() { return current_parking; }

void Parking::wake_on(const std::stop_token& stop) {
  subscriptions_.push_back(std::make_shared<std::stop_callback<std::function<void()>>>(stop, wake_));
}

void Parking::park(Instant deadline, std::shared_ptr<void> subscription) {
  deadline_ = deadline;
  subscriptions_.push_back(std::move(subscription));
  throw Parked();
}

void Parking::park_on(int fd, Instant deadline) {
  awaited_fd_ = fd;
  park(deadline, nullptr);
}

}  // namespace orch
