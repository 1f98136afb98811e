#!/usr/bin/env python3
"""Access control. Run `eval "$(lab/install)"` first. What is not behind `IS_PEER` holds for the peer too."""

from __future__ import annotations

import http.client
import json
import os
import subprocess
import urllib.error
import urllib.request
import uuid
from dataclasses import dataclass
from typing import Any

from common import BIN, IS_PEER, Agent, ApiError, Lab, case, job, main, mentions, port, until

import components  # isort: skip (common puts the lab on the path)

SECRET = "11111111-2222-3333-4444-555555555555"
ACL = 'acl {\n enabled = true\n token_ttl = "1s"\n policy_ttl = "1s"\n token_min_expiration_ttl = "1s"\n}\n'
SERVER = "server {\n enabled = true\n bootstrap_expect = 1\n}\n"
WEB = job("web", port("http", static=8080), group='service {\n name = "web"\n provider = "nomad"\n}',
          task="identity {\n file = true\n}").replace("exec sleep", "echo up; exec sleep")


@dataclass
class Caller:
    """One token at one agent."""

    agent: Agent
    secret: str = ""

    def at(self, agent: Agent) -> Caller:
        return Caller(agent, self.secret)

    def open(self, line: str, body: Any = None) -> Any:
        method, path = line.split(" ")
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.secret}"} if self.secret else {}
        request = urllib.request.Request(f"{self.agent.address}/v1/{path}", data, headers, method=method)
        try:
            return urllib.request.urlopen(request, timeout=60)
        except urllib.error.HTTPError as error:
            raise ApiError(error.code, error.read().decode()) from None

    def ask(self, line: str, body: Any = None) -> Any:
        with self.open(line, body) as reply:
            return json.loads(reply.read() or "null")

    def status(self, line: str, body: Any = None) -> int:
        try:
            with self.open(line, body) as reply:
                return int(reply.status)
        except ApiError as error:
            return error.status

    def run(self, *args: str, stdin: str = "", binary: str = BIN, **env: str) -> subprocess.CompletedProcess[str]:
        env |= {"PATH": os.environ["PATH"], "NOMAD_ADDR": self.agent.address, "NOMAD_TOKEN": self.secret}
        return subprocess.run([binary, *args], input=stdin, capture_output=True, text=True, timeout=120, env=env)

    def cli(self, *args: str, stdin: str = "", binary: str = BIN) -> str:
        done = self.run(*args, stdin=stdin, binary=binary)
        assert done.returncode == 0, f"{args}: {done.stdout}{done.stderr}"
        return done.stdout

    def grant(self, rules: str, **fields: str) -> Caller:
        name = str(uuid.uuid4())
        self.ask(f"PUT acl/policy/{name}", {"Name": name, "Rules": rules})
        token = self.ask("PUT acl/token", {"Type": "client", "Policies": [name], **fields})
        return Caller(self.agent, token["SecretID"])

    def revoke(self, other: Caller) -> None:
        self.ask("DELETE acl/token/" + other.at(self.agent).ask("GET acl/token/self")["AccessorID"])

    def start(self, text: str, name: str = "web") -> dict[str, Any]:
        self.cli("job", "run", "-detach", "-", stdin=text)
        return self.running(name)

    def running(self, name: str, but: str = "") -> dict[str, Any]:
        def probe() -> list[dict[str, Any]]:
            allocs = self.ask(f"GET job/{name}/allocations")
            return [a for a in allocs if a["ClientStatus"] == "running" and a["ID"] != but]

        return until(f"running {name}", probe, 90)[0]


def may(*capabilities: str, namespace: str = "default") -> str:
    return f'namespace "{namespace}" {{ capabilities = {json.dumps(capabilities)} }}\n'


def variables(path: str, capability: str, namespace: str = "default") -> str:
    return f'namespace "{namespace}" {{ variables {{ path "{path}" {{ capabilities = ["{capability}"] }} }} }}\n'


def bootstrap(agent: Agent) -> Caller:
    until("leader", lambda: agent.api("/v1/status/leader"), 60)
    mentions(Caller(agent).cli("acl", "bootstrap", "-", stdin=SECRET + "\n"), f"Secret ID    = {SECRET}")
    return Caller(agent, SECRET)


@case
def each_right_opens_its_routes(lab: Lab) -> None:
    admin = bootstrap(lab.agent(lab.host("n1"), SERVER + "client {\n enabled = true\n}\n" + ACL))
    alloc = admin.start(WEB)
    a, n, spec = alloc["ID"], alloc["NodeID"], {"Job": admin.ask("GET job/web")}
    for path in ("a", "nomad/jobs/web", "nomad/jobs/db"):
        admin.ask(f"PUT var/{path}", {"Items": {"k": "v"}})
    fine = "list-jobs read-job submit-job plan-job read-logs read-fs alloc-lifecycle purge-job deregister-job".split()
    rules = {name: may(name) for name in fine} | {name: variables("a", name) for name in ("read", "list", "destroy")}
    rules |= {name: f'{name} {{ policy = "read" }}' for name in ("node", "agent", "operator")}
    rules |= {"pool": 'node_pool "*" { policy = "read" }', "elsewhere": 'namespace "other" { policy = "write" }'}
    callers = {name: admin.grant(text) for name, text in rules.items()} | {"nobody": Caller(admin.agent)}
    identity = admin.agent.folder / "data" / "alloc" / a / "t" / "secrets" / "nomad_token"
    callers["task"] = Caller(admin.agent, identity.read_text())
    for line, body, expected in [
        ("GET jobs?namespace=*", None, "list-jobs elsewhere"),
        ("GET job/web", None, "read-job"),
        (f"GET evaluation/{alloc['EvalID']}", None, "read-job"),
        ("PUT job/web/plan", spec, "submit-job plan-job"),
        ("PUT jobs", spec, "submit-job"),
        ("DELETE job/absent", None, "submit-job purge-job deregister-job"),
        ("DELETE job/absent?purge=true", None, "submit-job purge-job"),
        (f"GET client/fs/logs/{a}?task=t&type=stdout", None, "read-logs read-fs"),
        (f"GET client/fs/stat/{a}?path=alloc/logs", None, "read-fs"),
        (f"PUT client/allocation/{a}/signal", {"Signal": "SIGCONT"}, "alloc-lifecycle"),
        (f"GET client/allocation/{a}/snapshot", None, ""),
        ("GET service/web", None, "read-job task"),
        ("GET var/a", None, "read"),
        ("GET var/nomad/jobs/web", None, "task"),
        ("GET var/nomad/jobs/db", None, ""),
        (f"GET node/{n}", None, "node"),
        ("GET agent/members", None, "node"),
        ("GET agent/self", None, "agent"),
        ("GET node/pool/default", None, "pool"),
        ("GET operator/scheduler/configuration", None, "operator"),
        ("GET operator/raft/configuration", None, ""),
        ("DELETE var/a", None, "destroy"),
    ]:
        allowed = [name for name, caller in callers.items() if caller.status(line, body) != 403]
        assert allowed == expected.split(), f"{line} is open to {allowed}"
    assert [v["Path"] for v in callers["task"].ask("GET vars")] == ["nomad/jobs/web"]
    admin.cli("acl", "policy", "apply", "-namespace=default", "-job=web", "db", "-", stdin=variables("*/db", "read"))
    assert callers["task"].ask("GET var/nomad/jobs/db")["Items"] == {"k": "v"}
    assert admin.status(f"GET client/fs/cat/{a}?path=t/secrets/nomad_token") != 200 or IS_PEER

    for winner, loser in [("default", "default*"), ("def*", "*l*t*"), ("d*", "*t"), ("de*", "d*l*")]:
        for granted, denied, status in [(winner, loser, 200), (loser, winner, 403)]:
            caller = admin.grant(may("list-jobs", namespace=granted) + may("deny", namespace=denied))
            assert caller.status("GET jobs") == status, (granted, denied)

    mentions(callers["read-job"].cli("job", "status", "web"), "running", a[:8])
    assert admin.grant(may("read-job", "alloc-exec")).run("alloc", "exec", a, "true").returncode != 0
    node_exec = admin.grant(may("read-job", "alloc-exec", "alloc-node-exec"))
    assert node_exec.cli("alloc", "exec", a, "echo", "inside") == "inside\n"
    if not IS_PEER:
        assert callers["read-logs"].cli("alloc", "logs", "-task=t", a) == "up\n"
        mentions(callers["nobody"].run("job", "status").stderr, "403", "Permission denied", "list-jobs", "NOMAD_TOKEN")
        admin.ask("PUT namespace/other", {})
        tenant = admin.grant('namespace "other" { policy = "write" }\nnode { policy = "read" }')
        tenant.cli("job", "run", "-detach", "-namespace=other", "-", stdin=job("rival", port("http", static=8080)))
        for told in (tenant.run("job", "why", "-namespace=other", "rival").stdout, tenant.cli("node", "ports", n)):
            assert "another namespace" in told and "web" not in told and a[:8] not in told, told
    admin.cli("job", "stop", "-detach", "web")
    until("the identity to lapse", lambda: callers["task"].status("GET var/nomad/jobs/web") != 200)
    assert not any(caller.secret in admin.agent.log() for caller in [admin, *callers.values()] if caller.secret)


@case
def both_command_lines_manage_acls(lab: Lab) -> None:
    agent = lab.agent(lab.host("s"), SERVER + ACL)
    admin, nomad = bootstrap(agent), components.program("nomad")
    for number, binary in enumerate((BIN, nomad)):
        def acl(*args: str, stdin: str = "", binary: str = binary) -> str:
            return admin.cli("acl", *args, stdin=stdin, binary=binary)

        name = f"ops{number}"
        for policy in ("read", name):
            done = admin.run("acl", "policy", "apply", "-description=d", policy, "-", stdin=may("list-jobs"),
                             binary=binary, NOMAD_NAMESPACE="default")
            assert done.stdout == f'Successfully wrote "{policy}" ACL policy!\n', done.stderr
        assert admin.ask("GET acl/policy/read")["JobACL"] is None
        role = json.loads(acl("role", "create", "-json", f"-name={name}", "-policy=read"))["ID"]
        mentions(acl("role", "update", "-description=on call", f"-policy={name}", role), f"{name},read", "on call")
        made = json.loads(acl("token", "create", "-json", "-ttl=1h", "-name=ci", f"-role-name={name}"))
        accessor, user = made["AccessorID"], Caller(agent, made["SecretID"])
        mentions(acl("token", "update", "-name=cd", "-policy=read", accessor), "= cd", "[read]", role)
        for words in ("policy list", "policy info read", "policy self", "role list", f"role info -by-name {name}",
                      "token list", "token self", f"token info {accessor}"):
            assert acl(*words.split(), binary=BIN) == acl(*words.split(), binary=nomad), words
        mentions(user.cli("acl", "policy", "self", binary=binary), name, "read")
        assert user.status("GET jobs") == 200
        for kind, key in (("token", accessor), ("role", role), ("policy", name)):
            mentions(acl(kind, "delete", key).lower(), "successfully deleted", key)
        assert user.status("GET jobs") == 403

    index = admin.ask("GET acl/token/self")["CreateIndex"]
    mentions(Caller(agent).run("acl", "bootstrap").stderr, f"ACL bootstrap already done (reset index: {index})")
    (agent.folder / "data" / "server" / "acl-bootstrap-reset").write_text(f"{index}\n")
    second = Caller(agent, Caller(agent).ask("PUT acl/bootstrap")["SecretID"])
    assert Caller(agent).run("acl", "bootstrap").returncode == 1
    agent.kill()
    agent.start()
    assert len(until("tokens", lambda: second.ask("GET acl/tokens"), 60)) == 2


def ends(stream: Any) -> None:
    """Reads to the end. A stream that goes on sends heartbeats, so it would not time out by itself."""

    def has_ended() -> bool:
        try:
            return not stream.read1()
        except http.client.IncompleteRead:
            return True

    until("end of the stream", has_ended)


@case
def clients_guard_their_own_doors(lab: Lab) -> None:
    server = lab.agent(lab.host("s"), SERVER + ACL)
    admin = bootstrap(server)
    clients = {name: lab.client(lab.host(name), server, extra=ACL) for name in ("a", "b")}
    until("two nodes", lambda: [n["Status"] for n in admin.ask("GET nodes")] == ["ready"] * 2, 90)
    text = job("db", "", group="ephemeral_disk {\n migrate = true\n}")
    first = admin.start(text.replace("exec sleep", "echo run >> local/runs; cat local/runs; exec sleep"), "db")
    admin.cli("node", "drain", "-enable", "-yes", "-detach", first["NodeID"])
    alloc = admin.running("db", but=first["ID"])
    home, logs = clients[alloc["NodeName"]], f"GET client/fs/logs/{alloc['ID']}?task=t&type=stdout"
    reader = admin.grant(may("read-logs"))
    until("the migrated disk", lambda: reader.open(logs + "&plain=true").read().endswith(b"run\nrun\n"))

    doors, other = (server, *clients.values()), admin.grant(may("read-job"))
    for door in doors:
        for line, expected in ((logs, [200, 403, 403]), ("GET job/db", [403, 200, 403])):
            statuses = [who.at(door).status(line) for who in (reader, other, Caller(door))]
            # The peer turns some refusals that it forwards into 500.
            assert [403 if IS_PEER and it == 500 else it for it in statuses] == expected, (door.host.name, statuses)
    if IS_PEER:
        return

    revoked = admin.grant(may("read-logs", "read-job", "alloc-exec", "alloc-node-exec"))
    streams = [revoked.at(door).open(line) for door in doors for line in (logs + "&follow=true", "GET event/stream")]
    command = [BIN, "alloc", "exec", f"-address={home.address}", f"-token={revoked.secret}", alloc["ID"]]
    shell = subprocess.Popen([*command, "sh", "-c", "echo in; sleep 600"], stdin=subprocess.DEVNULL,
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert shell.stdout and shell.stdout.readline() == "in\n"
    admin.revoke(revoked)
    streams.append(admin.grant(may("read-logs"), ExpirationTTL="5s").at(home).open(logs + "&follow=true"))
    for stream in streams:
        ends(stream)
    mentions(shell.communicate(timeout=30)[1], "Permission denied")

    # The node is not shown a token that comes by way of a server.
    unseen = admin.grant(may("read-logs"))
    assert [unseen.at(door).status(logs) for door in doors if door is not home] == [200, 200]
    server.kill()
    assert [who.at(home).status(logs) for who in (unseen, reader, other)] == [503, 200, 403]


if __name__ == "__main__":
    main()
