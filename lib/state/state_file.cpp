#include "lib/state/state_file.hpp"

#include <array>
#include <map>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "lib/base/checksum.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/text.hpp"
#include "lib/state/history/history_table.hpp"
#include "lib/state/store.hpp"

namespace orch::state_file {
namespace {

using sqlite::Database;
using sqlite::fail_damaged;
using sqlite::Statement;

// "orch" in ASCII.
constexpr std::int64_t application_id = 0x6f726368;

// The checksum comes before the data, so that reading it touches no overflow page.
constexpr const char* schema =
    "CREATE TABLE progress (last_index INTEGER NOT NULL, position BLOB, rows_sum INTEGER NOT NULL, "
    "checksum INTEGER NOT NULL);"
    "CREATE TABLE records (key INTEGER PRIMARY KEY, kind INTEGER NOT NULL, checksum INTEGER NOT NULL, "
    "data BLOB NOT NULL);";

// A row's key is its kind and then its number, so one pass in key order meets each record after
// those that it refers to, and new rows go at the end of their kind's pages.
constexpr int number_bits = 56;

std::int64_t key_of(RecordKind kind, std::uint64_t number) {
  // Retiring a job changes its kind and must not move it.
  const RecordKind home = kind == RecordKind::retired_job ? RecordKind::job : kind;
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(home) << number_bits | number);
}

std::uint64_t number_of(std::int64_t key) {
  return static_cast<std::uint64_t>(key) & ((std::uint64_t{1} << number_bits) - 1);
}

std::int64_t checksum_of(std::int64_t key, std::int64_t kind, std::string_view data) {
  const std::array<std::int64_t, 2> head = {key, kind};
  return checksum(data, checksum({reinterpret_cast<const char*>(head.data()), sizeof head}));
}

// It covers the format too, which tells a damaged header from a newer file.
std::int64_t checksum_of(const LastCommit& commit) {
  return checksum(fmt::format("{} {} {} {}", format, commit.index, commit.rows_sum, commit.position));
}

// For a statement that gives key, kind, data and checksum.
void check_row(const Database& database, const Statement& row) {
  if (row.integer(3) != checksum_of(row.integer(0), row.integer(1), row.bytes(2)))
    fail_damaged(database.path(), fmt::format("row {} fails its checksum", number_of(row.integer(0))));
}

Row row_at(const Statement& row) {
  return {number_of(row.integer(0)), static_cast<RecordKind>(row.integer(1)), std::string(row.bytes(2))};
}

void put_last_commit(Database& database, const LastCommit& commit) {
  Statement(database,
            "REPLACE INTO progress (rowid, last_index, position, rows_sum, checksum) VALUES (1, ?, ?, ?, ?)")
      .bind(1, static_cast<std::int64_t>(commit.index))
      .bind(2, commit.position)
      .bind(3, commit.rows_sum)
      .bind(4, checksum_of(commit))
      .step();
}

// The highest key of each kind. Most rows of a large batch are new, and need no search for an old checksum.
class LastKeys {
 public:
  explicit LastKeys(Database& database) : query_(database, "SELECT max(key) FROM records WHERE key < ?") {}

  // False unless the key is past all of its kind.
  bool advance_to(std::int64_t key) {
    const std::int64_t next_kind = ((key >> number_bits) + 1) << number_bits;
    const auto [last, is_first] = last_.try_emplace(next_kind);
    if (is_first)
      for (query_.bind(1, next_kind); query_.step();) last->second = query_.integer(0);
    if (key <= last->second) return false;
    last->second = key;
    return true;
  }

 private:
  Statement query_;
  std::map<std::int64_t, std::int64_t> last_;
};

// Returns by how much the sum of the checksums has changed.
std::int64_t put_rows(Database& database, const std::vector<Row>& rows) {
  Statement find(database, "SELECT checksum FROM records WHERE key = ?");
  Statement put(database,
                "INSERT INTO records VALUES (?1, ?2, ?3, ?4) "
                "ON CONFLICT DO UPDATE SET kind = ?2, checksum = ?3, data = ?4");
  Statement erase(database, "DELETE FROM records WHERE key = ?");
  std::int64_t change = 0;
  LastKeys last_keys(database);
  for (const Row& row : rows) {
    const std::int64_t key = key_of(row.kind, row.number);
    if (!last_keys.advance_to(key))
      for (find.bind(1, key); find.step();) change -= find.integer(0);
    if (row.data.empty()) {
      erase.bind(1, key).step();
      continue;
    }
    const auto kind = static_cast<std::int64_t>(row.kind);
    const std::int64_t sum = checksum_of(key, kind, row.data);
    put.bind(1, key).bind(2, kind).bind(3, sum).bind(4, row.data).step();
    change += sum;
  }
  return change;
}

void make_tables(Database& database) {
  database.execute(schema);
  database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, format).c_str());
}

bool has_present_layout(Database& database) {
  return database.text(
             "SELECT group_concat(sql || ';', '') FROM (SELECT sql FROM sqlite_schema "
             "WHERE name IN ('progress', 'records') ORDER BY name)") == schema;
}

std::optional<LastCommit> intact_last_commit(Database& database) {
  Statement row(database, "SELECT last_index, position, rows_sum, checksum FROM progress");
  if (!row.step()) return std::nullopt;
  LastCommit commit{static_cast<Index>(row.integer(0)), std::string(row.bytes(1)), row.integer(2)};
  return row.integer(3) == checksum_of(commit) ? std::optional(commit) : std::nullopt;
}

// Returns the format.
std::int64_t check_header(Database& database) {
  const std::string& path = database.path();
  if (database.integer("SELECT count(*) FROM sqlite_schema") == 0) fail_damaged(path, "it is empty");
  if (database.integer("PRAGMA application_id") != application_id)
    fail_damaged(path, "its header says that it is not an orch database");
  const std::int64_t stated = database.integer("PRAGMA user_version");
  const bool is_present = has_present_layout(database);
  if (stated != format && is_present && intact_last_commit(database))
    fail_damaged(path, fmt::format("it has format {} in its header, and format {} within", stated, format));
  if (stated > format) {
    fail(Fault::unsupported,
         "{} has format {}, and this orch reads up to {}; run the newer orch that wrote it", path, stated,
         format);
  }
  if (stated < 1 || (stated == format && !is_present))
    fail_damaged(path, "its tables are not those of its format");
  return stated;
}

// Format 1 had the same rows, without checksums. They get none unless they can be loaded.
void migrate_format_1(Database& database) {
  Batch all{static_cast<Index>(database.integer("SELECT last_index FROM progress"))};
  const std::string position = database.text("SELECT position FROM progress");
  for (Statement rows(database, "SELECT key, kind, data FROM records ORDER BY key"); rows.step();)
    all.rows.push_back(row_at(rows));
  try {
    state_of(all);
  } catch (const std::exception&) {
    fail_damaged(database.path(), "one of its records cannot be read");
  }
  database.transaction("BEGIN IMMEDIATE", [&] {
    database.execute("DROP TABLE records; DROP TABLE progress");
    make_tables(database);
    put_last_commit(database, {all.index, position, put_rows(database, all.rows)});
  });
}

}  // namespace

void create(const std::string& path) {
  Database draft(":memory:");
  draft.execute("PRAGMA page_size = 8192");
  make_tables(draft);
  history_table::create_if_missing(draft);
  put_last_commit(draft, {});
  // Jobs hold secrets, and SQLite gives its other files the mode of this one.
  replace_file(path, draft.image(), 0600);
}

void prepare(Database& database) {
  const std::int64_t stated = check_header(database);
  if (stated != format || !history_table::exists(database)) check_pages(database);
  // Checkpoints are left to the connection that commits. Before 3.51.3, SQLite corrupts a database when
  // another connection's checkpoint overlaps a commit. They are small, as every reply waits for one.
  database.execute(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 250;"
      "PRAGMA journal_size_limit = 41943040; BEGIN IMMEDIATE; ROLLBACK");
  if (stated == 1) migrate_format_1(database);
  history_table::create_if_missing(database);
}

void check_pages(Database& database) {
  if (const std::string verdict = database.text("PRAGMA quick_check(1)"); verdict != "ok")
    fail_damaged(database.path(), printable(split(verdict, '\n').back()));
}

LastCommit read_last_commit(Database& database) {
  std::optional<LastCommit> commit = intact_last_commit(database);
  if (!commit) fail_damaged(database.path(), "its index fails its checksum");
  return std::move(*commit);
}

LastCommit read_rows(Database& database, const RowVisitor& visit) {
  LastCommit commit;
  std::int64_t sum = 0;
  database.transaction("BEGIN", [&] {
    commit = read_last_commit(database);
    for (Statement rows(database, "SELECT key, kind, data, checksum FROM records ORDER BY key");
         rows.step();) {
      check_row(database, rows);
      sum += rows.integer(3);
      visit(number_of(rows.integer(0)), static_cast<RecordKind>(rows.integer(1)), rows.bytes(2));
    }
  });
  if (sum != commit.rows_sum) fail_damaged(database.path(), "some of its rows are missing or out of date");
  return commit;
}

std::vector<Row> rows_erased_by(Database& database, const Batch& batch) {
  std::vector<Row> rows;
  Statement find(database, "SELECT key, kind, data, checksum FROM records WHERE key = ?");
  for (const Row& row : batch.rows) {
    if (!row.data.empty()) continue;
    for (find.bind(1, key_of(row.kind, row.number)); find.step();) {
      check_row(database, find);
      rows.push_back(row_at(find));
    }
  }
  return rows;
}

void write(Database& database, const Batch& batch, std::string_view position, const HistoryLimits& limits) {
  database.transaction("BEGIN IMMEDIATE", [&] {
    if (batch.replaces_all) database.execute("DELETE FROM records");
    const std::int64_t before = batch.replaces_all ? 0 : read_last_commit(database).rows_sum;
    put_last_commit(database, {batch.index, std::string(position), before + put_rows(database, batch.rows)});
    history_table::append(database, batch.finished, limits, wall_clock());
  });
}

}  // namespace orch::state_file
