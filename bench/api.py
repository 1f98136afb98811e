"""A keep-alive HTTP/1.1 client for timed sections: pre-rendered requests, no threads, no header objects."""

from __future__ import annotations

import json
import socket
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lab import ApiError


class Reply(NamedTuple):
    body: Any
    raft_index: int
    next_token: str


def render(method: str, path: str, body: Any = None) -> bytes:
    data = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
    return head.encode() + b"\r\n\r\n" + data


class Connection:
    def __init__(self, ip: str, timeout: float = 300) -> None:
        self.socket = socket.create_connection((ip, 4646), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb", 1 << 16)

    def send(self, request: bytes) -> None:
        self.socket.sendall(request)

    def receive(self) -> Reply:
        if not (status := self.reader.readline()[9:12]):
            raise ConnectionError("the agent closed the connection")
        headers = {}
        while line := self.reader.readline().rstrip():
            name, _, value = line.partition(b":")
            headers[name.lower()] = value
        length = headers.get(b"content-length")
        data = self.read_chunks() if length is None else self.reader.read(int(length))
        if status != b"200":
            raise ApiError(int(status), data.decode(errors="replace"))
        index, token = int(headers.get(b"x-nomad-index", 0)), headers.get(b"x-nomad-nexttoken", b"").decode().strip()
        return Reply(json.loads(data.decode() or "null"), index, token)

    def read_chunks(self) -> bytes:
        chunks = []
        while size := int(self.reader.readline(), 16):
            chunks.append(self.reader.read(size))
            self.reader.readline()
        self.reader.readline()
        return b"".join(chunks)

    def call(self, request: bytes) -> Reply:
        self.send(request)
        return self.receive()

    def get(self, path: str) -> Reply:
        return self.call(render("GET", path))

    def allocations(self) -> list[dict[str, Any]]:
        return list(self.get("/v1/allocations?resources=true&task_states=false").body)

    def allocations_in_pages(self) -> Iterator[dict[str, Any]]:
        page = self.get(path := "/v1/allocations?resources=true&task_states=false&per_page=5000")
        yield from page.body
        while page.next_token:
            page = self.get(f"{path}&next_token={page.next_token}")
            yield from page.body

    def settle(self, eval_id: str, deadline: float) -> int | None:
        """Blocks until the evaluation, or the retry it failed over to, is done. Returns its index; None if late."""
        index = 0
        while (left := deadline - time.monotonic()) > 0:
            # At most a second at a time: a server may add a sixteenth of the wait as jitter.
            evaluation, index, _ = self.get(f"/v1/evaluation/{eval_id}?index={index}&wait={min(left, 1):.3f}s")
            if evaluation["Status"] in ("pending", "blocked"):
                continue
            if evaluation["Status"] != "failed" or not evaluation.get("BlockedEval"):
                return int(evaluation["ModifyIndex"])
            eval_id, index = evaluation["BlockedEval"], 0
        return None

    def run(self, registration: bytes, seconds: float = 30) -> None:
        """Registers a job and waits for the scheduler to finish with it."""
        if self.settle(self.call(registration).body["EvalID"], time.monotonic() + seconds) is None:
            raise TimeoutError(f"no finished evaluation in {seconds:g} s")


def fan_out(pool: Sequence[Connection], requests: Sequence[bytes]) -> list[Reply]:
    """Keeps one request in flight on each connection; the replies come back in the order asked."""
    for connection, request in zip(pool, requests, strict=False):
        connection.send(request)
    replies = []
    for i in range(len(requests)):
        connection = pool[i % len(pool)]
        replies.append(connection.receive())
        if i + len(pool) < len(requests):
            connection.send(requests[i + len(pool)])
    return replies
