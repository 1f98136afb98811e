"""Untimed set-up: durable servers and the simulated fleet."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

from api import Connection
from figures import require
from jobs import Job
from lab import BIN, IS_PEER, Agent, Lab, until
from nodes import Node


def server_config(expect: int = 1, extra: str = "") -> str:
    # The long grace keeps a starved simulator from costing the cluster its nodes.
    return f'server {{\n  enabled = true\n  bootstrap_expect = {expect}\n  heartbeat_grace = "1h"\n{extra}}}\n'


def write(agent: Agent, name: str, timeout: float = 10) -> bool:
    """Registers a job that places nothing."""
    return bool(Connection(agent.host.ip, timeout).call(Job(name, 0).request()).body["EvalID"])


def start_server(lab: Lab, config: str = server_config()) -> Agent:
    """A lone server that has elected itself and finished one evaluation."""
    server = lab.agent(lab.host("server"), config)
    until("leader", lambda: server.process.poll() is not None or write(server, "warm-up"), 60)
    require(server.process.poll() is None, f"the server exited: {server.log()[-400:]}")
    Connection(server.host.ip).run(Job("warm-up", 0).request())
    return server


def start_three(lab: Lab) -> list[Agent]:
    hosts = [lab.host(f"server{i}") for i in range(3)]
    join = f'server_join {{\n  retry_join = {json.dumps([host.ip for host in hosts])}\n  retry_interval = "1s"\n}}\n'
    return [lab.agent(host, server_config(3, join)) for host in hosts]


def start_fleet(lab: Lab, server: Agent, nodes: list[Node], *flags: str) -> subprocess.Popen[bytes]:
    """Returns the simulator once all its nodes are ready. It ends with the sandbox at the latest."""
    file, others = lab.folder / "nodes.json", len(server.api("/v1/nodes"))
    file.write_text(json.dumps(nodes))
    peer_fleet = str(Path(__file__).with_name("peer_fleet.py"))
    command = [sys.executable, peer_fleet] if IS_PEER else [BIN, "operator", "simulate-nodes", *flags]
    with open(lab.folder / "simulator.log", "ab") as log:
        simulator = subprocess.Popen([*command, f"-server={server.host.ip}:4647", str(file)], stdout=log)

    def last_node() -> Node:
        require(simulator.poll() is None, f"the node simulator exited with {simulator.returncode}")
        return dict(server.api(f"/v1/node/{nodes[-1]['ID']}"))

    stored = until("registered fleet", last_node, 30 + len(nodes) / 25)
    require(nodes[-1]["Attributes"].items() <= stored["Attributes"].items(), "a node lost attributes")
    server.ready(others + len(nodes))
    return simulator
