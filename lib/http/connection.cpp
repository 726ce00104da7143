#include "lib/http/connection.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <thread>
#include <vector>

#include "lib/base/fair_mutex.hpp"
#include "lib/http/tls_session.hpp"

namespace orch::http {
namespace {

using Clock = std::chrono::steady_clock;
using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

// Thousands of connections may be parked, so a buffer starts small and grows only under load.
constexpr std::size_t first_buffer_bytes = 2048;
constexpr std::size_t max_buffer_bytes = 65536;

Clock::time_point deadline_in(Duration timeout) {
  const Clock::time_point now = Clock::now();
  return timeout > Clock::time_point::max() - now ? Clock::time_point::max() : now + timeout;
}

bool poll_until(int socket, short events, Clock::time_point deadline) {
  pollfd entry{.fd = socket, .events = events};
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(std::min<Duration>(deadline - Clock::now(), 24h));
    if (poll(&entry, 1, static_cast<int>(std::max(left, 0ms).count())) > 0) return true;
    if (Clock::now() >= deadline) return false;
  }
}

template <typename Attempt>
std::size_t persist(int socket, Clock::time_point deadline, Attempt attempt) {
  for (;;) {
    const IoResult io = attempt();
    if (io.await == 0) return io.bytes;
    if (!poll_until(socket, io.await, deadline)) fail(Fault::unavailable, "timed out");
  }
}

// One for each core. If a crowd's handshakes all shared the cores, each would end after its peer had given
// up.
FairMutex& next_handshake_lane() {
  // Never destroyed, as detached threads may outlive main.
  static auto* const lanes = new std::vector<FairMutex>(std::max(std::thread::hardware_concurrency(), 1U));
  static std::atomic<std::size_t> next = 0;
  return (*lanes)[next++ % lanes->size()];
}

IoResult io_result_of(ssize_t result, short events) {
  if (result >= 0) return {.bytes = static_cast<std::size_t>(result)};
  if (errno == EAGAIN || errno == EINTR) return {.await = events};
  throw Error(Fault::unavailable, describe_errno(errno));
}

void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

Addresses resolve(const HostPort& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int result = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (result != 0) {
    throw ConnectError(fmt::format("cannot look up {}: {}", printable(address.host), gai_strerror(result)));
  }
  return {found, freeaddrinfo};
}

// Gives 0 or an errno value.
int try_connect(int socket, const addrinfo& address, Duration timeout, const std::stop_token& stop) {
  if (connect(socket, address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  const std::stop_callback on_stop(stop, [socket] { shutdown(socket, SHUT_RDWR); });
  if (!poll_until(socket, POLLOUT, deadline_in(timeout))) return ETIMEDOUT;
  if (stop.stop_requested()) return ECANCELED;
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

// An address holds 107 bytes, so a longer path goes through its directory, which `directory` keeps open.
sockaddr_un unix_address(const std::string& path, Fd& directory) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string name = path;
  if (const std::size_t slash = path.rfind('/');
      path.size() >= sizeof address.sun_path && slash != path.npos) {
    directory.reset(open(path.substr(0, slash + 1).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!directory) {
      const int error = errno;
      throw ConnectError(fmt::format("cannot reach {}: {}", printable(path), describe_errno(error)));
    }
    name = fmt::format("/proc/self/fd/{}{}", directory.get(), path.substr(slash));
  }
  if (name.size() >= sizeof address.sun_path) {
    throw ConnectError(fmt::format("the path {} is too long for a unix socket", printable(path)));
  }
  name.copy(address.sun_path, name.size());
  return address;
}

// Whoever can write to the directory may have put a link there meanwhile.
bool set_socket_mode(const std::string& path, mode_t mode) {
  const Fd file(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return false;
  errno = ENOTSOCK;
  return S_ISSOCK(status.st_mode) && status.st_nlink == 1 &&
         chmod(fmt::format("/proc/self/fd/{}", file.get()).c_str(), mode) == 0;
}

HostPort describe(const sockaddr_storage& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (address.ss_family == AF_UNIX ||
      getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(), host.size(),
                  port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  return {host.data(), static_cast<int>(parse_integer(port.data()).value_or(0))};
}

void copy_all(Connection& from, Connection& to) {
  try {
    for (std::string_view bytes; !(bytes = from.read_some()).empty();) to.write(bytes);
    to.finish_writing();
  } catch (const Error&) {
    from.shut_down();
    to.shut_down();
  }
}

}  // namespace

Fd connect_tcp(const HostPort& address, Duration timeout, const std::stop_token& stop) {
  const Addresses candidates = resolve(address);
  int error = ECANCELED;
  for (const addrinfo* next = candidates.get(); next != nullptr && !stop.stop_requested();
       next = next->ai_next) {
    Fd fd(socket(next->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    error = fd ? try_connect(fd.get(), *next, timeout, stop) : errno;
    if (error == 0) return fd;
  }
  throw ConnectError(fmt::format("cannot connect to {}: {}", address.str(), describe_errno(error)));
}

Fd connect_unix(const std::string& path) {
  Fd directory;
  const sockaddr_un address = unix_address(path, directory);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // A listener whose backlog is full would keep us waiting for ever.
  const timeval patience{.tv_sec = 10};
  setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (fd && connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return fd;
  const int error = errno;
  throw ConnectError(fmt::format("cannot connect to {}: {}", printable(path), describe_errno(error)));
}

Fd listen_tcp(const HostPort& address) {
  const Addresses candidates = resolve(address);
  const std::string name = address.str();
  Fd fd(socket(candidates->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd) fail_errno("listen on", name);
  set_option(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(fd.get(), candidates->ai_addr, candidates->ai_addrlen) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    fail_errno("listen on", name);
  }
  return fd;
}

Fd listen_unix(const std::string& path, mode_t mode) {
  Fd directory;
  const sockaddr_un address = unix_address(path, directory);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  struct stat existing{};
  if (lstat(path.c_str(), &existing) == 0 && S_ISSOCK(existing.st_mode)) {
    const Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (probe && connect(probe.get(), generic, sizeof address) != 0 && errno == ECONNREFUSED)
      unlink(path.c_str());
  }
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || bind(fd.get(), generic, sizeof address) != 0 || !set_socket_mode(path, mode) ||
      listen(fd.get(), SOMAXCONN) != 0) {
    fail_errno("listen on", path);
  }
  return fd;
}

int local_port(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) fail_errno("name a socket");
  return describe(address).port;
}

Connection::Connection(Fd socket) : socket_(std::move(socket)) {
  fcntl(fd(), F_SETFL, O_NONBLOCK);
  // These fail harmlessly on a unix socket. The probes find a vanished peer within about a minute.
  set_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(fd(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd(), IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(fd(), IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(fd(), IPPROTO_TCP, TCP_KEEPCNT, 3);
}

Connection::~Connection() = default;

void Connection::start_tls(const TlsContext& context, const std::string& host, std::string_view protocol) {
  tls_ = std::make_unique<TlsSession>(context, fd(), host);
  if (!protocol.empty()) tls_->ask_for(protocol);
  Clock::time_point deadline = std::min(read_deadline_, deadline_in(read_timeout_));
  for (bool is_first_reply = tls_->is_server();; is_first_reply = false) {
    const Clock::time_point arrived = Clock::now();
    std::unique_lock lane(next_handshake_lane());
    // That wait is not the peer's doing.
    deadline += std::min(Clock::now() - arrived, Clock::time_point::max() - deadline);
    // That is the costly step, and is wasted on a client that has given up.
    if (is_first_reply && poll_until(fd(), POLLRDHUP, Clock::now()))
      fail(Fault::unavailable, "TLS: the peer hung up during the handshake");
    const IoResult io = tls_->handshake();
    lane.unlock();
    if (io.await == 0) return;
    if (!poll_until(fd(), io.await, deadline)) fail(Fault::unavailable, "timed out");
  }
}

bool Connection::fill() {
  // Checked here too, or a peer that never pauses would never meet it.
  if (Clock::now() > read_deadline_) fail(Fault::unavailable, "timed out");
  const bool was_full = unread_.data() == buffer_.data() + buffer_.size();
  if (buffer_.empty() || (was_full && buffer_.size() < max_buffer_bytes)) {
    buffer_.resize(std::max(first_buffer_bytes, buffer_.size() * 2));
  }
  unread_ = {};
  const std::size_t count = persist(fd(), std::min(read_deadline_, deadline_in(read_timeout_)), [this] {
    return tls_ ? tls_->read(buffer_) : io_result_of(recv(fd(), buffer_.data(), buffer_.size(), 0), POLLIN);
  });
  unread_ = {buffer_.data(), count};
  return count > 0;
}

bool Connection::await_input() { return !unread_.empty() || fill(); }

bool Connection::has_input(Duration within) {
  return !unread_.empty() || (tls_ && tls_->has_input()) || poll_until(fd(), POLLIN, deadline_in(within));
}

bool Connection::has_data() { return tls_ && unread_.empty() ? tls_->has_data() : has_input(); }

std::string_view Connection::read_some(std::size_t limit) {
  if (!await_input()) return {};
  const std::string_view bytes = unread_.substr(0, limit);
  unread_.remove_prefix(bytes.size());
  return bytes;
}

std::optional<std::string> Connection::read_line(std::size_t limit) {
  if (!await_input()) return std::nullopt;
  std::string line;
  while (!line.ends_with('\n')) {
    if (!await_input()) fail(Fault::unavailable, "the peer hung up in the middle of a line");
    const std::size_t newline = unread_.find('\n');
    line += read_some(newline == std::string_view::npos ? newline : newline + 1);
    if (line.size() > limit) fail(Fault::too_large, "a line is longer than the limit of {} bytes", limit);
  }
  line.resize(line.size() - (line.ends_with("\r\n") ? 2 : 1));
  return line;
}

void Connection::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t count = persist(fd(), deadline_in(write_timeout_), [&] {
      return tls_ ? tls_->write(bytes)
                  : io_result_of(send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
    });
    if (count == 0) fail(Fault::unavailable, "the peer hung up");
    bytes.remove_prefix(count);
  }
}

void Connection::set_timeouts(Duration read, Duration write) {
  read_timeout_ = read;
  write_timeout_ = write;
}

void Connection::set_read_deadline(Duration from_now) { read_deadline_ = deadline_in(from_now); }

void Connection::finish_writing() {
  if (tls_) tls_->finish_writing();
  shutdown(fd(), SHUT_WR);
}

void Connection::shut_down() { shutdown(fd(), SHUT_RDWR); }

std::string Connection::peer() const {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (getpeername(fd(), reinterpret_cast<sockaddr*>(&address), &size) != 0) return {};
  return address.ss_family == AF_UNIX ? "" : describe(address).str();
}

Strings Connection::peer_names() const { return tls_ ? tls_->peer_names() : Strings(); }

void splice(Connection& one, Connection& other) {
  const std::jthread backwards([&] { copy_all(other, one); });
  copy_all(one, other);
}

}  // namespace orch::http
