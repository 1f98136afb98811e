"""Three servers; the gap in writes after kill -9 of the leader, and placement."""

from __future__ import annotations

import itertools
import statistics
import time
from functools import partial

from cluster import start_three, write
from figures import Figure
from lab import Agent, Lab, until
from nodes import fleet
from placement import burst, services, stage


def healthy_leader(servers: list[Agent], marker: str) -> Agent:
    """The leader, once all three vote and hold a fresh write."""
    until("write", lambda: write(servers[0], marker), 60)
    for server in servers:
        until(f"{marker} on {server.host.name}", partial(server.api, f"/v1/job/{marker}?stale"))
    members = partial(servers[0].api, "/v1/operator/raft/configuration")
    until("3 voters", lambda: sum(member["Voter"] for member in members()["Servers"]) == 3)
    leader = servers[0].api("/v1/status/leader")
    return next(server for server in servers if leader == f"{server.host.ip}:4647")


def outage(servers: list[Agent], number: int) -> float:
    leader = healthy_leader(servers, f"before-{number}")
    survivors = itertools.cycle(server for server in servers if server is not leader)
    started = time.monotonic()
    leader.kill()
    until("write after the kill", lambda: write(next(survivors), f"after-{number}", timeout=1), 60, every=0.005)
    seconds = time.monotonic() - started
    next(survivors).api(f"/v1/job/before-{number}")  # a lost write is a 404, which fails the run
    leader.start()
    return seconds


def failover(lab: Lab, quick: bool) -> list[Figure]:
    servers = start_three(lab)
    gaps = [outage(servers, number) for number in range(2 if quick else 7)]
    return [Figure("median gap s", statistics.median(gaps), "lower"), Figure("worst gap s", max(gaps), "lower")]


def place_on_three(lab: Lab, quick: bool) -> list[Figure]:
    """`place` with three servers on the same cores. No election may come of the load."""
    leader = healthy_leader(start_three(lab), "warm-up")

    def term() -> int:
        return int(leader.api("/v1/agent/self")["stats"]["raft"]["term"])

    before = term()
    run = burst(stage(lab, fleet(1000), leader), services(20 if quick else 250), cap=30, partial=True)
    return [*run.figures, Figure("elections", term() - before, "lower")]
