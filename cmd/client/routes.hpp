#pragma once

#include <string>
#include <string_view>

#include "cmd/client/alloc_table.hpp"
#include "cmd/client/file_watcher.hpp"
#include "cmd/client/local_node.hpp"
#include "fingerprint/host_stats.hpp"
#include "lib/api/request_body.hpp"
#include "lib/http/message.hpp"

namespace orch::client {

// The API under /v1/client/.
class Routes {
 public:
  Routes(const Site& site, LocalNode& node, AllocTable& allocs);

  http::Response handle(const http::Request& request);

 private:
  http::Response route(const http::Request& request, api::RequestBody& body);
  http::Response serve_node(std::string_view action, const http::Request& request, api::RequestBody& body);
  http::Response serve_files(std::string_view action, AllocRunner& runner, const http::Request& request);
  http::Response serve_allocation(std::string_view action, AllocRunner& runner, const http::Request& request,
                                  api::RequestBody& body);
  RunnerPtr find(const std::string& id, const http::Request& request);

  const Site& site_;
  LocalNode& node_;
  AllocTable& allocs_;
  fingerprint::HostStats host_stats_;
  FileWatcher watcher_;
};

}  // namespace orch::client
