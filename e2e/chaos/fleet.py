"""Three servers and three clients, each on a host of its own."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from lab import Agent, ApiError, Lab, until

# Few, so that a port is soon granted again.
DYNAMIC_PORTS = "min_dynamic_port = 20000\nmax_dynamic_port = 20011"


class Fleet:
    def __init__(self, lab: Lab) -> None:
        hosts = [lab.host(f"server{number}") for number in range(3)]
        # Short leases get cut-off nodes counted as lost, and frequent snapshots get sent to laggards.
        server = f"""server {{
          enabled                 = true
          bootstrap_expect        = 3
          min_heartbeat_ttl       = "1s"
          heartbeat_grace         = "2s"
          failover_heartbeat_ttl  = "5s"
          raft_snapshot_threshold = 64
          raft_snapshot_interval  = "1s"
          raft_trailing_logs      = 16
          server_join {{
            retry_join     = {json.dumps([host.ip for host in hosts])}
            retry_interval = "1s"
          }}
        }}"""
        self.folder = lab.folder
        self.servers = [lab.agent(host, server) for host in hosts]
        # Each client is told of one server, and must learn the others.
        self.clients = [lab.client(lab.host(f"client{n}"), self.servers[n], DYNAMIC_PORTS) for n in range(3)]
        self.agents = self.servers + self.clients
        self.wait_until_whole()

    def wait_until_whole(self) -> None:
        def voters() -> bool:
            for agent in self.agents:
                assert agent.process.poll() is None, f"{agent.host.name} exited: {agent.log()[-400:]}"
            members = self.servers[0].api("/v1/operator/raft/configuration", timeout=2)["Servers"]
            return [member["Voter"] for member in members] == [True] * 3

        until("three voters", voters, 90)
        self.servers[0].ready(3)

    def leader(self) -> Agent:
        """The one that a majority names."""

        def named() -> Agent | None:
            names = Counter(ask(server, "/v1/status/leader?stale") for server in self.servers)
            return next((server for server in self.servers if names[f"{server.host.ip}:4647"] >= 2), None)

        leader = until("leader", named, 60)
        assert leader
        return leader


def ask(agent: Agent, path: str) -> Any:
    """None if the agent cannot answer now."""
    try:
        return agent.api(path, timeout=2)
    except (OSError, ApiError):
        return None
