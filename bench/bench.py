#!/usr/bin/env python3
"""Runs workloads against PEER_BIN (Nomad) and AGENT_BIN (Berth) side by side. See README.md."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

LAB = Path(__file__).resolve().parent.parent / "e2e" / "lab"
sys.path.insert(1, str(LAB))
sys.dont_write_bytecode = True

import failover  # noqa: E402
import lookups  # noqa: E402
import placement  # noqa: E402
import scale  # noqa: E402
import tasks  # noqa: E402
from figures import Figure  # noqa: E402
from lab import Lab  # noqa: E402

WORKLOADS: dict[str, Callable[[Lab, bool], list[Figure]]] = {
    "place": placement.place,
    "place-large": placement.place_large,
    "spread": placement.spread,
    "dense-ports": placement.dense_ports,
    "register": placement.register,
    "start-host": partial(tasks.start, mode="host"),
    "start-bridge": partial(tasks.start, mode="bridge"),
    "footprint": tasks.footprint,
    "failover": failover.failover,
    "place-3": failover.place_on_three,
    "blocked": scale.blocked,
    "watchers": lookups.watchers,
    "dns": lookups.dns,
    "place-running": scale.place_running,
    "lose-nodes": scale.lose_nodes,
    "place-million": scale.place_million,
}
# These need what only Berth's simulator does, or would take the peer hours.
BERTH_ONLY = {"place-running", "lose-nodes", "place-million"}
SIDES = {"peer": "PEER_BIN", "berth": "AGENT_BIN"}
RUN_LIMIT = 1200  # seconds

Row = dict[str, Any]


def run_once(name: str, binary: str, quick: bool) -> list[Figure] | None:
    """One run in a fresh sandbox; None if it failed, and then the reason is on stderr."""
    argv = [str(LAB / "sandbox"), sys.executable, __file__, "--inside", name] + ["--quick"] * quick
    try:
        output = subprocess.check_output(argv, env=os.environ | {"AGENT_BIN": binary}, timeout=RUN_LIMIT)
    except subprocess.SubprocessError:
        return None
    return [Figure(*figure) for figure in json.loads(output)]


def measure(name: str, binaries: dict[str, str], rounds: int, quick: bool) -> tuple[list[Row], list[str]]:
    """A row for each figure, and the sides that failed. One failed run voids all of that side's figures."""
    rows: dict[str, Row] = {}
    failed: list[str] = []
    binaries = {side: binary for side, binary in binaries.items() if side == "berth" or name not in BERTH_ONLY}
    for turn in range(rounds):
        for side in [side for side in sorted(binaries, reverse=turn % 2 == 0) if side not in failed]:
            started = time.monotonic()
            figures = run_once(name, binaries[side], quick)
            verdict = "ok" if figures else "FAILED"
            print(f"{name} {side}: {verdict}, {time.monotonic() - started:.1f} s", file=sys.stderr)
            if figures is None:
                failed.append(side)
            for figure in figures or ():
                blank: Row = {"workload": name, "figure": figure.name, "better": figure.better, "runs": {}}
                rows.setdefault(figure.name, blank)["runs"].setdefault(side, []).append(figure.value)
    for row in rows.values():
        for side in SIDES:
            row[side] = statistics.median(row["runs"][side]) if side in binaries and side not in failed else None
        top, bottom = (row["berth"], row["peer"]) if row["better"] == "higher" else (row["peer"], row["berth"])
        row["ratio"] = top / bottom if row["better"] and min(top or 0, bottom or 0) > 0 else None
    return list(rows.values()), [f"{name} {side}" for side in failed]


def print_table(rows: list[Row]) -> None:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    columns = (*SIDES, "ratio")
    print(f"{'workload':14}{'figure':28}" + "".join(f"{column:>10}" for column in columns))
    for row in rows:
        print(f"{row['workload']:14}{row['figure']:28}" + "".join(f"{cell(row[column]):>10}" for column in columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--quick", action="store_true", help="smaller sizes and one round")
    parser.add_argument("--rounds", type=int, help="runs of each workload for each side (default: 3)")
    parser.add_argument("--json", action="store_true", help="print every run as JSON instead of the table")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()
    if args.inside:
        with redirect_stdout(sys.stderr), Lab() as lab:
            figures = WORKLOADS[args.inside](lab, args.quick)
        print(json.dumps(figures))
        return

    if unknown := [name for name in args.workloads if name not in WORKLOADS]:
        parser.error(f"no workload {', '.join(unknown)}")
    binaries = {side: shutil.which(os.environ[key]) or "" for side, key in SIDES.items() if os.environ.get(key)}
    if not binaries or not all(binaries.values()):
        parser.error("PEER_BIN, AGENT_BIN or both must name an executable")
    if not Path(binaries.get("peer", "nomad")).name.startswith("nomad"):
        parser.error("the file name of PEER_BIN must start with 'nomad', or the lab would not give it peer.hcl")

    rounds, load = args.rounds or (1 if args.quick else 3), os.getloadavg()[0]
    results = [measure(name, binaries, rounds, args.quick) for name in args.workloads or WORKLOADS]
    rows, failed = [row for rows, _ in results for row in rows], [side for _, sides in results for side in sides]
    if args.json:
        setting = {"quick": args.quick, "rounds": rounds, "cpus": os.cpu_count(), "load_at_start": load}
        print(json.dumps(setting | {"failed": failed, "figures": rows}, indent=1))
    else:
        print_table(rows)
    if failed:
        sys.exit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
