#pragma once

#include <cstddef>
#include <span>

namespace orch {

// Starts to bring these into the processor's cache. Misses that are asked for together are waited for once.
template <typename T>
void prefetch(std::span<const T> objects) {
  constexpr std::size_t cache_line = 64;
  const std::span<const std::byte> bytes = std::as_bytes(objects);
  for (std::size_t at = 0; at < bytes.size(); at += cache_line) __builtin_prefetch(&bytes[at]);
}

template <typename T>
void prefetch(const T& object) {
  prefetch(std::span(&object, 1));
}

}  // namespace orch
