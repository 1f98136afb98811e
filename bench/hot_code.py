#!/usr/bin/env python3
"""Writes crates/berth/hot-code.txt: the functions that every server or client runs, which build.rs links side by side.

usage: sudo AGENT_BIN=$PWD/target/release/berth e2e/lab/sandbox bench/hot_code.py        It needs valgrind and nm.
"""

from __future__ import annotations

import itertools
import os
import re
import signal
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(1, str(ROOT / "e2e" / "lab"))
sys.dont_write_bytecode = True

import lab as lab_module  # noqa: E402
from api import Connection  # noqa: E402
from cluster import start_server  # noqa: E402
from jobs import Job  # noqa: E402
from lab import Agent, Lab, sh, until  # noqa: E402

# A name without its hash, which differs from build to build.
NAME = r"(_ZN[\w$.]+17h)[0-9a-f]{16}E"
# Long enough for each periodic loop to turn.
WATCH_SECONDS = 35


def trace(lab: Lab) -> None:
    wrapper = lab.folder / "traced"
    options = f"--tool=callgrind --demangle=no --callgrind-out-file={lab.folder}/calls.%p"
    wrapper.write_text(f'#!/bin/sh\nexec valgrind {options} {lab_module.BIN} "$@"\n')
    wrapper.chmod(0o755)
    lab_module.BIN = str(wrapper)


def functions_of(lab: Lab, agent: Agent) -> set[str]:
    agent.kill(signal.SIGTERM)
    return set(re.findall(rf"fn=\(\d+\) {NAME}", (lab.folder / f"calls.{agent.process.pid}").read_text()))


def prefixes(wanted: set[str], names: set[str]) -> list[str]:
    """The shortest beginnings that match the wanted names and no other."""
    runs = [list(run) for _, run in itertools.groupby(sorted(names), wanted.__contains__)]
    found = set()
    for before, run, after in zip([[""], *runs], runs, [*runs[1:], [""]], strict=False):
        for name in wanted.intersection(run):
            shared = max(len(os.path.commonprefix([name, other])) for other in (before[-1], after[0]))
            found.add(name[:shared + 1])
    return sorted(found)


def main() -> None:
    names = set(re.findall(rf" [tT] {NAME}", sh("nm", lab_module.BIN)))
    with Lab() as lab:
        trace(lab)
        server = start_server(lab)
        client = lab.client(lab.host("client"), server)
        server.ready(1)
        until("a signing key", lambda: server.api("/.well-known/jwks.json")["keys"], 300)
        time.sleep(WATCH_SECONDS)
        of_client = functions_of(lab, client)
        job = Job("web", 2, {"http": "default"}, cpu=10, memory=32, driver="raw_exec", config={"command": "true"})
        Connection(server.host.ip).run(job.request())
        of_server = functions_of(lab, server)
    # What both run lies in the middle, so that each has one stretch. `_R` is the standard library.
    client_only, both, server_only = of_client - of_server, of_client & of_server, of_server - of_client
    lines = [*prefixes(client_only, names), "_R", *prefixes(both, names), *prefixes(server_only, names)]
    (ROOT / "crates/berth/hot-code.txt").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
