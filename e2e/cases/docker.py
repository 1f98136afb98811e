#!/usr/bin/env python3
"""Containers in a private Docker engine, through crashes of the agent and restarts of the engine."""

import base64
import json
import random
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import LAN, Agent, Lab, address, allocations, case, events, get, main, mentions, port, refusal, until, why

import components

ONCE = "restart {\n attempts = 0\n mode = \"fail\"\n}\nreschedule {\n attempts = 0\n unlimited = false\n}\n"
QUICK = 'restart {\n attempts = 5\n delay = "100ms"\n}\n'
SERVE = "echo $NOMAD_ALLOC_ID >/local/id; exec httpd -f -p 80 -h /local"


def setup(lab: Lab, plugin: str = "", client: str = "", **options: bool) -> tuple[Agent, components.Docker]:
    host = lab.host("n1")
    engine = components.docker(lab, host, **options)
    block = f'plugin "docker" {{\nconfig {{\nendpoint = "{engine.endpoint}"\n{plugin}\n}}\n}}'
    return lab.single(host, client, block), engine


def box(script: str, config: str = "", more: str = "", *, name: str = "t", image: str = "busybox:lab") -> str:
    return (f'task "{name}" {{\ndriver = "docker"\nkill_timeout = "1s"\n{more}\n'
            f'config {{\nimage = "{image}"\ncommand = "sh"\nargs = ["-c", {json.dumps(script)}]\n{config}\n}}\n'
            "resources {\ncpu = 50\nmemory = 32\n}\n}\n")


def submit(agent: Agent, name: str, group: str, kind: str = "service") -> dict[str, Any]:
    return agent.submit(f'job "{name}" {{\ntype = "{kind}"\ngroup "g" {{\n{group}}}\n}}\n')


def ended(agent: Agent, name: str, status: str) -> list[dict[str, Any]]:
    until(f"end of {name}",
          lambda: all(a["ClientStatus"] in ("complete", "failed") for a in allocations(agent, name)), 60)
    assert {alloc["ClientStatus"] for alloc in allocations(agent, name)} == {status}, events(agent, name)
    return allocations(agent, name)


def logs(agent: Agent, alloc: dict[str, Any], stream: str = "stdout") -> bytes:
    url = f"{agent.address}/v1/client/fs/logs/{alloc['ID']}?task=t&type={stream}&plain=true"
    with urllib.request.urlopen(url, timeout=10) as reply:
        return reply.read()


def output(agent: Agent, name: str) -> str:
    return logs(agent, ended(agent, name, "complete")[0]).decode()


def failure(agent: Agent, name: str) -> str:
    ended(agent, name, "failed")
    return events(agent, name)


def node(agent: Agent) -> dict[str, Any]:
    return agent.api(f"/v1/node/{agent.api('/v1/nodes')[0]['ID']}")


def crash(agent: Agent) -> None:
    agent.kill()
    agent.start()
    agent.ready(1)


@case
def config_and_limits_reach_the_container(lab: Lab) -> None:
    agent, engine = setup(lab, 'extra_labels = ["job_*"]')
    config = ('hostname = "box"\nwork_dir = "/tmp"\nextra_hosts = ["db:192.0.2.99"]\ndns_servers = ["192.0.2.53"]\n'
              'ulimit {\nnofile = "512:600"\n}\ngroup_add = ["77"]\ninit = true\nreadonly_rootfs = true\n'
              'mount {\ntype = "tmpfs"\ntarget = "/scratch"\n}\n')
    script = ("echo $(hostname) $PWD $(ulimit -n) $(id -G) $NOMAD_ALLOC_DIR $NOMAD_TASK_DIR $NOMAD_SECRETS_DIR;"
              "echo $(grep db /etc/hosts) $(grep nameserver /etc/resolv.conf) host=$AGENT_BIN;"
              "touch /alloc/a /local/b /secrets/c /scratch/d && ! touch /tmp/e")
    submit(agent, "keys", ONCE + box(script, config, 'user = "1234:5"'), "batch")
    submit(agent, "hog", ONCE + box("sleep 2; exec tail /dev/zero"), "batch")  # once the engine watches it
    submit(agent, "shot", ONCE + box("exit 137"), "batch")
    submit(agent, "tty", ONCE + box("tty", "tty = true\ninteractive = true"), "batch")
    submit(agent, "absent", ONCE + box("", 'entrypoint = ["/no/such"]'), "batch")
    submit(agent, "web", box("trap 'echo hup' HUP; trap 'echo bye; exit' USR1; echo up; while :; do sleep 0.1; done",
                             more='kill_signal = "SIGUSR1"').replace('"1s"', '"20s"'))
    said = output(agent, "keys").splitlines()
    assert said == ["box /tmp 512 5 77 /alloc /local /secrets", "192.0.2.99 db nameserver 192.0.2.53 host="], said
    assert output(agent, "tty") == "/dev/pts/0\r\n"
    mentions(failure(agent, "hog"), "Exit Code: 137", "OOM Killed")
    assert "OOM" not in failure(agent, "shot")
    mentions(failure(agent, "absent"), "/no/such")

    [alloc] = agent.running("web", 1)
    [found] = json.loads(engine("inspect", f"t-{alloc['ID']}"))
    limits = [found["HostConfig"][key] for key in ("Memory", "CpuShares", "CapDrop")]
    assert limits == [32 << 20, 50, ["NET_RAW"]], limits
    assert found["Config"]["Labels"]["com.hashicorp.nomad.job_name"] == "web"
    until("first line", lambda: logs(agent, alloc))
    assert agent.api(f"/v1/client/allocation/{alloc['ID']}/stats")["ResourceUsage"]["MemoryStats"]["RSS"] > 0
    agent.api(f"/v1/client/allocation/{alloc['ID']}/signal", {"Signal": "SIGHUP"})
    until("handled signal", lambda: b"hup" in logs(agent, alloc))
    agent.api("/v1/job/web", method="DELETE")
    assert output(agent, "web") == "up\nhup\nbye\n"
    assert engine("ps", "-aq") == ""


@case
def a_task_reaches_only_what_it_was_given(lab: Lab) -> None:
    (volume := lab.folder / "volume").mkdir()
    (outside := lab.folder / "outside").mkdir()
    (volume / "file").write_text("given\n")
    agent, _ = setup(lab, client=f'host_volume "data" {{\npath = "{volume}"\n}}')
    plant = box(f"echo inside >/alloc/data/file; ln -s data /alloc/near; ln -s {outside} /alloc/far", name="plant",
                more='lifecycle {\nhook = "prestart"\n}')
    request = 'volume "v" {\ntype = "host"\nsource = "data"\n}\n'
    mount = 'volume_mount {\nvolume = "v"\ndestination = "/v"\nread_only = true\n}'
    reader = box("cat /v/file /near/file && ! touch /v/new", 'volumes = ["../alloc/near:/near"]', mount)
    submit(agent, "given", ONCE + request + plant + reader, "batch")
    refused = {
        "link": ('volumes = ["../alloc/far/new:/x"]', "leads outside the allocation's folder"),
        "path": (f'volumes = ["{outside}:/x"]', "volumes { enabled = true }"),
        "privileged": ("privileged = true", "allow_privileged"),
        "caps": ('cap_add = ["sys_admin"]', "allow_caps"),
    }
    for name, (config, _) in refused.items():
        submit(agent, name, ONCE + (plant if name == "link" else "") + box("true", config), "batch")
    assert output(agent, "given") == "given\ninside\n"
    for name, (_, cause) in refused.items():
        mentions(failure(agent, name), cause)
    assert not list(outside.iterdir())
    assert "/docker/t.1/mounts" not in Path("/proc/mounts").read_text()


@case
def ports_and_addresses(lab: Lab) -> None:
    agent, engine = setup(lab)
    engine("network", "create", "--subnet=198.51.100.0/24", "own")

    def service(name: str, more: str = "") -> str:
        return f'service {{\nname = "{name}"\nprovider = "nomad"\nport = "http"\n{more}\n}}\n'

    def listed(name: str) -> tuple[str, int]:
        [instance] = until(f"service {name}", lambda: agent.api(f"/v1/service/{name}"))
        return instance["Address"], instance["Port"]

    network = f'network {{\n{port("http", to=80)}{port("run", static=7000, count=2, protocol="udp", to=53)}}}\n'
    submit(agent, "web", network + box(SERVE, 'ports = ["http", "run"]', service("direct", 'address_mode = "driver"')))
    fixed = 'ports = ["http"]\nnetwork_mode = "own"\nipv4_address = "198.51.100.7"'
    submit(agent, "own", f'network {{\n{port("http", to=80)}}}\n' + box(SERVE, fixed, service("auto")))
    old = box(SERVE.replace("80", "$NOMAD_PORT_http"), "port_map {\nhttp = 81\n}")
    submit(agent, "old", old.replace("cpu = 50", f'network {{\n{port("http", static=8081)}}}\ncpu = 50'))
    submit(agent, "host", f'network {{\n{port("http", static=80)}}}\n' + box(SERVE, 'network_mode = "host"'))
    [web], [own], [old_style], [on_host] = (agent.running(name, 1) for name in ("web", "own", "old", "host"))
    ip, number = address(web)
    assert get(ip, number) == web["ID"]
    assert (get(ip, 8081), get(ip, 80)) == (old_style["ID"], on_host["ID"])
    [found] = json.loads(engine("inspect", f"t-{web['ID']}"))
    published = {inside: [(to["HostIp"], int(to["HostPort"])) for to in outside]
                 for inside, outside in found["HostConfig"]["PortBindings"].items()}
    assert published == {"80/tcp": [(ip, number)], "80/udp": [(ip, number)], "53/udp": [(ip, 7000)],
                         "54/udp": [(ip, 7001)]}, published
    direct = found["NetworkSettings"]["IPAddress"], 80
    assert (listed("direct"), listed("auto")) == (direct, ("198.51.100.7", 80))
    assert get(*address(own)) == own["ID"]

    engine("run", "-d", "-p", f"{ip}:9999:80", engine.image)
    crash(agent)  # it reads the host's sockets as it starts, and the engine's proxies are among them
    assert listed("direct") == direct

    def proxies() -> list[str]:
        table = agent.cli("node", "ports", node(agent)["ID"]).stdout
        return [line for line in table.splitlines() if "docker-proxy" in line or "dockerd" in line]

    assert len(foreign := until("the stranger's port", proxies)) == 1 and "9999" in foreign[0], foreign
    agent.api(f"/v1/allocation/{old_style['ID']}/stop", {})
    until("heir on the same port", lambda: get(ip, 8081) != old_style["ID"])


@case
def alloc_net_looks_past_the_engines_proxy(lab: Lab) -> None:
    agent, _ = setup(lab)
    network = f'network {{\n{port("http", to=80)}{port("admin", to=81)}}}\n'
    submit(agent, "web", network + box(f"httpd -p 127.0.0.1:81; {SERVE}", 'ports = ["http", "admin"]'))
    [alloc] = agent.running("web", 1)
    get(*address(alloc))
    sound, broken = (agent.cli("alloc", "net", alloc["ID"], label) for label in ("http", "admin"))
    assert (sound.returncode, broken.returncode) == (0, 2), sound.stdout + broken.stdout
    mentions(sound.stdout, ":80/tcp (httpd")
    mentions(broken.stdout, "First broken link: listener", "only on 127.0.0.1:81/tcp")


@case
def a_group_network_outlives_the_engine(lab: Lab) -> None:
    """No infra_image is set, and a process on the host shares the container's localhost."""
    agent, engine = setup(lab)
    back = ('task "back" {\ndriver = "raw_exec"\nconfig {\ncommand = "/bin/sh"\n'
            'args = ["-c", "echo behind >local/id; exec busybox httpd -f -p 127.0.0.1:9000 -h local"]\n}\n}\n')
    front = box("cd /local; until wget -qO back http://127.0.0.1:9000/id; do sleep 0.1; done;"
                "echo $(cat back) $(hostname) $(hostname -i) $(grep nameserver /etc/resolv.conf) >id;"
                "trap exit TERM; httpd -f -p 80 & wait", more='user = "1234"')
    names = 'hostname = "pod"\ndns {\nservers = ["192.0.2.53"]\n}\n'
    network = f'network {{\nmode = "bridge"\n{names}{port("http", to=80)}}}\n'
    submit(agent, "pair", QUICK + network + back + front)
    [alloc] = agent.running("pair", 1)
    expected = f"behind pod {alloc['NetworkStatus']['Address']} nameserver 192.0.2.53"
    assert (said := get(*address(alloc))) == expected, said

    def states() -> dict[str, tuple[str, int]]:
        return {name: (it["State"], it["Restarts"]) for name, it in allocations(agent, "pair")[0]["TaskStates"].items()}

    until("end of the start", lambda: states()["t"] == ("running", 0))
    engine.stop()
    until("unhealthy driver", lambda: not node(agent)["Drivers"]["docker"]["Healthy"])
    refusal(submit(agent, "later", box("exec sleep 600")))
    mentions(why(agent, "later"), "docker", engine.endpoint)
    engine.start()
    agent.running("later", 1)
    until("restart of the container", lambda: states()["t"] >= ("running", 1))
    assert states() == {"back": ("running", 0), "t": ("running", 1)}, events(agent, "pair")
    assert get(*address(alloc)) == expected


@case
def logs_and_exit_status_outlive_the_agent_and_the_engine(lab: Lab) -> None:
    agent, engine = setup(lab, live_restore=True)
    script = ("step() { until [ -e /alloc/$1 ]; do sleep 0.1; done; }; echo first; step 1; "
              r"printf '\377' >&2; seq 200000; step 2; echo engine down; touch /alloc/3; step 4; echo last; exit 7")
    submit(agent, "talk", ONCE + box(script), "batch")
    [alloc] = agent.running("talk", 1)
    shared = agent.folder / "data/alloc" / alloc["ID"] / "alloc"
    agent.kill()
    (shared / "1").touch()  # more than the engine's own log keeps
    until("last number", lambda: (shared / "logs/t.stdout.0").read_bytes().endswith(b"200000\n"), 90)
    engine.stop()
    agent.start()
    agent.ready(1)
    (shared / "2").touch()
    until("line without an engine", (shared / "3").exists)
    engine.start()
    agent.kill()
    (shared / "4").touch()
    until("end of the container", lambda: engine("ps", "-q") == "")
    agent.start()
    agent.ready(1)
    mentions(failure(agent, "talk"), "Exit Code: 7")
    numbers = "".join(f"{number}\n" for number in range(1, 200001))
    said = logs(agent, alloc).decode()
    assert said == f"first\n{numbers}engine down\nlast\n", (len(said), said[-40:])
    assert logs(agent, alloc, "stderr") == b"\xff"


@case
def crashes_run_no_task_twice_and_leave_no_container(lab: Lab) -> None:
    agent, engine = setup(lab, 'gc {\ndangling_containers {\nperiod = "1s"\ncreation_grace = "0s"\n}\n}')
    labels = {"orphan": f"berth.node={node(agent)['ID']}", "neighbour": "berth.node=other", "stranger": "a=b"}
    for name, label in labels.items():
        engine("run", "-d", "--network=none", "--name", name, "--label", label, engine.image)
    task = box("echo ran >>/alloc/runs; cat /alloc/runs")
    submit(agent, "many", "count = 6\n" + ONCE + task, "batch")
    submit(agent, "pods", 'count = 2\nnetwork {\nmode = "bridge"\n}\n' + ONCE + task, "batch")
    pauses = random.Random(6)
    for _ in range(8):
        time.sleep(pauses.uniform(0, 0.4))
        crash(agent)
    for alloc in ended(agent, "many", "complete") + ended(agent, "pods", "complete"):
        assert (said := logs(agent, alloc)) == b"ran\n", said
    until("only others' containers", lambda: engine("ps", "-a", "--format={{.Names}}") == "stranger\nneighbour\n")


@case
def a_change_script_runs_in_the_container(lab: Lab) -> None:
    agent, _ = setup(lab)
    template = ('template {\ndata = "{{ with nomadVar \\"nomad/jobs/web\\" }}{{ .word }}{{ end }}"\n'
                'destination = "${NOMAD_TASK_DIR}/word"\nchange_mode = "script"\nsplay = "0s"\n'
                'change_script {\ncommand = "cp"\nargs = ["/local/word", "/tmp/id"]\n}\n}\n')
    agent.api("/v1/var/nomad/jobs/web", {"Items": {"word": "one"}})
    config = 'ports = ["http"]\nvolumes = ["local/word:/word"]'
    task = box("cp /word /tmp/id; exec httpd -f -p 80 -h /tmp", config, template)
    submit(agent, "web", f'network {{\n{port("http", to=80)}}}\n{task}')
    [alloc] = agent.running("web", 1)
    assert get(*address(alloc)) == "one"
    agent.api("/v1/var/nomad/jobs/web", {"Items": {"word": "two"}})
    until("the script's copy", lambda: get(*address(alloc)) == "two")


class Gate(ThreadingHTTPServer):
    """Stands before a registry: it wants a password, and can hold back layers."""

    def __init__(self, registry: str, password: str) -> None:
        self.opened, self.pulls = threading.Event(), 0
        gate, expected = self, "Basic " + base64.b64encode(f"me:{password}".encode()).decode()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                if self.headers["Authorization"] != expected:
                    return self.answer(401, {"WWW-Authenticate": 'Basic realm="lab"', "Content-Length": "0"}, b"")
                gate.pulls += "/manifests/" in self.path and self.command == "GET"
                if "/blobs/" in self.path:
                    gate.opened.wait()
                accept = {"Accept": ", ".join(self.headers.get_all("Accept", ["*/*"]))}
                request = urllib.request.Request(f"http://{registry}{self.path}", None, accept)
                with urllib.request.urlopen(request) as reply:
                    return self.answer(200, dict(reply.headers), reply.read())

            do_HEAD = do_GET

            def answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body if self.command == "GET" else b"")

            def log_message(self, *_: object) -> None:
                pass

        super().__init__((f"{LAN}.1", 5000), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """The engine hangs up on a pull that is given up."""


@case
def images_are_pulled_once_and_removed_after_use(lab: Lab) -> None:
    password, logins = "hunter2-in-the-lab", lab.folder / "logins.json"
    logins.write_text(json.dumps({"auths": {f"{LAN}.1:5000": {"username": "me", "password": password}}}))
    agent, engine = setup(lab, f'auth {{\nconfig = "{logins}"\n}}\ngc {{\nimage_delay = "1s"\n}}')
    registry, name = components.registry(lab, lab.host("registry"), engine).split("/", 1)
    gate, image = Gate(registry, password), f"{LAN}.1:5000/{name}"

    def run(job: str, config: str = "", count: int = 1, image: str = image) -> None:
        submit(agent, job, f"count = {count}\n" + ONCE + box("echo pulled", config, image=image), "batch")

    run("missing", image=f"{registry}/lab/none:1")
    mentions(failure(agent, "missing"), "lab/none:1", "not found")
    run("wrong", 'auth {\nusername = "me"\npassword = "not-hunter2"\n}')
    mentions(failure(agent, "wrong"), "Failed to pull", image)
    run("three", "force_pull = true", count=3)
    until("three waiting tasks", lambda: events(agent, "three").count("Downloading image") == 3)
    run("slow", 'image_pull_timeout = "1s"')
    mentions(failure(agent, "slow"), "image_pull_timeout of 1s")
    run("stopped")
    until("start of the pull", lambda: "Downloading image" in events(agent, "stopped"))
    agent.api("/v1/job/stopped", method="DELETE")
    ended(agent, "stopped", "complete")
    gate.opened.set()
    assert [logs(agent, alloc) for alloc in ended(agent, "three", "complete")] == [b"pulled\n"] * 3
    assert gate.pulls == 1, gate.pulls
    said = agent.log() + "".join(events(agent, job) for job in ("wrong", "slow", "three"))
    assert "hunter2" not in said
    until("removal of the image", lambda: image not in engine("images", "--format={{.Repository}}:{{.Tag}}"))
    assert engine("images", "-q", engine.image), "an image that no task used was removed"


if __name__ == "__main__":
    main()
