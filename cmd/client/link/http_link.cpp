#include "cmd/client/link/http_link.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "lib/api/rpc_wire.hpp"
#include "lib/api/volume_calls.hpp"
#include "lib/api/watch_call.hpp"
#include "lib/base/log.hpp"
#include "lib/base/parking.hpp"
#include "lib/base/version.hpp"
#include "lib/base/waiting.hpp"
#include "lib/http/shared_key.hpp"
#include "lib/http/status.hpp"

namespace orch::client {
namespace {

constexpr int default_rpc_port = 4647;

bool renews_lease(std::string_view method) {
  return method == rpc::Heartbeat::method || method == rpc::Register::method;
}

// What renews the lease gives up soon, so that another server is tried while it lasts.
Duration patience_for(std::string_view method, std::string_view packed) {
  if (method == rpc::AwaitAssignments::method || method == rpc::ApiCall::method ||
      method == rpc::AwaitChanges::method || method == rpc::AwaitCsiSteps::method ||
      method == rpc::AwaitCsiGrant::method)
    return 11min;
  return renews_lease(method) ? 5s + std::ssize(packed) / 10'000 * 1s : 1min;
}

[[noreturn]] void fail_with(const http::Client& server, int status, std::string_view message) {
  const bool refusal = status >= 400 && status <= 501;
  fail(refusal ? http::fault_of(status) : Fault::unavailable, "{} (said by {})",
       printable_lines(trim(message)), server.url().address.str());
}

// A blocking query gives up its thread until the answer begins.
http::Response relay_through(const http::Client& server, const http::Request& request) {
  Parking* parking = Parking::current();
  if (parking == nullptr || request.method != "GET" || !request.param("index"))
    return server.forward(request);
  try {
    return server.forward_parked(request, *parking);
  } catch (const http::ConnectError&) {
    throw;
  } catch (const Error&) {
    // The server may have closed an idle connection just as it was taken, and a read is safe to repeat.
    if (request.stop.stop_requested()) throw;
    return server.forward(request);
  }
}

}  // namespace

HttpLink::HttpLink(const Settings& settings)
    : configured_(settings.servers),
      check_listener_(settings.check_listener),
      on_acl_setting_(settings.on_acl_setting),
      options_{.tls = settings.tls, .connect_timeout = 3s} {
  if (settings.servers.empty())
    fail(Fault::invalid, "there is no server to join: name one in client {{ servers }}");
  options_.headers.add(rpc::protocol_header, std::to_string(rpc::protocol_version));
  options_.headers.add(rpc::version_header, version);
  if (!settings.join_secret.empty()) {
    const http::SharedKey key("join_secret", settings.join_secret);
    options_.headers.add(rpc::join_proof_header, key.proof());
    if (!options_.tls)
      options_.tls = std::make_shared<http::TlsContext>(http::TlsContext::Side::client, key.tls());
  }
  add_configured_peers();
}

HttpLink::HttpLink(const HttpLink& other)
    : configured_(other.configured_),
      check_listener_(other.check_listener_),
      on_acl_setting_(other.on_acl_setting_),
      options_(other.options_) {
  add_configured_peers();
}

void HttpLink::add_configured_peers() {
  for (const std::string& address : configured_) peers_.push_back(make_peer(address, true));
  std::swap(peers_.front(), peers_[Id::generate().low % peers_.size()]);
}

HttpLink::PeerPtr HttpLink::make_peer(const std::string& address, bool configured) const {
  const http::Url url{.scheme = options_.tls ? "https" : "http",
                      .address = http::HostPort::parse(address, default_rpc_port)};
  http::ClientOptions options = options_;
  if (!options.tls) options.check_socket = check_listener_;
  return std::make_shared<Peer>(Peer{http::Client(url, std::move(options)), configured});
}

void HttpLink::learn(const Strings& servers) {
  if (servers.empty()) return;
  const auto address_of = [](const PeerPtr& peer) { return peer->http.url().address.str(); };
  const std::lock_guard lock(mutex_);
  std::erase_if(peers_, [&](const PeerPtr& peer) {
    return !peer->configured && std::ranges::count(servers, address_of(peer)) == 0;
  });
  for (const std::string& address : servers) {
    const PeerPtr peer = make_peer(address, false);
    if (std::ranges::count(peers_, address_of(peer), address_of) == 0) peers_.push_back(peer);
  }
  peers_changed_.notify_all();
}

std::stop_token HttpLink::doubt_of(Peer& peer) {
  const std::lock_guard lock(mutex_);
  return peer.in_doubt.get_token();
}

void HttpLink::doubt(Peer& peer) {
  std::unique_lock lock(mutex_);
  if (peers_.front().get() == &peer) std::ranges::rotate(peers_, peers_.begin() + 1);
  std::stop_source failed = std::exchange(peer.in_doubt, {});
  lock.unlock();
  failed.request_stop();
}

// Only a request that was never sent goes to the next server at once: any other may have taken effect.
template <typename Attempt>
auto HttpLink::with_some_server(Attempt attempt) {
  std::unique_lock lock(mutex_);
  const std::vector<PeerPtr> peers = peers_;
  lock.unlock();
  for (auto peer = peers.begin();; ++peer) {
    try {
      return attempt(**peer);
    } catch (const http::ConnectError&) {
      if (*peer == peers.back()) throw;
    }
  }
}

std::string HttpLink::call(std::string_view method, std::string_view packed, std::stop_token stop) {
  return with_some_server([&](Peer& peer) {
    const Duration patience = patience_for(method, packed);
    const AnyStop ended(stop, renews_lease(method) ? std::stop_token() : doubt_of(peer));
    const http::Client& server = peer.http;
    try {
      http::Response response = server.send({.method = "POST",
                                             .target = fmt::format("{}{}", rpc::call_prefix, method),
                                             .body = std::string(packed),
                                             .stop = ended.token()},
                                            patience);
      if (on_acl_setting_ && response.ok()) on_acl_setting_(response.headers.get(rpc::acls_header) != "off");
      if (!response.ok()) fail_with(server, response.status, response.body);
      if (renews_lease(method)) learn(unpack<rpc::Lease>(response.body).servers);
      return std::move(response.body);
    } catch (const Error& error) {
      if (error.fault() == Fault::unavailable && !ended.token().stop_requested()) doubt(peer);
      throw;
    }
  });
}

http::Response HttpLink::forward(const http::Request& request) {
  http::Request onward = request;
  for (const std::string_view own : {rpc::protocol_header, rpc::version_header, rpc::join_proof_header})
    onward.headers.erase(own);
  return with_some_server([&](Peer& peer) {
    try {
      return relay_through(peer.http, onward);
    } catch (const http::ConnectError& error) {
      if (!request.stop.stop_requested()) doubt(peer);
      throw http::ConnectError(
          fmt::format("this agent is a client, and has no server to ask: {}", error.what()));
    }
  });
}

Tunnels::Tunnels(HttpLink& link, rpc::Credential node, http::Handler handler)
    : link_(link), node_(node), server_(std::move(handler)), thread_([this](const std::stop_token& stop) {
        repeat("offer tunnels to the servers", stop, [&] { follow_peers(stop); });
      }) {}

void Tunnels::follow_peers(const std::stop_token& stop) {
  std::map<HttpLink::PeerPtr, std::jthread> threads;
  std::vector<HttpLink::PeerPtr> peers;
  for (;;) {
    std::unique_lock lock(link_.mutex_);
    if (!link_.peers_changed_.wait(lock, stop, [&] { return peers != link_.peers_; })) return;
    peers = link_.peers_;
    lock.unlock();
    std::erase_if(threads, [&](const auto& entry) { return std::ranges::count(peers, entry.first) == 0; });
    for (const HttpLink::PeerPtr& peer : peers) {
      threads.try_emplace(peer, [this, peer](const std::stop_token& done) { keep_offering(*peer, done); });
    }
  }
}

void Tunnels::keep_offering(HttpLink::Peer& peer, const std::stop_token& stop) {
  for (Backoff backoff(2s); !stop.stop_requested();) {
    try {
      offer(peer, stop);
      backoff.reset();
    } catch (const Error& error) {
      // The heartbeat fails for the same reasons, and says so.
      log::debug("client", "no tunnel: {}", error.what());
      backoff.pause(stop);
    }
  }
}

void Tunnels::offer(HttpLink::Peer& peer, const std::stop_token& stop) {
  const AnyStop ended(stop, link_.doubt_of(peer));
  const http::Client& server = peer.http;
  http::Reply reply = server.open({.method = "POST",
                                   .target = std::string(rpc::tunnel_path),
                                   .headers = {{"Connection", "Upgrade"}, {"Upgrade", "orch-tunnel"}},
                                   .body = pack(node_),
                                   .stop = ended.token()},
                                  10s);
  if (reply.status != 101) fail_with(server, reply.status, reply.read_all());
  const std::shared_ptr<http::Connection> connection = reply.take_connection();
  const std::stop_callback on_end(ended.token(), [&connection] { connection->shut_down(); });
  if (!connection->await_input()) fail(Fault::unavailable, "{} closed it", server.url().address.str());
  server_.serve(connection);
}

}  // namespace orch::client
