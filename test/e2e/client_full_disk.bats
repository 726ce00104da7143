#!/usr/bin/env bats
# A client whose disk is too full to record a task's end, and which then restarts.

load helpers

setup() {
  needs_root
  trail=$BATS_TEST_TMPDIR/trail data=$BATS_TEST_TMPDIR/client
  # A disk for the records alone stays full, whatever else the client deletes.
  records=$data/client/allocs
  mkdir -p "$records"
  mount -t tmpfs -o size=1m tmpfs "$records"
  cat >"$BATS_TEST_TMPDIR/server.hcl" <<END
data_dir = "$BATS_TEST_TMPDIR/server"
server {
  enabled          = true
  bootstrap_expect = 1
}
END
  cat >"$BATS_TEST_TMPDIR/client.hcl" <<END
data_dir = "$data"
ports { http = 5656 }
client {
  enabled           = true
  servers           = ["127.0.0.1"]
  network_interface = "lo"
}
plugin "raw_exec" {
  config { enabled = true }
}
END
  start server
  start client
  eventually nodes_ready 1
}

teardown() {
  stop_agents
  ! mountpoint -q "${records-}" || umount -l "$records"
}

start() { spawn_agent "$1" -config "$BATS_TEST_TMPDIR/$1.hcl"; }
runs_left() { equal "$(find "$data" -path '*/runs/*' -prune | wc -l)" "$1"; }
all_is_collected() { ORCH_ADDR=http://127.0.0.1:5656 api /v1/client/gc && equal "$(ls "$data/alloc")" ""; }

# run_then_fill_disk TYPE: the job's task notes each run, and goes on until $trail.go exists.
run_then_fill_disk() {
  orch run -detach "$(job_file once "$1" "echo ran >>$trail; until [ -e $trail.go ]; do sleep 0.05; done" 'restart {
    attempts = 1
    delay    = "1ms"
  }')"
  eventually has_allocs once running
  eventually test -s "$trail"
  prints "No space left" dd if=/dev/zero of="$records/filler" bs=4k
}

@test "a task whose end could not be recorded gives its true exit code, and does not run again" {
  run_then_fill_disk batch
  stop_agent server
  touch "$trail.go"
  eventually grep 'cannot record allocation' "$(agent_log client)"
  stop_agent client

  rm "$records/filler"
  start client
  start server
  eventually has_allocs once complete
  equal "$(<"$trail")" ran
  eventually runs_left 0
}

@test "a task whose stop could not be recorded is not restarted while no server answers" {
  run_then_fill_disk service
  orch job stop -detach once
  eventually has_allocs once complete
  stop_agent client KILL
  stop_agent server

  rm "$records/filler"
  : >"$(agent_log client)"
  start client
  eventually grep 'will keep trying' "$(agent_log client)"
  start server
  eventually all_is_collected
  equal "$(<"$trail")" ran
  runs_left 0
}
