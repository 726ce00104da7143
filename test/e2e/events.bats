#!/usr/bin/env bats
# Watching a cluster: the event stream, search, metrics and the agent's log.

load helpers

setup_file() {
  start_agent -dev
  orch job run -detach "$(job_file shop service 'exec sleep 300' "$QUICK_HEALTH
    service {
      name     = \"storefront\"
      provider = \"nomad\"
    }")"
  eventually has_allocs shop running
}

teardown_file() { stop_agents; }
setup() { stream=$BATS_TEST_TMPDIR/stream; }
teardown() { [[ -z ${follower-} ]] || kill "$follower"; }

# follow PATH: copies the reply to $stream, and returns once its headers have come.
follow() {
  curl -sN -D "$stream.headers" "127.0.0.1:4646$1" >"$stream" 3>&- &
  follower=$!
  eventually test -s "$stream.headers"
}

# events_are JQ-FILTER EXPECTED: the filter is given the list of all events so far.
events_are() { equal "$(jq -sc "[.[].Events[]?] | $1" "$stream")" "$2"; }
submit() { orch job run -detach "$(job_file "$1" batch true '' '' "datacenters = [\"${2:-nowhere}\"]")"; }
search() { api "/v1/search${3-}" -d "$1" | jq -c "$2"; }

@test "a job's key brings the events of all its parts" {
  follow '/v1/event/stream?topic=*:shop'
  eventually events_are '[.[].Topic] | unique' '["Allocation","Deployment","Evaluation","Job","Service"]'
  events_are 'map(select(.Topic == "Service"))[0] | [.Type, .Payload.Service.ServiceName, .Payload.Service.Datacenter]' \
    '["ServiceRegistration","storefront","dc1"]'
  events_are 'map(select(.Topic == "Allocation"))[0] | [.Type, .Key, .Payload.Allocation.Job]' "[\"PlanResult\",\"$(alloc_of shop)\",null]"
}

@test "submitting, stopping and purging are one event each" {
  follow '/v1/event/stream?topic=Job:brief'
  submit brief
  submit brief elsewhere
  orch job stop -detach brief
  orch job stop -detach -purge brief
  eventually events_are '[.[] | .Type, .Payload.Job.Version]' '["JobRegistered",0,"JobRegistered",1,"JobDeregistered",2,"JobDeregistered",2]'
}

@test "a stream resumes at an index" {
  submit before
  submit after
  follow "/v1/event/stream?topic=Job&index=$(api /v1/job/after | jq .JobModifyIndex)"
  submit live
  eventually events_are '[.[].Key]' '["after","live"]'
  not grep -i warning "$stream.headers"
}

@test "a node's events say what changed" {
  node=$(api /v1/nodes | jq -r '.[0].ID')
  index=$(api "/v1/node/$node/eligibility" -d '{"Eligibility": "ineligible"}' | jq .Index)
  api "/v1/node/$node/eligibility" -d '{"Eligibility": "eligible"}'
  follow "/v1/event/stream?topic=Node:$node&index=$index"
  eventually events_are 'map(select(.Type == "NodeEligibility").Payload.Node.SchedulingEligibility)' '["ineligible","eligible"]'
}

@test "a search finds IDs by their start, twenty at most" {
  alloc=$(alloc_of shop)
  equal "$(search '{"Prefix": "sho", "Context": "jobs"}' .Matches)" '{"jobs":["shop"]}'
  equal "$(search "{\"Prefix\": \"${alloc:0:7}\", \"Context\": \"all\"}" '.Matches | [.allocs, .jobs]')" "[[\"$alloc\"],null]"
  for number in {10..30}; do api "/v1/var/many/$number" -d '{"Items": {"a": "b"}}'; done
  equal "$(search '{"Prefix": "many/", "Context": "vars"}' '[(.Matches.vars | length), .Truncations.vars]')" '[20,true]'
  prints 'cannot search the context "scaling_policy"' api /v1/search -d '{"Context": "scaling_policy"}'
}

@test "a fuzzy search looks inside names and jobs" {
  equal "$(search '{"Text": "FRONT", "Context": "jobs"}' .Matches /fuzzy)" '{"services":[{"ID":"storefront","Scope":["default","shop","main"]}]}'
  equal "$(search '{"Text": "hop", "Context": "all"}' '.Matches | [.jobs[].ID, .allocs[].ID]' /fuzzy)" '["shop","shop.main[0]"]'
  for text in 'P.Ma' 'main[0' '0]'; do
    equal "$(search "{\"Text\": \"$text\", \"Context\": \"allocs\"}" '[.Matches.allocs[].ID]' /fuzzy)" '["shop.main[0]"]'
  done
  equal "$(search '{"Text": "main[1", "Context": "allocs"}' .Matches /fuzzy)" '{}'
  api /v1/jobs -d '{"Job": {"ID": "sizes", "Name": "Größe", "Datacenters": ["nowhere"], "TaskGroups": [{"Name": "g", "Count": 0,
    "Tasks": [{"Name": "t", "Driver": "raw_exec", "Config": {"command": "true"}}]}]}}'
  equal "$(search '{"Text": "GRÖ", "Context": "jobs"}' '[.Matches.jobs[].ID]' /fuzzy)" '["Größe"]'
  orch job stop -purge -detach sizes
  prints 'at least 2 characters' api /v1/search/fuzzy -d '{"Text": "s"}'
}

@test "metrics follow the cluster, as JSON and for Prometheus" {
  api_is /v1/metrics '.Gauges[] | select(.Name == "nomad.nomad.job_summary.running" and .Labels.job == "shop").Value == 1' true
  run -0 api '/v1/metrics?format=prometheus'
  grep -x 'nomad_client_allocated_memory{.*datacenter="dc1".*} 32' <<<"$output"
  grep -x 'nomad_client_allocs_memory_allocated{.*job="shop".*} 33554432' <<<"$output"
  grep -x 'nomad_client_host_memory_total{.*} [1-9][0-9]*' <<<"$output"
  not grep -vxE '# TYPE [a-zA-Z_]+ (gauge|counter|summary)|[a-zA-Z_]+\{([a-z_]+="[^"]*",?)+\} ([-+.e0-9]+|NaN)' <<<"$output"
  equal "$(cut -d'}' -f1 <<<"$output" | sort | uniq -d)" ''
}

@test "a monitor has its own level, and the agent's log keeps the agent's" {
  follow '/v1/agent/monitor?log_level=trace&plain=true'
  api /v1/regions
  eventually grep -q 'DEBUG.*GET /v1/regions: 200' "$stream"
  not grep /v1/regions "$(agent_log main)"
  prints 'Unknown log level' api '/v1/agent/monitor?log_level=loud'
}

@test "a monitor sends frames unless it is asked for plain text" {
  follow '/v1/agent/monitor?log_json=true'
  kill -HUP "$(agent_pid main)"
  eventually test -s "$stream"
  equal "$(jq -c '.Data | @base64d | fromjson | [."@level", (."@message" | startswith("reloaded"))]' "$stream")" '["info",true]'
}

@test "a stream from an index that is no longer kept says so" {
  curl -s -o /dev/null -d '{"Items": {"a": "b"}}' '127.0.0.1:4646/v1/var/churn?round=[1-120]' >/dev/null
  follow '/v1/event/stream?index=2'
  grep 'X-Orch-Warning: events before index [0-9]* are no longer kept' "$stream.headers"
}

@test "an unknown topic is refused" {
  prints 'no topic "Jobs"' api '/v1/event/stream?topic=Jobs'
}
