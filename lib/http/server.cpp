#include "lib/http/server.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/http/session.hpp"
#include "lib/http/workers.hpp"

namespace orch::http {
namespace {

// How long replies under way may take once the server stops.
constexpr Duration stop_grace = 1s;
constexpr std::size_t most_threads = 20'000;
// One change may wake every parked request. They go a few at a time, and any that take long make way.
constexpr int woken_at_once = 8;
constexpr Duration woken_patience = 10ms;

}  // namespace

// One thread accepts connections and watches all that wait. A session has a worker only while it is busy.
class Server::Impl {
 public:
  // Descriptors are reused, so events carry a number that is not.
  using Key = std::uint64_t;

  Impl(Handler handler, Limits limits)
      : context_{std::move(handler), std::move(limits)},
        epoll_(epoll_create1(EPOLL_CLOEXEC)),
        bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!epoll_ || !bell_ || !watch(EPOLL_CTL_ADD, bell_.get(), EPOLLIN, bell_key))
      fail_errno("start the HTTP server");
    watcher_ = std::thread([this] { watch_sockets(); });
  }

  Key listen(Fd socket, std::shared_ptr<const TlsContext> tls, std::string peer = {}) {
    const std::lock_guard lock(mutex_);
    if (!watch(EPOLL_CTL_ADD, socket.get(), EPOLLIN, next_key_)) fail_errno("start the HTTP server");
    listeners_[next_key_] =
        std::make_shared<Listener>(Listener{std::move(socket), std::move(tls), std::move(peer)});
    return next_key_++;
  }

  void stop_listening(Key key) {
    const std::lock_guard lock(mutex_);
    const auto entry = listeners_.extract(key);
    if (entry) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, entry.mapped()->socket.get(), nullptr);
  }

  void serve(const std::shared_ptr<Connection>& connection, const std::shared_ptr<const TlsContext>& tls,
             const std::string& peer = {}) {
    const std::lock_guard lock(mutex_);
    if (stopping_) return;
    const Key key = next_key_++;
    const bool has_room = sessions_.size() < context_.limits.connections;
    if (has_room && watch(EPOLL_CTL_ADD, connection->fd(), hang_up, key)) {
      Tracked& tracked = sessions_[key];
      tracked.session =
          std::make_unique<Session>(context_, connection, tls, peer, [this, key] { wake(key); });
      if (workers_.run([this, key, &tracked] { run(key, tracked, std::nullopt); })) return;
      sessions_.erase(key);
    }
    if (tls) return;
    connection->set_timeouts(0s, 0s);
    refuse(*connection, 503,
           fmt::format("{}: {} are open",
                       has_room ? "out of memory or threads for connections" : "too many connections",
                       sessions_.size()));
  }

  void stop() {
    std::unique_lock lock(mutex_);
    if (std::exchange(stopping_, true)) return;
    listeners_.clear();
    std::vector<std::stop_source> stops;
    stops.reserve(sessions_.size());
    for (const auto& [key, tracked] : sessions_) stops.push_back(tracked.session->stop);
    lock.unlock();
    for (std::stop_source& stop : stops) stop.request_stop();

    lock.lock();
    // The watcher takes that for a hang-up.
    for (const auto& [key, tracked] : sessions_) shutdown(tracked.session->connection().fd(), SHUT_RD);
    const auto all_ended = [this] { return sessions_.empty(); };
    if (!session_ended_.wait_for(lock, stop_grace, all_ended)) {
      for (const auto& [key, tracked] : sessions_) tracked.session->connection().shut_down();
      session_ended_.wait(lock, all_ended);
    }
    stopped_ = true;
    lock.unlock();
    eventfd_write(bell_.get(), 1);
    watcher_.join();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Instant = Clock::time_point;

  static constexpr Key bell_key = 0;
  // Added to a session's key, for the descriptor that its parked request awaits.
  static constexpr Key awaited_mark = Key{1} << 63;
  static constexpr std::uint32_t hang_up = EPOLLRDHUP | EPOLLONESHOT;

  struct Listener {
    Fd socket;
    std::shared_ptr<const TlsContext> tls;
    // Empty if each connection is to be asked.
    std::string peer;
  };
  struct Tracked {
    std::unique_ptr<Session> session;
    // Nothing while it has a worker, or is in line for one.
    std::optional<Pause> pause;
    // It was woken before its request had finished parking.
    bool is_woken = false;
  };

  bool watch(int operation, int fd, std::uint32_t events, Key key) {
    epoll_event event{.events = events, .data = {.u64 = key}};
    return epoll_ctl(epoll_.get(), operation, fd, &event) == 0;
  }

  void watch_sockets() {
    std::array<epoll_event, 64> events;
    while (const std::optional<int> timeout = keep_deadlines()) {
      const int count = epoll_wait(epoll_.get(), events.data(), events.size(), *timeout);
      for (int i = 0; i < count; ++i) on_event(events[i].data.u64, events[i].events);
    }
  }

  // Returns the milliseconds until the next; nothing once the server has stopped.
  std::optional<int> keep_deadlines() {
    const std::lock_guard lock(mutex_);
    if (stopped_) return std::nullopt;
    const Instant now = Clock::now();
    while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
      const Key key = deadlines_.extract(deadlines_.begin()).value().second;
      if (const auto listener = listeners_.find(key); listener != listeners_.end())
        watch(EPOLL_CTL_MOD, listener->second->socket.get(), EPOLLIN, key);
      const auto found = sessions_.find(key);
      if (found == sessions_.end()) continue;
      Tracked& tracked = found->second;
      // It then reads the end of its input.
      if (tracked.pause->kind == Pause::Kind::idle) shutdown(tracked.session->connection().fd(), SHUT_RD);
      line_up(key, tracked);
    }
    if (!woken_.empty() && now >= round_ends_) begin_round();
    planned_wake_ = std::min(deadlines_.empty() ? now + 1h : deadlines_.begin()->first,
                             woken_.empty() ? now + 1h : round_ends_);
    return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(planned_wake_ - now).count());
  }

  void wake_watcher_by(Instant time) {
    if (time >= planned_wake_) return;
    planned_wake_ = time;
    eventfd_write(bell_.get(), 1);
  }

  void on_event(Key key, std::uint32_t events) {
    if (eventfd_t rings = 0; key == bell_key) return void(eventfd_read(bell_.get(), &rings));
    std::unique_lock lock(mutex_);
    if (key >= awaited_mark) return on_awaited_input(key - awaited_mark);
    if (const auto listener = listeners_.find(key); listener != listeners_.end()) {
      const std::shared_ptr<Listener> kept = listener->second;
      lock.unlock();
      return accept_from(*kept);
    }
    const auto found = sessions_.find(key);
    if (found == sessions_.end()) return;
    Tracked& tracked = found->second;
    if (events != EPOLLIN) {
      std::stop_source stop = tracked.session->stop;
      lock.unlock();
      stop.request_stop();
      return wake(key);
    }
    watch(EPOLL_CTL_MOD, tracked.session->connection().fd(), hang_up, key);
    if (!tracked.pause || tracked.pause->kind != Pause::Kind::idle) return;
    // A new request, which may be a heartbeat, does not stand in line with those that have waited already.
    if (!workers_.run([this, key, &tracked] { run(key, tracked, std::nullopt); }))
      return line_up(key, tracked);
    end_pause(key, tracked);
  }

  // The event may be from an earlier pause.
  void on_awaited_input(Key key) {
    const auto found = sessions_.find(key);
    if (found != sessions_.end() && found->second.pause && found->second.pause->awaited_fd >= 0)
      line_up(key, found->second);
  }

  void accept_from(const Listener& listener) {
    Fd socket(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket) return serve(std::make_shared<Connection>(std::move(socket)), listener.tls, listener.peer);
    if (errno != EMFILE && errno != ENFILE && errno != ENOMEM) return;
    log::warn("http", "cannot accept a connection: {}", describe_errno(errno));
    pause_accepting(listener);
  }

  // The listener stays readable, so without a pause the watcher would spin.
  void pause_accepting(const Listener& listener) {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, other] : listeners_) {
      if (other.get() == &listener && watch(EPOLL_CTL_MOD, listener.socket.get(), 0, key))
        deadlines_.emplace(Clock::now() + 250ms, key);
    }
  }

  void wake(Key key) {
    const std::lock_guard lock(mutex_);
    const auto found = sessions_.find(key);
    if (found == sessions_.end()) return;
    if (found->second.pause) return line_up(key, found->second);
    found->second.is_woken = true;
  }

  void end_pause(Key key, Tracked& tracked) {
    deadlines_.erase({tracked.pause->until, key});
    if (const int fd = tracked.pause->awaited_fd; fd >= 0)
      epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
    tracked.pause.reset();
  }

  void line_up(Key key, Tracked& tracked) {
    end_pause(key, tracked);
    woken_.push_back(key);
    start_woken();
  }

  void begin_round() {
    ++round_;
    running_woken_ = 0;
    round_ends_ = Clock::now() + woken_patience;
    start_woken();
  }

  void start_woken() {
    for (; !woken_.empty() && running_woken_ < woken_at_once; woken_.pop_front(), ++running_woken_) {
      const Key key = woken_.front();
      if (!workers_.run(
              [this, key, &tracked = sessions_.at(key), round = round_] { run(key, tracked, round); }))
        break;
    }
    if (!woken_.empty()) wake_watcher_by(round_ends_);
  }

  // `round` is that in which it was started, if it stood in line.
  void run(Key key, Tracked& tracked, std::optional<std::uint64_t> round) {
    Pause pause = tracked.session->serve();
    if (pause.kind == Pause::Kind::ended) {
      epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, tracked.session->connection().fd(), nullptr);
      // Not under the lock, which a waker that it waits for may want.
      tracked.session->end();
    }
    const std::lock_guard lock(mutex_);
    if (round == round_) --running_woken_;
    const bool is_woken = std::exchange(tracked.is_woken, false);
    if (pause.kind == Pause::Kind::ended) {
      sessions_.erase(key);
      session_ended_.notify_all();
    } else if (pause.kind == Pause::Kind::parked && is_woken) {
      woken_.push_back(key);
    } else {
      // With no room for another watch, it looks again soon.
      if (pause.awaited_fd >= 0 &&
          !watch(EPOLL_CTL_ADD, pause.awaited_fd, EPOLLIN | EPOLLONESHOT, key + awaited_mark))
        pause.until = Clock::now() + 250ms;
      tracked.pause = pause;
      deadlines_.emplace(pause.until, key);
      wake_watcher_by(pause.until);
      if (pause.kind == Pause::Kind::idle)
        watch(EPOLL_CTL_MOD, tracked.session->connection().fd(), EPOLLIN | hang_up, key);
    }
    start_woken();
  }

  SessionContext context_;
  const Fd epoll_;
  const Fd bell_;
  std::thread watcher_;

  std::mutex mutex_;
  std::condition_variable session_ended_;
  std::map<Key, std::shared_ptr<Listener>> listeners_;
  std::map<Key, Tracked> sessions_;
  Key next_key_ = bell_key + 1;
  // Of the sessions and the listeners that pause.
  std::set<std::pair<Instant, Key>> deadlines_;
  Instant planned_wake_;
  std::deque<Key> woken_;
  // Of those that were started in this round.
  int running_woken_ = 0;
  std::uint64_t round_ = 0;
  Instant round_ends_;
  bool stopping_ = false;
  bool stopped_ = false;
  Workers workers_{most_threads};
};

Server::Server(Handler handler, Limits limits)
    : impl_(std::make_unique<Impl>(std::move(handler), std::move(limits))) {}
Server::~Server() { stop(); }

void Server::listen(Fd listener, std::shared_ptr<const TlsContext> tls) {
  impl_->listen(std::move(listener), std::move(tls));
}

std::shared_ptr<void> Server::listen_for(std::string peer, Fd listener) {
  const Impl::Key key = impl_->listen(std::move(listener), nullptr, std::move(peer));
  return {impl_.get(), [key](Impl* impl) { impl->stop_listening(key); }};
}

void Server::serve(const std::shared_ptr<Connection>& connection) { impl_->serve(connection, nullptr); }
void Server::stop() { impl_->stop(); }

}  // namespace orch::http
