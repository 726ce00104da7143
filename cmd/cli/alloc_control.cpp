#include <fmt/core.h>

#include "cmd/cli/families.hpp"
#include "cmd/cli/lookup.hpp"
#include "cmd/cli/monitor.hpp"
#include "cmd/cli/output.hpp"
#include "lib/api/client.hpp"
#include "lib/api/views.hpp"

namespace orch::cli {

namespace {

// Sends the request to the allocation's node, with the task, if one was named, under `task_key`.
int order(Context& ctx, std::string_view action, std::string_view task_key, Value request) {
  const api::AllocView alloc = chosen_alloc(ctx);
  if (const std::string task = ctx.text("task", ctx.arg(1)); !task.empty())
    request.set(task_key, chosen_task(alloc, task));
  ctx.api().put(fmt::format("/v1/client/allocation/{}/{}", alloc.id.str(), action), to_json(request));
  return 0;
}

int signal_alloc(Context& ctx) {
  // An unset shell variable must not turn into the default.
  if (ctx.has("s") && ctx.text("s").empty()) ctx.misuse("-s names no signal.");
  return order(ctx, "signal", "Task", Value::Object{{"Signal", ctx.text("s", "SIGKILL")}});
}

int restart_alloc(Context& ctx) {
  if (ctx.on("all-tasks") && (ctx.has("task") || ctx.args().size() > 1))
    ctx.misuse("name a task or give -all-tasks, not both.");
  return order(ctx, "restart", "TaskName", Value::Object{{"AllTasks", ctx.on("all-tasks")}});
}

int stop_alloc(Context& ctx) {
  const Value reply = ctx.api().put(fmt::format("/v1/allocation/{}/stop", find_alloc(ctx, ctx.arg(0)).str()),
                                    {}, {{"no_shutdown_delay", show_bool(ctx.on("no-shutdown-delay"))}});
  const Id eval = from_json<api::Receipt>(reply).eval_id;
  if (!ctx.on("detach")) return follow_evaluation(ctx, eval);
  print_line(eval.str());
  return 0;
}

}  // namespace

Commands alloc_control_commands() {
  const FlagList which = FlagList{{"task", "NAME", "Only this task."}, verbose_flag()} + alloc_choice_flags();
  return {
      {.name = "alloc signal",
       .summary = "Send a signal to an allocation's tasks",
       .arguments = "ALLOC [TASK]",
       .flags = FlagList{{"s", "SIGNAL", "Its name, with or without SIG. The default is SIGKILL."}} + which,
       .example = "orch alloc signal -s HUP 5f3a nginx",
       .run = signal_alloc},
      {.name = "alloc restart",
       .summary = "Restart an allocation's tasks where they are",
       .arguments = "ALLOC [TASK]",
       .flags =
           FlagList{{"all-tasks", "", "Also run again the tasks that have finished, in lifecycle order."}} +
           which,
       .example = "orch alloc restart 5f3a",
       .run = restart_alloc},
      {.name = "alloc stop",
       .summary = "Stop an allocation and have it replaced",
       .arguments = "ALLOC",
       .flags = FlagList{{"no-shutdown-delay", "", "Skip the job's `shutdown_delay`."}} + monitor_flags(),
       .example = "orch alloc stop 5f3a",
       .run = stop_alloc},
  };
}

}  // namespace orch::cli
