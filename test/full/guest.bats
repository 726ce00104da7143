#!/usr/bin/env bats
# Boots a machine with cgroup v2 and two NUMA nodes on this one's files, and runs in_guest.sh there.

load guest

setup_file() { boot_guest in_guest.sh; }

@test "the drivers pass their tests on cgroup v2" {
  console_has "driver tests: 0"
}

@test "the node reports cgroup v2 and both NUMA nodes" {
  console_has "node: Healthy, cgroup 2, 2 NUMA nodes, 0-1 and 2-3"
}

@test "a task gets its limits and cores in a v2 cgroup under orch.slice" {
  console_has "task: orch.slice, memory 67108864 to 134217728, 2 cores"
}

@test "an agent that has stopped leaves no cgroup" {
  console_has "cgroups left: orch.slice,"
}
