#!/usr/bin/env python3
"""Checks, health and the catalog, as jobs and a real Traefik see them."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from checks import ALL_AT_ONCE, HTTP, check, local, script, service
from common import Agent, Lab, becomes, case, job, main, mentions, port, row, until

import components  # isort: skip (common puts the lab on the path)


def web(name: str, **parts: Any) -> str:
    return job(name, port("http"), listen="${NOMAD_PORT_http}", **parts)


def health(agent: Agent, name: str, query: str = "") -> list[str]:
    return sorted(instance["Health"] for instance in agent.api(f"/v1/service/{name}{query}"))


def results(agent: Agent, alloc: dict[str, Any]) -> dict[str, tuple[str, str]]:
    found = agent.api(f"/v1/client/allocation/{alloc['ID']}/checks") or {}
    return {result["Service"]: (result["Status"], result["Output"]) for result in found.values()}


def restarts(agent: Agent, name: str) -> int:
    return int(agent.api(f"/v1/job/{name}/allocations")[0]["TaskStates"]["t"]["Restarts"])


def sleepers(seconds: str) -> int:
    def is_one(process: Path) -> bool:
        try:
            return (process / "cmdline").read_text() == f"sleep\0{seconds}\0"
        except OSError:
            return False

    return sum(map(is_one, Path("/proc").glob("[0-9]*")))


@case
def scripts_run_inside_every_driver(lab: Lab) -> None:
    host = lab.host("n1")
    engine = components.docker(lab, host)
    agent = lab.single(host, extra=f'plugin "docker" {{\n config {{\n endpoint = "{engine.endpoint}"\n}}\n}}')
    for driver in ("raw_exec", "exec", "docker"):
        checks = (service(driver.replace("_", "-"), 'task = "t"', check(script(
            "echo ${NOMAD_TASK_NAME} $NOMAD_TASK_DIR >&2; exit $(cat $NOMAD_TASK_DIR/code || echo 0)")))
            + service("slow", check(script("sleep 4321; true"), 'task = "t"'))
            + service("loud", check(script("head -c 1000000 /dev/zero | tr '\\0' x"), 'task = "t"')))
        spec = job(driver, port("http"), top=ALL_AT_ONCE, group=checks).replace('"raw_exec"\n', f'"{driver}"\n')
        spec = spec.replace("memory = 16", "memory = 64")
        agent.submit(spec.replace("config {", f'config {{\n image = "{engine.image}"') if driver == "docker" else spec)
    allocs = {driver: agent.running(driver, 1, 60)[0] for driver in ("raw_exec", "exec", "docker")}
    for code, want in ((1, "warning"), (0, "passing"), (2, "critical")):
        for alloc in allocs.values():
            (local(agent, alloc) / "code").write_text(str(code))
        becomes("health", lambda: [health(agent, name) for name in ("raw-exec", "exec", "docker")], [[want]] * 3, 30)
    assert results(agent, allocs["docker"])["docker"] == ("failure", "t /local\n")
    killed = ("failure", "nomad: the script was killed: it did not end within 1s")
    for key, want_result in (("loud", ("success", "x" * 3072)), ("slow", killed)):
        becomes(key, lambda key=key: [results(agent, a)[key] for a in allocs.values()], [want_result] * 3)
    until("the end of scripts that timed out", lambda: sleepers("4321") <= 3, 10)


@case
def health_rules_deployments_and_restarts(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    warns = script("echo low on disk; exit 1")
    update = 'update {\n min_healthy_time = "100ms"\n healthy_deadline = "%s"\n}'
    restart = 'check_restart {\n limit = 2\n grace = "0s"\n ignore_warnings = %s\n}'
    facts = 'tags = ["blue"]\n meta {\n zone = "${NOMAD_DC}"\n}\n weights {\n passing = 5\n warning = 2\n}'
    agent.submit(web("strict", top=update % "4s", task=service("strict", check(warns))))
    agent.submit(web("lenient", top=update % "1m", task=service(
        "lenient", facts, check(warns, 'on_update = "ignore_warnings"', restart % "true"))))
    agent.submit(web("blind", top=update % "1m", task=service(
        "blind", check(script("exit 2"), 'on_update = "ignore"'))))
    agent.submit(web("touchy", top=ALL_AT_ONCE, task=service("touchy", check(warns, restart % "false"))))
    for name, want in (("lenient", True), ("blind", True), ("strict", False)):
        path = f"/v1/job/{name}/allocations"
        becomes(name, lambda path=path: (agent.api(path)[0]["DeploymentStatus"] or {}).get("Healthy"), want, 30)
    until("a restart for a warning", lambda: restarts(agent, "touchy"))
    assert restarts(agent, "lenient") == 0

    [found] = agent.api("/v1/service/lenient")
    assert (found["Health"], found["Meta"]) == ("warning", {"zone": "dc1"})
    assert health(agent, "lenient", "?passing") == []
    row(agent.cli("service", "info", "lenient").stdout, "lenient", "[blue]", "warning")
    mentions(agent.cli("service", "info", "-verbose", "lenient").stdout, "passing=5,warning=2", "zone=dc1")
    mentions(agent.cli("alloc", "checks", found["AllocID"]).stdout, "warning", "low on disk")
    delete = ("service", "delete", "lenient", found["ID"])
    mentions(agent.cli(*delete, binary=components.program("nomad")).stdout, "Successfully deleted")
    assert health(agent, "lenient") == []
    mentions(agent.cli(*delete).stderr, "service registration not found")


@case
def grpc_checks_a_real_server(lab: Lab) -> None:
    """etcd speaks the standard health protocol."""
    agent = lab.single(lab.host("n1"))
    url = "http://${NOMAD_ADDR_http}"
    etcd = f"{components.program('etcd')} --data-dir=local --listen-client-urls={url} --advertise-client-urls={url}"
    checks = (service("whole", check('type = "grpc"')) + service("part", check('type = "grpc"', 'grpc_service = "x"'))
              + service("secure", check('type = "grpc"', "grpc_use_tls = true")))
    spec = job("etcd", port("http"), top=ALL_AT_ONCE, group=checks)
    agent.submit(spec.replace("sleep 600", etcd).replace("memory = 16", "memory = 256"))
    [alloc] = agent.running("etcd", 1)
    becomes("a serving etcd", lambda: results(agent, alloc)["whole"], ("success", "nomad: grpc ok"), 30)
    until("an unknown service", lambda: "gRPC status 5: unknown service" in results(agent, alloc)["part"][1])
    assert [health(agent, name) for name in ("part", "secure")] == [["critical"]] * 2


@case
def health_outlives_an_agent_and_follows_its_node(lab: Lab) -> None:
    server = lab.agent(lab.host("s1"), 'server {\n enabled = true\n bootstrap_expect = 1\n'
                                       ' min_heartbeat_ttl = "2s"\n heartbeat_grace = "3s"\n}')
    server.ready(0)
    node = lab.client(lab.host("n1"), server)
    server.ready(1)
    stays = 'disconnect {\n lost_after = "1h"\n replace = false\n}\n'
    server.submit(web("web", top=ALL_AT_ONCE, group=stays + service("web", check(HTTP, "success_before_passing = 3"))))
    server.submit(web("lost", top=ALL_AT_ONCE, group=service("lost")))
    becomes("health", lambda: health(server, "web") + health(server, "lost"), ["passing"] * 2, 30)
    [alloc] = server.running("web", 1)

    node.kill()
    node.start()
    began = time.time()

    def has_run_thrice() -> bool:
        assert "critical" not in health(server, "web"), "its health flapped"
        found = node.api(f"/v1/client/allocation/{alloc['ID']}/checks") or {}
        return any(result["Timestamp"] > began + 3 for result in found.values())

    until("checks by the next agent", has_run_thrice)
    node.host.cut_off()
    becomes("withdrawal", lambda: server.api("/v1/services"), [], 30)
    node.host.cut_off(False)
    becomes("its return", lambda: [(s["AllocID"], s["Health"]) for s in server.api("/v1/service/web")],
            [(alloc["ID"], "passing")], 60)


@case
def a_cluster_that_templates_its_peers_settles(lab: Lab) -> None:
    """Each member restarts when the list changes, and one list is rendered before any member runs."""
    agent = lab.single(lab.host("n1"))

    def template(file: str, selector: str, more: str) -> str:
        data = json.dumps('{{ range nomadService "%s" }}{{ .AllocID }} {{ end }}' % selector)
        return f'template {{\n destination = "local/{file}"\n data = {data}\n {more}\n}}\n'

    templates = (template("first", "db", "once = true") + template("all", "db", 'splay = "0s"')
                 + template("passing", "db|passing", 'splay = "0s"'))
    agent.submit(web("db", count=3, top='update {\n min_healthy_time = "3s"\n}', group=service("db"), task=templates))
    becomes("deployment", lambda: (agent.api("/v1/job/db/deployment") or {}).get("Status"), "successful", 60)
    allocs = agent.running("db", 3)
    for alloc in allocs:
        assert alloc["ID"] in (local(agent, alloc) / "first").read_text()
        for file in ("all", "passing"):
            assert set((local(agent, alloc) / file).read_text().split()) == {peer["ID"] for peer in allocs}


def from_tags(agent: Agent) -> list[str]:
    """Traefik's Nomad provider, which ignores health."""
    return [f"--providers.nomad.endpoint.address={agent.address}", "--providers.nomad.exposedbydefault=false",
            "--providers.nomad.watch=true"]


def from_a_template(agent: Agent) -> list[str]:
    """Traefik's file provider, on the healthy instances."""
    servers = '[ {{ range nomadService "web|passing" }}{url: "http://{{ .Address }}:{{ .Port }}"}, {{ end }}]'
    routes = ('http: {routers: {web: {rule: "Host(`web.test`)", service: web}},'
              f" services: {{web: {{loadBalancer: {{servers: {servers} }} }} }} }}")
    agent.submit(job("routes", "", task=f'template {{\n destination = "local/routes/web.yml"\n change_mode = "noop"\n'
                                        f" data = {json.dumps(routes)}\n}}"))
    [alloc] = agent.running("routes", 1)
    return [f"--providers.file.directory={agent.folder}/data/alloc/{alloc['ID']}/t/local/routes"]


def update_under_traffic(lab: Lab, update: str, tags: list[str], more: str = "",
                         provider: Callable[[Agent], list[str]] = from_tags) -> None:
    """Each instance takes a second to listen."""
    agent = lab.single(lab.host("n1"))
    tags = ["traefik.enable=true", "traefik.http.routers.web.rule=Host(`web.test`)", *tags]

    def deployed(version: int) -> set[str]:
        agent.submit(web(
            "web", count=3, top=f'update {{\n {update}\n min_healthy_time = "500ms"\n}}',
            group='shutdown_delay = "2s"\n' + service("web", f"tags = {json.dumps(tags)}", more, check(HTTP)),
            task=f'env {{\n VERSION = "{version}"\n}}').replace("echo $", "sleep 1; echo $"))
        becomes("deployment", lambda: agent.api("/v1/job/web/deployment")["Status"], "successful", 90)
        return {alloc["ID"] for alloc in agent.running("web", 3)}

    old = deployed(0)
    edge = components.traefik(lab, lab.host("edge"), *provider(agent), "--providers.providersthrottleduration=100ms")

    def ask() -> str:
        return components.fetch(f"{edge}/id", Host="web.test").strip()

    becomes("answers", lambda: {ask() for _ in range(9)}, old)
    answers: list[str] = []
    enough = threading.Event()

    def traffic() -> None:
        while not enough.wait(0.01):
            try:
                answers.append(ask())
            except OSError as error:
                answers.append(repr(error))

    threading.Thread(target=traffic, daemon=True).start()
    becomes("traffic to each old instance", lambda: set(answers), old)
    new = deployed(1)
    until("the end of the old version", lambda: all(
        alloc["ClientStatus"] == "complete" for alloc in agent.api("/v1/job/web/allocations") if alloc["ID"] in old))
    becomes("answers from the new version alone", lambda: set(answers[-30:]), new)
    enough.set()
    failed = [answer for answer in answers if answer not in old | new]
    assert not failed, f"{len(failed)} of {len(answers)} requests failed: {set(failed)}"
    assert not old & new and old <= set(answers)


@case
def rolling_update_behind_traefik(lab: Lab) -> None:
    """With no retries: Traefik is told only of instances that pass their check."""
    update_under_traffic(lab, "max_parallel = 1", [], provider=from_a_template)


@case
def rolling_update_behind_traefik_by_tags(lab: Lab) -> None:
    """A request that meets an instance that does not listen yet goes to the next."""
    update_under_traffic(lab, "max_parallel = 1", [
        "traefik.http.middlewares.again.retry.attempts=3", "traefik.http.routers.web.middlewares=again"])


@case
def blue_green_update_behind_traefik(lab: Lab) -> None:
    """With no retries: Traefik never has an instance that does not listen, and is never without one."""
    update_under_traffic(lab, "canary = 3\n auto_promote = true", [], 'canary_tags = ["traefik.enable=false"]')


if __name__ == "__main__":
    main()
