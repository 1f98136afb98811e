# One server and one client, which only this machine can reach. Every .hcl and .json file in this folder is read.
# `berth doctor` checks a change, and /usr/share/doc/berth/docs/agent.md lists the keys.
#
# For a cluster, edit this file before the first start: a server that has once run alone joins no other.

data_dir = "/var/lib/berth"

# Whoever reaches the agent can run jobs. Turn on ACLs and TLS before you open it to a network.
bind_addr = "127.0.0.1"

server {
  enabled          = true
  bootstrap_expect = 1
}

client {
  enabled = true

  # Jobs get their ports on loopback. Without this line, they get them on the interface with the default route.
  network_interface = "lo"

  cni_path = "/opt/cni/bin:/usr/lib/cni"
}

# Without ACLs, every user of this machine can run jobs. These two blocks keep their tasks from becoming root or
# another user of the host.
plugin "raw_exec" {
  config {
    enabled          = true
    default_user     = "nobody"
    denied_host_uids = "0-65533,65535-4294967294"
  }
}

plugin "exec" {
  config {
    allow_caps = ["net_bind_service"]
  }
}
