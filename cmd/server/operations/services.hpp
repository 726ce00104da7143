#pragma once

#include <string_view>

#include "lib/model/alloc/allocation.hpp"

// The rules of the built-in registry, whose entries are what live allocations report.
namespace orch::server {

// Whether callers should be sent to this instance.
bool gets_traffic(const ServiceRegistration& service);
// "starting", "passing", "warning" or "critical".
std::string_view health_of(const ServiceRegistration& service);

// Gives a promoted canary's entries their regular tags before its node does. The old version's nodes might be
// quicker to withdraw theirs, and a proxy would then find no instance with those tags.
void retag_if_promoted(const Allocation& alloc, AllocReport& report);

}  // namespace orch::server
