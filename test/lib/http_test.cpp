#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <semaphore>
#include <thread>

#include "lib/http/client.hpp"
#include "lib/http/server.hpp"
#include "lib/http/shared_key.hpp"
#include "lib/http/socket_owner.hpp"
#include "test/support/catch.hpp"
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

// What a client makes of these bytes.
Response read_as_reply(std::string_view bytes) {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  auto near = std::make_shared<Connection>(Fd(ends[0]));
  Connection far{Fd(ends[1])};
  const std::jthread server([&] {
    far.write(bytes);
    far.finish_writing();
  });
  return Client({}, {.dial = [&near](const std::stop_token&) { return near; }}).send({});
}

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
  CHECK(url.resolve("../x/./y/../z?p=../q").target == "/x/z?p=../q");
  CHECK(url.resolve("../../../x").target == "/x");
  CHECK_THROWS_WITH(url.resolve("unix:///run/a.sock"), Catch::Contains("not http or https"));
  CHECK(url.resolve("http://other/x//y/z/..").target == "/x//y/");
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
  // Headers come in any order.
  const std::string head = site.answer("HEAD /text HTTP/1.1\r\n\r\n");
  CHECK((head == "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 3\r\n\r\n" ||
         head == "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nContent-Type: text/plain\r\n\r\n"));
  CHECK(site.answer("HEAD /text HTTP/1.1\r\n\r\nGET /none HTTP/1.1\r\n\r\nGET /text HTTP/1.1\r\n\r\n") ==
        head + "HTTP/1.1 204 No Content\r\n\r\n" + head + "abc");
  const std::string chunked_head = site.answer("HEAD / HTTP/1.1\r\n\r\n");
  CHECK_THAT(chunked_head, Contains("\r\nTransfer-Encoding: chunked\r\n"));
  CHECK(chunked_head.find("\r\n\r\n") == chunked_head.size() - 4);
  CHECK(site.answer("GET / HTTP/1.1\r\n\r\n") ==
        chunked_head + "2\r\nab\r\n4e20\r\n" + many + "\r\n0\r\n\r\n");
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

TEST_CASE("a request arrives as it was sent, whatever its method and headers") {
  const Site site([](const Request& request) {
    Strings lines;
    for (const auto& [name, value] : request.headers) lines.push_back(fmt::format("<{}={}>", name, value));
    return text_response(
        200, fmt::format("{} {} {} [{}]", request.method, request.path, join(lines, ""), request.body));
  });
  for (const char* method : {"GET", "DELETE", "PROPFIND"}) {
    CHECK_THAT(site.answer(fmt::format("{} /%u0041 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                                       "1\r\n\n\r\n0\r\nA: b\r\nC: d\r\n\r\nGET /next HTTP/1.1\r\n\r\n",
                                       method)),
               Contains(fmt::format("{} /%u0041 <Transfer-Encoding=chunked> [\n]", method)) &&
                   Contains("GET /next  []"));
  }
  CHECK_THAT(site.answer("GET / HTTP/1.1\r\nA: %41\r\nA: 2\r\nB:\r\nC: 1\r\nC: 2\r\nRange: x\r\n\r\n"),
             Contains("<C=1><A=%41><A=2><B=><C=2><Range=x>"));
  std::string many;
  for (int i = 0; i < 500; ++i) many += fmt::format("H{}: v\r\n", i);
  CHECK_THAT(site.answer("PUT / HTTP/1.1\r\n" + many + "Content-Length: 1\r\n\r\nz"),
             Contains("<H499=v>") && Contains("[z]"));
  for (const char* type : {"multipart/form-data; boundary=x", "application/x-www-form-urlencoded"}) {
    const std::string body(9000, 'x');
    CHECK_THAT(
        Client(site.url).send({.method = "POST", .headers = {{"Content-Type", type}}, .body = body}).body,
        Contains("[" + body + "]"));
  }
}

TEST_CASE("broken chunks are refused at both ends") {
  const std::string chunks =
      GENERATE(as<std::string>(), "1\r\nab\r\n0\r\n\r\n", "1\r\na0\r\n\r\n", "0x1\r\na\r\n0\r\n\r\n",
               "+2\r\nab\r\n0\r\n\r\n", "-0\r\n\r\n", "z\r\n", "ffffffffffffffff\r\n", "1\r\na\r\n0\r\n",
               "1\r\na\r", "2\r\na", "1;" + std::string(5000, 'x') + "\r\na\r\n0\r\n\r\n");
  const std::string rest = "Transfer-Encoding: chunked\r\n\r\n" + chunks;
  CHECK_THAT(Site(echo).answer("PUT / HTTP/1.1\r\n" + rest), StartsWith("HTTP/1.1 4"));
  CHECK_THROWS_WITH(read_as_reply("HTTP/1.1 200 OK\r\n" + rest), Contains("no complete answer"));
}

TEST_CASE("replies are understood as other servers send them") {
  const std::string location = "/a%2Fb?signature=" + std::string(20'000, 's');
  const Response moved = read_as_reply(
      "HTTP/1.1 100 Continue\r\nA: b\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: c\r\n\r\nHTTP/1.1 302 " +
      std::string(100'000, 'x') + "\nLocation: " + location + "\nContent-Encoding: gzip\n\nas it is");
  CHECK(moved.status == 302);
  CHECK(moved.headers.get("Location") == location);
  CHECK_FALSE(moved.headers.has("Link"));
  CHECK(moved.body == "as it is");

  std::string large;
  for (int i = 0; i < 50'000; ++i) large += std::to_string(i);
  CHECK((read_as_reply(fmt::format("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                                   "1\r\na\r\n{:x};n=v\r\n{}\r\n0\r\nSum: 1\r\n\r\n",
                                   large.size(), large))
             .body == "a" + large));
  CHECK(read_as_reply("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nabc").body == "ab");
  CHECK(read_as_reply(
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n")
            .body == "ab");
  CHECK_THROWS(read_as_reply("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nabc"));
  CHECK(read_as_reply("HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n").body.empty());
  CHECK_THROWS_WITH(read_as_reply("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nab"),
                    Contains("in the middle"));
  CHECK_THROWS_WITH(read_as_reply("SSH-2.0-OpenSSH\r\n"), Contains("not HTTP"));
  CHECK_THROWS_WITH(read_as_reply("HTTP/1.1 2x0 OK\r\n\r\n"), Contains("not HTTP"));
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

TEST_CASE("a long cookie and a target in absolute form are taken") {
  const Site site([](const Request& request) {
    return text_response(200, fmt::format("{} {} {}", request.target, request.headers.get("Host"),
                                          request.headers.get("Cookie").size()));
  });
  CHECK_THAT(site.answer("GET / HTTP/1.1\r\nHost: a\r\nCookie: " + std::string(30000, 'c') + "\r\n\r\n"),
             Contains("/ a 30000"));
  CHECK_THAT(site.answer("GET http://b:1/v1/x?y=%2F HTTP/1.1\r\nHost: a\r\n\r\n"),
             Contains("/v1/x?y=%2F b:1 0"));
}

TEST_CASE("an intermediate authority is trusted, from a file or a folder, and its siblings are not") {
  const test::TempDir folder;
  const std::string script = R"(
    make() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$1 -keyout $1.key \
               -out $1.pem -addext subjectAltName=IP:127.0.0.1 ${2:+-CA $2.pem -CAkey $2.key} 2>/dev/null; }
    make root; make ours root; make theirs root; make leaf ours
    mkdir -p trusted/more empty; cp ours.pem trusted/more/any.crt; cp ours.key trusted; echo notes >trusted/README)";
  REQUIRE(std::system(fmt::format("set -e; cd {}; {}", folder.path(), script).c_str()) == 0);
  const TlsConfig leaf{.cert_file = folder / "leaf.pem", .key_file = folder / "leaf.key"};
  TlsConfig server = leaf;
  server.ca_file = folder / "ours.pem";
  const Site site(echo, {}, std::make_shared<TlsContext>(TlsContext::Side::server, server));
  const auto call = [&](const std::string& file, const std::string& path) {
    const TlsConfig client{file, path, leaf.cert_file, leaf.key_file};
    return Client(site.url, {.tls = std::make_shared<TlsContext>(TlsContext::Side::client, client)})
        .send({})
        .ok();
  };
  CHECK(call(folder / "ours.pem", ""));
  CHECK(call("", folder / "trusted"));
  CHECK_THROWS_WITH(call(folder / "theirs.pem", ""), Contains("certificate verify failed"));
  CHECK_THROWS_WITH(call("", folder / "empty"), Contains("no certificate"));
  CHECK_THROWS_WITH(call("", folder / "none"), Contains("No such file"));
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

TEST_CASE("TLS with a shared key lets in only those who have it, and trusts no certificate") {
  const auto context = [](TlsContext::Side side, std::string_view name, std::string_view secret) {
    return std::make_shared<TlsContext>(side, SharedKey(name, secret).tls());
  };
  const auto call = [&](const Site& site, std::string_view name, std::string_view secret) {
    return Client(site.url, {.tls = context(TlsContext::Side::client, name, secret)}).send({}).status;
  };
  const Site site(echo, {}, context(TlsContext::Side::server, "password", "ours"));
  CHECK(call(site, "password", "ours") == 200);
  CHECK_THROWS_WITH(call(site, "password", "theirs"), Contains("need the same password"));
  CHECK_THROWS_WITH(call(site, "other", "ours"), Contains("need the same other"));
  CHECK_THAT(site.answer("GET / HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 403") && Contains("only encrypted"));

  const test::TempDir folder;
  TlsConfig certified = self_signed(folder, "impostor");
  certified.verify_peer = false;
  const Site impostor(echo, {}, std::make_shared<TlsContext>(TlsContext::Side::server, certified));
  CHECK_THROWS_WITH(call(impostor, "password", "ours"), Contains("certificate verify failed"));
  Site plain(echo);
  plain.url.scheme = "https";
  CHECK_THROWS_WITH(call(plain, "password", "ours"), Contains("need the same password"));
}

TEST_CASE("a server spends no handshake on a client that has given up") {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  Connection client{Fd(ends[0])};
  Connection server{Fd(ends[1])};
  const TlsConfig config = SharedKey("password", "ours").tls();
  client.set_timeouts(1ms, 1ms);
  CHECK_THROWS_WITH(client.start_tls(TlsContext(TlsContext::Side::client, config)), "timed out");
  shutdown(client.fd(), SHUT_WR);
  CHECK_THROWS_WITH(server.start_tls(TlsContext(TlsContext::Side::server, config)), Contains("hung up"));
  char reply = 0;
  CHECK(recv(client.fd(), &reply, 1, MSG_DONTWAIT) == -1);
}

TEST_CASE("the kernel names the owner of the other end, but not once it is closed") {
  const auto [bound, dialled] = GENERATE(table<std::string, std::string>(
      {{"127.0.0.1", "127.0.0.1"}, {"::1", "::1"}, {"::", "127.0.0.1"}, {"127.0.0.1", "::ffff:127.0.0.1"}}));
  const Fd listener = listen_tcp({bound, 0});
  Fd near = connect_tcp({dialled, local_port(listener.get())}, 10s);
  CHECK(owner_of_listener(near.get()).value().uid == geteuid());
  const Fd far(accept(listener.get(), nullptr, nullptr));
  CHECK(owner_of_peer(far.get()).value().uid == geteuid());
  near.reset();
  CHECK(!owner_of_peer(far.get()));
}

TEST_CASE("one peer holds only so many connections, unless it is trusted") {
  const bool is_trusted = GENERATE(false, true);
  const Site site(echo, {.peer_connections = 1, .admit = [=](const Connection&) {
                           return Admission{is_trusted, {{"X-Note", "admitted"}}};
                         }});
  const Client first(site.url);
  CHECK_THAT(first.send({.headers = {{"X-Note", "forged"}}}).body, Contains("[admitted]"));
  Connection second(connect_tcp(site.url.address, 10s));
  if (is_trusted) second.write("GET / HTTP/1.1\r\n\r\n");
  CHECK(second.read_line(100) == (is_trusted ? "HTTP/1.1 200 OK" : "HTTP/1.1 503 Service Unavailable"));
}

TEST_CASE("one peer holds only so much in large bodies, though one alone may be larger") {
  const Site site(
      echo, {.body_bytes = 10, .larger_body = [](const Request&) { return 1000; }, .peer_body_bytes = 100});
  Connection first(connect_tcp(site.url.address, 10s));
  first.write("PUT / HTTP/1.1\r\nContent-Length: 200\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n");
  CHECK(first.read_line(100) == "HTTP/1.1 100 Continue");
  const Request large{.method = "PUT", .body = std::string(50, 'x')};
  CHECK(Client(site.url).send(large).status == 503);
  CHECK(Client(site.url).send({.method = "PUT", .body = "small"}).ok());
}

}  // namespace orch::http
