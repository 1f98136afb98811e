# A client with a public address: berth agent -config examples/agent/client.hcl -servers SERVER

data_dir  = "/var/lib/berth"
bind_addr = "{{ GetPrivateIP }}"

# The command line looks for the API on loopback.
addresses {
  http = "127.0.0.1 {{ GetPrivateIP }}"
}

client {
  enabled = true

  # Never given to a job, on any address.
  reserved {
    reserved_ports = "22"
  }

  # For ports that say host_network = "public". Dynamic ones come from dynamic_ports.
  host_network "public" {
    interface     = "eth1"
    dynamic_ports = "30000-30099"
  }
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}
