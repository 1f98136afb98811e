# A server: berth agent -config examples/agent/server.hcl

data_dir  = "/var/lib/berth"
bind_addr = "{{ GetPrivateIP }}"

# The command line looks for the API on loopback.
addresses {
  http = "127.0.0.1 {{ GetPrivateIP }}"
}

server {
  enabled          = true
  bootstrap_expect = 1
}
