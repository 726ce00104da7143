#include "cmd/server/operations/services.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "cmd/agent/http/listing.hpp"
#include "cmd/agent/http/router.hpp"
#include "cmd/server/operations/jobs.hpp"
#include "lib/base/digest.hpp"

// The built-in service registry, which is no more than what live allocations report.
namespace orch::agent {
namespace {

struct Entry {
  AllocPtr alloc;
  ServiceRegistration service;
  std::string datacenter;
};

using Entries = std::vector<Entry>;

// An empty name stands for all of the allocation's services.
void add_entries(const State& state, const AllocPtr& alloc, std::string_view name, Entries& entries) {
  const NodePtr node = state.node(alloc->node_id);
  for (ServiceRegistration& service : services_offered(*alloc)) {
    if (name.empty() || service.name == name)
      entries.push_back({alloc, std::move(service), node ? node->datacenter : ""});
  }
}

Entries read_entries(Call& call, server::Topic topic,
                     const std::function<void(const State&, Entries&)>& collect) {
  Entries entries;
  const auto changed_at = [](const State& state) { return state.services_changed_at(); };
  call.read({topic}, changed_at, [&](const State& state) {
    entries.clear();
    collect(state, entries);
    return false;
  });
  std::sort(entries.begin(), entries.end(),
            [](const Entry& left, const Entry& right) { return left.service.id < right.service.id; });
  return entries;
}

http::Response reply_entries(const Call& call, const Entries& entries) {
  return Page(call).reply(
      entries.size(), [&](std::size_t item) { return entries[item].service.id; },
      [&](JsonWriter& out, std::size_t item) {
        write_service(out, *entries[item].alloc, entries[item].service, entries[item].datacenter);
      });
}

// ?choose=COUNT|KEY, by rendezvous hashing: one key keeps its entries as others come and go.
void choose(Entries& entries, const std::string& choice) {
  const std::vector<std::string_view> parts = split(choice, '|');
  const std::optional<std::int64_t> count = parse_integer(parts.front());
  if (parts.size() < 2 || !count || *count < 0)
    fail(Fault::invalid, "the parameter choose must be COUNT|KEY, not {}", quote(choice));
  std::multimap<std::string, Entry> ranked;
  for (Entry& entry : entries)
    ranked.emplace(digest("sha1", entry.service.id + choice.substr(parts.front().size())), std::move(entry));
  entries.clear();
  for (auto& [rank, entry] : ranked) {
    if (std::ssize(entries) < *count) entries.push_back(std::move(entry));
  }
}

http::Response list_services(Call& call) {
  const ListSource source{{server::topic::services()},
                          [](const State& state) { return state.services_changed_at(); }};
  const auto services_of = [](const State& state) -> auto& { return state.services(); };
  const auto visit = [&](const State& state, const State::ServiceKey& key, const std::set<Id>& allocs,
                         Entries& found) {
    if (!call.lists(key.first)) return true;
    for (Id id : allocs) add_entries(state, state.alloc(id), key.second, found);
    return true;
  };
  const Entries entries = scan_table<Entry>(call, source, services_of, State::ServiceKey(), visit);
  NameMap<NameMap<std::set<std::string>>> tags;
  for (const Entry& entry : entries)
    tags[entry.alloc->job->ns][entry.service.name].insert(entry.service.tags.begin(),
                                                          entry.service.tags.end());
  Value::List namespaces;
  for (const auto& [ns, services] : tags) {
    Value::List listed;
    for (const auto& [name, all] : services)
      listed.emplace_back(Value::Object{{"ServiceName", name}, {"Tags", Strings(all.begin(), all.end())}});
    namespaces.emplace_back(Value::Object{{"Namespace", ns}, {"Services", listed}});
  }
  return call.reply(namespaces);
}

http::Response get_service(Call& call) {
  const server::Topic topic = server::topic::service(call.ns(), call.args.front());
  Entries entries = read_entries(call, topic, [&](const State& state, Entries& found) {
    const auto offering = state.services().find({call.ns(), call.args.front()});
    if (offering == state.services().end()) return;
    for (Id id : offering->second) add_entries(state, state.alloc(id), call.args.front(), found);
  });
  if (!call.flag("all"))
    std::erase_if(entries, [](const Entry& entry) { return !server::gets_traffic(entry.service); });
  if (const std::string choice = call.text("choose"); !choice.empty()) choose(entries, choice);
  return reply_entries(call, entries);
}

http::Response list_job_services(Call& call) {
  return reply_entries(call,
                       read_entries(call, server::topic::services(), [&](const State& state, Entries& found) {
                         for (const AllocPtr& alloc : server::require_job(state, call.job_key()).allocs)
                           add_entries(state, alloc, "", found);
                       }));
}

http::Response list_alloc_services(Call& call) {
  return reply_entries(call,
                       read_entries(call, server::topic::services(), [&](const State& state, Entries& found) {
                         add_entries(state, or_not_found(state.alloc(call.id()), "alloc"), "", found);
                       }));
}

// The entry comes back with its allocation's next report, if its task still offers it.
http::Response delete_entry(Call& call) {
  call.write([&](server::Turn& turn) {
    const auto offering = turn.state.services().find({call.ns(), call.args.front()});
    for (Id id : offering != turn.state.services().end() ? offering->second : std::set<Id>()) {
      Allocation alloc = *turn.state.alloc(id);
      AllocReport report = alloc.report.get();
      if (std::erase_if(report.services, [&](const ServiceRegistration& service) {
            return service.id == call.args.back();
          }) == 0)
        continue;
      alloc.report = report;
      turn.state.put(std::move(alloc));
      return;
    }
    fail(Fault::not_found, "service registration not found");
  });
  return {};
}

}  // namespace

Routes service_routes() {
  return {
      {"GET", "/v1/services", {Scope::listing, "read-job"}, list_services, trait::status | trait::discovery},
      {"GET", "/v1/service/{name}", {Scope::ns, "read-job"}, get_service, trait::status | trait::discovery},
      {"DELETE", "/v1/service/{name}/{id...}", {Scope::ns, "submit-job"}, delete_entry},
      {"GET", "/v1/job/{id...}/services", {Scope::ns, "read-job"}, list_job_services, trait::status},
      {"GET", "/v1/allocation/{id}/services", {Scope::alloc, "read-job"}, list_alloc_services, trait::status},
  };
}

}  // namespace orch::agent
