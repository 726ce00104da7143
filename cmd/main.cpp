#include "cmd/agent/commands.hpp"
#include "cmd/cli/framework/command.hpp"
#include "lib/base/memory/address_space.hpp"

int main(int argc, char** argv) {
  orch::limit_arenas();
  return orch::cli::run({argv + 1, argv + argc}, orch::agent::cli_hooks());
}
