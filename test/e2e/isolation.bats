#!/usr/bin/env bats
# shellcheck disable=SC2016 # the scripts are for the tasks' shells
# What a task, or another user of its node, can reach under default settings.
load helpers
load drivers

requirements() {
  needs_root
  needs busybox setpriv git
  grep -q enclose /proc/1/cmdline || skip "this mounts, so it runs only in test/enclose"
}

# The agent's files lie under /usr, which exec tasks see.
setup_file() {
  meets_requirements || return 0
  export WWW=$BATS_FILE_TMPDIR/www DATA=$BATS_FILE_TMPDIR/data
  chmod go+x "$BATS_RUN_TMPDIR" "$BATS_RUN_TMPDIR/file" "$BATS_FILE_TMPDIR"
  mount -t tmpfs -o mode=755 tmpfs /usr/local/etc
  mkdir "$WWW" /usr/local/etc/agent.d
  echo "# hush" | tee /usr/local/etc/{agent.d/more.hcl,agent.d/notes,one.hcl,other} >/dev/null
  serve_files "$WWW"
  durable_config "client {
    options = { \"driver.denylist\" = \"docker,java,qemu\" }
    host_volume \"above\" { path = \"$BATS_FILE_TMPDIR\" }
    artifact { memory_limit = \"64MiB\" }
  }
  plugin \"exec\" {
    config { pids_limit = 50 }
  }" >/dev/null
  start_secretive_agent
}

start_secretive_agent() {
  (
    umask 077
    AGENT_SECRET=hush start_agent -config "$BATS_FILE_TMPDIR/agent.hcl" -config /usr/local/etc/agent.d -config /usr/local/etc/one.hcl
  )
}

setup() { requirements; }
teardown_file() { stop_agents; }

as() { setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"; }
isolated() { driver_task main exec "$(sh_config "$1")"$'\n'"${2-}" "${3-}"; }
SECRET='template {
  destination = "secrets/deep/key"
  data        = "hush"
}'

# keeps_out UID DIRECTORY TASK
keeps_out() {
  [[ -f $2/$3/secrets/deep/key ]]
  prints "Permission denied" as "$1" cat "$2/$3/secrets/deep/key"
  prints "Permission denied" as "$1" touch "$2/$3/local/sh"
}

@test "only a task's own user may enter its directory, and only the group's users the shared one" {
  serve private "$(shell_task plain 'exec sleep 1000' "$SECRET")" "$(isolated 'exec sleep 1000' '' "$SECRET")" \
    "$(shell_task first 'exec sleep 1000' $'user = "5001"\n'"$SECRET")" "$(shell_task second 'exec sleep 1000' $'user = "5002"\n'"$SECRET")"
  dir=$DATA/alloc/$(alloc_of private)
  eventually api_is "/v1/allocation/$(alloc_of private)" '[.TaskStates[].State] | unique' '["running"]'
  check() {
    equal "$(as 5001 cat "$dir/first/secrets/deep/key")" hush
    as 5002 sh -c "touch $dir/alloc/data/x && cat $dir/alloc/logs/plain.stdout.0"
    equal "$(orch alloc exec -i=false -task main -job private cat /secrets/deep/key)" hush
    for task in plain main second; do keeps_out 5001 "$dir" "$task"; done
    for stranger in 5003 65534; do
      for task in plain main first; do keeps_out "$stranger" "$dir" "$task"; done
      prints "Permission denied" as "$stranger" ls "$dir/alloc/logs"
    done
  }
  check

  # As the last release left them, beside one that has ended.
  finish ended "$(shell_task main 'echo private')"
  ended=$DATA/alloc/$(alloc_of ended)
  stop_agent main KILL
  chown 0:0 "$dir"/*
  chmod 755 "$dir" "$ended"
  chmod 1777 "$dir"/* "$ended"/*
  as 5003 cat "$dir/first/secrets/deep/key" "$ended/alloc/logs/main.stdout.0"
  start_secretive_agent
  eventually not as 5003 cat "$ended/alloc/logs/main.stdout.0"
  check
  retire private
}

@test "whatever the agent's umask, a task of another user reads its templates and artifacts" {
  mkdir "$WWW/pack"
  echo fetched >"$WWW/pack/file"
  tar -C "$WWW" -czf "$WWW/pack.tgz" pack
  inputs=$SECRET$'\nartifact {\nsource = "http://127.0.0.1:8000/pack.tgz"\ndestination = "local/a/b"\n}'
  script='cat $NOMAD_SECRETS_DIR/deep/key $NOMAD_TASK_DIR/a/b/pack/file; stat -c %u local/a/b/pack/file; umask'
  run -0 --separate-stderr finish confined "$(isolated "$script" '' "$inputs")"
  equal "$output" $'hushfetched\n0\n0022'
  run -0 --separate-stderr finish unconfined "$(shell_task main "$script" $'user = "5001"\n'"$inputs")"
  equal "$output" $'hushfetched\n0\n0077'
}

@test "secrets do not stay on the disk of an agent that keeps none in memory" {
  printf 'ports {\nhttp = 5646\nrpc = 5647\n}\n' >"$BATS_TEST_TMPDIR/ports.hcl"
  spawn_agent second -dev -data-dir "$BATS_TEST_TMPDIR/data" -config "$BATS_TEST_TMPDIR/ports.hcl"
  export ORCH_ADDR=http://127.0.0.1:5646
  eventually nodes_ready 1
  finish brief "$(shell_task main 'test -s secrets/deep/key' "$SECRET")"
  eventually not test -e "$BATS_TEST_TMPDIR/data/alloc/$(alloc_of brief)/main/secrets/deep"
  stop_agent second
}

@test "an exec task sees none of the agent's configuration or data, even through a volume or a link of its own" {
  look='cd /usr/local/etc; grep -rl hush .; env | grep -c hush; ls -A /host/data; cat /host/agent.hcl; ls -d /host/www'
  run -0 --separate-stderr finish curious $'volume "v" {\ntype = "host"\nsource = "above"\n}' \
    "$(isolated "$look" '' $'volume_mount {\nvolume = "v"\ndestination = "/host"\n}')"
  equal "$output" $'./other\n0\n/host/www'

  serve patient "$(isolated 'exec sleep 1000')"
  sed -i s/hush/hush-again/ /usr/local/etc/{one.hcl,agent.d/more.hcl}
  equal "$(inside patient grep -rl hush /usr/local/etc)" /usr/local/etc/other
  retire patient

  mkdir -p "$WWW/trap/elsewhere"
  ln -s elsewhere "$WWW/trap/usr"
  tar -C "$WWW/trap" -cf "$WWW/trap.tar" .
  run -0 --separate-stderr finish sly "$(isolated 'ls -A /elsewhere; grep -rl hush /usr/local/etc' '' \
    $'artifact {\nsource = "http://127.0.0.1:8000/trap.tar"\ndestination = "."\n}')"
  equal "$output" /usr/local/etc/other
}

@test "a program of the host's that is outside an exec task's root is said to be so" {
  cp /bin/true "$BATS_FILE_TMPDIR/tool"
  for program in "$BATS_FILE_TMPDIR/tool" tool; do
    run -127 orch run -wait -env "PATH=$BATS_FILE_TMPDIR:/bin" -- "$program"
    contains "$output" "No such file in the task's own root. If the node has it, add its folder to the client's chroot_env"
  done
  run -127 orch run -wait -- ./tool
  contains "$output" 'cannot run "./tool": No such file'
}

@test "what reaches the host needs the plugin's consent, and the refusal names the setting" {
  for capability in dac_override setuid setgid chown fowner mknod; do
    run -125 finish "$capability" "$(isolated true "cap_add = [\"$capability\"]")"
    contains "$output" "$capability; list them in the exec plugin's allow_caps"
  done
  for kind in pid ipc; do
    run -125 finish "$kind" "$(isolated true "${kind}_mode = \"host\"")"
    contains "$output" "allowed_modes { $kind = [\"host\"] }"
  done
}

@test "mock_driver is offered only by setting" {
  run -125 finish mocked "$(driver_task main mock_driver '')"
  prints 'plugin "mock_driver" { config { enabled = true } }' orch node status -self -verbose
}

# Starts processes until it cannot, 300 at most, and prints how many.
FORKER='n=0; while [ $n -lt 300 ] && sh -c "sleep 1000 &" 2>/dev/null; do n=$((n + 1)); echo $n; done'

@test "a task has a limit on processes, by default too" {
  run --separate-stderr finish forker "$(TASK_MEMORY=256 isolated "$FORKER")"
  ((${lines[-1]} > 40 && ${lines[-1]} < 50))
  serve plain "$(shell_task main 'exec sleep 1000')"
  limit=$(find /sys/fs/cgroup -path '*/orch-*/*-*-*-*-*/pids.max' -exec cat {} +)
  ((limit > 100 && limit <= $(</proc/sys/kernel/pid_max) / 8))
  retire plain
}

@test "without root or cgroups, a task that forks leaves its agent room" {
  home=$BATS_FILE_TMPDIR/home
  install -d -o 5004 "$home"
  cp "$ORCH" "$(TASK_MEMORY=256 job_file forker batch "$FORKER")" "$home"
  cd "$home"
  TMPDIR=$home run --separate-stderr as 5004 prlimit --nproc=200 ./orch run -dev forker.nomad.hcl
  ((${lines[-1]} > 50 && ${lines[-1]} < 150))
}

@test "an artifact is fetched by a process with no privileges, none of the agent's variables, and a memory limit" {
  mkdir -p "$WWW/cgi-bin"
  printf '#!/bin/sh\necho\necho start\nuntil [ -e ../go ]; do sleep 0.05; done\n' >"$WWW/cgi-bin/slow"
  chmod +x "$WWW/cgi-bin/slow"
  orch run -detach "$(group_job slow service "$(isolated true '' 'artifact { source = "git::http://127.0.0.1:8000/cgi-bin/slow" }')")"
  eventually pgrep -u 65534 git-remote-http
  for pid in "$(pgrep -n orch-artifact)" "$(pgrep -u 65534 git-remote-http)"; do
    for line in $'Uid:\t65534\t65534\t65534' $'CapPrm:\t0000000000000000' $'NoNewPrivs:\t1'; do prints "$line" cat "/proc/$pid/status"; done
    lacks unlimited grep 'data size' "/proc/$pid/limits"
  done
  not grep -q hush "/proc/$pid/environ"
  orch stop -detach slow
  eventually not pgrep 'orch-artifact|git-remote-http'
  touch "$WWW/go"
}

@test "an archive that needs more memory than the limit is refused by it" {
  needs xz
  not is_sanitized || skip "a sanitizer ends a process that is refused memory"
  echo small | xz --lzma2=dict=128MiB,mf=hc3 >"$WWW/greedy.xz"
  run -125 finish greedy "$(isolated true '' 'artifact { source = "http://127.0.0.1:8000/greedy.xz" }')"
  contains "$output" "artifact { memory_limit }"
}

@test "a template that only its owner may read is the task's, unless it names another" {
  private=$'template {\ndestination = "local/own"\ndata = "mine"\nperms = "0600"\n}'
  private+=$'\ntemplate {\ndestination = "local/other"\ndata = "x"\nuid = 7\n}'
  run -0 --separate-stderr finish owning "$(isolated 'cat local/own; stat -c " %u" local/other' '' "$private")"
  equal "$output" "mine 7"
  run -0 --separate-stderr finish owning-raw "$(shell_task main 'cat local/own' $'user = "5001"\n'"$private")"
  equal "$output" mine
}

@test "a process of the host with an exec task's user does not reach its files through /proc" {
  serve watched "$(isolated 'exec sleep 1001' '' "$SECRET")"
  eventually pgrep -fx 'sleep 1001'
  key=/proc/$(pgrep -fx 'sleep 1001')/root/secrets/deep/key
  equal "$(<"$key")" hush
  prints "Permission denied" as 65534 cat "$key"
  retire watched
}

@test "an agent says that a task of the last release is not confined as a new one is, until it restarts" {
  serve elder "$(isolated 'exec sleep 1000')"
  serve younger "$(isolated 'exec sleep 1000')"
  elder=$(alloc_of elder)
  stop_agent main KILL
  echo '{"driver": "exec", "cores": "", "notes": null}' >"$(grep -l "$elder" "$DATA"/client/*/runs/*/record)"
  start_secretive_agent
  eventually prints "\`orch alloc restart ${elder:0:8}\` confines it" events_of elder
  lacks "older orch" events_of younger
  equal "$(grep -c "older orch" "$(agent_log main)")" 1
  retire elder
  retire younger
}
