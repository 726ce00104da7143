#include "test/sim/simulation.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <iterator>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "cmd/server/controllers/children.hpp"
#include "cmd/server/controllers/deployments.hpp"
#include "cmd/server/controllers/drain.hpp"
#include "cmd/server/controllers/gc.hpp"
#include "cmd/server/operations/dry_run.hpp"
#include "cmd/server/operations/jobs.hpp"
#include "cmd/server/operations/namespaces.hpp"
#include "cmd/server/operations/nodes.hpp"
#include "cmd/server/operations/quotas.hpp"
#include "lib/reflect/packing.hpp"
#include "lib/state/summary.hpp"
#include "test/sim/deadlines.hpp"
#include "test/sim/invariants.hpp"
#include "test/sim/job_spec.hpp"
#include "test/sim/launches.hpp"
#include "test/sim/sharing.hpp"

namespace orch::sim {
namespace {

constexpr int events_a_run = 50;
constexpr std::size_t most_nodes = 6;
const JobKey periodic_key{"default", "periodic"};
const JobKey queue_key{"default", "queue"};

// Small turns, so that a restart or another job can come in the middle of an evaluation.
server::Settings settings_for(std::uint64_t seed) {
  return {.failover_heartbeat_ttl = 30s, .placements_a_turn = seed % 2 == 0 ? 2 : 1000};
}

// All that a restart has to bring back.
std::string image_of(const State& state) {
  std::string image;
  for (const auto& [id, slot] : state.allocs()) pack(*slot.record, image);
  for (const auto& [id, slot] : state.evals()) pack(*slot.record, image);
  for (const auto& [id, slot] : state.deployments()) pack(*slot.record, image);
  for (const auto& [id, entry] : state.cluster().nodes) pack(*entry.node, image);
  for (const auto& [key, entry] : state.cluster().jobs) {
    if (entry.job) pack(*entry.job, image);
  }
  return image;
}

class Simulation {
 public:
  Simulation(std::uint64_t seed, const server::ScheduleFunction& schedule, bool verbose, Sabotage sabotage)
      : world_(seed, settings_for(seed), schedule),
        random_(world_.random),
        clock_random_(~seed),
        start_(world_.steady_now()),
        verbose_(verbose),
        has_launches_(has_launches(seed)),
        has_sharing_(has_sharing(seed)),
        sabotage_(std::move(sabotage)) {
    world_.network_delay = 3s;
    world_.after_turn = [this](const ChangeSet& changes) {
      if (verbose_) print(changes);
      auditor_.check(world_, changes);
      launch_auditor_.check(world_, changes);
      deadline_auditor_.check(world_, changes);
    };
  }

  void run() {
    world_.act([&](server::Turn& turn) {
      server::apply_namespace(turn, {.name = "other"});
      SchedulerConfig config = turn.cluster().config();
      config.preemption.service = config.preemption.batch = random_.below(2) == 0;
      turn.state.put(config);
    });
    for (int nodes = 0; nodes < 3; ++nodes) add_node();
    for (int step = 0; step < events_a_run; ++step) {
      if (clock_random_.below(16) == 0) step_clock();
      happen(random_event());
      if (has_launches_) happen(random_launch_event());
      if (has_sharing_ && random_.below(3) == 0) happen(random_sharing_event());
      if (sabotage_) world_.act(sabotage_);
      // Some events follow each other with no turn of the server's own between them.
      constexpr std::array<Duration, 5> pauses = {0s, 1s, 5s, 15s, 70s};
      if (random_.below(5) > 0) run_for(pauses[random_.below(pauses.size())]);
    }
    come_to_rest();
    check_quiet(world_);
  }

 private:
  using Event = void (Simulation::*)();

  void run_for(Duration duration) {
    world_.run_for(duration);
    launch_auditor_.check_nothing_owed(world_);
    deadline_auditor_.check_nothing_overdue(world_);
  }

  Event random_event() {
    using S = Simulation;
    constexpr std::array events = {
        &S::submit,     &S::submit,           &S::submit,      &S::submit,       &S::submit,
        &S::stop_job,   &S::add_node,         &S::change_node, &S::flip_network, &S::flip_network,
        &S::flip_drain, &S::flip_eligibility, &S::crash_task,  &S::stop_alloc,   &S::steer_rollout,
        &S::rebalance,  &S::collect,          &S::restart,     &S::purge_node};
    return events[random_.below(events.size())];
  }

  Event random_launch_event() {
    using S = Simulation;
    constexpr std::array events = {&S::submit_parent, &S::submit_parent, &S::submit_parent, &S::dispatch,
                                   &S::dispatch,      &S::dispatch,      &S::dispatch,      &S::dispatch,
                                   &S::force_launch,  &S::steer_child,   &S::steer_child,   &S::stop_parent,
                                   &S::outage};
    return events[random_.below(events.size())];
  }

  Event random_sharing_event() {
    using S = Simulation;
    constexpr std::array events = {&S::submit_batch, &S::submit_batch,  &S::submit_batch,
                                   &S::set_quota,    &S::set_namespace, &S::flip_device};
    return events[random_.below(events.size())];
  }

  void happen(Event event) {
    launch_auditor_.by_hand = true;
    try {
      (this->*event)();
    } catch (const Error& refusal) {
      if (refusal.fault() == Fault::internal) throw;
      note("refused: {}", refusal.what());
    }
    launch_auditor_.by_hand = false;
  }

  template <typename Map>
  const typename Map::value_type* any_of(const Map& map) {
    return map.empty() ? nullptr
                       : &*std::next(map.begin(), static_cast<std::ptrdiff_t>(random_.below(map.size())));
  }

  const Machine& any_machine() { return any_of(world_.machines())->second; }
  JobKey any_key() {
    return {random_.below(3) == 0 ? "other" : "default", fmt::format("job{}", random_.below(3))};
  }

  const JobKey& any_parent() { return random_.below(2) == 0 ? periodic_key : queue_key; }

  void submit() { submit_as(any_key()); }
  void submit_batch() { submit_as({any_key().ns, fmt::format("batch{}", random_.below(3))}); }
  void submit_parent() { submit_as(any_parent()); }

  void submit_as(const JobKey& key) {
    const bool exists = world_.state().job(key) != nullptr;
    JobSpec& spec = specs_[key];
    if (exists) {
      change_at_random(random_, spec);
    } else if (key == periodic_key || key == queue_key) {
      spec = random_parent(random_, key.ns, key.id, key == periodic_key);
    } else {
      do {
        spec = random_job(random_, key.ns, key.id);
      } while (key.id.starts_with("batch") && spec.type != "batch");
    }
    if (has_sharing_ && (!exists || random_.below(4) == 0)) add_sharing(random_, spec);
    std::string text = spec.hcl();
    world_.act([&](server::Turn& turn) { server::submit_job(turn, parse_job(text)); });
    std::ranges::replace(text, '\n', ' ');
    note("submitted {}", text);
  }

  void stop_job() { stop_or_purge(any_key()); }
  void stop_parent() {
    if (random_.below(2) == 0) stop_or_purge(any_parent());
  }

  void stop_or_purge(const JobKey& key) {
    const bool purge = random_.below(2) == 0;
    note("{} {}/{}", purge ? "purge" : "stop", key.ns, key.id);
    world_.act([&](server::Turn& turn) { server::stop_job(turn, key, {.purge = purge}); });
  }

  void dispatch() {
    for (std::uint64_t left = 1 + random_.below(2); left > 0; --left) {
      server::Dispatch request;
      if (random_.below(3) == 0) request.idempotency_token = std::to_string(random_.below(3));
      note("dispatch with the token {}", quote(request.idempotency_token));
      world_.act([&](server::Turn& turn) { server::dispatch(turn, queue_key, request); });
    }
  }

  void force_launch() {
    note("a launch is forced");
    world_.act([](server::Turn& turn) { server::force_launch(turn, periodic_key); });
  }

  // What an operator can do to any job.
  void steer_child() {
    const std::vector<const JobEntry*> children = children_of(world_.cluster(), any_parent());
    if (children.empty()) return;
    Job child = server::resubmission_of(*children[random_.below(children.size())]->job);
    const std::uint64_t choice = random_.below(3);
    if (choice == 0) return stop_or_purge(child.key());
    note("{} {}", choice == 1 ? "evaluate" : "start", child.id);
    child.stop = false;
    world_.act([&](server::Turn& turn) {
      if (choice == 1) server::evaluate_job(turn, child.key(), true);
      if (choice == 2) server::submit_job(turn, child);
    });
  }

  void set_quota() {
    QuotaResources limit{.memory_mb = 1000 * static_cast<std::int64_t>(random_.below(6))};
    if (random_.below(2) == 0)
      limit.devices = {{.name = "gpu", .count = static_cast<std::int64_t>(random_.below(3))}};
    note("the quota is {} MB, and {} GPUs", limit.memory_mb,
         limit.devices.empty() ? -1 : limit.devices.front().count);
    world_.act([&](server::Turn& turn) {
      server::apply_quota(turn, {.name = "team", .limits = {{"global", limit}}});
    });
  }

  void set_namespace() {
    if (world_.cluster().all<Quota>().empty()) set_quota();
    const Namespace ns{.name = any_key().ns,
                       .quota = random_.below(4) > 0 ? "team" : "",
                       .share = 1 + static_cast<std::int64_t>(random_.below(3))};
    note("{} has the quota {} and a share of {}", ns.name, quote(ns.quota), ns.share);
    world_.act([&](server::Turn& turn) { server::apply_namespace(turn, ns); });
  }

  void flip_device() {
    world_.change(any_machine().node.id, [&](Node& node) {
      if (node.resources.devices.empty()) return;
      DeviceInstance& gpu = node.resources.devices.front().instances.at(random_.below(2));
      gpu.healthy = !gpu.healthy;
      note("{} of {} is healthy: {}", gpu.id, node.name, gpu.healthy);
    });
  }

  // Some nodes register before their driver has been found.
  void add_node() {
    if (world_.machines().size() == most_nodes) return;
    Node node = make_node({.name = fmt::format("node{}", world_.machines().size()),
                           .meta = {{"rack", fmt::format("r{}", random_.below(3))}},
                           .memory_mb = random_.below(2) == 0 ? 2048 : 4096});
    node.drivers["raw_exec"].healthy = random_.below(3) > 0;
    node.resources.min_dynamic_port = 20000;
    node.resources.max_dynamic_port = 20031;
    if (has_sharing_ && random_.below(3) > 0) {
      node.resources.devices = {{{"acme", "gpu", "x1"},
                                 {{"gpu0", true}, {"gpu1", true}},
                                 {{"memory", {.integer = gpu_memory_mb, .unit = "MiB"}}}}};
    }
    note("{} joins in {}, driver healthy: {}", node.name, node.meta["rack"],
         node.drivers["raw_exec"].healthy);
    world_.join(std::move(node));
  }

  void change_node() {
    world_.change(any_machine().node.id, [&](Node& node) {
      bool& healthy = node.drivers["raw_exec"].healthy;
      healthy = !healthy || random_.below(4) > 0;
      if (random_.below(2) == 0) node.meta["rack"] = fmt::format("r{}", random_.below(3));
      note("{} is in {}, driver healthy: {}", node.name, node.meta["rack"], healthy);
    });
  }

  void flip_network() {
    const Machine& machine = any_machine();
    if (machine.reachable && random_.below(2) == 0) return;
    deadline_auditor_.note_contact(machine.node.id);
    note("{} is {}", machine.node.name, machine.reachable ? "cut off" : "back");
    world_.set_reachable(machine.node.id, !machine.reachable);
  }

  void flip_drain() {
    const Id id = any_machine().node.id;
    server::DrainRequest request{.mark_eligible = true};
    if (const NodePtr node = world_.state().node(id); node && node->eligibility == Eligibility::eligible) {
      constexpr std::array<Duration, 4> deadlines = {-1s, 0s, 40s, 10min};
      request.spec = DrainStrategy{deadlines[random_.below(deadlines.size())], random_.below(4) == 0};
    }
    note("drain of {}: {}", world_.machines().at(id).node.name,
         request.spec ? format_duration(request.spec->deadline) : "off");
    world_.act([&](server::Turn& turn) { server::set_drain(turn, id, request); });
  }

  void flip_eligibility() {
    const Node& node = any_machine().node;
    const Eligibility eligibility = random_.below(4) == 0 ? Eligibility::ineligible : Eligibility::eligible;
    note("{} is {}", node.name, name_of(eligibility));
    world_.act([&](server::Turn& turn) { server::set_eligibility(turn, node.id, eligibility); });
  }

  void purge_node() {
    const Node& node = any_machine().node;
    if (!world_.state().node(node.id) || random_.below(2) == 0) return;
    note("{} is purged", node.name);
    world_.act([&](server::Turn& turn) { turn.state.erase_node(node.id); });
  }

  void crash_task() {
    if (const auto* alloc = any_of(world_.state().allocs())) world_.crash(alloc->first);
  }

  void stop_alloc() {
    const auto* alloc = any_of(world_.state().allocs());
    if (alloc == nullptr) return;
    note("alloc stop {}", alloc->first.short_str());
    world_.act([id = alloc->first](server::Turn& turn) { server::stop_alloc(turn, id, false); });
  }

  void steer_rollout() {
    const JobEntry* entry = world_.cluster().find_job(any_key());
    const DeploymentPtr deployment = entry != nullptr ? entry->latest_deployment() : nullptr;
    if (!deployment) return;
    const std::uint64_t choice = random_.below(4);
    world_.act([&](server::Turn& turn) {
      if (choice == 0) server::fail_deployment(turn, deployment->id);
      if (choice == 1)
        server::pause_deployment(turn, deployment->id, deployment->status == DeploymentPhase::running);
      if (choice > 1) server::promote_deployment(turn, deployment->id, {});
    });
  }

  void rebalance() {
    const JobKey key = any_key();
    note("rebalance {}/{}", key.ns, key.id);
    world_.act([&](server::Turn& turn) {
      server::start_rebalance(turn, key,
                              server::plan_rebalance(turn.state, key, turn.now, world_.overdue_nodes()));
    });
  }

  void collect() {
    note("garbage collection");
    server::collect_everything([&](const server::Step& step) { world_.act(step); });
  }

  void step_clock() {
    constexpr std::array<Duration, 5> offsets = {-1h, -45s, 0s, 45s, 1h};
    const Duration offset = offsets[clock_random_.below(offsets.size())];
    note("the wall clock is set to be {} ahead", format_duration(offset));
    launch_auditor_.passed = std::max(launch_auditor_.passed, world_.now());
    world_.set_wall_offset(offset);
  }

  void restart() { restart_after(0s); }
  void outage() { restart_after(random_.below(2) == 0 ? 20s : 100s); }

  void restart_after(Duration outage) {
    note("the server restarts after {}", format_duration(outage));
    const std::string before = image_of(world_.state());
    world_.restart_server(outage);
    deadline_auditor_.note_restart();
    if (image_of(world_.state()) != before) violated("the restart changed the state");
  }

  // Does what an operator would have to. Returns whether there was anything.
  bool help_rollouts() {
    bool helped = false;
    world_.act([&](server::Turn& turn) {
      for (const auto& [key, entry] : turn.cluster().jobs) {
        const DeploymentPtr deployment = entry.latest_deployment();
        if (!deployment || !deployment->active()) continue;
        try {
          if (deployment->status == DeploymentPhase::paused) {
            server::pause_deployment(turn, deployment->id, false);
          } else {
            server::promote_deployment(turn, deployment->id, {});
          }
          helped = true;
        } catch (const Error&) {
          // It has no canaries that are ready.
          continue;
        }
      }
    });
    return helped;
  }

  void come_to_rest() {
    note("nothing more happens");
    world_.habits.cured = true;
    if (world_.state().job(periodic_key))
      world_.act([](server::Turn& turn) { server::stop_job(turn, periodic_key, {}); });
    for (int round = 0; round < 60; ++round) {
      run_for(3min);
      if (help_rollouts() || world_.is_busy()) continue;
      const Index before = world_.state().index();
      run_for(3min);
      if (world_.state().index() == before) return;
    }
    violated("the cluster does not come to rest");
  }

  template <typename... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    if (!verbose_) return;
    const std::chrono::duration<double> elapsed = world_.steady_now() - start_;
    fmt::print("{:8.2f} {}\n", elapsed.count(), fmt::format(format, std::forward<Args>(args)...));
  }

  void print(const ChangeSet& changes) {
    for (const Change& change : changes.changes) {
      if (!change.after) continue;
      if (change.kind == RecordKind::alloc) {
        const auto& alloc = change.subject<Allocation>();
        note("  {} {}/{} v{} on {}: {} {}{}{} next={} {}", alloc.id.short_str(), alloc.job->ns, alloc.name(),
             alloc.job->version, alloc.node_name, name_of(alloc.desired), name_of(alloc.client),
             alloc.is_canary() ? " canary" : "",
             alloc.healthy() ? (*alloc.healthy() ? " healthy" : " unhealthy") : "",
             alloc.next_alloc.short_str(), alloc.desired_description);
      } else if (change.kind == RecordKind::deployment) {
        const auto& deployment = change.subject<Deployment>();
        note("  {}/{} v{}: {}", deployment.ns, deployment.job_id, deployment.job_version,
             deployment.status_description);
      } else if (change.kind == RecordKind::eval) {
        const auto& eval = change.subject<Evaluation>();
        note("  {}/{}: {} evaluation {}", eval.ns, eval.job_id, name_of(eval.triggered_by),
             name_of(eval.status));
      } else if (change.kind == RecordKind::node) {
        const auto& node = change.subject<Node>();
        note("  {}: {} {}{}", node.name, name_of(node.status), name_of(node.eligibility),
             node.drain ? " draining" : "");
      }
    }
  }

  World world_;
  Random& random_;
  Random clock_random_;
  const Time start_;
  const bool verbose_;
  const bool has_launches_;
  const bool has_sharing_;
  const Sabotage sabotage_;
  Auditor auditor_;
  LaunchAuditor launch_auditor_;
  DeadlineAuditor deadline_auditor_;
  std::map<JobKey, JobSpec> specs_;
};

}  // namespace

std::optional<std::string> simulate(std::uint64_t seed, const server::ScheduleFunction& schedule,
                                    bool verbose, const Sabotage& sabotage) {
  // The core contains a scheduler's fault and tries again, which would hide it.
  std::optional<std::string> fault;
  const auto watched = [&](const Cluster& cluster, const JobEntry& entry, const Evaluation& eval,
                           scheduler::Context& context) {
    try {
      return schedule(cluster, entry, eval, context);
    } catch (const std::exception& error) {
      fault = fmt::format("the scheduler threw: {}", error.what());
      throw;
    }
  };
  try {
    Simulation(seed, watched, verbose, sabotage).run();
  } catch (const std::exception& error) {
    return fault.value_or(error.what());
  }
  return fault;
}

}  // namespace orch::sim
