#!/usr/bin/env bats

load helpers

@test "the pipeline example runs its groups in order" {
  run -0 --separate-stderr orch run -dev "$REPO/man/examples/pipeline.nomad.hcl"
  equal "$(grep -oE 'built|tested|shipped' <<<"$output" | xargs)" "built tested shipped"
}

@test "a failed stage skips the rest, and gives its exit code" {
  sed 's/echo tested/exit 7/' "$REPO/man/examples/pipeline.nomad.hcl" >"$BATS_TEST_TMPDIR/broken.nomad.hcl"
  run -7 --separate-stderr orch run -dev "$BATS_TEST_TMPDIR/broken.nomad.hcl"
  equal "$(grep -oE 'built|shipped' <<<"$output")" built
}

@test "the queue example runs every shard, two at a time" {
  local log=$BATS_TEST_TMPDIR/log
  sed "s|echo shard [^\"]*|echo 1 >>$log; sleep 0.2; echo -1 >>$log|" "$REPO/man/examples/queue.nomad.hcl" >"$log.nomad.hcl"
  orch run -dev "$log.nomad.hcl"
  equal "$(awk '{ running += $1 } running > 2 { over++ } END { print NR, over + 0 }' "$log")" "12 0"
}

@test "the time limit example is stopped, and fails with the reason" {
  run ! orch run -dev "$REPO/man/examples/time-limit.nomad.hcl"
  contains "${lines[-1]}" "Ran longer than its max_run_duration of 1s"
}
