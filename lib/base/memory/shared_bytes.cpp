#include "lib/base/memory/shared_bytes.hpp"

#include <cstring>
#include <new>
#include <stdexcept>

namespace orch {

SharedBytes::SharedBytes(std::string_view bytes) {
  if (bytes.empty()) return;
  if (bytes.size() > UINT32_MAX) throw std::length_error("a record is larger than 4 GiB");
  head_ = new (operator new(sizeof(Head) + bytes.size())) Head{1, static_cast<std::uint32_t>(bytes.size())};
  std::memcpy(reinterpret_cast<char*>(head_ + 1), bytes.data(), bytes.size());
}

void SharedBytes::let_go() {
  if (--head_->holders == 0) operator delete(head_);
}

}  // namespace orch
