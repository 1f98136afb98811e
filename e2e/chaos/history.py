"""Decides whether what clients saw of one variable could have happened on a single machine.

Every write has a value of its own, and a check-and-set that fails is answered with the value that it met. So an
operation is at most two facts: the value that it found, and the value that it left.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

ABSENT = ""


@dataclass(frozen=True)
class Operation:
    began: float
    ended: float  # infinite if no answer came: it may take effect at any later time, or never
    found: str | None  # None for a write without a condition
    left: str | None  # None for a read, or for a check-and-set that failed


def obstacle(history: Sequence[Operation]) -> Operation | None:
    """None if the history is linearizable; else an operation that no order of the others lets happen in time."""
    operations = sorted(with_effect(history), key=lambda operation: operation.began)
    # A state is the value, how many operations have been taken up, and those of them that are still to be placed.
    start: tuple[str, int, frozenset[int]] = (ABSENT, 0, frozenset())
    seen, frontier, furthest = {start}, [start], (0, 0)
    while frontier:
        value, taken, waiting = frontier.pop()
        deadline = min((operations[at].ended for at in waiting), default=math.inf)
        while taken < len(operations) and operations[taken].began <= deadline:
            deadline = min(deadline, operations[taken].ended)
            taken, waiting = taken + 1, waiting | {taken}
        if deadline == math.inf:
            return None
        furthest = max(furthest, (taken - len(waiting), min(waiting, key=lambda at: operations[at].ended)))
        possible = [at for at in waiting if operations[at].found in (None, value)]
        # A read that fits now changes nothing, so no order gains by putting it off.
        for at in [at for at in possible if operations[at].left is None][:1] or possible:
            state = (operations[at].left or value, taken, waiting - {at})
            if state not in seen:
                seen.add(state)
                frontier.append(state)
    return operations[furthest[1]]


def with_effect(history: Sequence[Operation]) -> list[Operation]:
    """Leaves out the unanswered writes whose value nobody met, as if they had never arrived."""
    met = {operation.found for operation in history} - {None}
    return [operation for operation in history if operation.ended < math.inf or operation.left in met]
