#!/usr/bin/env python3
"""The DNS server, as dig and the resolvers in tasks see it."""

import json
import random
import re
import signal
import socket
import struct
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Any

from common import LAN, Agent, Host, Lab, case, job, main, mentions, port, refusal, sh, until

import components

OUTSIDE = f"{LAN}.1"
GATEWAY = "172.26.64.1"
BRIDGE = 'mode = "bridge"\n'
SERVER = "server {\n enabled = true\n bootstrap_expect = 1\n}"


def recursor(ip: str, answer: str) -> None:
    """Serves port 53 of the lab's own `ip`, where every name under .test has the one address `answer`."""
    server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    server.bind((ip, 53))

    def serve() -> None:
        while True:
            asked, client = server.recvfrom(4096)
            question = asked[12:asked.index(0, 12) + 5]
            known = question[:-4].lower().endswith(b"\4test\0")
            count = int(known and question[-4:-2] == b"\0\1")
            record = struct.pack("!HHHIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(answer)
            header = asked[:2] + struct.pack("!5H", 0x8180 if known else 0x8183, 1, count, 0, 0)
            server.sendto(header + question + record * count, client)

    threading.Thread(target=serve, daemon=True).start()


def resolver(lab: Lab) -> Path:
    """Gives the sandbox a resolv.conf of its own, which names a recursor in the lab."""
    recursor(OUTSIDE, "198.51.100.1")
    file = lab.folder / "resolv.conf"
    file.write_text(f"nameserver {OUTSIDE}\n")
    sh("mount", "--bind", str(file), "/etc/resolv.conf")
    return file


def service(name: str, address: str, more: str = "") -> str:
    return f'service {{\nname = "{name}"\nprovider = "nomad"\nport = "p"\naddress = "{address}"\n{more}\n}}\n'


def offer(agent: Agent, name: str, services: str, top: str = "", number: int = 8000) -> None:
    agent.submit(job(name, port("p", static=number), group=services, top=top))


def dig(where: Host | None, at: str, *words: str) -> str:
    """Asks from a host, or from outside. The output is empty without a reply."""
    argv = ["dig", f"@{at}", "-p", "4653", "+tries=1", "+time=3", *words]
    done = subprocess.run(where.argv(*argv) if where else argv, capture_output=True, text=True)
    return "" if done.returncode else done.stdout


def short(where: Host | None, at: str, *words: str) -> list[str]:
    return dig(where, at, "+short", *words).splitlines()


def status(where: Host | None, at: str, *words: str) -> str:
    return "".join(re.findall(r"status: (\w+)", dig(where, at, *words)))


def inside(agent: Agent, alloc: dict[str, Any], script: str) -> str:
    return agent.cli("alloc", "exec", "-i=false", "-t=false", alloc["ID"], "/bin/sh", "-c", script).stdout


@case
def answers_and_forwards(lab: Lab) -> None:
    resolv_conf, host = resolver(lab), lab.host("n1")
    agent = lab.single(host, extra='dns {\n bind_addr = "0.0.0.0"\n domain = "Lab.Example."\n}')
    ip, local, web = host.ip, "127.0.0.1", "web.service.lab.example"
    agent.api("/v1/namespace/prod", {"Name": "prod"})
    offer(agent, "web", service("web", "10.0.0.1", 'tags = ["v1.2"]\nweights {\npassing = 7\n}')
          + service("six", "fd00::6") + service("db", "db.test"))
    offer(agent, "big", "".join(service("big", f"10.0.1.{n}", f'tags = ["t{n}"]').replace('"p"', f'"{n + 1}"')
                                for n in range(100)), number=8001)
    prod = job("web", port("p", static=8002), group=service("web", "10.0.0.2"), top='namespace = "prod"')
    agent.cli("job", "run", "-detach", "-", stdin=prod).check_returncode()
    until("the other namespace", lambda: short(None, ip, "web.service.prod.ns.lab.example") == ["10.0.0.2"])
    until("web", lambda: short(None, ip, web) == ["10.0.0.1"])
    until("big", lambda: len(short(None, ip, "big.service.lab.example")) == 100)

    target = "0a000001.addr.lab.example."
    assert short(None, ip, "_web._tcp.service.lab.example", "SRV") == [f"1 7 8000 {target}"]
    assert short(None, ip, target) == short(None, ip, f"V1.2.{web}", "+tcp") == ["10.0.0.1"]
    assert short(None, ip, "six.service.lab.example", "AAAA") == ["fd00::6"]
    mentions(dig(None, ip, "wEb.Service.lab.example", "SRV"), "wEb.Service.lab.example. 0", "ADDITIONAL SECTION")
    mentions(dig(None, ip, web, "AAAA"), "NOERROR", "ANSWER: 0", "SOA")
    mentions(dig(None, ip, f"nope.{web}"), "NXDOMAIN", "SOA")
    assert status(None, ip, web, "+edns=1", "+noednsnegotiation") == "BADVERS"
    for flag, limit in ("+noedns", 512), ("+bufsize=4096", 1232):
        cut = dig(None, ip, "big.service.lab.example", "SRV", "+ignore", flag)
        assert " tc " in cut and int(re.findall(r"rcvd: (\d+)", cut)[0]) <= limit, cut
    assert len({short(None, ip, "big.service.lab.example")[0] for _ in range(6)}) > 1

    rng = random.Random(1)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as noise:
        for _ in range(200):
            noise.sendto(rng.randbytes(rng.randrange(60)), (ip, 4653))
    with socket.create_connection((ip, 4653), 60) as stalled:
        stalled.sendall(b"\xff\xff\0")
        assert short(None, ip, web, "+tcp") == ["10.0.0.1"]
        crowd = [socket.create_connection((ip, 4653), 60) for _ in range(128)]
        assert crowd[-1].recv(1) == b""
        assert short(host, local, web, "+tcp") == ["10.0.0.1"]
        assert stalled.recv(1) == b""  # once it has been idle for too long
        for connection in crowd:
            connection.close()

    assert short(host, local, "db.service.lab.example") == ["db.test.", "198.51.100.1"]
    assert short(host, local, "www.test") == ["198.51.100.1"]
    assert status(host, local, "web.service.consul") == "NXDOMAIN"
    assert [status(None, ip, "www.test", flag) for flag in ("+notcp", "+tcp")] == ["REFUSED"] * 2
    assert short(None, ip, "db.service.lab.example") == ["db.test."]

    sh("ip", "addr", "add", f"{LAN}.2/24", "dev", "lan")
    recursor(f"{LAN}.2", "198.51.100.2")
    Path("/run/systemd/resolve").mkdir(parents=True)
    Path("/run/systemd/resolve/resolv.conf").write_text(f"nameserver {LAN}.2\n")
    resolv_conf.write_text("nameserver 127.0.0.53\n")
    until("the server behind the stub", lambda: short(host, local, "www.test") == ["198.51.100.2"])

    counters = [c for c in agent.api("/v1/metrics")["Counters"] if c["Name"] == "nomad.client.dns.requests"]
    counts = {c["Labels"]["outcome"]: c["Sum"] for c in counters}
    assert all(counts[outcome] for outcome in ("answered", "no_data", "nxdomain", "forwarded", "refused")), counts
    mentions(refusal(agent.submit(job("rival", BRIDGE + port("p", static=4653, protocol="udp")))), "4653")


@case
def the_copy_outlives_servers_and_agents(lab: Lab) -> None:
    server, host = lab.agent(lab.host("s1"), SERVER), lab.host("n1")
    server.ready(0)
    server.kill()
    node, web = lab.client(host, server), ("127.0.0.1", "web.service.berth")
    assert until("a reply", lambda: status(host, *web)) == "SERVFAIL"
    assert not dig(None, host.ip, "web.service.berth")
    server.start()
    server.ready(1)
    until("an empty copy", lambda: status(host, *web) == "NXDOMAIN")
    offer(server, "web", service("web", "10.0.0.1"))
    until("a stored copy", lambda: b"10.0.0.1" in (node.folder / "data/client/catalog").read_bytes())

    server.kill()
    node.kill()
    node.start()
    until("a reply", lambda: status(host, *web))
    assert short(host, *web) == ["10.0.0.1"]
    server.start()
    server.ready(1)
    snapshot = str(lab.folder / "snapshot")
    server.cli("operator", "snapshot", "save", snapshot).check_returncode()
    offer(server, "db", service("db", "10.0.0.2"), number=8001)
    until("a new service", lambda: short(host, "127.0.0.1", "db.service.berth") == ["10.0.0.2"])
    server.cli("operator", "snapshot", "restore", snapshot).check_returncode()
    until("the restored catalog", lambda: status(host, "127.0.0.1", "db.service.berth") == "NXDOMAIN")
    assert short(host, *web) == ["10.0.0.1"]

    server.kill()
    sh("rm", "-r", str(server.folder / "data"))
    server.start()
    until("the catalog of a new cluster", lambda: status(host, *web) == "NXDOMAIN", 60)


@case
def the_copy_follows_whichever_server_is_left(lab: Lab) -> None:
    hosts, host = [lab.host(f"s{n}") for n in range(3)], lab.host("n1")
    joining = f"bootstrap_expect = 3\nserver_join {{\nretry_join = {json.dumps([h.ip for h in hosts])}\n}}"
    servers = [lab.agent(h, SERVER.replace("bootstrap_expect = 1", joining)) for h in hosts]
    lab.client(host, servers[0])
    servers[0].ready(1)

    def knows(number: int) -> bool:
        return short(host, "127.0.0.1", f"web{number}.service.berth") == [f"10.0.0.{number}"]

    def knows_the_latest_and_all_before(latest: int) -> bool:
        assert all(map(knows, range(latest))), "the copy went back"
        return knows(latest)

    for number, victim in enumerate(servers):
        victim.kill()
        survivor, name = servers[number - 1], f"web{number}"
        text = job(name, port("p"), group=service(name, f"10.0.0.{number}"))
        until("a leader that takes the job", partial(survivor.submit, text), 60)
        until(name, partial(knows_the_latest_and_all_before, number), 60)
        victim.start()
        victim.ready(1)


@case
def tasks_need_no_configuration(lab: Lab) -> None:
    resolver(lab)
    host = lab.host("n1")
    engine = components.docker(lab, host)
    engine("network", "create", "own")
    for rule in "-i eth0 -j ACCEPT", "-i lo -j ACCEPT":
        host.run("iptables", "-A", "INPUT", *rule.split())
    host.run("iptables", "-P", "INPUT", "DROP")
    theirs = host.run("iptables", "-S", "INPUT")
    agent = lab.single(host, extra=f'plugin "docker" {{\nconfig {{\nendpoint = "{engine.endpoint}"\n}}\n}}')
    offer(agent, "web", service("web", "10.0.0.1"))

    def boxed(name: str, network: str, config: str = "") -> str:
        text = job(name, network, task='kill_timeout = "1s"').replace("raw_exec", "docker")
        return text.replace("config {", f'config {{\nimage = "{engine.image}"\n{config}')

    jobs = {
        "bridge": job("bridge", BRIDGE),
        "searching": job("searching", 'dns {\nsearches = ["service.berth"]\n}'),
        "exec": job("exec", "").replace("raw_exec", "exec"),
        "docker": boxed("docker", ""),
        "docker-group": boxed("docker-group", BRIDGE),
        "docker-host": boxed("docker-host", "", 'network_mode = "host"'),
        "docker-own": boxed("docker-own", "", 'network_mode = "own"'),
    }
    for text in *jobs.values(), job("chooser", BRIDGE + f'dns {{\nservers = ["{OUTSIDE}"]\n}}'):
        agent.submit(text)
    allocs = {name: agent.running(name, 1, 90)[0] for name in jobs}

    # Another program may still take port 53 of every address.
    hold = "import socket,time; s=socket.socket(2,2); s.bind(('',53)); t=socket.create_server(('',53)); time.sleep(600)"
    holder = subprocess.Popen(host.argv(sys.executable, "-c", hold))
    until("a program on port 53", lambda: "0.0.0.0:53 " in host.run("ss", "-Htln"))

    def finds(name: str, wanted: str, address: str) -> bool:
        tool = "nslookup -type=a" if name.startswith("docker") else "getent ahostsv4"
        return address in inside(agent, allocs[name], f"{tool} {wanted}")

    for name in jobs:
        text = inside(agent, allocs[name], "cat /etc/resolv.conf")
        servers = re.findall(r"^nameserver (\S+)", text, re.M)
        assert name == "docker-own" or servers[1:] == [OUTSIDE], (name, text)
        # Busybox's nslookup asks all servers at once, so it is given the first.
        first = f" {servers[0]}" if name.startswith("docker") else ""
        assert finds(name, f"web.service.berth{first}", "10.0.0.1"), name
        assert finds(name, f"www.test{first}", "198.51.100.1"), name
    assert finds("searching", "web", "10.0.0.1")
    assert inside(agent, agent.running("chooser", 1)[0], "cat /etc/resolv.conf") == f"nameserver {OUTSIDE}\n"
    assert inside(agent, allocs["bridge"], f"dig +short +tcp @{GATEWAY} web.service.berth") == "10.0.0.1\n"
    sh("ip", "route", "add", GATEWAY, "via", host.ip)
    assert [status(None, GATEWAY, name) for name in ("www.test", "web.service.berth")] == ["REFUSED"] * 2

    agent.kill()
    in_bridge = ["nsenter", f"--net=/run/netns/{allocs['bridge']['ID']}"]
    [pid, *_] = sh("ip", "netns", "pids", allocs["bridge"]["ID"]).split()
    mentions(sh(*in_bridge, "nsenter", f"--mount=/proc/{pid}/ns/mnt", "getent", "ahostsv4", "www.test"), "198.51.100.1")
    agent.start()
    agent.ready(1)
    for name in "bridge", "exec":
        until(f"DNS for {name} after a restart", partial(finds, name, "web.service.berth", "10.0.0.1"))
    host.run("sh", "-c", f"nft delete table ip berth-dns-{GATEWAY}; ip link delete nomad")
    until("a repair", lambda: finds("bridge", "web.service.berth", "10.0.0.1"), 60)

    holder.kill()
    for name in *jobs, "chooser", "web":
        agent.api(f"/v1/job/{name}", method="DELETE")
    until("a clean firewall", lambda: "berth" not in host.run("nft", "list", "tables")
          and host.run("iptables", "-S", "INPUT") == theirs, 60)


@case
def other_firewalls_are_passed_named_or_done_without(lab: Lab) -> None:
    resolver(lab)
    host = lab.host("n1")
    for rule in "-i eth0 -j ACCEPT", "-i lo -j ACCEPT", "-j REJECT":
        host.run("iptables-legacy", "-A", "INPUT", *rule.split())
    host.run("nft", "add table inet own; add chain inet own in { type filter hook input priority 0; policy drop; };"
             "add rule inet own in iifname { eth0, lo } accept")
    agent = lab.single(host)
    offer(agent, "web", service("web", "10.0.0.1"))
    agent.submit(job("bridge", BRIDGE))
    [alloc] = agent.running("bridge", 1)
    [advice] = re.findall(r'chain "in" of table "own" drops .* such as: (.*)', agent.log())
    host.run("nft", f"add rule inet own in {advice}")
    until("an answer", lambda: "10.0.0.1" in inside(agent, alloc, "getent ahostsv4 web.service.berth"))

    sh("mount", "--bind", "/bin/false", sh("sh", "-c", "realpath $(command -v nft)").strip())
    agent.submit(job("exec", "").replace("raw_exec", "exec"))
    mentions(inside(agent, agent.running("exec", 1)[0], "getent ahostsv4 web.service.berth"), "10.0.0.1")
    mentions(host.run("ss", "-Huln"), "127.53.18.45:53 ")


@case
def a_taken_port_stops_only_an_agent_that_asked_for_it(lab: Lab) -> None:
    resolver(lab)
    host = lab.host("n1")
    hold = "import socket,time; s=socket.create_server(('127.0.0.1',4653)); time.sleep(600)"
    holder = subprocess.Popen(host.argv(sys.executable, "-c", hold))
    until("a program on the port", lambda: ":4653 " in host.run("ss", "-Htln"))
    agent = lab.single(host)
    mentions(agent.log(), "DNS is not served on 127.0.0.1:4653", f"(pid {holder.pid})")

    def restart(settings: str) -> None:
        agent.kill(signal.SIGTERM)
        (agent.folder / "agent.hcl").write_text(f"{SERVER}\nclient {{\nenabled = true\n}}\ndns {{\n{settings}\n}}")
        agent.start()

    restart("port = 4653")
    assert agent.process.wait(60) == 1
    mentions(agent.log(), "cannot serve DNS on 127.0.0.1:4653")
    sh("ip", "addr", "add", f"{LAN}.2/24", "dev", "lan")
    recursor(f"{LAN}.2", "198.51.100.2")
    restart(f"recursors = {json.dumps([f'{LAN}.1:54', f'{LAN}.2'])}")
    agent.ready(1)
    holder.kill()
    until("the port to be taken over", lambda: short(host, "127.0.0.1", "www.test") == ["198.51.100.2"])

    restart("enabled = false")
    agent.ready(1)
    agent.submit(job("plain", BRIDGE))
    assert inside(agent, agent.running("plain", 1)[0], "cat /etc/resolv.conf") == f"nameserver {OUTSIDE}\n"
    assert ":4653 " not in host.run("ss", "-Htuln")


if __name__ == "__main__":
    main()
