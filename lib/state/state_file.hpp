#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/state/change.hpp"
#include "lib/state/history/history.hpp"
#include "lib/state/sqlite.hpp"

// The layout of state.db. Each row has a checksum, and the one row of `progress` has their sum, so a row that
// is altered, missing or out of date is noticed. Whatever fails such a check throws as damage.
namespace orch::state_file {

// The version of the database's layout and of the records in it.
inline constexpr std::int64_t format = 2;

struct LastCommit {
  Index index = 0;
  // Where in a cluster's log that leaves it. Empty for a lone server.
  std::string position;
  std::int64_t rows_sum = 0;
};

// The file appears whole or not at all, so an empty one is always damage.
void create(const std::string& path);
// Migrates an earlier format. One of a newer format is refused untouched.
void prepare(sqlite::Database& database);
// Reads all of it. Checksums do not cover the list of free pages, and a fault in that would have records
// overwritten, so this must pass before anything is written.
void check_pages(sqlite::Database& database);

LastCommit read_last_commit(sqlite::Database& database);
using RowVisitor = std::function<void(std::uint64_t number, RecordKind kind, std::string_view data)>;
// Meets each record after those that it refers to, all as of one instant, though another connection be
// writing.
LastCommit read_rows(sqlite::Database& database, const RowVisitor& visit);
// What the rows that the batch would erase hold now.
std::vector<Row> rows_erased_by(sqlite::Database& database, const Batch& batch);

// In one transaction, with what it adds to the history.
void write(sqlite::Database& database, const Batch& batch, std::string_view position,
           const HistoryLimits& limits);

}  // namespace orch::state_file
