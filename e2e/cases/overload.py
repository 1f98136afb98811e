#!/usr/bin/env python3
"""An agent at its limits refuses quickly, and its nodes' heartbeats go on. The load is bounded and stays in the lab."""

import http.client
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor

from common import Agent, ApiError, Host, Lab, case, job, main, until

OPEN_FILES = 5120
CONNECTIONS = OPEN_FILES * 5 // 16
WAITS, STREAMS, WRITES = CONNECTIONS * 2 // 3, CONNECTIONS // 4, CONNECTIONS // 2


class SmallHost(Host):
    def argv(self, *command: str) -> list[str]:
        return super().argv("prlimit", f"--nofile={OPEN_FILES}", *command)


def send(agent: Agent, text: str, port: int = 4646) -> socket.socket:
    connection = socket.create_connection((agent.host.ip, port), 20)
    connection.sendall(text.encode())
    return connection


def get(agent: Agent, path: str) -> socket.socket:
    return send(agent, f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n")


def answer(connection: socket.socket) -> http.client.HTTPResponse:
    (reply := http.client.HTTPResponse(connection)).begin()
    return reply


def answered(connections: list[socket.socket]) -> list[socket.socket]:
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    ready = {number for number, _ in poll.poll(0)}
    return [connection for connection in connections if connection.fileno() in ready]


def one_is_refused(connections: list[socket.socket], status: int, reason: str) -> None:
    """Takes the refused one out."""
    [refused] = until(f"refusal for {reason}", lambda: answered(connections))
    reply = answer(refused)
    assert (reply.status, reply.getheader("Retry-After")) == (status, "1") and reason in reply.read().decode()
    connections.remove(refused)
    refused.close()


def release(agent: Agent, connections: list[socket.socket]) -> None:
    for connection in connections:
        connection.close()
    until("closed connections", lambda: not agent.host.run("ss", "-Htn", "state", "close-wait", "sport", "4646"))


@case
def each_limit_refuses_at_once_while_heartbeats_go_on(lab: Lab) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    server = lab.agent(SmallHost("s", 100), """
        server {\n enabled = true\n bootstrap_expect = 1\n min_heartbeat_ttl = "1s"\n heartbeat_grace = "2s"\n}
        limits {\n http_max_conns_per_client = 0\n rpc_max_conns_per_client = 0\n}""")
    client = lab.client(lab.host("c"), server)
    server.ready(1)
    server.submit(job("web", ""))
    [alloc] = server.running("web", 1)

    index = answer(get(server, "/v1/namespaces")).getheader("X-Nomad-Index")
    waits = [get(server, f"/v1/namespaces?index={index}") for _ in range(WAITS + 1)]
    one_is_refused(waits, 429, f"{WAITS} blocking queries")
    streams = [get(server, "/v1/event/stream") for _ in range(STREAMS + 1)]
    assert sorted(answer(stream).status for stream in streams) == [200] * STREAMS + [429]
    server.api("/v1/namespace/new", {"Name": "new"})
    assert all(b'"new"' in answer(wait).read() for wait in waits)
    release(server, waits + streams)

    unfinished = "PUT /v1/var/a HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{"
    writes = [send(server, unfinished) for _ in range(WRITES + 1)]
    one_is_refused(writes, 429, f"{WRITES} writes")
    assert server.api("/v1/jobs")
    release(server, writes)

    heads = [send(server, "GET /v1/jo") for _ in range(CONNECTIONS + 1)]
    one_is_refused(heads, 503, f"{CONNECTIONS} connections")
    silent = [send(server, "", 4647) for _ in range(OPEN_FILES // 2)]
    assert client.api("/v1/var/a", {"Items": {"k": "v"}})["Path"] == "a"
    # This outlasts the node's lease.
    until("the end of the silent connections", lambda: len(answered(silent)) == len(silent))
    release(server, heads + silent)

    def write(number: int) -> int:
        try:
            return 200 if server.api(f"/v1/var/load/{number}", {"Items": {"k": "v"}}) else 0
        except ApiError as error:
            return error.status

    with ThreadPoolExecutor(100) as pool:
        statuses = list(pool.map(write, range(1000)))
    assert set(statuses) <= {200, 429} and len(server.api("/v1/vars?prefix=load/")) == statuses.count(200)

    crowd = [send(client, "GET /v1/jo") for _ in range(101)]
    one_is_refused(crowd, 429, "http_max_conns_per_client")
    assert "heartbeat missed" not in str(server.api(f"/v1/node/{alloc['NodeID']}")["Events"])
    assert server.running("web", 1)[0]["ID"] == alloc["ID"] and "Too many open files" not in server.log()


if __name__ == "__main__":
    main()
