#include "cmd/agent/http/listing.hpp"

#include <optional>
#include <utility>

#include <fmt/format.h>

#include "cmd/agent/auth/caller.hpp"
#include "cmd/server/operations/services.hpp"
#include "lib/api/alloc_views.hpp"

namespace orch::agent {

std::vector<std::size_t> listed_statuses(const Call& call, std::span<const std::string_view> names) {
  std::vector<std::size_t> positions;
  const std::string listed = call.text("status");
  if (listed.empty()) return positions;
  for (const std::string_view name : split(listed, ',')) {
    const auto found = std::ranges::find(names, trim(name));
    if (found == names.end())
      fail(Fault::invalid, "{} is no status here; use any of {}, with commas between", quote(name),
           fmt::join(names, ", "));
    positions.push_back(found - names.begin());
  }
  return positions;
}

IdRange prefix_range(const Call& call) {
  const std::string prefix = call.text("prefix");
  if (prefix.empty()) return {{}, {~std::uint64_t{0}, ~std::uint64_t{0}}};
  // What can start no ID selects none.
  return IdRange::of_prefix(prefix).value_or(IdRange{{0, 1}, {}});
}

ListSource ListSource::of(RecordKind kind) {
  return {{server::topic::of(kind)}, [kind](const State& state) { return state.changed_at(kind); }};
}

ListSource ListSource::of(std::string_view collection) {
  return {{server::topic::of(collection)},
          [collection](const State& state) { return state.changed_at(collection); }};
}

std::optional<CreationOrder> CreationOrder::start_of(const Page& page) {
  if (page.start().empty()) return std::nullopt;
  const std::vector<std::string_view> parts = split(page.start(), '.');
  const std::optional<std::int64_t> index = parse_integer(parts.front());
  const std::optional<Id> id = Id::parse(parts.back());
  if (parts.size() != 2 || !index || *index < 0 || !id) {
    fail(Fault::invalid,
         "{} is no next_token of this list; use the X-Nomad-NextToken header of the page before",
         quote(page.start()));
  }
  return CreationOrder{static_cast<Index>(*index), *id};
}

std::string CreationOrder::token() const { return fmt::format("{:020}.{}", create_index, id.str()); }

std::vector<AllocPtr> read_allocs_of_job(Call& call, const std::function<JobKey(const State&)>& job_of) {
  const JobEntry* entry = nullptr;
  std::vector<AllocPtr> allocs;
  const auto find_entry = [&](const State& state) {
    entry = state.cluster().find_job(job_of(state));
    return entry->changed_at;
  };
  call.read({server::topic::of(RecordKind::alloc)}, find_entry, [&](const State&) {
    allocs = entry->allocs;
    return false;
  });
  return allocs;
}

void add_private_parts(const Caller& caller, const Allocation& alloc, api::AllocStub& stub) {
  if (caller.is_guest()) return;
  stub.input = alloc.input;
  if (!stub.cause || !stub.cause->exit_code || !caller.may("read-logs,read-fs", alloc.job->ns)) return;
  const StringMap lines = alloc.report.get(&AllocReport::last_errors);
  if (const auto line = lines.find(stub.cause->task); line != lines.end())
    stub.cause.edit().last_error = line->second;
}

AllocShape::AllocShape(const Call& call)
    : caller_(call.caller),
      with_resources_(call.flag("resources")),
      with_task_states_(call.flag("task_states", true)) {}

api::AllocStub AllocShape::operator()(const Allocation& alloc) const {
  api::AllocStub stub = api::stub_of(alloc);
  add_private_parts(*caller_, alloc, stub);
  if (with_resources_) stub.allocated = api::allocated_resources(alloc);
  if (!with_task_states_) stub.task_states.clear();
  return stub;
}

http::Response reply_allocs(const Call& call, std::vector<AllocPtr> allocs) {
  return reply_by_creation(call, std::move(allocs), AllocShape(call));
}

http::Response reply_evals(const Call& call, std::vector<EvalPtr> evals) {
  return reply_by_creation(call, std::move(evals), [](const Evaluation& eval) { return View(eval); });
}

void write_service(JsonWriter& out, const Allocation& alloc, const ServiceRegistration& service,
                   std::string_view datacenter) {
  out.begin_object();
  write_json_members(out, service);
  out.key("Health").text(server::health_of(service));
  out.key("Namespace").text(alloc.job->ns);
  out.key("NodeID").text(alloc.node_id.str());
  out.key("Datacenter").text(datacenter);
  out.key("JobID").text(alloc.job->id);
  out.key("AllocID").text(alloc.id.str());
  write_json(out.key("CreateIndex"), alloc.create_index);
  write_json(out.key("ModifyIndex"), alloc.modify_index);
  out.end_object();
}

}  // namespace orch::agent
