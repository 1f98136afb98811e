#!/usr/bin/env python3
"""Problems that operators have reported in public, as black-box checks: `reports.py [CASE...]`.

Needs root. AGENT_BIN names the binary under test. Each case says what Nomad 1.11.3 does.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import time
import urllib.request
from typing import Any

from common import Agent, Host, Lab, case, main, port, sh, until

BUSYBOX = shutil.which("busybox") or "busybox"


def cluster(lab: Lab, host: Host, client: str = "") -> tuple[Agent, Agent]:
    """A server, then a client on `host`: in this order the node registers at its first try."""
    server = lab.agent(lab.host("ctl"), "server {\n  enabled = true\n  bootstrap_expect = 1\n}\n")
    until("leader", lambda: server.api("/v1/status/leader"), 20)
    node = lab.client(host, server, client)
    server.ready(1, 20)
    return server, node


def job(name: str, network: str, argv: list[str], count: int = 1, group: str = "", task: str = "") -> str:
    return f"""job "{name}" {{
  group "main" {{
    count = {count}
    network {{
      {network}
    }}
    {group}
    task "main" {{
      driver = "raw_exec"
      config {{
        command = {json.dumps(argv[0])}
        args    = {json.dumps(argv[1:])}
      }}
      resources {{
        cpu    = 20
        memory = 32
      }}
      {task}
    }}
  }}
}}
"""


def web(*listen: str, before: str = "") -> list[str]:
    """A task that answers GET /id with its allocation's ID on each address."""
    servers = "".join(f"{BUSYBOX} httpd -f -h local -p {address} & " for address in listen)
    return [BUSYBOX, "sh", "-c", f"{before}echo $NOMAD_ALLOC_ID > local/id; {servers}wait"]


def addresses(alloc: dict[str, Any]) -> list[str]:
    return [f"{p['HostIP']}:{p['Value']}" for p in alloc["AllocatedResources"]["Shared"]["Ports"]]


def who(address: str) -> str:
    """The ID of the allocation that answers at an address, asked from outside its node."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/id", timeout=1) as reply:
        return reply.read().decode().strip()


def serving(server: Agent, name: str, count: int = 1, seconds: float = 10) -> list[dict[str, Any]]:
    """Waits until `count` allocations run and each answers at every address it was given."""

    def probe() -> list[dict[str, Any]] | None:
        stubs = [a for a in server.api(f"/v1/job/{name}/allocations")
                 if (a["ClientStatus"], a["DesiredStatus"]) == ("running", "run")]
        allocs = [server.api(f"/v1/allocation/{a['ID']}") for a in stubs]
        if len(allocs) == count and all(who(at) == a["ID"] for a in allocs for at in addresses(a)):
            return allocs
        return None

    return until(f"answer from {count} allocation(s) of {name} at their addresses", probe, seconds, 0.2) or []


def events(alloc: dict[str, Any]) -> list[str]:
    return [e["DisplayMessage"] for state in (alloc.get("TaskStates") or {}).values() for e in state["Events"]]


@case
def dynamic_ports_avoid_other_programs(lab: Lab) -> None:
    """A dynamic port is one the task can bind, whatever else runs on the host.

    Nomad 1.11.3 fails: it hands out ports that are in use.
    """
    host = lab.host("n1")
    free = {26107, 26119, 26131}
    taken = sorted(set(range(26100, 26140)) - free)
    hold = (f"import socket, time\nheld = [socket.create_server(('', p)) for p in {taken}]\n"
            "print(flush=True)\ntime.sleep(600)")
    holder = subprocess.Popen(host.argv(sys.executable, "-c", hold), stdout=subprocess.PIPE)
    assert holder.stdout and holder.stdout.readline(), "the lab could not occupy the ports"
    server, _ = cluster(lab, host, "min_dynamic_port = 26100\nmax_dynamic_port = 26139")

    labels = ["api", "admin", "stats"]
    server.submit(job("ledger", "".join(map(port, labels)), web(*(f"$NOMAD_PORT_{x}" for x in labels))))
    try:
        serving(server, "ledger", seconds=15)
    except AssertionError as error:
        given = [addresses(server.api(f"/v1/allocation/{a['ID']}")) for a in server.api("/v1/job/ledger/allocations")]
        raise AssertionError(f"only {sorted(free)} were free, the job was given {given}") from error


@case
def bridge_allocation_outlives_an_agent_crash(lab: Lab) -> None:
    """Killing the agent and starting it again does not disturb a task on the bridge.

    Nomad 1.11.3 fails when the allocation is under a minute old (a
    clean stop is fine): it ends the task with "network already configured but not found in state".
    """
    server, node = cluster(lab, lab.host("n1"))
    server.submit(job("catalog", 'mode = "bridge"\n' + port("http", to=8080), web("8080")))
    [alloc] = serving(server, "catalog")
    [address] = addresses(alloc)
    time.sleep(2)

    node.kill()
    assert who(address) == alloc["ID"], "the task stopped answering when its agent died"
    node.start()
    until("restarted agent", lambda: node.api("/v1/agent/self"), 15)
    time.sleep(6)

    now = server.api(f"/v1/allocation/{alloc['ID']}")
    assert now["ClientStatus"] == "running", f"the allocation is {now['ClientStatus']}: {events(now)[3:5]}"
    assert now["TaskStates"]["main"]["Restarts"] == 0, f"the task was restarted: {events(now)}"
    assert who(address) == alloc["ID"], "another allocation answers at its address"


@case
def host_network_that_appears_after_the_agent(lab: Lab) -> None:
    """A job that waits for a host network runs once the interface is there (a VPN, a late lease).

    Nomad 1.11.3 fails: it looks at interfaces only at start and on
    SIGHUP, and even then the waiting job is not tried again.
    """
    host = lab.host("n1")
    sh("ip", "route", "add", "10.61.0.0/24", "via", host.ip)
    server, _ = cluster(lab, host, 'host_network "tunnel" {\n  interface = "tun-a"\n}')
    evaluation = server.submit(job("relay", port("http", host_network="tunnel"), web("$NOMAD_ADDR_http")))
    assert evaluation.get("FailedTGAllocs"), "the job was placed on a network that does not exist yet"

    host.add_interface("tun-a", "10.61.0.4/24")
    [alloc] = serving(server, "relay", seconds=20)
    assert addresses(alloc)[0].startswith("10.61.0.4:"), f"placed on {addresses(alloc)}"


@case
def mapped_port_returns_after_a_firewall_reload(lab: Lab) -> None:
    """Reloading the host's firewall empties the rule set; mapped ports come back by themselves.

    Nomad 1.11.3 fails: the allocation stays
    "running" and its port stays closed.
    """
    host = lab.host("n1")
    server, _ = cluster(lab, host)
    server.submit(job("wiki", 'mode = "bridge"\n' + port("http", static=8471, to=8080), web("8080")))
    [before] = serving(server, "wiki")

    host.run("nft", "flush", "ruleset")
    [after] = serving(server, "wiki", seconds=20)
    assert after["ID"] == before["ID"], "the allocation was replaced to repair its rules"


@case
def static_port_once_on_each_address(lab: Lab) -> None:
    """A host network with three addresses holds three copies of a fixed-port service, not four.

    Nomad 1.11.3 passes.
    """
    host = lab.host("n1")
    ips = ["10.62.0.21", "10.62.0.22", "10.62.0.23"]
    host.add_interface("store0", *(f"{ip}/24" for ip in ips))
    sh("ip", "route", "add", "10.62.0.0/24", "via", host.ip)
    server, _ = cluster(lab, host, 'host_network "storage" {\n  cidr = "10.62.0.0/24"\n}')

    network = port("data", static=7411, host_network="storage")
    evaluation = server.submit(job("shards", network, web("$NOMAD_ADDR_data"), count=4))
    assert evaluation.get("FailedTGAllocs"), "four copies were placed on three addresses"
    given = sorted(at for alloc in serving(server, "shards", 3) for at in addresses(alloc))
    assert given == [f"{ip}:7411" for ip in ips], f"the copies are at {given}"


@case
def static_port_waits_for_its_last_holder(lab: Lab) -> None:
    """A port is not free until the task that is shutting down has really gone.

    Nomad 1.11.3 passes.
    """
    server, _ = cluster(lab, lab.host("n1"))
    network = port("http", static=8472)
    deaf = web("8472", before="trap '' INT TERM; ")  # holds the port for the whole kill_timeout
    server.submit(job("outgoing", network, deaf, task='kill_timeout = "5s"'))
    [old] = serving(server, "outgoing")

    server.api("/v1/job/outgoing", method="DELETE")
    server.submit(job("incoming", network, web("8472")))
    time.sleep(2)
    assert who(addresses(old)[0]) == old["ID"], "the old task was not given its kill_timeout"
    [new] = serving(server, "incoming", seconds=15)
    assert new["TaskStates"]["main"]["Restarts"] == 0, f"it first ran into the old task: {events(new)}"
    assert len(server.api("/v1/job/incoming/allocations")) == 1, "it took more than one allocation"


if __name__ == "__main__":
    main()
