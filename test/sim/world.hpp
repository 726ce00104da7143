#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "cmd/server/core/core.hpp"
#include "lib/state/store.hpp"
#include "test/sim/machine.hpp"

namespace orch::sim {

// Throws if the text is no valid job.
Job parse_job(const std::string& hcl);

// The real core on a virtual clock, with a store in memory and machines that only pretend.
class World {
 public:
  explicit World(std::uint64_t seed = 1, server::Settings settings = {},
                 server::ScheduleFunction schedule = scheduler::schedule);

  const State& state() const { return core_->state(); }
  const Cluster& cluster() const { return state().cluster(); }
  const std::map<Id, Machine>& machines() const { return machines_; }
  // By the server's wall clock.
  Time now() const { return now_ + wall_offset_; }
  Time steady_now() const { return now_; }

  // One turn of the server's, as for a request.
  void act(const std::function<void(server::Turn&)>& request);
  // One turn of its own work.
  void step();
  // Lets the server and the machines do all that is due until then.
  void run_for(Duration duration);
  std::vector<Id> overdue_nodes() const { return heartbeats_.overdue(steady_now()); }
  // Whether anything is still to come but heartbeats and clean-up.
  bool is_busy() const;
  // It keeps nothing but its store. The machines stand still during the outage.
  void restart_server(Duration outage = {});

  // Steps the server's wall clock, to be that far ahead of the steady one. The machines keep true time.
  void set_wall_offset(Duration offset);

  // For a node that is no Machine. It is registered if the server does not know it.
  void send_heartbeat(const Node& node);

  Id join(Node node);
  // The machine tells the server as soon as it can.
  void change(Id node_id, const std::function<void(Node&)>& edit);
  void set_reachable(Id node_id, bool reachable);
  void crash(Id alloc_id);

  Random random;
  Habits habits;
  // Each report takes up to this long to arrive, and some then arrive twice.
  Duration network_delay{};
  // Called after every turn that changed something.
  std::function<void(const ChangeSet&)> after_turn;

 private:
  struct Message {
    Id node_id;
    AllocReport report;
  };

  void start_core();
  void finish_turn();
  void introduce(const Machine& machine);
  void run_machines();
  void deliver_messages();
  Time next_event() const;

  server::Settings settings_;
  server::ScheduleFunction schedule_;
  Time now_ = Time(std::chrono::hours(24 * 365 * 55));
  Duration wall_offset_{};
  MemoryStore store_;
  server::Heartbeats heartbeats_;
  std::optional<server::Core> core_;
  std::map<Id, Machine> machines_;
  std::multimap<Time, Message> in_flight_;
};

}  // namespace orch::sim
