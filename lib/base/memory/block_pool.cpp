#include "lib/base/memory/block_pool.hpp"

#include <new>
#include <utility>

namespace orch {
namespace {

// A sanitizer sees a use after free only in what comes from malloc.
#ifdef ORCH_SANITIZED
constexpr bool pools_blocks = false;
#else
constexpr bool pools_blocks = true;
#endif

constexpr std::size_t chunk_size = 1 << 20;

}  // namespace

void* BlockPool::take() {
  if (!pools_blocks) return operator new(block_size_);
  const std::lock_guard lock(mutex_);
  if (first_free_ != nullptr) return std::exchange(first_free_, *static_cast<void**>(first_free_));
  if (unused_.size() < block_size_) unused_ = {static_cast<std::byte*>(operator new(chunk_size)), chunk_size};
  return std::exchange(unused_, unused_.subspan(block_size_)).data();
}

void BlockPool::give_back(void* block) {
  if (!pools_blocks) return operator delete(block);
  const std::lock_guard lock(mutex_);
  *static_cast<void**>(block) = std::exchange(first_free_, block);
}

}  // namespace orch
