#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "cmd/agent/route.hpp"
#include "lib/base/error.hpp"

// What the lists of allocations, evaluations and deployments have in common.
namespace orch::agent {

// The IDs that ?prefix selects; all of them without it.
IdRange prefix_range(const Call& call);
std::string creation_token(Index create_index, Id id);

// The records of one of the state's tables that ?prefix selects and `keep` wants.
template <typename Slots, typename Keep>
auto select_by_prefix(const Call& call, const Slots& slots, Keep keep) {
  std::vector<decltype(Slots::mapped_type::record)> selected;
  const IdRange range = prefix_range(call);
  for (auto next = slots.lower_bound(range.first); next != slots.end() && next->first <= range.last; ++next) {
    if (keep(*next->second.record)) selected.push_back(next->second.record);
  }
  return selected;
}

// Oldest first. `shape` gives what to show of a record.
template <typename T, typename Shape>
http::Response reply_by_creation(const Call& call, std::vector<std::shared_ptr<const T>> records,
                                 Shape shape) {
  std::sort(records.begin(), records.end(), [](const auto& left, const auto& right) {
    return std::tie(left->create_index, left->id) < std::tie(right->create_index, right->id);
  });
  return call.reply_list(
      records.size(),
      [&](std::size_t item) { return creation_token(records[item]->create_index, records[item]->id); },
      [&](JsonWriter& out, std::size_t item) { write_json(out, shape(*records[item])); });
}

// As stubs, with ?resources and ?task_states applied.
http::Response reply_allocs(const Call& call, std::vector<AllocPtr> allocs);
http::Response reply_evals(const Call& call, std::vector<EvalPtr> evals);

// An entry of the service registry.
void write_service(JsonWriter& out, const Allocation& alloc, const ServiceRegistration& service,
                   std::string_view datacenter);

// Throws the 404 that Nomad's clients look for, such as "alloc not found".
template <typename Pointer>
Pointer or_not_found(Pointer record, std::string_view kind) {
  if (!record) fail(Fault::not_found, "{} not found", kind);
  return record;
}

}  // namespace orch::agent
