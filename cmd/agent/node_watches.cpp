#include "cmd/agent/node_watches.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "cmd/agent/auth/caller.hpp"
#include "cmd/server/mesh/view.hpp"
#include "cmd/server/node_service.hpp"
#include "cmd/server/operations/nodes.hpp"
#include "cmd/server/secrets/variables.hpp"
#include "lib/model/mesh/sidecars.hpp"

namespace orch::agent {
namespace {

using rpc::Watched;
using server::Variable;

constexpr Duration longest_watch = 10min;

std::string variable_key(const rpc::Watch& watch) { return Variable{watch.ns, watch.name}.key(); }

// Says of one node's watches whether they still hold in one state. A node's tasks mostly watch the same, so
// nothing is worked out twice.
class WatchChecker {
 public:
  WatchChecker(const State& state, Id node) : state_(state), node_(node) {}

  bool holds(const rpc::Watch& watch) {
    const AllocPtr alloc = state_.alloc(watch.alloc_id);
    if (!alloc || alloc->node_id != node_ || alloc->client_terminal()) return false;
    if (watch.subject == Watched::mesh_view) return view_holds(watch, *alloc);
    // A later index is of another history.
    if (alloc->group().find_task(watch.task) == nullptr || watch.index > state_.index()) return false;
    const Caller& caller = caller_of(*alloc, watch.task);
    switch (watch.subject) {
      case Watched::variable:
        return caller.may_on_variable("read", watch.ns, watch.name) && variable_holds(watch);
      case Watched::service: return caller.may_see_services(watch.ns) && service_holds(watch);
      // A list leaves out what its reader may not see, and its index is that of all.
      case Watched::variables: return state_.changed_at(Variable::collection) <= watch.index;
      case Watched::services:
        return (watch.ns == "*" || caller.may_see_services(watch.ns)) &&
               state_.services_changed_at() <= watch.index;
      case Watched::mesh_view: break;
    }
    return false;
  }

 private:
  struct Version {
    Index newest = 0;
    std::int64_t count = 0;
  };

  const Caller& caller_of(const Allocation& alloc, const std::string& task) {
    std::optional<Caller>& caller = callers_[{&alloc.group(), task}];
    // A task is held to its rights whether ACLs are on or off.
    if (!caller) caller = Caller::resolve(state_, {.task = server::Bearer{alloc.id, task}}, true);
    return *caller;
  }

  bool variable_holds(const rpc::Watch& watch) {
    const auto [known, is_new] = variables_.try_emplace(variable_key(watch));
    if (const auto variable = is_new ? state_.get<Variable>(known->first) : std::nullopt)
      known->second = {variable->modify_index, 1};
    return known->second.count == watch.count && (watch.count == 0 || known->second.newest == watch.index);
  }

  // If no instance is newer than the reading, all were in it; if they are as many, none has gone.
  bool service_holds(const rpc::Watch& watch) {
    if (state_.services_changed_at() <= watch.index) return true;
    if (watch.index < state_.restored_at()) return false;
    const auto [known, is_new] = services_.try_emplace({watch.ns, watch.name});
    if (is_new) known->second = version_of(known->first);
    return known->second.newest <= watch.index && known->second.count == watch.count;
  }

  Version version_of(const State::ServiceKey& service) const {
    Version version;
    const auto offering = state_.services().find(service);
    if (offering == state_.services().end()) return version;
    for (const Id id : offering->second) {
      const AllocPtr alloc = state_.alloc(id);
      version.newest = std::max(version.newest, alloc->modify_index);
      version.count +=
          std::ranges::count(services_offered(*alloc), service.second, &ServiceRegistration::name);
    }
    return version;
  }

  bool view_holds(const rpc::Watch& watch, const Allocation& alloc) {
    const Service* service = find_mesh_service(alloc.group(), watch.name);
    if (service == nullptr) return false;
    std::string& digest = views_[service];
    if (digest.empty()) digest = rpc::digest_of(server::view_of_mesh(state_, *alloc.job, *service));
    return digest == watch.digest;
  }

  const State& state_;
  const Id node_;
  std::map<std::pair<const TaskGroup*, std::string>, std::optional<Caller>> callers_;
  NameMap<Version> variables_;
  std::map<State::ServiceKey, Version> services_;
  std::map<const Service*, std::string> views_;
};

void add_topics(const State& state, const rpc::Watch& watch, std::vector<server::Topic>& topics) {
  switch (watch.subject) {
    case Watched::variable: return topics.push_back(server::topic::of(variable_key(watch)));
    case Watched::variables: return topics.push_back(server::topic::of(Variable::collection));
    case Watched::service: return topics.push_back(server::topic::service(watch.ns, watch.name));
    case Watched::services: return topics.push_back(server::topic::services());
    case Watched::mesh_view: break;
  }
  const AllocPtr alloc = state.alloc(watch.alloc_id);
  if (const Service* service = alloc ? find_mesh_service(alloc->group(), watch.name) : nullptr)
    std::ranges::copy(server::topics_of_view(*alloc->job, *service), std::back_inserter(topics));
}

}  // namespace

rpc::Outdated await_changes(server::Server& server, const rpc::AwaitChanges& request, std::stop_token stop) {
  const Id node = request.node.node_id;
  const std::string secret = server::hash_secret(request.node.secret);
  server::Blocking blocking{.wait = std::clamp<Duration>(request.wait, 0s, longest_watch),
                            .stop = std::move(stop),
                            .may_park = true};
  server.read([&](const State& state) {
    server::authenticate_node(state, node, secret);
    blocking.topics.clear();
    for (const rpc::Watch& watch : request.watches) add_topics(state, watch, blocking.topics);
    return state.index();
  });
  std::ranges::sort(blocking.topics);
  blocking.topics.erase(std::ranges::unique(blocking.topics).begin(), blocking.topics.end());

  rpc::Outdated outdated;
  server.read(
      [&](const State& state) -> Index {
        server::authenticate_node(state, node, secret);
        outdated.positions.clear();
        WatchChecker checker(state, node);
        for (std::int64_t position = 0; position < std::ssize(request.watches); ++position) {
          if (!checker.holds(request.watches[position])) outdated.positions.push_back(position);
        }
        return outdated.positions.empty() ? 0 : 1;
      },
      blocking);
  return outdated;
}

}  // namespace orch::agent
