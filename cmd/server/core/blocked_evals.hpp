#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cmd/server/core/fair_queue.hpp"
#include "cmd/server/core/keyed_queue.hpp"
#include "lib/model/cluster.hpp"
#include "scheduler/feasible/constraint_filter.hpp"

namespace orch::server {

struct HoldOffer {
  const Evaluation& eval;
  // It is yet to be tried on room that has come free.
  bool has_news = false;
  // It has been first of its namespace for so long that it goes ahead of shares.
  bool is_overdue = false;
};

// The jobs that wait for room, and which of them to try when some appears. Jobs that ask for the same
// form a line, of which only the first is looked at, so a long queue costs no more than a short one. Lines
// with the same constraints form an audience, which hears only of the nodes that meet those.
class BlockedJobs {
 public:
  // The job has just failed to fit in the cluster as it is now.
  void block(const Cluster& cluster, const Job& job, const EvalPtr& blocked_eval);
  void unblock(const JobKey& key);
  // For when its place in the queue has changed.
  void move(const JobKey& key, const scheduler::Place& place);
  bool contains(const JobKey& key) const { return waiting_.contains(key); }
  std::size_t size() const { return waiting_.size(); }

  // The node has changed, or something on it has ended.
  void note_room(Id node_id);
  // Something has ended that counted against the quota.
  void note_quota_room(const std::string& quota);
  // What the nodes will have once their batch work has ended is not what it was.
  void note_prospects(const Cluster& cluster, const std::set<Id>& node_ids);
  bool has_news() const { return !fresh_news_.empty() || !with_news_.empty() || !behind_.empty(); }

  // The first job in the queue that the news could help, or at which a long search has paused. It stays the
  // answer until it is blocked again or unblocked.
  std::optional<JobKey> next_to_try(const Cluster& cluster, Time now);
  // Whether the news may be of use to a job of that priority in another namespace.
  bool has_rival(const std::string& ns, std::int64_t priority) const {
    return behind_.has_rival(ns, priority);
  }

  // Offers room to hold to the first job of each scope, in the queue's order, until so many have taken some.
  // A line whose first job declines is not asked again until its prospects change.
  using TakesHold = std::function<bool(const JobEntry&, const HoldOffer&)>;
  void offer_holds(const Cluster& cluster, Time now, std::size_t most, const TakesHold& takes_hold);

 private:
  struct LineKey {
    std::string ns;
    std::string shape;
    auto operator<=>(const LineKey&) const = default;
  };
  // What a job was found to wait for besides room.
  struct Cause {
    std::string quota;
    int groups_over_quota = 0;
    int hopeless_groups = 0;

    static Cause of(const Evaluation& eval);
    bool operator==(const Cause&) const = default;
  };
  struct Audience {
    scheduler::ConstraintFilter filter;
    std::set<LineKey> lines;
    std::vector<Id> news;
  };
  struct Line {
    NameMap<Audience>::iterator audience;
    RankedKeys<JobKey, scheduler::Place> jobs;
    std::string scope;
    // That of the job which was tried last.
    Cause cause;
    bool has_gang = false;
    // How much of its audience's news is known to be of no use to it.
    std::size_t read = 0;
    // It is worth a try whatever the news.
    bool is_woken = false;
    bool may_hold = true;
  };
  struct Waiting {
    LineKey line;
    EvalPtr eval;
  };

  struct Front {
    EvalPtr eval;
    Time since;
  };

  std::optional<LineKey> overdue_line(const std::string& scope, const scheduler::Place& first, Time now);
  void spread_news(const Cluster& cluster);
  void refile(const LineKey& key, Line& line);
  void withdraw_contender(const LineKey& key, const Line& line);
  void wake(const LineKey& key, Line& line);
  bool could_help(const Cluster& cluster, Line& line, Time now) const;

  std::map<JobKey, Waiting> waiting_;
  std::map<LineKey, Line> lines_;
  NameMap<Audience> audiences_;
  // What no audience has heard yet, and the audiences that have heard something.
  std::set<Id> fresh_news_;
  std::set<std::string> with_news_;
  // The lines that are woken, or have not read all their news.
  FairQueue<LineKey> behind_;
  // The lines that may hold room, by scope.
  NameMap<FairQueue<LineKey>> contenders_;
  // By scope and namespace.
  NameMap<NameMap<Front>> fronts_;
};

}  // namespace orch::server
