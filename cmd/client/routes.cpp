#include "cmd/client/routes.hpp"

#include <algorithm>
#include <functional>

#include "cmd/client/exec_route.hpp"
#include "cmd/client/file_routes.hpp"
#include "cmd/client/migration.hpp"
#include "drivers/signals.hpp"
#include "lib/base/json.hpp"

namespace orch::client {
namespace {

std::int64_t mhz_per_core(const Node& node) {
  return node.resources.cpu.mhz / std::max<std::int64_t>(node.resources.cpu.total_cores, 1);
}

http::Response reply(const Value& value, const http::Request& request) {
  return http::json_response(
      to_json(value, request.param("pretty") ? JsonStyle::indented : JsonStyle::compact));
}

bool is_write(const http::Request& request) { return request.method == "PUT" || request.method == "POST"; }

struct SignalRequest {
  std::string task;
  std::string signal;
  static const Table& table() {
    static const Table table("request", {{&SignalRequest::task, "Task"}, {&SignalRequest::signal, "Signal"}});
    return table;
  }
};

struct RestartRequest {
  std::string task;
  bool all_tasks = false;
  static const Table& table() {
    static const Table table("request",
                             {{&RestartRequest::task, "TaskName"}, {&RestartRequest::all_tasks, "AllTasks"}});
    return table;
  }
};

struct MetaRequest {
  std::string node_id;
  NameMap<std::optional<std::string>> changes;
  static const Table& table() {
    static const Table table("request", {{&MetaRequest::node_id, "NodeID"}, {&MetaRequest::changes, "Meta"}});
    return table;
  }
};

void require_write(const http::Request& request) {
  if (!is_write(request)) fail(Fault::invalid, "{} takes PUT or POST", printable(request.path));
}

[[noreturn]] void fail_unknown(const http::Request& request) {
  fail(Fault::not_found, "there is no route {}", printable(request.path));
}

// Acts on the named task, or on all. It is an error if none was running.
void for_running(AllocRunner& runner, const std::string& name, const std::function<bool(TaskRunner&)>& act) {
  if (!name.empty()) {
    if (!act(runner.task(name))) fail(Fault::conflict, "task {} is not running", quote(name));
  } else if (std::ranges::count_if(runner.tasks(), [&](const auto& task) { return act(*task); }) == 0) {
    fail(Fault::conflict, "allocation {} has no running task", runner.state().id.short_str());
  }
}

void signal_tasks(AllocRunner& runner, const SignalRequest& asked) {
  const std::string signal = asked.signal.empty() ? "SIGKILL" : to_upper(asked.signal);
  drivers::signal_number(signal);
  for_running(runner, asked.task,
              [&](TaskRunner& task) { return task.signal(signal, "Task being sent a signal"); });
}

void restart_tasks(AllocRunner& runner, const RestartRequest& asked) {
  const std::string& name = asked.task;
  if (asked.all_tasks) {
    if (!name.empty()) fail(Fault::invalid, "give either TaskName or AllTasks, not both");
    return runner.restart_all("User requested all tasks to restart");
  }
  const std::string reason =
      name.empty() ? "User requested running tasks to restart" : "User requested task to restart";
  for_running(runner, name, [&](TaskRunner& task) { return task.restart(Order::restart, reason); });
}

Value describe_load(AllocRunner& runner, const std::string& only, std::int64_t mhz) {
  const std::int64_t now = wall_clock().time_since_epoch().count();
  const TaskRunner* chosen = only.empty() ? nullptr : &runner.task(only);
  Load total;
  Value::Object tasks;
  for (const auto& task : runner.tasks()) {
    const std::optional<Load> load = chosen == nullptr || chosen == task.get() ? task->load() : std::nullopt;
    if (!load) continue;
    total += *load;
    tasks[task->name()] =
        Value::Object{{"ResourceUsage", load->describe(mhz)}, {"Timestamp", now}, {"Pids", Value()}};
  }
  return Value::Object{
      {"ResourceUsage", total.describe(mhz)}, {"Tasks", std::move(tasks)}, {"Timestamp", now}};
}

}  // namespace

Routes::Routes(const Site& site, LocalNode& node, AllocTable& allocs)
    : site_(site),
      node_(node),
      allocs_(allocs),
      host_stats_(site.config.alloc_dir, mhz_per_core(*node.get())) {}

http::Response Routes::handle(const http::Request& request) {
  api::RequestBody body(request);
  http::Response response = route(request, body);
  body.add_warnings(response);
  return response;
}

http::Response Routes::route(const http::Request& request, api::RequestBody& body) {
  if (const auto parts = http::match_path("/v1/client/fs/{action}/{id}", request.path)) {
    return serve_files(parts->at(0), *find(parts->at(1), request), request);
  }
  if (const auto parts = http::match_path("/v1/client/allocation/{id}/{action}", request.path)) {
    return serve_allocation(parts->at(1), *find(parts->at(0), request), request, body);
  }
  if (const auto parts = http::match_path("/v1/client/{action}", request.path))
    return serve_node(parts->at(0), request, body);
  fail_unknown(request);
}

RunnerPtr Routes::find(const std::string& id, const http::Request& request) {
  const std::optional<Id> parsed = Id::parse(id);
  if (!parsed) fail(Fault::invalid, "{} is not an allocation's full ID", quote(id));
  // Whoever has just seen it placed may be quicker than its assignment.
  RunnerPtr runner = allocs_.find(*parsed, 2s, request.stop);
  if (!runner) {
    fail(Fault::not_found,
         "Unknown allocation {}: it is not on node {}, or has been collected there with its logs", quote(id),
         quote(node_.get()->name));
  }
  return runner;
}

http::Response Routes::serve_node(std::string_view action, const http::Request& request,
                                  api::RequestBody& body) {
  if (action == "stats") return reply(host_stats_.sample(), request);
  if (action == "gc") {
    site_.session.await_reports(request.stop);
    allocs_.collect_all();
    return {};
  }
  if (action != "metadata") fail_unknown(request);
  if (is_write(request)) {
    const auto changes = body.as<MetaRequest>().changes;
    if (changes.empty()) fail(Fault::invalid, "the request has no Meta to apply");
    node_.apply_meta(changes);
    site_.session.register_again();
  }
  return reply(node_.describe_meta(), request);
}

http::Response Routes::serve_files(std::string_view action, AllocRunner& runner,
                                   const http::Request& request) {
  const AllocDir& dir = runner.state().dir;
  const AllocPtr alloc = runner.state().alloc();
  if (action == "ls") return list_files(dir, request);
  if (action == "stat") return stat_file(dir, request);
  if (action == "cat" || action == "readat") return read_file_part(dir, request);
  if (action == "stream") return stream_file(dir, request, watcher_, runner.finished());
  if (action == "disk") {
    return request.param("path") ? read_file_part(dir, request)
                                 : reply(list_disk(dir, alloc->group()), request);
  }
  if (action != "logs") fail_unknown(request);
  if (request.param("task").value_or("").empty()) fail(Fault::invalid, "must provide task name");
  const std::string& task = runner.task(*request.param("task")).name();
  if (alloc->group().find_task(task)->logs->disabled)
    fail(Fault::invalid, "the job disables the logs of task {}", quote(task));
  return stream_logs(dir, task, request, watcher_, runner.finished(task));
}

http::Response Routes::serve_allocation(std::string_view action, AllocRunner& runner,
                                        const http::Request& request, api::RequestBody& body) {
  if (action == "exec") return serve_exec(runner, request);
  if (action == "checks") return reply(runner.services().check_results(), request);
  if (action == "stats")
    return reply(describe_load(runner, request.param("task").value_or(""), mhz_per_core(*node_.get())),
                 request);
  if (action == "signal") {
    require_write(request);
    signal_tasks(runner, body.as<SignalRequest>());
  } else if (action == "restart") {
    require_write(request);
    restart_tasks(runner, body.as<RestartRequest>());
  } else if (action == "gc") {
    site_.session.await_reports(request.stop);
    if (!allocs_.collect(runner.state().id))
      fail(Fault::conflict, "allocation {} has not finished", runner.state().id.short_str());
  } else {
    fail_unknown(request);
  }
  return reply(Value::Object(), request);
}

}  // namespace orch::client
