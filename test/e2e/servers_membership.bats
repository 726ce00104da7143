load helpers
load servers

setup() { needs etcd; }
teardown() { end_servers; }

@test "one server grows into three with its data, and a dead one is replaced from a snapshot" {
  start_server 4 'bootstrap_expect = 1'
  eventually put_var app early
  run -1 orch server join 127.0.0.1:5648
  contains "$output" "restart it with bootstrap_expect = 3"
  stop_agent s4
  start_three
  eventually on 6 api_is '/v1/var/app?stale' .Items.value early
  peers_are "4 5 6"

  export ORCH_ADDR=http://127.0.0.1:5646
  run -1 orch server force-leave s4.global
  contains "$output" "stop it first"
  stop_agent s4 KILL
  eventually orch server force-leave s4.global
  eventually members_are "s4 left, s5 alive, s6 alive"
  peers_are "5 6"

  eventually log_is_trimmed 5
  start_server 7 "$(joining 5)"
  eventually peers_are "5 6 7"
  eventually has_logged 7 "caught up from a snapshot"
  stop_agent s6 KILL
  eventually put_var app late
  eventually on 7 api_is '/v1/var/app?stale' .Items.value late
}

# ask_etcd N KEY [REVISION]: what that server's etcd has under the key.
ask_etcd() (
  cd "$(server_dir "$1")/server/etcd" || return
  curl -sS --unix-socket localhost:0 http://localhost/v3/kv/range \
    -d "{\"key\": \"$(printf %s "$2" | base64)\", \"revision\": ${3:-0}}"
)

# log_is_trimmed N [ENTRY]
log_is_trimmed() {
  local count='select(.header).kvs | length'
  equal "$(ask_etcd "$1" orch/head | jq "$count")" 1 &&
    equal "$(ask_etcd "$1" "$(printf 'orch/log/%020d' "${2:-1}")" | jq "$count")" 0
}

@test "the log is trimmed and compacted past a server that stays away, which then catches up from a snapshot" {
  needs sqlite3
  for n in 4 5 6; do start_server "$n" "$(joining 4)" "ports { etcd = ${n}700 }"; done
  eventually put_var app early
  eventually on 6 api_is '/v1/var/app?stale' .Items.value early
  equal "$(ss -Hltn '( sport = 6700 or sport = 6649 )' | awk '{ print $4 }')" 127.0.0.1:6700
  stop_agent s6 KILL
  eventually put_var app missed
  eventually put_var app late
  eventually log_is_trimmed 4 $(($(position_of 6 | jq .Sequence) + 1))
  eventually prints compacted ask_etcd 4 orch/head 2
  restart_server 6
  eventually has_logged 6 "caught up from a snapshot"
  eventually on 6 api_is '/v1/var/app?stale' .Items.value late
}

@test "a server that has lost its disk takes its own place again" {
  start_three
  eventually put_var app kept
  stop_agent s5 KILL
  rm -r "$(server_dir 5)"
  restart_server 5
  eventually on 5 api_is '/v1/var/app?stale' .Items.value kept
  eventually members_are "s4 alive, s5 alive, s6 alive"
  eventually on 5 peers_are "4 5 6"
  stop_agent s6 KILL
  eventually put_var app again
}

@test "with leave_on_terminate a server leaves the quorum, and joins it again at its next start" {
  start_three 'leave_on_terminate = true'
  stop_agent s6
  eventually members_are "s4 alive, s5 alive, s6 left"
  peers_are "4 5"
  restart_server 6
  eventually peers_are "4 5 6"
  stop_agent s5 KILL
  eventually put_var app kept
}

@test "five servers survive the loss of two, and not of three" {
  for n in 4 5 6 7 8; do start_server "$n" "$(joining 4 5)"; done
  eventually peers_are "4 5 6 7 8"
  eventually put_var app first
  eventually leader
  old=$(leader)
  read -r second third last _ <<<"$(printf '%s\n' 4 5 6 7 8 | grep -vx "$old" | xargs)"
  stop_agent "s$old" KILL
  stop_agent "s$second" KILL
  eventually on "$last" var_is app first
  eventually on "$last" put_var app second
  stop_agent "s$third" KILL
  prints "No cluster leader" on "$last" api /v1/var/other -X PUT -d '{"Items": {"value": "lost"}}'
  restart_server "$old"
  eventually on "$last" var_is app second
}

@test "without etcd the message names the package" {
  PATH=/nowhere run -1 "$ORCH" agent -server -bootstrap-expect 3 -bind 127.0.0.1 -data-dir "$BATS_TEST_TMPDIR/data"
  contains "$output" etcd-server
}
