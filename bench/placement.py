"""Scheduler workloads: one server, a simulated fleet, allocations that stay pending."""

from __future__ import annotations

import gc
import statistics
import time
from subprocess import Popen
from typing import NamedTuple

import procs
import verify
from api import Connection, fan_out
from cluster import start_fleet, start_server, write
from figures import Figure, require
from jobs import Job
from lab import Agent, Lab, until
from nodes import MIN_PORT, Node, fleet

SUBMITTERS = 32
COUNT = 100


class Burst(NamedTuple):
    server: Agent
    placed: list[verify.Allocation]
    figures: list[Figure]


class Stage(NamedTuple):
    server: Agent
    simulator: Popen[bytes]
    nodes: list[Node]


def stage(lab: Lab, nodes: list[Node], server: Agent | None = None) -> Stage:
    server = server or start_server(lab)
    return Stage(server, start_fleet(lab, server, nodes), nodes)


def burst(on: Stage, jobs: list[Job], cap: float, partial: bool = False) -> Burst:
    """Submits all jobs at once and times them. Only with `partial` may some be unplaced at the end or the cap."""
    (server, simulator, nodes), pid = on, on.server.process.pid
    requests = [job.request() for job in jobs]
    pool = [Connection(server.host.ip) for _ in range(SUBMITTERS)]
    api, rss_before = pool[0], procs.rss(pid)

    def clocks() -> tuple[float, ...]:
        return time.monotonic(), procs.cpu_seconds(pid), time.process_time(), procs.cpu_seconds(simulator.pid)

    gc.disable()
    before = clocks()
    indexes = [api.settle(reply.body["EvalID"], before[0] + cap) for reply in fan_out(pool, requests)]
    horizon = api.get("/v1/evaluations?per_page=1").raft_index if None in indexes else max(filter(None, indexes))
    seconds, server_cpu, driver_cpu, fleet_cpu = (now - then for now, then in zip(clocks(), before, strict=True))
    peak = procs.peak_rss(pid)

    require(simulator.poll() is None, "the node simulator exited")
    allocations = api.allocations()
    simulator.kill()
    verify.placements(allocations, jobs, nodes)
    placed = [a for a in allocations if a["CreateIndex"] <= horizon]  # what existed when the clock stopped
    wanted = sum(job.count for job in jobs)
    require(placed if partial else len(placed) == wanted, f"{len(placed)} of {wanted} placed in {seconds:.1f} s")
    return Burst(server, placed, [
        Figure("allocs/s", len(placed) / seconds, "higher"),
        Figure("server CPU ms/alloc", 1000 * server_cpu / len(placed), "lower"),
        Figure("peak RSS MiB", peak, "lower"),
        Figure("RSS growth KiB/alloc", 1024 * (peak - rss_before) / len(placed), "lower"),
        Figure("placed", len(placed)),
        Figure("seconds", seconds),
        Figure("hit the cap", int(None in indexes)),
        Figure("server CPU s", server_cpu),
        Figure("nodes used", len({a["NodeID"] for a in placed})),
        Figure("driver CPU %", 100 * driver_cpu / seconds),
        Figure("simulator CPU %", 100 * fleet_cpu / seconds),
    ])


def restart(run: Burst) -> Figure:
    """kill -9, then the time from exec until a write succeeds. Every allocation must have survived."""
    run.server.kill()
    started = time.monotonic()
    run.server.start()
    until("write after the restart", lambda: write(run.server, "restarted"), 300, every=0.005)
    seconds = time.monotonic() - started
    survivors = {a["ID"] for a in run.server.api("/v1/allocations?task_states=false", timeout=300)}
    require(all(a["ID"] in survivors for a in run.placed), "the restart lost allocations")
    return Figure("restart s", seconds, "lower")


def services(jobs: int, spread: bool = False) -> list[Job]:
    return [Job(f"web-{i}", COUNT, spread=spread) for i in range(jobs)]


def place(lab: Lab, quick: bool) -> list[Figure]:
    run = burst(stage(lab, fleet(1000)), services(20 if quick else 100), cap=180)
    return [*run.figures, restart(run)]


def place_large(lab: Lab, quick: bool) -> list[Figure]:
    nodes, jobs, cap = (2000, 200, 4) if quick else (10_000, 1000, 300)
    run = burst(stage(lab, fleet(nodes)), services(jobs), cap, partial=True)
    return [*run.figures, restart(run)]


def spread(lab: Lab, quick: bool) -> list[Figure]:
    nodes, jobs = fleet(1000), services(8 if quick else 50, spread=True)
    run = burst(stage(lab, nodes), jobs, cap=300)
    return [*run.figures, *verify.preferences(run.placed, jobs, nodes)]


def dense_ports(lab: Lab, quick: bool) -> list[Figure]:
    """Asks for exactly the ports there are, two to an allocation and one network to a job: any order fits."""
    width = 140 if quick else 520
    nodes = [node | {"NodeClass": "general"} for node in fleet(10, MIN_PORT + width - 1)]
    jobs = []
    for network in ("default", "public"):
        free = set(range(MIN_PORT, MIN_PORT + width)) - verify.address_of(nodes[0], network)[1]
        jobs += [Job(f"{network}-{i}", COUNT, {"http": network, "admin": network}, cpu=10, memory=10)
                 for i in range(len(free) * len(nodes) // (2 * COUNT))]
    run = burst(stage(lab, nodes), jobs, cap=15 if quick else 150, partial=True)
    return [*run.figures, Figure("ports used %", 100 * len(run.placed) / (COUNT * len(jobs)), "higher")]


def register(lab: Lab, quick: bool) -> list[Figure]:
    nodes, jobs = fleet(1000), [Job(f"web-{i}", 1) for i in range(300 if quick else 1000)]
    server = start_server(lab)
    start_fleet(lab, server, nodes)
    api, requests, millis = Connection(server.host.ip), [job.request() for job in jobs], []
    gc.disable()
    cpu = time.process_time()
    for request in requests:
        started = time.monotonic()
        api.run(request)
        millis.append(1000 * (time.monotonic() - started))
    cpu = time.process_time() - cpu
    allocations = api.allocations()
    verify.placements(allocations, jobs, nodes)
    require(len(allocations) == len(jobs), f"{len(allocations)} of {len(jobs)} placed")
    return [
        Figure("p50 ms", statistics.median(millis), "lower"),
        Figure("p99 ms", statistics.quantiles(millis, n=100)[-1], "lower"),
        Figure("driver CPU %", 100 * 1000 * cpu / sum(millis)),
    ]
