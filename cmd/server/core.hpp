#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>

#include "cmd/server/agenda.hpp"
#include "cmd/server/evaluator.hpp"
#include "cmd/server/liveness.hpp"
#include "cmd/server/turn.hpp"

namespace orch::server {

// The server without its threads, clock and disk: a state machine that is told the time, and hands back
// what to store. All that it knows beyond the state it works out again from the state when it starts.
class Core {
 public:
  Core(std::unique_ptr<State> state, Settings settings, Liveness& liveness, std::uint64_t seed, Time now,
       ScheduleFunction schedule = scheduler::schedule);

  const State& state() const { return *state_; }
  Evaluator::Backlog backlog() const { return evaluator_.backlog(); }

  // A turn for a request. Call `finish` after it, even if the request throws.
  Turn begin(Time now);
  // A turn of the core's own, for a bounded piece of whatever is due. Call `finish` after it.
  void work(Time now);
  // Adds the evaluations that the turn's changes call for, so that both are stored together.
  ChangeSet finish();
  // When `work` next has something to do.
  Time next_wake() const;
  // For a core that only holds a copy of another's state, and takes no turns.
  ChangeSet replay(const Batch& batch, std::span<const Row> erased) { return state_->replay(batch, erased); }

 private:
  struct Consequences {
    std::set<Id> changed_nodes;
    std::set<Id> nodes_with_room;
    // Of the last allocation. Those of one job come in long runs.
    const Job* job = nullptr;
  };

  void react(Turn& turn, const Change& change, Consequences& consequences);
  void react_to_node(Turn& turn, const Node* before, const Node* after);
  void react_to_alloc(Turn& turn, const Allocation* before, const Allocation& after,
                      Consequences& consequences);
  void react_to_job(const Job& job);
  void offer_to_system_jobs(Turn& turn, Id node_id, bool node_changed);
  void review_job(const JobKey& key);

  void run_controllers(Turn& turn);
  void collect_some_garbage(Turn& turn);

  std::unique_ptr<State> state_;
  Settings settings_;
  Liveness& liveness_;
  Random random_;
  Evaluator evaluator_;
  std::set<JobKey> system_jobs_;
  Agenda<JobKey> jobs_to_review_;
  Agenda<Id> nodes_to_review_;
  Time next_collection_;
  // Set while a collection is under way: the first job that it has not yet seen.
  std::optional<JobKey> collected_up_to_;
};

}  // namespace orch::server
