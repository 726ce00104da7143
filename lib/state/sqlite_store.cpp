#include "lib/state/sqlite_store.hpp"

#include <fcntl.h>

#include <filesystem>

#include <fmt/format.h>

#include "lib/base/error.hpp"
#include "lib/base/file.hpp"

namespace orch {
namespace {

// "orch" in ASCII.
constexpr std::int64_t application_id = 0x6f726368;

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

constexpr const char* select_all = "SELECT key, kind, data FROM records ORDER BY key";

Row row_at(const sqlite::Statement& found) {
  return {number_of(found.integer(0)), static_cast<RecordKind>(found.integer(1)),
          std::string(found.bytes(2))};
}

// Jobs hold secrets, and SQLite gives its other files the mode of this one.
std::string created_private(const std::string& path) {
  if (!std::filesystem::exists(path)) open_file(path, O_WRONLY | O_CREAT, 0600);
  return path;
}

}  // namespace

SqliteStore::SqliteStore(const std::string& path) : database_(created_private(path)) {
  const bool is_new = database_.integer("SELECT count(*) FROM sqlite_schema") == 0;
  if (!is_new && database_.integer("PRAGMA application_id") != application_id) {
    fail(Fault::invalid, "{} is not an orch database; move it aside or use another data_dir", path);
  }
  if (const std::int64_t format = database_.integer("PRAGMA user_version"); format > state_format) {
    fail(Fault::unsupported,
         "{} has format {}, and this orch reads up to {}; run the newer orch that wrote it", path, format,
         state_format);
  }
  database_.execute(
      "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
      "PRAGMA journal_size_limit = 41943040");
  database_.leave_checkpoints_to_caller(log_pages_);
  if (!is_new) return;
  database_.execute(
      fmt::format("BEGIN;"
                  "CREATE TABLE records (key INTEGER PRIMARY KEY, kind INTEGER NOT NULL, data BLOB NOT NULL);"
                  "CREATE TABLE progress (last_index INTEGER NOT NULL, position BLOB);"
                  "INSERT INTO progress VALUES (0, NULL);"
                  "PRAGMA application_id = {}; PRAGMA user_version = {};"
                  "COMMIT",
                  application_id, state_format)
          .c_str());
}

std::unique_ptr<State> SqliteStore::load() {
  auto state = std::make_unique<State>();
  sqlite::Statement rows(database_, select_all);
  while (rows.step()) {
    const std::uint64_t number = number_of(rows.integer(0));
    try {
      state->restore(number, static_cast<RecordKind>(rows.integer(1)), rows.bytes(2));
    } catch (const Error& error) {
      fail(error.fault(), "cannot load row {} of {}: {}", number, database_.path(), error.what());
    }
  }
  state->restored(index());
  return state;
}

Index SqliteStore::index() {
  return static_cast<Index>(database_.integer("SELECT last_index FROM progress"));
}

std::string SqliteStore::position() {
  sqlite::Statement progress(database_, "SELECT position FROM progress");
  return progress.step() ? std::string(progress.bytes(0)) : "";
}

std::pair<Batch, std::string> SqliteStore::dump() {
  // All that is read while one statement is unfinished is of the same instant.
  sqlite::Statement progress(database_, "SELECT position FROM progress");
  progress.step();
  Batch all{.index = index(), .replaces_all = true};
  for (sqlite::Statement rows(database_, select_all); rows.step();) all.rows.push_back(row_at(rows));
  return {std::move(all), std::string(progress.bytes(0))};
}

std::vector<Row> SqliteStore::rows_erased_by(const Batch& batch) {
  std::vector<Row> rows;
  sqlite::Statement find(database_, "SELECT key, kind, data FROM records WHERE key = ?");
  for (const Row& row : batch.rows) {
    if (!row.data.empty()) continue;
    for (find.bind(1, key_of(row.kind, row.number)); find.step();) rows.push_back(row_at(find));
  }
  return rows;
}

void SqliteStore::commit(const Batch& batch, std::string_view position) {
  // Before the write, so that a failure here cannot be taken for the loss of what is stored.
  if (log_pages_ >= sqlite::Checkpointer::shortest_log) {
    if (!checkpointer_) checkpointer_.emplace(database_.path());
    checkpointer_->catch_up(log_pages_);
  }
  database_.execute("BEGIN IMMEDIATE");
  try {
    if (batch.replaces_all) database_.execute("DELETE FROM records");
    sqlite::Statement put(
        database_, "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET kind = ?2, data = ?3");
    sqlite::Statement erase(database_, "DELETE FROM records WHERE key = ?");
    for (const Row& row : batch.rows) {
      const std::int64_t key = key_of(row.kind, row.number);
      if (row.data.empty()) {
        erase.bind(1, key).step();
      } else {
        put.bind(1, key).bind(2, static_cast<std::int64_t>(row.kind)).bind(3, row.data).step();
      }
    }
    sqlite::Statement(database_, "UPDATE progress SET last_index = ?, position = ?")
        .bind(1, static_cast<std::int64_t>(batch.index))
        .bind(2, position)
        .step();
    database_.execute("COMMIT");
  } catch (...) {
    database_.roll_back();
    throw;
  }
}

}  // namespace orch
