#pragma once

#include <cstddef>
#include <mutex>
#include <span>

namespace orch {

// Blocks of one size, for a record of which there may be millions. What one thread frees, another can use,
// whereas malloc keeps it for the thread that made it. The pool never shrinks.
class BlockPool {
 public:
  explicit constexpr BlockPool(std::size_t block_size) : block_size_(block_size) {}

  void* take();
  void give_back(void* block);

 private:
  const std::size_t block_size_;
  std::mutex mutex_;
  // Each starts with the address of the next.
  void* first_free_ = nullptr;
  std::span<std::byte> unused_;
};

// For std::allocate_shared, which takes one object at a time.
template <typename T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <typename Other>
  explicit PoolAllocator(const PoolAllocator<Other>&) {}

  T* allocate(std::size_t) { return static_cast<T*>(pool.take()); }
  void deallocate(T* block, std::size_t) { pool.give_back(block); }
  bool operator==(const PoolAllocator&) const = default;

  static inline constinit BlockPool pool{sizeof(T)};
};

}  // namespace orch
