# Run it, then `orch job dispatch -detach -meta clip=NAME encode` for each clip. They take turns.
job "encode" {
  type = "batch"

  parameterized {
    meta_required  = ["clip"]
    max_concurrent = 1
  }

  group "encode" {
    task "work" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo encoded $NOMAD_META_clip"]
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
