#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cmd/server/topics.hpp"
#include "cmd/server/turn.hpp"
#include "lib/api/request_body.hpp"
#include "lib/http/message.hpp"
#include "lib/model/record_json.hpp"

namespace orch::server {
class Server;
}

namespace orch::agent {

class Agent;
class Call;
struct Caller;

// Whose permission a route needs; access.cpp enforces it before the handler runs.
// Those up to `deployment` name a capability in a namespace.
enum class Scope {
  ns,       // the request's
  listing,  // any that the request lists; the handler filters with Call::lists
  in_body,  // one that the handler finds, and passes to Call::require
  alloc,    // that of the allocation, evaluation or deployment whose ID is the first argument
  eval,
  deployment,
  node,  // these three take "read" or "write"
  agent,
  operator_,
  management,
  own_check,  // the handler checks for itself, through Call::caller
  open,
};

struct Need {
  Scope scope;
  // Any one of several, with commas between.
  std::string_view capability;
};

struct Route {
  // GET, PUT (which POST also matches) or DELETE.
  std::string_view method;
  // As for http::match_path.
  std::string_view pattern;
  Need need;
  http::Response (*serve)(Call&);
  // The agent that is asked answers, though it be no server.
  bool is_local = false;
};

using Routes = std::vector<Route>;

// One request to one route. A parameter or a body of the wrong form throws a 400 that names it.
class Call {
 public:
  Call(Agent& agent, const Route& route, const http::Request& request, Strings arguments);

  Agent& agent;
  const Route& route;
  const http::Request& request;
  api::RequestBody body{request};
  // What the pattern's braces stood for.
  const Strings args;
  // Becomes X-Nomad-Index. `read` and `write` set it.
  Index index = 0;
  // Among several servers: it reads this server's own copy of the state, which may be behind.
  bool reads_copy = false;
  // Replaced when their rights change during a blocking read. On an open route it is one who may do nothing.
  std::shared_ptr<const Caller> caller;

  // Query parameters.
  std::string text(std::string_view name) const { return request.param(name).value_or(""); }
  bool flag(std::string_view name, bool fallback = false) const;
  std::optional<std::uint64_t> number(std::string_view name) const;

  // The request's namespace, which for a listing may be "*".
  std::string ns() const;
  // The job and the ID that the first argument names.
  JobKey job_key() const;
  Id id() const;
  // The first argument, if there is one, is a record's name. The body need not repeat it, and must not
  // contradict it.
  void settle_name(std::string& in_body) const;

  // Whether the caller has a capability in a namespace.
  bool may(std::string_view capability, std::string_view ns) const;
  // Whether a listing includes what is in that namespace.
  bool lists(std::string_view ns) const;
  // Throws a 403 unless the caller has the route's capability in that namespace.
  void require(std::string_view ns) const;

  // If so, `server` stays the same for the rest of the call.
  bool has_server();
  server::Server& server();
  // The same, for what outlasts the call.
  std::shared_ptr<server::Server> shared_server() {
    server();
    return server_;
  }
  // As Server::read. With ?index it blocks on the topics.
  void read(std::vector<server::Topic> topics, const std::function<Index(const State&)>& look);
  void write(const std::function<void(server::Turn&)>& change);

  JsonWriter writer() const;
  http::Response reply(View value) const;
  // For a list in the order of its tokens. Applies ?filter, ?reverse, ?per_page and ?next_token.
  http::Response reply_list(std::size_t size, const std::function<std::string(std::size_t)>& token_of,
                            const std::function<void(JsonWriter&, std::size_t)>& write_item) const;

  // Adds what every reply carries.
  void finish(http::Response& response) const;

 private:
  std::shared_ptr<server::Server> server_;
};

}  // namespace orch::agent
