"""What goes wrong. Each fault lasts as long as its `with` block."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from random import Random

from fleet import Fleet
from lab import Agent

Fault = AbstractContextManager[None]


@contextmanager
def killed(agents: Sequence[Agent]) -> Iterator[None]:
    for agent in agents:
        agent.process.kill()
    for agent in agents:
        agent.process.wait()
    yield
    for agent in agents:
        agent.start()


@contextmanager
def paused(agent: Agent) -> Iterator[None]:
    agent.process.send_signal(signal.SIGSTOP)
    yield
    agent.process.send_signal(signal.SIGCONT)


@contextmanager
def dropping(agent: Agent, others: Sequence[Agent], incoming: str | None, outgoing: str | None) -> Iterator[None]:
    """Drops the matching packets between one agent and others. Users can still reach all of them."""
    peers = ", ".join(other.host.ip for other in others if other is not agent)
    chains = [
        f"chain {hook} {{ type filter hook {hook} priority 0; ip {end} {{ {peers} }} {match} drop; }};"
        for hook, end, match in (("input", "saddr", incoming), ("output", "daddr", outgoing)) if match is not None
    ]
    agent.host.run("nft", f"table inet chaos {{ {' '.join(chains)} }}")
    yield
    agent.host.run("nft", "delete table inet chaos")


def follower(fleet: Fleet, rng: Random) -> Agent:
    leader = fleet.leader()
    return rng.choice([server for server in fleet.servers if server is not leader])


def mostly_the_leader(fleet: Fleet, rng: Random) -> Agent:
    return fleet.leader() if rng.random() < 0.7 else follower(fleet, rng)


def one_way(fleet: Fleet, rng: Random) -> Fault:
    """A server is deaf, or mute; or it can call the others but not be called, or the reverse."""
    calls = "tcp dport 4647"
    incoming, outgoing = rng.choice([("", None), (None, ""), (calls, None), (None, calls)])
    return dropping(mostly_the_leader(fleet, rng), fleet.agents, incoming, outgoing)


FAULTS: dict[str, Callable[[Fleet, Random], Fault]] = {
    "kill a server": lambda fleet, rng: killed([mostly_the_leader(fleet, rng)]),
    "kill a client": lambda fleet, rng: killed([rng.choice(fleet.clients)]),
    "kill all": lambda fleet, rng: killed(rng.choice([fleet.servers, fleet.agents])),
    "pause a server": lambda fleet, rng: paused(mostly_the_leader(fleet, rng)),
    "pause a client": lambda fleet, rng: paused(rng.choice(fleet.clients)),
    "cut off the leader": lambda fleet, rng: dropping(fleet.leader(), fleet.agents, "", ""),
    "cut off a client": lambda fleet, rng: dropping(rng.choice(fleet.clients), fleet.servers, "", ""),
    "cut between two servers": lambda fleet, rng: dropping(fleet.leader(), [follower(fleet, rng)], "", ""),
    "cut one way": one_way,
}
