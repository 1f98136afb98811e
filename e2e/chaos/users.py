"""Users who keep writing through every agent, and note what they were told."""

from __future__ import annotations

import http.client
import itertools
import json
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from random import Random
from typing import Any

from fleet import Fleet, ask
from history import ABSENT, Operation
from lab import Agent, ApiError

NO_ANSWER = (OSError, ApiError, http.client.HTTPException)
PATIENCE = 1.5  # seconds
REGISTERS = ("a", "b")
STATIC_PORT = 8080
# Two jobs compete for one static port, of which each client has one.
JOBS = {"dynamic-0": None, "dynamic-1": None, "static-0": STATIC_PORT, "static-1": STATIC_PORT}


class Users:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.clashes = fleet.folder / "clashes"  # where tasks complain of a port that is taken
        self.histories: dict[str, list[Operation]] = {name: [] for name in REGISTERS}
        self.variables: list[str] = []  # those whose writing was acknowledged, as with `jobs`
        self.jobs: list[str] = []
        self.audits = 0
        self.numbers = itertools.count(1)

    @contextmanager
    def at_work(self, rng: Random) -> Iterator[None]:
        done = threading.Event()

        def repeat(step: Callable[[Random], None], pause: float, own: Random) -> None:
            while not done.wait(pause):
                step(own)

        steps: list[tuple[Callable[[Random], None], float]] = [
            # Users of each agent's own, so that one which does not answer holds up nobody else.
            *((partial(self.use_register, agent, name), 0.15) for agent in self.fleet.agents for name in REGISTERS),
            *((partial(self.add, agent), 0.3) for agent in self.fleet.agents),
            (self.change_job, 0.4), (self.audit_ports, 0.3),
        ]
        with ThreadPoolExecutor(len(steps)) as pool:
            users = [pool.submit(repeat, step, pause, Random(rng.random())) for step, pause in steps]
            try:
                yield
            finally:
                done.set()
        for user in users:
            user.result()

    def use_register(self, agent: Agent, name: str, rng: Random) -> None:
        if rng.random() < 0.1:
            self.write(agent, name)
        elif seen := self.read(agent, name):
            self.write(agent, name, seen)

    def read(self, agent: Agent, name: str, query: str = "") -> tuple[str, int] | None:
        """The value and its index."""
        began = time.monotonic()
        try:
            variable = agent.api(f"/v1/var/register/{name}{query}", timeout=PATIENCE)
        except NO_ANSWER as error:
            if not (isinstance(error, ApiError) and error.status == 404):
                return None
            variable = {"ModifyIndex": 0}
        self.histories[name].append(Operation(began, time.monotonic(), value_of(variable), None))
        return value_of(variable), variable["ModifyIndex"]

    def write(self, agent: Agent, name: str, seen: tuple[str, int] | None = None) -> bool:
        """With `seen`, only if the variable is still that."""
        expected, query = (seen[0], f"?cas={seen[1]}") if seen else (None, "")
        value, began, history = str(next(self.numbers)), time.monotonic(), self.histories[name]
        try:
            agent.api(f"/v1/var/register/{name}{query}", {"Items": {"value": value}}, timeout=PATIENCE)
        except NO_ANSWER as error:
            if isinstance(error, ApiError) and error.status == 409:
                met = value_of(json.loads(error.body))
                assert met != expected, f"a check-and-set failed on the very value that it expected, {met}"
                history.append(Operation(began, time.monotonic(), met, None))
            else:
                history.append(Operation(began, math.inf, expected, value))
            return False
        history.append(Operation(began, time.monotonic(), expected, value))
        return True

    def add(self, agent: Agent, rng: Random) -> None:
        name = f"added-{next(self.numbers)}"
        with suppress(*NO_ANSWER):
            if rng.random() < 0.8:
                agent.api(f"/v1/var/{name}", {"Items": {"value": name}}, timeout=PATIENCE)
                self.variables.append(name)
            else:
                agent.api("/v1/jobs", self.job(name, 0), timeout=PATIENCE)
                self.jobs.append(name)

    def change_job(self, rng: Random) -> None:
        name = rng.choice(list(JOBS))
        job = self.job(name, rng.randint(0, 3 if JOBS[name] else 4), release=rng.randint(0, 1))
        with suppress(*NO_ANSWER):
            rng.choice(self.fleet.agents).api("/v1/jobs", job, timeout=PATIENCE)

    def job(self, name: str, count: int, release: int = 0) -> dict[str, Any]:
        """Its tasks serve their allocation's ID."""
        serve = "busybox httpd -f -p $NOMAD_ADDR_http -h local"
        script = f"echo $NOMAD_ALLOC_ID > local/id && exec {serve} 2>> {self.clashes}"
        port = {"Label": "http", "Value": JOBS.get(name) or 0}
        return {"Job": {"ID": name, "Type": "service", "TaskGroups": [{
            "Name": "g", "Count": count, "Update": {"MaxParallel": 0},
            "Networks": [{"ReservedPorts" if port["Value"] else "DynamicPorts": [port]}],
            "Tasks": [{
                "Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/sh", "args": ["-c", script]},
                "Env": {"RELEASE": str(release)}, "Resources": {"CPU": 10, "MemoryMB": 16},
            }],
        }]}}

    def audit_ports(self, rng: Random) -> None:
        """No server, however far behind, may ever show two holders of one port."""
        allocations = ask(rng.choice(self.fleet.servers), "/v1/allocations?stale&resources=true&task_states=false")
        if allocations is not None:
            self.audits += 1
            holders = Counter(address(allocation) for allocation in allocations if is_live(allocation))
            assert set(holders.values()) <= {1}, f"held twice: {holders.most_common(1)}"


def value_of(variable: dict[str, Any]) -> str:
    return str((variable.get("Items") or {}).get("value", ABSENT))


def is_live(allocation: dict[str, Any]) -> bool:
    return allocation["DesiredStatus"] == "run" and allocation["ClientStatus"] in ("pending", "running")


def address(allocation: dict[str, Any]) -> tuple[str, int]:
    [port] = allocation["AllocatedResources"]["Shared"]["Ports"]
    return port["HostIP"], port["Value"]
