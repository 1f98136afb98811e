#!/usr/bin/env python3
"""Unmodified third-party programs, used against the agent as their users use them against Nomad.

Run `eval "$(e2e/lab/install)"` first. Every case but kubernetes_endpoints also holds for the peer.
"""

from __future__ import annotations

import json
import queue
import re
import subprocess
import urllib.parse
from functools import partial
from typing import Any

from common import (IS_PEER, Agent, Host, Lab, address, becomes, case, get, host_network, job, main, mentions, port,
                    row, stop, until)

import components  # isort: skip (common puts the lab on the path)
from components import fetch, kubectl

QUICK = 'update {\n max_parallel = 3\n min_healthy_time = "100ms"\n health_check = "task_states"\n}'


def service(provider: str = "nomad", more: str = "") -> str:
    return f'service {{\n name = "web"\n provider = "{provider}"\n port = "http"\n{more}\n}}'


def web(count: int, group: str, top: str = "") -> str:
    return job("web", port("http"), count=count, listen="${NOMAD_PORT_http}", group=group, top=f"{QUICK}\n{top}")


def script(name: str, text: str, *, top: str = QUICK, task: str = "") -> str:
    """A job that runs shell `text`."""
    return f'''job "{name}" {{
  {top}
  group "g" {{
    task "t" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sh"
        args    = ["-c", {json.dumps(text)}]
      }}
      resources {{
        cpu    = 10
        memory = 16
      }}
      {task}
    }}
  }}
}}
'''


def scale(agent: Agent, count: int) -> list[dict[str, Any]]:
    """Nomad refuses to scale during a deployment, so this waits for the last one to end."""
    until("finished deployment", lambda: agent.api("/v1/job/web/deployment")["Status"] == "successful")
    agent.api("/v1/job/web/scale", {"Count": count, "Target": {"Group": "g"}})
    return agent.running("web", count)


class Cli:
    """HashiCorp's own `nomad` command, whatever the agent is."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def __call__(self, line: str, *more: str, stdin: str = "", status: int = 0) -> str:
        done = self.agent.cli(*line.split(), *more, stdin=stdin, binary=components.program("nomad"))
        text = done.stdout + done.stderr
        assert done.returncode == status, f"`nomad {line}` exited {done.returncode}, not {status}: {text[-400:]}"
        return text


@case
def nomad_cli_basics(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"), 'meta {\n rack = "r7"\n}')
    nomad, node = Cli(agent), agent.api("/v1/nodes")[0]["ID"]
    spec = web(2, service()).replace("echo $", "echo said-out; echo said-err >&2; echo $")

    mentions(nomad("job validate -", stdin=spec), "Job validation successful")
    mentions(nomad("job validate -", stdin=spec.replace("count = 2", "count = -1"), status=1), "count", "negative")
    mentions(nomad("job plan -", stdin=spec, status=1),
             '+ Job: "web"', "(2 create)", "All tasks successfully allocated", "Job Modify Index: 0")
    mentions(nomad("job plan -", stdin=re.sub(r"memory += 16", "memory = 99999999", spec), status=1),
             'Dimension "memory" exhausted on 1 nodes')
    ran = nomad("job run -check-index 0 -", stdin=spec)
    alloc = agent.running("web", 2)[0]
    mentions(ran, f'Allocation "{alloc["ID"][:8]}" created', 'finished with status "complete"',
             "Deployment completed successfully")
    mentions(nomad("job run -check-index 0 -", stdin=spec, status=1), "job already exists")
    nomad("job plan -", stdin=spec)  # nothing would change
    mentions(nomad("job plan -", stdin=spec.replace("count = 2", "count = 3"), status=1), 'Count: "2" => "3"')

    row(nomad("job status"), "web", "service", "50", "running")
    status = nomad("job status web")
    row(status, "Status", "running")
    row(status, "g", "0", "0", "2", "0", "0", "0")
    row(status, alloc["ID"][:8], node[:8], "g", "0", "run", "running")
    row(nomad("status", alloc["ID"][:8]), "Job ID", "web")
    group = json.loads(nomad("job inspect web"))["Job"]["TaskGroups"][0]
    assert (group["Count"], group["Networks"][0]["DynamicPorts"][0]["Label"]) == (2, "http"), group
    assert nomad("job inspect -hcl web").strip() == spec.strip(), "the submitted source was not kept"

    row(nomad("node status"), node[:8], "default", "dc1", "n1", "false", "eligible", "ready")
    row(nomad("node status -verbose"), node, "n1", agent.host.ip, "ready")
    detail = nomad("node status -verbose", node[:8])
    for cells in (("raw_exec", "true", "true"), ("kernel.name", "linux"), ("rack", "r7"), (alloc["ID"], "running")):
        row(detail, *cells)
    mentions(detail, "Allocated Resources", "Allocation Resource Utilization", "Host Resource Utilization")

    detail = nomad("alloc status", alloc["ID"][:8])
    row(detail, "Client Status", "running")
    row(detail, "*http", "yes", "%s:%d" % address(alloc))
    mentions(detail, 'Task "t" is "running"', "Task started by client")
    assert "Couldn't retrieve stats" not in detail, detail[:400]
    becomes("stdout", lambda: nomad("alloc logs", alloc["ID"][:8]), "said-out\n")
    becomes("stderr", lambda: nomad("alloc logs -stderr", alloc["ID"][:8], "t"), "said-err\n")
    evaluation = nomad("eval status", alloc["EvalID"][:8])
    row(evaluation, "Status", "complete")
    row(evaluation, "TriggeredBy", "job-register")
    row(nomad("server members"), "n1.global", agent.host.ip, "alive", "true", "dc1", "global")

    mentions(nomad("job stop -purge web"), 'finished with status "complete"')
    mentions(nomad("job status web", status=1), "No job(s) with prefix or ID")


@case
def nomad_cli_operations(lab: Lab) -> None:
    """Versions and deployments, dispatched and periodic jobs, variables, namespaces, services."""
    agent = lab.single(lab.host("n1"))
    nomad = Cli(agent)

    def deployment(state: str) -> str:
        return str(until(f"{state} deployment", lambda: (
            (d := agent.api("/v1/job/web/deployment")) and d["Status"] == state and d["ID"])))

    nomad("job run -detach -", stdin=web(1, service(more='tags = ["blue"]')))
    deployment("successful")
    nomad("job scale -detach web g 2")
    allocs = agent.running("web", 2)
    deployment("successful")
    row(nomad("service list"), "web", "[blue]")
    info = nomad("service info web")
    for alloc in allocs:
        row(info, "web", "%s:%d" % address(alloc), "[blue]", alloc["NodeID"][:8], alloc["ID"][:8])

    canary = web(2, service()).replace("max_parallel", "canary = 1\n max_parallel").replace("echo $", "true; echo $")
    nomad("job run -detach -", stdin=canary)
    waiting = deployment("running")
    until("healthy canary", lambda: agent.api(f"/v1/deployment/{waiting}")["TaskGroups"]["g"]["HealthyAllocs"])
    status = nomad("deployment status", waiting[:8])
    mentions(status, "requires manual promotion")
    row(status, "g", "false", "2", "1", "1", "1", "0")
    nomad("deployment promote -detach", waiting[:8])
    assert deployment("successful") == waiting
    history = nomad("job history -p web")
    assert re.findall(r"(?m)^Version += (\d+)", history) == ["2", "1", "0"], history[:400]
    mentions(history, 'Count: "1" => "2"', 'Canary:')
    nomad("job revert -detach web 0")
    becomes("reverted job", lambda: [a["Job"]["Version"] for a in agent.running("web", 1)], [3])

    def child_output(parent: str) -> str:
        def probe() -> list[Any]:
            return [a for a in agent.api("/v1/allocations")
                    if a["JobID"].startswith(parent) and a["ClientStatus"] == "complete"]

        alloc = until(f"finished child of {parent}", probe)[0]
        row(nomad("job status", parent.split("/")[0]), alloc["JobID"], "dead")
        return nomad("alloc logs", alloc["ID"])

    nomad("job run -", stdin=script(
        "greet", "echo $NOMAD_META_who $(cat local/in)", task='dispatch_payload {\n file = "in"\n}',
        top='type = "batch"\nparameterized {\n payload = "required"\n meta_required = ["who"]\n}'))
    mentions(nomad("job dispatch greet -", stdin="x", status=1), "required meta keys", "who")
    mentions(nomad("job dispatch -detach -meta who=ada greet -", stdin="hello"), "greet/dispatch-")
    becomes("dispatched output", lambda: child_output("greet/dispatch-"), "ada hello\n")
    mentions(nomad("job run -", stdin=script(
        "tick", "echo tock", top='type = "batch"\nperiodic {\n crons = ["0 0 29 2 *"]\n}')), "next launch time")
    nomad("job periodic force -detach tick")
    becomes("periodic output", lambda: child_output("tick/periodic-"), "tock\n")

    nomad("namespace apply -description", "the other team", "team")
    row(nomad("namespace list"), "team", "the other team")
    nomad("var put -namespace team app/db user=ada pass=lovelace")
    assert nomad("var get -namespace team -item pass app/db").strip() == "lovelace"
    mentions(nomad("var get app/db", status=1), "Variable not found")
    mentions(nomad("var put -namespace team app/db user=bob", status=1), "Check-and-Set conflict")


@case
def nomad_cli_allocations(lab: Lab) -> None:
    """Reaching into a running allocation, and taking its node out of service."""
    agent = lab.single(lab.host("n1"))
    nomad, node = Cli(agent), agent.api("/v1/nodes")[0]["ID"]
    agent.submit(script("app", "trap 'echo hangup' HUP; echo up; echo kept >local/note; while :; do sleep 0.1; done"))
    alloc = agent.running("app", 1)[0]["ID"]

    def logs() -> list[str]:
        return nomad("alloc logs", alloc).split()

    becomes("first output", logs, ["up"])
    said = nomad("alloc exec -t=false", alloc[:8], "/bin/sh", "-c", "cat; echo $NOMAD_ALLOC_ID >&2; exit 7",
                 stdin="typed\n", status=7)
    assert said.split() == ["typed", alloc], said
    mentions(nomad("alloc fs", alloc[:8]), "alloc/", "t/")
    row(nomad("alloc fs -stat", alloc[:8], "t/local/note"), "5 B", "note")
    assert nomad("alloc fs", alloc[:8], "t/local/note") == "kept\n"
    with subprocess.Popen(["timeout", "15", "nomad", "alloc", "logs", f"-address={agent.address}", "-f", "-stdout",
                           alloc], stdout=subprocess.PIPE, text=True) as follower:
        assert follower.stdout and follower.stdout.readline() == "up\n", "logs -f began wrongly"
        nomad("alloc signal -s SIGHUP", alloc[:8])
        assert follower.stdout.readline() == "hangup\n", "logs -f did not follow"
        follower.terminate()
    nomad("alloc restart", alloc[:8])
    becomes("output after a restart", logs, ["up", "hangup", "up"])
    row(nomad("alloc status", alloc[:8]), "Total Restarts", "1")

    nomad("node eligibility -disable", node[:8])
    row(nomad("node status"), "n1", "false", "ineligible", "ready")
    nomad("node eligibility -enable", node[:8])
    mentions(nomad("node drain -enable -yes -deadline 5s", node[:8]), "Drain complete", "have stopped")
    row(nomad("node status"), "n1", "false", "ineligible", "ready")
    row(nomad("alloc status", alloc[:8]), "Client Status", "complete")
    mentions(nomad("job status app"), "Placement Failure")
    nomad("node eligibility -enable -self")
    assert agent.running("app", 1)[0]["ID"] != alloc


@case
def python_nomad(lab: Lab) -> None:
    import nomad
    from nomad.api.exceptions import URLNotFoundNomadException

    agent = lab.single(lab.host("n1"))
    api = nomad.Nomad(address=agent.address, timeout=20)
    assert api.status.leader.get_leader().startswith(f"{agent.host.ip}:")
    assert api.regions.get_regions() == ["global"]
    assert api.agent.get_agent()["member"]["Name"] == "n1.global"
    (node,) = api.nodes.get_nodes()
    assert api.node.get_node(node["ID"])["Attributes"]["kernel.name"] == "linux"
    stream, enough, events = api.event.stream.get_stream()
    stream.daemon = True
    stream.start()

    spec = {"Job": api.jobs.parse(script("py", "echo from python; exec sleep 600"), canonicalize=True)}
    assert api.validate.validate_job(spec).json()["Error"] == ""
    assert api.job.plan_job("py", spec, diff=True)["Diff"]["Type"] == "Added"
    evaluation = api.job.register_job("py", spec)["EvalID"]
    alloc = agent.running("py", 1)[0]["ID"]
    assert "py" in api.jobs and "other" not in api.jobs
    assert api.evaluation.get_evaluation(evaluation)["JobID"] == "py"
    assert [a["ID"] for a in api.job.get_allocations("py")] == [alloc]
    assert api.allocation.get_allocation(alloc)["TaskStates"]["t"]["State"] == "running"
    assert api.job.get_summary("py")["Summary"]["g"]["Running"] == 1
    assert [v["Version"] for v in api.job.get_versions("py")["Versions"]] == [0]
    becomes("log", lambda: api.client.stream_logs.stream(alloc, "t", "stdout", plain=True), "from python\n")
    assert {"alloc", "t"} <= {entry["Name"] for entry in api.client.ls.list_files(alloc, "/")}
    api.variable.create_variable("py/settings", {"Items": {"colour": "teal"}})
    assert api.variable.get_variable("py/settings")["Items"] == {"colour": "teal"}
    api.job.deregister_job("py", purge=True)
    try:
        api.job.get_job("py")
        raise AssertionError("a purged job is still there")
    except URLNotFoundNomadException:
        pass

    missing = {("Job", "JobRegistered", "py"), ("Evaluation", "EvaluationUpdated", evaluation),
               ("Allocation", "AllocationUpdated", alloc), ("Job", "JobDeregistered", "py")}
    last = 0
    while missing:
        try:
            batch = events.get(timeout=5)
        except queue.Empty:
            raise AssertionError(f"the event stream never had {missing}") from None
        assert batch["Index"] >= last, "events came out of order"
        last = batch["Index"]
        for event in batch["Events"]:
            if (seen := (event["Topic"], event["Type"], event["Key"])) in missing:
                assert event["Payload"][event["Topic"]]["ID"] == event["Key"], event
                missing.remove(seen)
    enough.set()
    api.node.eligible_node(node["ID"], ineligible=True)  # the reader ends at its next event
    stream.join(10)


def container(name: str, image: str, text: str, config: str = "") -> str:
    return f'''task "{name}" {{
  driver       = "docker"
  kill_timeout = "1s"
  config {{
    image   = "{image}"
    command = "sh"
    args    = ["-c", "{text}"]
    {config}
  }}
  resources {{
    cpu    = 20
    memory = 32
  }}
}}
'''


def with_docker(lab: Lab, host: Host, client: str = "") -> tuple[Agent, components.Docker]:
    engine = components.docker(lab, host)
    agent = lab.single(host, client, f'plugin "docker" {{\n config {{\n endpoint = "{engine.endpoint}"\n'
                                     f' infra_image = "{engine.image}"\n }}\n}}')
    return agent, engine


@case
def docker_ports(lab: Lab) -> None:
    """A pulled image, with one mapped port on each of two host networks."""
    host, ips = lab.host("n1"), {"one": "192.0.2.101", "two": "192.0.2.102"}
    host.add_interface("extra", *(f"{ip}/32" for ip in ips.values()))
    agent, engine = with_docker(lab, host, "".join(host_network(n, cidr=f"{ip}/32") for n, ip in ips.items()))
    image = components.registry(lab, lab.host("registry"), engine)
    serve = ("mkdir /one /two; echo one $NOMAD_PORT_one $NOMAD_HOST_PORT_one >/one/id; "
             "echo two $NOMAD_PORT_two $NOMAD_HOST_PORT_two >/two/id; "
             "echo serving; httpd -p 32767 -h /one; exec httpd -f -p 32766 -h /two")
    network = port("one", to=32767, host_network="one") + port("two", to=32766, host_network="two")
    task = container("t", image, serve, 'ports = ["one", "two"]')
    agent.submit(f'job "box" {{\ngroup "g" {{\nnetwork {{\n{network}}}\n{task}}}\n}}')
    alloc = agent.running("box", 1)[0]

    published = json.loads(engine("inspect", engine("ps", "-q").strip()))[0]["HostConfig"]["PortBindings"]
    for label, inside in (("one", 32767), ("two", 32766)):
        ip, number = address(alloc, label)
        assert ip == ips[label], f"port {label} is on {ip}"
        assert (said := get(ip, number)) == f"{label} {inside} {number}", said
        for protocol in ("tcp", "udp"):
            assert published[f"{inside}/{protocol}"] == [{"HostIp": ip, "HostPort": str(number)}], published
        try:
            fetch(f"http://{host.ip}:{number}/id")
            raise AssertionError(f"port {label} also answers outside its host network")
        except OSError:
            pass
    becomes("container log", lambda: Cli(agent)("alloc logs", alloc["ID"]), "serving\n")
    stop(agent, "box")
    becomes("running containers", lambda: engine("ps", "-q"), "")


@case
def docker_bridge(lab: Lab) -> None:
    """Two containers share the group's localhost, and only the mapped port is published."""
    agent, engine = with_docker(lab, lab.host("n1"))
    back = container("back", engine.image, "cd /local; echo $NOMAD_ALLOC_ID >id; exec httpd -f -p 127.0.0.1:9000")
    front = container("front", engine.image, "cd /local; until wget -qO id http://127.0.0.1:9000/id; "
                                             "do sleep 0.1; done; exec httpd -f -p 8080")
    agent.submit(f'job "pair" {{\ngroup "g" {{\ncount = 2\nnetwork {{\nmode = "bridge"\n{port("http", to=8080)}}}\n'
                 f"{back}{front}}}\n}}")
    for alloc in agent.running("pair", 2):
        assert (said := get(*address(alloc))) == alloc["ID"], f"{alloc['ID']} reached the back end of {said}"
    stop(agent, "pair")
    becomes("running containers", lambda: engine("ps", "-q"), "")


@case
def traefik(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    tags = 'tags = ["traefik.enable=true", "traefik.http.routers.web.rule=Host(`web.test`)"]'
    agent.submit(web(3, service(more=tags)))
    allocs = agent.running("web", 3)
    edges = [
        components.traefik(lab, lab.host(name), f"--providers.nomad.endpoint.address={agent.address}",
                           "--providers.nomad.exposedbydefault=false", "--providers.providersthrottleduration=100ms",
                           f"--providers.nomad.{option}")
        for name, option in (("polling", "refreshinterval=1s"), ("watching", "watch=true"))
    ]

    def answers(edge: str) -> set[str]:
        return {fetch(f"{edge}/id", Host="web.test").strip() for _ in range(12)}  # a stale back end raises

    def routed(allocs: list[dict[str, Any]]) -> None:
        for edge in edges:
            becomes(f"answers through {edge}", partial(answers, edge), {a["ID"] for a in allocs})

    routed(allocs)
    routed(scale(agent, 1))


@case
def prometheus(lab: Lab) -> None:
    """Prometheus scrapes the agent; VictoriaMetrics does the discovery (see components.py)."""
    agent = lab.single(lab.host("n1"), extra='telemetry {\n prometheus_metrics = true\n collection_interval = "1s"\n'
                                             " publish_node_metrics = true\n publish_allocation_metrics = true\n}")
    agent.submit(web(3, service(more='tags = ["blue"]')).replace("echo $", "echo answer 42 > local/metrics; echo $"))
    allocs = agent.running("web", 3)
    scraper = components.prometheus(lab, lab.host("prometheus"), {
        "job_name": "agent", "metrics_path": "/v1/metrics", "params": {"format": ["prometheus"]},
        "static_configs": [{"targets": [f"{agent.host.ip}:4646"]}]})
    finder = components.victoria_metrics(lab, lab.host("victoria"), {
        "job_name": "services", "nomad_sd_configs": [{"server": agent.address}]})

    def targets() -> set[tuple[str, ...]]:
        return {(t["labels"]["instance"], t["health"], t["discoveredLabels"]["__meta_nomad_service"],
                 t["discoveredLabels"]["__meta_nomad_tags"])
                for t in json.loads(fetch(f"{finder}/api/v1/targets"))["data"]["activeTargets"]}

    def value(query: str) -> list[str]:
        found = json.loads(fetch(f"{scraper}/api/v1/query?query={urllib.parse.quote(query)}"))["data"]["result"]
        return [series["value"][1] for series in found]

    becomes("targets", targets, {("%s:%d" % address(a), "up", "web", ",blue,") for a in allocs})
    for query, want in (
        ('up{job="agent"}', "1"),
        (f'max(nomad_client_allocations_running{{node_id="{allocs[0]["NodeID"]}"}})', "3"),
        ('nomad_nomad_job_summary_running{exported_job="web",task_group="g"}', "3"),
        ('count(nomad_client_allocs_memory_allocated{exported_job="web",task="t"} == 16 * 2^20)', "3"),
    ):
        becomes(query, partial(value, query), [want])
    left = scale(agent, 1)
    becomes("targets", targets, {("%s:%d" % address(a), "up", "web", ",blue,") for a in left})


@case
def consul(lab: Lab) -> None:
    host = lab.host("n1")
    url = components.consul(lab, host)
    agent = lab.single(host, extra=f'consul {{\n address = "{host.ip}:8500"\n}}')
    # Replaces the implied "1.8.0 or later": the packaged Consul is 1.7.3.
    any_consul = 'constraint {\n attribute = "${attr.consul.version}"\n operator = "semver"\n value = ">= 1.7.0"\n}\n'
    check = 'tags = ["blue"]\ncheck {\n type = "http"\n path = "/id"\n interval = "1s"\n timeout = "1s"\n}'

    def catalog() -> set[tuple[Any, ...]]:
        return {(e["Service"]["Address"], e["Service"]["Port"], *e["Service"]["Tags"],
                 *(f"{c['Type']} {c['Status']}" for c in e["Checks"] if c["ServiceID"]))
                for e in json.loads(fetch(f"{url}/v1/health/service/web"))}

    def upstreams(allocs: list[dict[str, Any]]) -> set[str]:
        return {"%s:%d" % address(a) for a in allocs}

    agent.submit(web(2, any_consul + service("consul", check)))
    allocs = agent.running("web", 2)
    becomes("Consul's catalog", catalog, {(*address(a), "blue", "http passing") for a in allocs})

    fetch(f"{url}/v1/kv/app/colour", "teal", "PUT")
    text = json.dumps('{{ key "app/colour" }} {{ range service "web" }}{{ .Address }}:{{ .Port }} {{ end }}')
    agent.submit(job("proxy", port("http"), listen="${NOMAD_PORT_http}",
                     task=f'template {{\n destination = "local/out"\n change_mode = "noop"\n data = {text}\n}}'))
    proxy = address(agent.running("proxy", 1)[0])

    def rendered() -> set[str]:
        return set(get(*proxy, "/out").split())

    becomes("first rendering", rendered, {"teal"} | upstreams(allocs))
    fetch(f"{url}/v1/kv/app/colour", "plum", "PUT")
    becomes("rendering of a new value", rendered, {"plum"} | upstreams(allocs))
    stop(agent, "web")
    becomes("Consul's catalog", catalog, set())
    becomes("Consul's checks", lambda: json.loads(fetch(f"{url}/v1/agent/checks")), {})
    becomes("rendering of no instance", rendered, {"plum"})


@case
def kubernetes_endpoints(lab: Lab) -> None:
    """Three host ports on one address stand behind a Kubernetes Service whose one port has no name.

    That takes one EndpointSlice for each host port: see design/clients.md.
    """
    assert not IS_PEER, "the peer has no such feature"
    kubeconfig = components.kubernetes(lab, lab.host("control"))
    worker = lab.host("worker")
    components.kube_proxy(lab, worker, kubeconfig)

    def kube(*args: str, stdin: Any = None) -> Any:
        done = kubectl(kubeconfig, *args, "-o", "json", stdin=stdin)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    cluster_ip = kube("create", "-f", "-", stdin={
        "apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]},
        "metadata": {"name": "web", "namespace": "default", "annotations": {"berth.dev/service": "web"}},
    })["spec"]["clusterIP"]

    def endpoints() -> list[tuple[str, int]]:
        slices = kube("get", "endpointslices", "-l", "kubernetes.io/service-name=web")["items"]
        return sorted((ip, p["port"]) for s in slices for p in s["ports"] or []
                      for e in s["endpoints"] or [] for ip in e["addresses"])

    def answers() -> set[str]:
        """60 connections miss one of three back ends less than once in a billion runs."""
        ask = f"timeout 1 busybox wget -Y off -qO- http://{cluster_ip}/id"
        loop = f"for i in $(seq 60); do {ask} || {{ echo none; break; }}; done"
        return set(worker.run("sh", "-c", loop).split())

    def published(allocs: list[dict[str, Any]]) -> None:
        becomes("EndpointSlices", endpoints, sorted(address(a) for a in allocs))
        becomes("answers from the cluster IP", answers, {a["ID"] for a in allocs} or {"none"})

    agent = lab.single(lab.host("n1"), extra=f'kubernetes {{\n kubeconfig = "{kubeconfig}"\n}}')
    agent.submit(web(3, service()))
    published(agent.running("web", 3))
    published(scale(agent, 1))
    stop(agent, "web")
    published([])


if __name__ == "__main__":
    main()
