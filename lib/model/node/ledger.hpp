#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "lib/model/alloc/allocation.hpp"
#include "lib/model/node/capacity.hpp"

namespace orch {

// What is held of one instance of a device.
struct DeviceUse {
  // Grants of the whole. There are two while one takes over from the other.
  int owners = 0;
  std::int64_t shared_mb = 0;

  // A grant's memory is 0 if it is of the whole.
  void add(std::int64_t memory_mb, int step = 1) {
    if (memory_mb == 0) owners += step;
    shared_mb += step * memory_mb;
  }
  bool is_free() const { return owners == 0 && shared_mb == 0; }
};

// All that is held on one node. It counts holders, so a release never frees what another still holds.
class Ledger {
 public:
  void hold(const Grant& grant) { count(grant, 1); }
  void release(const Grant& grant) { count(grant, -1); }

  // Of each counted resource.
  const Capacity& held() const { return held_; }
  std::int64_t holders() const { return holders_; }
  bool holds_core(std::uint16_t core) const { return cores_.contains(core); }
  std::int64_t ports_held() const { return std::ssize(ports_); }
  bool holds_port(std::string_view host_ip, std::uint16_t port) const;
  DeviceUse device_use(std::string_view id) const;

 private:
  void count(const Grant& grant, int step);

  Capacity held_{};
  std::int64_t holders_ = 0;
  std::map<std::uint16_t, int> cores_;
  std::map<std::pair<std::uint16_t, std::string>, int> ports_;
  NameMap<DeviceUse> devices_;
};

}  // namespace orch
