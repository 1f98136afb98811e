#!/usr/bin/env python3
"""Snapshots, a lost quorum, full disks and damaged files."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import shutil
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from common import BIN, Agent, ApiError, Lab, address, case, get, job, main, mentions, port, sh, until

SERVER = "server {\n  enabled = true\n  bootstrap_expect = 1\n}\n"
EAGER = 'autopilot {\n  server_stabilization_time = "1ms"\n}\n'


def put(agent: Agent, path: str, value: str = "v") -> int:
    return int(agent.api(f"/v1/var/{path}", {"Items": {"k": value}})["ModifyIndex"])


def paths(agent: Agent) -> set[str]:
    return {it["Path"] for it in agent.api("/v1/vars")}


def snapshot(agent: Agent, *args: object, binary: str = BIN) -> str:
    done = agent.cli("operator", "snapshot", *map(str, args), binary=binary)
    assert done.returncode == 0, done.stderr
    return done.stdout


def watch(agent: Agent, path: str, index: int) -> tuple[int, str]:
    with urllib.request.urlopen(f"{agent.address}{path}?index={index}&wait=60s") as reply:
        return int(reply.headers["X-Nomad-Index"]), json.load(reply)["Items"]["k"]


def refusal_to_start(agent: Agent) -> str:
    (agent.folder / "agent.log").unlink()
    agent.start()
    assert agent.process.wait(60) == 1
    return agent.log()


def restart(agent: Agent, nodes: int = 0) -> None:
    agent.start()
    agent.ready(nodes)


def three_servers(lab: Lab) -> list[Agent]:
    hosts = [lab.host(f"s{number}") for number in range(3)]
    join = f"server_join {{\n retry_join = {json.dumps([host.ip for host in hosts])}\n retry_interval = \"1s\"\n}}"
    servers = [lab.agent(host, f"server {{\n enabled = true\n bootstrap_expect = 3\n{join}\n}}\n") for host in hosts]
    until("three voters", lambda: voters(servers[0]) == 3, 60)
    return servers


def voters(agent: Agent) -> int:
    return sum(it["Voter"] for it in agent.api("/v1/operator/raft/configuration")["Servers"])


def small_disk(lab: Lab, name: str) -> Path:
    disk = lab.folder / name
    disk.mkdir()
    sh("mount", "-t", "tmpfs", "-o", "size=8m", "small", str(disk))
    return disk


def fill(disk: Path, spare: int = 0) -> Path:
    free = os.statvfs(disk)
    with open(disk / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, free.f_bavail * free.f_frsize - spare)
    return disk / "filler"


@case
def a_live_cluster_goes_back_to_a_snapshot(lab: Lab) -> None:
    server = lab.agent(lab.host("server"), SERVER)
    client = lab.client(lab.host("node"), server)
    server.ready(1)
    gate, runs = lab.folder / "gate", lab.folder / "runs"
    once = job("once", "", top='type = "batch"').replace(
        "exec sleep 600", f"echo run >> {runs}; until test -e {gate}; do sleep 0.1; done")
    kinds = {"stays": "service", "stopped": "service", "purged": "service", "everywhere": "system", "cut": "batch"}
    for name, kind in kinds.items():
        server.submit(job(name, port("http"), listen="$NOMAD_PORT_http", top=f'type = "{kind}"'))
    server.submit(once)
    before = {name: server.running(name, 1)[0] for name in [*kinds, "once"]}
    saved_index = put(server, "a", "saved")

    file = lab.folder / "backup.snap"
    mentions(snapshot(client, "save", file), f"State file written to {file}")
    assert file.stat().st_mode & 0o777 == 0o600
    stats = {it["Name"]: it["Count"] for it in json.loads(snapshot(client, "inspect", "-json", file))["Stats"]}
    assert (stats["Job"], stats["Allocs"], stats["Variable"]) == (6, 6, 1), stats
    with urllib.request.urlopen(f"{client.address}/v1/operator/snapshot?stale") as reply:
        assert reply.headers["Digest"] == "sha-256=" + base64.b64encode(hashlib.sha256(reply.read()).digest()).decode()

    gate.touch()
    for name in ("stopped", "everywhere", "cut", "purged?purge=true"):
        server.api(f"/v1/job/{name}", method="DELETE")
    server.submit(job("later", port("http"), listen="$NOMAD_PORT_http"))
    later = server.running("later", 1)[0]
    until("five ends", lambda: sum(it["ClientStatus"] == "complete" for it in server.api("/v1/allocations")) == 5)
    client.api(f"/v1/client/allocation/{before['purged']['ID']}/gc")
    latest = put(server, "a", "later")

    damaged = lab.folder / "damaged.snap"
    damaged.write_bytes(file.read_bytes()[:-9] + bytes(9))
    for binary in ("nomad", BIN):
        done = client.cli("operator", "snapshot", "restore", str(damaged), binary=binary)
        assert done.returncode == 1
        mentions(done.stderr, "the snapshot is damaged")

    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(watch, server, "/v1/var/a", latest)
        mentions(snapshot(client, "restore", file), "Snapshot Restored")
        index, value = watcher.result(30)
    assert index > latest and value == "saved"
    assert server.api("/v1/var/a")["ModifyIndex"] == saved_index and put(server, "b") > index

    def serving(name: str) -> list[str]:
        running = [it["ID"] for it in server.api(f"/v1/job/{name}/allocations") if it["ClientStatus"] == "running"]
        urls = ["http://{}:{}/id".format(*address(server.api(f"/v1/allocation/{it}"))) for it in running]
        return [urllib.request.urlopen(url, timeout=2).read().decode().strip() for url in urls]

    after = {name: until(f"{name} serving", partial(serving, name)) for name in kinds}
    assert {name for name in kinds if after[name] == [before[name]["ID"]]} == {"stays", "purged"}, after
    until("the batch job's end", lambda: server.api("/v1/job/once")["Status"] == "dead")
    assert runs.read_text() == "run\n"
    until("the end of what the snapshot lacks", lambda: not (client.folder / "data/alloc" / later["ID"]).exists())

    mentions(server.cli("operator", "snapshot", "save", str(file)).stderr, "already exists")
    file.unlink()
    snapshot(server, "save", file, binary="nomad")
    snapshot(server, "restore", file, binary="nomad")
    server.kill()
    assert server.cli("operator", "snapshot", "save", f"{lab.folder}/failed.snap").returncode == 1
    assert not list(lab.folder.glob("failed*"))
    mentions(snapshot(client, "inspect", file), "Variable  ")
    restart(server, 1)
    assert paths(server) == {"a", "b"}


@case
def three_servers_take_a_snapshot_and_outlive_their_quorum(lab: Lab) -> None:
    old, file = lab.agent(lab.host("old"), SERVER + EAGER), lab.folder / "backup.snap"
    servers = three_servers(lab)
    old.ready(0)
    last = max(put(old, f"large/{number}", "x" * 60_000) for number in range(50))
    snapshot(old, "save", file)
    old.kill()

    peers = servers[0].api("/v1/status/peers")
    leader = next(it for it in servers if it.api("/v1/status/leader").startswith(f"{it.host.ip}:"))
    survivor, other = (it for it in servers if it is not leader)
    snapshot(survivor, "restore", file)
    for server in servers:
        server.kill()
    for server in (survivor, other):
        server.start()
    until("the restored state", lambda: len(paths(other)) == 50, 60)
    assert other.api("/v1/var/large/7")["Items"]["k"] == "x" * 60_000
    assert other.api("/v1/status/peers") == peers
    assert put(other, "last") > last  # two of three, so both have it

    other.kill()
    snapshot(survivor, "save", "-stale", lab.folder / "stale.snap")
    survivor.kill()
    data = survivor.folder / "data/server"
    (data / "raft/peers.json").write_text("[]")
    mentions(refusal_to_start(survivor), "peers.json", "does not list this server")
    own = {"id": (data / "node-id").read_text(), "address": f"{survivor.host.ip}:4647", "non_voter": False}
    (data / "raft/peers.json").write_text(json.dumps([own]))
    restart(survivor)
    assert len(paths(survivor)) == 51 and put(survivor, "alone") > last
    assert survivor.api("/v1/status/peers") == [own["address"]] and not (data / "raft/peers.json").exists()

    for server in (leader, other):
        shutil.rmtree(server.folder / "data")
        server.start()
    until("three voters again", lambda: voters(survivor) == 3, 60)
    for name in ("behind-the-first-step", "behind-the-second-step"):  # a change of the voters takes two entries
        put(other, name)
    survivor.kill()
    until("the state without the survivor", lambda: len(paths(other)) == 54, 60)


@case
def a_server_on_a_full_or_damaged_disk_loses_nothing_in_silence(lab: Lab) -> None:
    disk = small_disk(lab, "disk")
    server, data = lab.agent(lab.host("server"), f'data_dir = "{disk}"\n{SERVER}'), disk / "server"
    server.ready(0)
    filler, acknowledged = fill(disk, 300_000), set()
    with suppress(ApiError, OSError):
        for number in range(100):
            put(server, f"v{number}", "x" * 30_000)
            acknowledged.add(f"v{number}")
    assert 0 < len(acknowledged) < 100 and server.process.wait(60) == 1
    mentions(server.log(), "log.00000001", "No space left on device")
    filler.unlink()
    restart(server)
    assert acknowledged <= paths(server)

    put(server, "before-snapshot")
    filler = fill(disk, 50_000)
    server.kill(signal.SIGTERM)
    mentions(server.log(), "without a last snapshot")
    filler.unlink()
    restart(server)
    second = server.cli("agent", "-server", f"-data-dir={disk}", "-bind=127.0.0.1")
    mentions(second.stdout + second.stderr, "another agent is using")
    server.kill(signal.SIGTERM)

    with open(server.folder / "agent.hcl", "a") as config:
        config.write("server {\n  raft_trailing_logs = 1\n}\n")
    restart(server)
    put(server, "in-snapshot")
    server.kill(signal.SIGTERM)
    restart(server)
    for name in ("middle", *(f"padding{number}" for number in range(5)), "final"):
        server.api("/v1/namespace", {"Name": name, "Meta": {"mark": f"mark-of-{name}", "padding": "x" * 9000}})
    expected = paths(server)
    server.kill()

    log, state = (data / "log.00000001").read_bytes(), (data / "snapshot").read_bytes()
    for name, harmed, words in [
        ("log.00000001", log.replace(b"mark-of-final", b"mark-of-fin@l"), "are lost"),
        ("log.00000001", log.replace(b"mark-of-middle", b"mark-of-m1ddle"), "damaged"),
        ("log.00000001", log[:len(log.rstrip(b"\0")) // 2], "damaged"),
        ("log.00000001", None, "missing"),
        ("snapshot", state[:-1], "damaged"),
        ("snapshot", None, "missing"),
    ]:
        (data / name).unlink()
        if harmed:
            (data / name).write_bytes(harmed)
        mentions(refusal_to_start(server), str(data / name), words)
        (data / "log.00000001").write_bytes(log)
        (data / "snapshot").write_bytes(state)

    (data / "log.00000001").write_bytes(log + b"half of a write that was never acknowledged")
    restart(server)
    assert paths(server) == expected and server.api("/v1/namespace/final")


@case
def a_node_on_a_full_disk_keeps_its_tasks_and_catches_up(lab: Lab) -> None:
    disk = small_disk(lab, "disk")
    server = lab.agent(lab.host("server"), SERVER)
    client = lab.client(lab.host("node"), server, client=f'state_dir = "{disk}"')
    server.ready(1)
    server.submit(job("old", port("http"), listen="$NOMAD_PORT_http"))
    old = server.running("old", 1)[0]
    second = client.cli("agent", "-client", f"-data-dir={lab.folder}/other", f"-state-dir={disk}", "-bind=127.0.0.1")
    mentions(second.stdout + second.stderr, "another agent is using")

    filler = fill(disk)
    retry = 'restart {\n attempts = 100\n delay = "1s"\n interval = "1h"\n}\nreschedule {\n delay = "5s"\n}'
    server.submit(job("new", port("http"), listen="$NOMAD_PORT_http", group=retry))
    until("the cause", lambda: "No space left on device" in client.log() + str(server.api("/v1/job/new/allocations")))
    assert get(*address(old)) == old["ID"]
    filler.unlink()
    new = server.running("new", 1, 60)[0]

    client.kill()
    client.start()
    until("the node's return", lambda: client.api(f"/v1/client/allocation/{new['ID']}/stats"))
    for alloc in (old, new):
        assert get(*address(alloc)) == alloc["ID"]
    assert server.running("old", 1)[0]["TaskStates"]["t"]["Restarts"] == 0

    client.kill()
    records = disk / "allocs.redb"
    records.write_bytes(records.read_bytes().replace(b"busybox", b"busyb0x"))
    mentions(refusal_to_start(client), str(records), "damaged")
    records.unlink()
    client.start()
    until("a new start", lambda: server.running("old", 1)[0]["TaskStates"] != old["TaskStates"])
    assert get(*address(old)) == old["ID"]


if __name__ == "__main__":
    main()
