#include "lib/base/memory/address_space.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>

namespace orch {
namespace {

constexpr rlim_t largest_reserve = rlim_t{256} << 20;
constexpr int default_mmap_max = 65536;

rlim_t address_limit() {
  rlimit space{};
  return getrlimit(RLIMIT_AS, &space) == 0 ? space.rlim_cur : RLIM_INFINITY;
}

}  // namespace

void limit_arenas() {
  if (address_limit() != RLIM_INFINITY) mallopt(M_ARENA_MAX, 1);
}

void reserve_heap() {
  const rlim_t limit = address_limit();
  if (limit == RLIM_INFINITY) return;
  mallopt(M_TRIM_THRESHOLD, -1);
  // A block with a mapping of its own would be given back when it is freed.
  mallopt(M_MMAP_MAX, 0);
  void* volatile reserve = std::malloc(std::min(limit / 4, largest_reserve));
  std::free(reserve);
  mallopt(M_MMAP_MAX, default_mmap_max);
}

}  // namespace orch
