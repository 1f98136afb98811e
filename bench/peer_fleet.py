"""The peer's counterpart of `berth operator simulate-nodes`: peer_fleet.py -server=IP:PORT FILE

Registers the file's nodes over Nomad's msgpack RPC, then heartbeats for them until killed (an hour at most).
"""

from __future__ import annotations

import argparse
import heapq
import json
import socket
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgpack

CONNECTIONS = 16  # the server answers one call at a time on each, and allows an address 100
LIFETIME = 3600


class Rpc:
    def __init__(self, server: str) -> None:
        host, port = server.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=300)
        self.socket.sendall(b"\x01")  # selects plain RPC, as opposed to Raft, multiplexing or TLS
        self.replies = msgpack.Unpacker(self.socket.makefile("rb", 0), read_size=4096, unicode_errors="replace")

    def call(self, method: str, **args: Any) -> dict[str, Any]:
        request = {"ServiceMethod": method, "Seq": 0}, {"Region": "global", **args}
        self.socket.sendall(b"".join(map(msgpack.packb, request)))
        header, reply = next(self.replies), next(self.replies)
        if header["Error"]:
            raise RuntimeError(f"{method}: {header['Error']}")
        return dict(reply)


def simulate(server: str, nodes: list[dict[str, Any]]) -> None:
    rpc, end = Rpc(server), time.monotonic() + LIFETIME
    beats: list[tuple[float, str, str]] = []  # when due, node, the token it speaks with

    def schedule(node_id: str, token: str, reply: dict[str, Any]) -> None:
        due = time.monotonic() + reply["HeartbeatTTL"] / 1e9
        heapq.heappush(beats, (due, node_id, reply.get("SignedIdentity") or token))

    for node in nodes:
        secret = str(uuid.uuid4())
        schedule(node["ID"], secret, rpc.call("Node.Register", Node=node | {"SecretID": secret}))
    while beats and beats[0][0] < end:
        due, node_id, token = heapq.heappop(beats)
        time.sleep(max(0, due - time.monotonic()))
        schedule(node_id, token, rpc.call("Node.UpdateStatus", NodeID=node_id, Status="ready", AuthToken=token))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-server", required=True)
    parser.add_argument("file", type=Path)
    args = parser.parse_args()
    nodes = json.loads(args.file.read_bytes())
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(lambda i: simulate(args.server, nodes[i::CONNECTIONS]), range(CONNECTIONS)))


if __name__ == "__main__":
    main()
