#include "cmd/server/node_service.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cmd/server/operations/cluster_id.hpp"
#include "cmd/server/operations/nodes.hpp"
#include "lib/base/clock.hpp"
#include "lib/base/digest.hpp"
#include "lib/base/error.hpp"
#include "lib/base/memory/prefetch.hpp"
#include "lib/base/version.hpp"
#include "lib/reflect/record_json.hpp"
#include "lib/reflect/run_packing.hpp"

namespace orch::server {
namespace {

constexpr Duration longest_poll = 10min;

rpc::Lease lease_from(Server& server, const std::vector<rpc::Credential>& nodes) {
  rpc::Lease lease{.ttl = server.heartbeats().ttl(), .server_version = std::string(version)};
  for (const rpc::Credential& node : nodes) {
    if (server.heartbeats().is_ineligible(node.node_id)) lease.ineligible.push_back(node.node_id);
  }
  return lease;
}

struct NodeNews {
  Id node_id;
  std::vector<AllocPtr> changed;
  std::optional<std::vector<Id>> all;
};

NodeNews news_of(const NodeEntry& entry, Index since) {
  NodeNews news{entry.node->id};
  for (std::size_t position = 0; position < entry.allocs.size(); ++position) {
    if (entry.assignment_indexes[position] > since) news.changed.push_back(entry.allocs[position]);
  }
  if (entry.collected_at > since) {
    news.all.emplace();
    for (const AllocPtr& alloc : entry.allocs) news.all->push_back(alloc->id);
  }
  return news;
}

rpc::Assignments to_assignments(std::vector<NodeNews> all_news, Index index) {
  rpc::Assignments reply{index};
  const std::array of_no_use_to_nodes = {offset_of(&Allocation::metrics), offset_of(&Allocation::scores)};
  std::map<std::uint64_t, const Job*> jobs;
  reply.nodes.reserve(all_news.size());
  for (NodeNews& news : all_news) {
    rpc::NodeAssignments& node =
        reply.nodes.emplace_back(rpc::NodeAssignments{.node_id = news.node_id, .all = std::move(news.all)});
    node.changed.reserve(news.changed.size());
    for (const AllocPtr& alloc : news.changed) prefetch(*alloc);
    for (const AllocPtr& alloc : news.changed) {
      jobs.emplace(alloc->job_revision, alloc->job.get());
      node.changed.push_back({alloc->id, alloc->terminal(), pack_without(*alloc, of_no_use_to_nodes)});
    }
  }
  for (const auto& [revision, job] : jobs)
    reply.jobs.push_back({revision, json_of(without_sweep_inputs(*job))});
  return reply;
}

}  // namespace

std::string hash_secret(Id secret) { return digest("sha256", pack(secret)); }

rpc::Lease answer(Server& server, rpc::Register request) {
  std::vector<rpc::Credential> nodes;
  for (rpc::Enrolment& enrolment : request.nodes) {
    if (!enrolment.node.id || !enrolment.secret)
      fail(Fault::invalid, "a node needs an ID and a secret in order to register");
    normalize(enrolment.node);
    nodes.push_back({enrolment.node.id, enrolment.secret});
  }
  server.write(ensure_cluster_id, Urgency::fleet);
  Id cluster;
  const auto enrol = [&](Turn& turn) {
    cluster = check_cluster_id(turn, request);
    for (rpc::Enrolment& enrolment : request.nodes)
      register_node(turn, std::move(enrolment.node), hash_secret(enrolment.secret));
  };
  server.write(enrol, Urgency::fleet);
  rpc::Lease lease = answer(server, rpc::Heartbeat{nodes});
  lease.cluster = cluster;
  return lease;
}

rpc::Lease answer(Server& server, const rpc::Heartbeat& request) {
  std::vector<rpc::Credential> returning;
  for (const rpc::Credential& node : request.nodes) {
    if (!server.heartbeats().renew(node.node_id, hash_secret(node.secret), steady_clock()))
      returning.push_back(node);
  }
  rpc::Lease lease = lease_from(server, request.nodes);
  if (returning.empty()) return lease;
  const auto take_back = [&](Turn& turn) {
    for (const rpc::Credential& node : returning) {
      if (!turn.state.node(node.node_id)) {
        lease.unknown.push_back(node.node_id);
        continue;
      }
      authenticate_node(turn.state, node.node_id, hash_secret(node.secret));
      mark_heard_from(turn, node.node_id);
    }
  };
  server.write(take_back, Urgency::fleet);
  return lease;
}

rpc::Assignments answer(Server& server, const rpc::AwaitAssignments& request, std::stop_token stop) {
  Blocking blocking{.after = request.since,
                    .wait = std::clamp<Duration>(request.wait, 0s, longest_poll),
                    .stop = std::move(stop),
                    .may_park = true,
                    .urgency = Urgency::fleet};
  Strings hashes;
  for (const rpc::Credential& node : request.nodes) {
    blocking.topics.push_back(topic::assignments(node.node_id));
    hashes.push_back(hash_secret(node.secret));
  }
  std::vector<NodeNews> news;
  Index index = 0;
  server.read(
      [&](const State& state) {
        if (request.cluster && !is_own_cluster(state, request.cluster))
          fail(Fault::not_found, "this server is of another cluster");
        news.clear();
        index = state.index();
        // A server that was restored from a snapshot can hold what its clients have forgotten.
        const Index since = request.since > index || request.since < state.restored_at() ? 0 : request.since;
        for (std::size_t position = 0; position < hashes.size(); ++position) {
          const NodeEntry& entry =
              authenticate_node(state, request.nodes[position].node_id, hashes[position]);
          if (entry.assigned_at > since) news.push_back(news_of(entry, since));
        }
        return news.empty() ? 0 : request.since + 1;
      },
      blocking);
  return to_assignments(std::move(news), index);
}

rpc::Stored answer(Server& server, rpc::Report request) {
  // Many small turns, so that a flood of reports does not hold up other requests.
  constexpr std::size_t reports_a_turn = 500;
  Strings hashes;
  for (const rpc::NodeReports& reports : request.nodes) hashes.push_back(hash_secret(reports.node.secret));
  rpc::Stored stored;
  std::vector<Id> ids;
  for (std::size_t next = 0; next < hashes.size();) {
    const auto record_some = [&](Turn& turn) {
      for (std::size_t done = 0; next < hashes.size() && done < reports_a_turn; ++next) {
        auto& [node, reports] = request.nodes[next];
        authenticate_node(turn.state, node.node_id, hashes[next]);
        mark_heard_from(turn, node.node_id);
        ids.clear();
        for (const AllocReport& report : reports) ids.push_back(report.id);
        turn.state.prefetch_allocs(ids);
        for (AllocReport& report : reports) record_report(turn, node.node_id, std::move(report));
        done += reports.size();
      }
    };
    stored.index = server.write(record_some, Urgency::bulk);
  }
  return stored;
}

}  // namespace orch::server
