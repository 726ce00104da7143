#!/usr/bin/env bats

load helpers

setup() { start_agent -config "$(durable_config)"; }

teardown() {
  orch job stop -detach web || true
  eventually api_is /v1/allocations '[.[] | select(.ClientStatus == "running")] | length' 0
  stop_agents
}

# release SCRIPT UPDATE-HCL
release() {
  job_file web service "$1" "count = 2
    $NO_RETRIES
    update {
      min_healthy_time = \"${HEALTHY_AFTER:-100ms}\"
      $2
    }"
}

runs_versions() {
  api_is /v1/job/web/allocations '[.[] | select(.ClientStatus == "running") | .JobVersion] | sort' "$1"
}

@test "a bad release touches one replica, is rolled back, and run exits with 1" {
  orch run "$(release 'exec sleep 600' 'auto_revert = true')"
  run -1 orch run "$(HEALTHY_AFTER=1m release 'exit 3' 'auto_revert = true')"
  contains "$output" "Failed due to unhealthy allocations - rolling back to job version 0"
  eventually runs_versions '[2,2]'
  api_is /v1/job/web/allocations 'length' 4
}

@test "a canary waits for promotion, though the server is killed" {
  orch run "$(release 'exec sleep 600' 'canary = 1')"
  run -1 orch job promote web
  contains "$output" "terminal deployment"
  orch run -detach "$(release 'exec sleep 601' 'canary = 1')"
  eventually api_is /v1/job/web/deployment .TaskGroups.main.HealthyAllocs 1
  stop_agent main KILL
  start_agent -config "$(durable_config)"
  runs_versions '[0,0,1]'
  run -1 orch job promote -group other web
  contains "$output" "those that do: main"
  orch job promote web
  eventually runs_versions '[1,1]'
}

@test "with manual health, a deployment goes by what the API is told" {
  local id allocs
  orch run -detach "$(release 'exec sleep 600' 'health_check = "manual"')"
  eventually runs_versions '[0,0]'
  id=$(api /v1/deployments | jq -r '.[0].ID')
  allocs=$(api "/v1/deployment/allocations/$id" | jq -c 'map(.ID)')
  run -22 api "/v1/deployment/allocation-health/$id" -d "{\"HealthyAllocationIDs\": [\"$id\"]}"
  contains "$output" "is not part of deployment"
  orch deployment pause "$id"
  api "/v1/deployment/allocation-health/$id" -d "{\"HealthyAllocationIDs\": $allocs}"
  api_is "/v1/deployment/$id" .Status paused
  orch deployment resume "$id"
  eventually api_is "/v1/deployment/$id" .Status successful
}

@test "run and node drain go on following, though the server is killed" {
  local said=$BATS_TEST_TMPDIR/said go=$BATS_TEST_TMPDIR/go follower allocs
  orch run "$(release "trap 'until [ -e $go ]; do sleep 0.05; done; exit' INT; while :; do sleep 0.05; done" \
    'health_check = "manual"')" >"$said" 2>&1 3>&- &
  follower=$!
  eventually grep -q "Monitoring deployment" "$said"
  eventually runs_versions '[0,0]'
  stop_agent main KILL
  start_agent -config "$(durable_config)"
  allocs=$(api /v1/job/web/allocations | jq -c 'map(.ID)')
  api "/v1/deployment/allocation-health/$(api /v1/job/web/deployment | jq -r .ID)" -d "{\"HealthyAllocationIDs\": $allocs}"
  wait "$follower"

  orch node drain -self -enable -force >"$said" 2>&1 3>&- &
  follower=$!
  eventually grep -q "drain strategy set" "$said"
  stop_agent main KILL
  touch "$go"
  start_agent -config "$(durable_config)"
  wait "$follower"
  runs_versions '[]'
}
