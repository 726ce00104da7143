#include "cmd/server/operations/services.hpp"

#include <utility>

namespace orch::server {

bool gets_traffic(const ServiceRegistration& service) {
  const bool is_critical = service.failing && !service.only_warns;
  return !service.starting && !(service.written_for_consul && is_critical);
}

std::string_view health_of(const ServiceRegistration& service) {
  if (service.starting) return "starting";
  if (!service.failing) return "passing";
  return service.only_warns ? "warning" : "critical";
}

void retag_if_promoted(const Allocation& alloc, AllocReport& report) {
  if (alloc.is_canary()) return;
  for (ServiceRegistration& service : report.services) {
    if (!service.promoted_tags.empty()) service.tags = std::exchange(service.promoted_tags, {});
  }
}

}  // namespace orch::server
