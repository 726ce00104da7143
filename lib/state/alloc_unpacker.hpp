#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "lib/model/alloc/allocation.hpp"
#include "lib/reflect/run_packing.hpp"

namespace orch {

// Allocations that were placed together are stored side by side, and shared their grant and metrics. Sharing
// those again halves their memory, and the time to load them.
class AllocUnpacker {
 public:
  AllocUnpacker();
  std::shared_ptr<Allocation> unpack(std::string_view bytes);

 private:
  std::array<RepeatedField, 2> fields_;
  Box<Grant> grant_;
  Box<PlacementMetrics> metrics_;
};

}  // namespace orch
