#!/usr/bin/env python3
"""Fails unless ARCHITECTURE.md lists every crate, each below all that it depends on."""

import re
import sys
import tomllib
from pathlib import Path

root = Path(__file__).resolve().parents[1]
listed = re.findall(r"^\| `(\w+)` \|", (root / "ARCHITECTURE.md").read_text(), re.MULTILINE)
manifests = {path.parent.name: tomllib.loads(path.read_text()) for path in root.glob("crates/*/Cargo.toml")}

problems = [f"{name} is in only one of crates/ and the table" for name in sorted(manifests.keys() ^ set(listed))]
for place, name in enumerate(listed):
    needs = manifests.get(name, {}).get("dependencies", {})
    problems += [f"{name} depends on {lower}, which is below it" for lower in listed[place:] if lower in needs]
sys.exit("\n".join(f"ARCHITECTURE.md: {problem}" for problem in problems) or None)
