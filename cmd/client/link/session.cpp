#include "cmd/client/link/session.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "lib/base/clock.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/version.hpp"
#include "lib/base/waiting.hpp"

namespace orch::client {
namespace {

constexpr std::size_t max_reports_a_call = 1000;

}  // namespace

Session::Session(rpc::ServerLink& server, std::vector<rpc::Credential> nodes)
    : server_(server), nodes_(std::move(nodes)), server_version_(version) {}

void Session::start(Member member) {
  member_ = std::move(member);
  if (!member_.enrol)
    member_.enrol = [this](const rpc::Register& request, const std::stop_token& stop) {
      return server_.ask(request, stop);
    };
  const auto keep = [this](std::string_view what, void (Session::*step)(const std::stop_token&)) {
    return std::jthread(
        [=, this](const std::stop_token& stop) { repeat(what, stop, [&] { (this->*step)(stop); }); });
  };
  leases_ = keep("reach a server", &Session::renew_lease);
  assignments_ = keep("get assignments", &Session::fetch_assignments);
  reports_ = keep("report on allocations", &Session::send_reports);
}

void Session::stop_assignments() { assignments_ = {}; }

void Session::stop() {
  for (std::jthread* thread : {&assignments_, &leases_, &reports_}) *thread = {};
}

bool Session::await_registration(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return changed_.wait(lock, stop, [this] { return registered_; });
}

void Session::register_again() {
  const std::lock_guard lock(mutex_);
  must_register_ = true;
  changed_.notify_all();
}

void Session::renew_lease(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const bool registering = std::exchange(must_register_, false);
  lock.unlock();
  rpc::Lease lease;
  try {
    lease =
        registering ? member_.enrol({member_.describe()}, stop) : server_.ask(rpc::Heartbeat{nodes_}, stop);
  } catch (const std::exception&) {
    if (registering) register_again();
    throw;
  }
  is_eligible_ = lease.ineligible.empty();
  const Time now = steady_clock();
  if (lease_end_.exchange(later(now, lease.ttl)) < now) member_.on_return();
  if (std::exchange(server_version_, lease.server_version) != lease.server_version &&
      lease.server_version != version) {
    log::warn("client", "the server runs orch {}, and this client {}", lease.server_version, version);
  }

  lock.lock();
  if (!registered_) log::debug("client", "registered {}", counted(std::ssize(nodes_), "node"));
  if (registering) cluster_ = lease.cluster;
  registered_ = lease.unknown.empty();
  if (!registered_) must_register_ = true;
  changed_.notify_all();
  // Early enough that one lost heartbeat does no harm.
  changed_.wait_for(lock, stop, jittered(std::max<Duration>(lease.ttl / 3, 10ms), 0.5),
                    [this] { return must_register_; });
}

void Session::fetch_assignments(const std::stop_token& stop) {
  if (!await_registration(stop)) return;
  std::unique_lock lock(mutex_);
  const Id cluster = cluster_;
  lock.unlock();
  rpc::Assignments assignments;
  try {
    assignments = server_.ask(rpc::AwaitAssignments{nodes_, since_, jittered(4min, 0.25), cluster}, stop);
  } catch (const Error& error) {
    // The next answer may come from a server with another history, so ask it for everything.
    since_ = 0;
    if (error.fault() == Fault::not_found) register_again();
    throw;
  }
  member_.assign(assignments);
  since_ = assignments.index;
}

void Session::report(const rpc::Credential& node, const AllocReport& report) {
  const Id alloc = report.id;
  Packed<AllocReport> packed = report;
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) changed_.notify_all();
  Unsent& unsent = unsent_[alloc];
  if (unsent.first == 0) queue_.push_back(alloc);
  ++reports_made_;
  unsent = {node, std::move(packed), unsent.first == 0 ? reports_made_ : unsent.first, reports_made_};
}

// What gathers while one call is under way makes the next batch.
void Session::send_reports(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [this] { return registered_ && !unsent_.empty(); })) return;
  std::map<Id, rpc::NodeReports> by_node;
  std::vector<std::pair<Id, std::uint64_t>> sent;
  for (const Id alloc : queue_) {
    if (sent.size() == max_reports_a_call) break;
    const Unsent& unsent = unsent_.at(alloc);
    rpc::NodeReports& reports = by_node[unsent.node.node_id];
    reports.node = unsent.node;
    reports.allocs.push_back(unsent.report.get());
    sent.emplace_back(alloc, unsent.last);
  }
  lock.unlock();

  rpc::Report batch;
  for (auto& [node, reports] : by_node) batch.nodes.push_back(std::move(reports));
  server_.ask(batch, stop);

  lock.lock();
  for (const auto& [alloc, number] : sent) {
    Unsent& unsent = unsent_.at(alloc);
    unsent.first = number + 1;
    queue_.pop_front();
    if (unsent.last == number) {
      unsent_.erase(alloc);
    } else {
      queue_.push_back(alloc);
    }
  }
  changed_.notify_all();
}

void Session::await_reports(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, 2s, [this, last = reports_made_] {
    return std::ranges::none_of(unsent_, [last](const auto& entry) { return entry.second.first <= last; });
  });
}

bool Session::has_unsent_report(Id alloc) const {
  const std::lock_guard lock(mutex_);
  return unsent_.contains(alloc);
}

}  // namespace orch::client
