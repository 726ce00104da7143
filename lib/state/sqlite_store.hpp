#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/state/commit_mark.hpp"
#include "lib/state/sqlite.hpp"
#include "lib/state/state_file.hpp"
#include "lib/state/store.hpp"

namespace orch {

// A server's state in one SQLite file. It never serves what is damaged, or less than it once acknowledged.
class SqliteStore : public Store {
 public:
  enum class Copies { only_here, on_other_servers };

  // Makes the file, if its directory has never held state or other servers can supply that.
  explicit SqliteStore(const std::string& path, Copies copies = Copies::only_here,
                       const HistoryLimits& history_limits = {});

  std::unique_ptr<State> load() override;
  void commit(const Batch& batch) override { commit(batch, {}); }
  HistoryPage history(const HistoryQuery& query) const override;

  // `position` says where in a cluster's log the batch leaves this store. It is empty for a lone server.
  void commit(const Batch& batch, std::string_view position);
  // Checks every row on the way.
  state_file::LastCommit verify();
  // Throws if it lacks commits that it once had.
  void check_nothing_lost();
  std::vector<Row> rows_erased_by(const Batch& batch) { return state_file::rows_erased_by(database_, batch); }

  // For entries that come from another server's history, and not with their batches.
  void add_to_history(std::span<const FinishedTask> tasks);
  std::int64_t last_in_history();

  // All rows, and the position that goes with them, while a store may be writing to that file.
  static std::pair<Batch, std::string> dump(const std::string& path);

 private:
  const HistoryLimits history_limits_;
  CommitMark mark_;
  sqlite::Database database_;
  // It takes about as long as loading, so the two are done side by side. Nothing is written before its end.
  std::shared_future<void> pages_checked_;
};

}  // namespace orch
