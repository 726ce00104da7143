#include "lib/base/memory/block_pool.hpp"

#include <array>
#include <memory>
#include <thread>
#include <vector>

#include "test/support/catch.hpp"

namespace orch {
namespace {

TEST_CASE("a pool's blocks stay apart while two threads take and free them") {
  using Block = std::array<int, 100>;
  const auto count_overwritten = [](int thread, int& overwritten) {
    std::vector<std::shared_ptr<Block>> blocks(5000);
    for (int round = 0; round < 4; ++round) {
      for (int place = 0; place < std::ssize(blocks); ++place) {
        blocks[place] = std::allocate_shared<Block>(PoolAllocator<Block>());
        blocks[place]->fill(2 * place + thread);
      }
      for (int place = 0; place < std::ssize(blocks); ++place) {
        const int mark = 2 * place + thread;
        overwritten += blocks[place]->front() != mark || blocks[place]->back() != mark ? 1 : 0;
      }
    }
  };
  std::array<int, 2> overwritten{};
  std::jthread other(count_overwritten, 1, std::ref(overwritten[1]));
  count_overwritten(0, overwritten[0]);
  other.join();
  CHECK(overwritten == std::array{0, 0});
}

}  // namespace
}  // namespace orch
