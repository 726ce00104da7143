#!/usr/bin/env bats
# The output of `run -wait` is whole, or its exit code says that it is not.
# shellcheck disable=SC2016,SC2154 # scripts expand in the task; bats sets $stderr

load helpers
load waiting

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  config=$(durable_config 'client { gc_max_allocs = 2 }')
  start_agent -config "$config"
}

teardown() { stop_agents; }

# A job that writes 15 MB to each stream, through logs that keep 1 MB.
chatty_job() { job_file chatty batch "seq 2000000; seq 2000000 >&2; touch $PWD/written" '' "$SMALL_LOGS"; }

alloc_dirs() { equal "$(find data/alloc -mindepth 1 -maxdepth 1 | wc -l)" "$1"; }

@test "both streams are whole, though the logs keep far less" {
  orch run -wait "$(chatty_job)" >out 2>err
  seq 2000000 | cmp - out
  seq 2000000 | cmp - <(grep -v '^==>' err)
  (($(du -sm data/alloc | cut -f1) < 5))
}

@test "a reader that stalls holds the task back, across a crash of the agent too" {
  start_stalled_run "$(chatty_job)"
  eventually is_held_back seq
  stop_agent main KILL
  start_agent -config "$config"
  eventually is_held_back seq
  [[ ! -e written ]]
  read_on
  ends_with 0
  seq 2000000 | cmp - out
}

@test "the output of every restart is whole, and each new attempt is announced" {
  run -3 bash -c '"$0" run -wait "$1" >out' "$ORCH" "$(job_file again batch 'seq 500000; sleep 0.3; exit 3' \
    $'restart {\nattempts = 2\ndelay = "300ms"\n}' "$SMALL_LOGS")"
  for _ in 1 2 3; do seq 500000; done | cmp - out
  contains "$output" "main: Restarting"
  contains "$output" "main: Starting over"
  not contains "$output" "in allocation"
}

@test "an isolated task's output is whole too" {
  needs_root
  sed s/raw_exec/exec/ "$(job_file boxed batch 'seq 2000000' '' "$SMALL_LOGS")" >job.hcl
  start_stalled_run job.hcl
  eventually is_held_back seq
  read_on
  ends_with 0
  seq 2000000 | cmp - out
}

@test "finished tasks are not collected until they have been read" {
  start_stalled_run "$(job_file many batch 'seq 30000' 'count = 12')"
  eventually has_allocs many complete 12
  api /v1/client/gc
  alloc_dirs 12
  read_on
  ends_with 0
  equal "$(grep -c '^main\[[0-9]*\] | [0-9]*$' out)" 360000
  api /v1/client/gc
  alloc_dirs 0
}

@test "a command that is killed holds neither its task nor its logs for ever" {
  start_stalled_run "$(chatty_job)"
  eventually is_held_back seq
  kill -KILL "$runner"
  eventually has_allocs chatty complete
  (($(du -sm data/alloc | cut -f1) < 5))
  eventually orch operator api "/v1/client/allocation/$(alloc_of chatty)/gc"
  alloc_dirs 0
}

@test "output that is gone gives 125, and what is left is shown" {
  start_stalled_run "$(chatty_job)"
  eventually is_held_back seq
  kill -STOP "$runner"
  eventually has_allocs chatty complete
  kill -CONT "$runner"
  read_on
  ends_with 125
  grep -q 'the output of task "main" .* is incomplete: a part was rotated away' err
  grep -q 'the job succeeded' err
  equal "$(tail -n 1 out)" 2000000
}

@test "a log that its task has removed gives 125" {
  start_stalled_run "$(job_file tidy batch 'seq 200000; sleep 0.2; rm $NOMAD_ALLOC_DIR/logs/*.stdout.*')"
  eventually has_allocs tidy complete
  read_on
  ends_with 125
  grep -q 'is incomplete' err
}

@test "output that passes through a filter which outlives the task is whole" {
  orch run -wait "$(job_file teed batch 'exec bash -c "exec > >(sleep 2; tee copy) 2>&1; seq 2000"')" >out
  seq 2000 | cmp - out
}

@test "what a task leaves running is killed and named, and gives 125 if it was still writing" {
  run -0 --separate-stderr orch run -wait "$(job_file daemon batch 'sleep 987 & echo done')"
  equal "$output" "done"
  contains "$stderr" 'Killed what the task left running with its output open: "sleep"'
  run -125 --separate-stderr orch run -wait "$(job_file talker batch 'while sleep 0.05; do echo more; done &')"
  contains "$stderr" "was killed before it had finished writing"
}

@test "a job that keeps no logs says that its output is not shown" {
  run -0 --separate-stderr orch run -wait "$(job_file mute batch 'echo unseen' '' 'logs { disabled = true }')"
  equal "$output" ""
  contains "$stderr" "Its output is not shown"
}

@test "a reader that leaves ends the job quietly, with 141" {
  job=$(job_file endless batch 'yes' '' "$SMALL_LOGS")
  run -141 --separate-stderr bash -o pipefail -c '"$0" run -wait "$1" | head -n 1' "$ORCH" "$job"
  equal "$output" y
  equal "$(grep -v 'memory is not limited' <<<"$stderr")" ""
  api_is /v1/job/endless .Stop true
  not pgrep -x yes
  run -141 --separate-stderr bash -o pipefail -c '"$0" alloc logs -job endless | head -n 1' "$ORCH"
  equal "$stderr" ""
}

@test "a standard output that is closed or full gives 125, and a closed standard error does not matter" {
  job=$(job_file talks batch 'echo out; echo err >&2')
  run -125 bash -c '"$0" run -wait "$1" >&-' "$ORCH" "$job"
  contains "$output" "cannot write the job's output"
  run -125 bash -c '"$0" run -dev "$1" >&- <&-' "$ORCH" "$job"
  run -125 bash -c '"$0" run -wait "$1" >/dev/full' "$ORCH" "$job"
  contains "$output" "No space left"
  run -0 bash -c '"$0" run -wait "$1" 2>&-' "$ORCH" "$job"
  equal "$output" out
}

@test "a timeout holds though neither stream is read" {
  mkfifo stalled
  exec 8<>stalled
  run -124 bash -c '"$0" run -wait -timeout=1s "$1" >stalled 2>&1' "$ORCH" "$(job_file noisy batch 'yes' '' "$SMALL_LOGS")"
  not pgrep -x yes
}
