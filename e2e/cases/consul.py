#!/usr/bin/env python3
"""A real Consul agent: services kept in step, outages, tokens, TLS and templates. And the same jobs without one."""

import json
import signal
import subprocess
from pathlib import Path
from typing import Any

from common import BIN, Agent, Host, Lab, address, case, events, job, main, mentions, port, refusal, sh, until, why

from components import fetch, program  # isort: skip (common puts the lab on the path)

ROOT_TOKEN = "root-token-of-the-lab"
QUICK = 'update {\n max_parallel = 3\n min_healthy_time = "100ms"\n %s\n}'
SERVICE = '''service {
  name        = "web"
  port        = "http"
  tags        = ["blue", "${NOMAD_ALLOC_INDEX}"]
  canary_tags = ["canary"]
  meta {
    job = "${NOMAD_JOB_NAME}"
  }
  tagged_addresses {
    public = "198.51.100.7"
  }
  weights {
    passing = 5
    warning = 2
  }
  check {
    type     = "http"
    path     = "/id"
    interval = "1s"
    timeout  = "1s"
  }
}'''
SCRIPTED = '''service {
  name                = "scripted"
  enable_tag_override = true
  tags                = ["own"]
  check {
    type     = "script"
    command  = "/bin/sh"
    args     = ["-c", "echo looked; test -e ${NOMAD_TASK_DIR}/id || exit 2"]
    interval = "1s"
    timeout  = "1s"
  }
}'''


class Consul:
    """A development agent, which comes back empty from a restart."""

    def __init__(self, lab: Lab, host: Host, config: str = "") -> None:
        self.host, self.config, self.log = host, config, lab.folder / f"{host.name}-consul.log"
        self.start()

    def start(self) -> None:
        argv = self.host.argv(program("consul"), "agent", "-dev", f"-node={self.host.name}", f"-bind={self.host.ip}",
                              "-client=0.0.0.0", "-hcl=disable_update_check = true", f"-hcl={self.config}")
        with open(self.log, "ab") as out:
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
        until("Consul", lambda: self("catalog/nodes"), 60, 0.1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __call__(self, path: str, body: Any = None) -> Any:
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        url, method = f"http://{self.host.ip}:8500/v1/{path}", "GET" if body is None else "PUT"
        return json.loads(fetch(url, text, method, **{"X-Consul-Token": ROOT_TOKEN}) or "null")

    def passing(self, name: str) -> list[dict[str, Any]]:
        return [entry["Service"] for entry in self(f"health/service/{name}?passing")]

    def requests(self, method: str, path: str) -> int:
        return self.log.read_text().count(f"method={method} url=/v1/{path}")

    def sees_two_passes(self) -> None:
        before = self.requests("GET", "agent/checks")
        until("two more passes", lambda: self.requests("GET", "agent/checks") >= before + 2)


def web(name: str = "web", *, top: str = "", group: str = SERVICE, task: str = "", count: int = 1) -> str:
    return job(name, port("http"), count=count, listen="${NOMAD_PORT_http}", top=QUICK % top, group=group, task=task)


def reader(text: str, top: str = "") -> str:
    return job("reader", "", top=top,
               task=f'template {{\n destination = "local/out"\n change_mode = "noop"\n data = {json.dumps(text)}\n}}')


def local(agent: Agent, alloc: dict[str, Any], name: str) -> Path:
    return Path(agent.folder, "data/alloc", alloc["ID"], "t/local", name)


def renders(agent: Agent, text: str, namespace: str = "default") -> None:
    allocs = until("reader", lambda: agent.api(f"/v1/job/reader/allocations?namespace={namespace}"))
    file = local(agent, allocs[0], "out")
    try:
        until(repr(text), lambda: file.read_text() == text)
    except AssertionError as error:
        raise AssertionError(f"{error}; the file holds {file.exists() and file.read_text()!r}") from None


def tells(agent: Agent, name: str, *words: str) -> None:
    until(f"event with {words}", lambda: all(word in events(agent, name) for word in words))


def status(agent: Agent) -> dict[str, str]:
    return dict(agent.api("/v1/agent/self")["stats"].get("consul", {}))


def gauge(agent: Agent) -> list[float]:
    return [one["Value"] for one in agent.api("/v1/metrics")["Gauges"] if one["Name"] == "nomad.integration.up"]


def attributes(agent: Agent) -> dict[str, str]:
    return dict(agent.api("/v1/node/" + agent.api("/v1/nodes")[0]["ID"])["Attributes"])


def restart(agent: Agent) -> None:
    agent.kill()
    agent.start()
    agent.ready(1)


@case
def services_are_kept_in_step(lab: Lab) -> None:
    host = lab.host("n1")
    agent = lab.single(host)
    mentions(refusal(agent.submit(web(task=SCRIPTED))), "builtin = true")
    mentions(why(agent, "web"), "builtin")
    mentions(agent.cli("job", "check", "-", stdin=web()).stdout, "1 runs unchanged", "builtin")
    assert status(agent) == {}

    consul = Consul(lab, host)
    others = {"plain": {}, "_nomad-task-1-of-nomad": {"external-source": "nomad"}, "_nomad-task-2": {"berth-node": "x"}}
    for name, meta in others.items():
        check = {"CheckID": f"_nomad-check-{name}", "TTL": "1h"}
        consul("agent/service/register", {"ID": name, "Name": "other", "Port": 70000, "Meta": meta, "Check": check})
    alloc = agent.running("web", 1)[0]
    [found] = until("a passing instance", lambda: consul.passing("web"))
    assert found["ID"] == f"_nomad-task-{alloc['ID']}-group-g-web-http", found
    assert (found["Address"], found["Port"], found["Tags"]) == (*address(alloc), ["blue", "0"]), found
    assert (found["Meta"]["job"], found["Weights"]) == ("web", {"Passing": 5, "Warning": 2}), found
    assert found["TaggedAddresses"]["public"] == {"Address": "198.51.100.7", "Port": found["Port"]}, found
    assert attributes(agent)["consul.version"] == consul("agent/self")["Config"]["Version"]
    assert agent.api("/v1/services") == []

    [scripted] = until("a passing script", lambda: consul.passing("scripted"))
    [check] = consul("health/checks/scripted")
    assert check["Type"] == "ttl", check
    until("the script's output", lambda: "looked" in consul("agent/checks")[check["CheckID"]]["Output"])
    retagged = {key: scripted[key] for key in ("ID", "Address", "Meta", "EnableTagOverride")}
    consul("agent/service/register", {**retagged, "Name": "scripted", "Tags": ["outside"]})
    writes = consul.requests("PUT", "agent/service")
    restart(agent)
    consul.sees_two_passes()
    assert consul.requests("PUT", "agent/service") == writes
    assert consul.passing("scripted")[0]["Tags"] == ["outside"]

    (file := local(agent, alloc, "id")).unlink()
    until("failing checks", lambda: not consul.passing("web") and not consul.passing("scripted"))
    file.write_text("back")
    until("a finished deployment", lambda: agent.api("/v1/job/web/deployment")["Status"] == "successful")

    def tags() -> list[str]:
        return sorted(one["Tags"][0] for one in consul.passing("web"))

    agent.submit(web(top="canary = 1", task='shutdown_delay = "1m"\nenv {\n V = 2\n}'))
    until("a canary", lambda: tags() == ["blue", "canary"])
    until("a promotion", lambda: agent.cli("job", "promote", "-detach", "web").returncode == 0)
    until("the promoted tags", lambda: tags() == ["blue"])
    alloc = agent.running("web", 1)[0]
    agent.api("/v1/job/web", method="DELETE")
    tells(agent, "web", "shutdown_delay")
    assert set(consul("agent/services")) == set(others)
    assert set(consul("agent/checks")) == {f"_nomad-check-{name}" for name in others}
    assert agent.api(f"/v1/allocation/{alloc['ID']}")["ClientStatus"] == "running"


@case
def a_healthy_instance_does_not_wait_for_consuls_own_check(lab: Lab) -> None:
    """Consul first runs a check at some time within its interval, and a deployment would not wait for that."""
    host = lab.host("n1")
    consul = Consul(lab, host)
    agent = lab.single(host)
    slow = "/v1/catalog/services?index=999999999&wait=1s"  # so that the service is registered before its first result
    check = f'check {{\n type = "http"\n path = "{slow}"\n interval = "24h"\n timeout = "20s"\n}}'
    agent.submit(web(group=f'service {{\n name = "web"\n address = "{host.ip}"\n port = "8500"\n {check}\n}}'))
    until("a passing check", lambda: [one["Status"] for one in consul("health/checks/web")] == ["passing"])


@case
def an_outage_stops_nothing_and_heals(lab: Lab) -> None:
    host = lab.host("n1")
    consul = Consul(lab, host)
    agent = lab.single(host)
    consul("kv/colour", "teal")
    agent.submit(web())
    agent.submit(reader('{{ key "colour" }}'))
    renders(agent, "teal")
    [before] = until("a passing instance", lambda: consul.passing("web"))
    assert (status(agent)["healthy"], gauge(agent)) == ("true", [1])

    consul.kill()
    until("an outage", lambda: status(agent)["healthy"] == "false" and gauge(agent) == [0])
    restart(agent)
    agent.submit(web("late", group=SERVICE.replace('"web"', '"late"')))
    until("a deployment without Consul", lambda: agent.api("/v1/job/late/deployment")["Status"] == "successful")
    assert status(agent)["healthy"] == "false" and "consul.version" in attributes(agent)
    renders(agent, "teal")

    consul.start()
    until("restored services", lambda: consul.passing("late") and consul.passing("web"))
    assert consul.passing("web")[0]["ID"] == before["ID"]
    until("the end of the outage", lambda: status(agent)["healthy"] == "true" and gauge(agent) == [1])
    consul("kv/colour", "plum")
    renders(agent, "plum")
    assert all(agent.running(name, 1)[0]["TaskStates"]["t"]["Restarts"] == 0 for name in ("web", "reader"))

    # A service outlives its allocation while Consul is frozen, and the agent that knew of it is killed.
    consul.process.send_signal(signal.SIGSTOP)
    agent.api("/v1/job/late", method="DELETE")
    until("the end of the task", lambda: agent.api("/v1/job/late/allocations")[0]["ClientStatus"] == "complete")
    agent.api("/v1/system/gc", {})
    agent.kill()
    consul.process.send_signal(signal.SIGCONT)
    assert len(consul("agent/services")) == 2 and consul.passing("web")
    agent.start()
    until("no leftover", lambda: list(consul("agent/services")) == [before["ID"]])


def certificates(folder: Path, ip: str) -> None:
    new = ("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    sh(*new, "-subj", "/CN=lab-ca", "-keyout", f"{folder}/ca-key.pem", "-out", f"{folder}/ca.pem")
    sh(*new, "-subj", "/CN=lab", "-keyout", f"{folder}/key.pem", "-out", f"{folder}/cert.pem",
       "-CA", f"{folder}/ca.pem", "-CAkey", f"{folder}/ca-key.pem", "-addext", f"subjectAltName=IP:{ip}",
       "-addext", "basicConstraints=critical,CA:FALSE")


@case
def tokens_and_tls(lab: Lab) -> None:
    host, token = lab.host("n1"), "11111111-2222-3333-4444-555555555555"
    certificates(lab.folder, host.ip)
    files = "".join(f'{name}_file = "{lab.folder}/{name}.pem"\n' for name in ("cert", "key"))
    trust = f'ca_file = "{lab.folder}/ca.pem"\n'
    consul = Consul(lab, host, f'''{files}{trust}verify_incoming_https = true
        ports {{ https = 8501 }}
        primary_datacenter = "dc1"
        acl {{ enabled = true, default_policy = "deny"
              tokens {{ master = "{ROOT_TOKEN}", agent = "{ROOT_TOKEN}" }} }}''')
    rules = 'agent_prefix "" { policy = "read" } node_prefix "" { policy = "read" } key "a" { policy = "read" }'
    policy = until("a policy", lambda: consul("acl/policy", {"Name": "berth", "Rules": rules}))
    consul("acl/token", {"SecretID": token, "Policies": [{"ID": policy["ID"]}]})
    consul("kv/a", "allowed")

    block = f'consul {{\n address = "{host.ip}:8501"\n ssl = true\n token = "{token}"\n{files}}}\n'
    agent = lab.single(host, extra=block)
    mentions(until("a failure", lambda: status(agent))["error"], "certificate")
    with open(agent.folder / "agent.hcl", "a") as config:
        config.write(f"consul {{\n{trust}}}")
    restart(agent)

    agent.submit(web())
    agent.submit(reader('{{ key "a" }} {{ keyOrDefault "b" "none" }}'))
    tells(agent, "web", "Consul", "Permission denied")
    tells(agent, "reader", 'key "b"', "403")
    mentions(status(agent)["error"], "-web-http", "Permission denied")
    rules += ' service "web" { policy = "write" } key "b" { policy = "read" }'
    consul(f"acl/policy/{policy['ID']}", {"Name": "berth", "Rules": rules})
    renders(agent, "allowed none")
    until("a passing instance", lambda: consul.passing("web") and status(agent)["healthy"] == "true")
    assert token not in agent.log() + json.dumps(agent.api("/v1/agent/self"))


CATALOG = ('{{ range service "1.web" }}{{ .Node }} {{ .NodeAddress }} {{ .Port }} {{ .ServiceMeta.job }}{{ end }}|'
           '{{ len (service "web@dc1~_agent|any") }} {{ len (service "web") }}|'
           '{{ range services }}{{ if eq .Name "web" }}{{ .Tags }}{{ end }}{{ end }}|'
           '{{ range nodes }}{{ .Node }}{{ end }} {{ with node }}{{ .Node.Address }}{{ end }} {{ datacenters }}|')
KEYS = ('{{ key "app/colour" }} {{ key "domain" }} {{ keyOrDefault "app/size" "small" }} {{ keyExists "app/size" }}|'
        '{{ range ls "app" }}{{ .Key }} {{ end }}{{ safeTree "app/" | explode | toJSON }}')


def follows_data(agent: Agent, put: Any, wait: str) -> None:
    """The same job and template give the same text, whoever answers."""
    agent.submit(web(count=2))
    alloc = next(one for one in agent.running("web", 2) if one["Name"].endswith("[1]"))
    agent.submit(reader(CATALOG + KEYS))
    tells(agent, "reader", 'key "app/colour"', wait)
    put("app", colour="teal")
    put("app/db", user="a b")
    put("domain", value="lan")
    ip, number = address(alloc)
    rest, db = f"[0 1 blue]|n1 {ip} [dc1]|", '"db":{"user":"a b"}'
    renders(agent, f'n1 {ip} {number} web|2 2|{rest}teal lan small false|colour {{"colour":"teal",{db}}}')
    local(agent, alloc, "id").unlink()
    put("app", colour="plum", size="big")
    renders(agent, f'|2 1|{rest}plum lan big true|colour size {{"colour":"plum",{db},"size":"big"}}')


@case
def templates_follow_consul(lab: Lab) -> None:
    host = lab.host("n1")
    consul = Consul(lab, host)

    def put(path: str, **items: str) -> None:
        for item, value in items.items():
            consul(f"kv/{path}" if item == "value" else f"kv/{path}/{item}", value)

    follows_data(lab.single(host), put, "no such key in Consul")
    reads = consul.requests("GET", "kv/")
    consul.sees_two_passes()
    assert consul.requests("GET", "kv/") - reads < 8, "the queries do not block"


@case
def templates_follow_berth_in_its_place(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"), extra="consul {\n builtin = true\n}")
    follows_data(agent, lambda path, **items: agent.api(f"/v1/var/{path}", {"Items": items}), "var put app colour=")
    assert [one["ServiceName"] for one in agent.api("/v1/services")[0]["Services"]] == ["web"]
    assert status(agent) == {}

    agent.submit(web("native", group='service {\n name = "web"\n provider = "nomad"\n port = "http"\n}'))
    until("a third instance", lambda: len(agent.api("/v1/service/web")) == 3)
    agent.api("/v1/namespace/other", {"Name": "other"})
    recent = 'constraint {\n attribute = "${attr.consul.version}"\n operator = "semver"\n value = ">= 1.8.0"\n}'
    done = agent.cli("job", "run", "-detach", "-",
                     stdin=reader('{{ len (service "web|any") }}', f'namespace = "other"\n{recent}'))
    assert done.returncode == 0, done.stderr
    renders(agent, "2", "other")


@case
def keys_in_variables_need_a_policy(lab: Lab) -> None:
    roles = "server {\n enabled = true\n bootstrap_expect = 1\n}\nclient {\n enabled = true\n}\n"
    agent = lab.agent(lab.host("n1"), roles + "acl {\n enabled = true\n}\nconsul {\n builtin = true\n}")
    secret = until("a first token", lambda: agent.api("/v1/acl/bootstrap", {}))["SecretID"]

    def root(path: str, body: Any = None) -> Any:
        text = None if body is None else json.dumps(body)
        return json.loads(fetch(f"{agent.address}/v1/{path}", text, Authorization=f"Bearer {secret}") or "null")

    for path in ("app", "app/hidden"):
        root(f"var/{path}", {"Items": {"colour": "teal"}})
    text = '{{ keyOrDefault "app/colour" "grey" }} {{ range tree "app/" }}{{ .Key }} {{ end }}'
    root("jobs", {"Job": root("jobs/parse", {"JobHCL": reader(text)})})
    until("a refusal", lambda: "Permission denied" in json.dumps(root("job/reader/allocations")))
    file = local(agent, root("job/reader/allocations")[0], "out")
    assert not file.exists()
    rules = 'namespace "default" { variables { path "app" { capabilities = ["read", "list"] } } }'
    root("acl/policy/keys", {"Name": "keys", "Rules": rules, "JobACL": {"Namespace": "default", "JobID": "reader"}})
    until("what the policy allows", lambda: file.read_text() == "teal colour ")


@case
def development_mode_stands_in_unless_consul_answers(lab: Lab) -> None:
    host, spec = lab.host("n1"), lab.folder / "web.hcl"
    spec.write_text(job("web", port("http"), group='service {\n name = "web"\n port = "http"\n}'))

    def up(name: str, ready: Any) -> str:
        with open(log := lab.folder / name, "wb") as out:
            process = subprocess.Popen(host.argv(BIN, "up", "-log-level=info", str(spec)), stdout=out, stderr=out)
        until(name, ready)
        process.terminate()
        process.wait()
        return log.read_text()

    def listed() -> bool:
        argv = host.argv(BIN, "service", "list", "-address=http://127.0.0.1:4646")
        return "web" in subprocess.run(argv, capture_output=True, text=True).stdout

    mentions(up("builtin", listed), "no Consul answers", "builtin")
    consul = Consul(lab, host)
    assert "builtin" not in up("real", lambda: consul.passing("web"))
    assert consul("agent/services") == {}


@case
def agents_find_each_other(lab: Lab) -> None:
    hosts = [lab.host(name) for name in ("s1", "s2", "n1")]
    consul = Consul(lab, hosts[0])
    of_nomad = {"ID": "of-nomad", "Name": "nomad", "Tags": ["rpc"], "Address": hosts[0].ip, "Port": 1}
    consul("agent/service/register", of_nomad)
    block = f'consul {{\n address = "{hosts[0].ip}"\n}}\n'
    servers = [lab.agent(host, block + "server {\n enabled = true\n bootstrap_expect = 2\n}") for host in hosts[:2]]
    client = lab.agent(hosts[2], block + "client {\n enabled = true\n}\nconsul {\n auto_advertise = true\n}")
    servers[1].ready(1)
    assert f"{hosts[0].ip}:1" not in client.api("/v1/agent/servers")
    ports = {"http": 4646, "rpc": 4647, "serf": 4648}
    want = {(host.ip, number, tag) for host in hosts[:2] for tag, number in ports.items()} | {(hosts[0].ip, 1, "rpc")}
    until("advertised servers", lambda: want == {
        (one["Address"], one["Port"], *one["Tags"]) for one in consul.passing("nomad")})
    until("an advertised client", lambda: [one["Address"] for one in consul.passing("nomad-client")] == [hosts[2].ip])
    client.kill(signal.SIGTERM)
    until("no advertised client", lambda: consul("catalog/service/nomad-client") == [])


if __name__ == "__main__":
    main()
