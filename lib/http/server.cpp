#include "lib/http/server.hpp"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/http/exchange.hpp"

namespace orch::http {
namespace {

// Address space, not memory: only the pages that a handler touches count.
constexpr std::size_t stack_bytes = std::size_t{1} << 20;
// How long replies under way may take once the server stops.
constexpr Duration stop_grace = 1s;

// False if the system has no room for another thread.
bool start_detached(std::function<void()> work) {
  using Work = std::function<void()>;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const auto enter = [](void* argument) -> void* {
    const std::unique_ptr<Work> owned(static_cast<Work*>(argument));
    (*owned)();
    return nullptr;
  };
  Work* argument = new Work(std::move(work));
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, enter, argument) == 0;
  if (!started) delete argument;
  pthread_attr_destroy(&attributes);
  return started;
}

}  // namespace

// One thread accepts connections and notices peers that hang up. Each connection has a thread of its own.
class Server::Impl {
 public:
  Impl(Handler handler, Limits limits)
      : handler_(std::move(handler)),
        limits_(std::move(limits)),
        epoll_(epoll_create1(EPOLL_CLOEXEC)),
        wake_(eventfd(0, EFD_CLOEXEC)) {
    if (!epoll_ || !wake_ || !watch(wake_.get(), EPOLLIN, wake_key)) fail_errno("start the HTTP server");
    watcher_ = std::thread([this] { watch_sockets(); });
  }

  void listen(Fd socket, std::shared_ptr<const TlsContext> tls) {
    const std::lock_guard lock(mutex_);
    if (!watch(socket.get(), EPOLLIN, next_key_)) fail_errno("start the HTTP server");
    listeners_[next_key_++] = {std::move(socket), std::move(tls)};
  }

  void serve(const std::shared_ptr<Connection>& connection, const std::shared_ptr<const TlsContext>& tls) {
    const std::lock_guard lock(mutex_);
    if (stopping_) return;
    const Key key = next_key_++;
    const std::stop_source stop;
    if (sessions_.size() < limits_.connections && watch(connection->fd(), EPOLLRDHUP | EPOLLONESHOT, key) &&
        start_detached([=, this] { run_session(key, connection, tls.get(), stop.get_token()); })) {
      sessions_[key] = {connection, stop};
    } else if (!tls) {
      turn_away(*connection);
    }
  }

  void stop() {
    std::unique_lock lock(mutex_);
    if (std::exchange(stopping_, true)) return;
    std::vector<std::stop_source> stops;
    for (const auto& [key, session] : sessions_) {
      stops.push_back(session.stop);
      shutdown(session.connection->fd(), SHUT_RD);
    }
    lock.unlock();
    eventfd_write(wake_.get(), 1);
    watcher_.join();
    for (std::stop_source& stop : stops) stop.request_stop();

    lock.lock();
    listeners_.clear();
    const auto all_ended = [this] { return sessions_.empty(); };
    if (session_ended_.wait_for(lock, stop_grace, all_ended)) return;
    for (const auto& [key, session] : sessions_) session.connection->shut_down();
    session_ended_.wait(lock, all_ended);
  }

 private:
  // Descriptors are reused, so events carry a number that is not.
  using Key = std::uint64_t;
  static constexpr Key wake_key = 0;

  struct Listener {
    Fd socket;
    std::shared_ptr<const TlsContext> tls;
  };
  struct Session {
    std::shared_ptr<Connection> connection;
    std::stop_source stop;
  };

  bool watch(int fd, std::uint32_t events, Key key) {
    epoll_event event{.events = events, .data = {.u64 = key}};
    return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0;
  }

  void watch_sockets() {
    std::array<epoll_event, 64> events;
    for (;;) {
      const int count = epoll_wait(epoll_.get(), events.data(), events.size(), -1);
      for (int i = 0; i < count; ++i) {
        if (events[i].data.u64 == wake_key) return;
        on_event(events[i].data.u64);
      }
    }
  }

  void on_event(Key key) {
    std::unique_lock lock(mutex_);
    if (const auto session = sessions_.find(key); session != sessions_.end()) {
      std::stop_source stop = session->second.stop;
      lock.unlock();
      stop.request_stop();
    } else if (const auto listener = listeners_.find(key); listener != listeners_.end()) {
      lock.unlock();
      accept_from(listener->second);
    }
  }

  void accept_from(const Listener& listener) {
    Fd socket(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (socket) return serve(std::make_shared<Connection>(std::move(socket)), listener.tls);
    if (errno != EMFILE && errno != ENFILE && errno != ENOMEM) return;
    log::warn("http", "cannot accept a connection: {}", describe_errno(errno));
    // The listener stays readable, so without a pause this would spin.
    std::unique_lock lock(mutex_);
    session_ended_.wait_for(lock, 250ms);
  }

  void turn_away(Connection& connection) const {
    connection.set_timeouts(0s, 0s);
    refuse(connection, 503, fmt::format("too many connections: {} are open", sessions_.size()));
  }

  void run_session(Key key, const std::shared_ptr<Connection>& connection, const TlsContext* tls,
                   const std::stop_token& stop) {
    try {
      connection->set_read_deadline(limits_.request);
      if (tls != nullptr) connection->start_tls(*tls);
      serve_requests(connection, handler_, limits_, stop);
    } catch (const std::exception& error) {
      log::debug("http", "the connection from {} ended: {}", connection->peer(), error.what());
    }
    const std::lock_guard lock(mutex_);
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, connection->fd(), nullptr);
    sessions_.erase(key);
    session_ended_.notify_all();
  }

  const Handler handler_;
  const Limits limits_;
  const Fd epoll_;
  const Fd wake_;
  std::thread watcher_;

  std::mutex mutex_;
  std::condition_variable session_ended_;
  std::map<Key, Listener> listeners_;
  std::map<Key, Session> sessions_;
  Key next_key_ = wake_key + 1;
  bool stopping_ = false;
};

Server::Server(Handler handler, Limits limits)
    : impl_(std::make_unique<Impl>(std::move(handler), std::move(limits))) {}
Server::~Server() { stop(); }

void Server::listen(Fd listener, std::shared_ptr<const TlsContext> tls) {
  impl_->listen(std::move(listener), std::move(tls));
}

void Server::serve(const std::shared_ptr<Connection>& connection) { impl_->serve(connection, nullptr); }
void Server::stop() { impl_->stop(); }

}  // namespace orch::http
