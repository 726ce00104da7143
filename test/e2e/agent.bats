#!/usr/bin/env bats
# The agent as a process: its data directory, its disk, its signals and its log.

load helpers

teardown() { stop_agents; }

@test "every acknowledged job is there after kill -9, and gets scheduled" {
  config=$(durable_config)
  start_agent -config "$config"
  for number in 1 2 3 4 5 6 7 8; do orch run -detach "$(job_file "job$number" batch true)"; done
  stop_agent main KILL
  start_agent -config "$config"
  eventually api_is /v1/jobs '[.[].JobSummary.Summary.main.Complete] | add' 8
}

@test "a second agent on one data_dir refuses, and the first goes on" {
  config=$(durable_config)
  start_agent -config "$config"
  echo 'ports { http = 5646
    rpc = 5647
    serf = 5648 }' >"$BATS_TEST_TMPDIR/ports.hcl"
  run -1 orch agent -config "$config" -config "$BATS_TEST_TMPDIR/ports.hcl"
  contains "$output" "another agent is using the data_dir"
  nodes_ready 1
}

@test "a port that is taken is named" {
  start_agent
  run -1 orch agent -dev
  contains "$output" "127.0.0.1:4646"
}

@test "an agent listens on loopback alone by default" {
  start_agent -config "$(durable_config)"
  equal "$(ss -Hltn | awk '{ print $4 }' | cut -d: -f1 | sort -u)" 127.0.0.1
}

@test "a full disk fails the write with its cause and loses nothing acknowledged" {
  ((EUID == 0)) || skip "a small disk takes root to mount"
  config=$(durable_config)
  disk=$BATS_TEST_TMPDIR/data/server
  mkdir -p "$disk"
  mount -t tmpfs -o size=2m tmpfs "$disk"
  start_agent -config "$config"
  orch run -wait "$(job_file before batch true)"

  not dd if=/dev/zero of="$disk/filler" bs=4k status=none
  run -1 orch run -detach "$(job_file during batch true)"
  contains "$output" "the disk is full"
  api_is /v1/jobs '[.[].ID]' '["before"]'

  rm "$disk/filler"
  eventually orch run -wait "$(job_file after batch true)"
  stop_agent main KILL
  start_agent -config "$config"
  api_is /v1/jobs '[.[].ID]' '["after","before"]'
  stop_agent
  umount "$disk"
}

@test "a damaged database is named, and is not replaced by an empty one" {
  config=$(durable_config)
  mkdir -p "$BATS_TEST_TMPDIR/data/server"
  yes garbage | head -c 9000 >"$BATS_TEST_TMPDIR/data/server/state.db"
  run -1 orch agent -config "$config"
  contains "$output" "state.db is damaged"
  equal "$(wc -c <"$BATS_TEST_TMPDIR/data/server/state.db")" 9000
}

@test "log_rotate_max_files holds across restarts" {
  logs=$BATS_TEST_TMPDIR/logs
  config=$(durable_config "log_file = \"$logs/orch.log\"
    log_json = true
    log_rotate_bytes = 1
    log_rotate_max_files = 7")
  for _ in {1..20}; do
    start_agent -config "$config"
    stop_agent
  done
  equal "$(find "$logs" -name 'orch-*.log' | wc -l)" 7
  equal "$(jq -r '."@level"' "$logs/orch.log")" info
}

@test "what a node reserves and limits is the same to the scheduler, its status and its metrics" {
  echo 'client {
    cpu_total_compute = 64000
    node_max_allocs   = 1
    reserved { cores = "0" }
  }' >"$BATS_TEST_TMPDIR/limits.hcl"
  start_agent -dev -config "$BATS_TEST_TMPDIR/limits.hcl"
  cores=$(orch node status -self -t '{{.NodeResources.Cpu.TotalCpuCores}}')
  ((cores > 1)) || skip "this needs two cores"
  offered=$((64000 - 64000 / cores))
  prints "0/$offered MHz" orch node status -self
  api_is /v1/metrics '.Gauges[] | select(.Name == "nomad.client.unallocated.cpu").Value' "$offered"
  run -2 orch run "$(job_file pair batch 'exec sleep 600' 'count = 2')"
  contains "$output" "raise node_max_allocs"
}
