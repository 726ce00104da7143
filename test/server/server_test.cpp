#include "cmd/server/server.hpp"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <latch>

#include "cmd/server/node_service.hpp"
#include "lib/base/error.hpp"
#include "lib/base/file.hpp"
#include "lib/reflect/packing.hpp"
#include "lib/state/sqlite_store.hpp"
#include "test/server/rig.hpp"
#include "test/support/catch.hpp"
#include "test/support/temp_dir.hpp"

namespace orch::test {
namespace {

using server::Server;

class FlakyStore : public MemoryStore {
 public:
  explicit FlakyStore(std::atomic<bool>& is_full) : is_full_(is_full) {}

  void commit(const Batch& batch) override {
    if (is_full_) fail(Fault::no_space, "the disk is full");
    MemoryStore::commit(batch);
  }

 private:
  std::atomic<bool>& is_full_;
};

Index submit(Server& server, const std::string& id) {
  return server.write([&](server::Turn& turn) { submit_job(turn, job_of(id, "batch")); });
}

bool has_job(Server& server, const std::string& id) {
  return server.read([&](const State& state) -> Index { return state.job({"default", id}) ? 1 : 0; }) == 1;
}

TEST_CASE("a write that cannot be stored fails, is seen by nobody, and loses nothing acknowledged") {
  std::atomic<bool> is_full = false;
  Server server({}, std::make_unique<FlakyStore>(is_full));
  submit(server, "before");
  is_full = true;
  CHECK_THROWS_WITH(submit(server, "during"), "the disk is full");
  CHECK(has_job(server, "before"));
  CHECK_FALSE(has_job(server, "during"));
  is_full = false;
  // The core's own work may have been caught by the same failure.
  for (int tries = 0; !has_job(server, "after") && tries < 3; ++tries) {
    try {
      submit(server, "after");
    } catch (const Error& error) {
      CHECK(error.fault() == Fault::no_space);
    }
  }
  CHECK(has_job(server, "after"));
}

TEST_CASE("all the nodes that wait for a commit hear how it went") {
  struct SlowStore : FlakyStore {
    SlowStore(std::atomic<bool>& is_full, std::shared_future<void> gate)
        : FlakyStore(is_full), gate(std::move(gate)) {}
    void commit(const Batch& batch) override {
      gate.wait();
      FlakyStore::commit(batch);
    }
    std::shared_future<void> gate;
  };
  constexpr int nodes = 50;
  std::atomic<bool> is_full = GENERATE(false, true);
  std::promise<void> gate;
  Server server({}, std::make_unique<SlowStore>(is_full, gate.get_future().share()));
  std::latch turns(nodes);
  const auto change = [&](server::Turn& turn) {
    turn.state.put(SchedulerConfig());
    turns.count_down();
  };
  std::vector<std::future<Index>> writes(nodes);
  for (std::future<Index>& write : writes)
    write = std::async(std::launch::async, [&] { return server.write(change, server::Urgency::fleet); });
  turns.wait();
  gate.set_value();
  for (std::future<Index>& write : writes) {
    if (is_full) {
      CHECK_THROWS_WITH(write.get(), "the disk is full");
    } else {
      CHECK(write.get() > 0);
    }
  }
}

TEST_CASE("a turn that throws changes nothing") {
  Server server({}, std::make_unique<MemoryStore>());
  const auto half_done = [](server::Turn& turn) {
    submit_job(turn, job_of("half", "batch"));
    fail(Fault::invalid, "refused");
  };
  const auto index = [&] { return server.read([](const State& state) { return state.index(); }); };
  const Index before = index();
  CHECK_THROWS_WITH(server.write(half_done), "refused");
  CHECK_FALSE(has_job(server, "half"));
  CHECK(index() == before);
}

TEST_CASE("a write gets its turn while a scan goes on") {
  Server server({}, std::make_unique<MemoryStore>());
  std::jthread writer;
  const auto begin = [](const State& state) { return state.index(); };
  // It would never end if it kept the state to itself.
  const Index index = server.read(begin, {}, [&](const State& state) {
    if (!writer.joinable()) writer = std::jthread([&] { submit(server, "between"); });
    return !state.job({"default", "between"});
  });
  CHECK(index < server.read(begin));
}

TEST_CASE("a blocked read is woken by its own topic alone") {
  Server server({}, std::unique_ptr<Store>());
  const JobKey key{"default", "wanted"};
  std::promise<void> parked;
  int looks = 0;
  std::future<Index> reader = std::async(std::launch::async, [&] {
    return server.read(
        [&](const State& state) -> Index {
          if (++looks == 1) parked.set_value();
          return state.job(key) ? state.job(key)->create_index : 0;
        },
        {.topics = {server::topic::of(key)}, .wait = 10min});
  });
  parked.get_future().wait();
  submit(server, "other");
  const Index index = submit(server, "wanted");
  CHECK(reader.get() == index);
  CHECK(looks == 2);
}

TEST_CASE("the feed keeps a burst for a follower, up to a bound, and only while it follows") {
  server::ChangeFeed feed(2);
  Index last = 0;
  const auto publish = [&](int sets, std::size_t changes) {
    for (int count = 0; count < sets; ++count)
      feed.publish(std::vector<ChangeSet>{{++last, std::vector<Change>(changes)}});
  };
  auto bookmark = feed.add_bookmark(0);
  publish(200, 3);
  CHECK(feed.follow(0, 0s, {}).sets.size() == 200);
  publish(60, 1000);
  CHECK(feed.follow(0, 0s, {}).has_gap);
  CHECK(feed.follow(0, 0s, {}).sets.size() == 50);
  bookmark.reset();
  publish(1, 1);
  CHECK(feed.follow(0, 0s, {}).sets.size() == 3);
}

TEST_CASE("a node is sent what is new, and its whole list only when that may have shrunk") {
  Server server({}, std::unique_ptr<Store>());
  const rpc::Credential node{{1, 1}, {2, 2}};
  answer(server, rpc::Register{{{node_with(node.node_id, 1000), node.secret}}});
  Index since = 0;
  const auto poll = [&] {
    const rpc::Assignments news = answer(server, rpc::AwaitAssignments{{node}, since, 10min}, {});
    since = news.index;
    return news.nodes.at(0);
  };
  CHECK(poll().all == std::vector<Id>());
  submit(server, "first");
  const Id first = poll().changed.at(0).id;
  submit(server, "second");
  const rpc::NodeAssignments second = poll();
  REQUIRE(second.changed.size() == 1);
  CHECK(second.changed[0].id != first);
  CHECK_FALSE(second.all);

  server.write([&](server::Turn& turn) { turn.state.erase_alloc(first); });
  const rpc::NodeAssignments collected = poll();
  CHECK(collected.changed.empty());
  CHECK(collected.all == std::vector{second.changed[0].id});
}

TEST_CASE("reports are stored while the scheduler never runs out of work") {
  const auto endless = [](const Cluster&, const JobEntry&, const Evaluation&, scheduler::Context&) {
    return scheduler::Plan{.unfinished = true};
  };
  Server server({}, std::make_unique<MemoryStore>(), endless);
  Index last = submit(server, "endless");
  for (int round = 0; round < 5; ++round) {
    const Index index = server.write(
        [](server::Turn& turn) {
          for (int number = 0; number < 500; ++number) turn.state.put(SchedulerConfig());
        },
        server::Urgency::bulk);
    CHECK(index > std::exchange(last, index));
  }
}

TEST_CASE("the database's log stays short under writes that never pause, and loses none") {
  const TempDir folder;
  const std::string path = folder.path() + "/state.db";
  SqliteStore store(path);
  constexpr std::uint64_t megabytes = 100;
  for (std::uint64_t number = 1; number <= megabytes; ++number)
    store.commit({number, {{number, RecordKind::document, std::string(1 << 20, 'x')}}});
  CHECK(std::filesystem::file_size(path + "-wal") < 40 << 20);
  CHECK(SqliteStore::dump(path).first.rows.size() == megabytes);
}

TEST_CASE("what was acknowledged is in the database when it is opened again") {
  const TempDir folder;
  const std::string path = folder.path() + "/state.db";
  Index acknowledged = 0;
  {
    Server server({}, std::make_unique<SqliteStore>(path));
    acknowledged = submit(server, "kept");
  }
  const std::unique_ptr<State> state = SqliteStore(path).load();
  CHECK(state->index() >= acknowledged);
  CHECK(state->job({"default", "kept"})->groups.at(0).tasks.at(0).config["command"].text() == "/bin/true");
}

TEST_CASE("a database of many allocations loads as it was, or is called damaged") {
  CoreRig rig;
  for (int node = 0; node < 10; ++node) rig.add_node(10'000'000);
  rig.submit(job_of("many", "batch", 7000));
  const auto rows_of = [](const State& state) {
    const ChangeSet all = state.dump();
    return pack_changes({&all, 1});
  };
  Batch stored = rows_of(rig.state());
  const TempDir folder;
  SqliteStore store(folder.path() + "/state.db");
  store.commit(stored);
  const std::unique_ptr<State> state = store.load();
  CHECK(state->allocs().size() == 7000);
  const bool is_same = pack(rows_of(*state)) == pack(stored);
  CHECK(is_same);

  store.commit({stored.index + 1,
                {{std::ranges::find(stored.rows, RecordKind::job, &Row::kind)->number, RecordKind::job}}});
  CHECK_THROWS_WITH(store.load(),
                    Catch::Contains("is damaged") && Catch::Contains("a job that is not stored"));
}

TEST_CASE("a database of a newer format, or of another program, is refused untouched") {
  const TempDir folder;
  const std::string path = folder.path() + "/state.db";
  const auto [change, message] = GENERATE(
      table<const char*, const char*>({{"PRAGMA user_version = 99; UPDATE progress SET checksum = 99",
                                        "has format 99, and this orch reads up to"},
                                       {"PRAGMA application_id = 1", "not an orch database"}}));
  SqliteStore(path).load();
  sqlite::Database(path).execute(change);
  const std::string before = read_file(path);
  CHECK_THROWS_WITH(SqliteStore(path), Catch::Contains(message));
  CHECK(read_file(path) == before);
}

TEST_CASE("a node with work joins only its own cluster, which a snapshot carries") {
  Server home({}, std::unique_ptr<Store>());
  Server stranger({}, std::unique_ptr<Store>());
  const rpc::Credential node{{1, 1}, {2, 2}};
  rpc::Register request{{{node_with(node.node_id, 1000), node.secret}}};
  const Id strangers_id = answer(stranger, request).cluster;
  request.cluster = answer(home, request).cluster;
  request.has_work = true;
  CHECK(answer(home, request).cluster == request.cluster);
  CHECK_THROWS_WITH(answer(stranger, request), Catch::Contains(strangers_id.str()));
  CHECK_THROWS_WITH(answer(stranger, rpc::AwaitAssignments{{node}, 0, 0s, request.cluster}, {}),
                    Catch::Contains("another cluster"));

  home.write([&](server::Turn& turn) { turn.state.erase_node(node.node_id); });
  ChangeSet all;
  home.read([&](const State& state) { return (all = state.dump()).index; });
  stranger.restore(pack_changes({&all, 1}));
  const Id homes_id = request.cluster;
  for (const Id known_as : {homes_id, strangers_id}) {
    request.cluster = known_as;
    CHECK(answer(stranger, request).cluster == homes_id);
  }
}

}  // namespace
}  // namespace orch::test
