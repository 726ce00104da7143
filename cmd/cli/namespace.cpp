#include <algorithm>
#include <filesystem>
#include <iterator>
#include <vector>

#include "cmd/cli/details.hpp"
#include "cmd/cli/families.hpp"
#include "cmd/cli/job_file.hpp"
#include "cmd/cli/listing.hpp"
#include "cmd/cli/record_file.hpp"
#include "cmd/cli/tables.hpp"
#include "lib/api/client.hpp"
#include "lib/base/error.hpp"
#include "lib/model/division.hpp"

// Namespaces and node pools.
namespace orch::cli {

namespace {

struct PoolFile : Spec {
  std::vector<NodePool> pools;
  static const Table& table() {
    static const Table table("the file", {{&PoolFile::pools, "NodePools", "node_pool"}});
    return table;
  }
};

std::string namespace_path(std::string_view name) { return "/v1/namespace/" + http::escape(name); }

std::string pool_path(std::string_view name) { return "/v1/node/pool/" + http::escape(name); }

Rows capability_pairs(const Value& ns) {
  const auto may = from_json<NamespaceCapabilities>(ns["Capabilities"]);
  const auto listed = [](const Strings& names, const char* if_empty) {
    return names.empty() ? if_empty : join(names, ",");
  };
  return {{"Enabled Drivers", listed(may.enabled_drivers, "*")},
          {"Disabled Drivers", listed(may.disabled_drivers, "")},
          {"Enabled Network Modes", listed(may.enabled_network_modes, "*")},
          {"Disabled Network Modes", listed(may.disabled_network_modes, "")}};
}

int show_division(Context& ctx, const std::string& path, Rows (*more_pairs)(const Value&) = nullptr) {
  const Value division = ctx.api().get(path);
  if (print_data(ctx, division)) return 0;
  Rows pairs = pairs_of(division, {{"Name"}, {"Description"}});
  if (more_pairs != nullptr) std::ranges::move(more_pairs(division), std::back_inserter(pairs));
  print_pairs(pairs);
  if (const auto meta = from_json<StringMap>(division["Meta"]); !meta.empty()) {
    print_heading("Metadata");
    print_pairs(meta);
  }
  return 0;
}

int apply_namespace(Context& ctx) {
  Namespace ns;
  // No namespace has a dot or a slash in its name.
  const bool names_file = ctx.arg(0) == "-" || ctx.arg(0).find_first_of("./") != std::string::npos;
  if (names_file || ctx.on("json") || std::filesystem::is_regular_file(ctx.arg(0))) {
    read_record_file(read_source(ctx.arg(0)), ns);
  } else {
    read_json(ctx.api().find(namespace_path(ctx.arg(0))).value_or(Value()), ns);
    ns.name = ctx.arg(0);
  }
  ns.description = ctx.text("description", ns.description);
  ctx.api().put("/v1/namespace", json_of(ns));
  say("Successfully applied namespace {}!", quote(ns.name));
  return 0;
}

int inspect_namespace(Context& ctx) {
  const Value ns = ctx.api().get(namespace_path(ctx.arg(0)));
  if (!print_data(ctx, ns)) print_json(ns);
  return 0;
}

int delete_namespace(Context& ctx) {
  ctx.api().remove(namespace_path(ctx.arg(0)));
  say("Successfully deleted namespace {}!", quote(ctx.arg(0)));
  return 0;
}

int apply_pools(Context& ctx) {
  const hcl::Source source = read_source(ctx.arg(0));
  PoolFile file;
  read_record_file(source, source.looks_like_json() ? Ref(file.pools.emplace_back()) : Ref(file));
  if (file.pools.empty())
    fail(Fault::invalid, R"({} has no node_pool "NAME" {{ ... }} block)", source.name());
  for (const NodePool& pool : file.pools) {
    ctx.api().put("/v1/node/pools", json_of(pool));
    say("Successfully applied node pool {}!", quote(pool.name));
  }
  return 0;
}

int delete_pool(Context& ctx) {
  ctx.api().remove(pool_path(ctx.arg(0)));
  say("Successfully deleted node pool {}!", quote(ctx.arg(0)));
  return 0;
}

int list_pool_jobs(Context& ctx) {
  return show_list(ctx, {pool_path(ctx.arg(0)) + "/jobs", {}, "No jobs"},
                   [&](const Value& jobs) { print_jobs(ctx, jobs); });
}

int list_divisions(Context& ctx, const std::string& path) {
  return show_list(ctx, {path, {}, "None found"}, Columns{{"Name"}, {"Description"}});
}

}  // namespace

Commands namespace_commands() {
  const Flag json{"json", "", "The file is JSON. It is recognised without this."};
  return {
      {.name = "namespace apply",
       .summary = "Create or change a namespace",
       .arguments = "FILE",
       .description = "The argument is the namespace's name, or a file that sets `name`, `description`, "
                      "`meta` and `capabilities`: see orch-security(7).",
       .flags = {{"description", "TEXT", "What the namespace is for."}, json},
       .example = "orch namespace apply -description='Nightly builds' ci",
       .run = apply_namespace},
      {.name = "namespace delete",
       .summary = "Delete a namespace that has no live jobs and no variables",
       .arguments = "NAME",
       .example = "orch namespace delete ci",
       .run = delete_namespace},
      {.name = "namespace inspect",
       .summary = "Print a namespace as JSON",
       .arguments = "NAME",
       .flags = data_flags(),
       .example = "orch namespace inspect ci",
       .run = inspect_namespace},
      {.name = "namespace list",
       .summary = "List namespaces",
       .flags = list_flags(),
       .example = "orch namespace list",
       .run = [](Context& ctx) { return list_divisions(ctx, "/v1/namespaces"); }},
      {.name = "namespace status",
       .summary = "Show a namespace",
       .arguments = "NAME",
       .flags = data_flags(),
       .example = "orch namespace status ci",
       .run = [](Context& ctx) { return show_division(ctx, namespace_path(ctx.arg(0)), capability_pairs); }},
      {.name = "node pool apply",
       .summary = "Create or change node pools",
       .arguments = "FILE",
       .description = "Each `node_pool \"NAME\"` block may set `description` and `meta`.",
       .flags = {json},
       .example = R"(echo 'node_pool "gpu" {}' | orch node pool apply -)",
       .run = apply_pools},
      {.name = "node pool delete",
       .summary = "Delete a node pool that has no nodes and no live jobs",
       .arguments = "NAME",
       .example = "orch node pool delete gpu",
       .run = delete_pool},
      {.name = "node pool info",
       .summary = "Show a node pool",
       .arguments = "NAME",
       .flags = data_flags(),
       .example = "orch node pool info gpu",
       .run = [](Context& ctx) { return show_division(ctx, pool_path(ctx.arg(0))); }},
      {.name = "node pool jobs",
       .summary = "List the jobs of a node pool",
       .arguments = "NAME",
       .flags = list_flags(),
       .example = "orch node pool jobs gpu",
       .run = list_pool_jobs},
      {.name = "node pool list",
       .summary = "List node pools",
       .flags = list_flags(),
       .example = "orch node pool list",
       .run = [](Context& ctx) { return list_divisions(ctx, "/v1/node/pools"); }},
      {.name = "node pool nodes",
       .summary = "List the nodes of a node pool",
       .arguments = "NAME",
       .flags = FlagList{verbose_flag()} + list_flags(),
       .example = "orch node pool nodes gpu",
       .run = [](Context& ctx) { return list_nodes(ctx, pool_path(ctx.arg(0)) + "/nodes"); }},
  };
}

}  // namespace orch::cli
