#include "lib/state/history/history_table.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "lib/base/checksum.hpp"
#include "lib/base/log.hpp"
#include "lib/reflect/packing.hpp"

namespace orch::history_table {
namespace {

using sqlite::Database;
using sqlite::Statement;

// `bytes_after` is a running total of what rows take, so the table's size follows from its first and last
// rows. `family` is a job's ID up to its first slash, which a job shares with its children. The data comes
// last, so that a search touches no overflow page.
constexpr const char* history_schema =
    "CREATE TABLE history (number INTEGER PRIMARY KEY, bytes_before INTEGER NOT NULL, "
    "bytes_after INTEGER NOT NULL, finished INTEGER NOT NULL, status INTEGER NOT NULL, namespace BLOB NOT "
    "NULL, "
    "family BLOB NOT NULL, job BLOB NOT NULL, parent BLOB NOT NULL, alloc BLOB NOT NULL, task BLOB NOT NULL, "
    "checksum INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE UNIQUE INDEX history_by_alloc ON history (alloc, task);"
    "CREATE INDEX history_by_family ON history (family);";

constexpr std::int64_t page_bytes = 8192;
constexpr std::int64_t extra_drops_a_commit = 1000;
constexpr std::size_t max_bytes_found = std::size_t{4} << 20;

std::int64_t nanoseconds_of(Time time) { return time.time_since_epoch().count(); }

std::int64_t oldest_kept(const HistoryLimits& limits, Time now) {
  return std::max<std::int64_t>(nanoseconds_of(now) - limits.age.count(), 0);
}

std::string_view family_of(std::string_view job) { return job.substr(0, job.find('/')); }

// An upper estimate of what a row takes in the file. SQLite leaves the rest of a page empty rather than split
// a row, and an index's pages are about two thirds full.
std::int64_t bytes_taken(const FinishedTask& task, std::string_view data) {
  const auto names = static_cast<std::int64_t>(family_of(task.job_id).size() + task.task.size());
  const auto others = static_cast<std::int64_t>(task.ns.size() + task.job_id.size() + task.parent_id.size());
  const std::int64_t row = 100 + names + others + std::ssize(data);
  const std::int64_t in_pages = row > page_bytes ? row + page_bytes : page_bytes / (page_bytes / row);
  return in_pages + (70 + names) * 3 / 2;
}

void drop_oldest(Database& database, std::int64_t most, std::int64_t first_byte_kept,
                 std::int64_t first_time_kept) {
  std::int64_t through = 0;
  {
    Statement oldest(database, "SELECT number, bytes_before, finished FROM history ORDER BY number LIMIT ?");
    for (oldest.bind(1, most); oldest.step();) {
      if (oldest.integer(1) >= first_byte_kept && oldest.integer(2) >= first_time_kept) break;
      through = oldest.integer(0);
    }
  }
  if (through != 0) Statement(database, "DELETE FROM history WHERE number <= ?").bind(1, through).step();
}

// Parameters 1 to 9 are as `find` binds them.
std::string search_for(const HistoryQuery& query) {
  std::string_view access = "NOT INDEXED";
  if (!query.job.empty()) access = "INDEXED BY history_by_family";
  if (query.allocs) access = "INDEXED BY history_by_alloc";
  std::string sql = fmt::format(
      "SELECT number, checksum, data FROM history {} WHERE number {} ?1 AND finished >= ?2 AND (1 << status) "
      "& ?3",
      access, query.oldest_first ? ">=" : "<=");
  if (!query.ns.empty()) sql += " AND namespace = ?4";
  if (!query.job.empty()) sql += " AND family = ?5 AND ?6 IN (job, parent)";
  if (query.allocs) sql += " AND alloc BETWEEN ?7 AND ?8";
  return fmt::format("{} ORDER BY number {} LIMIT ?9", sql, query.oldest_first ? "ASC" : "DESC");
}

std::int64_t status_mask(const HistoryQuery& query) {
  std::int64_t mask = query.statuses.empty() ? -1 : 0;
  for (const TaskResult status : query.statuses) mask |= std::int64_t{1} << static_cast<int>(status);
  return mask;
}

}  // namespace

bool exists(Database& database) {
  return database.integer("SELECT count(*) FROM sqlite_schema WHERE name = 'history'") > 0;
}

void create_if_missing(Database& database) {
  if (exists(database)) return;
  database.transaction("BEGIN IMMEDIATE", [&] { database.execute(history_schema); });
}

std::int64_t last_number(Database& database) { return database.integer("SELECT max(number) FROM history"); }

void append(Database& database, std::span<const FinishedTask> tasks, const HistoryLimits& limits, Time now) {
  std::int64_t total = database.integer("SELECT bytes_after FROM history ORDER BY number DESC LIMIT 1");
  const std::int64_t total_before = total;
  if (!tasks.empty()) {
    const std::int64_t last = last_number(database);
    Statement insert(database, "REPLACE INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (const FinishedTask& task : tasks) {
      if (task.number <= last) continue;
      const std::string data = pack(task);
      const std::string alloc = task.alloc_id.str();
      insert.bind(1, task.number).bind(2, total);
      total += bytes_taken(task, data);
      // A node whose clock is ahead must not keep its entry, and all after it, from growing old.
      insert.bind(3, total).bind(4, nanoseconds_of(std::min(task.finished_at, now)));
      insert.bind(5, static_cast<std::int64_t>(task.status)).bind(6, task.ns).bind(7, family_of(task.job_id));
      insert.bind(8, task.job_id).bind(9, task.parent_id).bind(10, alloc).bind(11, task.task);
      insert.bind(12, checksum(data)).bind(13, data).step();
    }
  }
  // No row takes less than this, so as many go as make room for the new ones.
  constexpr std::int64_t smallest_row = 200;
  drop_oldest(database, (total - total_before) / smallest_row + extra_drops_a_commit, total - limits.bytes,
              oldest_kept(limits, now));
}

HistoryPage find(Database& database, const HistoryQuery& query, const HistoryLimits& limits, Time now) {
  const IdRange allocs = query.allocs.value_or(IdRange());
  const std::string first_alloc = allocs.first.str();
  const std::string last_alloc = allocs.last.str();
  const std::int64_t start = query.oldest_first ? 0 : std::numeric_limits<std::int64_t>::max();
  Statement rows(database, search_for(query).c_str());
  rows.bind(1, query.from.value_or(start));
  rows.bind(2, std::max(nanoseconds_of(query.finished_since), oldest_kept(limits, now)));
  rows.bind(3, status_mask(query)).bind(4, query.ns).bind(5, family_of(query.job)).bind(6, query.job);
  rows.bind(7, first_alloc).bind(8, last_alloc).bind(9, query.limit + 1);

  HistoryPage page;
  std::size_t bytes = 0;
  for (std::int64_t seen = 0; rows.step(); ++seen) {
    if (seen == query.limit || bytes > max_bytes_found) {
      page.next = rows.integer(0);
      break;
    }
    const std::string_view data = rows.bytes(2);
    bytes += data.size();
    if (rows.integer(1) == checksum(data)) {
      page.tasks.push_back(unpack<FinishedTask>(data));
    } else {
      log::error("server", "entry {} of the history in {} fails its checksum, and is left out",
                 rows.integer(0), database.path());
    }
  }
  return page;
}

}  // namespace orch::history_table
