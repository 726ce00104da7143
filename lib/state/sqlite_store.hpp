#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/state/checkpointer.hpp"
#include "lib/state/sqlite.hpp"
#include "lib/state/store.hpp"

namespace orch {

// The version of the database's layout and of the records in it.
inline constexpr std::int64_t state_format = 1;

class SqliteStore : public Store {
 public:
  // Makes the file if there is none. One of a newer format is refused untouched.
  explicit SqliteStore(const std::string& path);

  std::unique_ptr<State> load() override;
  void commit(const Batch& batch) override { commit(batch, {}); }

  // `position` says where in a cluster's log the batch leaves this store. It is empty for a lone server.
  void commit(const Batch& batch, std::string_view position);
  std::string position();
  Index index();
  // All rows, and the position that goes with them, though another connection be writing.
  std::pair<Batch, std::string> dump();
  // What the rows that the batch would erase hold now.
  std::vector<Row> rows_erased_by(const Batch& batch);

 private:
  int log_pages_ = 0;
  sqlite::Database database_;
  // Started when there is first enough for it to do.
  std::optional<sqlite::Checkpointer> checkpointer_;
};

}  // namespace orch
