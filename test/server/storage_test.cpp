#include <algorithm>
#include <filesystem>
#include <future>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "lib/base/checksum.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/base/id.hpp"
#include "lib/reflect/packing.hpp"
#include "lib/state/sqlite_store.hpp"
#include "test/support/catch.hpp"
#include "test/support/temp_dir.hpp"

using namespace orch;
using Catch::Contains;
using test::TempDir;
namespace fs = std::filesystem;

namespace {

Batch document(Index index, std::uint64_t row, std::size_t size) {
  return {index,
          {{row, RecordKind::document, pack(Document{"c", std::to_string(row), std::string(size, 'x')})}}};
}

// Pages of each kind: inner ones, leaves, overflow and free ones.
void fill(SqliteStore& store) {
  Index index = 1;
  for (std::uint64_t row = 1; row <= 60; ++row)
    store.commit(document(++index, row, row % 20 == 0 ? 20'000 : 300));
  store.commit({++index, {{40, RecordKind::document}}});
}

std::string contents(const std::string& path) {
  SqliteStore(path).load();
  return pack(SqliteStore::dump(path).first);
}

}  // namespace

TEST_CASE("a flipped bit in the database is called damage, or changes nothing") {
  const TempDir folder;
  const std::string path = folder.path() + "/state.db";
  fill(*std::make_unique<SqliteStore>(path));
  const std::string expected = contents(path);
  const std::string sound = read_file(path);
  // Every bit of the header, and seeded ones in the schema, in the pages' own headers and anywhere.
  std::vector<std::size_t> bits(100 * 8);
  std::iota(bits.begin(), bits.end(), 0);
  Random random(1);
  for (int round = 0; round < 150; ++round) {
    bits.push_back(8192 * 8 - 1 - random.below(400 * 8));
    bits.push_back(random.below(sound.size() / 8192) * 8192 * 8 + random.below(32 * 8));
    bits.push_back(random.below(sound.size() * 8));
  }
  int refusals = 0;
  for (const std::size_t bit : bits) {
    CAPTURE(bit / 8, bit % 8);
    std::string altered = sound;
    altered[bit / 8] = static_cast<char>(altered[bit / 8] ^ (1 << bit % 8));
    for (const char* suffix : {"-wal", "-shm"}) fs::remove(path + suffix);
    replace_file(path, altered, 0600, Sync::skip);
    try {
      const bool is_unchanged = contents(path) == expected;
      CHECK(is_unchanged);
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Contains("is damaged") && Contains("snapshot restore") && !Contains("newer"));
      ++refusals;
    }
  }
  CHECK(refusals > 300);
}

TEST_CASE("a row that is missing, or is back as it once was, is damage") {
  const TempDir folder;
  const std::string path = folder.path() + "/state.db";
  SqliteStore store(path);
  fill(store);
  sqlite::Database other(path);
  other.execute("CREATE TEMP TABLE old AS SELECT * FROM records");
  store.commit(document(100, 7, 5));
  other.execute(GENERATE("DELETE FROM records WHERE key = 9", "REPLACE INTO records SELECT * FROM old"));
  CHECK_THROWS_WITH(store.load(), Contains("is damaged: some of its rows"));
  CHECK_THROWS_WITH(SqliteStore::dump(path), Contains("is damaged"));
}

TEST_CASE("a directory that has held state does not start without it") {
  const TempDir folder;
  const std::string path = folder.path() + "/state.db";
  fill(*std::make_unique<SqliteStore>(path));
  SECTION("cut to nothing") {
    fs::resize_file(path, 0);
    CHECK_THROWS_WITH(SqliteStore(path), Contains("is damaged: it is empty"));
    CHECK(fs::file_size(path) == 0);
  }
  SECTION("cut short") {
    fs::resize_file(path, fs::file_size(path) / 2);
    CHECK_THROWS_WITH(contents(path), Contains("is damaged"));
  }
  SECTION("removed") {
    fs::remove(path);
    CHECK_THROWS_WITH(SqliteStore(path), Contains("is missing, though this data_dir has held state"));
    SqliteStore replica(path, SqliteStore::Copies::on_other_servers);
    CHECK_THROWS_WITH(replica.check_nothing_lost(), Contains("ends at index 0, but had reached 62"));
  }
}

TEST_CASE("commits that were lost with the write-ahead log are missed") {
  const TempDir folder;
  const TempDir after_crash;
  SqliteStore store(folder.path() + "/state.db");
  fill(store);
  fs::copy(folder.path(), after_crash.path());
  const std::string path = after_crash.path() + "/state.db";
  std::string log = read_file(path + "-wal");
  log[log.size() / 2] ^= 1;
  replace_file(path + "-wal", log);
  CHECK_THROWS_WITH(SqliteStore(path), Contains("but had reached 62") && Contains("last-index"));
  const bool is_untouched =
      read_file(path + "-wal") == log && read_file(path) == read_file(folder.path() + "/state.db");
  CHECK(is_untouched);
  const std::string mark = after_crash.path() + "/last-index";
  for (const std::string& damaged : {std::string(), "1" + read_file(mark).substr(1)}) {
    replace_file(mark, damaged);
    CHECK_THROWS_WITH(SqliteStore(path), Contains("last-index is damaged"));
  }
  fs::remove(mark);
  CHECK(SqliteStore(path).load()->index() < 62);
}

TEST_CASE("copies that are taken beside a busy writer are whole") {
  const TempDir folder;
  const std::string path = folder.path() + "/state.db";
  SqliteStore store(path);
  std::future<void> writer = std::async(std::launch::async, [&] {
    for (Index index = 1; index <= 600; ++index) store.commit(document(index, 1 + index % 50, 30'000));
  });
  do {
    const Batch copy = SqliteStore::dump(path).first;
    REQUIRE(copy.rows.size() == std::min<std::size_t>(copy.index, 50));
  } while (writer.wait_for(0s) != std::future_status::ready);
  writer.get();
  CHECK(sqlite::Database(path).text("PRAGMA integrity_check") == "ok");
}

TEST_CASE("a checksum is the usual CRC-32, however its bytes are divided") {
  CHECK(checksum("123456789") == 0xcbf43926);
  CHECK(checksum("6789", checksum({}, checksum("12345"))) == 0xcbf43926);
}

TEST_CASE("no flipped bit of a small record passes, even for one of format 1") {
  const std::string stored = with_checksum("a record");
  CHECK(verified(stored) == "a record");
  CHECK(verified("a record") == "a record");
  for (std::size_t bit = 0; bit < stored.size() * 8; ++bit) {
    std::string altered = stored;
    altered[bit / 8] = static_cast<char>(altered[bit / 8] ^ (1 << bit % 8));
    CHECK_FALSE(verified(altered));
  }
}
