#include <utility>

#include "cmd/agent/caller.hpp"
#include "cmd/agent/listing.hpp"
#include "cmd/agent/router.hpp"
#include "cmd/server/namespaces.hpp"

// Namespaces and node pools.
namespace orch::agent {
namespace {

template <typename T>
bool may_see(const Call& call, std::string_view name) {
  return std::same_as<T, Namespace> ? call.caller->may_see_namespace(name) : call.caller->may_see_pool(name);
}

template <typename T, std::vector<T> (*all)(const State&)>
http::Response list(Call& call) {
  std::vector<T> records;
  call.read({server::topic::of(T::collection)}, [&](const State& state) {
    records = all(state);
    return state.changed_at(T::collection);
  });
  std::erase_if(records, [&](const T& record) {
    return !record.name.starts_with(call.text("prefix")) || !may_see<T>(call, record.name);
  });
  return call.reply_list(
      records.size(), [&](std::size_t item) { return records[item].name; },
      [&](JsonWriter& out, std::size_t item) { write_json(out, records[item]); });
}

template <typename T, std::optional<T> (*find)(const State&, std::string_view)>
http::Response get(Call& call) {
  std::optional<T> record;
  call.read({server::topic::of(T::collection)}, [&](const State& state) {
    if (!may_see<T>(call, call.args.front()))
      deny(fmt::format("no policy lets you read that {}", T::table().name()));
    record = find(state, call.args.front());
    return record ? record->modify_index : state.changed_at(T::collection);
  });
  return call.reply(*or_not_found(record, T::table().name()));
}

void require_on_pool(const Call& call, std::string_view pool) {
  const std::string_view capability = call.route.need.capability;
  if (!call.caller->permissions.allows(server::Area::node_pool, pool, capability))
    deny(fmt::format("this needs the capability {} on the node_pool {}", capability, quote(pool)));
}

template <typename T, void (*apply)(server::Turn&, T)>
http::Response put(Call& call) {
  T record = call.body.as<T>();
  call.settle_name(record.name);
  if constexpr (std::same_as<T, NodePool>) require_on_pool(call, record.name);
  call.write([&](server::Turn& turn) { apply(turn, std::move(record)); });
  return {};
}

http::Response delete_namespace(Call& call) {
  call.write([&](server::Turn& turn) { server::delete_namespace(turn, call.args.front()); });
  return {};
}

http::Response delete_pool(Call& call) {
  require_on_pool(call, call.args.front());
  call.write([&](server::Turn& turn) { server::delete_node_pool(turn, call.args.front()); });
  return {};
}

}  // namespace

Routes namespace_routes() {
  constexpr Need manage{Scope::management};
  return {
      {"GET", "/v1/namespaces", {Scope::own_check}, list<Namespace, server::all_namespaces>},
      {"GET", "/v1/namespace/{name}", {Scope::own_check}, get<Namespace, server::find_namespace>},
      {"PUT", "/v1/namespace", manage, put<Namespace, server::apply_namespace>},
      {"PUT", "/v1/namespace/{name}", manage, put<Namespace, server::apply_namespace>},
      {"DELETE", "/v1/namespace/{name}", manage, delete_namespace},
      {"GET", "/v1/node/pools", {Scope::own_check}, list<NodePool, server::all_node_pools>},
      {"GET", "/v1/node/pool/{name}", {Scope::own_check}, get<NodePool, server::find_node_pool>},
      {"PUT", "/v1/node/pools", {Scope::own_check, "write"}, put<NodePool, server::apply_node_pool>},
      {"PUT", "/v1/node/pool/{name}", {Scope::own_check, "write"}, put<NodePool, server::apply_node_pool>},
      {"DELETE", "/v1/node/pool/{name}", {Scope::own_check, "delete"}, delete_pool},
  };
}

}  // namespace orch::agent
