#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "cmd/agent/auth/caller.hpp"
#include "cmd/agent/http/router.hpp"
#include "cmd/agent/routes/volumes/csi_views.hpp"
#include "cmd/agent/routes/volumes/host.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "cmd/server/secrets/variables.hpp"
#include "lib/base/error.hpp"
#include "lib/base/unicode.hpp"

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

// Where `text`, which is in lower case, first comes in the name.
std::optional<std::size_t> find_in_any_case(std::string_view name, std::string_view text) {
  const std::size_t position = unicode::lower(name).find(text);
  return position == std::string::npos ? std::nullopt : std::optional(position);
}

// `name` is what a fuzzy search looks at, and `scope` leads to the thing.
struct SearchItem {
  std::string id;
  std::string name;
  Strings scope;
  const Job* job = nullptr;
};

// Is shown each thing that the caller may see, until it returns false. Those with a prefix come in order of
// ID.
using Visit = std::function<bool(const SearchItem&)>;

// Where a walk through a large table goes on.
struct WalkCursor {
  Id id;
  JobKey job;
  std::string document;
  // Jobs whose allocations are too many for one slice. They are sought by ID once all jobs are seen.
  std::set<JobKey> large_jobs;
  bool has_seen_jobs = false;
};

// One slice of a walk through one context. A function that takes it returns whether there is more.
struct Walk {
  const Call& call;
  const State& state;
  std::string ns;
  std::string_view prefix;
  // In a fuzzy search: what is sought, in lower case.
  std::string_view text;
  const Visit& visit;
  WalkCursor& cursor;

  bool includes(std::string_view other, std::string_view capability = "read-job") const {
    return (ns == "*" || ns == other) && call.may(capability, other);
  }

  // `describe` gives nothing for a record that is to be passed over.
  template <typename Map>
  bool by_id(const Map& table,
             std::optional<SearchItem> (*describe)(const Walk&, const typename Map::mapped_type&)) const {
    const std::optional<IdRange> range =
        prefix.empty() ? IdRange{{}, {~0ULL, ~0ULL}} : IdRange::of_prefix(prefix);
    if (!range) return false;
    cursor.id = std::max(cursor.id, range->first);
    return server::scan_slice(table, cursor.id, [&](Id id, const auto& entry) {
      if (id > range->last) return false;
      const std::optional<SearchItem> item = describe(*this, entry);
      return !item || visit(*item);
    });
  }
};

bool walk_jobs(const Walk& walk) {
  const bool everywhere = walk.ns == "*";
  if (!everywhere) walk.cursor.job = std::max(walk.cursor.job, JobKey{walk.ns, std::string(walk.prefix)});
  return server::scan_slice(
      walk.state.cluster().jobs, walk.cursor.job, [&](const JobKey& key, const JobEntry& entry) {
        if (!everywhere && (key.ns != walk.ns || !key.id.starts_with(walk.prefix))) return false;
        if (!entry.job || !key.id.starts_with(walk.prefix) || !walk.includes(key.ns, "list-jobs,read-job"))
          return true;
        const Job* readable = walk.includes(key.ns) ? entry.job.get() : nullptr;
        return walk.visit({key.id, entry.job->name, {key.ns, key.id}, readable});
      });
}

SearchItem item_of(const Allocation& alloc) {
  return {alloc.id.str(), alloc.name(), {alloc.job->ns, alloc.id.str()}};
}

std::optional<SearchItem> alloc_item(const Walk& walk, const State::AllocSlot& slot) {
  return walk.includes(slot.record->job->ns) ? std::optional(item_of(*slot.record)) : std::nullopt;
}

std::optional<SearchItem> alloc_of_large_job(const Walk& walk, const State::AllocSlot& slot) {
  const Allocation& alloc = *slot.record;
  const bool matches = walk.cursor.large_jobs.contains(alloc.job->key()) &&
                       find_in_any_case(alloc.job->id + "." + alloc.group().name, walk.text);
  return matches ? std::optional(item_of(alloc)) : std::nullopt;
}

// A name is JOB.GROUP[INDEX], so unless the text could reach into the index, whole groups match or do not.
bool walk_allocs(const Walk& walk) {
  if (walk.text.find_first_not_of("0123456789") == std::string_view::npos ||
      walk.text.find_first_of("[]") != std::string_view::npos)
    return walk.by_id(walk.state.allocs(), alloc_item);
  if (walk.cursor.has_seen_jobs) return walk.by_id(walk.state.allocs(), alloc_of_large_job);
  const auto visit_job = [&](const JobKey& key, const JobEntry& entry) {
    for (const GroupCount& count : entry.counts) {
      if (!find_in_any_case(key.id + "." + count.group, walk.text) || !walk.includes(key.ns)) continue;
      if (entry.allocs.size() > server::entries_a_slice) {
        walk.cursor.large_jobs.insert(key);
        break;
      }
      for (const AllocPtr& alloc : entry.allocs) {
        const bool is_counted =
            alloc->job->create_index == count.job_create_index && alloc->group().name == count.group;
        if (is_counted && !walk.visit(item_of(*alloc))) return false;
      }
    }
    return true;
  };
  walk.cursor.has_seen_jobs = !server::scan_slice(walk.state.cluster().jobs, walk.cursor.job, visit_job);
  return !walk.cursor.has_seen_jobs || !walk.cursor.large_jobs.empty();
}

template <typename T>
std::optional<SearchItem> nameless_item(const Walk& walk, const State::Slot<T>& slot) {
  if (!walk.includes(slot.record->ns)) return std::nullopt;
  return SearchItem{slot.record->id.str()};
}

std::optional<SearchItem> node_item(const Walk&, const NodeEntry& entry) {
  return SearchItem{entry.node->id.str(), entry.node->name, {entry.node->id.str()}};
}

template <typename T>
bool walk_names(const Walk& walk, const std::vector<T>& records,
                bool (Caller::*may_see)(std::string_view) const) {
  for (const T& record : records) {
    if (!record.name.starts_with(walk.prefix) || !(*walk.call.caller.*may_see)(record.name)) continue;
    if (!walk.visit({record.name, record.name})) break;
  }
  return false;
}

bool walk_variables(const Walk& walk) {
  const std::string start = walk.ns == "*" ? "" : fmt::format("{}/{}", walk.ns, walk.prefix);
  walk.cursor.document = std::max(walk.cursor.document, start);
  const auto visit = [&](const std::string& key, const State::Slot<Document>& slot) {
    if (!key.starts_with(start)) return false;
    const auto variable = unpack<server::Variable>(slot.record->packed);
    const bool is_listed = variable.path.starts_with(walk.prefix) &&
                           walk.call.caller->may_on_variable("list", variable.ns, variable.path);
    return !is_listed || walk.visit({variable.path, variable.path, {variable.ns, variable.path}});
  };
  return server::scan_slice(walk.state.collection(server::Variable::collection), walk.cursor.document, visit);
}

template <typename Volume>
bool walk_volumes(const Walk& walk, std::string_view capability) {
  const auto visit = [&](const std::string& key, const Volume& volume) {
    // A CSI volume's key starts with its namespace.
    const std::string id = key.substr(key.find('/') + 1);
    return !id.starts_with(walk.prefix) || !walk.includes(volume.ns, capability) ||
           walk.visit({id, volume.name, {volume.ns, id}});
  };
  return server::scan_slice(walk.state.cluster().all<Volume>(), walk.cursor.document, visit);
}

bool walk_plugins(const Walk& walk) {
  for (const auto& [id, nodes] : walk.state.cluster().volumes.plugins()) {
    if (id.starts_with(walk.prefix) && !walk.visit({id, id})) break;
  }
  return false;
}

struct Context {
  std::string_view name;
  // The caller needs one of these capabilities somewhere in the area, and each thing is checked again.
  Area area;
  std::string_view capability;
  bool (*walk)(const Walk&);
  bool has_names = true;
};

constexpr Context contexts[] = {
    {"jobs", Area::ns, "list-jobs,read-job", walk_jobs},
    {"allocs", Area::ns, "read-job", walk_allocs},
    {"evals", Area::ns, "read-job",
     [](const Walk& walk) { return walk.by_id(walk.state.evals(), nameless_item<Evaluation>); }, false},
    {"deployment", Area::ns, "read-job",
     [](const Walk& walk) { return walk.by_id(walk.state.deployments(), nameless_item<Deployment>); }, false},
    {"nodes", Area::node, "read",
     [](const Walk& walk) { return walk.by_id(walk.state.cluster().nodes, node_item); }},
    {"node_pools", Area::node_pool, "read",
     [](const Walk& walk) {
       return walk_names(walk, server::all_node_pools(walk.state), &Caller::may_see_pool);
     }},
    {"namespaces", Area::ns, "list-jobs,read-job",
     [](const Walk& walk) {
       return walk_names(walk, server::all_namespaces(walk.state), &Caller::may_see_namespace);
     }},
    {"vars", Area::variables, "list", walk_variables},
    {"plugins", Area::plugin, "list", walk_plugins},
    {"volumes", Area::ns, lists_csi_volumes,
     [](const Walk& walk) { return walk_volumes<CsiVolume>(walk, lists_csi_volumes); }},
    {"host_volumes", Area::ns, reads_host_volumes,
     [](const Walk& walk) { return walk_volumes<DynamicHostVolume>(walk, reads_host_volumes); }},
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

// `start_over` forgets what has been visited.
void walk_context(Call& call, const Context& context, std::string_view prefix, std::string_view text,
                  const std::function<void()>& start_over, const Visit& visit) {
  WalkCursor cursor;
  const auto begin = [&](const State& state) {
    cursor = {};
    start_over();
    return state.index();
  };
  call.read({}, begin, [&](const State& state) {
    return context.walk({call, state, call.ns(), prefix, text, visit, cursor});
  });
}

http::Response run_search(Call& call, const Query& query,
                          const std::function<void(const Context&, Findings&)>& search) {
  Findings findings;
  for (const Context& context : contexts_for(call, query.context)) search(context, findings);
  return call.reply(Object{{"Matches", findings.matches},
                           {"Truncations", findings.truncations},
                           {"Index", call.index},
                           {"KnownLeader", true},
                           {"LastContact", 0}});
}

Strings ids_with_prefix(Call& call, const Context& context, std::string_view prefix, Findings& findings) {
  Strings ids;
  const auto visit = [&](const SearchItem& item) {
    ids.push_back(item.id);
    return ids.size() <= prefix_limit;
  };
  walk_context(call, context, prefix, "", [&] { ids.clear(); }, visit);
  findings.truncations.set(context.name, ids.size() > prefix_limit);
  ids.resize(std::min(ids.size(), prefix_limit));
  return ids;
}

http::Response search_by_prefix(Call& call) {
  const auto query = call.body.as<Query>();
  return run_search(call, query, [&](const Context& context, Findings& findings) {
    const Strings ids = ids_with_prefix(call, context, query.prefix, findings);
    findings.matches.set(context.name, ids.empty() ? Value() : Value(ids));
  });
}

// The matches of one context, by the kind of thing, and within that the earliest and shortest first.
class FuzzyMatches {
 public:
  explicit FuzzyMatches(std::string_view text) : text_(unicode::lower(text)) {}

  template <typename Scope = std::initializer_list<std::string_view>>
  void offer(std::string_view kind, const std::string& name, const Scope& scope) {
    const std::optional<std::size_t> position = find_in_any_case(name, text_);
    if (!position || ++count_ > fuzzy_limit) return;
    Value match = Object{{"ID", name}};
    if (scope.size() > 0) match.set("Scope", Strings(scope.begin(), scope.end()));
    ranked_.emplace(std::tuple(kind, *position, name.size(), name), std::move(match));
  }

  void offer_parts(const Job& job) {
    for (const TaskGroup& group : job.groups) {
      offer("groups", group.name, {job.ns, job.id});
      for (const Service& service : group.services)
        offer("services", service.name, {job.ns, job.id, group.name});
      for (const Task& task : group.tasks) offer_parts(job, group, task);
    }
  }

  bool is_truncated() const { return count_ > fuzzy_limit; }

  void add_to(Value& matches) const {
    for (const auto& [rank, match] : ranked_)
      matches.edit_object()[std::string(std::get<0>(rank))].edit_list().push_back(match);
  }

 private:
  void offer_parts(const Job& job, const TaskGroup& group, const Task& task) {
    offer("tasks", task.name, {job.ns, job.id, group.name});
    const std::initializer_list<std::string_view> scope = {job.ns, job.id, group.name, task.name};
    for (const Service& service : task.services) offer("services", service.name, scope);
    for (const auto& [kind, key] :
         {std::pair("images", "image"), std::pair("commands", "command"), std::pair("classes", "class")}) {
      if (task.config[key].is(Value::Kind::text)) offer(kind, task.config[key].text(), scope);
    }
  }

  std::string text_;
  std::size_t count_ = 0;
  std::multimap<std::tuple<std::string_view, std::size_t, std::size_t, std::string>, Value> ranked_;
};

http::Response search_fuzzily(Call& call) {
  const auto query = call.body.as<Query>();
  return run_search(call, query, [&](const Context& context, Findings& findings) {
    if (query.text.size() < 2) fail(Fault::invalid, "a fuzzy search's Text must have at least 2 characters");
    if (!context.has_names) {
      Value::List listed;
      for (const std::string& id : ids_with_prefix(call, context, query.text, findings))
        listed.emplace_back(Object{{"ID", id}});
      findings.matches.set(context.name, listed);
      return;
    }
    FuzzyMatches found(query.text);
    const auto visit = [&](const SearchItem& item) {
      found.offer(context.name, item.name, item.scope);
      if (item.job != nullptr) found.offer_parts(*item.job);
      return !found.is_truncated();
    };
    walk_context(
        call, context, "", unicode::lower(query.text), [&] { found = FuzzyMatches(query.text); }, visit);
    found.add_to(findings.matches);
    findings.truncations.set(context.name, found.is_truncated());
  });
}

}  // namespace

Routes search_routes() {
  return {
      {"PUT", "/v1/search", {Scope::own_check}, search_by_prefix, trait::status | trait::unaudited},
      {"PUT", "/v1/search/fuzzy", {Scope::own_check}, search_fuzzily, trait::unaudited},
  };
}

}  // namespace orch::agent
