# orch run -dev time-limit.nomad.hcl
# The task would take an hour. It is stopped after a second, and has then failed.
job "time-limit" {
  type = "batch"

  group "slow" {
    max_run_duration = "1s"

    task "work" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "exec sleep 3600"]
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
