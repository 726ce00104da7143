#pragma once

#include <cstdint>
#include <span>

#include "lib/state/history/history.hpp"
#include "lib/state/sqlite.hpp"

// The history's table in an SQLite database.
namespace orch::history_table {

bool exists(sqlite::Database& database);
void create_if_missing(sqlite::Database& database);
// Zero if it is empty.
std::int64_t last_number(sqlite::Database& database);

// Within the caller's transaction. It passes over those that are not after the last, so it may be repeated,
// and drops some of what is past the limits: always more than it adds.
void append(sqlite::Database& database, std::span<const FinishedTask> tasks, const HistoryLimits& limits,
            Time now);

// What is too old is never found, though it may not have been dropped yet.
HistoryPage find(sqlite::Database& database, const HistoryQuery& query, const HistoryLimits& limits,
                 Time now);

}  // namespace orch::history_table
