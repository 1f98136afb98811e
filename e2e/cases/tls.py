#!/usr/bin/env python3
"""Mutual TLS, with certificates by Berth, Nomad and OpenSSL. Run `eval "$(lab/install)"` first."""

import http.client
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from common import BIN, Agent, ApiError, Host, Lab, case, job, main, mentions, sh, until

import components  # isort: skip (common puts the lab on the path)

SERVER = "server {\n enabled = true\n bootstrap_expect = 1\n}\n"
ROLES = ("server", "client", "cli")
CA = "nomad-agent-ca.pem"


def run(folder: Path, *argv: str, **env: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL,
                          env={"PATH": os.environ["PATH"], "HOME": str(folder), **env})


def output(folder: Path, *argv: str, **env: str) -> str:
    done = run(folder, *argv, **env)
    assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
    return done.stdout


def authority(lab: Lab, name: str, ca_by: str = BIN, certificates_by: str = BIN) -> Path:
    (folder := lab.folder / name).mkdir()
    output(folder, ca_by, "tls", "ca", "create")
    for role in ROLES:
        output(folder, certificates_by, "tls", "cert", "create", f"-{role}")
    return folder


def pair(folder: Path, role: str) -> tuple[str, str]:
    return f"{folder}/global-{role}-nomad.pem", f"{folder}/global-{role}-nomad-key.pem"


def block(ca: Path, files: tuple[str, str], more: str = "") -> str:
    return ("tls {\n http = true\n rpc = true\n verify_server_hostname = true\n verify_https_client = true\n"
            f' ca_file = "{ca}"\n cert_file = "{files[0]}"\n key_file = "{files[1]}"\n {more}\n}}\n')


class Caller:
    """One HTTPS connection to an agent."""

    def __init__(self, agent: Agent, ca: Path, files: tuple[str, str], tls12_suites: str = "") -> None:
        context = ssl.create_default_context(cafile=ca)
        context.load_cert_chain(*files)
        if tls12_suites:
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.set_ciphers(tls12_suites)
        self.socket = context.wrap_socket(socket.create_connection((agent.host.ip, 4646), 20),
                                          server_hostname="localhost")
        self.http = http.client.HTTPConnection(agent.host.ip)
        self.http.sock = self.socket

    def get(self, path: str, headers: dict[str, str] | None = None) -> Any:
        self.http.request("GET", path, headers=headers or {})
        if (reply := self.http.getresponse()).status != 200:
            raise ApiError(reply.status, reply.read().decode())
        return json.loads(reply.read())


def ask(agent: Agent, folder: Path, path: str) -> Any:
    return Caller(agent, folder / CA, pair(folder, "cli")).get(path)


def environment(host: Host, folder: Path) -> dict[str, str]:
    return {"NOMAD_ADDR": f"https://{host.ip}:4646", "NOMAD_CACERT": str(folder / CA),
            "NOMAD_CLIENT_CERT": pair(folder, "cli")[0], "NOMAD_CLIENT_KEY": pair(folder, "cli")[1],
            "NOMAD_TLS_SERVER_NAME": "localhost"}


def logged(agent: Agent, *texts: str) -> None:
    for text in texts:
        until(f"{text!r} in the log of {agent.host.name}", lambda: text in agent.log(), 40)  # noqa: B023


def reload(agent: Agent, outcome: str = "configuration reloaded") -> None:
    before = agent.log().count(outcome)
    agent.process.send_signal(signal.SIGHUP)
    until(f"{outcome!r} at {agent.host.name}", lambda: agent.log().count(outcome) > before)


def install(live: Path, certificates: Path, *authorities: Path) -> None:
    live.mkdir(exist_ok=True)
    (live / CA).write_text("".join((folder / CA).read_text() for folder in authorities))
    for file in certificates.glob("global-*"):
        shutil.copy(file, live)


def fails(act: Any) -> bool:
    try:
        act()
    except (OSError, http.client.HTTPException):
        return True
    return False


@case
def both_command_lines_work_and_every_refusal_names_its_cause(lab: Lab) -> None:
    ours, theirs = authority(lab, "ours"), authority(lab, "theirs")
    output(ours, BIN, "tls", "cert", "create", "-client", "-region=eu")
    ca = ours / CA
    server = lab.agent(lab.host("s"), SERVER + block(ca, pair(ours, "server")))
    impostor = lab.agent(lab.host("impostor"), SERVER + block(ca, pair(ours, "client")))
    until("leader", lambda: ask(server, ours, "/v1/status/leader"))
    logged(impostor, "a server needs server.global.nomad", "agent started")
    member = lab.client(lab.host("member"), server, extra=block(ca, pair(ours, "client")))
    abroad = (f"{ours}/eu-client-nomad.pem", f"{ours}/eu-client-nomad-key.pem")
    refused = [
        (lab.client(lab.host(name), to, extra=extra), to, heard, noted) for name, to, extra, heard, noted in [
            ("stranger", server, block(ca, pair(theirs, "client")), "does not trust the authority",
             "signed by an unknown authority"),
            ("cli", server, block(ca, pair(ours, "cli")), "refused: the certificate is for cli.global.nomad",
             "is for cli.global.nomad"),
            ("abroad", server, block(ca, abroad), "refused: the certificate is for client.eu.nomad",
             "a client needs client.global.nomad"),
            ("plain", server, "", "the server requires TLS", "the caller speaks plain text"),
            ("misled", impostor, block(ca, pair(ours, "client")), "it is no server", ""),
        ]
    ]
    for client, to, heard, noted in refused:
        logged(client, heard)
        logged(to, noted)
    [node] = until("a node", lambda: ask(server, ours, "/v1/nodes"))
    assert node["Name"] == "member" and ask(member, ours, f"/v1/node/{node['ID']}")["TLSEnabled"]
    assert ask(impostor, ours, "/v1/nodes") == []

    env = environment(server.host, ours)
    (ours / "web.hcl").write_text(job("web", ""))
    output(ours, BIN, "job", "run", "-detach", "web.hcl", **env)
    [alloc] = until("a task", lambda: ask(server, ours, "/v1/allocations?filter=ClientStatus==running"))
    for binary in (BIN, components.program("nomad")):
        mentions(output(ours, binary, "node", "status", **env), "member", "ready")
        mentions(output(ours, binary, "alloc", "exec", alloc["ID"], "/bin/echo", "inside", **env), "inside")
    (folder := lab.folder / "authorities").mkdir()
    shutil.copy(ca, folder)
    flags = [f"-address={env['NOMAD_ADDR']}", "-client-cert", pair(ours, "cli")[0], "-client-key", pair(ours, "cli")[1]]
    for trust in (["-tls-skip-verify"], [f"-ca-path={folder}", "-tls-server-name=server.global.nomad"]):
        mentions(output(ours, BIN, "node", "status", *flags, *trust), "member")
    for change, cause in [
        ({"NOMAD_CACERT": str(theirs / CA)}, "unknown authority; name its authority with -ca-cert"),
        ({"NOMAD_TLS_SERVER_NAME": ""}, f"is for server.global.nomad, localhost, 127.0.0.1, not for {server.host.ip}"),
        ({"NOMAD_CLIENT_CERT": "", "NOMAD_CLIENT_KEY": ""}, "requires a client certificate"),
        ({"NOMAD_CLIENT_KEY": pair(ours, "client")[1]}, "the key does not match"),
        ({"NOMAD_ADDR": server.address}, "HTTP request to an HTTPS server"),
        ({"NOMAD_ADDR": f"https://{refused[3][0].host.ip}:4646"}, "answered in plain text"),
    ]:
        done = run(ours, BIN, "node", "status", **(env | change))
        assert done.returncode == 1 and cause in done.stderr, done.stderr
    assert all(fails(lambda: Caller(server, ca, pair(theirs, "cli")).get("/v1/nodes")) for _ in range(50))
    assert server.log().count("refused an HTTP connection") < 20


@case
def a_running_cluster_gets_tls_and_then_another_authority(lab: Lab) -> None:
    old, new = authority(lab, "old"), authority(lab, "new")
    live = lab.folder / "live"
    server = lab.agent(lab.host("s"), SERVER)
    client = lab.client(lab.host("c"), server)
    server.ready(1)
    logged(server, "without ACLs or TLS")
    server.submit(job("web", ""))
    [alloc] = server.running("web", 1)

    def configure(agent: Agent, role: str, more: str = "") -> None:
        (agent.folder / "agent.hcl").write_text(base[role] + block(live / CA, pair(live, role), more))
        reload(agent)

    def reaches_the_task() -> None:
        until("an answer from the node", lambda: ask(server, live, f"/v1/client/fs/ls/{alloc['ID']}"))
        until("an answer from the server", lambda: ask(client, live, "/v1/jobs"))

    base = {"server": SERVER, "client": (client.folder / "agent.hcl").read_text()}
    install(live, old, old)
    configure(server, "server", "rpc_upgrade_mode = true")
    assert client.api("/v1/jobs")[0]["ID"] == "web"
    configure(client, "client")
    configure(server, "server")
    reaches_the_task()
    until("TLSEnabled", lambda: ask(server, live, f"/v1/node/{alloc['NodeID']}")["TLSEnabled"])

    install(live, old, old, new)
    early = Caller(server, live / CA, pair(old, "cli"))
    shutil.copy(pair(new, "server")[1], live)
    reload(server, "the old one stays")
    logged(server, "the key does not match")
    reaches_the_task()
    for certificates in (old, new):
        install(live, certificates, old, new)
        reload(server)
        reload(client)
        reaches_the_task()
        assert early.get("/v1/status/leader")
    install(live, new, new)
    reload(server)
    reload(client)
    assert fails(lambda: early.get("/v1/status/leader")) and fails(lambda: ask(server, old, "/v1/nodes"))
    reaches_the_task()
    [after] = ask(server, new, "/v1/allocations")
    assert (after["ID"], after["ClientStatus"], after["TaskStates"]["t"]["Restarts"]) == (alloc["ID"], "running", 0)


@case
def three_servers_change_their_authority_and_a_client_cannot_join_them(lab: Lab) -> None:
    old, new, live = authority(lab, "old"), authority(lab, "new"), lab.folder / "live"
    install(live, old, old)
    hosts = [lab.host(name) for name in ("a", "b", "c", "impostor")]
    config = ("server {\n enabled = true\n bootstrap_expect = 3\n server_join {\n retry_interval = \"1s\"\n"
              f" retry_join = {json.dumps([host.ip for host in hosts])}\n}}\n}}\n")
    impostor = lab.agent(hosts[3], config + block(old / CA, pair(old, "client")))
    servers = [lab.agent(host, config + block(live / CA, pair(live, "server"))) for host in hosts[:3]]

    def all_write(value: str) -> None:
        for server in servers:
            put = partial(run, live, BIN, "var", "put", "-force", "a", f"k={value}", **environment(server.host, live))
            until(f"a write at {server.host.name}", lambda: put().returncode == 0, 60)  # noqa: B023
        assert [ask(server, live, "/v1/var/a")["Items"]["k"] for server in servers] == [value] * 3

    all_write("first")
    logged(servers[0], f"from {impostor.host.ip}: the certificate is for client.global.nomad")
    for step, folders in enumerate([(old, old, new), (new, old, new), (new, new)]):
        install(live, *folders)
        for server in servers:
            reload(server)
        all_write(str(step))
    members = ask(servers[0], live, "/v1/agent/members")["Members"]
    assert sorted(member["Name"] for member in members) == ["a.global", "b.global", "c.global"]
    assert sorted(ask(servers[0], live, "/v1/status/peers")) == [f"{host.ip}:4647" for host in hosts[:3]]


@case
def a_clients_certificate_gives_no_rights_and_no_other_nodes_place(lab: Lab) -> None:
    ours = authority(lab, "ours")
    as_server, as_client = (block(ours / CA, pair(ours, role)) + "acl {\n enabled = true\n}" for role in ROLES[:2])
    server = lab.agent(lab.host("s"), SERVER + as_server)
    member = lab.client(lab.host("member"), server, extra=as_client)
    until("leader", lambda: ask(server, ours, "/v1/status/leader"))
    bootstrap = [components.program("nomad"), "acl", "bootstrap", "-json"]
    token = json.loads(output(ours, *bootstrap, **environment(server.host, ours)))["SecretID"]

    def read(path: str) -> Any:
        return Caller(server, ours / CA, pair(ours, "cli")).get(path, {"X-Nomad-Token": token})

    [node] = until("a node", lambda: read("/v1/nodes"))
    for agent in (server, member):
        try:
            Caller(agent, ours / CA, pair(ours, "client")).get("/v1/jobs")
        except ApiError as error:
            assert error.status == 403
        else:
            raise AssertionError("a certificate stood in for a token")
        assert "listens on" not in agent.log()

    (state := lab.folder / "stolen").mkdir()
    (state / "client-id").write_text(node["ID"])
    thief = lab.client(lab.host("thief"), server, f'state_dir = "{state}"', as_client)
    logged(thief, "another machine has registered with this node's ID")
    assert [(it["ID"], it["Name"]) for it in read("/v1/nodes")] == [(node["ID"], "member")]
    assert read(f"/v1/client/stats?node_id={node['ID']}")["Memory"]

    events = Caller(server, ours / CA, pair(ours, "cli")).http
    events.request("GET", "/v1/event/stream?topic=Node&index=1", headers={"X-Nomad-Token": token})
    event = next(line for line in events.getresponse() if b"NodeRegistration" in line).decode()
    secret = next(member.folder.rglob("secret-id")).read_text().strip()
    shown = [event, read("/v1/nodes?resources=true"), read(f"/v1/node/{node['ID']}"), server.log(), member.log()]
    assert len(secret) == 36 and secret not in str(shown)


@case
def a_connection_ends_with_its_certificate(lab: Lab) -> None:
    ours = authority(lab, "ours")
    server = lab.agent(lab.host("s"), SERVER + block(ours / CA, pair(ours, "server")))
    until("leader", lambda: ask(server, ours, "/v1/status/leader"))
    (ours / "index").touch()
    (ours / "ca.cnf").write_text("[ca]\ndefault_ca=a\n[a]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\n"
                                 "default_md=sha256\ncopy_extensions=copy\npolicy=p\n[p]\nCN=supplied\n")
    brief = (f"{ours}/brief.pem", pair(ours, "cli")[1])
    output(ours, "openssl", "req", "-new", "-key", brief[1], "-subj", "/CN=brief", "-out", "brief.csr",
           "-addext", "subjectAltName=DNS:server.global.nomad")
    end = datetime.now(UTC) + timedelta(seconds=5)
    output(ours, "openssl", "ca", "-batch", "-config", "ca.cnf", "-cert", CA, "-keyfile", "nomad-agent-ca-key.pem",
           "-in", "brief.csr", "-out", brief[0], "-enddate", f"{end:%y%m%d%H%M%SZ}")
    caller = Caller(server, ours / CA, brief)
    assert caller.get("/v1/status/leader")
    until("the connection's end", lambda: fails(lambda: caller.get("/v1/status/leader")), 20)
    assert fails(lambda: Caller(server, ours / CA, brief).get("/v1/nodes"))
    logged(server, "its certificate expired at")
    (server.folder / "agent.hcl").write_text(SERVER + block(ours / CA, brief))
    reload(server, "the old one stays")
    logged(server, "brief.pem: the certificate expired at")
    assert ask(server, ours, "/v1/status/leader")


@case
def openssl_chains_versions_and_suites(lab: Lab) -> None:
    (folder := lab.folder / "pki").mkdir()

    def make(stem: str, kind: str, signer: str, extension: str) -> None:
        key = ["rsa:2048"] if kind == "rsa" else ["ec", "-pkeyopt", f"ec_paramgen_curve:{kind}"]
        signed = ["-CA", f"{signer}.pem", "-CAkey", f"{signer}-key.pem"] if signer else []
        output(folder, "openssl", "req", "-x509", "-config", "/dev/null", "-nodes", "-newkey", *key, *signed, "-subj",
               f"/CN={stem}", "-addext", extension, "-out", f"{stem}.pem", "-keyout", f"{stem}-key.pem")
        output(folder, "openssl", "pkey", "-traditional", "-in", f"{stem}-key.pem", "-out", "key")
        (folder / "key").rename(folder / f"{stem}-key.pem")

    make("nomad-agent-ca", "rsa", "", "basicConstraints=critical,CA:TRUE")
    make("middle", "P-384", "nomad-agent-ca", "basicConstraints=critical,CA:TRUE")
    for role, kind in (("server", "rsa"), ("client", "P-384")):
        make(f"global-{role}-nomad", kind, "middle", f"subjectAltName=DNS:{role}.global.nomad,DNS:localhost")
        file = Path(pair(folder, role)[0])  # with its intermediate, and as Windows would save it
        file.write_text(file.read_text() + (folder / "middle.pem").read_text(), "utf-8-sig", newline="\r\n")
    output(folder, BIN, "tls", "cert", "create", "-cli")
    ca, cli = folder / CA, pair(folder, "cli")
    suites = 'tls_cipher_suites = "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305, TLS_RSA_WITH_AES_128_CBC_SHA"'
    server = lab.agent(lab.host("s"), SERVER + block(ca, pair(folder, "server"), suites))
    logged(server, "agent started", "TLS_RSA_WITH_AES_128_CBC_SHA is weak")
    client = lab.client(lab.host("c"), server, extra=block(ca, pair(folder, "client"), 'tls_min_version = "tls13"'))
    until("a node", lambda: "ready" in run(folder, BIN, "node", "status", **environment(client.host, folder)).stdout)
    assert Caller(server, ca, cli, "ECDHE+CHACHA20").get("/v1/nodes")
    assert fails(lambda: Caller(server, ca, cli, "ECDHE+AESGCM")) and fails(lambda: Caller(client, ca, cli, "ALL"))

    output(folder, "openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=alone", "-out", "alone.pem",
           "-keyout", "alone-key.pem", "-addext", "subjectAltName=DNS:localhost")
    files = f'cert_file = "{folder}/alone.pem"\n key_file = "{folder}/alone-key.pem"'
    (server.folder / "agent.hcl").write_text(SERVER + f"tls {{\n http = true\n {files}\n}}")
    reload(server)
    output(folder, BIN, "job", "status", f"-address=https://{server.host.ip}:4646", "-ca-cert=alone.pem",
           "-tls-server-name=localhost")


@case
def nomad_takes_our_certificates_and_signs_with_our_authority(lab: Lab) -> None:
    nomad = components.program("nomad")
    ours, mixed = authority(lab, "ours", nomad, BIN), authority(lab, "mixed", BIN, nomad)
    sh("openssl", "verify", "-x509_strict", "-CAfile", str(mixed / CA), pair(mixed, "server")[0])
    assert sorted(file.name for file in ours.iterdir()) == sorted(file.name for file in mixed.iterdir())
    assert {file.stat().st_mode & 0o777 for folder in (ours, mixed) for file in folder.glob("*-key.pem")} == {0o600}
    for folder in (ours, mixed):
        for words in (["ca", "info", CA], ["cert", "info", pair(folder, "server")[0]]):
            assert output(folder, BIN, "tls", *words) == output(folder, nomad, "tls", *words)
    Path(pair(mixed, "cli")[0]).unlink()
    before = {file: file.read_text() for file in mixed.iterdir()}
    for words in ("ca create", "cert create -cli", "cert create", "cert create -server -client", "ca create -domain=x",
                  "cert create -client -region=../x", "cert create -client -region=a -days=0"):
        assert run(mixed, BIN, "tls", *words.split()).returncode == 1, words
    assert before == {file: file.read_text() for file in mixed.iterdir()}

    host = lab.host("peer")
    (config := lab.folder / "peer.hcl").write_text(
        f'data_dir = "{lab.folder}/peer"\nbind_addr = "{host.ip}"\n' + SERVER + block(ours / CA, pair(ours, "server")))
    quiet = Path(components.__file__).with_name("peer.hcl")
    peer = subprocess.Popen(host.argv(nomad, "agent", f"-config={quiet}", f"-config={config}"),
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        env = environment(host, ours)
        until("Nomad's answer", lambda: run(ours, BIN, "job", "status", **env).returncode == 0, 60, 0.2)
    finally:
        peer.kill()
        peer.wait()


if __name__ == "__main__":
    main()
