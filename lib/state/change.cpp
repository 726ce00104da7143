#include "lib/state/change.hpp"

#include <algorithm>
#include <array>

#include "lib/reflect/packing.hpp"
#include "lib/reflect/run_packing.hpp"
#include "lib/state/record_types.hpp"

namespace orch {
namespace {

View record_of(const Change& change) {
  return with_record_type(change.kind,
                          [&]<typename T>(std::type_identity<T>) { return View(change.subject<T>()); });
}

}  // namespace

std::span<const std::string_view> choice_names(RecordKind) {
  static constexpr std::string_view names[] = {"document",   "node",       "job",       "retired job",
                                               "allocation", "evaluation", "deployment"};
  return names;
}

const Table& Document::table() {
  using R = Document;
  static const Table table("document",
                           {{&R::collection, "Collection"}, {&R::key, "Key"}, {&R::packed, "Packed"}});
  return table;
}

const Table& Row::table() {
  static const Table table("row", {{&Row::number, "Number"}, {&Row::kind, "Kind"}, {&Row::data, "Data"}});
  return table;
}

const Table& Batch::table() {
  static const Table table("batch", {{&Batch::index, "Index"},
                                     {&Batch::rows, "Rows"},
                                     {&Batch::replaces_all, "ReplacesAll"},
                                     {&Batch::finished, "Finished"}});
  return table;
}

std::vector<const Row*> rows_by_kind(const Batch& batch) {
  std::vector<const Row*> rows;
  for (const Row& row : batch.rows) {
    if (!row.data.empty()) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, {}, &Row::kind);
  return rows;
}

void check_readable(const Row& row) {
  if (row.data.empty()) return;
  with_record_type(row.kind, [&]<typename T>(std::type_identity<T>) { unpack<T>(row.data); });
}

Batch pack_changes(std::span<const ChangeSet> sets) {
  Batch batch;
  std::vector<const Change*> changes;
  for (const ChangeSet& set : sets) {
    batch.index = set.index;
    for (const Change& change : set.changes) changes.push_back(&change);
  }
  std::stable_sort(changes.begin(), changes.end(),
                   [](const Change* left, const Change* right) { return left->row < right->row; });
  std::string buffer;
  std::array shared = {SharedField{offset_of(&Allocation::grant)},
                       SharedField{offset_of(&Allocation::metrics)}};
  batch.rows.reserve(changes.size());
  for (std::size_t position = 0; position < changes.size(); ++position) {
    const Change& change = *changes[position];
    if (position + 1 < changes.size() && changes[position + 1]->row == change.row) continue;
    buffer.clear();
    if (change.after)
      pack_in_run(record_of(change), change.kind == RecordKind::alloc ? shared : std::span<SharedField>(),
                  buffer);
    batch.rows.push_back({change.row, change.kind, buffer});
  }
  return batch;
}

}  // namespace orch
