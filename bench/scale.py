"""Large fleets and states: nodes that answer, nodes that vanish, jobs that cannot fit, a million allocations."""

from __future__ import annotations

import re
import statistics
import threading
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial

import procs
import verify
from api import Connection, fan_out
from cluster import start_fleet, start_server
from figures import Figure, require
from jobs import Job
from lab import Agent, Lab, until
from nodes import fleet
from placement import COUNT, SUBMITTERS, burst, services, stage

# Every node is heard from within a few seconds, and missed soon after.
SHORT_LEASES = """server {
  enabled                   = true
  bootstrap_expect          = 1
  min_heartbeat_ttl         = "8s"
  heartbeat_grace           = "2s"
  max_heartbeats_per_second = 5000
}"""


def submit(server: Agent, jobs: list[Job], cap: float) -> float:
    """Returns the seconds until every evaluation is done."""
    requests, pool = [job.request() for job in jobs], [Connection(server.host.ip) for _ in range(SUBMITTERS)]
    started = time.monotonic()
    indexes = [pool[0].settle(reply.body["EvalID"], started + cap) for reply in fan_out(pool, requests)]
    require(None not in indexes, f"not done in {cap:g} s")
    return time.monotonic() - started


def totals(server: Agent) -> Counter[str]:
    """Allocations by status, from the jobs' summaries."""
    counts: Counter[str] = Counter()
    for job in server.api("/v1/jobs"):
        counts.update(job["JobSummary"]["Summary"].get("web", {}))
    return counts


def place_running(lab: Lab, quick: bool) -> list[Figure]:
    server, nodes, jobs = start_server(lab), fleet(1000), services(20 if quick else 200)
    start_fleet(lab, server, nodes, "-run")
    cpu, started, wanted = procs.cpu_seconds(server.process.pid), time.monotonic(), COUNT * len(jobs)
    submit(server, jobs, 180)
    until("running allocations", lambda: totals(server)["Running"] == wanted, 180, every=0.02)
    seconds, cpu = time.monotonic() - started, procs.cpu_seconds(server.process.pid) - cpu
    missing = verify.placements(Connection(server.host.ip).allocations(), jobs, nodes, "running")
    require(not missing, f"{missing} allocations are missing")
    return [Figure("running allocs/s", wanted / seconds, "higher"), Figure("server CPU ms/alloc", 1000 * cpu / wanted)]


def lose_nodes(lab: Lab, quick: bool) -> list[Figure]:
    """A tenth of the fleet falls silent at once. Each allocation's wait is from its node's `down` to its successor."""
    server, nodes = start_server(lab, SHORT_LEASES), fleet(2000 if quick else 10_000)
    doomed, jobs = nodes[::10], services(len(nodes) // 10)
    start_fleet(lab, server, [node for number, node in enumerate(nodes) if number % 10])
    simulator = start_fleet(lab, server, doomed)
    submit(server, jobs, 300)
    simulator.kill()

    def down_at(node: str) -> float:
        missed = [it for it in server.api(f"/v1/node/{node}")["Events"] if it["Message"] == "Node heartbeat missed"]
        return datetime.fromisoformat(missed[0]["Timestamp"]).timestamp() if missed else 0

    downs = {node["ID"]: until("a node that is down", partial(down_at, node["ID"]), 60, 0.5) for node in doomed}
    until("replacements", lambda: totals(server)["Starting"] == COUNT * len(jobs), 60, every=0.5)
    allocations = list(Connection(server.host.ip).allocations_in_pages())
    live = {it["Name"]: it for it in allocations if it["DesiredStatus"] == "run"}
    require(not verify.placements(live.values(), jobs, nodes), "not everything was replaced")
    require(not downs.keys() & {it["NodeID"] for it in live.values()}, "an allocation is still on a lost node")
    require(sum(node["Status"] == "down" for node in server.api("/v1/nodes")) == len(doomed), "a live node was lost")
    lost = [it for it in allocations if it["ClientStatus"] == "lost" and it["NodeID"] in downs]
    # A replacement may land on a silent node that is not yet down, and be lost in its turn.
    successors = {it["ID"]: it for it in allocations}
    waits = [successors[it["NextAllocation"]]["CreateTime"] / 1e9 - downs[it["NodeID"]] for it in lost]
    return [
        Figure("median wait ms", 1000 * statistics.median(waits), "lower"),
        Figure("worst wait ms", 1000 * max(waits), "lower"),
        Figure("allocations lost", len(lost)),
    ]


def blocked(lab: Lab, quick: bool) -> list[Figure]:
    """`place`, after many jobs that no node has the memory for."""
    ready = stage(lab, fleet(1000))
    giants = [Job(f"giant-{i}", 1, memory=100_000) for i in range(500 if quick else 10_000)]
    seconds = submit(ready.server, giants, 900)
    require(totals(ready.server)["Queued"] == len(giants), "a job that cannot fit is not queued")
    run = burst(ready, services(20 if quick else 100), cap=180)
    return [Figure("evaluations blocked/s", len(giants) / seconds, "higher"), *run.figures]


def place_million(lab: Lab, quick: bool) -> list[Figure]:
    server, nodes = start_server(lab, SHORT_LEASES), fleet(1000 if quick else 10_000)
    jobs = [Job(f"web-{i}", COUNT, cpu=150, memory=256) for i in range(len(nodes))]
    start_fleet(lab, server, nodes)
    done = threading.Event()

    def read() -> list[float]:
        api, millis = Connection(server.host.ip), []
        while not done.wait(0.1):
            for path in (f"/v1/node/{nodes[0]['ID']}", "/v1/allocations?per_page=20", "/v1/jobs?per_page=20"):
                started = time.monotonic()
                api.get(path)
                millis.append(1000 * (time.monotonic() - started))
        return millis

    def save_snapshot() -> float:
        started = time.monotonic()
        with urllib.request.urlopen(f"{server.address}/v1/operator/snapshot", timeout=300) as snapshot:
            while snapshot.read(1 << 20):
                pass
        return time.monotonic() - started

    with ThreadPoolExecutor(1) as pool:
        reads = pool.submit(read)
        try:
            seconds = submit(server, jobs, 600)
            snapshot = save_snapshot()
        finally:
            done.set()
    peak = procs.peak_rss(server.process.pid)
    heartbeat = re.findall(r"slowest heartbeat so far: (\S+) ms", (lab.folder / "simulator.log").read_text())
    require(all(node["Status"] == "ready" for node in server.api("/v1/nodes")), "a node was lost")
    require(not verify.placements(Connection(server.host.ip).allocations_in_pages(), jobs, nodes), "some are missing")
    return [
        Figure("seconds", seconds, "lower"),
        Figure("peak RSS MiB", peak, "lower"),
        Figure("median read ms", statistics.median(reads.result()), "lower"),
        Figure("worst read ms", max(reads.result()), "lower"),
        Figure("worst heartbeat ms", float(heartbeat[-1]) if heartbeat else 0, "lower"),
        Figure("snapshot s", snapshot, "lower"),
    ]
