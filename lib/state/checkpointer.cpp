#include "lib/state/checkpointer.hpp"

#include "lib/base/error.hpp"
#include "lib/base/log.hpp"

namespace orch::sqlite {

Checkpointer::Checkpointer(const std::string& path) : database_(path) {
  database_.execute("PRAGMA synchronous = FULL");
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Checkpointer::catch_up(int log_pages) {
  // SQLite starts its log again only when all of it has been copied, which never happens while commits
  // keep coming. So at some size the writer waits for the rest.
  if (log_pages >= longest_log) return copy_log();
  alarm_.ring();
}

void Checkpointer::copy_log() {
  const std::lock_guard lock(copying_);
  try {
    database_.execute("PRAGMA wal_checkpoint(PASSIVE)");
  } catch (const Error& error) {
    // All is still in the log. If the cause lasts, a commit will meet it and say so.
    log::debug("state", "a checkpoint failed: {}", error.what());
  }
}

void Checkpointer::run(const std::stop_token& stop) {
  for (;;) {
    alarm_.wait_until(Time::max(), stop);
    if (stop.stop_requested()) return;
    copy_log();
  }
}

}  // namespace orch::sqlite
