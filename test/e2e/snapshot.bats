load helpers

teardown() { stop_agents; }

secret_is() { api_is /v1/var/app .Items.password "$1"; }
set_secret() { api /v1/var/app -X PUT -d "{\"Items\": {\"password\": \"$1\"}}" >/dev/null; }
index_of() { api "$1" -D - -o /dev/null | tr -d '\r' | sed -n 's/^X-Nomad-Index: //p'; }

@test "a restore undoes what came after the snapshot, stops its tasks, and outlasts a restart" {
  config=$(durable_config)
  start_agent -config "$config"
  set_secret first
  orch job run -detach "$(job_file kept service 'exec sleep 1001')"
  eventually has_allocs kept running
  orch operator snapshot save "$BATS_TEST_TMPDIR/backup"
  equal "$(stat -c %a "$BATS_TEST_TMPDIR/backup")" 600
  kept=$(pgrep -fx 'sleep 1001')

  set_secret second
  orch job run -detach "$(job_file later service 'exec sleep 1002')"
  eventually pgrep -fx 'sleep 1002'
  before=$(index_of /v1/jobs)
  prints "Snapshot Restored" orch operator snapshot restore "$BATS_TEST_TMPDIR/backup"

  secret_is first
  (($(index_of /v1/jobs) > before))
  eventually not pgrep -fx 'sleep 1002'
  stop_agent main KILL
  start_agent -config "$config"
  api_is /v1/jobs '[.[].ID]' '["kept"]'
  equal "$(pgrep -fx 'sleep 1001')" "$kept"
  orch job stop kept
}

@test "what has ended since the snapshot is not taken for running after a restore, collected or not" {
  start_agent -config "$(durable_config)"
  soon='reschedule { delay = "5s" }'
  orch job run -detach "$(job_file collected service 'exec sleep 1003' "$soon")"
  orch job run -detach "$(job_file remembered service 'exec sleep 1004' "$soon")"
  for job in collected remembered; do eventually has_allocs "$job" running; done
  orch operator snapshot save "$BATS_TEST_TMPDIR/backup"
  collected=$(alloc_of collected)
  remembered=$(alloc_of remembered)

  for job in collected remembered; do
    orch job stop -detach "$job"
    eventually has_allocs "$job" complete
  done
  eventually api "/v1/client/allocation/$collected/gc"
  orch operator snapshot restore "$BATS_TEST_TMPDIR/backup"
  for id in "$collected" "$remembered"; do eventually api_is "/v1/allocation/$id" .ClientStatus complete; done
  eventually pgrep -fx 'sleep 1003'
  eventually pgrep -fx 'sleep 1004'
  for job in collected remembered; do orch job stop "$job"; done
}

@test "a fresh machine gets the variables back from the snapshot alone" {
  start_agent
  set_secret unguessable
  cd "$BATS_TEST_TMPDIR"
  orch operator snapshot save backup
  not grep -q unguessable backup
  equal "$(orch operator snapshot inspect -json backup | jq '.Stats[] | select(.Name == "node").Count')" 1
  stop_agent

  start_agent -config "$(durable_config)"
  orch operator snapshot restore backup
  secret_is unguessable
}

@test "a damaged snapshot is refused, by the command and by the API, and nothing changes" {
  start_agent
  cd "$BATS_TEST_TMPDIR"
  orch operator snapshot save good
  set_secret newer
  head -c -1 good >short
  sed '2s/./?/' good >altered
  gzip <good >zipped
  : >empty
  for case in 'short checksum' 'altered checksum' 'zipped gzipped' 'empty empty'; do
    read -r file reason <<<"$case"
    run -1 orch operator snapshot inspect "$file"
    contains "$output" "$reason"
    run -1 orch operator snapshot restore "$file"
    run -22 api /v1/operator/snapshot -X PUT --data-binary "@$file"
    contains "$output" "$reason"
  done
  secret_is newer
}

@test "a snapshot may be larger than any other request" {
  start_agent
  cd "$BATS_TEST_TMPDIR"
  head -c 17000000 /dev/zero >large
  run -22 api /v1/jobs -X PUT --data-binary @large
  contains "$output" "larger than the limit"
  run -22 api /v1/operator/snapshot -X PUT --data-binary @large
  contains "$output" "not an orch snapshot"
}
