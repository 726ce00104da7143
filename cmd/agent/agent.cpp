#include "cmd/agent/agent.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <utility>

#include "cmd/agent/config/roles.hpp"
#include "cmd/agent/http/browser_socket.hpp"
#include "cmd/agent/http/router.hpp"
#include "cmd/agent/http/rpc_port.hpp"
#include "cmd/agent/http/task_api.hpp"
#include "cmd/agent/local_link.hpp"
#include "cmd/agent/public_dns.hpp"
#include "cmd/agent/several_servers.hpp"
#include "cmd/agent/telemetry/monitor.hpp"
#include "cmd/client/client.hpp"
#include "cmd/client/link/http_link.hpp"
#include "cmd/server/files/keeper.hpp"
#include "cmd/server/secrets/root_keys.hpp"
#include "cmd/server/server.hpp"
#include "drivers/driver.hpp"
#include "drivers/process/folders.hpp"
#include "lib/api/rpc_wire.hpp"
#include "lib/base/error.hpp"
#include "lib/base/log.hpp"
#include "lib/base/memory/address_space.hpp"
#include "lib/state/sqlite_store.hpp"

namespace orch::agent {
namespace {

// Files must not take the room that the state needs.
constexpr std::int64_t room_for_state = 256 << 20;

std::string make_temporary_directory() {
  std::string path = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "orch-XXXXXX";
  if (mkdtemp(path.data()) == nullptr)
    fail_errno("make a temporary directory in", std::filesystem::temp_directory_path().native());
  // A task that runs as another user must be able to reach its own directory.
  std::filesystem::permissions(path, std::filesystem::perms(0711));
  return path;
}

}  // namespace

// The zygote comes first: tasks must inherit no thread, and none of what follows.
void prepare_process(const Config& config) {
  if (config.client.enabled) drivers::start_zygote();
  // After the fork, so that no supervisor has a copy.
  reserve_heap();
  std::signal(SIGPIPE, SIG_IGN);
  // A write past `ulimit -f` then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

DataDir::DataDir(const std::string& path)
    : is_temporary_(path.empty()), path_(is_temporary_ ? make_temporary_directory() : path) {
  if (is_temporary_) return;
  make_directories(path_);
  lock_ = try_lock_file(path_ + "/lock");
  if (!lock_)
    fail(Fault::conflict, "another agent is using the data_dir {}; stop it, or give this one its own",
         quote(path_));
}

DataDir::~DataDir() {
  try {
    if (is_temporary_) drivers::remove_folder(path_);
  } catch (const std::exception& error) {
    log::warn("agent", "{}", error.what());
  }
}

Agent::Agent(Config config, const Options& options)
    : config_(std::move(config)),
      data_dir_(config_.data_dir),
      rpc_port_(
          [this](const http::Request& request) { return serve_rpc_port(request); },
          guards_.for_rpc(context_, [this](const http::Request& request) { rpc_->authenticate(request); })),
      api_port_(
          [this](const http::Request& request) {
            return serve_for_browsers(
                request, [this](const http::Request& within) { return route_request(context_, within); });
          },
          guards_.for_api(context_)) {
  // The ports are taken first, so that an agent that cannot have them has touched no task.
  Fd api_socket = options.opens_ports ? http::listen_tcp({config_.addresses.http, config_.ports.http}) : Fd();
  Fd rpc_socket = options.opens_ports && config_.server.enabled
                      ? http::listen_tcp({config_.addresses.rpc, config_.ports.rpc})
                      : Fd();
  dns_port_ = std::make_unique<PublicDns>(context_);
  if (config_.server.enabled) start_server();
  if (config_.client.enabled) start_client(options);
  if (group_) start_group();
  dns_port_->start();
  if (rpc_socket) rpc_port_.listen(std::move(rpc_socket), rpc_tls_);
  if (api_socket) api_port_.listen(std::move(api_socket), certificates_.api_server());
  if (task_api_) task_api_->open();
}

Agent::~Agent() {
  if (task_api_) task_api_->server().stop();
  if (!group_) return;
  dns_port_.reset();
  api_port_.stop();
  rpc_port_.stop();
  group_->stop();
}

http::Response Agent::serve_rpc_port(const http::Request& request) {
  // Whoever shows a client's certificate or secret could otherwise take the root keys.
  const Route* route = match_route(request.method, request.target).route;
  if (rpc_tls_ && !has_acls() && route != nullptr && route->has(trait::snapshot)) {
    fail(Fault::denied,
         "with ACLs off, a snapshot does not pass through a client; give -address a server's own API, or set "
         "acl "
         "{{ enabled = true }}");
  }
  http::Response response = rpc_->handle(request);
  response.headers.set(rpc::acls_header, has_acls() ? "on" : "off");
  return response;
}

bool Agent::has_acls() const {
  if (!config_.server.enabled) return servers_acls_.is_on();
  return config_.acl.enabled || (group_ && group_->has_acls());
}

void Agent::reload_certificates(const Config& config) {
  certificates_.reload(config);
  expiry_watch_.reload(config);
  if (client_) client_->set_attributes("tls", expiry_watch_.node_attributes());
}

std::shared_ptr<server::Server> Agent::server() const { return group_ ? group_->server() : server_; }

Metrics Agent::take_metrics(bool names_jobs) const {
  return measure({context_, expiry_watch_, client()}, names_jobs);
}

void Agent::start_server() {
  const std::string directory = data_dir() + "/server";
  const bool is_one_of_several = has_peers(config_.server);
  const bool is_durable = is_one_of_several || !data_dir_.is_temporary();
  if (is_durable) make_directories(directory, 0700);
  keyring_.set_choice([this] {
    const std::shared_ptr<server::Server> leader = server();
    if (!leader) fail(Fault::unavailable, "No cluster leader");
    return server::active_root_key(*leader);
  });
  local_link_ = make_local_link(context_);
  if (is_one_of_several) {
    group_ =
        std::make_unique<peers::Group>(group_settings(config_, directory, certificates_, guards_), keyring_);
    local_link_ = std::make_unique<LeaderLink>(*group_, std::move(local_link_));
  } else if (peers::Group::has_member_in(directory)) {
    fail(Fault::conflict,
         "this data_dir is that of one of several servers, and alone it would part from the others. Set "
         "bootstrap_expect or retry_join; or, if the others are gone for good, remove {}/etcd",
         directory);
  } else {
    const server::Settings settings = server_settings(config_);
    std::unique_ptr<Store> store;
    if (is_durable)
      store = std::make_unique<SqliteStore>(directory + "/state.db", SqliteStore::Copies::only_here,
                                            settings.history);
    server_ = std::make_shared<server::Server>(settings, std::move(store));
  }
  start_file_store(directory + "/files", is_durable ? Sync::to_disk : Sync::skip);
  std::optional<http::SharedKey> join_key;
  if (!config_.join_secret.empty()) join_key.emplace("join_secret", config_.join_secret);
  if (join_key && !rpc_tls_)
    rpc_tls_ = std::make_shared<http::TlsContext>(http::TlsContext::Side::server, join_key->tls());
  rpc_ = std::make_unique<RpcPort>(
      *local_link_, [this](const http::Request& request) { return route_request(context_, request); },
      std::move(join_key));
}

void Agent::start_file_store(const std::string& directory, Sync sync) {
  own_files_ = std::make_unique<files::Store>(directory, sync, room_for_state);
  file_store_ = std::make_unique<server::ReplicatedStore>(
      *own_files_, [this] { return group_ ? group_->other_stores() : server::OtherStores(); });
  file_keeper_ = std::make_unique<server::FileKeeper>(
      *file_store_,
      server::FileKeeper::Settings{config_.server.job_gc_interval, config_.server.file_gc_threshold},
      [this] { return server(); });
}

void Agent::start_client(const Options& options) {
  if (!config_.server.enabled) {
    remote_link_ = std::make_unique<client::HttpLink>(
        client::HttpLink::Settings{config_.client.servers, config_.join_secret, certificates_.rpc_client(),
                                   [this](int socket) { guards_.check_listener(socket); },
                                   [this](bool is_on) { servers_acls_.learn(is_on); }});
  }
  client::ClientConfig settings = client_settings(config_, data_dir(), data_dir_.is_temporary());
  task_api_ = std::make_unique<TaskApi>(context_, guards_.for_api(context_));
  settings.task_api = &task_api_->server();
  settings.awaited_drivers = options.awaited_drivers;
  settings.drivers.probes_on_demand = !options.opens_ports;
  // Its only reader holds what it has yet to read.
  if (!options.opens_ports) settings.gc.grace_when_crowded = 0s;
  Node node = describe_node(config_, settings.alloc_dir);
  client_ = std::make_unique<client::Client>(std::move(settings), std::move(node),
                                             remote_link_ ? *remote_link_ : *local_link_);
  client_->set_attributes("tls", expiry_watch_.node_attributes());
  if (remote_link_) {
    tunnels_ = std::make_unique<client::Tunnels>(
        *remote_link_, client_->credential(),
        [this](const http::Request& request) { return serve_own_node(request); });
  }
}

void Agent::start_group() {
  const auto passed_on = [this](const http::Request& request) -> http::Response {
    if (!request.path.starts_with(rpc::call_prefix)) return route_request(context_, request);
    return static_cast<LeaderLink&>(*local_link_).serve(request);
  };
  group_->start(
      {passed_on, [this](const http::Request& request) { return serve_own_node(request); }, own_files_.get()},
      node_id().value_or(Id{}));
}

// For a request that a server has authorised.
http::Response Agent::serve_own_node(const http::Request& request) {
  return request.path == "/v1/agent/monitor" ? monitor_log(request) : client_->handle(request);
}

std::optional<Id> Agent::node_id() const {
  return client_ ? std::optional(client_->node_id()) : std::nullopt;
}

http::Response Agent::forward_to_server(const http::Request& request) {
  if (!group_) return remote_link_->forward(request);
  return group_->at_leader(request,
                           [this](const http::Request& here) { return route_request(context_, here); });
}

http::Response Agent::forward_to_node(Id node, const http::Request& request) {
  if (node == node_id()) return client_->handle(request);
  if (std::optional<http::Response> response = group_ ? group_->at_node(node, request) : std::nullopt)
    return std::move(*response);
  return rpc_ ? rpc_->forward_to_node(node, request) : forward_to_server(request);
}

}  // namespace orch::agent
