"""Pieces of jobs with services and checks, for the suites that need them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from common import Agent

HTTP = 'type = "http"\n path = "/id"'
ALL_AT_ONCE = "update {\n max_parallel = 0\n}"


def check(*lines: str) -> str:
    return "check {\n" + "\n".join(lines) + '\n interval = "1s"\n timeout = "1s"\n}\n'


def script(text: str) -> str:
    return f'type = "script"\n command = "/bin/sh"\n args = ["-c", {json.dumps(text)}]'


def service(name: str, *lines: str) -> str:
    return f'service {{\n name = "{name}"\n provider = "nomad"\n port = "http"\n' + "\n".join(lines) + "\n}\n"


def local(agent: Agent, alloc: dict[str, Any]) -> Path:
    return agent.folder / "data/alloc" / str(alloc["ID"]) / "t/local"
