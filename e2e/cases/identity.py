#!/usr/bin/env python3
"""Root keys, workload identities, the Task API, and secrets from a real Vault."""

import base64
import contextlib
import hashlib
import http.client
import json
import os
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import Agent, Host, Lab, case, main, mentions, template, until

import components  # isort: skip (common puts the lab on the path)

# Keeps each run's variables, and counts runs and signals.
SCRIPT = ("trap 'echo >> local/signals' HUP; env > local/draft; mv local/draft local/env; echo >> local/runs; "
          "while :; do sleep 0.1; done")
SHA256_INFO = bytes.fromhex("3031300d060960864801650304020105000420")


def cluster(lab: Lab, server_block: str = "", extra: str = "") -> tuple[Agent, Agent]:
    extra += '\nlog_level = "trace"'
    server = lab.agent(lab.host("s"), f"server {{\n enabled = true\n bootstrap_expect = 1\n{server_block}\n}}\n{extra}")
    client = lab.client(lab.host("c"), server, extra=extra)
    server.ready(1)
    return server, client


class Task:
    """The only task of a job, as its files and events show it."""

    def __init__(self, server: Agent, client: Agent, name: str, *templates: dict[str, Any], **fields: Any) -> None:
        task = {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/sh", "args": ["-c", SCRIPT]},
                "Resources": {"CPU": 10, "MemoryMB": 16}, "Templates": templates, **fields}
        group = {"Name": "g", "Tasks": [task], "ReschedulePolicy": {"Attempts": 0, "Unlimited": False}}
        server.api("/v1/jobs", {"Job": {"ID": name, "TaskGroups": [group]}})
        self.server = server
        self.alloc = until("allocation", lambda: server.api(f"/v1/job/{name}/allocations"))[0]["ID"]
        self.folder = client.folder / "data/alloc" / self.alloc / "t"

    def state(self) -> dict[str, Any]:
        return dict((self.server.api(f"/v1/allocation/{self.alloc}").get("TaskStates") or {}).get("t", {}))

    def read(self, path: str) -> str:
        return until(path, (self.folder / path).read_text)

    def count(self, what: str) -> int:
        return len(self.read(f"local/{what}"))

    def env(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\w+)=(.*)$", self.read("local/env")))

    def tells(self, *words: str) -> None:
        def events() -> str:
            return "\n".join(event["DisplayMessage"] for event in self.state().get("Events", []))

        with contextlib.suppress(AssertionError):
            until("event", lambda: all(word in events() for word in words))
        mentions(events(), *words)

    def ask(self, path: str, **headers: str) -> int:
        """The status that the Task API gives."""
        connection, secrets = http.client.HTTPConnection("localhost"), os.open(self.folder / "secrets", os.O_RDONLY)
        with contextlib.closing(connection):
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(f"/proc/self/fd/{secrets}/api.sock")
            os.close(secrets)
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status


def verified(agent: Agent, token: str) -> dict[str, Any]:
    """The claims and the key's ID, once RFC 8017's arithmetic agrees with the published key."""
    def decode(text: str) -> bytes:
        return base64.urlsafe_b64decode(text + "==")

    header, claims, signature = token.split(".")
    kid = json.loads(decode(header))["kid"]
    key = next(key for key in agent.api("/.well-known/jwks.json")["keys"] if key["kid"] == kid)
    message = pow(*(int.from_bytes(decode(text)) for text in (signature, key["e"], key["n"])))  # type: ignore[call-overload]
    digest = SHA256_INFO + hashlib.sha256(f"{header}.{claims}".encode()).digest()
    assert message.to_bytes(256) == b"\0\1" + b"\0".join([b"\xff" * (253 - len(digest)), digest])
    return {**json.loads(decode(claims)), "kid": kid}


def keeps_quiet(agents: list[Agent], secrets: list[str]) -> None:
    said = "".join(agent.log() for agent in agents) + json.dumps(agents[0].api("/v1/allocations"))
    assert not [secret for secret in secrets if secret in said]


def keyring(agent: Agent, *words: str) -> str:
    done = agent.cli("operator", "root", "keyring", *words)
    return done.stdout + done.stderr


@case
def identities_outlast_rotation_restarts_and_outages(lab: Lab) -> None:
    server, client = cluster(lab, 'oidc_issuer = "https://berth.example"')
    server.api("/v1/var/nomad/jobs/web", {"Items": {"password": "hunter2-variable"}})
    short = {"Name": "cloud", "Audience": ["a", "b"], "File": True, "TTL": 2 * 10**9, "ChangeMode": "signal",
             "ChangeSignal": "SIGHUP"}
    web = Task(server, client, "web", Identity={"Env": True, "File": True}, Identities=[short],
               Secrets=[{"Name": "own", "Provider": "nomad", "Path": "nomad/jobs/${NOMAD_JOB_ID}"}],
               Env={"PASSWORD": "${secret.own.password}"})
    plain = Task(server, client, "plain")
    token, first = web.env()["NOMAD_TOKEN"], server.api("/v1/operator/keyring/keys")[0]["KeyID"]
    assert (web.read("secrets/nomad_token"), web.env()["PASSWORD"]) == (token, "hunter2-variable")
    assert verified(client, token).items() >= {
        "aud": "nomadproject.io", "iss": "https://berth.example", "sub": "global:default:web:g:t:default", "kid": first,
        "nomad_namespace": "default", "nomad_job_id": "web", "nomad_allocation_id": web.alloc, "nomad_task": "t",
    }.items()
    assert client.api("/.well-known/openid-configuration")["jwks_uri"] == "https://berth.example/.well-known/jwks.json"
    assert "NOMAD_TOKEN" not in plain.env() and os.listdir(plain.folder / "secrets") == ["api.sock"]
    assert plain.env()["NOMAD_UNIX_ADDR"] == f"unix://{plain.folder}/secrets/api.sock"

    def cloud() -> str:
        return web.read("secrets/nomad_cloud.jwt")

    tries = [None, "guess", cloud(), token]
    assert [web.ask("/v1/services", **({"X-Nomad-Token": it} if it else {})) for it in tries] == [401, 403, 403, 200]
    inside = [f"-address={web.env()['NOMAD_UNIX_ADDR']}", f"-token={token}"]
    mentions(client.cli("var", "list", *inside).stdout, "nomad/jobs/web")

    mentions(keyring(client, "rotate"), "-now", "-prepublish")
    mentions(keyring(client, "rotate", "-prepublish", "1h"), "prepublished")
    mentions(keyring(client, "rotate", "-now", "-full"), "active")
    until("new encryption", lambda: re.search(rf"{first[:8]} +inactive", keyring(client, "list")))
    active = next(key["KeyID"] for key in server.api("/v1/operator/keyring/keys") if key["State"] == "active")
    until("an identity from the new key", lambda: verified(server, cloud())["kid"] == active and web.count("signals"))
    renewed = verified(server, cloud())
    assert (renewed["aud"], renewed["exp"] - renewed["iat"]) == (["a", "b"], 2)
    assert len(server.api("/.well-known/jwks.json")["keys"]) == 3
    mentions(keyring(client, "remove", first), "in use", web.alloc[:8])
    mentions(keyring(client, "remove", active), "active root key cannot be deleted")

    # A new agent, without a server, restarts the task with what it had.
    server.kill()
    client.kill()
    client.start()
    until("restart", lambda: client.api(f"/v1/client/allocation/{web.alloc}/restart", {}) is not None)
    until("second run", lambda: web.count("runs") == 2)
    assert (web.env()["NOMAD_TOKEN"], web.env()["PASSWORD"]) == (token, "hunter2-variable")
    stale = cloud()
    server.start()
    until("renewal", lambda: cloud() != stale)
    assert plain.ask("/v1/services", Authorization=f"Bearer {token}") == 200

    server.api("/v1/job/web", method="DELETE")
    until("refusal", lambda: plain.ask("/v1/services", Authorization=f"Bearer {token}") == 403)
    mentions(keyring(client, "remove", first[:8]), f"Removed encryption key {first}")
    assert server.api("/v1/var/nomad/jobs/web")["Items"] == {"password": "hunter2-variable"}
    keeps_quiet([server, client], [token, stale, "hunter2"])


@case
def every_server_has_the_keys(lab: Lab) -> None:
    hosts = [lab.host(f"s{number}") for number in range(3)]
    join = f"server_join {{\n retry_join = {json.dumps([host.ip for host in hosts])}\n}}"
    servers = [lab.agent(host, f"server {{\n enabled = true\n bootstrap_expect = 3\n{join}\n}}") for host in hosts]
    client = lab.client(lab.host("c"), servers[0])
    client.ready(1)
    until("three voters", lambda: len(client.api("/v1/status/peers")) == 3)
    for server in servers:
        server.api(f"/v1/var/{server.host.name}", {"Items": {"by": server.host.name}})
        server.api("/v1/operator/keyring/rotate", {})
    token = Task(client, client, "web", Identity={"Env": True}).env()["NOMAD_TOKEN"]

    leader = next(it for it in servers if client.api("/v1/status/leader").startswith(f"{it.host.ip}:"))
    leader.kill()
    servers.remove(leader)
    until("new leader", lambda: servers[0].api("/v1/operator/keyring/rotate?full=true", {}), 60)
    until("new encryption", lambda: "rekeying" not in json.dumps(servers[0].api("/v1/operator/keyring/keys")))
    for server in servers:
        assert [server.api(f"/v1/var/{host.name}")["Items"]["by"] for host in hosts] == ["s0", "s1", "s2"]
        assert verified(server, token)["nomad_job_id"] == "web"


@case
def with_acls_a_task_reads_only_its_own_variables(lab: Lab) -> None:
    acls = "acl {\n enabled = true\n}"
    server = lab.agent(lab.host("s"), f"server {{\n enabled = true\n bootstrap_expect = 1\n}}\n{acls}")
    client = lab.client(lab.host("c"), server, extra=acls)
    root = until("bootstrap", lambda: server.api("/v1/acl/bootstrap", {}))["SecretID"]

    def allow(name: str, path: str, capability: str, *flags: str, more: str = "") -> None:
        variables = f'variables {{\n path "{path}" {{\n capabilities = ["{capability}"]\n}}\n}}'
        rules = f'namespace "default" {{\n{more}\n{variables}\n}}'
        done = server.cli("acl", "policy", "apply", f"-token={root}", *flags, name, "-", stdin=rules)
        assert done.returncode == 0, done.stderr

    # So that the lab's calls need no token.
    allow("anonymous", "*", "write", more='capabilities = ["submit-job", "read-job"]')
    own, others = ["nomad/jobs/web", "nomad/jobs/web/g/t"], ["nomad/jobs/db", "nomad/jobs/web/g/sibling", "shared"]
    for path in own + others:
        server.api(f"/v1/var/{path}", {"Items": {"v": path}})

    def value(path: str) -> str:
        return f'{{{{ (nomadVar "{path}").v }}}}'

    web = Task(server, client, "web", template("local/own", " ".join(map(value, own))), Identity={"Env": True})
    greedy = Task(server, client, "greedy", template("local/shared", value("shared")))
    assert web.read("local/own").split() == own
    token = {"X-Nomad-Token": web.env()["NOMAD_TOKEN"]}
    assert [web.ask(f"/v1/var/{path}", **token) for path in own + others] == [200, 200, 403, 403, 403]
    assert [web.ask("/v1/jobs", **{"X-Nomad-Token": it}) for it in ("", "guess", root)] == [401, 403, 200]
    greedy.tells('nomadVar "shared"', "Permission denied")
    allow("sharing", "shared", "read", "-namespace=default", "-job=greedy")
    assert greedy.read("local/shared") == "shared"


def with_vault(lab: Lab, host: Host, write: Callable[..., str], **role: str) -> tuple[Agent, Agent]:
    """A cluster whose job `web` may use everything in Vault but `secret/closed`."""
    server, client = cluster(lab, extra=f'''vault {{
      enabled = true
      address = "http://{host.ip}:8200"
      create_from_role = "web"
      default_identity {{
        aud = ["vault.io"]
        ttl = "1h"
        extra_claims {{ place = "${{job.id}}/${{task.name}}" }}
      }}
    }}''')
    write("sys/auth/jwt-nomad", type="jwt")
    write("auth/jwt-nomad/config", jwks_url=f"{client.address}/.well-known/jwks.json")
    write("auth/jwt-nomad/role/web", role_type="jwt", bound_audiences=["vault.io"], user_claim="nomad_job_id",
          bound_claims={"/extra_claims/place": "web*/t"}, bound_claims_type="glob", token_policies=["web"], **role)
    write("sys/policies/acl/web", policy='path "*" { capabilities = ["create", "read", "update", "list"] }\n'
                                         'path "secret/data/closed" { capabilities = ["deny"] }')
    return server, client


def reading(path: str, field: str) -> str:
    return f"{{{{ with secret {path} }}}}{{{{ {field} }}}}{{{{ end }}}}"


@case
def vault_gives_secrets_and_refusals_name_none(lab: Lab) -> None:
    write = components.vault(lab, host := lab.host("v"))
    server, client = with_vault(lab, host, write, token_period="1h")
    write("sys/mounts/old", type="kv")
    write("sys/mounts/pki", type="pki")
    write("pki/root/generate/internal", common_name="lab", key_type="ec")
    write("pki/roles/web", allow_any_name=True, key_type="ec", ttl="1h")
    write("old/db", password="hunter2-old", ttl="1s")
    for version in (1, 2):
        write("secret/data/app/db", data={"password": f"hunter2-v{version}", "port": 5432})
    write("secret/data/closed", data={"password": "hunter2-closed"})

    shapes = {
        reading('"secret/data/app/db"', ".Data.data.password"): "hunter2-v2",
        reading('"secret/app/db"', ".Data.data.port"): "5432",
        reading('"secret/app/db?version=1"', ".Data.data.password"): "hunter2-v1",
        reading('"secret/app/made" "a=hunter2-written"', ".Data.version"): "1",
        '{{ range secrets "secret/" }}{{ . }},{{ end }}{{ len (secrets "secret/none") }}': "app/,closed,0",
    }
    web = Task(
        server, client, "web", template("local/shapes", "\n".join(shapes)),
        template("local/old", reading('"old/db"', ".Data.password"), ChangeMode="signal", ChangeSignal="SIGHUP"),
        template("local/issued", reading('"pki/issue/web" "common_name=a"', ".Data.certificate")),
        template("local/pair", '{{ with pkiCert "pki/issue/web" "common_name=b" }}{{ .Cert }}{{ .Key }}{{ end }}'),
        Vault={}, Env={"PASSWORD": "${secret.db.password}"},
        Secrets=[{"Name": "db", "Provider": "vault", "Path": "secret/data/app/db", "Config": {"engine": "kv_v2"}}])
    stranger = Task(server, client, "stranger", Vault={})
    closed = Task(server, client, "web-closed", template("local/a", reading('"secret/data/closed"', ".Data")),
                  template("local/b", reading('"secret/data/app/later"', ".Data")),
                  Vault={"Env": False, "DisableFile": True})
    blockless = Task(server, client, "web-blockless", template("local/a", reading('"secret/app/db"', ".Data")))
    quoting = Task(server, client, "web-quoting", template("local/a", reading('"old/db"', "file .Data.password")),
                   Vault={})
    as_variable = template("local/a", "P=" + reading('"old/db"', ".Data.password"), Envvars=True)
    misusing = Task(server, client, "web-misusing", as_variable, Vault={}, Config={"command": "/none/${P}"})

    token = web.env()["VAULT_TOKEN"]
    assert (web.read("secrets/vault_token"), web.env()["PASSWORD"]) == (token, "hunter2-v2")
    assert web.read("local/shapes").split("\n") == list(shapes.values())
    mentions(web.read("local/pair"), "END CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY")
    stranger.tells("failed to derive vault token", "400", "claim")
    closed.tells('secret "secret/data/closed"', "permission denied", 'app/later" (no secret exists')
    blockless.tells("no vault block")
    quoting.tells("Template failed", "***")
    misusing.tells("/none/***")
    assert stranger.state()["State"] == "pending"
    write("secret/data/app/later", data={"a": "b"})
    write("sys/policies/acl/web", policy='path "*" { capabilities = ["create", "read", "update", "list"] }')
    assert "VAULT_TOKEN" not in closed.env() and os.listdir(closed.folder / "secrets") == ["api.sock"]
    assert server.api(f"/v1/node/{server.api('/v1/nodes')[0]['ID']}")["Attributes"]["vault.version"] == "2.0.1"

    # A new agent follows the secrets again, and keeps the token and the certificates.
    before = [web.read(path) for path in ("local/issued", "local/pair", "local/shapes", "secrets/vault_token")]
    client.kill()
    client.start()
    write("old/db", password="hunter2-new", ttl="1s")
    until("new password", lambda: web.read("local/old") == "hunter2-new" and web.count("signals"))
    assert [web.read(path) for path in ("local/issued", "local/pair", "local/shapes", "secrets/vault_token")] == before
    assert web.count("runs") == 1
    keeps_quiet([server, client], [token, "hunter2", "eyJhbGci", "PRIVATE KEY"])


@case
def vault_tokens_are_renewed_and_an_outage_stops_nothing(lab: Lab) -> None:
    write = components.vault(lab, host := lab.host("v"))
    server, client = with_vault(lab, host, write, token_period="6s")
    write("secret/data/db", data={"password": "hunter2"})
    password = template("local/password", reading('"secret/db"', ".Data.data.password"))
    child = template("local/child", reading('"auth/token/create" "ttl=6s"', ".Auth.ClientToken"), ChangeMode="noop")
    web = Task(server, client, "web", password, child, Vault={})
    write("auth/jwt-nomad/role/brief", role_type="jwt", bound_audiences=["vault.io"], user_claim="sub", token_ttl="4s",
          token_max_ttl="6s")
    brief = Task(server, client, "brief", Vault={"Role": "brief"})
    signalled = Task(server, client, "web-signalled", Vault={"ChangeMode": "signal"})

    def is_renewed(token: str) -> bool:
        return "last_renewal_time" in json.loads(write("auth/token/lookup", token=token))["data"]

    token, other, leased = web.env()["VAULT_TOKEN"], signalled.env()["VAULT_TOKEN"], web.read("local/child")
    until("renewals", lambda: is_renewed(token) and is_renewed(leased))
    write("auth/token/revoke", token=other)
    until("fresh login", lambda: signalled.read("secrets/vault_token") != other and signalled.count("signals"))
    assert (web.read("secrets/vault_token"), web.count("runs"), signalled.count("runs")) == (token, 1, 1)

    until("a login at the token's maximum", lambda: brief.count("runs") > 1)

    def is_up() -> bool:
        gauges = [it for it in client.api("/v1/metrics")["Gauges"] if "vault" in it["Labels"].values()]
        return any(it["Name"].endswith("integration.up") and it["Value"] for it in gauges)

    assert is_up()
    write("sys/seal")
    late = Task(server, client, "web-late", Vault={})
    late.tells("failed to derive vault token", "Vault is sealed")
    # The token expires meanwhile, so that only a login can help.
    web.tells("failed to renew the token", "failed to derive vault token")
    assert not is_up() and "Vault is sealed" in json.dumps(client.api("/v1/agent/self"))
    assert (web.state()["State"], web.count("runs")) == ("running", 1)
    assert web.read("local/password") == "hunter2"

    log = next(Path(lab.folder).glob("v-vault/*.log")).read_text()
    write("sys/unseal", key=re.findall(r"Unseal Key: (\S+)", log)[0])
    until("a restart with a new token", lambda: web.env()["VAULT_TOKEN"] != token and web.read("local/child") != leased)
    web.tells("Vault: new Vault token acquired")
    assert late.count("runs") == 1 and is_up()
    keeps_quiet([server, client], [token, other, leased, "hunter2", "eyJhbGci"])


if __name__ == "__main__":
    main()
