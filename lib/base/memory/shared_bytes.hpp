#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>

namespace orch {

// Bytes that never change, and that copies share. It is a pointer wide and adds eight bytes to them, where a
// shared_ptr to a string takes ten times that.
class SharedBytes {
 public:
  SharedBytes() = default;
  explicit SharedBytes(std::string_view bytes);
  SharedBytes(const SharedBytes& other) : head_(other.head_) {
    if (head_ != nullptr) ++head_->holders;
  }
  SharedBytes(SharedBytes&& other) noexcept : head_(std::exchange(other.head_, nullptr)) {}
  SharedBytes& operator=(SharedBytes other) noexcept {
    std::swap(head_, other.head_);
    return *this;
  }
  ~SharedBytes() {
    if (head_ != nullptr) let_go();
  }

  explicit operator bool() const { return head_ != nullptr; }
  std::string_view bytes() const {
    return head_ == nullptr ? "" : std::string_view(reinterpret_cast<const char*>(head_ + 1), head_->size);
  }
  bool operator==(const SharedBytes& other) const { return head_ == other.head_ || bytes() == other.bytes(); }

 private:
  // The bytes follow it.
  struct Head {
    std::atomic<std::uint32_t> holders;
    std::uint32_t size;
  };

  void let_go();

  Head* head_ = nullptr;
};

}  // namespace orch
