#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// The little of SQLite that orch uses. A failure throws an Error that names the file.
namespace orch::sqlite {

// Says what is wrong with a server's database, and how to recover.
[[noreturn]] void fail_damaged(const std::string& path, std::string_view how);

class Database {
 public:
  enum class Access { read, write };
  // The file must exist.
  explicit Database(std::string path, Access access = Access::write);

  void execute(const char* sql);
  // The first column of the first row.
  std::int64_t integer(const char* sql);
  // Runs `begin` and then the work, which is undone if it throws.
  void transaction(const char* begin, const std::function<void()>& work);
  std::string text(const char* sql);
  // Otherwise closing copies what it can read of the write-ahead log into the file, and deletes the log.
  void keep_log_at_close(bool keeps);
  // What its file would hold.
  std::string image();
  const std::string& path() const { return path_; }

 private:
  friend class Statement;
  using Prepared = std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>, std::less<>>;
  [[noreturn]] void report_failure() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  // By their text. Preparing a small commit's statements would cost more than running them.
  Prepared idle_statements_;
};

class Statement {
 public:
  Statement(Database& database, const char* sql);
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement();

  // Parameters count from 1, columns from 0. Bound bytes must last until `step` returns false.
  Statement& bind(int parameter, std::int64_t number);
  Statement& bind(int parameter, std::string_view bytes);
  // True for a row. After the last, the statement is ready to run again.
  bool step();
  std::int64_t integer(int column) const;
  std::string_view bytes(int column) const;

 private:
  sqlite3_stmt* handle() const { return prepared_.mapped().get(); }

  Database& database_;
  Database::Prepared::node_type prepared_;
};

}  // namespace orch::sqlite
