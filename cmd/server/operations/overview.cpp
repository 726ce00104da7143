#include "cmd/server/operations/overview.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "lib/model/alloc/finished_task.hpp"
#include "lib/state/summary.hpp"
#include "scheduler/reconcile/pipeline.hpp"

namespace orch::server {
namespace {

constexpr std::size_t failures_in_overview = 20;
constexpr std::size_t others_in_overview = 10;
constexpr std::size_t evals_in_overview = 10;
constexpr std::size_t exit_codes_in_overview = 10;

bool is_summed_up(const Allocation& alloc, const Job& version) {
  if (alloc.job->create_index != version.create_index) return false;
  return !version.is_batch() || !alloc.client_terminal() || alloc.counts_for(version);
}

bool has_failed(const Allocation& alloc) {
  return alloc.client == ClientStatus::failed || alloc.client == ClientStatus::lost;
}

// Leaves the items with the greatest keys, the greatest first.
template <typename T, typename Key>
void keep_greatest(std::vector<T>& items, std::size_t count, Key key) {
  count = std::min(count, items.size());
  std::ranges::partial_sort(items, items.begin() + static_cast<std::ptrdiff_t>(count), std::greater(), key);
  items.resize(count);
}

std::vector<api::FailureCount> count_exit_codes(const std::vector<const Allocation*>& failures) {
  std::map<std::optional<std::int64_t>, std::int64_t> by_code;
  for (const Allocation* alloc : failures) {
    if (alloc->next_alloc) continue;
    const std::optional<TaskEnding> ending = first_failure(alloc->report.get(&AllocReport::task_states));
    ++by_code[ending ? ending->exit_code : std::nullopt];
  }
  std::vector<api::FailureCount> counts;
  counts.reserve(by_code.size());
  for (const auto& [code, count] : by_code) counts.push_back({code, count});
  keep_greatest(counts, exit_codes_in_overview,
                [](const api::FailureCount& one) { return std::pair(one.count, one.exit_code); });
  return counts;
}

std::vector<Evaluation> latest_evals(const std::vector<EvalPtr>& all) {
  std::vector<const Evaluation*> open;
  std::vector<const Evaluation*> ended;
  for (const EvalPtr& eval : all) (eval->terminal() ? ended : open).push_back(eval.get());
  std::vector<Evaluation> evals;
  for (std::vector<const Evaluation*>* some : {&open, &ended}) {
    keep_greatest(*some, evals_in_overview, [](const Evaluation* eval) {
      return std::pair(eval->status == EvalStatus::blocked, eval->modify_index);
    });
    for (const Evaluation* eval : *some) evals.push_back(*eval);
  }
  return evals;
}

}  // namespace

JobPtr last_version_run(const JobEntry& entry) {
  const auto found = std::ranges::find(entry.versions, false, &Job::stop);
  return found == entry.versions.end() ? entry.job : *found;
}

std::string_view job_outcome(const JobEntry& entry) {
  if (!entry.job->is_batch() || entry.job->is_parent() || job_status(entry) != "dead") return {};
  const JobPtr version = last_version_run(entry);
  std::int64_t succeeded = 0;
  std::int64_t unreplaced = 0;
  bool has_failure = false;
  for (const AllocPtr& alloc : entry.allocs) {
    if (!is_summed_up(*alloc, *version) || alloc->next_alloc) continue;
    ++unreplaced;
    if (alloc->succeeded()) ++succeeded;
    if (has_failed(*alloc)) has_failure = true;
  }
  std::int64_t wanted = 0;
  for (const TaskGroup& group : version->groups) wanted += group.count;
  if (version->is_system()) wanted = std::max<std::int64_t>(unreplaced, 1);
  if (succeeded >= wanted) return "succeeded";
  return has_failure ? "failed" : "stopped";
}

OverviewSource overview_source(const JobEntry& entry) {
  OverviewSource source{.version = last_version_run(entry), .allocs = entry.allocs};
  source.evals.reserve(entry.evals.size());
  for (const auto& [id, eval] : entry.evals) {
    if (eval->modify_index >= entry.job->create_index) source.evals.push_back(eval);
  }
  if (is_pipeline(*entry.job)) source.stages = scheduler::stages_of(entry);
  return source;
}

api::JobOverview make_overview(OverviewSource source,
                               const std::function<api::AllocStub(const Allocation&)>& show) {
  api::JobOverview overview{.stages = std::move(source.stages), .evals = latest_evals(source.evals)};
  std::vector<const Allocation*> failures;
  std::vector<const Allocation*> others;
  for (const AllocPtr& alloc : source.allocs) {
    if (!is_summed_up(*alloc, *source.version)) continue;
    (has_failed(*alloc) ? failures : others).push_back(alloc.get());
    if (has_failed(*alloc)) {
      ++(alloc->next_alloc ? overview.replaced : overview.failed);
    } else if (!alloc->client_terminal()) {
      ++overview.unfinished;
    } else {
      ++(alloc->succeeded() ? overview.complete : overview.stopped);
    }
  }
  overview.exit_codes = count_exit_codes(failures);
  keep_greatest(failures, failures_in_overview, [](const Allocation* alloc) {
    return std::tuple(!alloc->next_alloc, alloc->modify_index, alloc->index);
  });
  keep_greatest(others, others_in_overview, [](const Allocation* alloc) {
    return std::tuple(!alloc->client_terminal(), alloc->modify_index, alloc->index);
  });
  for (const Allocation* alloc : failures) overview.failures.push_back(show(*alloc));
  for (const Allocation* alloc : others) overview.others.push_back(show(*alloc));
  return overview;
}

}  // namespace orch::server
