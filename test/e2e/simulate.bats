#!/usr/bin/env bats

load helpers

setup() {
  spawn_agent main -server -bootstrap-expect 1 -data-dir "$BATS_TEST_TMPDIR/data"
  eventually api /v1/status/leader
}

teardown() {
  [[ -z ${simulator-} ]] || kill "$simulator"
  stop_agents
}

simulate() {
  "$ORCH" node simulate -servers=127.0.0.1:4647 "$@" >"$BATS_TEST_TMPDIR/said" 2>&1 3>&- &
  simulator=$!
  eventually grep joined "$BATS_TEST_TMPDIR/said"
}

@test "simulated nodes take a job through its deployment and its stop" {
  simulate -count=250 -racks=5
  nodes_ready 250
  # shellcheck disable=SC2016 # for orch to replace
  orch run "$(job_file racked service true 'count = 50
    constraint {
      attribute = "${meta.rack}"
      value     = "r3"
    }
    constraint { distinct_hosts = true }')"
  has_allocs racked running 50
  orch job stop -detach racked
  eventually has_allocs racked complete 50
}

@test "a simulated node without a CPU figure is not called exhausted" {
  simulate -cpu=0 -no-topology
  run -2 orch run "$(job_file small batch true)"
  contains "$output" cpu_total_compute
}

@test "a count of nothing is refused" {
  run -1 orch node simulate -count=0
  contains "$output" "-count must be"
}

@test "a list that is larger than one read of the state is whole, in one piece and in pages either way" {
  simulate -count=1100
  nodes_ready 1100
  orch run -detach "$(job_file many batch true 'count = 2500')"
  eventually api_is /v1/allocations length 2500
  ids_in_pages() {
    local token=
    while :; do
      curl -sSf -D "$BATS_TEST_TMPDIR/headers" "http://127.0.0.1:4646$1&next_token=$token" | jq -r '.[].ID'
      token=$(sed -n 's/^X-Nomad-NextToken: \(.*\)\r$/\1/p' "$BATS_TEST_TMPDIR/headers")
      [[ -n $token ]] || break
    done
  }
  for list in allocations nodes; do
    whole=$(api "/v1/$list" | jq -r '.[].ID')
    equal "$(sort -u <<<"$whole")" "$(sort <<<"$whole")"
    equal "$(ids_in_pages "/v1/$list?per_page=300")" "$whole"
    equal "$(ids_in_pages "/v1/$list?per_page=300&reverse=true")" "$(tac <<<"$whole")"
  done
  [[ $(curl -s 'http://127.0.0.1:4646/v1/allocations?next_token=nonsense') == *"is no next_token of this list"* ]]

  whole=$(api /v1/allocations | jq -r '.[].ID')
  equal "$(api '/v1/allocations?reverse=true' | jq -r '.[].ID')" "$(tac <<<"$whole")"
  equal "$(api /v1/allocations -H 'Accept-Encoding: gzip' | gunzip | jq -r '.[].ID')" "$whole"
  # The first reads only plain fields, and the second does not.
  named=$(api /v1/allocations | jq -r '.[] | select(.Name | contains("77")) | .ID')
  equal "$(ids_in_pages '/v1/allocations?per_page=20&filter=Name+contains+77')" "$named"
  equal "$(ids_in_pages '/v1/allocations?per_page=20&filter=Name+contains+77+and+RescheduleTracker+is+empty')" "$named"
  # Neighbours often have one verdict here, and often not.
  node=$(api /v1/allocations | jq -r '.[0].NodeID')
  equal "$(ids_in_pages "/v1/allocations?per_page=20&filter=JobID==many+and+NodeID==%22$node%22")" \
    "$(api /v1/allocations | jq -r ".[] | select(.NodeID == \"$node\") | .ID")"
  eventually has_allocs many running 2500
  equal "$(orch node status -allocs | awk 'NR > 1 { sum += $NF } END { print sum }')" 2500
}

@test "a fuzzy search finds the small group of a large job, and a small job beside it" {
  simulate -count=100
  group() { jq -n "{Name: \"$1\", Count: $2, Tasks: [{Name: \"t\", Driver: \"raw_exec\", Config: {command: \"true\"}}]}"; }
  api /v1/jobs -d "{\"Job\": {\"ID\": \"large\", \"Type\": \"batch\", \"TaskGroups\": [$(group work 1500), $(group report 2)]}}"
  orch run -detach "$(job_file reporter batch true)"
  eventually api_is /v1/allocations length 1503
  found() { api /v1/search/fuzzy -d "{\"Text\": \"$1\", \"Context\": \"allocs\"}" | jq -c "$2"; }
  equal "$(found report '[.Matches.allocs[].ID] | sort')" '["large.report[0]","large.report[1]","reporter.main[0]"]'
  equal "$(found work '[(.Matches.allocs | length), .Truncations.allocs]')" '[100,true]'
}

@test "waiting queries hold no threads, and all are answered" {
  local index socket sockets=() status
  index=$(curl -sSI -X GET 127.0.0.1:4646/v1/nodes | sed -n 's/^X-Nomad-Index: \(.*\)\r$/\1/p')
  for _ in {1..200}; do
    exec {socket}<>/dev/tcp/127.0.0.1/4646
    printf 'GET /v1/nodes?index=%s HTTP/1.1\r\nHost: localhost\r\n\r\n' "$index" >&"$socket"
    sockets+=("$socket")
  done
  has_few_threads() { (($(ps -o nlwp= -p "$(agent_pid main)") < 30)); }
  eventually has_few_threads
  run ! read -r -t 0 -u "$socket"
  simulate
  for socket in "${sockets[@]}"; do
    read -r -t 60 -u "$socket" status
    equal "$status" $'HTTP/1.1 200 OK\r'
  done
}

@test "a reader of events that keeps up gets all of a burst" {
  local file=$BATS_TEST_TMPDIR/events job
  job=$(orch job run -output "$(job_file burst batch true)")
  curl -sN -D "$file.headers" '127.0.0.1:4646/v1/event/stream?topic=Job' >"$file" 3>&- &
  simulator=$!
  eventually test -s "$file.headers"
  jq -c 'range(200) as $n | .Job.ID = "burst-\($n)"' <<<"$job" |
    xargs -d '\n' -P 16 -n 1 curl -sSf -o /dev/null 127.0.0.1:4646/v1/jobs -d
  has_all() { equal "$(jq -s '[.[].Events[]?.Key] | unique | length' "$file")" 200; }
  eventually has_all
}
