#!/usr/bin/env python3
"""Variables, files, commands inside tasks and metrics, through Berth's own command line and through every agent."""

from __future__ import annotations

import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import urllib.request
import uuid
from typing import Any

from common import BIN, Agent, ApiError, Lab, case, job, main, mentions, port, until

import components  # isort: skip (common puts the lab on the path)

ACTION = 'action "greet" {\n command = "/bin/sh"\n args = ["-c", "echo hello from $NOMAD_TASK_NAME; exit 3"]\n}'


def run(agent: Agent, line: str, *more: str, stdin: str = "", status: int = 0, binary: str = BIN) -> str:
    done = agent.cli(*line.split(), *more, stdin=stdin, binary=binary)
    assert done.returncode == status, f"`{line}` exited {done.returncode}: {done.stdout[-300:]}{done.stderr[-300:]}"
    return done.stdout + done.stderr


def start(agent: Agent, spec: str) -> str:
    agent.submit(spec)
    return str(agent.running("app", 1)[0]["ID"])


def refused(agent: Agent, path: str) -> int:
    try:
        agent.api(path)
    except ApiError as error:
        return error.status
    raise AssertionError(f"{path} was answered")


def is_running(marker: str) -> bool:
    return subprocess.run(["pgrep", "-xf", f"sleep {marker}"], capture_output=True, check=False).returncode == 0


def linger(agent: Agent, alloc: str, marker: str) -> subprocess.Popen[bytes]:
    """A session whose command waits for a child."""
    argv = [BIN, "alloc", "exec", f"-address={agent.address}", alloc, "sh", "-c", f"sleep {marker}; true"]
    session = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    until("the command's start", lambda: is_running(marker))
    return session


def on_terminal(agent: Agent, alloc: str, binary: str = BIN) -> None:
    master, slave = pty.openpty()
    seen = bytearray()

    def resize(rows: int, columns: int) -> None:
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def answers(line: bytes, wanted: bytes) -> bool:
        os.write(master, line)
        while select.select([master], [], [], 0.1)[0]:
            seen.extend(os.read(master, 4096))
        return wanted in seen

    resize(31, 97)
    before = termios.tcgetattr(slave)
    session = subprocess.Popen([binary, "alloc", "exec", f"-address={agent.address}", alloc, "sh"],
                               stdin=slave, stdout=slave, stderr=slave)
    until("the first size", lambda: answers(b"stty size\n", b"31 97"))
    resize(40, 120)
    until("the new size", lambda: session.send_signal(signal.SIGWINCH) or answers(b"stty size\n", b"40 120"))
    os.write(master, b"sleep 7001\n")
    until("a foreground job", lambda: is_running("7001"))
    os.write(master, b"\x03")
    until("its end by Ctrl-C", lambda: not is_running("7001"))
    until("the shell's exit", lambda: answers(b"exit 5\n", b"never") or session.poll() is not None)
    assert session.returncode == 5, bytes(seen[-400:])
    assert termios.tcgetattr(slave) == before, "the terminal was left in raw mode"


def streams_and_hangup(agent: Agent, alloc: str) -> None:
    text = "".join(f"{number}\n" for number in range(200_000))
    done = agent.cli("alloc", "exec", alloc, "sh", "-c", "cat; echo $NOMAD_ALLOC_ID >&2; exit 7", stdin=text)
    assert (done.returncode, done.stderr) == (7, f"{alloc}\n") and done.stdout == text, done.stderr
    session = linger(agent, alloc, "7002")
    session.kill()
    session.wait()
    until("the command's end with its connection", lambda: not is_running("7002"))
    on_terminal(agent, alloc)


@case
def variables(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    run(agent, "var put app/db user=ada password=-", stdin="lovelace-1815\n")
    conflict = run(agent, "var put app/db user=bob", status=1)
    assert "Check-and-Set conflict" in conflict and "lovelace" not in conflict, conflict
    run(agent, "var put - user=bob", stdin=run(agent, "var get -out hcl app/db"))
    assert run(agent, "var list -out terse app") == "app/db\n"

    for ending in (signal.SIGKILL, signal.SIGINT):  # from the log, and then from a snapshot
        agent.kill(ending)
        holders = [file for file in agent.folder.rglob("*") if file.is_file() and b"lovelace" in file.read_bytes()]
        assert not holders, holders
        agent.start()
        agent.ready(1)
        assert json.loads(run(agent, "var get app/db"))["Items"] == {"user": "bob", "password": "lovelace-1815\n"}
    mentions(run(agent, "var purge -check-index 1 app/db", status=1), "Check-and-Set conflict")
    run(agent, "var purge app/db")
    mentions(run(agent, "var get -item user app/db", status=1), "Variable not found")


@case
def through_every_agent(lab: Lab) -> None:
    """The allocation's node, the server, and a client that has to ask the server."""
    server = lab.agent(lab.host("s1"), "server {\n enabled = true\n bootstrap_expect = 1\n}\n")
    worker = lab.client(lab.host("n1"), server)
    bystander = lab.client(lab.host("n2"), server, 'node_pool = "other"')
    server.ready(2)
    alloc = start(server, job("app", "", task=ACTION))
    nomad = components.program("nomad")
    run(worker, "exec", alloc, "sh", "-c", "seq 3 >local/note; echo x >secrets/key; ln -s /etc local/out")
    for agent in (worker, server, bystander):
        streams_and_hangup(agent, alloc)
        assert run(agent, "alloc fs -n 2", alloc, "t/local/note") == "2\n3\n"
        mentions(run(agent, "alloc fs -job app t"), "local/", "secrets/")
        for path in ("t/secrets/key", "t/local/out/passwd", "../../x"):
            assert refused(agent, f"/v1/client/fs/cat/{alloc}?path={path}") == 403, path
        assert run(agent, "job action -job app greet", status=3) == "hello from t\n"
    assert run(server, "action -job app -group g -task t greet", status=3, binary=nomad) == "hello from t\n"
    on_terminal(server, alloc, nomad)
    mentions(run(bystander, "alloc exec", alloc, "no-such-program", status=127), "no-such-program", "does not exist")


@case
def commands_end_with_the_agent_and_the_task(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    alloc = start(agent, job("app", ""))
    session = linger(agent, alloc, "7003")
    agent.kill()
    assert session.wait(10) == 1
    until("the command's end with the agent", lambda: not is_running("7003"))
    agent.start()
    until("the task, taken up again", lambda: agent.cli("exec", alloc, "true").returncode == 0)
    session = linger(agent, alloc, "7004")
    run(agent, "alloc restart", alloc)
    assert session.wait(10) == 137
    until("the command's end with the task", lambda: not is_running("7004"))

    (agent.folder / "agent.hcl").write_text(
        (agent.folder / "agent.hcl").read_text().replace("client {", "client {\n disable_remote_exec = true"))
    agent.process.send_signal(signal.SIGHUP)
    until("a refusal", lambda: "disable_remote_exec" in agent.cli("exec", alloc, "true").stderr)


@case
def a_command_has_only_what_its_isolated_task_has(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    alloc = start(agent, job("app", 'mode = "bridge"').replace('"raw_exec"', '"exec"'))

    def facts(process: str) -> str:
        return run(agent, "exec", alloc, "sh", "-c", f"p=/proc/{process}; cat $p/cgroup; readlink $p/cwd $p/ns/*; "
                   "grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp)' $p/status")

    assert facts("$$") == facts("1"), f"{facts('$$')}\n{facts('1')}"
    assert run(agent, "exec", alloc, "sh", "-c", f"test -e {agent.folder} || echo $NOMAD_TASK_DIR") == "/local\n"
    streams_and_hangup(agent, alloc)


@case
def commands_in_a_container(lab: Lab) -> None:
    host = lab.host("n1")
    engine = components.docker(lab, host)
    agent = lab.single(host, extra=f'plugin "docker" {{\n config {{\n endpoint = "{engine.endpoint}"\n}}\n}}')
    spec = job("app", "").replace('"raw_exec"', '"docker"').replace("config {", f'config {{\n image = "{engine.image}"')
    streams_and_hangup(agent, start(agent, spec))


@case
def metrics(lab: Lab) -> None:
    telemetry = "telemetry {\n prometheus_metrics = true\n publish_allocation_metrics = true\n}"
    agent = lab.single(lab.host("n1"), extra=telemetry)
    check = 'check {\n type = "tcp"\n interval = "1s"\n timeout = "1s"\n}'
    service = f'service {{\n name = "web"\n provider = "nomad"\n port = "http"\n{check}\n}}'
    start(agent, job("app", port("http"), listen="${NOMAD_PORT_http}", group=service))

    def values(name: str) -> list[Any]:
        return [gauge["Value"] for gauge in agent.api("/v1/metrics")["Gauges"] if gauge["Name"] == f"nomad.{name}"]

    until("a passing check", lambda: values("client.checks.passing") == [1])
    assert sum(values("client.ports.held")) == 1
    assert values("client.allocs.memory.allocated") == [16 << 20]
    assert values("client.host.memory.total") == []
    with urllib.request.urlopen(f"{agent.address}/v1/metrics?format=prometheus", timeout=10) as reply:
        text = reply.read().decode()
    mentions(text, 'job="app",namespace="default",task_group="g"} 1', "nomad_client_allocated_cpu{",
             "# TYPE nomad_client_allocs_running counter")

    [alloc] = agent.running("app", 1)
    agent.api(f"/v1/client/allocation/{alloc['ID']}/restart", {"TaskName": "t"})
    wanted = {"nomad.client.allocs.restart": 1, "nomad.client.allocs.running": 2}
    until("counted restart", lambda: wanted == {
        c["Name"]: c["Count"] for c in agent.api("/v1/metrics")["Counters"] if ".allocs." in c["Name"]})


@case
def simulated_nodes_take_a_job_through_its_deployment(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    real = agent.api(f"/v1/node/{agent.api('/v1/nodes')[0]['ID']}")
    fleet = [real | {"ID": str(uuid.uuid4()), "Name": f"copy-{number}", "Datacenter": "paper"} for number in range(3)]
    command = ["operator", "simulate-nodes", f"-server={agent.host.ip}", "-run", str(file := lab.folder / "nodes.json")]
    for nodes, complaint in [([real], "another machine has registered"), ([real | {"ID": "x"}], "node 1: its ID")]:
        file.write_text(json.dumps(nodes))
        mentions(agent.cli(*command).stderr, complaint)
    file.write_text(json.dumps(fleet))
    simulator = subprocess.Popen([BIN, *command], stdout=subprocess.DEVNULL)
    agent.ready(4)
    agent.submit(job("web", port("http"), count=3, top='datacenters = ["paper"]'))
    assert {alloc["NodeID"] for alloc in agent.running("web", 3)} <= {node["ID"] for node in fleet}
    until("finished deployment", lambda: agent.api("/v1/job/web/deployment")["Status"] == "successful")
    agent.api("/v1/job/web", method="DELETE")
    until("stopped allocations", lambda: {a["ClientStatus"] for a in agent.api("/v1/allocations")} == {"complete"})
    simulator.kill()


if __name__ == "__main__":
    main()
