#include "lib/state/history/history.hpp"

#include <utility>

namespace orch {
namespace {

// The entries of one change-set are told apart in the low bits of their numbers.
constexpr int entry_bits = 24;

bool ends_allocation(const Change& change) {
  if (change.kind != RecordKind::alloc || !change.before || !change.after) return false;
  const Allocation& before = *change.old_as<Allocation>();
  const Allocation& after = *change.new_as<Allocation>();
  if (!after.client_terminal()) return false;
  return !before.client_terminal() || (after.has_reported_end() && !before.has_reported_end());
}

Box<OutputEnd> output_end_of(const ChangeSet& set, const FinishedTask& entry) {
  const auto ends = set.output_ends.find(entry.alloc_id);
  if (entry.status != TaskResult::failed || ends == set.output_ends.end()) return {};
  const auto found = ends->second.find(entry.task);
  if (found == ends->second.end()) return {};
  // A node could send more.
  const auto last_of = [](const std::string& text) {
    return text.size() > OutputEnd::max_bytes ? text.substr(text.size() - OutputEnd::max_bytes) : text;
  };
  return OutputEnd{last_of(found->second.output), last_of(found->second.errors)};
}

}  // namespace

const Table& HistoryPage::table() {
  static const Table table("page of history", {{&HistoryPage::tasks, "Tasks"}, {&HistoryPage::next, "Next"}});
  return table;
}

std::vector<FinishedTask> tasks_finished_by(std::span<const ChangeSet> sets) {
  std::vector<FinishedTask> entries;
  for (const ChangeSet& set : sets) {
    auto number = static_cast<std::int64_t>(set.index << entry_bits);
    for (const Change& change : set.changes) {
      if (!ends_allocation(change)) continue;
      const auto& alloc = change.subject<Allocation>();
      for (const Task& task : alloc.group().tasks) {
        FinishedTask& entry = entries.emplace_back(finished_task(alloc, task.name));
        entry.number = number++;
        entry.output_end = output_end_of(set, entry);
      }
    }
  }
  return entries;
}

}  // namespace orch
