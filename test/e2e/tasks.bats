#!/usr/bin/env bats
# How a client runs tasks: restarts, lifecycle order, stopping, files and logs.

load helpers

setup_file() { start_agent; }
teardown_file() { stop_agents; }
setup() { trail=$BATS_TEST_TMPDIR/trail; }

events() { api "/v1/allocation/$(alloc_of "$1")" | jq -r "[.TaskStates.${2:-main}.Events[].Type] | join(\",\")"; }
trail_is() { equal "$(paste -sd' ' "$trail")" "$1"; }
hook() { printf 'lifecycle {\n hook = "%s"\n sidecar = %s\n}\n' "$1" "${2:-false}"; }
# A script that notes its start and its end in the trail.
noting() { echo "trap 'echo $1-stop >>$trail; exit' INT; echo $1 >>$trail; while sleep 0.05; do :; done"; }

@test "a failing task is restarted by its policy, and then takes its sibling with it" {
  orch run -detach "$(job_file failing batch 'exit 3' "reschedule { attempts = 0 }
    restart {
      attempts = 1
      delay    = \"10ms\"
    }
    $(shell_task other 'sleep 600')")"
  eventually has_allocs failing failed
  equal "$(events failing)" "Received,Task Setup,Started,Terminated,Restarting,Started,Terminated,Not Restarting"
  contains "$(events failing other)" "Sibling Task Failed"
  prints 'Exit Code: 3' orch alloc status "$(alloc_of failing)"
}

@test "lifecycle order holds at the start, through a restart of all tasks, and at the end" {
  orch run -detach "$(job_file ordered service "$(noting app)" "
    $(shell_task init "sleep 0.2; echo init >>$trail" "$(hook prestart)")
    $(shell_task tidy "echo tidy >>$trail" "$(hook poststop)")")"
  eventually trail_is "init app"
  orch alloc restart -all-tasks "$(alloc_of ordered)"
  eventually trail_is "init app app-stop init app"
  orch alloc restart "$(alloc_of ordered)"
  eventually trail_is "init app app-stop init app app-stop app"
  : >"$trail"
  orch job stop -detach ordered
  eventually has_allocs ordered complete
  trail_is "app-stop tidy"
}

@test "a poststart task follows the main one, and a failed prestart task leaves only poststop to run" {
  stages() {
    job_file "$1" batch "until grep -qs warm $trail; do sleep 0.05; done; echo app >>$trail" "$NO_RETRIES
      $(shell_task init "exit $2" "$(hook prestart)")
      $(shell_task warm "echo warm >>$trail" "$(hook poststart)")
      $(shell_task tidy "echo tidy >>$trail" "$(hook poststop)")"
  }
  orch run -wait "$(stages staged 0)"
  trail_is "warm app tidy"
  api_is "/v1/allocation/$(alloc_of staged)" '.TaskStates | map_values(.Events[] | select(.Type == "Started").Time) | .main <= .warm' true
  rm "$trail"
  run -4 orch run -wait "$(stages spoiled 4)"
  trail_is tidy
}

@test "when the leader ends, the other tasks are stopped, and sidecars last" {
  orch run -detach "$(job_file led batch "until grep -qs helper $trail && grep -q proxy $trail; do sleep 0.05; done; : >$trail" "
    $(shell_task helper "$(noting helper)")
    $(shell_task proxy "$(noting proxy)" "$(hook prestart true)")" 'leader = true')"
  eventually has_allocs led complete
  trail_is "helper-stop proxy-stop"
  contains "$(events led helper)" "Leader Task Dead"
}

@test "a task gets its kill_signal, and is killed after kill_timeout" {
  orch run -detach "$(job_file stubborn service "trap 'echo term >>$trail' TERM; echo up >>$trail; while :; do sleep 0.05; done" '' '
    kill_signal  = "SIGTERM"
    kill_timeout = "2s"')"
  eventually trail_is up
  orch job stop -detach stubborn
  eventually has_allocs stubborn complete
  trail_is "up term"
  prints 'Exit Code: 137' orch alloc status "$(alloc_of stubborn)"
}

@test "a shutdown delay can be cut short" {
  orch run -detach "$(job_file slow service "$(noting app)" '' 'shutdown_delay = "1h"')"
  eventually trail_is app
  orch job stop -detach slow
  eventually prints 'Waiting for shutdown delay' events slow
  trail_is app
  orch alloc stop -detach -no-shutdown-delay "$(alloc_of slow)"
  eventually trail_is "app app-stop"
}

@test "a signal reaches the task, and an unknown one is refused" {
  orch run -detach "$(job_file signalled service "trap 'echo hup >>$trail' HUP; $(noting app)")"
  eventually trail_is app
  eventually has_allocs signalled running
  orch alloc signal -s HUP "$(alloc_of signalled)"
  eventually trail_is "app hup"
  run -22 api "/v1/client/allocation/$(alloc_of signalled)/signal" -d '{"Signal": "NOPE"}'
  contains "$output" NOPE
  api_is "/v1/client/allocation/$(alloc_of signalled)/stats" '.Tasks.main.ResourceUsage.MemoryStats.RSS > 0' true
}

@test "following logs crosses rotations and ends with the task" {
  orch run -detach "$(job_file chatty batch "until [ -e $trail ]; do sleep 0.05; done; seq 400000" '' 'logs { max_file_size = 1 }')"
  eventually has_allocs chatty running
  orch alloc logs -f -stdout "$(alloc_of chatty)" >"$BATS_TEST_TMPDIR/out" &
  touch "$trail"
  wait $!
  seq 400000 | cmp - "$BATS_TEST_TMPDIR/out"
  prints main.stdout.2 orch alloc fs "$(alloc_of chatty)" alloc/logs
}

@test "files are served, but not secrets or what a symlink leads out to" {
  echo outside >"$trail"
  orch run -wait "$(job_file files batch "echo hello >local/a; echo hush >secrets/a; ln -s $trail local/out")"
  equal "$(orch alloc fs "$(alloc_of files)" main/local/a)" hello
  run -1 orch alloc fs "$(alloc_of files)" main/secrets/a
  contains "$output" "secret file prohibited"
  run -1 orch alloc fs "$(alloc_of files)" main/local/out
  contains "$output" "leads out"
}

@test "max_run_duration ends work that runs too long, and says so" {
  orch run -detach "$(job_file endless batch 'sleep 600' "$NO_RETRIES
    max_run_duration = \"200ms\"")"
  eventually has_allocs endless failed
  prints 'max_run_duration of 200ms' orch alloc status "$(alloc_of endless)"
}

@test "a sticky disk's data passes to the next version" {
  local disk='ephemeral_disk { sticky = true }'
  orch run "$(job_file sticky service 'echo one >>local/log; sleep 600' "$disk
    $QUICK_HEALTH")"
  orch run "$(job_file sticky service 'echo two >>local/log; sleep 600' "$disk
    $QUICK_HEALTH")"
  eventually prints $'one\ntwo' orch alloc fs "$(alloc_of sticky)" main/local/log
}

@test "a new version waits for the one that is stopping, even past a version that never ran" {
  version() { job_file chain service "$1" 'update { max_parallel = 0 }' 'kill_timeout = "30s"'; }
  orch run -detach "$(version "trap 'until [ -e $trail.go ]; do sleep 0.05; done; echo one-stop >>$trail; exit' INT
    echo one >>$trail; while sleep 0.05; do :; done")"
  eventually trail_is one
  orch run -detach "$(version "$(noting two)")"
  eventually has_allocs chain pending
  orch run -detach "$(version "$(noting three)")"
  eventually has_allocs chain complete
  # The third would have started by the time that a later job has run.
  orch run -wait "$(job_file later batch true)"
  touch "$trail.go"
  eventually trail_is 'one one-stop three'
}
