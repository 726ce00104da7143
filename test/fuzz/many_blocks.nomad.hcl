variable "ports" {
  type    = list(string)
  default = ["http", "admin"]
  validation {
    condition     = length(var.ports) > 0
    error_message = "Name a port."
  }
}

locals {
  tags = [for port in var.ports : "${upper(port)}-%{if port == "http"}a%{else}b%{endif}"]
}

job "many" {
  datacenters = ["dc*"]
  priority    = 60
  meta        = { team = "blue" }
  constraint {
    attribute = "${attr.kernel.version}"
    operator  = "version"
    value     = ">= 4.1, < 9"
  }
  affinity {
    attribute = "${node.class}"
    operator  = "regexp"
    value     = "^a.*"
    weight    = -50
  }
  spread {
    attribute = "${node.datacenter}"
    target "dc1" { percent = 70 }
  }
  update {
    max_parallel     = 2
    canary           = 1
    min_healthy_time = "1m30s"
  }
  group "web" {
    count = 3
    network {
      mode = "bridge"
      dynamic "port" {
        for_each = var.ports
        labels   = [port.value]
        content { to = 8000 + port.key }
      }
      dns { servers = ["10.0.0.1"] }
    }
    volume "data" {
      type   = "host"
      source = "data"
    }
    restart { attempts = 2 }
    reschedule { delay = "10s" }
    migrate { max_parallel = 1 }
    ephemeral_disk { size = 500 }
    scaling { max = 5 }
    service {
      provider = "nomad"
      port     = "http"
      tags     = local.tags
      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "1s"
        check_restart { limit = 3 }
      }
    }
    task "main" {
      driver      = "docker"
      kill_signal = "SIGINT"
      config {
        image = "web:1"
        ports = var.ports
        mount {
          type   = "tmpfs"
          target = "/tmp"
        }
      }
      env { A = 1 }
      logs { max_files = 2 }
      identity { env = true }
      volume_mount {
        volume      = "data"
        destination = "/data"
      }
      artifact {
        source = "https://example.com/a.tgz"
        options { checksum = "md5:900150983cd24fb0d6963f7d28e17f72" }
      }
      template {
        destination = "local/a"
        perms       = "640"
        data        = <<-END
          {{ env "A" }} $${B}
        END
      }
      resources {
        cpu    = 100
        memory = 64
      }
    }
    task "before" {
      driver = "exec"
      lifecycle { hook = "prestart" }
      config { command = "true" }
    }
  }
}
