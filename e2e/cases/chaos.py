#!/usr/bin/env python3
"""Three servers and three clients under continuous writes, while they are killed, paused and cut off.

A seed fixes the order, length and victims of the faults; each kind comes once in a round. For a long run:
CHAOS_SEEDS=1..20 CHAOS_ROUNDS=3 e2e/run chaos
"""

from __future__ import annotations

import itertools
import math
import os
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from common import Lab, case, get, main, until

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "chaos"))

import faults  # noqa: E402
from cases import CASES  # noqa: E402
from fleet import Fleet  # noqa: E402
from history import ABSENT, Operation, obstacle  # noqa: E402
from users import JOBS, REGISTERS, Users, address, is_live  # noqa: E402

FINAL_COUNTS = {"dynamic-0": 4, "dynamic-1": 3, "static-0": 2, "static-1": 1}


def survive(seed: int, lab: Lab) -> None:
    rng, fleet = Random(seed), Fleet(lab)
    users = Users(fleet)
    with users.at_work(rng):
        for _ in range(int(os.environ.get("CHAOS_ROUNDS", "1"))):
            for name in rng.sample(list(faults.FAULTS), len(faults.FAULTS)):
                if os.environ.get("LAB_KEEP"):
                    print(time.strftime("%T"), name, flush=True)
                with faults.FAULTS[name](fleet, rng):
                    time.sleep(rng.uniform(1, 4.5))
                time.sleep(rng.uniform(0.2, 1.5))
    fleet.wait_until_whole()
    nothing_is_lost(users)
    live = converge(users)
    assert not users.clashes.read_text(), f"a task found its port taken: {users.clashes.read_text()[:200]}"
    with faults.killed(fleet.servers):
        for allocation in live:
            assert get(*address(allocation)) == allocation["ID"]
    assert {allocation["ID"] for allocation in settled(users)} == {allocation["ID"] for allocation in live}
    operations = sum(map(len, users.histories.values()))
    print(f"seed {seed}: {operations} operations, {len(users.variables + users.jobs)} additions, {users.audits} audits")


def nothing_is_lost(users: Users) -> None:
    server = users.fleet.servers[0]
    for name, history in users.histories.items():
        until(f"read of {name}", partial(users.read, server, name))
        assert (stuck := obstacle(history)) is None, f"the history of {name} is not linearizable at {stuck}"
        swaps = sum(None not in (it.found, it.left) and it.ended < math.inf for it in history)
        assert swaps >= 10, f"only {swaps} check-and-sets succeeded, which proves little"
    assert users.variables and users.audits, "nothing was written or audited"
    stored = {job["ID"] for job in until("jobs", lambda: server.api("/v1/jobs"))}
    stored |= {variable["Path"] for variable in until("variables", lambda: server.api("/v1/vars"))}
    assert not (lost := set(users.variables + users.jobs) - stored), f"acknowledged and lost: {sorted(lost)}"


def converge(users: Users) -> list[dict[str, Any]]:
    """Every job runs as last asked, nothing else runs, and the servers agree."""
    servers = users.fleet.servers
    for name in JOBS:
        until(f"last word on {name}", partial(servers[0].api, "/v1/jobs", users.job(name, FINAL_COUNTS[name], 2)))
    live = settled(users)
    for allocation in live:
        assert get(*address(allocation)) == allocation["ID"]
    until("end of the tasks that were stopped", lambda: running_tasks() == len(live))
    for path in ("/v1/vars", "/v1/jobs", "/v1/allocations", "/v1/nodes", "/v1/evaluations"):
        until(f"agreement on {path}", partial(agree, users.fleet, f"{path}?stale"))
    return live


def settled(users: Users) -> list[dict[str, Any]]:
    def probe() -> list[dict[str, Any]]:
        server = users.fleet.servers[0]
        is_busy = any(it["Status"] in ("pending", "blocked") for it in server.api("/v1/evaluations"))
        live = list(filter(is_live, server.api("/v1/allocations?resources=true")))
        running = Counter(it["JobID"] for it in live if it["ClientStatus"] == "running")
        return live if not is_busy and running == FINAL_COUNTS and len(live) == running.total() else []

    users.fleet.wait_until_whole()
    return until("settled jobs", probe, 60, every=0.2)


def agree(fleet: Fleet, path: str) -> bool:
    first, *others = (server.api(path) for server in fleet.servers)
    return all(other == first for other in others)


def running_tasks() -> int:
    def command(process: Path) -> bytes:
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return sum(command(process).startswith(b"busybox\0httpd") for process in Path("/proc").glob("[0-9]*"))


@case
def the_checker_agrees_with_trying_every_order(_: Lab) -> None:
    def fits(order: tuple[Operation, ...]) -> bool:
        value = ABSENT
        for at, operation in enumerate(order):
            if operation.found not in (None, value) or any(later.ended < operation.began for later in order[at:]):
                return False
            value = operation.left or value
        return True

    def some_order_fits(history: list[Operation]) -> bool:
        answered = {operation for operation in history if operation.ended < math.inf}
        orders = (order for size in range(len(history) + 1) for order in itertools.permutations(history, size))
        return any(answered <= set(order) and fits(order) for order in orders)

    def operation(rng: Random, number: int) -> Operation:
        began, found = rng.uniform(0, 4), rng.choice([ABSENT, "0", "1", "2"])
        if number > 2:
            return Operation(began, began + rng.uniform(0, 3), found, None)
        ended = math.inf if rng.random() < 0.3 else began + rng.uniform(0, 3)
        return Operation(began, ended, rng.choice([None, None, found]), str(number))

    verdicts: Counter[bool] = Counter()
    for seed in range(1500):
        rng = Random(seed)
        history = [operation(rng, number) for number in range(5)]
        verdicts[linearizable := some_order_fits(history)] += 1
        assert (obstacle(history) is None) == linearizable, history
    assert min(verdicts[True], verdicts[False]) > 300, verdicts


@case
def the_checker_rejects_stale_reads_from_a_real_cluster(lab: Lab) -> None:
    fleet, name = Fleet(lab), REGISTERS[0]
    users, behind = Users(fleet), faults.follower(fleet, Random(0))
    ahead = next(server for server in fleet.servers if server is not behind)
    with faults.dropping(behind, fleet.agents, "", ""):
        until("write", lambda: users.write(ahead, name))
        assert users.read(behind, name) is None, "a server without a quorum answered a consistent read"
        assert obstacle(users.histories[name]) is None
        assert users.read(behind, name, "?stale") == (ABSENT, 0)
    assert obstacle(users.histories[name]) == users.histories[name][-1]


first, _, last = os.environ.get("CHAOS_SEEDS", "1").partition("..")
CASES.update({f"seed_{seed}": partial(survive, seed) for seed in range(int(first), int(last or first) + 1)})

if __name__ == "__main__":
    main()
