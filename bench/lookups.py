"""Readers: many blocking queries at once, and DNS."""

from __future__ import annotations

import json
import re
import resource
import statistics
import time
import urllib.request

import components
import procs
from api import Connection, render
from cluster import server_config, start_fleet, start_server
from figures import Figure, require
from jobs import Job
from lab import IS_PEER, Lab, sh, until
from nodes import fleet

INSTANCES = 3


def watchers(lab: Lab, quick: bool) -> list[Figure]:
    """All wait on one job. Other jobs are registered meanwhile, and then that one changes."""
    count = 200 if quick else 1000
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = start_server(lab, server_config() + "limits {\n  http_max_conns_per_client = 0\n}\n")
    start_fleet(lab, server, fleet(100))
    api, pid = Connection(server.host.ip), server.process.pid
    api.run(Job("watched", 0).request())
    before, index = procs.rss(pid), api.get("/v1/job/watched").raft_index
    pool = [Connection(server.host.ip) for _ in range(count)]
    for connection in pool:
        connection.send(render("GET", f"/v1/job/watched?index={index}&wait=5m"))
    time.sleep(1)
    memory, millis = procs.rss(pid) - before, []
    for request in [Job(f"web-{i}", 1).request() for i in range(200)]:
        started = time.monotonic()
        api.run(request)
        millis.append(1000 * (time.monotonic() - started))
    started = time.monotonic()
    api.call(Job("watched", 0, cpu=501).request())
    versions = {connection.receive().body["Version"] for connection in pool}
    seconds = time.monotonic() - started
    require(versions == {1}, f"the watchers were given the versions {versions}")
    return [
        Figure("all answered ms", 1000 * seconds, "lower"),
        Figure("RSS KiB/query", 1024 * memory / count, "lower"),
        Figure("register p50 ms", statistics.median(millis), "lower"),
    ]


def dns(lab: Lab, quick: bool) -> list[Figure]:
    """Here the peer is Consul, since Nomad has no DNS."""
    host = lab.host("n1")
    if IS_PEER:
        port, name, url = 8600, "web.service.consul", components.consul(lab, host)
        for number in range(INSTANCES):
            service = {"ID": f"web-{number}", "Name": "web", "Address": host.ip, "Port": 20000 + number}
            request = urllib.request.Request(f"{url}/v1/agent/service/register", json.dumps(service).encode())
            request.method = "PUT"
            urllib.request.urlopen(request, timeout=10).close()
    else:
        port, name = 4653, "web.service.berth"
        lab.single(host, extra=f'dns {{\n  bind_addr = "{host.ip}"\n}}').submit(f"""job "web" {{
          group "web" {{
            count = {INSTANCES}
            network {{
              port "http" {{}}
            }}
            service {{
              name     = "web"
              port     = "http"
              provider = "nomad"
            }}
            task "web" {{
              driver = "raw_exec"
              config {{
                command = "sleep"
                args    = ["600"]
              }}
            }}
          }}
        }}""")
    dig = ("dig", f"@{host.ip}", "-p", str(port), "+short", name, "SRV")
    until("every instance in DNS", lambda: len(sh(*dig).splitlines()) == INSTANCES)
    (queries := lab.folder / "queries").write_text(f"{name} A\n{name} SRV\n")
    report = sh("dnsperf", "-s", host.ip, "-p", str(port), "-d", str(queries), "-q", "64", "-l", "2" if quick else "5")
    require(re.search(r"Response codes:\s+NOERROR \d+ \(100\.00%\)", report), f"wrong answers: {report}")

    def figure(label: str) -> float:
        return float(re.findall(rf"{label}:\s+([\d.]+)", report)[0])

    return [Figure("queries/s", figure("Queries per second"), "higher"), Figure("lost", figure("Queries lost"))]
