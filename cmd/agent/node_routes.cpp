#include <set>
#include <utility>

#include "cmd/agent/listing.hpp"
#include "cmd/agent/router.hpp"
#include "cmd/server/drain.hpp"
#include "cmd/server/namespaces.hpp"
#include "cmd/server/nodes.hpp"
#include "lib/api/alloc_views.hpp"
#include "lib/api/views.hpp"

namespace orch::agent {
namespace {

namespace topic = server::topic;

http::Response reply_nodes(Call& call, std::string_view pool) {
  const IdRange range = prefix_range(call);
  std::vector<NodePtr> nodes;
  call.read({topic::of(RecordKind::node)}, [&](const State& state) {
    nodes.clear();
    or_not_found(server::find_node_pool(state, pool), "node pool");
    const std::map<Id, NodeEntry>& all = state.cluster().nodes;
    for (auto next = all.lower_bound(range.first); next != all.end() && next->first <= range.last; ++next) {
      if (pool == "all" || next->second.node->node_pool == pool) nodes.push_back(next->second.node);
    }
    return state.changed_at(RecordKind::node);
  });
  const bool with_resources = call.flag("resources");
  const bool with_os = call.flag("os");
  return call.reply_list(
      nodes.size(), [&](std::size_t item) { return nodes[item]->id.str(); },
      [&](JsonWriter& out, std::size_t item) {
        const Node& node = *nodes[item];
        api::NodeStub stub = api::stub_of(node);
        if (with_resources) {
          stub.resources = node.resources;
          stub.reserved = node.reserved;
        }
        if (with_os)
          stub.attributes["os.name"] =
              node.attributes.contains("os.name") ? node.attributes.at("os.name") : "";
        write_json(out, stub);
      });
}

http::Response list_nodes(Call& call) { return reply_nodes(call, "all"); }
http::Response list_pool_nodes(Call& call) { return reply_nodes(call, call.args.front()); }

Value older_resources(std::int64_t mhz, std::int64_t memory_mb, std::int64_t disk_mb) {
  return Value::Object{{"CPU", mhz},        {"Cores", 0}, {"MemoryMB", memory_mb}, {"MemoryMaxMB", 0},
                       {"DiskMB", disk_mb}, {"IOPS", 0},  {"Networks", Value()},   {"Devices", Value()}};
}

// With the totals also in the older form, which the command of Nomad 1.6 reads without checking.
http::Response reply_node(const Call& call, const Node& node) {
  const NodeResources& all = node.resources;
  const ReservedResources& kept = node.reserved;
  JsonWriter out = call.writer();
  out.begin_object();
  write_json_members(out, node);
  out.key("Resources").value(older_resources(all.cpu.mhz, all.memory.mb, all.disk.mb));
  out.key("Reserved").value(older_resources(kept.cpu.mhz, kept.memory.mb, kept.disk.mb));
  out.end_object();
  return http::json_response(out.take());
}

http::Response get_node(Call& call) {
  NodePtr node;
  call.read({topic::of(call.id())}, [&](const State& state) {
    node = state.node(call.id());
    return node ? node->modify_index : state.changed_at(RecordKind::node);
  });
  return reply_node(call, *or_not_found(node, "node"));
}

http::Response list_allocs(Call& call) {
  std::vector<AllocPtr> allocs;
  call.read({topic::of(call.id())}, [&](const State& state) {
    const NodeEntry& entry = server::require_node(state, call.id());
    allocs = entry.allocs;
    return entry.allocs_changed_at;
  });
  std::erase_if(allocs, [&](const AllocPtr& alloc) { return !call.may("read-job", alloc->job->ns); });
  return reply_by_creation(call, std::move(allocs), api::view_of);
}

http::Response reply_update(const Call& call, const Strings& eval_ids = {}) {
  return call.reply(Value::Object{{"EvalIDs", eval_ids},
                                  {"EvalCreateIndex", eval_ids.empty() ? 0 : call.index},
                                  {"NodeModifyIndex", call.index},
                                  {"Index", call.index}});
}

struct EligibilityRequest {
  std::string node_id;
  std::optional<Eligibility> eligibility;
  static const Table& table() {
    static const Table table("request", {{&EligibilityRequest::node_id, "NodeID"},
                                         {&EligibilityRequest::eligibility, "Eligibility"}});
    return table;
  }
};

http::Response set_eligibility(Call& call) {
  auto request = call.body.as<EligibilityRequest>();
  call.settle_name(request.node_id);
  if (!request.eligibility)
    fail(Fault::invalid, R"(the request needs an Eligibility: "eligible" or "ineligible")");
  const Eligibility eligibility = *request.eligibility;
  call.write([&](server::Turn& turn) { server::set_eligibility(turn, call.id(), eligibility); });
  return reply_update(call);
}

struct DrainBody : server::DrainRequest {
  std::string node_id;
  static const Table& table() {
    static const Table table("request", {{&DrainBody::node_id, "NodeID"},
                                         {&DrainBody::spec, "DrainSpec"},
                                         {&DrainBody::mark_eligible, "MarkEligible"},
                                         {&DrainBody::meta, "Meta"}});
    return table;
  }
};

http::Response set_drain(Call& call) {
  auto request = call.body.as<DrainBody>();
  call.settle_name(request.node_id);
  call.write([&](server::Turn& turn) { server::set_drain(turn, call.id(), request); });
  return reply_update(call);
}

http::Response evaluate_node(Call& call) {
  Strings eval_ids;
  call.write([&](server::Turn& turn) {
    std::set<JobKey> keys;
    for (const AllocPtr& alloc : server::require_node(turn.state, call.id()).allocs)
      keys.insert(alloc->job->key());
    for (const auto& [key, entry] : turn.cluster().jobs) {
      if (!entry.job || entry.job->is_parent() || !(keys.contains(key) || entry.job->type == "system"))
        continue;
      eval_ids.push_back(turn.evaluate(*entry.job, Trigger::node_update)->id.str());
    }
  });
  return reply_update(call, eval_ids);
}

http::Response purge_node(Call& call) {
  call.write([&](server::Turn& turn) {
    turn.state.erase_node(server::require_node(turn.state, call.id()).node->id);
  });
  return reply_update(call);
}

}  // namespace

Routes node_routes() {
  constexpr Need read{Scope::node, "read"};
  constexpr Need write{Scope::node, "write"};
  return {
      {"GET", "/v1/nodes", read, list_nodes},
      {"GET", "/v1/node/pool/{name}/nodes", read, list_pool_nodes},
      {"GET", "/v1/node/{id}", read, get_node},
      {"GET", "/v1/node/{id}/allocations", read, list_allocs},
      {"PUT", "/v1/node/{id}/drain", write, set_drain},
      {"PUT", "/v1/node/{id}/eligibility", write, set_eligibility},
      {"PUT", "/v1/node/{id}/evaluate", write, evaluate_node},
      {"PUT", "/v1/node/{id}/purge", write, purge_node},
  };
}

}  // namespace orch::agent
