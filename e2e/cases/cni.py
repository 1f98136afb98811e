#!/usr/bin/env python3
"""The CNI runtime, with the reference plugins and with scripts that misbehave."""

import json
import socket
from functools import partial
from pathlib import Path
from typing import Any

from common import (CNI_PATH, LAN, Agent, Lab, address, case, events, get, job, main, mentions, port, refusal, stop,
                    until, why)

ON_NET = 'mode = "cni/net"\n'

# A link in a chain. It notes each call, and hands on the result that it was given.
SCRIPT = """#!/bin/sh
[ "$CNI_COMMAND" ] || {{ echo "CNI {name} plugin v1.2.3" >&2; exit; }}
input=$(cat)
echo "$CNI_COMMAND {name}" >> {folder}/calls
case $CNI_COMMAND in
  VERSION) echo '{{"supportedVersions": {versions}}}' ;;
  ADD) printf %s "$input" > {folder}/{name}.input; printf %s "$CNI_ARGS" > {folder}/{name}.args; {add} ;;
  CHECK) {check} ;;
esac
"""


class Node:
    """Folders of plugins, networks and leases, and an agent that uses them."""

    def __init__(self, lab: Lab) -> None:
        self.lab, self.host, self.folder = lab, lab.host("n1"), lab.folder / "cni"
        for name in ("bin", "net.d"):
            (self.folder / name).mkdir(parents=True)

    def start(self, client: str = "") -> Agent:
        paths = f'cni_path = "{self.folder}/bin:{CNI_PATH}"\ncni_config_dir = "{self.folder}/net.d"\n'
        return self.lab.single(self.host, paths + client)

    def install(self, path: str, text: str) -> None:
        (self.folder / "draft").write_text(text)
        (self.folder / "draft").chmod(0o755)
        (self.folder / "draft").rename(self.folder / path)

    def script(self, name: str, add: str = ":", check: str = ":", versions: str = '["1.0.0"]') -> dict[str, Any]:
        self.install(f"bin/{name}", SCRIPT.format(name=name, folder=self.folder, add=add, check=check,
                                                  versions=versions))
        return {"type": name}

    def network(self, *plugins: dict[str, Any], **head: Any) -> None:
        self.install("net.d/10-net.conflist",
                     json.dumps({"cniVersion": "1.0.0", "name": "net", "plugins": plugins, **head}))

    def macvlan(self, last: int = 120) -> dict[str, Any]:
        ranges = [[{"subnet": f"{LAN}.0/24", "rangeStart": f"{LAN}.100", "rangeEnd": f"{LAN}.{last}"}],
                  [{"subnet": "fd00:1::/64"}]]
        ipam = {"type": "host-local", "ranges": ranges, "dataDir": f"{self.folder}/leases"}
        return {"type": "macvlan", "master": "eth0", "ipam": ipam}

    def leases(self) -> list[str]:
        return [file.name for file in self.folder.glob(f"leases/net/{LAN}.*")]

    def calls(self, *verbs: str) -> list[str]:
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.split()[0] in (verbs or ("ADD", "DEL"))]

    def is_clean(self) -> bool:
        return not self.leases() and [file.name for file in Path("/run/netns").iterdir()] == ["n1"]


def ended(agent: Agent, name: str, status: str) -> None:
    until(f"{status} allocations of {name}",
          lambda: {alloc["ClientStatus"] for alloc in agent.api(f"/v1/job/{name}/allocations")} == {status})


def never_restarted(agent: Agent, name: str, allocs: list[dict[str, Any]]) -> None:
    now = {alloc["ID"]: alloc["TaskStates"]["t"]["Restarts"] for alloc in agent.running(name, len(allocs))}
    assert now == {alloc["ID"]: 0 for alloc in allocs}, now


@case
def failed_add_is_told_and_undone(lab: Lab) -> None:
    node = Node(lab)
    complaint = """echo '{"code": 7, "msg": "no such VLAN", "details": "ask for 12"}'; exit 1"""
    node.network(node.macvlan(), node.script("first"), node.script("bad", add=complaint), node.script("last"))
    agent = node.start()
    agent.submit(job("web", ON_NET))
    ended(agent, "web", "failed")
    mentions(events(agent, "web"), 'CNI plugin "bad" failed (ADD): no such VLAN: ask for 12')
    assert node.calls() == ["ADD first", "ADD bad", "DEL bad", "DEL first"], node.calls()
    assert node.is_clean()


@case
def hung_plugin_is_killed(lab: Lab) -> None:
    node = Node(lab)
    node.network(node.macvlan(), node.script("slow", add=f"sleep 600 & echo $! > {node.folder}/pid; wait"))
    agent = node.start('cni_timeout = "3s"')
    agent.submit(job("web", ON_NET))
    ended(agent, "web", "failed")
    mentions(events(agent, "web"), '"slow"', "timed out after 3s")
    child = Path("/proc", (node.folder / "pid").read_text().strip())
    until("end of the plugin's child", lambda: not child.exists())
    assert node.is_clean()


@case
def plugins_get_arguments_and_ports(lab: Lab) -> None:
    node = Node(lab)
    spy = node.script("spy", versions='["0.3.1", "0.4.0"]') | {"capabilities": {"portMappings": True}}
    node.network(node.macvlan(), spy, cniVersions=["0.3.1", "0.4.0", "1.1.0"])
    agent = node.start('meta {\n sly = "a;IP=192.0.2.77"\n}')
    args = 'cni {\n args = {\n NODE = "${node.unique.name}"\n TEXT = "$(id) *"\n }\n}\n'
    agent.submit(job("web", ON_NET + args + port("rtp", static=5000, to=6000, count=2, protocol="udp")))
    alloc = agent.running("web", 1)[0]
    assert set((node.folder / "spy.args").read_text().split(";")) == {
        "IgnoreUnknown=true", "NODE=n1", "TEXT=$(id) *", "NOMAD_REGION=global", "NOMAD_NAMESPACE=default",
        "NOMAD_JOB_ID=web", "NOMAD_GROUP_NAME=g", f"NOMAD_ALLOC_ID={alloc['ID']}"}
    given = json.loads((node.folder / "spy.input").read_text())
    assert (given["cniVersion"], given["prevResult"]["ips"][0]["address"]) == ("0.4.0", f"{LAN}.100/24")
    assert given["runtimeConfig"]["portMappings"] == [
        {"hostPort": 5000 + n, "containerPort": 6000 + n, "protocol": "udp", "hostIP": node.host.ip} for n in (0, 1)]

    agent.submit(job("sly", ON_NET + 'cni {\n args = {\n WHO = "${meta.sly}"\n }\n}\n'))
    ended(agent, "sly", "failed")
    mentions(events(agent, "sly"), 'argument "WHO" cannot be passed')


@case
def agent_killed_during_add(lab: Lab) -> None:
    """The plugin outlives the agent. Its DEL must wait for it, and must not need the network's file."""
    node = Node(lab)
    held = f"until [ -e {node.folder}/go ]; do sleep 0.05; done; echo 'END gate' >> {node.folder}/calls"
    node.network(node.macvlan(), node.script("gate", add=held))
    agent = node.start()
    agent.submit(job("web", ON_NET, listen="80"))
    until("the ADD", node.calls)
    agent.kill()
    agent.start()
    agent.ready(1)
    (node.folder / "go").touch()
    alloc = agent.running("web", 1)[0]
    expected = ["ADD gate", "END gate", "DEL gate", "ADD gate", "END gate"]
    assert node.calls("ADD", "DEL", "END") == expected, node.calls("ADD", "DEL", "END")
    [lease] = node.leases()
    assert get(lease, 80) == alloc["ID"]

    agent.kill()
    (node.folder / "net.d/10-net.conflist").unlink()
    agent.start()
    agent.ready(1)
    never_restarted(agent, "web", [alloc])
    assert get(lease, 80) == alloc["ID"]
    stop(agent, "web")
    assert node.calls("ADD", "DEL", "END") == [*expected, "DEL gate"]
    assert node.is_clean()


@case
def job_waits_for_its_network(lab: Lab) -> None:
    node = Node(lab)
    node.script("bystander")
    agent = node.start()
    refusal(agent.submit(job("web", ON_NET, count=3)))

    def explains(*words: str) -> None:
        until(f"{words} in job why", lambda: all(word in why(agent, "web") for word in ("n1", *words)), 10)

    node.install("net.d/10-net.conflist", '{"name": "net",')
    explains("10-net.conflist", "line 1")
    node.network(node.macvlan(last=101), {"type": "extra"})
    explains('CNI plugin "extra"')
    node.script("extra", versions='["0.3.1"]')
    explains('"extra"', "1.0.0", "0.3.1")
    node.script("extra")
    attributes = agent.api("/v1/node/" + agent.running("web", 2)[0]["NodeID"])["Attributes"]
    assert len(agent.api("/v1/job/web/allocations")) == 2, "the range has two addresses"
    assert attributes["plugins.cni.version.extra"] == "v1.2.3" and "plugins.cni.version.macvlan" in attributes
    assert node.calls("VERSION") == ["VERSION bystander", "VERSION extra", "VERSION extra"]


@case
def own_address_is_advertised_and_checked(lab: Lab) -> None:
    node = Node(lab)
    node.network(node.macvlan())
    agent = node.start()

    def service(name: str, number: str, mode: str) -> str:
        return (f'service {{\n name = "{name}"\n provider = "nomad"\n port = "{number}"\n address_mode = "{mode}"\n'
                ' tags = ["${NOMAD_ADDR_http}"]\n'
                ' check {\n type = "http"\n path = "/id"\n interval = "1s"\n timeout = "2s"\n}\n}\n')

    agent.submit(job("web", ON_NET + port("http", to=80), listen="80", task=service("number", "80", "auto"),
                     group=service("label", "http", "auto") + service("six", "80", "alloc_ipv6")
                     + service("deaf", "81", "alloc")))
    alloc = agent.running("web", 1)[0]
    checks = f"/v1/client/allocation/{alloc['ID']}/checks"
    expected = {"number": "success", "label": "success", "six": "success", "deaf": "failure"}
    until(str(expected), lambda: {c["Service"]: c["Status"] for c in agent.api(checks).values()} == expected)
    for name, ip in (("number", f"{LAN}.100"), ("label", f"{LAN}.100"), ("six", "fd00:1::2")):
        [entry] = until(name, partial(agent.api, f"/v1/service/{name}"))
        assert (entry["Address"], entry["Port"], entry["Tags"]) == (ip, 80, [f"{LAN}.100:80"]), entry
    assert get(f"{LAN}.100", 80) == alloc["ID"]


@case
def bridge_is_repaired_after_a_firewall_reload(lab: Lab) -> None:
    node = Node(lab)
    agent = node.start('bridge_backend = "cni"')
    agent.submit(job("web", 'mode = "bridge"\n' + port("http", to=8080), count=2, listen="8080"))
    allocs = agent.running("web", 2)
    assert all(get(*address(alloc)) == alloc["ID"] for alloc in allocs)
    node.host.run("sh", "-c", "nft flush ruleset && iptables -P FORWARD DROP")
    until("two repairs", lambda: events(agent, "web").count("Repaired the network") >= 2)
    rules = node.host.run("iptables", "-t", "nat", "-S", "POSTROUTING")
    for alloc in allocs:
        assert get(*address(alloc)) == alloc["ID"]
        mentions(rules, f"-s {alloc['NetworkStatus']['Address']}/32")
    never_restarted(agent, "web", allocs)

    node.host.run("ip", "addr", "add", f"{LAN}.50/24", "dev", "eth0")
    with socket.socket() as stranger:
        stranger.settimeout(2)
        assert stranger.connect_ex((f"{LAN}.50", address(allocs[0])[1])), "mapped on an address that was not granted"
    stop(agent, "web")
    assert "/32" not in node.host.run("iptables-save")


@case
def lost_interface_comes_back_and_other_faults_are_told(lab: Lab) -> None:
    node = Node(lab)
    fussy = node.script("fussy", check="""echo '{"code": 999, "msg": "tunnel is down"}'; exit 1""")
    node.network(node.macvlan())
    node.install("net.d/other.json", json.dumps(
        {"cniVersion": "1.0.0", "name": "other", "plugins": [{"type": "loopback"}, fussy]}))
    agent = node.start()
    agent.submit(job("web", ON_NET, listen="80"))
    agent.submit(job("other", 'mode = "cni/other"'))
    [web], other = agent.running("web", 1), agent.running("other", 1)
    assert get(f"{LAN}.100", 80) == web["ID"]
    node.host.run("ip", "-n", web["ID"], "link", "del", "eth0")
    until("a repair", lambda: "Repaired the network" in events(agent, "web"))
    assert get(f"{LAN}.100", 80) == web["ID"] and node.leases() == [f"{LAN}.100"]
    until("the plugin's words", lambda: "tunnel is down" in events(agent, "other"))
    assert node.calls() == ["ADD fussy"]
    never_restarted(agent, "web", [web])
    never_restarted(agent, "other", other)


@case
def unmapped_port_warns_at_plan_and_run(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    spec = ('job "web" {\n group "g" {\n network {\n' + ON_NET + port("metrics", to=9100) + '}\n'
            'task "t" {\n driver = "docker"\n config {\n image = "web"\n}\n}\n}\n}\n')
    for command in (["validate"], ["plan"], ["run", "-detach"]):
        done = agent.cli("job", *command, "-", stdin=spec)
        mentions(done.stdout + done.stderr, "metrics", "no Docker task maps this port")
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    main()
