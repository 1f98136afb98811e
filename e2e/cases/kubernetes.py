#!/usr/bin/env python3
"""EndpointSlices in a real kube-apiserver."""

from __future__ import annotations

import base64
import json
from pathlib import Path
from typing import Any

from checks import ALL_AT_ONCE, HTTP, check, local, service
from common import Agent, Host, Lab, address, becomes, case, job, main, mentions, port, sh, until

import components  # isort: skip (common puts the lab on the path)

MANAGER = "endpointslice.kubernetes.io/managed-by"
RULES = [
    {"apiGroups": [""], "resources": ["services"], "verbs": ["list", "watch"]},
    {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"],
     "verbs": ["list", "watch", "create", "patch", "delete"]},
]


class Kube:
    def __init__(self, lab: Lab) -> None:
        self.host = lab.host("control")
        self.config = components.kubernetes(lab, self.host)

    def __call__(self, *args: str, stdin: Any = None) -> str:
        done = components.kubectl(self.config, *args, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create(self, version: str, kind: str, metadata: dict[str, Any], **rest: Any) -> None:
        self("create", "-f", "-", stdin={"apiVersion": version, "kind": kind, "metadata": metadata, **rest})

    def service(self, name: str, target: str, *ports: dict[str, Any]) -> None:
        self.create("v1", "Service", {"name": name, "annotations": {"berth.dev/service": target}},
                    spec={"ports": list(ports)})

    def slices(self, name: str) -> list[dict[str, Any]]:
        path = f"/apis/discovery.k8s.io/v1/endpointslices?labelSelector=kubernetes.io/service-name%3D{name}"
        return list(json.loads(self("get", "--raw", path))["items"])

    def has(self, name: str, want: list[tuple[str, str, int, bool]]) -> None:
        """Each is a port's name, an address, a port, and whether it is ready."""
        becomes(f"endpoints of {name}", lambda: sorted(
            (p["name"], e["addresses"][0], p["port"], e["conditions"].get("ready", True))
            for s in self.slices(name) for p in s["ports"] for e in s["endpoints"] or []), sorted(want), 40)

    def certificate_user(self) -> Path:
        """A kubeconfig with no more rights than the documentation asks for."""
        folder, rbac = self.config.parent, "rbac.authorization.k8s.io/v1"
        self.create(rbac, "ClusterRole", {"name": "berth"}, rules=RULES)
        self("create", "clusterrolebinding", "berth", "--clusterrole=berth", "--user=berth")
        sh("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
           "-subj", "/CN=berth", "-keyout", f"{folder}/berth.key", "-out", f"{folder}/berth.pem",
           "-CA", f"{folder}/ca.pem", "-CAkey", f"{folder}/ca-key.pem", "-addext", "basicConstraints=critical,CA:FALSE")
        user = {"client-certificate": "berth.pem",
                "client-key-data": base64.b64encode((folder / "berth.key").read_bytes()).decode()}
        cluster = {"server": f"https://{self.host.ip}:6443", "certificate-authority": "ca.pem"}
        (folder / "berth.json").write_text(json.dumps({
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}]}))
        return folder / "berth.json"

    def refuse(self, host: Host | None) -> None:
        """Resets the connections of one host, or of none."""
        rule = f"ip saddr {host.ip} tcp dport 6443 reject with tcp reset;" if host else ""
        self.host.run("nft", "add table ip outage; flush table ip outage; "
                             f"table ip outage {{ chain input {{ type filter hook input priority 0; {rule} }}; }}")


def agent_for(lab: Lab, name: str, kubeconfig: Path) -> Agent:
    return lab.single(lab.host(name), extra=f'kubernetes {{\n kubeconfig = "{kubeconfig}"\n}}')


def web(count: int) -> str:
    return job("web", port("http") + port("admin"), count=count, listen="${NOMAD_PORT_http}", top=ALL_AT_ONCE,
               group=service("web", check(HTTP)) + service("six", 'address = "fd00::7"'))


def at(allocs: list[dict[str, Any]], label: str = "http", name: str = "",
       ready: bool = True) -> list[tuple[str, str, int, bool]]:
    return [(name, *address(alloc, label), ready) for alloc in allocs]


@case
def slices_follow_the_catalog(lab: Lab) -> None:
    kube = Kube(lab)
    kube.service("web", "web", {"port": 80})
    agent = agent_for(lab, "n1", kube.certificate_user())
    agent.submit(web(2))
    allocs = agent.running("web", 2)
    kube.service("two", "web", {"name": "www", "port": 80}, {"name": "admin", "port": 81})
    kube.service("six", "six", {"port": 80})
    kube.has("web", at(allocs))
    kube.has("two", at(allocs, "http", "www") + at(allocs, "admin", "admin"))
    kube.has("six", [("", "fd00::7", address(alloc)[1], True) for alloc in allocs])

    # Only the sick instance's slice is written.
    before = kube.slices("web")
    (local(agent, allocs[0]) / "id").unlink()
    kube.has("web", (want := at(allocs[:1], ready=False) + at(allocs[1:])))
    assert sum(piece in before for piece in kube.slices("web")) == 1

    # What others do to Berth's slices is undone, and their own are left alone.
    first, second = (piece["metadata"]["name"] for piece in before)
    kube("delete", "endpointslice", first)
    kube("patch", "endpointslice", second, "--type=merge", '-p={"endpoints": [{"addresses": ["10.9.9.9"]}]}')
    for name, manager in (("theirs", "someone"), ("stale", before[0]["metadata"]["labels"][MANAGER])):
        kube.create("discovery.k8s.io/v1", "EndpointSlice",
                    {"name": name, "labels": {"kubernetes.io/service-name": "web", MANAGER: manager}},
                    addressType="IPv4", ports=[{"port": 7}], endpoints=[{"addresses": ["10.7.7.7"]}])
    theirs = [("", "10.7.7.7", 7, True)]
    kube.has("web", want + theirs)

    # A second cluster adds its instances, and neither touches the other's.
    before = kube.slices("web")
    other = agent_for(lab, "n2", kube.config)
    other.submit(web(1))
    theirs += at(other.running("web", 1))
    kube.has("web", want + theirs)
    assert all(piece in kube.slices("web") for piece in before)

    kube("delete", "service", "six")
    kube("annotate", "service", "two", "berth.dev/service-")
    kube.has("six", [])
    kube.has("two", [])

    def status() -> dict[str, str]:
        return dict(agent.api("/v1/agent/self")["stats"].get("kubernetes", {}))

    def is_up() -> list[float]:
        return [gauge["Value"] for gauge in agent.api("/v1/metrics")["Gauges"]
                if gauge["Name"] == "nomad.integration.up" and "kubernetes" in gauge["Labels"].values()]

    assert (status()["failures"], is_up()) == ("0", [1]), status()
    kube.refuse(agent.host)
    agent.api("/v1/job/web/scale", {"Count": 3, "Target": {"Group": "g"}})
    until("an outage in the status", lambda: status()["healthy"] == "false")
    assert is_up() == [0]
    added = [alloc for alloc in agent.running("web", 3) if alloc["ID"] not in {old["ID"] for old in allocs}]
    assert len(added) == 1

    # An agent that starts during the outage takes up its slices when that ends.
    agent.kill()
    agent.start()
    agent.ready(1)
    until("an outage in the status", lambda: "refused" in status().get("error", ""))
    kube.refuse(None)
    kube.has("web", want + theirs + at(added))
    until("the end of the outage", lambda: is_up() == [1])
    assert all(piece in kube.slices("web") for piece in before)


@case
def the_next_leader_carries_on(lab: Lab) -> None:
    kube = Kube(lab)
    kube.service("web", "web", {"port": 80})
    hosts = [lab.host(f"s{number}") for number in range(3)]
    addresses = json.dumps([host.ip for host in hosts])
    config = (f"server {{\n enabled = true\n bootstrap_expect = 3\n server_join {{\n retry_join = {addresses}\n}}\n}}\n"
              f'kubernetes {{\n kubeconfig = "{kube.config}"\n}}')
    servers = [lab.agent(host, config) for host in hosts]
    node = lab.agent(lab.host("n1"), f"client {{\n enabled = true\n servers = {addresses}\n}}")
    servers[0].ready(1)
    node.submit(web(1))
    kube.has("web", at(node.running("web", 1)))
    [first] = kube.slices("web")
    [leader] = [server for server in servers if "kubernetes" in server.api("/v1/agent/self")["stats"]]
    assert node.api("/v1/status/leader").startswith(f"{leader.host.ip}:")
    leader.kill()
    until("a write", lambda: node.api("/v1/job/web/scale", {"Count": 2, "Target": {"Group": "g"}}))
    kube.has("web", at(node.running("web", 2)))
    assert first in kube.slices("web")


@case
def a_kubeconfig_that_cannot_work_stops_the_agent(lab: Lab) -> None:
    (path := lab.folder / "kubeconfig").write_text(
        "current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"
        "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\n"
        "users: [{name: u, user: {exec: {command: aws}}}]\n")
    agent = lab.agent(lab.host("s1"), f'server {{\n enabled = true\n}}\nkubernetes {{\n kubeconfig = "{path}"\n}}')
    assert agent.process.wait(30) == 1
    mentions(agent.log(), str(path), "does not support `exec`")


if __name__ == "__main__":
    main()
