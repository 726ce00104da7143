#include "cmd/server/files/keeper.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "cmd/server/files/stage_outputs.hpp"
#include "cmd/server/server.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/waiting.hpp"
#include "lib/files/tree.hpp"
#include "lib/model/job/files.hpp"

namespace orch::server {
namespace {

// A sender renews its pieces more often than this.
constexpr Duration shortest_safe_threshold = 5min;

using DigestsByNamespace = NameMap<std::set<std::string>>;

DigestsByNamespace named_sets(Server& server) {
  DigestsByNamespace sets;
  const auto add = [&](const std::string& ns, const std::string& digest) {
    if (is_digest(digest)) sets[ns].insert(digest);
  };
  const auto scan = [&](const auto& table_of, auto cursor, const auto& visit) {
    const auto first = cursor;
    const auto start = [&](const State& state) {
      cursor = first;
      return state.index();
    };
    server.read(start, {}, [&](const State& state) {
      return scan_slice(table_of(state), cursor, [&](const auto& key, const auto& entry) {
        visit(key, entry);
        return true;
      });
    });
  };
  scan([](const State& state) -> const auto& { return state.cluster().jobs; }, JobKey(),
       [&](const JobKey& key, const JobEntry& entry) {
         for (const JobPtr& version : entry.versions) {
           for (const TaskGroup& group : version->groups) {
             for (const std::string& digest : group.input_files) add(key.ns, digest);
           }
         }
       });
  scan([](const State& state) -> const auto& { return state.allocs(); }, Id(),
       [&](Id, const State::AllocSlot& slot) {
         const Allocation& alloc = *slot.record;
         for (const std::string& digest : alloc.group().input_files) add(alloc.job->ns, digest);
         const Box<AllocFiles> files = alloc.report.get(&AllocReport::files);
         if (!files) return;
         add(alloc.job->ns, files->outputs);
         add(alloc.job->ns, files->returned);
       });
  scan([](const State& state) -> const auto& { return state.collection(StoredOutput::collection); },
       std::string(),
       [&](const std::string& key, const State::Slot<Document>& slot) {
         add(key.substr(0, key.find('/')), unpack<StoredOutput>(slot.record->packed).digest);
       });
  return sets;
}

// A job may name any piece as its set.
Strings pieces_if_index(const std::string& bytes) {
  try {
    return files::pieces_of(bytes);
  } catch (const Error&) {
    return {};
  }
}

DigestsByNamespace named_pieces(Server& server, ReplicatedStore& store, const std::stop_token& stop) {
  DigestsByNamespace pieces;
  for (const auto& [ns, sets] : named_sets(server)) {
    for (const std::string& set : sets) {
      if (stop.stop_requested()) fail(Fault::unavailable, "the collection of files was given up");
      const std::optional<std::string> index = store.get(ns, set, stop);
      if (!index) continue;
      pieces[ns].insert(set);
      for (std::string& piece : pieces_if_index(*index)) pieces[ns].insert(std::move(piece));
    }
  }
  return pieces;
}

// Gives those that the store lacks.
DigestsByNamespace renew_all(const StoreLink& link, const DigestsByNamespace& pieces,
                             const std::stop_token& stop) {
  DigestsByNamespace lacking;
  for (const auto& [ns, digests] : pieces) {
    for (auto next = digests.begin(); next != digests.end();) {
      StoreCall call{StoreAction::renew, ns};
      while (next != digests.end() && call.digests.size() < files::max_digests_a_call)
        call.digests.push_back(*next++);
      for (std::string& digest : link(call, stop).missing) lacking[ns].insert(std::move(digest));
    }
  }
  return lacking;
}

}  // namespace

FileKeeper::FileKeeper(ReplicatedStore& store, Settings settings, FindServer find_server)
    : store_(store), settings_(settings), find_server_(std::move(find_server)) {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    repeat("collect files", stop, [&] {
      if (!sleep_for(settings_.interval, stop)) return;
      if (const std::shared_ptr<Server> server = find_server_()) collect(*server, settings_.threshold, stop);
    });
  });
}

void FileKeeper::collect_now(Server& server, const std::stop_token& stop) {
  collect(server, std::min(settings_.threshold, shortest_safe_threshold), stop);
}

void FileKeeper::collect(Server& server, Duration threshold, const std::stop_token& stop) {
  // One server's trouble must not keep the others from their turn.
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      if (!stop.stop_requested()) log::warn("files", "a server's store was not seen to: {}", error.what());
    }
  };
  // The dates come first, so that whatever is renewed from here on is later.
  std::vector<std::pair<StoreLink, Time>> stores;
  bool is_any_used = false;
  for (const StoreLink& link : store_.stores()) {
    attempt([&] {
      const StoreReply reply = link({StoreAction::look}, stop);
      is_any_used = is_any_used || reply.was_ever_used;
      stores.emplace_back(link, reply.date);
    });
  }
  if (!is_any_used) return;
  const DigestsByNamespace pieces = named_pieces(server, store_, stop);
  for (const std::pair<StoreLink, Time>& store : stores) {
    attempt([&] {
      const auto& [link, date] = store;
      const DigestsByNamespace lacking = renew_all(link, pieces, stop);
      link({.action = StoreAction::sweep, .date = date - threshold}, stop);
      for (const auto& [ns, digests] : lacking) {
        for (const std::string& digest : digests) {
          if (std::optional<std::string> bytes = store_.get(ns, digest, stop))
            link({StoreAction::put, ns, {digest}, std::move(*bytes)}, stop);
        }
      }
    });
  }
}

}  // namespace orch::server
