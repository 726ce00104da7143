#!/usr/bin/env bats
# One server, and clients in network namespaces of their own.

load helpers

requirements() { ((EUID == 0)) || skip "network namespaces need root"; }

setup_file() {
  meets_requirements || return 0
  ip link add hub type bridge
  ip address add 10.77.0.100/24 dev hub
  ip link set hub up
  for number in 1 2; do
    ip netns add "c$number"
    ip link add "wire$number" type veth peer name eth0 netns "c$number"
    ip link set "wire$number" master hub up
    ip -n "c$number" address add "10.77.0.$number/24" dev eth0
    ip -n "c$number" link set eth0 up
    ip -n "c$number" link set lo up
    printf '#!/bin/sh\nexec nsenter --net=/run/netns/c%s "%s" "$@"\n' "$number" "$ORCH" >"$BATS_FILE_TMPDIR/orch$number"
    chmod +x "$BATS_FILE_TMPDIR/orch$number"
  done
}

start_server() {
  cat >"$BATS_TEST_TMPDIR/server.hcl" <<END
data_dir    = "$BATS_TEST_TMPDIR/server"
join_secret = "a secret that the clients know"
addresses { rpc = "10.77.0.100" }
server {
  enabled           = true
  bootstrap_expect  = 1
  min_heartbeat_ttl = "1s"
  heartbeat_grace   = "2s"
}
END
  spawn_agent server -config "$BATS_TEST_TMPDIR/server.hcl"
}

# start_client NUMBER [JOIN-SECRET]. Nothing listens at the first of its servers.
start_client() {
  cat >"$BATS_TEST_TMPDIR/c$1.hcl" <<END
name        = "c$1"
data_dir    = "$BATS_TEST_TMPDIR/c$1"
join_secret = "${2:-a secret that the clients know}"
client {
  enabled           = true
  servers           = ["10.77.0.100:4000", "10.77.0.100"]
  network_interface = "eth0"
  options           = { "driver.allowlist" = "raw_exec" }
  drain_on_shutdown { deadline = "1m" }
}
leave_on_interrupt = true
plugin "raw_exec" {
  config { enabled = true }
}
END
  ORCH=$BATS_FILE_TMPDIR/orch$1 spawn_agent "c$1" -config "$BATS_TEST_TMPDIR/c$1.hcl"
}

setup() {
  requirements
  pids=$BATS_TEST_TMPDIR/pids
  ip link set wire1 master hub
  start_server
  start_client 1
  eventually nodes_ready 1
}

teardown() {
  kill -CONT "$(agent_pid c1)" || true
  stop_agents
  [[ ! -f $pids ]] || xargs kill <"$pids" 2>/dev/null || true
}

# run_on_first NAME [GROUP-HCL]: starts a service on c1, and only then lets c2 join.
run_on_first() {
  orch run -detach "$(job_file "$1" service "echo from \$\$ | tee -a ../alloc/data/log; echo \$\$ >>$pids; exec sleep 600" "${2-}")"
  eventually has_allocs "$1" running
  eventually test -s "$pids"
  first=$(alloc_of "$1")
  start_client 2
  eventually nodes_ready 2
}

node_is() { api_is /v1/nodes ".[] | select(.Name == \"$1\").Status" "$2"; }
first_is() { api_is "/v1/allocation/$first" .ClientStatus "$1"; }
runs_on() { api_is "/v1/job/$1/allocations" '[.[] | select(.ClientStatus == "running").NodeName] | join(",")' "$2"; }
first_runs() { is_running "$(head -1 "$pids")"; }
partition() { ip link set wire1 nomaster; }
heal() { ip link set wire1 master hub; }

@test "a task is reached through the server and through another client, also after kill -9 of either side" {
  run_on_first web
  eventually prints from orch alloc logs "$first"
  prints from "$BATS_FILE_TMPDIR/orch2" alloc logs "$first"
  equal "$("$BATS_FILE_TMPDIR/orch2" alloc exec -i=false -t=false "$first" echo inside)" inside

  stop_agent server KILL
  start_server
  eventually prints from orch alloc logs "$first"
  stop_agent c1 KILL
  start_client 1
  eventually prints from orch alloc logs "$first"
  first_runs
  orch alloc restart "$first"
  eventually not first_runs
}

@test "blocking queries hold no threads on a client, and are answered" {
  orch var put app value=before
  index=$(api /v1/var/app | pick .ModifyIndex)
  client=$(agent_pid c1)
  has_sockets() { (($(find "/proc/$client/fd" -lname 'socket:*' | wc -l) >= $1)); }
  has_few_threads() { (($(find "/proc/$client/task" -mindepth 1 -maxdepth 1 | wc -l) < 60)); }
  cd "$BATS_TEST_TMPDIR"
  nsenter --net=/run/netns/c1 curl -s --parallel --parallel-immediate --parallel-max 90 -o 'reply-#1' \
    "http://127.0.0.1:4646/v1/var/app?index=$index&wait=5m&n=[1-90]" 3>&- &
  readers=$!
  eventually has_sockets 180
  eventually has_few_threads

  orch var put -force app value=after
  wait "$readers"
  equal "$(cat reply-* | jq -s 'map(select(.Items.value == "after")) | length')" 90
}

@test "a partitioned node's work and services are replaced, and the node stops it when it is back" {
  run_on_first web 'service { name = "web" }'
  eventually api_is /v1/service/web '.[].AllocID' "$first"
  partition
  eventually node_is c1 down
  eventually runs_on web c2
  eventually api_is /v1/service/web '.[].AllocID' "$(alloc_of web)"
  first_is lost
  first_runs
  run -1 orch alloc logs "$first"
  heal
  eventually node_is c1 ready
  eventually not first_runs
  api_is /v1/nodes length 2
}

@test "a frozen client's allocation is unknown, and carries on when the client thaws" {
  run_on_first web 'disconnect {
    lost_after = "1h"
    replace    = false
  }'
  kill -STOP "$(agent_pid c1)"
  eventually first_is unknown
  kill -CONT "$(agent_pid c1)"
  eventually first_is running
  runs_on web c1
  first_runs
}

@test "stop_on_client_after stops a task whose node reaches no server" {
  run_on_first web 'disconnect { stop_on_client_after = "2s" }'
  partition
  eventually not first_runs
  eventually runs_on web c2
}

@test "a migrating disk follows its allocation to another node" {
  run_on_first web 'ephemeral_disk { migrate = true }'
  local data=$BATS_TEST_TMPDIR/c1/alloc/$first/alloc/data
  mkdir "$data/deep"
  head -c 5000000 /dev/urandom >"$data/deep/big"
  ln -s deep/big "$data/link"
  api "/v1/node/$(api "/v1/allocation/$first" | jq -r .NodeID)/eligibility" -d '{"Eligibility": "ineligible"}'
  orch alloc stop -detach "$first"
  eventually runs_on web c2
  orch alloc fs "$(alloc_of web)" alloc/data/link | cmp - "$data/deep/big"
  prints "from $(head -1 "$pids")" orch alloc fs "$(alloc_of web)" alloc/data/log
}

@test "a migrating disk passes over an allocation that never started" {
  run_on_first web 'ephemeral_disk { migrate = true }
    shutdown_delay = "5s"'
  api "/v1/node/$(api "/v1/allocation/$first" | jq -r .NodeID)/eligibility" -d '{"Eligibility": "ineligible"}'
  orch alloc stop -detach "$first"
  eventually api_is /v1/job/web/allocations length 2
  eventually prints "Waiting for the data" orch alloc status "$(alloc_of web)"
  orch alloc stop -detach "$(alloc_of web)"
  eventually runs_on web c2
  prints "from $(head -1 "$pids")" orch alloc fs "$(alloc_of web)" alloc/data/log
}

@test "drain_on_shutdown moves a node's work before its agent ends" {
  run_on_first web "$QUICK_HEALTH"
  stop_agent c1 INT
  not first_runs
  first_is complete
  eventually runs_on web c2
}

@test "a client with the wrong join_secret is told so, and so is one that speaks in the clear" {
  start_client 2 "not the secret of this cluster"
  eventually grep "both agents need the same join_secret" "$(agent_log c2)"
  nodes_ready 1
  prints "only encrypted connections; both agents need the same join_secret" curl -sS -d '' -H 'Sec-Orch-Protocol: 1' \
    -H 'Sec-Orch-Join-Secret: a secret that the clients know' 10.77.0.100:4647/rpc/heartbeat
}
