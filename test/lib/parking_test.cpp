#include "lib/base/parking.hpp"

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "lib/http/client.hpp"
#include "lib/http/server.hpp"
#include "test/support/catch.hpp"

namespace orch::http {
namespace {

// Its requests park until it is opened, or for as long as ?ms says.
class Gate {
 public:
  Gate() {
    Fd socket = listen_tcp({"127.0.0.1", 0});
    url = {.scheme = "http", .address = {"127.0.0.1", local_port(socket.get())}};
    server.listen(std::move(socket));
  }

  void open() {
    const std::lock_guard lock(mutex_);
    is_open_ = true;
    for (const auto& [number, wake] : wakers_) wake();
  }

  void await_parked(std::size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return wakers_.size() == count; });
  }

 private:
  Response answer(const Request& request) {
    Parking& parking = *Parking::current();
    const auto deadline =
        parking.since() + std::chrono::milliseconds(*parse_integer(request.param("ms").value_or("600000")));
    std::unique_lock lock(mutex_);
    if (is_open_) return text_response(200, "open " + request.body);
    if (request.stop.stop_requested()) return text_response(200, "stopped");
    if (std::chrono::steady_clock::now() >= deadline) return text_response(200, "late");
    wakers_[++last_] = parking.waker();
    changed_.notify_all();
    std::shared_ptr<void> subscription(nullptr, [this, number = last_](void*) {
      const std::lock_guard dropping(mutex_);
      wakers_.erase(number);
      changed_.notify_all();
    });
    lock.unlock();
    parking.park(deadline, std::move(subscription));
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, std::function<void()>> wakers_;
  int last_ = 0;
  bool is_open_ = false;

 public:
  Server server{[this](const Request& request) { return answer(request); }};
  Url url;
};

void await_fewer_threads_than(std::ptrdiff_t limit) {
  const auto count = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
  for (int tries = 0; tries < 1200 && count() >= limit; ++tries) std::this_thread::sleep_for(50ms);
  REQUIRE(count() < limit);
}

std::string body_of_reply(Connection& connection, std::size_t size) {
  REQUIRE(connection.read_line(100) == "HTTP/1.1 200 OK");
  while (!connection.read_line(1000).value().empty()) {
  }
  std::string body;
  while (body.size() < size) body += connection.read_some(size - body.size());
  return body;
}

TEST_CASE("parked requests and idle connections hold no threads, and each gets its own reply") {
  constexpr int count = 300;
  Gate gate;
  std::list<Connection> connections;
  const auto ask = [](Connection& connection, int number) {
    connection.write(fmt::format("PUT / HTTP/1.1\r\nContent-Length: 3\r\n\r\n{:03}", number));
  };
  for (int number = 0; number < count; ++number)
    ask(connections.emplace_back(connect_tcp(gate.url.address, 10s)), number);
  gate.await_parked(count);
  await_fewer_threads_than(10);

  gate.open();
  for (int round = 0; round < 2; ++round) {
    int number = 0;
    for (Connection& connection : connections) {
      if (round > 0) ask(connection, number);
      REQUIRE(body_of_reply(connection, 8) == fmt::format("open {:03}", number++));
    }
    await_fewer_threads_than(10);
  }
}

TEST_CASE("a request that is passed on holds no thread, is sent once, and ends there with its peer") {
  constexpr int count = 100;
  Gate gate;
  const Client onward(gate.url);
  Server relay([&](const Request& request) { return onward.forward_parked(request, *Parking::current()); });
  Fd socket = listen_tcp({"127.0.0.1", 0});
  const HostPort address{"127.0.0.1", local_port(socket.get())};
  relay.listen(std::move(socket));
  std::list<Connection> connections;
  for (int number = 0; number <= count; ++number) {
    connections.emplace_back(connect_tcp(address, 10s))
        .write(fmt::format("PUT / HTTP/1.1\r\nContent-Length: 3\r\n\r\n{:03}", number));
  }
  gate.await_parked(count + 1);
  await_fewer_threads_than(20);
  connections.pop_back();
  gate.await_parked(count);

  gate.open();
  int number = 0;
  for (Connection& connection : connections) {
    REQUIRE(body_of_reply(connection, 8) == fmt::format("open {:03}", number++));
    // A request that had been sent twice would leave its second reply for this one.
    connection.write("PUT / HTTP/1.1\r\nContent-Length: 4\r\n\r\nnext");
    REQUIRE(body_of_reply(connection, 9) == "open next");
  }
}

TEST_CASE("a request that was sent behind a parked one is answered after it") {
  Gate gate;
  Connection connection(connect_tcp(gate.url.address, 10s));
  connection.write(
      "PUT / HTTP/1.1\r\nContent-Length: 1\r\n\r\naPUT / HTTP/1.1\r\nContent-Length: 1\r\n\r\nb");
  gate.await_parked(1);
  gate.open();
  CHECK(body_of_reply(connection, 6) == "open a");
  CHECK(body_of_reply(connection, 6) == "open b");
}

TEST_CASE("a parked request ends at its deadline, with its peer, and with the server") {
  Gate gate;
  CHECK(Client(gate.url).send({.target = "/?ms=20"}).body == "late");
  {
    Connection connection(connect_tcp(gate.url.address, 10s));
    connection.write("GET / HTTP/1.1\r\n\r\n");
    gate.await_parked(1);
  }
  gate.await_parked(0);

  std::future<Response> reply = std::async(std::launch::async, [&] { return Client(gate.url).send({}); });
  gate.await_parked(1);
  gate.server.stop();
  CHECK(reply.get().body == "stopped");
}

TEST_CASE("a request that is woken while it parks is not left waiting") {
  std::atomic<int> calls = 0;
  Server server([&](const Request&) {
    if (++calls == 100) return text_response(200, "done");
    Parking::current()->waker()();
    Parking::current()->park(std::chrono::steady_clock::now() + 1h, nullptr);
  });
  Fd socket = listen_tcp({"127.0.0.1", 0});
  const Url url{.scheme = "http", .address = {"127.0.0.1", local_port(socket.get())}};
  server.listen(std::move(socket));
  CHECK(Client(url).send({}).body == "done");
}

}  // namespace
}  // namespace orch::http
