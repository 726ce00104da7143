#!/usr/bin/env bats
# Kills the agent at random moments under a mixed load. `./dev crash` sets KILLS and SEED for a long run.

load helpers
load drivers

setup() {
  notes=$BATS_TEST_TMPDIR/notes data=$BATS_TEST_TMPDIR/data
  mkdir -m 777 "$notes"
  touch "$notes"/{jobs,variables,dispatches,runs,overlaps}
  chmod 666 "$notes"/*
  config=$(durable_config "$(only_drivers exec,raw_exec)
    client {
      disk_total_mb = 1000000
      disk_free_mb  = 1000000
      host_volume \"notes\" { path = \"$notes\" }
    }")
  # Not to be mistaken for what a failed test has left.
  idle="sleep 8640$BATS_TEST_NUMBER"
  RANDOM=${SEED:-1}
}

teardown() {
  [[ -n ${BATS_TEST_COMPLETED-} ]] || tail -n 40 "$(agent_log main)"
  stop_agents
  rm "$(agent_log main)"
  ! mountpoint -q "$data" || umount -l "$data"
}

# A job that notes each run of its task. Only root can isolate one, which takes mounts and namespaces,
# and not under TSan: a process with its thread in it cannot join a mount namespace.
run_once() {
  if ((EUID == 0 && $2 && !${ORCH_TEST_TSAN:-0})); then
    orch run -detach "$(group_job "$1" batch 'volume "notes" { source = "notes" }' \
      "$(driver_task main exec "$(sh_config "echo $1 >>/notes/runs")" 'volume_mount {
        volume      = "notes"
        destination = "/notes"
      }')")"
  else
    orch run -detach "$(job_file "$1" batch "echo $1 >>$notes/runs" "$NO_RETRIES")"
  fi && echo "$1" >>"$notes/jobs"
}

# A version of a service that notes it if another copy of itself is running.
web() {
  job_file web service "exec 9>$notes/lock-\$NOMAD_ALLOC_INDEX; flock -n 9 || echo $1 >>$notes/overlaps; exec $idle" \
    "count = 2
    $QUICK_HEALTH"
}

# request NAME KIND: makes one, and notes it if it was acknowledged.
request() {
  local reply
  case $2 in
    0 | 1) run_once "once-$1" "$2" ;;
    2) orch run -detach "$(web "$1")" ;;
    3) orch var put "crash/$1" "value=$1" && echo "crash/$1" >>"$notes/variables" ;;
    4) reply=$(api /v1/job/once/dispatch -d '{}') && jq -r .DispatchedJobID <<<"$reply" >>"$notes/dispatches" ;;
    5) orch alloc restart "$(alloc_of web)" ;;
  esac
}

# load_agent ROUND FIRST-KIND: prints a line before each request.
load_agent() {
  local number
  for ((number = 0; number < 6; number++)); do
    echo
    request "$1-$number" $((($2 + number) % 6)) >/dev/null 2>&1 || true
  done
}

begin() {
  start_agent -config "$config"
  at_rest=$(descriptors)
  orch run "$(job_file once batch "echo \$NOMAD_JOB_ID >>$notes/runs" "$NO_RETRIES" '' 'parameterized {}')" >/dev/null
  orch run "$(web first)" >/dev/null
}

pause() { sleep "0.0$((RANDOM % 10))$((RANDOM % 10))"; }

# The moment is counted in requests, so that a slow machine gets as much done as a fast one.
# kill_under_load ROUND [COMMAND...]: each command runs at such a moment too, before the kill.
kill_under_load() {
  local kind=$((RANDOM % 6)) lines loader step count
  exec {lines}< <(load_agent "$1" "$kind" 3>&-)
  loader=$!
  for step in "${@:2}" kill_agent; do
    for ((count = RANDOM % (6 / $#); count >= 0; count--)); do read -r -u "$lines"; done
    pause
    "$step"
  done
  wait "$loader"
  exec {lines}<&-
}

kill_agent() {
  is_running "$(agent_pid main)"
  stop_agent main KILL
}

kill_while_starting() {
  spawn_agent main -config "$config"
  pause
  stop_agent main KILL
}

fill_disk() { prints "No space left" dd if=/dev/zero of="$data/filler" bs=64k; }
free_disk() { rm -f "$data/filler"; }

descriptors() { find "/proc/$(agent_pid main)/fd" -mindepth 1 | wc -l; }
has_few_descriptors() { (($(descriptors) <= $1)); }
task_cgroups() { find /sys/fs/cgroup -path '*/orch-*/*' -type d -name '*-*-*'; }
processes_are() { equal "$(pgrep -c "${@:2}")" "$1"; }

# missing FILE...: those of the files' lines that are not among the input's.
missing() { sort | comm -13 - <(sort "$@"); }

# once_jobs JQ-CONDITION
once_jobs() {
  api '/v1/jobs?prefix=once' | jq -r ".[] | select(.ID != \"once\" and (.JobSummary.Summary.main | $1)) | .ID" | sort
}

nothing_is_lost_or_doubled() {
  orch run "$(web last)" >/dev/null
  eventually api_is '/v1/jobs?prefix=once' '[.[] | select(.Status != "dead") | .ID]' '["once"]'
  [[ -s $notes/jobs || -s $notes/dispatches ]]
  equal "$(once_jobs true | missing "$notes"/{jobs,dispatches})" ""
  equal "$(api /v1/vars | jq -r '.[].Path' | missing "$notes/variables")" ""
  equal "$(once_jobs '.Complete + .Failed != 1')" ""
  equal "$(missing <(once_jobs '.Complete == 1') <"$notes/runs")" ""
  equal "$(sort "$notes/runs" | uniq -d)" ""
  equal "$(<"$notes/overlaps")" ""
  eventually processes_are 2 -fx "$idle"
  (cd "$notes" && wc -l jobs dispatches variables runs)
}

nothing_is_left() {
  orch job stop web >/dev/null
  eventually has_allocs web running 0
  orch system gc
  api /v1/client/gc
  eventually processes_are 0 -x orch-supervisor
  processes_are 0 -fx "$idle"
  processes_are 1 -x orch-zygote
  eventually not grep "$data/" /proc/self/mounts
  equal "$(task_cgroups)" ""
  eventually has_few_descriptors $((at_rest + 4))
}

@test "through kills, nothing acknowledged is lost, each task runs once, and nothing is left behind" {
  begin
  for ((round = 0; round < ${KILLS:-10}; round++)); do
    kill_under_load "$round"
    ((RANDOM % 4 > 0)) || kill_while_starting
    start_agent -config "$config"
  done
  nothing_is_lost_or_doubled
  equal "$(sort "$notes/runs")" "$(once_jobs true)"
  equal "$(once_jobs '.Failed > 0')" ""
  nothing_is_left
}

# A task may fail here, for want of room for its folders.
@test "the same holds when the disk fills before each kill" {
  needs_root
  mkdir "$data"
  mount -t tmpfs -o size=64m tmpfs "$data"
  begin
  for ((round = 0; round < 3 + ${KILLS:-10} / 10; round++)); do
    if ((round % 3 == 1)); then kill_under_load "$round" fill_disk free_disk; else kill_under_load "$round" fill_disk; fi
    ((RANDOM % 2 > 0)) || kill_while_starting
    free_disk
    start_agent -config "$config"
    run_once "once-$round-after" $((round % 2)) >/dev/null
  done
  nothing_is_lost_or_doubled
  nothing_is_left
}
