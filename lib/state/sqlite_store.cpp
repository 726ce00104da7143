#include "lib/state/sqlite_store.hpp"

#include <filesystem>
#include <functional>

#include "lib/base/error.hpp"
#include "lib/state/history/history_table.hpp"
#include "lib/state/state_loader.hpp"

namespace orch {
namespace {

namespace fs = std::filesystem;

std::string created_if_new(const std::string& path, const CommitMark& mark, SqliteStore::Copies copies) {
  if (fs::exists(path)) {
    // SQLite would take it for a new database, and delete its log.
    if (fs::file_size(path) == 0) sqlite::fail_damaged(path, "it is empty");
    return path;
  }
  const fs::path directory = fs::path(path).parent_path();
  const bool held_state = mark.found() || fs::exists(path + "-wal") || fs::exists(directory / "keys");
  if (held_state && copies == SqliteStore::Copies::only_here) {
    fail(Fault::internal,
         "{} is missing, though this data_dir has held state. Put it back; or move {} aside, start the "
         "server, "
         "and run `orch operator snapshot restore`. Tasks keep running meanwhile",
         path, directory.native());
  }
  for (const char* suffix : {"-wal", "-shm"}) fs::remove(path + suffix);
  state_file::create(path);
  return path;
}

}  // namespace

SqliteStore::SqliteStore(const std::string& path, Copies copies, const HistoryLimits& history_limits)
    : history_limits_(history_limits),
      mark_(fs::path(path).replace_filename("last-index")),
      database_(created_if_new(path, mark_, copies)) {
  // Until it is known to be sound, so that a refusal leaves all there is to repair.
  database_.keep_log_at_close(true);
  state_file::prepare(database_);
  if (copies == Copies::only_here) check_nothing_lost();
  mark_.create();
  pages_checked_ = std::async(std::launch::async, [path] {
    sqlite::Database database(path, sqlite::Database::Access::read);
    state_file::check_pages(database);
  });
}

void SqliteStore::check_nothing_lost() {
  const Index index = state_file::read_last_commit(database_).index;
  if (index >= mark_.found().value_or(0)) return;
  fail(Fault::internal,
       "{0} ends at index {1}, but had reached {2}: it or {0}-wal is damaged, missing or an old copy. Put "
       "back "
       "both as they were; or remove {3} to go on without the later changes, which stops the tasks that they "
       "started",
       database_.path(), index, *mark_.found(), mark_.path());
}

std::unique_ptr<State> SqliteStore::load() {
  StateLoader loader(database_.path());
  const Index index = state_file::read_rows(database_, std::bind_front(&StateLoader::add, &loader)).index;
  pages_checked_.get();
  std::unique_ptr<State> state = loader.finish(index);
  database_.keep_log_at_close(false);
  return state;
}

state_file::LastCommit SqliteStore::verify() {
  pages_checked_.get();
  return state_file::read_rows(database_, [](std::uint64_t, RecordKind, std::string_view) {});
}

std::pair<Batch, std::string> SqliteStore::dump(const std::string& path) {
  // Only to read, so that it makes no checkpoint.
  sqlite::Database database(path, sqlite::Database::Access::read);
  Batch all{.replaces_all = true};
  state_file::LastCommit commit =
      state_file::read_rows(database, [&](std::uint64_t number, RecordKind kind, std::string_view data) {
        all.rows.push_back({number, kind, std::string(data)});
      });
  all.index = commit.index;
  return {std::move(all), std::move(commit.position)};
}

void SqliteStore::commit(const Batch& batch, std::string_view position) {
  pages_checked_.get();
  state_file::write(database_, batch, position, history_limits_);
  mark_.set(batch.index);
  database_.keep_log_at_close(false);
}

HistoryPage SqliteStore::history(const HistoryQuery& query) const {
  // A connection of its own holds up no commit, and its cache goes with it.
  sqlite::Database database(database_.path(), sqlite::Database::Access::read);
  return history_table::find(database, query, history_limits_, wall_clock());
}

void SqliteStore::add_to_history(std::span<const FinishedTask> tasks) {
  pages_checked_.get();
  database_.transaction("BEGIN IMMEDIATE",
                        [&] { history_table::append(database_, tasks, history_limits_, wall_clock()); });
}

std::int64_t SqliteStore::last_in_history() { return history_table::last_number(database_); }

}  // namespace orch
