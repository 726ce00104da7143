// What libFuzzer calls. A program runs the target that it is named after.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "lib/base/file.hpp"
#include "test/fuzz/target.hpp"

namespace {
orch::fuzz::Target chosen;
}

extern "C" int LLVMFuzzerInitialize(int*, char*** arguments) {
  using namespace orch::fuzz;
  const std::string_view program = orch::split(**arguments, '/').back();
  const auto found = std::ranges::find(targets(), program, &Target::name);
  require(found != targets().end(), "this program is named after a target");
  chosen = *found;
  if (const char* folder = std::getenv("ORCH_FUZZ_SEEDS")) {
    int number = 0;
    for (const std::string& example : chosen.examples())
      orch::replace_file(fmt::format("{}/example-{}", folder, ++number), example, 0644, orch::Sync::skip);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen.accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
