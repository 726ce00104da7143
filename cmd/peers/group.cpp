#include "cmd/peers/group.hpp"

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <utility>

#include "cmd/peers/forwarding.hpp"
#include "cmd/peers/keys.hpp"
#include "cmd/peers/membership.hpp"
#include "cmd/peers/stores.hpp"
#include "lib/base/boolean.hpp"
#include "lib/base/log.hpp"
#include "lib/base/waiting.hpp"
#include "lib/reflect/packing.hpp"

namespace orch::peers {
namespace {

constexpr std::string_view own_prefix = "/peer/";
constexpr Duration transfer_patience = 10s;

Id lasting_id(const std::string& file) {
  if (const std::optional<std::string> text = read_file_if_exists(file)) {
    if (const std::optional<Id> id = Id::parse(trim(*text))) return *id;
    fail(Fault::invalid, "{} does not hold this server's ID; remove it to join as a new server", file);
  }
  const Id id = Id::generate();
  replace_file(file, id.str() + "\n");
  return id;
}

Status first_status(const Group::Settings& settings) {
  Status status{.peer = settings.self,
                .region = settings.server.region,
                .expected_servers = settings.expected_servers,
                .has_acls = settings.has_acls};
  status.peer.id = lasting_id(settings.directory + "/id");
  return status;
}

}  // namespace

bool allows_stale(const http::Request& request) {
  return request.method == "GET" && parse_boolean(request.param("stale").value_or("false")).value_or(true);
}

class Group::Impl {
 public:
  Impl(Settings given, server::Keyring& keyring);

  void complete(Status& status) const;
  http::Response serve_serf_port(const http::Request& request);
  std::string answer(std::string_view name, const http::Request& request);

  const Settings settings;
  const Time started = wall_clock();
  server::Keyring& keyring;
  Handlers handlers;
  Fd serf_socket;
  Fd etcd_socket;
  const Wire wire;
  const std::optional<EtcdHome> home;
  const etcd::Client etcd;
  const ReplicatedLog log;
  Replica replica;
  Directory directory;
  std::optional<Membership> membership;
  Election election;
  http::Server etcd_port;
  http::Server serf_port;
};

Group::Impl::Impl(Settings given, server::Keyring& keyring)
    : settings(std::move(given)),
      keyring(keyring),
      serf_socket(http::listen_tcp(settings.serf_address)),
      wire(settings.wire),
      home(settings.etcd_endpoints.empty() ? std::optional<EtcdHome>(settings.directory + "/etcd")
                                           : std::nullopt),
      etcd(home ? std::vector{home->client()} : settings.etcd_endpoints),
      log(etcd, settings.etcd_prefix),
      replica(settings.directory + "/state.db", settings.server),
      directory(
          wire, first_status(settings), settings.directory + "/peers.json",
          {.complete = [this](Status& status) { complete(status); },
           .on_status = [&keyring](const Status& other,
                                   const http::Client& http) { fetch_missing_keys(keyring, other, http); },
           .on_new_epoch = [this] { election.wake(); }}),
      election({etcd, log, replica, directory, settings.server, !home}),
      etcd_port([this](const http::Request& request) { return membership->tunnels().accept(request); },
                wire.limits(0)),
      serf_port([this](const http::Request& request) { return serve_serf_port(request); },
                wire.limits(max_snapshot_bytes)) {
  keyring.set_peers(keyring_peers(directory));
  if (!home) {
    etcd.check_versions();
    return;
  }
  etcd_socket = http::listen_tcp(settings.etcd_address);
  membership.emplace(Membership::Parts{wire, directory, replica, *home, etcd, log});
}

void Group::Impl::complete(Status& status) const {
  const Replica::Applied applied = replica.applied();
  status.position = applied.position;
  status.index = applied.index;
  status.write_failure = applied.failure;
  status.has_quorum = election.has_quorum();
  status.keys = digest_of_keys(keyring);
}

http::Response Group::Impl::serve_serf_port(const http::Request& request) {
  wire.authenticate(request);
  if (request.path.starts_with(own_prefix))
    return {.body = answer(std::string_view(request.path).substr(own_prefix.size()), request)};
  http::Request inner = request;
  // It may travel on to a node, which must not learn the proof. The first server has checked where it came
  // from.
  inner.headers.erase(Wire::proof_header);
  inner.peer.clear();
  const std::optional<Id> node = Id::parse(request.headers.get(passed_on_header));
  if (node && node != directory.own_status().node_id)
    fail(Fault::unavailable, "No path to node {}", node->short_str());
  return serve_until({}, std::move(inner), node ? handlers.own_node : handlers.passed_on);
}

std::string Group::Impl::answer(std::string_view name, const http::Request& request) {
  if (name == "status") return json_of(directory.answer(decode<Status>(request.body)));
  if (name == "keys") return merge_keys(keyring, request.body);
  if (name == store_call)
    return pack(server::answer(*handlers.store, unpack<server::StoreCall>(request.body)));
  if (name == "snapshot") return encode_snapshot(replica.snapshot());
  if (name == "history")
    return pack(replica.history({.oldest_first = true, .from = parse_integer(request.body)}));
  if (name == "join" && membership)
    return json_of(membership->accept_join(decode<JoinRequest>(request.body), request.stop));
  if (name == "join")
    fail(Fault::conflict, "this server uses an existing etcd; give the new one the same `etcd` block");
  if (name != "lead") fail(Fault::not_found, "this server does not know the call {}", quote(name));
  election.usurp();
  return "";
}

Group::Group(Settings settings, server::Keyring& keyring)
    : impl_(std::make_unique<Impl>(std::move(settings), keyring)) {}

Group::~Group() { stop(); }

bool Group::has_member_in(const std::string& directory) {
  return std::filesystem::exists(directory + "/etcd/charter.json");
}

void Group::start(Handlers handlers, Id node_id) {
  Impl& parts = *impl_;
  parts.handlers = std::move(handlers);
  parts.directory.edit([&](Status& status) { status.node_id = node_id; });
  parts.serf_port.listen(std::move(parts.serf_socket), parts.wire.listening());
  const Settings& settings = parts.settings;
  parts.directory.start(settings.seeds, settings.seed_interval, settings.seed_attempts);
  if (parts.membership) {
    parts.etcd_port.listen(std::move(parts.etcd_socket), parts.wire.listening());
    parts.membership->start();
  }
  parts.election.start();
}

// The others hear of the resignation, and etcd hands over its own lead, while the ports are still open.
void Group::stop() {
  impl_->election.stop();
  if (impl_->membership) impl_->membership->stop();
  impl_->serf_port.stop();
  impl_->etcd_port.stop();
  impl_->directory.stop();
}

bool Group::has_acls() const { return impl_->directory.any_has_acls(); }

bool Group::knows_leader() { return impl_->directory.await_leader({}, {}).has_value(); }

std::shared_ptr<server::Server> Group::server() { return impl_->election.server(); }

std::shared_ptr<server::Server> Group::copy() { return impl_->replica.view().server; }

http::Response Group::at_leader(const http::Request& request, const http::Handler& here, bool is_long_poll) {
  return serve_at_leader(impl_->directory, impl_->election, request, here, is_long_poll);
}

http::Response Group::at_copy(const http::Request& request, const http::Handler& here) {
  http::Response response = serve_until(impl_->replica.view().outdated, request, here);
  response.headers.set("X-Nomad-KnownLeader", knows_leader() ? "true" : "false");
  response.headers.set("X-Nomad-LastContact", std::to_string(impl_->directory.unconfirmed_for() / 1ms));
  return response;
}

std::optional<http::Response> Group::at_node(Id node, const http::Request& request) {
  for (const PeerState& other : impl_->directory.others()) {
    if (other.status.node_id != node) continue;
    if (!other.is_alive)
      fail(Fault::unavailable, "No path to node {}: its agent does not answer", node.short_str());
    return pass_on(other.http, request, node);
  }
  return std::nullopt;
}

std::vector<std::pair<std::string, http::Response>> Group::at_other_servers(http::Request request) {
  request.headers.erase(Wire::proof_header);
  request.headers.set(passed_on_header, "server");
  std::vector<std::pair<std::string, http::Response>> answers;
  for (const Member& member : members()) {
    if (member.peer.id == impl_->directory.self().id) continue;
    const std::optional<PeerState> other = impl_->directory.find(member.peer.id);
    try {
      if (!other || !other->is_alive) fail(Fault::unavailable, "it does not answer");
      answers.emplace_back(member.peer.name, other->http.send(request, transfer_patience));
    } catch (const Error& error) {
      answers.emplace_back(member.peer.name, http::text_response(503, error.what()));
    }
  }
  return answers;
}

server::OtherStores Group::other_stores() const { return peers::other_stores(impl_->directory); }

std::vector<Member> Group::members() {
  Directory& directory = impl_->directory;
  std::vector<Member> members{{.peer = directory.self(),
                               .is_alive = true,
                               .status = directory.own_status(),
                               .silent_for = 0s,
                               .stable_since = impl_->started}};
  for (const PeerState& other : directory.others()) {
    members.push_back({.peer = other.peer,
                       .is_alive = other.is_alive,
                       .status = other.status,
                       .stable_since = other.stable_since});
    if (other.answered != Instant()) members.back().silent_for = Clock::now() - other.answered;
  }
  const auto id_of = [](const Member& member) { return member.peer.id; };
  for (const Peer& peer : directory.roster()) {
    const auto found = std::ranges::find(members, peer.id, id_of);
    Member& member = found != members.end() ? *found : members.emplace_back(Member{peer});
    member.is_voter = !peer.has_left;
    member.peer.has_left = peer.has_left && !member.is_alive;
  }
  const std::optional<Leader> leader = directory.await_leader({}, {});
  for (Member& member : members) member.leads = leader && leader->peer.id == member.peer.id;
  std::ranges::sort(members, {},
                    [](const Member& member) { return std::tie(member.peer.name, member.peer.rpc); });
  return members;
}

Status Group::status() const { return impl_->directory.own_status(); }

void Group::join(const std::string& address, const std::stop_token& stop) {
  impl_->directory.introduce(address, stop);
}

void Group::remove(const Peer& peer, bool keeps_record, const std::stop_token& stop) {
  if (impl_->directory.is_running(peer, stop))
    fail(Fault::conflict, "server {} is running, and would only join again; stop it first", quote(peer.name));
  if (impl_->membership) impl_->membership->expel(peer.id, stop);
  Peer record = peer;
  record.has_left = true;
  impl_->log.set_server(peer.id, keeps_record ? json_of(record) : "", stop);
  impl_->directory.set_roster(decode_roster(impl_->log.look(stop).servers));
  log::info("peers", "server {} has been removed", quote(peer.name));
}

void Group::leave() {
  const auto stays = [](const Member& member) { return member.is_voter && member.is_alive; };
  if (std::ranges::count_if(members(), stays) < 2) return;
  impl_->election.stop();
  Peer record = impl_->directory.self();
  record.has_left = true;
  try {
    impl_->log.set_server(record.id, json_of(record), {});
    if (impl_->membership) impl_->membership->expel(record.id, {});
  } catch (const Error& error) {
    log::warn("peers", "this server may still count towards the quorum: {}", error.what());
  }
}

void Group::transfer_lead(const Peer& peer, const std::stop_token& stop) {
  Directory& directory = impl_->directory;
  if (const std::optional<PeerState> other = directory.find(peer.id)) {
    post(other->http, "lead", "", transfer_patience / 4, stop);
  } else if (peer.id == directory.self().id) {
    impl_->election.usurp();
  }
  const Instant deadline = Clock::now() + transfer_patience;
  while (const std::optional<Leader> leader = directory.await_leader(deadline, stop)) {
    if (leader->peer.id == peer.id) return;
    if (sleep_for(deadline - Clock::now(), AnyStop(stop, leader->deposed).token()) || stop.stop_requested())
      break;
  }
  fail(Fault::unavailable, "server {} has not taken the lead; its log may say why", quote(peer.name));
}

}  // namespace orch::peers
