#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "lib/api/node_protocol.hpp"
#include "lib/base/clock.hpp"

namespace orch::client {

// Keeps nodes in a cluster: registers them, sends heartbeats, awaits assignments and sends reports, each
// until it succeeds. A real client has one node, a simulation many.
class Session {
 public:
  struct Member {
    // The nodes as they are now. Asked for at each registration.
    std::function<std::vector<rpc::Enrolment>()> describe;
    std::function<void(const rpc::Assignments&)> assign;
    // After a lease ran out: the server may have given up on what it knew of the nodes' allocations.
    std::function<void()> on_return = [] {};
    // Sends the registration, for a member that has something to add to it or to keep from the answer.
    std::function<rpc::Lease(rpc::Register, const std::stop_token&)> enrol;
  };

  Session(rpc::ServerLink& server, std::vector<rpc::Credential> nodes);

  void start(Member member);
  // Both end the calls under way, and wait for the Member's functions to return.
  void stop_assignments();
  void stop();

  // False if it was stopped first.
  bool await_registration(const std::stop_token& stop);
  void register_again();
  // Returns at once. It replaces an earlier report on that allocation which is not yet sent.
  void report(const rpc::Credential& node, const AllocReport& report);
  // Waits, though not long, until the server has stored all reports so far.
  void await_reports(const std::stop_token& stop);
  bool has_unsent_report(Id alloc) const;
  // By the steady clock: from when the server will miss us, unless another heartbeat gets through.
  Time lease_end() const { return lease_end_; }
  // Whether its nodes are given new work, as of the last heartbeat.
  bool is_eligible() const { return is_eligible_; }

 private:
  struct Unsent {
    rpc::Credential node;
    Packed<AllocReport> report;
    // Reports are numbered. This one stands for all on its allocation from `first` to `last`.
    std::uint64_t first = 0;
    std::uint64_t last = 0;
  };

  void renew_lease(const std::stop_token& stop);
  void fetch_assignments(const std::stop_token& stop);
  void send_reports(const std::stop_token& stop);

  rpc::ServerLink& server_;
  const std::vector<rpc::Credential> nodes_;
  Member member_;
  Index since_ = 0;
  std::string server_version_;
  // The cluster that the last registration was with.
  Id cluster_;
  std::atomic<Time> lease_end_ = steady_clock();
  std::atomic<bool> is_eligible_ = true;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  bool must_register_ = true;
  bool registered_ = false;
  std::unordered_map<Id, Unsent> unsent_;
  // The same allocations, those that have waited longest first.
  std::deque<Id> queue_;
  std::uint64_t reports_made_ = 0;

  std::jthread leases_;
  std::jthread assignments_;
  std::jthread reports_;
};

}  // namespace orch::client
