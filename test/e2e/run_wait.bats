#!/usr/bin/env bats
# `orch run -wait`, on an agent that others use too.
# shellcheck disable=SC2016,SC2154 # scripts expand in the task; bats sets $stderr

load helpers

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  config=$(durable_config 'client { memory_total_mb = 1000 }')
  start_agent -config "$config"
}

teardown() { stop_agents; }

start_run() {
  "$ORCH" run -wait "$@" >out 2>err 3>&- &
  runner=$!
}

ends_with() {
  local code=0
  wait "$runner" || code=$?
  equal "$code" "$1" || { cat err && false; }
}

until_file() { echo "until [ -e $PWD/$1 ]; do sleep 0.05; done"; }

@test "a finished job runs again, and the earlier run is not reported" {
  job=$(job_file twice batch "cat $PWD/code; exit \$(cat $PWD/code)" "$NO_RETRIES")
  for code in 4 0 0 9; do
    echo "$code" >code
    run "-$code" --separate-stderr orch run -wait "$job"
    equal "$output" "$code"
  done
}

@test "a failure that is rescheduled and then succeeds gives 0" {
  policy=$'restart { attempts = 0 }\nreschedule {\nattempts = 1\ninterval = "1h"\ndelay = "5s"\n}'
  run -0 --separate-stderr orch run -wait "$(job_file flaky batch "echo try; ! mkdir $PWD/once" "$policy")"
  equal "$output" $'try\ntry'
  contains "$stderr" "is failed and will be tried again"
}

@test "it waits for room that another job holds, and says so" {
  orch run "$(TASK_MEMORY=900 job_file holder batch "$(until_file release)")"
  start_run "$(TASK_MEMORY=900 job_file queued batch 'echo ran')"
  eventually grep -q "waiting for room" err
  touch release
  ends_with 0
  equal "$(cat out)" ran
}

@test "a job that timed out in the queue does not run later" {
  orch run "$(TASK_MEMORY=900 job_file holder batch "$(until_file release)")"
  run -124 orch run -wait -timeout=500ms "$(TASK_MEMORY=900 job_file late batch true)"
  touch release
  eventually has_allocs holder complete
  api_is /v1/job/late .Stop true
  api_is /v1/job/late/allocations length 0
}

@test "a job that could never fit gives 125 and is stopped" {
  run -125 orch run -wait "$(TASK_MEMORY=1001 job_file huge batch true)"
  contains "$output" memory
  api_is /v1/job/huge .Stop true
}

@test "after SIGTERM the task is gone before the command is" {
  start_run "$(job_file slow batch 'trap "" INT TERM; echo up; sleep 987' "" 'kill_timeout = "1s"')"
  eventually grep -q up out
  kill -TERM "$runner"
  ends_with 143
  not pgrep -f 'sleep 987'
}

@test "a job that someone else stops is no success" {
  start_run "$(job_file shared batch 'echo up; sleep 987')"
  eventually grep -q up out
  orch job stop shared
  ends_with 125
  grep -q "stopped by someone else" err
}

@test "another's version of the job is neither reported nor stopped" {
  start_run "$(job_file shared batch 'echo up; sleep 987')"
  eventually grep -q up out
  orch run "$(job_file shared batch "$(until_file release)")"
  ends_with 125
  api_is /v1/job/shared .Stop false
  touch release
}

@test "it outlasts a crash of the agent, and repeats no output" {
  start_run "$(job_file steady batch "echo before; $(until_file release); echo after; exit 6" "$NO_RETRIES")"
  eventually grep -q before out
  stop_agent main KILL
  touch release
  start_agent -config "$config"
  ends_with 6
  equal "$(cat out)" $'before\nafter'
}

@test "a service is refused before it is submitted" {
  run -125 orch run -wait "$(job_file web service 'sleep 987')"
  contains "$output" "-wait is for batch jobs"
  api_is /v1/jobs length 0
}

@test "with no agent it gives 125" {
  run -125 orch run -wait -address=http://127.0.0.1:4999 "$(job_file any batch true)"
  contains "$output" "orch agent -dev"
}
