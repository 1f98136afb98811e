# Try it with `berth up FILE`, or submit it to a cluster with `berth job run FILE`.
job "example" {
  # "service" runs until it is stopped, "batch" until it ends, and "system" on every node.
  type = "service"

  # The tasks of a group run together on one node.
  group "web" {
    count = 1

    network {
      # Berth picks a free port. `static = 8080` asks for one, and `host_network` chooses the address.
      port "http" {}
    }

    # A change replaces one allocation at a time, and is undone if the new ones are not healthy.
    update {
      max_parallel     = 1
      min_healthy_time = "2s"
      auto_revert      = true
    }

    # `berth service info example` lists the addresses.
    service {
      name     = "example"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "2s"
        timeout  = "1s"
      }
    }

    task "server" {
      # Runs a program of the host, with no isolation. It is on with -dev and in the Debian package; other agents
      # need `plugin "raw_exec" { config { enabled = true } }`.
      driver = "raw_exec"

      # The berth binary holds a tiny web server, so this needs nothing else installed.
      config {
        command = "${attr.berth.path}"
        args    = ["demo", "serve", "-text", "Hello from Berth", "${NOMAD_ADDR_http}"]
      }

      # In MHz and MiB.
      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
