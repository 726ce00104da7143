load helpers
load servers

setup() { needs etcd; }
teardown() { end_servers; }

@test "the loss of the leader loses no write, restarts no task and stalls no deployment" {
  start_three "$CLIENT_HCL"
  eventually nodes_ready 3
  old=$(leader)
  read -r one other <<<"$(others "$old")"
  eventually on "$one" put_var app before
  pinned="constraint {
    attribute = \"\${node.unique.name}\"
    value     = \"s$other\"
  }"
  slow='update { min_healthy_time = "3s" }'
  eventually orch job run -detach "$(job_file web service 'echo hello; exec sleep 1003' "$slow" '' "$pinned")"
  eventually has_allocs web running
  pid=$(pgrep -fx 'sleep 1003')

  stop_agent "s$old" KILL
  export ORCH_ADDR=http://127.0.0.1:${one}646
  eventually var_is app before
  eventually put_var app after
  eventually on "$other" var_is app after
  eventually api_is /v1/job/web/deployment .Status successful
  eventually prints hello orch alloc logs "$(alloc_of web)"
  equal "$(pgrep -fx 'sleep 1003')" "$pid"
  eventually nodes_ready 3

  restart_server "$old"
  eventually on "$old" api_is '/v1/var/app?stale' .Items.value after
  eventually members_are "s4 alive, s5 alive, s6 alive"
  eventually orch job stop -detach web
  eventually not pgrep -fx 'sleep 1003'
}

@test "without a quorum, writes and consistent reads fail with the reason, and stale reads go on" {
  start_three
  eventually put_var app kept
  eventually api_is '/v1/var/app?stale' .Items.value kept
  stop_agent s5 KILL
  stop_agent s6 KILL

  run -22 put_var other lost
  eventually api_is /v1/status/leader . ""
  run -1 orch job status
  contains "$output" "No cluster leader"
  api_is '/v1/var/app?stale' .Items.value kept
  prints "X-Nomad-KnownLeader: false" api '/v1/jobs?stale' -i
  eventually members_are "s4 alive, s5 failed, s6 failed"
  orch operator snapshot save -stale "$BATS_TEST_TMPDIR/last"

  restart_server 5
  eventually put_var app again
}

@test "the lead moves on request, and a blocking query and a restore reach every server" {
  start_three
  eventually put_var app first
  eventually orch operator snapshot save "$BATS_TEST_TMPDIR/backup"
  read -r next _ <<<"$(others "$(leader)")"
  index=$(api /v1/var/app | jq .ModifyIndex)
  # Until its first change arrives, a new server has no copy to answer from.
  eventually on 5 api_is '/v1/var/app?stale' .Items.value first
  on 5 api "/v1/var/app?stale&index=$index" >"$BATS_TEST_TMPDIR/woken" &

  eventually orch operator raft transfer-leadership -peer-address "127.0.0.1:${next}647"
  eventually prints "127.0.0.1:${next}647  leader" orch operator raft list-peers
  eventually put_var app second
  eventually grep -q second "$BATS_TEST_TMPDIR/woken"

  eventually on 6 orch operator snapshot restore "$BATS_TEST_TMPDIR/backup"
  for n in 4 5 6; do eventually on "$n" api_is '/v1/var/app?stale' .Items.value first; done
}

@test "a node that goes down with the leader is found down as any other is, and the rest stay ready" {
  start_three "$CLIENT_HCL"
  eventually nodes_ready 3
  old=$(leader)
  read -r one _ <<<"$(others "$old")"
  # A client of the leader, which must find another server; and nodes that lose power along with it.
  in_background client "$ORCH" node simulate -servers="127.0.0.1:${old}647"
  in_background doomed "$ORCH" node simulate -servers="127.0.0.1:${old}647" -dc=doomed
  eventually nodes_ready 5
  # Frozen, it answers nothing and refuses nothing, as a machine without power.
  kill -STOP "$(agent_pid "s$old")" "$(agent_pid doomed)" "$(pgrep -P "$(agent_pid "s$old")" -x etcd)"
  eventually on "$one" api_is /v1/nodes '[.[] | select(.Status == "down") | .Name + "@" + .Datacenter] | sort | join(" ")' \
    "s$old@dc1 sim-0@doomed"
  equal "$(cat "$BATS_FILE_TMPDIR"/s?.agent.log | grep -c 'missed its heartbeat')" 2
}

@test "blocking queries hold no threads on a follower, and are answered" {
  start_three 'join_secret = "only-for-this-test"'
  read -r one _ <<<"$(others "$(leader)")"
  eventually on "$one" put_var app before
  index=$(on "$one" api /v1/var/app | pick .ModifyIndex)
  follower=$(agent_pid "s$one")
  has_sockets() { (($(find "/proc/$follower/fd" -lname 'socket:*' | wc -l) >= $1)); }
  has_few_threads() { (($(find "/proc/$follower/task" -mindepth 1 -maxdepth 1 | wc -l) < 60)); }
  cd "$BATS_TEST_TMPDIR"
  curl -s --parallel --parallel-immediate --parallel-max 90 -o 'reply-#1' \
    "http://127.0.0.1:${one}646/v1/var/app?index=$index&wait=5m&n=[1-90]" 3>&- &
  readers=$!
  eventually has_sockets 100
  eventually has_few_threads

  eventually on "$one" put_var app after
  wait "$readers"
  equal "$(cat reply-* | jq -s 'map(select(.Items.value == "after")) | length')" 90
}

@test "what a blocking query has waited at one leader counts at the next" {
  start_three
  eventually put_var app first
  on "$(leader)" api '/v1/var/app?index=99999&wait=5m' -H 'Sec-Orch-Waited: 300000' --max-time 100 | pick '.Items.value == "first"'
}
