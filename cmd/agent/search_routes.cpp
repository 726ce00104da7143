#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "cmd/agent/caller.hpp"
#include "cmd/agent/router.hpp"
#include "cmd/server/namespaces.hpp"
#include "cmd/server/variables.hpp"
#include "lib/base/error.hpp"

// Search by the start of an ID, and by any part of a name.
namespace orch::agent {
namespace {

using Object = Value::Object;
using server::Area;

constexpr std::size_t prefix_limit = 20;
constexpr std::size_t fuzzy_limit = 100;

struct Query {
  std::string prefix;
  std::string text;
  std::string context;
  static const Table& table() {
    static const Table table(
        "search", {{&Query::prefix, "Prefix"}, {&Query::text, "Text"}, {&Query::context, "Context"}});
    return table;
  }
};

// `name` is what a fuzzy search looks at, and `scope` leads to the thing.
struct Item {
  std::string id;
  std::string name;
  Strings scope;
  const Job* job = nullptr;
};

// Is shown each thing that the caller may see, in order of ID, until it returns false.
using Visit = std::function<bool(const Item&)>;

struct Walk {
  const Call& call;
  const State& state;
  std::string ns;
  std::string_view prefix;
  Visit visit;

  bool includes(std::string_view other, std::string_view capability = "read-job") const {
    return (ns == "*" || ns == other) && call.may(capability, other);
  }

  // `describe` gives nothing for a record that is to be passed over.
  template <typename Map>
  void by_id(const Map& table,
             std::optional<Item> (*describe)(const Walk&, const typename Map::mapped_type&)) const {
    const std::optional<IdRange> range =
        prefix.empty() ? IdRange{{}, {~0ULL, ~0ULL}} : IdRange::of_prefix(prefix);
    if (!range) return;
    for (auto next = table.lower_bound(range->first); next != table.end() && next->first <= range->last;
         ++next) {
      const std::optional<Item> item = describe(*this, next->second);
      if (item && !visit(*item)) return;
    }
  }
};

void walk_jobs(const Walk& walk) {
  const std::map<JobKey, JobEntry>& jobs = walk.state.cluster().jobs;
  const bool everywhere = walk.ns == "*";
  for (auto next = everywhere ? jobs.begin() : jobs.lower_bound({walk.ns, std::string(walk.prefix)});
       next != jobs.end(); ++next) {
    const auto& [key, entry] = *next;
    if (!everywhere && (key.ns != walk.ns || !key.id.starts_with(walk.prefix))) return;
    if (!entry.job || !key.id.starts_with(walk.prefix) || !walk.includes(key.ns, "list-jobs,read-job"))
      continue;
    const Job* readable = walk.includes(key.ns) ? entry.job.get() : nullptr;
    if (!walk.visit({key.id, entry.job->name, {key.ns, key.id}, readable})) return;
  }
}

std::optional<Item> alloc_item(const Walk& walk, const State::AllocSlot& slot) {
  const Allocation& alloc = *slot.record;
  if (!walk.includes(alloc.job->ns)) return std::nullopt;
  return Item{alloc.id.str(), alloc.name(), {alloc.job->ns, alloc.id.str()}};
}

template <typename T>
std::optional<Item> nameless_item(const Walk& walk, const State::Slot<T>& slot) {
  if (!walk.includes(slot.record->ns)) return std::nullopt;
  return Item{slot.record->id.str()};
}

std::optional<Item> node_item(const Walk&, const NodeEntry& entry) {
  return Item{entry.node->id.str(), entry.node->name, {entry.node->id.str()}};
}

template <typename T>
void walk_names(const Walk& walk, const std::vector<T>& records,
                bool (Caller::*may_see)(std::string_view) const) {
  for (const T& record : records) {
    if (!record.name.starts_with(walk.prefix) || !(*walk.call.caller.*may_see)(record.name)) continue;
    if (!walk.visit({record.name, record.name})) return;
  }
}

void walk_variables(const Walk& walk) {
  const std::string start = walk.ns == "*" ? "" : fmt::format("{}/{}", walk.ns, walk.prefix);
  for (const server::Variable& variable : walk.state.list<server::Variable>(start)) {
    if (!variable.path.starts_with(walk.prefix) ||
        !walk.call.caller->may_on_variable("list", variable.ns, variable.path))
      continue;
    if (!walk.visit({variable.path, variable.path, {variable.ns, variable.path}})) return;
  }
}

struct Context {
  std::string_view name;
  // The caller needs one of these capabilities somewhere in the area, and each thing is checked again.
  Area area;
  std::string_view capability;
  void (*walk)(const Walk&);
  bool has_names = true;
};

constexpr Context contexts[] = {
    {"jobs", Area::ns, "list-jobs,read-job", walk_jobs},
    {"allocs", Area::ns, "read-job", [](const Walk& walk) { walk.by_id(walk.state.allocs(), alloc_item); }},
    {"evals", Area::ns, "read-job",
     [](const Walk& walk) { walk.by_id(walk.state.evals(), nameless_item<Evaluation>); }, false},
    {"deployment", Area::ns, "read-job",
     [](const Walk& walk) { walk.by_id(walk.state.deployments(), nameless_item<Deployment>); }, false},
    {"nodes", Area::node, "read",
     [](const Walk& walk) { walk.by_id(walk.state.cluster().nodes, node_item); }},
    {"node_pools", Area::node_pool, "read",
     [](const Walk& walk) { walk_names(walk, server::all_node_pools(walk.state), &Caller::may_see_pool); }},
    {"namespaces", Area::ns, "list-jobs,read-job",
     [](const Walk& walk) {
       walk_names(walk, server::all_namespaces(walk.state), &Caller::may_see_namespace);
     }},
    {"vars", Area::variables, "list", walk_variables},
};

// Those that were asked for and that the caller may look into.
std::vector<Context> contexts_for(const Call& call, const std::string& asked) {
  const bool wants_all = asked.empty() || asked == "all";
  Strings known = {"all"};
  std::vector<Context> open;
  for (const Context& context : contexts) {
    known.emplace_back(context.name);
    if ((wants_all || asked == context.name) &&
        call.caller->permissions.allows_somewhere(context.area, context.capability))
      open.push_back(context);
  }
  if (!wants_all && std::ranges::count(known, asked) == 0)
    fail(Fault::invalid, "orch cannot search the context {}; use one of {}", quote(asked), join(known, ", "));
  if (open.empty()) deny("no policy lets you list what this would search");
  return open;
}

struct Findings {
  Value matches = Object();
  Value truncations = Object();
};

using Search = std::function<void(const State&, const Context&, Findings&)>;

http::Response run_search(Call& call, const Query& query, const Search& search) {
  const std::vector<Context> chosen = contexts_for(call, query.context);
  Findings findings;
  call.read({}, [&](const State& state) {
    findings = {};
    for (const Context& context : chosen) search(state, context, findings);
    return state.index();
  });
  return call.reply(Object{{"Matches", findings.matches},
                           {"Truncations", findings.truncations},
                           {"Index", call.index},
                           {"KnownLeader", true},
                           {"LastContact", 0}});
}

Strings ids_with_prefix(const Call& call, const State& state, const Context& context, std::string_view prefix,
                        Findings& findings) {
  Strings ids;
  context.walk({call, state, call.ns(), prefix, [&](const Item& item) {
                  ids.push_back(item.id);
                  return ids.size() <= prefix_limit;
                }});
  findings.truncations.set(context.name, ids.size() > prefix_limit);
  ids.resize(std::min(ids.size(), prefix_limit));
  return ids;
}

http::Response search_by_prefix(Call& call) {
  const auto query = call.body.as<Query>();
  return run_search(call, query, [&](const State& state, const Context& context, Findings& findings) {
    const Strings ids = ids_with_prefix(call, state, context, query.prefix, findings);
    findings.matches.set(context.name, ids.empty() ? Value() : Value(ids));
  });
}

// The matches of one context, by the kind of thing, and within that the earliest and shortest first.
class FuzzyMatches {
 public:
  explicit FuzzyMatches(std::string_view text) : text_(to_lower(text)) {}

  void offer(std::string_view kind, const std::string& name, const Strings& scope) {
    const std::size_t position = to_lower(name).find(text_);
    if (position == std::string::npos || ++count_ > fuzzy_limit) return;
    Value match = Object{{"ID", name}};
    if (!scope.empty()) match.set("Scope", scope);
    ranked_.emplace(std::tuple(kind, position, name.size(), name), std::move(match));
  }

  void offer_parts(const Job& job) {
    for (const TaskGroup& group : job.groups) {
      offer("groups", group.name, {job.ns, job.id});
      for (const Service& service : group.services)
        offer("services", service.name, {job.ns, job.id, group.name});
      for (const Task& task : group.tasks) offer_parts(task, {job.ns, job.id, group.name});
    }
  }

  bool is_truncated() const { return count_ > fuzzy_limit; }

  void add_to(Value& matches) const {
    for (const auto& [rank, match] : ranked_)
      matches.edit_object()[std::string(std::get<0>(rank))].edit_list().push_back(match);
  }

 private:
  void offer_parts(const Task& task, Strings scope) {
    offer("tasks", task.name, scope);
    scope.push_back(task.name);
    for (const Service& service : task.services) offer("services", service.name, scope);
    for (const auto& [kind, key] :
         {std::pair("images", "image"), std::pair("commands", "command"), std::pair("classes", "class")}) {
      if (task.config[key].is(Value::Kind::text)) offer(kind, task.config[key].text(), scope);
    }
  }

  const std::string text_;
  std::size_t count_ = 0;
  std::multimap<std::tuple<std::string_view, std::size_t, std::size_t, std::string>, Value> ranked_;
};

http::Response search_fuzzily(Call& call) {
  const auto query = call.body.as<Query>();
  return run_search(call, query, [&](const State& state, const Context& context, Findings& findings) {
    if (query.text.size() < 2) fail(Fault::invalid, "a fuzzy search's Text must have at least 2 characters");
    if (!context.has_names) {
      Value::List listed;
      for (const std::string& id : ids_with_prefix(call, state, context, query.text, findings))
        listed.emplace_back(Object{{"ID", id}});
      findings.matches.set(context.name, listed);
      return;
    }
    FuzzyMatches found(query.text);
    context.walk({call, state, call.ns(), "", [&](const Item& item) {
                    found.offer(context.name, item.name, item.scope);
                    if (item.job != nullptr) found.offer_parts(*item.job);
                    return !found.is_truncated();
                  }});
    found.add_to(findings.matches);
    findings.truncations.set(context.name, found.is_truncated());
  });
}

}  // namespace

Routes search_routes() {
  return {
      {"PUT", "/v1/search", {Scope::own_check}, search_by_prefix},
      {"PUT", "/v1/search/fuzzy", {Scope::own_check}, search_fuzzily},
  };
}

}  // namespace orch::agent
