#include "cmd/peers/directory.hpp"

#include <algorithm>
#include <exception>
#include <system_error>
#include <utility>

#include "lib/base/clock.hpp"
#include "lib/base/file.hpp"
#include "lib/base/log.hpp"
#include "lib/base/waiting.hpp"

namespace orch::peers {
namespace {

constexpr Duration answer_patience = 1s;
constexpr Duration silence_of_failure = 2s;
// Requests go to a leader until it has been unconfirmed for this long, unless a newer one is known.
constexpr Duration leader_trusted_for = 3s;
// Also stands for "never".
constexpr Duration longest_age = 1h;

}  // namespace

Directory::Directory(const Wire& wire, Status own, std::string file, Hooks hooks)
    : wire_(wire),
      self_(own.peer),
      file_(std::move(file)),
      hooks_(std::move(hooks)),
      own_(std::move(own)),
      confirmed_(Clock::now() - longest_age) {}

void Directory::start(const Strings& seeds, Duration interval, std::int64_t attempts) {
  std::vector<Peer> known;
  try {
    known = decode<std::vector<Peer>>(read_file_if_exists(file_).value_or("[]"));
  } catch (const Error& error) {
    log::warn("peers", "ignoring the addresses in {}: {}", file_, error.what());
  }
  const std::lock_guard lock(mutex_);
  for (const Peer& peer : known) learn(peer, false);
  const Instant deadline =
      attempts <= 0 || attempts > 24h * 365 / interval ? Instant::max() : Clock::now() + interval * attempts;
  untried_seeds_ = seeds.size();
  for (const std::string& seed : seeds)
    seekers_.emplace_back([=, this](const std::stop_token& stop) { seek(seed, interval, deadline, stop); });
}

void Directory::stop() {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  lock.unlock();
  seekers_.clear();
  for (Contact& contact : contacts_) contact.thread = {};
}

void Directory::seek(const std::string& seed, Duration interval, Instant deadline,
                     const std::stop_token& stop) {
  Complaint complaint;
  Backoff backoff(std::min<Duration>(interval, 1s));
  for (bool is_first = true, found = false; !found && (is_first || backoff.pause(stop)); is_first = false) {
    try {
      introduce(seed, stop);
      found = true;
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) complaint.make(fmt::format("cannot join {} yet: {}", seed, error.what()));
    }
    const std::lock_guard lock(mutex_);
    if (is_first) --untried_seeds_;
    if (!found && Clock::now() > deadline && contacts_.empty())
      halt("no server in retry_join has answered within retry_max attempts");
  }
}

void Directory::check_compatible(const Status& other) const {
  const std::lock_guard lock(mutex_);
  const std::string name = quote(other.peer.name);
  if (other.region != own_.region)
    fail(Fault::conflict, "{} is in the region {}, not {}", name, quote(other.region), quote(own_.region));
  if (other.etcd_cluster && own_.etcd_cluster && other.etcd_cluster != own_.etcd_cluster)
    fail(Fault::conflict, "{} and {} belong to different clusters", name, quote(self_.name));
  if (other.peer.id == self_.id && other.peer.serf != self_.serf)
    fail(Fault::conflict, "{} has this server's ID: its data_dir is a copy; give it an empty one", name);
}

Status Directory::exchange(const http::Client& http, const std::stop_token& stop) {
  auto status = decode<Status>(post(http, "status", json_of(own_status()), answer_patience, stop));
  check_compatible(status);
  return status;
}

void Directory::introduce(const std::string& address, const std::stop_token& stop) {
  const Status status = exchange(wire_.dial(address), stop);
  const std::lock_guard lock(mutex_);
  learn(status.peer, true);
}

bool Directory::is_running(const Peer& peer, const std::stop_token& stop) {
  try {
    return peer.id == self_.id || exchange(wire_.dial(peer.serf), stop).peer.id == peer.id;
  } catch (const Error&) {
    return false;
  }
}

Status Directory::answer(const Status& caller) {
  check_compatible(caller);
  {
    const std::lock_guard lock(mutex_);
    // Only answers are recorded, since it is known how old they can be. News makes it ask at once.
    Contact* contact = learn(caller.peer, true);
    if (contact != nullptr && contact->answers &&
        (caller.leads != contact->status.leads || caller.epoch != contact->status.epoch)) {
      contact->alarm.ring();
    }
  }
  return own_status();
}

void Directory::keep_in_touch(Contact& contact, const std::stop_token& stop) {
  // A connection of its own, so that it never has to dial behind a crowd of requests that are passed on.
  std::optional<http::Client> line;
  std::string dialled;
  for (std::unique_lock lock(mutex_); !stop.stop_requested(); lock.lock()) {
    const Peer peer = contact.peer;
    if (std::exchange(dialled, peer.serf) != peer.serf || !line) line = wire_.dial(peer.serf);
    const http::Client& http = *line;
    const bool was_alive = contact.is_alive;
    lock.unlock();
    const Instant asked = Clock::now();
    std::optional<Status> status;
    std::string trouble = "another server has its address";
    try {
      status = exchange(http, stop);
      hooks_.on_status(*status, http);
    } catch (const std::exception& error) {
      trouble = error.what();
    }
    if (stop.stop_requested()) return;
    lock.lock();
    record(contact, std::move(status), asked);
    if (contact.is_alive != was_alive) contact.stable_since = wall_clock();
    if (contact.is_alive && !was_alive)
      log::info("peers", "server {} at {} is alive", quote(peer.name), peer.serf);
    if (!contact.is_alive && was_alive)
      log::warn("peers", "server {} has failed: {}", quote(peer.name), trouble);
    review_leader(lock);
    contact.alarm.wait_until(steady_clock() + tick, stop);
  }
}

void Directory::record(Contact& contact, std::optional<Status> status, Instant asked) {
  if (status) {
    learn(status->peer, true);
    for (const Peer& other : status->others) learn(other, false);
  }
  contact.was_tried = true;
  contact.answers = status && status->peer.id == contact.peer.id;
  if (contact.answers) {
    const bool is_news = status->epoch > own_.epoch || (contact.status.leads && !status->leads);
    contact.status = std::move(*status);
    contact.answered = Clock::now();
    contact.confirmed = asked - contact.status.unconfirmed_for;
    if (contact.status.leads && contact.status.epoch >= own_.epoch && !own_.leads)
      confirmed_ = contact.confirmed;
    if (is_news) hooks_.on_new_epoch();
  }
  contact.is_alive =
      contact.answers || (contact.is_alive && Clock::now() - contact.answered < silence_of_failure);
}

Directory::Contact* Directory::learn(const Peer& peer, bool is_first_hand) {
  if (peer.id == self_.id || is_stopping_) return nullptr;
  const auto found =
      std::ranges::find(contacts_, peer.id, [](const Contact& contact) { return contact.peer.id; });
  if (found == contacts_.end()) {
    Contact& contact = contacts_.emplace_back(PeerState{peer, wire_.dial(peer.serf)});
    try {
      contact.thread =
          std::jthread([this, &contact](const std::stop_token& stop) { keep_in_touch(contact, stop); });
    } catch (const std::system_error& error) {
      // It is named again in the next status.
      log::warn("peers", "cannot start a thread for server {}: {}", quote(peer.name), error.what());
      contacts_.pop_back();
      return nullptr;
    }
    save();
    return &contact;
  }
  if (found->peer != peer && (is_first_hand || !found->is_alive)) {
    found->http = wire_.dial(peer.serf);
    found->peer = peer;
    save();
  }
  return &*found;
}

void Directory::save() const {
  std::vector<Peer> known;
  for (const Contact& contact : contacts_) known.push_back(contact.peer);
  try {
    replace_file(file_, json_of(known, JsonStyle::indented), 0600, Sync::skip);
  } catch (const Error& error) {
    log::warn("peers", "{}", error.what());
  }
}

// Unlocks, since those who are told of a deposition may do anything.
void Directory::review_leader(std::unique_lock<std::mutex>& lock) {
  std::int64_t epoch = own_.epoch;
  for (const Contact& contact : contacts_) {
    if (contact.is_alive) epoch = std::max(epoch, contact.status.epoch);
  }
  std::optional<Leader> leader;
  if (own_.leads && own_.epoch == epoch) leader = Leader{self_};
  for (const Contact& contact : contacts_) {
    if (contact.status.leads && contact.status.epoch == epoch &&
        Clock::now() - contact.confirmed < leader_trusted_for)
      leader = Leader{contact.peer, contact.http};
  }
  if (!leader) epoch = 0;
  if (std::exchange(leader_epoch_, epoch) == epoch) return lock.unlock();
  std::stop_source old = std::exchange(deposition_, {});
  if (leader) leader->deposed = deposition_.get_token();
  if (leader && leader->http)
    log::info("peers", "server {} leads, in epoch {}", quote(leader->peer.name), epoch);
  leader_ = std::move(leader);
  leader_found_.notify_all();
  lock.unlock();
  old.request_stop();
}

std::optional<Leader> Directory::await_leader(Instant deadline, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  leader_found_.wait_until(lock, stop, deadline, [this] { return leader_.has_value(); });
  return leader_;
}

void Directory::confirm_lead(std::int64_t epoch, Instant asked) {
  std::unique_lock lock(mutex_);
  confirmed_ = asked;
  if (own_.leads && own_.epoch == epoch) return;
  own_.leads = true;
  own_.epoch = epoch;
  for (Contact& contact : contacts_) contact.alarm.ring();
  review_leader(lock);
}

void Directory::resign(std::int64_t epoch) {
  std::unique_lock lock(mutex_);
  if (!own_.leads || own_.epoch != epoch) return;
  own_.leads = false;
  own_.resigned_epoch = epoch;
  for (Contact& contact : contacts_) contact.alarm.ring();
  review_leader(lock);
}

Instant Directory::last_confirmed(std::int64_t epoch) const {
  const std::lock_guard lock(mutex_);
  Instant latest = Clock::now() - longest_age;
  for (const Contact& contact : contacts_) {
    if (contact.status.epoch == epoch) latest = std::max(latest, contact.confirmed);
  }
  return latest;
}

Duration Directory::unconfirmed_for() const {
  const std::lock_guard lock(mutex_);
  return Clock::now() - confirmed_;
}

Status Directory::own_status() {
  std::unique_lock lock(mutex_);
  Status status = own_;
  status.unconfirmed_for = std::min(Clock::now() - confirmed_, longest_age);
  for (const Contact& contact : contacts_) {
    if (contact.answers) status.others.push_back(contact.peer);
  }
  lock.unlock();
  hooks_.complete(status);
  return status;
}

void Directory::edit(const std::function<void(Status&)>& change) {
  std::unique_lock lock(mutex_);
  change(own_);
  review_leader(lock);
}

std::vector<PeerState> Directory::others() const {
  const std::lock_guard lock(mutex_);
  return {contacts_.begin(), contacts_.end()};
}

std::optional<PeerState> Directory::find(Id server) const {
  const std::lock_guard lock(mutex_);
  for (const PeerState& other : contacts_) {
    if (other.peer.id == server) return other;
  }
  return std::nullopt;
}

bool Directory::any_has_acls() const {
  const std::lock_guard lock(mutex_);
  return own_.has_acls ||
         std::ranges::any_of(contacts_, [](const Contact& contact) { return contact.status.has_acls; });
}

bool Directory::has_tried_all() const {
  const std::lock_guard lock(mutex_);
  return untried_seeds_ == 0 && std::ranges::all_of(contacts_, &Contact::was_tried);
}

void Directory::set_roster(std::vector<Peer> roster) {
  // Declared first, so that their threads are joined after the lock is let go.
  std::list<Contact> forgotten;
  const std::lock_guard lock(mutex_);
  if (is_stopping_) return;
  for (const Peer& peer : roster) {
    if (!peer.has_left && roster != roster_) learn(peer, false);
  }
  roster_ = std::move(roster);
  for (auto next = contacts_.begin(); next != contacts_.end();) {
    const auto contact = next++;
    const bool is_on_record = std::ranges::any_of(
        roster_, [&](const Peer& peer) { return peer.id == contact->peer.id && !peer.has_left; });
    if (contact->was_tried && !contact->is_alive && !is_on_record)
      forgotten.splice(forgotten.end(), contacts_, contact);
  }
  if (!forgotten.empty()) save();
}

std::vector<Peer> Directory::roster() const {
  const std::lock_guard lock(mutex_);
  return roster_;
}

}  // namespace orch::peers
