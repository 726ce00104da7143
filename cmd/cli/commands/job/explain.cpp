#include "cmd/cli/commands/job/explain.hpp"

#include <filesystem>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "cmd/cli/commands/job/file.hpp"
#include "cmd/cli/format/output.hpp"
#include "cmd/cli/format/placement.hpp"
#include "cmd/cli/format/tables.hpp"
#include "cmd/cli/framework/families.hpp"
#include "cmd/cli/lookup.hpp"
#include "lib/api/client.hpp"
#include "lib/api/views.hpp"
#include "lib/model/scheduling/explanation.hpp"

namespace orch::cli {
namespace {

constexpr Switch dry_run_flag{"dry-run", "Only show the moves."};

// With more nodes than this, they are summed up by reason.
constexpr std::int64_t max_nodes_listed = 10;
constexpr std::size_t examples_per_reason = 3;

void print_nodes(const Context& ctx, const std::vector<Reason>& reasons) {
  std::int64_t total = 0;
  for (const Reason& reason : reasons) total += reason.count;
  const auto row_of = [&](const NodeVerdict& node) {
    return Strings{show_id(ctx, node.node_id), node.node_name, node.detail};
  };
  if (total <= max_nodes_listed || ctx[verbose_flag]) {
    Rows rows = {{"Node ID", "Node Name", "Reason"}};
    for (const Reason& reason : reasons) {
      for (const NodeVerdict& node : reason.nodes) rows.push_back(row_of(node));
    }
    if (total > 0) print_table(rows);
    return;
  }
  for (const Reason& reason : reasons) {
    say("{}: {}", counted(reason.count, "node"), reason.label);
    Rows rows;
    for (const NodeVerdict& node : reason.nodes) {
      if (rows.size() < examples_per_reason) rows.push_back(row_of(node));
    }
    const std::string table = format_table(rows);
    for (std::string_view line : split(table, '\n')) say("  {}", line);
    if (reason.count > std::ssize(rows))
      say("  and {} more; -verbose lists them", reason.count - std::ssize(rows));
  }
}

http::Query detail_query(const Context& ctx) {
  return {{"all", show_bool(ctx[verbose_flag] || wants_data(ctx))}};
}

bool names_job_file(const std::string& word) {
  if (word == "-" || word.ends_with(".hcl") || word.ends_with(".nomad") || word.ends_with(".json"))
    return true;
  std::error_code ignored;
  return std::filesystem::is_regular_file(word, ignored);
}

Value explain_job_file(Context& ctx) {
  const Job job = load_job_file(ctx, ctx.arg(0)).job;
  if (!job.ns.empty()) ctx.settings().ns = job.ns;
  return ctx.api().put(api::job_path(job.id, "/explain"), json_of(api::JobRequest{.job = job}),
                       detail_query(ctx));
}

void print_group(const Context& ctx, const GroupExplanation& group) {
  print_line(
      fmt::format("Task Group {}: {} placed, {} waiting", quote(group.name), group.placed, group.waiting),
      group.waiting > 0 ? Style::yellow : Style::green);
  if (!group.note.empty()) say("It waits because {}.", group.note);
  print_nodes(ctx, group.reasons);
  if (group.suggestion.empty()) return;
  print_line();
  say("To fit{}, {}.", group.waiting > 1 ? " one more" : "", group.suggestion);
}

// What is placed may still wait on its node, as for a secret.
void print_unstarted(Context& ctx, const std::string& job_id) {
  const http::Query pending = {{"status", "pending"}, {"task_states", "false"}, {"per_page", "1000"}};
  write(format_causes(ctx, ctx.api().get<AllocStubs>(api::job_path(job_id, "/allocations"), pending)));
}

int explain_job(Context& ctx) {
  const bool is_file = names_job_file(ctx.arg(0));
  const std::string job_id = is_file ? "" : find_job(ctx, ctx.arg(0));
  const Value data =
      is_file ? explain_job_file(ctx) : ctx.api().get(api::job_path(job_id, "/explain"), detail_query(ctx));
  const auto explanation = from_json<Explanation>(data);
  if (!print_data(ctx, data)) {
    for (const GroupExplanation& group : explanation.groups) {
      if (&group != explanation.groups.data()) print_line();
      print_group(ctx, group);
    }
    if (!explanation.volume_waits.empty()) print_line();
    for (const std::string& wait : explanation.volume_waits) print_line(wait, Style::yellow);
    if (explanation.queued) {
      print_line();
      print_line(describe_position(*explanation.queued, explanation.queue_length));
    }
    if (!is_file) print_unstarted(ctx, job_id);
  }
  return explanation.all_placed && explanation.volume_waits.empty() ? 0 : 2;
}

int rebalance_job(Context& ctx) {
  const std::string job = find_job(ctx, ctx.arg(0));
  const Value reply =
      ctx.api().put(api::job_path(job, "/rebalance"), to_json(Value::Object{{"DryRun", ctx[dry_run_flag]}}));
  if (print_data(ctx, reply)) return 0;
  Rows rows = {{"Alloc ID", "Name", "From", "To"}};
  for (const Move& move : from_json<std::vector<Move>>(reply["Moves"])) {
    rows.push_back({show_id(ctx, move.alloc_id), move.name, move.from_node, move.to_node});
  }
  if (rows.size() == 1) {
    say("Nothing to move: no allocation of job {} would suit its spread or affinity better elsewhere",
        quote(job));
    return 0;
  }
  print_table(rows);
  print_line();
  const std::string moves = counted(std::ssize(rows) - 1, "allocation");
  if (ctx[dry_run_flag]) {
    say("Would move {}", moves);
  } else {
    say("Moving {} within the job's migrate limits; `orch job status` shows how far it is", moves);
  }
  return 0;
}

}  // namespace

void print_nodes_without_job(Context& ctx, const std::string& job_id) {
  for (const GroupExplanation& group :
       ctx.api().get<Explanation>(api::job_path(job_id, "/explain"), detail_query(ctx)).groups) {
    if (group.reasons.empty()) continue;
    print_heading(fmt::format("Nodes Without Task Group {}", quote(group.name)));
    print_nodes(ctx, group.reasons);
  }
}

Commands job_explain_commands() {
  static constexpr Command commands[] = {
      {.name = "job explain",
       .summary = "Say why a job is not placed, node by node",
       .arguments = "JOB|FILE",
       .description =
           "For each group that waits, it gives every node's reason in figures, nearest misses first, and "
           "then the smallest change that would let the group fit. Given a job file, it says the same of "
           "that file's job, and submits nothing. It ends with what keeps placed allocations from "
           "starting.\n\n"
           "The exit code is 0 if all is placed or could be, 2 if not, and 1 on an error.",
       .flags = {{verbose_flag, "List every node, with its whole ID."},
                 data_flags,
                 var_flag,
                 var_file_flag,
                 strict_flag,
                 hcl2_strict_flag},
       .example = "orch job explain web",
       .run = explain_job},
      {.name = "job rebalance",
       .summary = "Move a service's allocations back to their spread and affinity",
       .arguments = "JOB",
       .description =
           "Use it after nodes have returned or joined. The server makes the moves as the group's `migrate` "
           "block allows, and stops each allocation when its replacement is healthy. A move whose "
           "replacement proves unhealthy is taken back.",
       .flags = {dry_run_flag, verbose_flag, data_flags},
       .example = "orch job rebalance -dry-run web",
       .run = rebalance_job},
  };
  return commands;
}

}  // namespace orch::cli
