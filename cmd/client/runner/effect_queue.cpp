#include "cmd/client/runner/effect_queue.hpp"

#include <exception>

#include "lib/base/log.hpp"
#include "lib/base/memory/exhaustion.hpp"

namespace orch::client {

void EffectQueue::push(Effects effects) {
  const std::lock_guard lock(mutex_);
  if (is_closed_ || effects.empty()) return;
  for (Effect& effect : effects) effects_.push_back(std::move(effect));
  if (!is_draining_) post([this] { drain(true); }, Pool::Pace::quick);
  is_draining_ = true;
}

void EffectQueue::send_and_drain(const Event& event) {
  if (send_and_claim(event)) drain(false);
}

void EffectQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  effects_.clear();
}

void EffectQueue::await_idle() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [this] { return jobs_ == 0; });
}

void EffectQueue::post(std::function<void()> job, Pool::Pace pace) {
  pool_.post(
      [this, job = std::move(job)] {
        try {
          job();
        } catch (const std::exception& error) {
          log::error("client", "an allocation has lost one of its steps: {}",
                     is_exhaustion(error) ? "out of memory or threads" : error.what());
        }
        const std::lock_guard lock(mutex_);
        if (--jobs_ == 0) idle_.notify_all();
      },
      pace);
  ++jobs_;
}

bool EffectQueue::send_and_claim(const Event& event) {
  std::unique_lock lock(mutex_);
  const bool has_claimed = !std::exchange(is_draining_, true);
  lock.unlock();
  send_(event);
  return has_claimed;
}

// A thread that has nothing else to begin does the operation itself, and then what follows from its answer.
// So a short task passes from one thread to another only to wait for its exit.
void EffectQueue::drain(bool may_block) {
  std::unique_lock lock(mutex_);
  while (!effects_.empty()) {
    const Effect effect = std::move(effects_.front());
    effects_.pop_front();
    lock.unlock();
    Operation operation;
    try {
      operation = begin_(effect);
    } catch (const std::exception& error) {
      log::error("client", "an allocation has lost one of its steps: {}",
                 is_exhaustion(error) ? "out of memory or threads" : error.what());
    }
    lock.lock();
    if (!operation.run || is_closed_) continue;
    if (!may_block || !effects_.empty() || operation.pace == Pool::Pace::slow) {
      post(
          [this, run = std::move(operation.run)] {
            if (send_and_claim(run())) drain(true);
          },
          operation.pace);
      continue;
    }
    is_draining_ = false;
    lock.unlock();
    if (!send_and_claim(operation.run())) return;
    lock.lock();
  }
  is_draining_ = false;
}

}  // namespace orch::client
