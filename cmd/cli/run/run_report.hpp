#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "cmd/cli/run/output_plan.hpp"
#include "cmd/cli/run/run_watch.hpp"
#include "cmd/cli/run/task_output.hpp"
#include "lib/model/job/pipeline.hpp"
#include "lib/model/queue/listing.hpp"

// What `-wait` tells the user while a job runs.
namespace orch::cli {

// Shows what is new in a run: its tasks' output, and between it lines on what they wait for and what befalls
// them.
class RunReport {
 public:
  RunReport(TaskOutput& output, OutputOptions options) : output_(output), plan_(std::move(options)) {}

  void show(const RunState& run);
  // Returns whether the run has just been found to wait for room.
  bool show_waiting(const RunState& run);
  void show_position(const QueueListing& queue);

 private:
  struct Shown {
    Time start;
    Time event;
  };

  void show_tasks(const RunState& run);
  void show_start(const RunState& run, const api::AllocStub& alloc, const std::string& task,
                  bool is_in_place);
  void show_events(const RunState& run, const api::AllocStub& alloc, const std::string& task, Time until);
  void show_retry(const api::AllocStub& alloc);
  void show_stages(const RunState& run);
  bool is_first(std::string subject) { return said_.insert(std::move(subject)).second; }

  TaskOutput& output_;
  OutputPlan plan_;
  // Until their allocations have ended.
  std::map<Id, NameMap<Shown>> tasks_;
  std::set<Id> ended_;
  NameMap<Stage> stages_;
  std::set<std::string> said_;
};

}  // namespace orch::cli
