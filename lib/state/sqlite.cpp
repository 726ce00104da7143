#include "lib/state/sqlite.hpp"

#include <unistd.h>

#include <cerrno>
#include <utility>

#include <sqlite3.h>

#include "lib/base/error.hpp"
#include "lib/base/text.hpp"

namespace orch::sqlite {

void fail_damaged(const std::string& path, std::string_view how) {
  fail(
      Fault::internal,
      "{} is damaged: {}. Tasks keep running meanwhile. One of several servers copies the others' state once "
      "you move {}* aside. For a lone server, move its whole directory aside, start it, and run "
      "`orch operator snapshot restore`",
      path, how, path);
}

Database::Database(std::string path, Access access)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close_v2) {
  sqlite3* opened = nullptr;
  const int mode = access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  const int status = sqlite3_open_v2(path_.c_str(), &opened, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) report_failure();
  // An operator may have the file open in the sqlite3 shell.
  sqlite3_busy_timeout(opened, 5000);
}

void Database::execute(const char* sql) {
  if (sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) report_failure();
}

std::int64_t Database::integer(const char* sql) {
  Statement query(*this, sql);
  return query.step() ? query.integer(0) : 0;
}

void Database::transaction(const char* begin, const std::function<void()>& work) {
  Statement(*this, begin).step();
  try {
    work();
    Statement(*this, "COMMIT").step();
  } catch (...) {
    // SQLite may have done so already.
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

std::string Database::text(const char* sql) {
  Statement query(*this, sql);
  return query.step() ? std::string(query.bytes(0)) : "";
}

void Database::keep_log_at_close(bool keeps) {
  if (sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keeps ? 1 : 0, nullptr) != SQLITE_OK)
    report_failure();
}

std::string Database::image() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(handle_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) report_failure();
  return {reinterpret_cast<const char*>(bytes.get()), static_cast<std::size_t>(size)};
}

void Database::report_failure() const {
  const int code = sqlite3_errcode(handle_.get());
  const int system =
      code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(handle_.get()) : 0;
  if (code == SQLITE_FULL || system == ENOSPC || system == EDQUOT || system == EFBIG) {
    fail(Fault::no_space, "cannot write {}: the disk is full; free some space there and try again", path_);
  }
  // orch's statements are fixed, so a plain error means that the schema is not what was written. And a
  // flipped bit in the header can make a file that may be written pass for one that may not.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
      (sqlite3_extended_errcode(handle_.get()) == SQLITE_READONLY && access(path_.c_str(), W_OK) == 0)) {
    fail_damaged(path_, printable(sqlite3_errmsg(handle_.get())));
  }
  fail(Fault::internal, "cannot use {}: {}{}", path_, sqlite3_errmsg(handle_.get()),
       system != 0 ? ": " + describe_errno(system) : "");
}

Statement::Statement(Database& database, const char* sql) : database_(database) {
  Database::Prepared& idle = database.idle_statements_;
  auto found = idle.find(sql);
  if (found == idle.end()) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database.handle_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK)
      database.report_failure();
    found = idle.try_emplace(sql, prepared, sqlite3_finalize).first;
  }
  prepared_ = idle.extract(found);
}

Statement::~Statement() {
  sqlite3_reset(handle());
  sqlite3_clear_bindings(handle());
  database_.idle_statements_.insert(std::move(prepared_));
}

Statement& Statement::bind(int parameter, std::int64_t number) {
  if (sqlite3_bind_int64(handle(), parameter, number) != SQLITE_OK) database_.report_failure();
  return *this;
}

Statement& Statement::bind(int parameter, std::string_view bytes) {
  if (sqlite3_bind_blob64(handle(), parameter, bytes.data(), bytes.size(), SQLITE_STATIC) != SQLITE_OK)
    database_.report_failure();
  return *this;
}

bool Statement::step() {
  if (sqlite3_step(handle()) == SQLITE_ROW) return true;
  if (sqlite3_reset(handle()) != SQLITE_OK) database_.report_failure();
  return false;
}

std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(handle(), column); }

std::string_view Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(handle(), column))};
}

}  // namespace orch::sqlite
