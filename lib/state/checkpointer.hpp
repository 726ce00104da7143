#pragma once

#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "lib/base/alarm.hpp"
#include "lib/state/sqlite.hpp"

namespace orch::sqlite {

// Copies a database's write-ahead log into the database on a thread of its own. Left to SQLite, that is
// done inside a commit, which then takes several times as long.
class Checkpointer {
 public:
  // In pages. Below the first, a copy is not worth its flushes.
  static constexpr int shortest_log = 500;
  static constexpr int longest_log = 4000;

  explicit Checkpointer(const std::string& path);

  // For the writer to call between transactions, with the size of its log.
  void catch_up(int log_pages);

 private:
  void copy_log();
  void run(const std::stop_token& stop);

  Database database_;
  std::mutex copying_;
  Alarm alarm_;
  std::jthread thread_;
};

}  // namespace orch::sqlite
