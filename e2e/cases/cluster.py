#!/usr/bin/env python3
"""Several servers: forming, failing over, and coming and going."""

from __future__ import annotations

import json
import shutil
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from email.message import Message
from functools import partial
from typing import Any

from common import Agent, ApiError, Host, Lab, case, job, main, mentions, until

KEY = "c2l4dGVlbiBieXRlIGtleQ=="
KEEP_THE_DEAD = "autopilot {\n  cleanup_dead_servers = false\n}\n"


def server(expect: int, *join: str, more: str = "") -> str:
    return (f"server {{\n  enabled = true\n  bootstrap_expect = {expect}\n  {more}\n"
            f"  server_join {{\n    retry_join = {json.dumps(join)}\n  }}\n}}\n")


def peers(agent: Agent) -> list[dict[str, Any]]:
    return list(agent.api("/v1/operator/raft/configuration")["Servers"])


def name_of(agent: Agent) -> str:
    return f"{agent.folder.name}.global"


def settled(servers: list[Agent]) -> tuple[Agent, list[Agent]]:
    """The leader and the followers, once each says that exactly these are the voters."""
    wanted = sorted((name_of(each), True) for each in servers)
    until(f"voters {wanted}",
          lambda: all(sorted((p["Node"], p["Voter"]) for p in peers(each)) == wanted for each in servers), 60)
    name = until("leader", lambda: next((p["Node"] for p in peers(servers[0]) if p["Leader"]), None))
    return next(s for s in servers if name_of(s) == name), [s for s in servers if name_of(s) != name]


def status(agent: Agent, of: Agent) -> str | None:
    return next((m["Status"] for m in agent.api("/v1/agent/members")["Members"] if m["Name"] == name_of(of)), None)


def put(agent: Agent, value: str) -> int:
    return int(agent.api("/v1/var/x", {"Items": {"value": value}})["ModifyIndex"])


def value(agent: Agent, query: str = "") -> str:
    return str(agent.api(f"/v1/var/x{query}")["Items"]["value"])


def headers(agent: Agent, path: str) -> Message:
    with urllib.request.urlopen(agent.address + path, timeout=30) as reply:
        found: Message = reply.headers
        return found


def failure(agent: Agent, path: str, method: str = "GET") -> tuple[int, str]:
    try:
        answer = agent.api(path, method=method, timeout=60)
    except ApiError as error:
        return error.status, error.body
    raise AssertionError(f"{path} gave {answer}")


def run(agent: Agent, *args: str) -> str:
    done = agent.cli(*args)
    assert done.returncode == 0, f"{args}: {done.stdout}{done.stderr}"
    return done.stdout


def term(agent: Agent) -> int:
    return int(agent.api("/v1/agent/self")["stats"]["raft"]["term"])


def served(lab: Lab) -> tuple[list[Agent], Agent]:
    """Three servers, the last also a client, and a client that is told only of the first."""
    hosts = [lab.host(f"s{number}") for number in range(3)]
    config = server(3, *(host.ip for host in hosts)) + KEEP_THE_DEAD
    servers = [lab.agent(host, config) for host in hosts[:2]]
    until("two members", lambda: status(servers[0], servers[1]) == "alive")
    assert servers[0].api("/v1/status/leader?stale") == ""
    assert failure(servers[0], "/v1/agent/health")[0] == 500
    servers.append(lab.agent(hosts[2], config + "client {\n  enabled = true\n}\n"))
    client = lab.client(lab.host("c"), servers[0])
    client.ready(2)
    return servers, client


def reach_every_node(agents: list[Agent], allocs: list[dict[str, Any]]) -> None:
    paths = [f"/v1/client/fs/ls/{alloc['ID']}?path=t" for alloc in allocs]
    until("every node's files", lambda: all(agent.api(path) for agent in agents for path in paths))


@case
def three_servers_outlive_any_one(lab: Lab) -> None:
    servers, client = served(lab)
    client.submit(job("web", "", count=2, top="constraint {\n distinct_hosts = true\n}"))
    allocs = client.running("web", 2)
    reach_every_node([*servers, client], allocs)
    assert sorted(client.api("/v1/agent/servers")) == [f"{each.host.ip}:4647" for each in servers]
    for number, writer in enumerate([*servers, client]):
        put(writer, str(number))
        assert [value(reader) for reader in servers] == [str(number)] * 3

    # A follower's write waits out the election.
    leader, followers = settled(servers)
    leader.kill()
    put(followers[0], "killed")
    assert value(followers[1]) == until("the client's read", lambda: value(client)) == "killed"
    until("a failed member", lambda: status(followers[0], leader) == "failed")
    leader.start()
    assert until("the restarted server", lambda: value(leader)) == "killed"

    leader, followers = settled(servers)
    leader.kill(signal.SIGTERM)
    mentions(leader.log(), "handing the leadership over")
    put(followers[0], "stopped")
    leader.start()

    # One of them is the client's, and one is the leader.
    for paused in servers:
        settled(servers)
        paused.process.send_signal(signal.SIGSTOP)
        written = name_of(paused)
        until("a write", partial(put, client, written))
        paused.process.send_signal(signal.SIGCONT)
        assert until("the resumed server", partial(value, paused)) == written

    reach_every_node([*servers, client], allocs)
    assert {alloc["ID"] for alloc in client.running("web", 2)} == {alloc["ID"] for alloc in allocs}


@case
def a_leader_that_hears_nobody_steps_down(lab: Lab) -> None:
    hosts = [lab.host(f"s{number}") for number in range(3)]
    servers = [lab.agent(host, server(3, f"{hosts[0].ip}:4648") + KEEP_THE_DEAD) for host in hosts]
    leader, followers = settled(servers)
    index = put(leader, "before")
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(failure, leader, f"/v1/var/x?index={index}&wait=5m")
        rule = f"ip saddr {{ {followers[0].host.ip}, {followers[1].host.ip} }} drop"
        leader.host.run("nft", f"table ip deaf {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}")
        until("a write to the others", lambda: put(followers[0], "after"))
        assert blocked.result() == (500, "No cluster leader")
    assert value(leader, "?stale") == "before"
    stale = headers(leader, "/v1/var/x?stale")
    assert stale["X-Nomad-KnownLeader"] == "false" and int(stale["X-Nomad-LastContact"]) > 1000
    fresh = headers(followers[0], "/v1/var/x")
    assert (fresh["X-Nomad-KnownLeader"], fresh["X-Nomad-LastContact"]) == ("true", "0")

    before = term(followers[0])
    leader.host.run("nft", "delete table ip deaf")
    assert until("the old leader", lambda: value(leader)) == "after"
    assert term(followers[0]) == before, "its return caused an election"


def on_port(lab: Lab, host: Host, number: int, config: str) -> Agent:
    """One of several agents on a host."""
    ports = f"ports {{\n  http = {number}646\n  rpc = {number}647\n  serf = {number}648\n}}\n"
    agent = Agent(host, lab.folder / f"p{number}", f'name = "p{number}"\n{ports}{config}')
    agent.address = f"http://{host.ip}:{number}646"
    lab.agents.append(agent)
    return agent


@case
def servers_come_and_go(lab: Lab) -> None:
    host, secret = lab.host("all"), f'encrypt = "{KEY}"'
    common = 'leave_on_interrupt = true\nautopilot {\n  server_stabilization_time = "1h"\n}\n'
    servers = [on_port(lab, host, n, server(3, f"{host.ip}:5648", more=secret) + common) for n in (5, 6, 7)]
    leader, followers = settled(servers)

    new = on_port(lab, host, 8, server(0, more=secret) + common)
    until("the new server", lambda: status(new, new))
    mentions(run(new, "server", "join", f"{host.ip}:6648"), "Joined 1 servers successfully")
    until("a learner", lambda: [p["Voter"] for p in peers(leader) if p["Node"] == name_of(new)] == [False])
    run(followers[0], "operator", "autopilot", "set-config", "-server-stabilization-time=1ms", "-min-quorum=2")
    mentions(run(new, "operator", "autopilot", "get-config"), "MinQuorum = 2", "CleanupDeadServers = true")
    servers.append(new)
    settled(servers)
    until("health", lambda: new.api("/v1/operator/autopilot/health")["FailureTolerance"] == 1)
    run(followers[0], "operator", "raft", "transfer-leadership", f"-peer-address={host.ip}:8647")
    assert settled(servers)[0] is new

    put(new, "kept")
    wiped = servers[0]
    wiped.kill()
    shutil.rmtree(wiped.folder / "data")
    wiped.start()
    assert until("the wiped server", lambda: value(wiped)) == "kept"
    settled(servers)

    servers.pop().kill(signal.SIGINT)
    leader, followers = settled(servers)
    until("a member that has left", lambda: status(followers[0], new) == "left")

    for remove in (["server", "force-leave", "-prune", "p7.global"],
                   ["operator", "raft", "remove-peer", f"-peer-address={host.ip}:7647"]):
        servers[2].kill()
        until("trouble", lambda: "false" in run(servers[0], "operator", "autopilot", "health").splitlines()[0])
        run(servers[0], *remove)
        settled(servers[:2])
        if "-prune" in remove:
            assert status(servers[1], servers[2]) is None
            servers[2].start()
            settled(servers)
    assert failure(servers[0], "/v1/operator/raft/peer", "DELETE")[0] == 400
    mentions(failure(servers[0], "/v1/operator/raft/peer?address=a:1", "DELETE")[1], "not found in the Raft")


@case
def strangers_stay_out_and_the_dead_are_removed(lab: Lab) -> None:
    host, secret = lab.host("all"), f'encrypt = "{KEY}"'
    first = f"{host.ip}:5648"
    servers = [on_port(lab, host, n, server(3, first, more=secret)) for n in (5, 6, 7)]
    settled(servers)
    servers.pop().kill()

    strangers = {
        "the same server.encrypt key": on_port(lab, host, 8, server(3)),
        'it is in region "global"': on_port(lab, host, 9, 'region = "eu"\n' + server(3, more=secret)),
        "it belongs to another cluster": on_port(lab, host, 10, server(1, more=secret)),
    }
    for reason, stranger in strangers.items():
        until("the stranger", partial(stranger.api, "/v1/agent/self"))
        refused = stranger.cli("server", "join", first)
        assert refused.returncode == 1
        mentions(refused.stderr, reason)

    guarded = server(2, f"{host.ip}:12648") + "acl {\n  enabled = true\n}\n"
    odd = [on_port(lab, host, 11, guarded), on_port(lab, host, 12, server(5))]
    until("a warning", lambda: "bootstrap_expect is 2 here, but 5 on server p12" in odd[0].log())
    assert odd[0].api("/v1/status/peers?stale") == []
    unheard_of = odd[0].cli("var", "list", "-token=11111111-2222-3333-4444-555555555555")
    mentions(unheard_of.stderr, "No cluster leader")
    lonely = on_port(lab, host, 13, server(3, f"{host.ip}:1", more='retry_max = 1\n  retry_interval = "1s"'))
    assert lonely.process.wait(60) == 1
    mentions(lonely.log(), "retry_max is used up")

    settled(servers)
    assert len(servers[0].api("/v1/agent/members")["Members"]) == 3


if __name__ == "__main__":
    main()
