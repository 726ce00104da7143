#!/usr/bin/env bats

load helpers

setup() {
  spawn_agent main -server -bootstrap-expect 1 -data-dir "$BATS_TEST_TMPDIR/data"
  eventually api /v1/status/leader
  simulators=()
}

teardown() {
  kill "${simulators[@]}"
  stop_agents
}

# add_nodes TOTAL FLAG...
add_nodes() {
  "$ORCH" node simulate -servers=127.0.0.1:4647 "${@:2}" >/dev/null 2>&1 3>&- &
  simulators+=($!)
  eventually nodes_ready "$1"
}

per_node() {
  api_is "/v1/job/$1/allocations" '[.[] | select(.ClientStatus == "running")] | group_by(.NodeID) | map(length) | sort' "$2"
}

@test "a drain stops the only copy after its replacement is healthy" {
  local old node
  add_nodes 2 -count=2
  orch run "$REPO/man/examples/gapless-drain.nomad.hcl"
  old=$(alloc_of gapless)
  node=$(api "/v1/allocation/$old" | jq -r .NodeID)
  orch node drain -enable -yes "$node"
  api_is "/v1/node/$node" '[.LastDrain.Status, .SchedulingEligibility]' '["complete","ineligible"]'
  api_is "/v1/allocation/$old" .DesiredDescription "alloc is being migrated"
  (($(api "/v1/allocation/$old" | jq .AllocModifyIndex) >= $(api "/v1/allocation/$(alloc_of gapless)" | jq .DeploymentStatus.ModifyIndex)))
}

@test "rebalance shows its moves, and then makes them" {
  add_nodes 1 -racks=1
  orch run "$REPO/man/examples/rebalance.nomad.hcl"
  prints "Nothing to move" orch job rebalance racked
  add_nodes 3 -count=2 -racks=2
  prints "Would move 2 allocations" orch job rebalance -dry-run racked
  api_is /v1/job/racked/allocations length 4
  orch job rebalance racked
  eventually per_node racked '[2,2]'
}

@test "in a large cluster explain sums up by reason" {
  add_nodes 30 -count=30 -memory=100
  run -2 orch job explain "$(TASK_MEMORY=200 job_file big service true)"
  contains "$output" "30 nodes: memory"
  contains "$output" "and 27 more"
  run -2 orch job explain -verbose "$(TASK_MEMORY=200 job_file big service true)"
  equal "$(grep -c 'needs 200 MB, 100 MB free' <<<"$output")" 30
}

@test "a spread in JSON with keys in lower case is kept and followed, and a misspelt key is pointed out" {
  add_nodes 4 -count=4 -racks=2
  # shellcheck disable=SC2016
  run -0 api /v1/jobs -d '{"job": {"id": "lower", "reigon": "eu", "taskgroups": [{"name": "g", "count": 6,
    "spreads": [{"attribute": "${meta.rack}", "weight": 100, "spreadtarget": [{"value": "r1", "percent": 100}]}],
    "tasks": [{"name": "t", "driver": "raw_exec", "config": {"command": "true"}}]}]}}'
  contains "$(jq -r .Warnings <<<"$output")" 'Did you mean "Region"?'
  equal "$(orch job inspect lower | jq -c '.Job.TaskGroups[0].Spreads | map(.Weight)')" '[100]'
  eventually has_allocs lower running 6
  for node in $(api /v1/job/lower/allocations | jq -r '.[].NodeID'); do api_is "/v1/node/$node" .Meta.rack r1; done
}
