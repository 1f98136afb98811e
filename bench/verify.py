"""Checks placements against what was asked for and the fleet as generated, not against the server's own view."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from figures import Figure, require
from jobs import BANNED_CLASS, DISK_MB, PREFERRED_CLASS, Job
from nodes import RACKS, Node

Allocation = dict[str, Any]

LIMITS = {"Cpu": "CpuShares", "Memory": "MemoryMB", "Disk": "DiskMB"}


@cache
def port_set(spec: str) -> frozenset[int]:
    spans = [part.split("-") for part in spec.split(",") if part]
    return frozenset(port for span in spans for port in range(int(span[0]), int(span[-1]) + 1))


def address_of(node: Node, network: str) -> tuple[str, frozenset[int]]:
    """The node's address on a host network, and the ports reserved there."""
    addresses = (a for n in node["NodeResources"]["NodeNetworks"] for a in n.get("Addresses", ()))
    address = next(a for a in addresses if a["Alias"] == network)
    everywhere = node["ReservedResources"]["Networks"]["ReservedHostPorts"]
    return address["Address"], port_set(f"{everywhere},{address['ReservedPorts']}")


def placements(allocations: Iterable[Allocation], jobs: list[Job], nodes: list[Node], status: str = "pending") -> int:
    """No allocation is surplus or misplaced, no port is shared or reserved, no node is over capacity.

    Returns how many are missing.
    """
    job_by_name, node_by_id = {job.name: job for job in jobs}, {node["ID"]: node for node in nodes}
    unplaced = {f"{job.name}.web[{i}]" for job in jobs for i in range(job.count)}
    taken: set[tuple[str, int]] = set()
    load: dict[str, Counter[str]] = defaultdict(Counter)
    for allocation in allocations:
        name = allocation["Name"]
        require(name in unplaced, f"{name} was placed twice, or never asked for")
        unplaced.remove(name)
        job, node = job_by_name[allocation["JobID"]], node_by_id[allocation["NodeID"]]
        require((allocation["DesiredStatus"], allocation["ClientStatus"]) == ("run", status), f"{name} is not live")
        require(node["NodeClass"] != BANNED_CLASS, f"{name} breaks its constraint")
        load[node["ID"]].update(Cpu=job.cpu, Memory=job.memory, Disk=DISK_MB)
        ports = allocation["AllocatedResources"]["Shared"]["Ports"] or []
        require(sorted(port["Label"] for port in ports) == sorted(job.ports), f"{name} has the wrong ports")
        low, high = node["NodeResources"]["MinDynamicPort"], node["NodeResources"]["MaxDynamicPort"]
        for port in ports:
            (ip, reserved), value = address_of(node, job.ports[port["Label"]]), port["Value"]
            require(port["HostIP"] == ip, f"{name} is on {port['HostIP']}, not {ip}")
            require(low <= value <= high, f"{name} has port {value}, outside the dynamic range")
            require(value not in reserved, f"{name} has the reserved port {ip}:{value}")
            require((ip, value) not in taken, f"{name} shares {ip}:{value}")
            taken.add((ip, value))
    for node_id, used in load.items():
        node = node_by_id[node_id]
        for kind, unit in LIMITS.items():
            capacity = node["NodeResources"][kind][unit] - node["ReservedResources"][kind][unit]
            require(used[kind] <= capacity, f"{node['Name']} is over capacity: {used[kind]} of {capacity} {unit}")
    return len(unplaced)


def preferences(allocations: list[Allocation], jobs: list[Job], nodes: list[Node]) -> list[Figure]:
    """Spread and affinity are soft, so the bounds are loose; a scheduler that ignores either misses them."""
    node_by_id = {node["ID"]: node for node in nodes}
    homes = [(a["JobID"], node_by_id[a["NodeID"]]) for a in allocations]
    fullest = max(Counter((job, node["Meta"]["rack"]) for job, node in homes).values()) / (jobs[0].count / RACKS)
    preferred = 100 * sum(node["NodeClass"] == PREFERRED_CLASS for _, node in homes) / len(homes)
    require(fullest <= 1.5, f"a rack holds {fullest:.1f} times its share of a job")
    require(preferred >= 60, f"only {preferred:.0f}% of allocations follow the affinity")
    return [Figure("fullest rack / even", fullest, "lower"), Figure("affinity met %", preferred, "higher")]
