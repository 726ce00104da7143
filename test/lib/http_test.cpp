#include <sys/socket.h>

#include <array>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <semaphore>
#include <thread>

#include <catch2/catch.hpp>

#include "lib/http/client.hpp"
#include "lib/http/server.hpp"
#include "test/support/temp_dir.hpp"

namespace orch::http {
namespace {

using Catch::Contains;
using Catch::StartsWith;

Response echo(const Request& request) {
  return text_response(
      200, fmt::format("{} {} [{}] [{}] {}", request.method, request.path, request.param("f").value_or(""),
                       request.headers.get("X-Note"), request.body));
}

void park(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
}

struct Site {
  explicit Site(Handler handler, Limits limits = {}, const std::shared_ptr<TlsContext>& tls = nullptr)
      : server(std::move(handler), std::move(limits)) {
    Fd socket = listen_tcp({"127.0.0.1", 0});
    url = {.scheme = tls ? "https" : "http", .address = {"127.0.0.1", local_port(socket.get())}};
    server.listen(std::move(socket), tls);
  }

  // All that the server says to these bytes.
  std::string answer(std::string_view bytes) const {
    Connection connection(connect_tcp(url.address, 10s));
    connection.write(bytes);
    connection.finish_writing();
    std::string text;
    for (std::string_view piece; !(piece = connection.read_some()).empty();) text += piece;
    return text;
  }

  Server server;
  Url url;
};

TlsConfig self_signed(const test::TempDir& folder, const std::string& name) {
  const std::string base = folder / name;
  const std::string command = fmt::format(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN={0} "
      "-addext subjectAltName=IP:127.0.0.1 -keyout {1}.key -out {1}.pem 2>/dev/null",
      name, base);
  REQUIRE(std::system(command.c_str()) == 0);
  return {.cert_file = base + ".pem", .key_file = base + ".key"};
}

}  // namespace

TEST_CASE("a path pattern captures segments, and IDs with slashes") {
  CHECK(match_path("/v1/jobs", "/v1/jobs") == Strings{});
  CHECK(match_path("/v1/node/{id}/drain", "/v1/node/a/drain") == Strings{"a"});
  CHECK(match_path("/v1/job/{id...}/summary", "/v1/job/a/periodic-1/summary") == Strings{"a/periodic-1"});
  CHECK(match_path("/v1/job/{id...}/x/{n}", "/v1/job/a/x/b/x/3") == Strings{"a/x/b", "3"});
  CHECK(match_path("/v1/var/{path...}", "/v1/var/a/b") == Strings{"a/b"});
  CHECK_FALSE(match_path("/v1/job/{id...}/summary", "/v1/job/summary"));
  CHECK_FALSE(match_path("/v1/node/{id}", "/v1/node/a/b"));
  CHECK_FALSE(match_path("/v1/node/{id}", "/v1/node/"));
  CHECK_FALSE(match_path("/v1/jobs", "/v1/jobsx"));
}

TEST_CASE("URLs are read, and redirects resolved without decoding") {
  const Url url = Url::parse("HTTPS://me:p%40ss@[::1]:8443/a/b c?sig=x%2By#part");
  CHECK(url.origin() == "https://[::1]:8443");
  CHECK(url.user_info == "me:p@ss");
  CHECK(url.target == "/a/b%20c?sig=x%2By");
  CHECK(url.resolve("d?u=http://x").target == "/a/d?u=http://x");
  CHECK(url.resolve("/e").target == "/e");
  CHECK(url.resolve("//other/f").origin() == "https://other:443");
  CHECK(url.resolve("http://other").user_info.empty());
  CHECK(Url::parse("unix:///run/x.sock").socket_path == "/run/x.sock");
  CHECK_THROWS_WITH(Url::parse("localhost:4646"), Contains("must start with http://"));
  CHECK_THROWS_WITH(Url::parse("http://host:99999"), Contains("up to 65535"));
}

TEST_CASE("users' text arrives unchanged in path, query, header and body") {
  const Site site(echo);
  const std::string body(300'000, 'x');
  const Response response =
      Client(site.url).send({.method = "PUT",
                             .target = make_target("/" + escape("a b?%41"), {{"f", "a==b&c+"}}),
                             .headers = {{"X-Note", "100%41"}},
                             .body = body});
  CHECK(response.body == "PUT /a b?%41 [a==b&c+] [100%41] " + body);
  CHECK_THROWS_WITH(Headers({{"X-Note", "a\r\nb: c"}}), Contains("line break"));
  CHECK_THROWS_WITH(Client(site.url).send({.target = "/a b"}), Contains("percent-encoded"));
}

TEST_CASE("requests are understood as plain tools send them") {
  const Site site(echo);
  CHECK_THAT(site.answer("GET /?f=a==b?c HTTP/1.1\r\n\r\n"), Contains("[a==b?c]"));
  CHECK_THAT(site.answer("POST /none HTTP/1.1\r\n\r\nGET /next HTTP/1.1\n\n"),
             Contains("POST /none") && Contains("GET /next"));
  CHECK_THAT(
      site.answer("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1;x\r\nc\r\n0\r\n\r\n"),
      Contains("[] abc"));
  CHECK_THAT(site.answer("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\nz"),
             StartsWith("HTTP/1.1 100") && Contains("[] z"));
  CHECK_THAT(site.answer("GET / HTTP/1.1\r\nRange: bytes=" + std::string(7000, '1') + "-\r\n\r\n"),
             StartsWith("HTTP/1.1 200"));
  CHECK_THAT(site.answer("PUT / HTTP/1.1\r\nAccept-Encoding: br, gzip\r\nContent-Length: 5000\r\n\r\n" +
                         std::string(5000, 'x')),
             Contains("Content-Encoding: gzip"));
}

TEST_CASE("a reply is framed as its request allows") {
  const Site site([](const Request& request) -> Response {
    if (request.path == "/none") return {.status = 204};
    if (request.path == "/text") return {.headers = {{"Content-Length", "99"}}, .body = "abc"};
    return {.stream = [](const Sink& send) { send("ab") && send("") && send(std::string(20'000, 'c')); }};
  });
  const std::string many(20'000, 'c');
  const std::string text = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 3\r\n\r\n";
  CHECK(site.answer("HEAD /text HTTP/1.1\r\n\r\nGET /none HTTP/1.1\r\n\r\nGET /text HTTP/1.1\r\n\r\n") ==
        text + "HTTP/1.1 204 No Content\r\n\r\n" + text + "abc");
  CHECK(site.answer("GET / HTTP/1.1\r\n\r\n")
            .ends_with("chunked\r\n\r\n2\r\nab\r\n4e20\r\n" + many + "\r\n0\r\n\r\n"));
  CHECK(site.answer("HEAD / HTTP/1.1\r\n\r\n").ends_with("chunked\r\n\r\n"));
  const std::string old = site.answer("GET / HTTP/1.0\r\n\r\nGET /text HTTP/1.0\r\n\r\n");
  CHECK_THAT(old, Contains("Connection: close") && !Contains("chunked"));
  CHECK(old.ends_with("\r\n\r\nab" + many));
}

TEST_CASE("a broken or oversized request is refused with its cause") {
  const Site site(echo, {.body_bytes = 10, .header_bytes = 200});
  for (const char* target : {"#a", "?a", "a"}) {
    CHECK_THAT(site.answer(fmt::format("GET {} HTTP/1.1\r\n\r\n", target)),
               StartsWith("HTTP/1.1 400") && Contains("must be a path"));
  }
  CHECK_THAT(site.answer("PUT / HTTP/1.1\r\nTransfer-Encoding:\r\n chunked\r\n\r\n"),
             StartsWith("HTTP/1.1 400") && Contains("no colon"));
  for (const char* head :
       {"nonsense", "GET / HTTP/2.0", "GET  / HTTP/1.1", "GET /a\rb HTTP/1.1", "get / HTTP/1.1",
        "PUT / HTTP/1.1\r\nContent-Length : 0", "GET / HTTP/1.1\r\n A: b"}) {
    CHECK_THAT(site.answer(fmt::format("{}\r\n\r\n", head)), StartsWith("HTTP/1.1 400"));
  }
  CHECK_THAT(site.answer(std::string(300, '\n')), StartsWith("HTTP/1.1 431"));
  CHECK_THAT(site.answer("PUT / HTTP/1.1\r\nContent-Length: -1\r\n\r\n"),
             Contains("not a valid Content-Length"));
  CHECK_THAT(site.answer("PUT / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"),
             StartsWith("HTTP/1.1 400"));
  CHECK_THAT(site.answer("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nff\r\nabc"),
             StartsWith("HTTP/1.1 413"));
  CHECK_THAT(site.answer("GET / HTTP/1.1\r\nA: " + std::string(300, 'x') + "\r\n\r\n"),
             StartsWith("HTTP/1.1 431"));
  const Response response = Client(site.url).send({.method = "PUT", .body = std::string(8 << 20, 'x')});
  CHECK(response.status == 413);
  CHECK_THAT(response.body, Contains("limit of 10 bytes"));
}

TEST_CASE("idle and surplus connections are closed") {
  const Site brisk(echo, {.idle = 20ms});
  CHECK(Connection(connect_tcp(brisk.url.address, 10s)).read_some().empty());

  const Site small(echo, {.connections = 1});
  const Client first(small.url);
  CHECK(first.send({}).ok());
  CHECK(Connection(connect_tcp(small.url.address, 10s)).read_line(100) == "HTTP/1.1 503 Service Unavailable");
}

TEST_CASE("a handler's error becomes its status, and the connection is kept") {
  const Site site([](const Request& request) -> Response { fail(Fault::not_found, "{}", request.peer); });
  const Client client(site.url);
  const Response first = client.send({});
  CHECK(first.status == 404);
  CHECK(client.send({}).body == first.body);
}

TEST_CASE("a stream's pieces arrive at once, and the handler learns when the peer leaves") {
  std::binary_semaphore ended(0);
  const Site site([&](const Request& request) {
    return Response{.stream = [&](const Sink& sink) {
      sink("one\ntw");
      sink("");
      sink("o\n");
      park(request.stop);
      ended.release();
    }};
  });
  std::stop_source cancel;
  Reply reply = Client(site.url).open({.headers = {{"Accept-Encoding", "gzip"}}, .stop = cancel.get_token()});
  CHECK(reply.read_line() == "one");
  CHECK(reply.read_line() == "two");
  const std::jthread canceller([&] { cancel.request_stop(); });
  CHECK_THROWS(reply.read_line());
  CHECK(ended.try_acquire_for(30s));
}

TEST_CASE("a stream that fails does not look complete") {
  const Site site([](const Request&) {
    return Response{.stream = [](const Sink& sink) {
      sink("half");
      fail(Fault::internal, "the disk went away");
    }};
  });
  CHECK_THROWS_WITH(Client(site.url).send({}), Contains("in the middle of a message"));
}

TEST_CASE("stopping the server ends parked requests, which are still answered") {
  std::binary_semaphore parked(0);
  Site site([&](const Request& request) {
    parked.release();
    park(request.stop);
    return text_response(200, "woken");
  });
  {
    const std::jthread stopper([&] {
      parked.acquire();
      site.server.stop();
    });
    CHECK(Client(site.url).send({}).body == "woken");
  }
  CHECK_THROWS_AS(Client(site.url).send({}), ConnectError);
}

TEST_CASE("a silent server times out") {
  const Site site([](const Request& request) {
    park(request.stop);
    return Response{};
  });
  CHECK_THROWS_WITH(Client(site.url).send({}, 20ms), Contains("timed out"));
}

TEST_CASE("an upgraded connection passes through a forwarding server") {
  const Site far([](const Request&) {
    return Response{.status = 101, .takeover = [](const std::shared_ptr<Connection>& connection) {
                      connection->write(connection->read_line(100).value() + " back\n");
                    }};
  });
  const Client onward(far.url);
  const Site near([&](const Request& request) { return onward.forward(request); });
  Reply reply = Client(near.url).open({.headers = {{"Connection", "Upgrade"}, {"Upgrade", "echo"}}});
  REQUIRE(reply.status == 101);
  const std::shared_ptr<Connection> connection = reply.take_connection();
  connection->write("there and\n");
  CHECK(connection->read_line(100) == "there and back");
}

TEST_CASE("unix sockets and socket pairs are served") {
  const test::TempDir folder;
  Server server(echo);
  listen_unix(folder / "socket");  // leaves a stale file
  server.listen(listen_unix(folder / "socket"));
  CHECK_THROWS_WITH(listen_unix(folder / "socket"), Contains("already in use"));
  CHECK(Client(Url::parse("unix://" + folder / "socket")).send({}).ok());

  const auto dial = [&server](const std::stop_token&) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    server.serve(std::make_shared<Connection>(Fd(ends[0])));
    return std::make_shared<Connection>(Fd(ends[1]));
  };
  CHECK(Client(Url::parse("http://inside"), {.dial = dial}).send({}).ok());
}

TEST_CASE("mutual TLS checks both sides") {
  const test::TempDir folder;
  TlsConfig server = self_signed(folder, "server");
  TlsConfig client = self_signed(folder, "client");
  server.ca_file = client.cert_file;
  client.ca_file = server.cert_file;
  const Site site(
      [](const Request& request) { return text_response(200, join(request.peer_names, ",") + request.body); },
      {}, std::make_shared<TlsContext>(TlsContext::Side::server, server));
  const auto call = [&site](const TlsConfig& config, const std::string& body = "") {
    return Client(site.url, {.tls = std::make_shared<TlsContext>(TlsContext::Side::client, config)})
        .send({.method = "PUT", .body = body})
        .body;
  };
  const std::string body(3 << 20, 'x');
  CHECK((call(client, body) == "client" + body));
  CHECK_THROWS_WITH(call({.ca_file = client.ca_file}), Contains("TLS"));
  CHECK_THROWS_WITH(call({.ca_file = client.cert_file}), Contains("certificate verify failed"));
  client.server_name = "another";
  CHECK_THROWS_WITH(call(client), Contains("hostname mismatch"));
  CHECK_THROWS_WITH(call({.ca_file = folder / "none"}), Contains("No such file"));
}

}  // namespace orch::http
