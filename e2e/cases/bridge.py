#!/usr/bin/env python3
"""The native bridge, with real packets."""

import json
import os
import random
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

from common import (LAN, Agent, Host, Lab, address, case, get, host_network, job, main, mentions, port, refusal, sh,
                    stop, until, why)

import echo

Alloc = dict[str, Any]
BRIDGE = 'mode = "bridge"\n'
HTTP = port("http", to=8080)
CLIENT = f"{LAN}.1"
GATEWAY = "172.26.64.1"
PROTOCOLS = ("tcp", "udp")


def script(name: str, network: str, command: str, count: int = 1, group: str = "") -> str:
    return job(name, network, count=count, group=group).replace("exec sleep 600", command)


def echoing(agent: Agent, name: str, network: str = HTTP, ports: str = "8080", on: str = "::", **more: Any) -> Alloc:
    """Runs a job on the bridge whose task answers on `ports`, and returns its first allocation once it listens."""
    agent.submit(script(name, BRIDGE + network, f"exec {sys.executable} {echo.__file__} serve {on} {ports}", **more))
    alloc = agent.running(name, more.get("count", 1))[0]
    until("a listener", lambda: f":{ports.split()[-1]} " in sh(*inside(alloc), "ss", "-Huln"))
    return alloc


def inside(alloc: Alloc) -> list[str]:
    return ["nsenter", f"--net=/run/netns/{alloc['ID']}"]


def own(alloc: Alloc) -> str:
    return alloc["NetworkStatus"]["Address"]


def ask(protocol: str, ip: str, number: int, where: list[str] | None = None) -> list[str]:
    """The allocation that answers, the client's address as it sees that, and its port. Asks from outside by default."""
    if where:
        return sh(*where, sys.executable, echo.__file__, "ask", protocol, ip, str(number)).split()
    return echo.ask(protocol, ip, number)


def reach(protocol: str, ip: str, number: int, where: list[str] | None = None, seconds: float = 10) -> list[str]:
    return until(f"answer from {ip} {number}/{protocol}", lambda: ask(protocol, ip, number, where), seconds)


def residue(agent: Agent) -> dict[str, Any]:
    host, leases = agent.host, agent.folder / "data/client/network"
    return {
        "links": [link["ifname"] for link in json.loads(host.run("ip", "-j", "link"))],
        "rules": host.run("nft", "--stateless", "list", "ruleset"),
        "namespaces": sorted(os.listdir("/run/netns")),
        "leases": os.listdir(leases) if leases.exists() else [],
    }


def undisturbed(agent: Agent, alloc: Alloc) -> None:
    now = agent.api(f"/v1/allocation/{alloc['ID']}")
    assert (now["ClientStatus"], now["TaskStates"]["t"]["Restarts"], own(now)) == ("running", 0, own(alloc)), now


def output(agent: Agent, alloc: Alloc) -> str:
    until("the task's output", lambda: "done" in agent.cli("alloc", "logs", alloc["ID"]).stdout)
    return agent.cli("alloc", "logs", alloc["ID"]).stdout


def add_ipv6(host: Host) -> str:
    sh("ip", "addr", "add", "2001:db8::1/64", "dev", "lan", "nodad")
    host.run("ip", "addr", "add", "2001:db8::10/64", "dev", "eth0", "nodad")
    return host_network("six", cidr="2001:db8::/64")


@case
def protocols_and_runs_keep_the_source_address(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    network = HTTP + port("media", count=3000, to=5000, protocol="udp") + port("same", static=7000, protocol="tcp")
    alloc = echoing(agent, "web", network, "8080 5000 7999 7000")
    ip, first = address(alloc, "media")
    for protocol in PROTOCOLS:
        assert reach(protocol, *address(alloc)) == [alloc["ID"], CLIENT, "8080"]
    assert [reach("udp", ip, first + step)[1:] for step in (0, 2999)] == [[CLIENT, "5000"], [CLIENT, "7999"]]
    assert reach("tcp", ip, 7000)[2] == "7000"
    assert not ask("tcp", ip, first) and not ask("udp", ip, 7000)


@case
def only_granted_addresses_answer(lab: Lab) -> None:
    host = lab.host("n1")
    host.add_interface("second", "198.51.100.1/24")
    sh("ip", "route", "add", "198.51.100.0/24", "via", host.ip)
    agent = lab.single(host, host_network("local", cidr="127.0.0.0/8"))
    network = (port("http", static=80, to=8080) + port("all", static=81, to=8080, all_addresses=True)
               + port("local", static=82, to=8080, host_network="local"))
    alloc = echoing(agent, "web", network)
    for protocol in PROTOCOLS:
        for ip, number in (host.ip, 80), (host.ip, 81), ("198.51.100.1", 81):
            assert reach(protocol, ip, number)[:2] == [alloc["ID"], CLIENT]
        for ip, number in (host.ip, 80), ("127.0.0.1", 81), ("127.0.0.1", 82):
            assert reach(protocol, ip, number, host.argv())[0] == alloc["ID"]
    assert not ask("tcp", "198.51.100.1", 80) and not ask("tcp", host.ip, 82)
    assert not ask("tcp", "127.0.0.1", 80, host.argv())


@case
def a_loopback_port_leaves_the_hosts_loopback_closed(lab: Lab) -> None:
    host = lab.host("n1")
    agent = lab.single(host, host_network("local", cidr="127.0.0.0/8"))
    agent.submit(script("private", "", f"exec {sys.executable} {echo.__file__} serve 127.0.0.1 7000"))
    alloc = echoing(agent, "web", port("http", to=8080, host_network="local"))
    assert reach("tcp", *address(alloc), host.argv()) and reach("tcp", "127.0.0.1", 7000, host.argv())
    sh(*inside(alloc), "sh", "-c", "echo 1 > /proc/sys/net/ipv4/conf/eth0/route_localnet && ip addr flush dev lo"
                                   f" && ip route add 127.0.0.1 via {GATEWAY}")
    assert not any(ask(protocol, "127.0.0.1", 7000, inside(alloc)) for protocol in PROTOCOLS)


@case
def ipv6_is_mapped_and_filtered(lab: Lab) -> None:
    host = lab.host("n1")
    agent = lab.single(host, add_ipv6(host) + 'bridge_network_subnet_ipv6 = "fd00:9::/64"')
    host.run("ip6tables", "-P", "FORWARD", "DROP")
    sh("ip", "route", "add", "fd00:9::/64", "via", "2001:db8::10")
    service = 'service {\n name = "web"\n provider = "nomad"\n port = "9000"\n address_mode = "alloc_ipv6"\n}'
    network = port("http", to=8080, host_network="six") + port("all", static=81, to=8080, all_addresses=True)
    alloc = echoing(agent, "web", network, "8080 9000", group=service)
    six = alloc["NetworkStatus"]["AddressIPv6"]
    for protocol in PROTOCOLS:
        for ip, number in address(alloc), ("2001:db8::10", 81), (six, 9000):
            assert reach(protocol, ip, number)[:2] == [alloc["ID"], "2001:db8::1"]
        for where in host.argv(), inside(alloc):
            assert reach(protocol, *address(alloc), where)[0] == alloc["ID"]
    assert not ask("tcp", six, 8080) and not ask("tcp", host.ip, address(alloc)[1])


@case
def ipv6_ports_need_no_subnet(lab: Lab) -> None:
    host = lab.host("n1")
    alloc = echoing(lab.single(host, add_ipv6(host)), "web", port("http", to=8080, host_network="six"))
    assert reach("tcp", *address(alloc))[:2] == [alloc["ID"], "2001:db8::1"]


@case
def hairpin_neighbours_and_the_way_out(lab: Lab) -> None:
    host = lab.host("n1")
    agent = lab.single(host)
    web, other = echoing(agent, "web"), echoing(agent, "other")
    far = echoing(lab.single(lab.host("n2")), "far")
    # Bridged frames pass through the IP firewall on some hosts, and not on others.
    switch = "/proc/sys/net/bridge/bridge-nf-call-iptables"
    for setting in 1, 0:
        host.run("sh", "-c", f"[ ! -e {switch} ] || echo {setting} > {switch}")
        for protocol in PROTOCOLS:
            assert reach(protocol, *address(web), inside(web))[:2] == [web["ID"], GATEWAY]
            assert reach(protocol, *address(web), inside(other))[0] == web["ID"]
            assert reach(protocol, own(web), 8080, inside(other))[:2] == [web["ID"], own(other)]
            assert reach(protocol, *address(far), inside(web))[:2] == [far["ID"], host.ip]


@case
def only_mapped_and_advertised_ports_are_open(lab: Lab) -> None:
    host = lab.host("n1")
    agent = lab.single(host)
    sh("ip", "route", "add", "172.26.64.0/20", "via", host.ip)
    service = 'service {\n name = "web"\n provider = "nomad"\n port = "9000"\n address_mode = "alloc"\n}'
    alloc = echoing(agent, "web", HTTP, "8080 9000 9001", group=service)
    for protocol in PROTOCOLS:
        assert reach(protocol, own(alloc), 9000)[:2] == [alloc["ID"], CLIENT]
        assert not ask(protocol, own(alloc), 8080) and not ask(protocol, own(alloc), 9001)
    assert reach("tcp", own(alloc), 9001, host.argv())[1] == GATEWAY

    echoing(agent, "web", HTTP, "8080 9000 9001", group=service.replace("9000", "9001"))  # in place
    assert reach("tcp", own(alloc), 9001)[0] == alloc["ID"] and not ask("tcp", own(alloc), 9000)
    undisturbed(agent, alloc)


@case
def a_udp_client_follows_its_port(lab: Lab) -> None:
    """One socket keeps sending, so its tracked connection never expires."""
    agent = lab.single(lab.host("n1"))
    echoing(agent, "bystander")  # so that connections are tracked throughout
    with echo.open_socket("udp", agent.host.ip) as client:
        for name in "first", "second":
            assert not echo.exchange(client, agent.host.ip, 53)
            alloc = echoing(agent, name, port("dns", static=53, to=8080))
            assert until("an answer", lambda: echo.exchange(client, agent.host.ip, 53), 10)[0] == alloc["ID"]
            stop(agent, name)


@case
def settings_apply_and_a_full_subnet_refuses(lab: Lab) -> None:
    host = lab.host("n1")
    host.run("ip", "link", "set", "eth0", "mtu", "1400")
    agent = lab.single(host, 'bridge_network_name = "br-jobs"\nbridge_network_subnet = "10.9.0.0/29"')
    before = residue(agent)
    assert before["links"] == ["lo", "eth0"] and not before["rules"]
    agent.submit(job("web", BRIDGE + HTTP, count=5, listen="8080"))
    allocs = agent.running("web", 5)
    assert sorted(map(own, allocs)) == [f"10.9.0.{last}" for last in range(2, 7)]
    assert "mtu 1400" in sh(*inside(allocs[0]), "ip", "link")
    assert "10.9.0.1/29" in host.run("ip", "addr", "show", "br-jobs")
    host.run("ip", "link", "set", "eth0", "mtu", "1300")
    until("the new MTU", lambda: "mtu 1300" in sh(*inside(allocs[0]), "ip", "link"))

    refusal(agent.submit(job("late", BRIDGE + HTTP, listen="8080")))
    mentions(why(agent, "late"), "bridge", "address")
    stop(agent, "web")
    [late] = agent.running("late", 1)
    assert get(*address(late)) == late["ID"] and len(agent.api("/v1/job/late/allocations")) == 1
    stop(agent, "late")
    assert residue(agent) == before


@case
def damage_is_repaired_without_a_restart(lab: Lab) -> None:
    host = lab.host("n1")
    agent = lab.single(host)
    alloc = echoing(agent, "web")
    sound = residue(agent)
    veth = sound["links"][-1]
    for damage in (
        "nft flush ruleset",
        "nft flush map inet berth ports4",
        "nft insert rule inet berth forward drop",
        "nft 'add table inet berth { flags dormant; }'",
        "ip link delete nomad",
        "ip link set nomad down",
        "ip addr flush dev nomad",
        f"ip link delete {veth}",
        f"ip link set {veth} nomaster",
        f"{' '.join(inside(alloc))} ip link set eth0 down",
        "echo 0 > /proc/sys/net/ipv4/ip_forward; ip route delete 172.26.64.0/20",
    ):
        host.run("sh", "-c", damage)
        assert until(f"repair of `{damage}`", lambda: ask("tcp", *address(alloc)), 20)[0] == alloc["ID"]

    agent.kill()
    host.run("sh", "-c", f"nft flush ruleset; ip link delete nomad; ip link delete {veth}")
    sh("ip", "netns", "delete", alloc["ID"])
    agent.start()
    assert reach("tcp", *address(alloc), seconds=20)[0] == alloc["ID"]
    agent.ready(1)
    undisturbed(agent, alloc)
    assert (residue(agent)["namespaces"], residue(agent)["leases"]) == (sound["namespaces"], sound["leases"])


@case
def a_reboot_brings_the_same_address_back(lab: Lab) -> None:
    host = lab.host("n1")
    agent = lab.single(host)
    alloc = echoing(agent, "web")
    [task] = sh("ip", "netns", "pids", alloc["ID"]).split()
    [supervisor] = re.findall(r"PPid:\s+(\d+)", Path(f"/proc/{task}/status").read_text())
    agent.kill()
    os.kill(int(supervisor), signal.SIGKILL)
    sh("ip", "netns", "delete", alloc["ID"])
    host.run("sh", "-c", "nft flush ruleset; ip link delete nomad; echo 0 > /proc/sys/net/ipv4/ip_forward")
    agent.start()
    assert reach("tcp", *address(alloc), seconds=30)[0] == alloc["ID"]
    assert own(agent.running("web", 1)[0]) == own(alloc)


def passes_forward(lab: Lab, tool: str) -> None:
    host = lab.host("n1")
    host.run(tool, "-A", "FORWARD", "-s", "203.0.113.9", "-j", "DROP")
    host.run(tool, "-P", "FORWARD", "DROP")
    theirs = host.run(tool, "-S").splitlines()
    agent = lab.single(host)
    alloc = echoing(agent, "web")
    assert reach("tcp", *address(alloc))[0] == alloc["ID"]
    rules = host.run(tool, "-S").splitlines()
    assert rules[:-2] == theirs and all("berth:nomad" in rule for rule in rules[-2:]), rules

    host.run("sh", "-c", f"{tool}-save | {tool}-restore; {tool} -I FORWARD 2 -j REJECT")
    assert reach("tcp", *address(alloc), seconds=15)[0] == alloc["ID"]
    until("two rules before the rejection", lambda: [
        "berth" in rule for rule in host.run(tool, "-S", "FORWARD").splitlines()[1:]] == [False, True, True, False])
    host.run(tool, "-D", "FORWARD", "-j", "REJECT")
    stop(agent, "web")
    assert host.run(tool, "-S").splitlines() == theirs


@case
def passes_iptables_nft(lab: Lab) -> None:
    passes_forward(lab, "iptables-nft")


@case
def passes_iptables_legacy(lab: Lab) -> None:
    passes_forward(lab, "iptables-legacy")


@case
def tasks_get_variables_names_and_modes(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    of_host = sh("sh", "-c", "hostname; cat /etc/hosts /etc/resolv.conf")
    show = "env; hostname; getent hosts $(hostname); cat /etc/resolv.conf; ip -brief addr; echo done; exec sleep 600"
    dns = 'dns {\n servers = ["${attr.unique.network.ip-address}"]\n searches = ["lab.test"]\n}\n'
    agent.submit(script("web", BRIDGE + HTTP + dns + 'hostname = "web-${NOMAD_ALLOC_INDEX}"', show))
    agent.submit(script("plain", dns, show))
    agent.submit(script("sealed", 'mode = "none"', show))
    [web], [plain], [sealed] = (agent.running(name, 1) for name in ("web", "plain", "sealed"))
    ip, number = address(web)
    text = output(agent, web)
    mentions(text, "NOMAD_PORT_http=8080", f"NOMAD_HOST_PORT_http={number}", f"NOMAD_ADDR_http={ip}:{number}",
             f"NOMAD_ALLOC_ADDR_http={own(web)}:8080", "NOMAD_ALLOC_INTERFACE_http=eth0",
             f"nameserver {ip}\nsearch lab.test\n")
    assert re.search(rf"\nweb-0\n{own(web)} +web-0\n", text), text
    mentions(output(agent, plain), f"nameserver {ip}\n", f"{ip}/24")
    assert "127.0.0.1/8" in output(agent, sealed) and "eth0" not in output(agent, sealed)
    assert sh("sh", "-c", "hostname; cat /etc/hosts /etc/resolv.conf") == of_host
    mentions(agent.cli("alloc", "status", web["ID"]).stdout, f"{ip}:{number}", f"{own(web)}:8080")


@case
def tasks_share_the_network_from_prestart_to_poststop(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    before = residue(agent)
    hooks = "".join(f'task "{hook}" {{\n driver = "raw_exec"\n lifecycle {{\n hook = "{hook}"\n}}\n'
                    'config {\n command = "ip"\n args = ["-brief", "addr"]\n}\n}\n'
                    for hook in ("prestart", "poststop"))
    alloc = echoing(agent, "web", group=hooks)
    until("the main task", lambda: agent.cli("alloc", "restart", alloc["ID"], "t").returncode == 0)
    assert reach("tcp", *address(alloc))[0] == alloc["ID"]
    stop(agent, "web")
    for hook in "prestart", "poststop":
        mentions(agent.cli("alloc", "logs", alloc["ID"], hook).stdout, f"{own(alloc)}/20")
    assert residue(agent) == before


@case
def two_agents_on_one_host_need_a_bridge_each(lab: Lab) -> None:
    host = lab.host("n1")
    first = lab.single(host)
    web = echoing(first, "web")
    config = (f'name = "second"\nports {{\n http = 5646\n}}\nclient {{\n enabled = true\n servers = ["{host.ip}"]\n'
              'min_dynamic_port = 40000\n max_dynamic_port = 40100\n%s}\n')
    second = Agent(host, lab.folder / "second", config % "")
    lab.agents.append(second)
    first.ready(2)
    there = 'constraint {\n attribute = "${node.unique.name}"\n value = "second"\n}'
    first.submit(job("clash", BRIDGE + HTTP, group=there))
    until("a refusal", lambda: "another agent on this host" in json.dumps(first.api("/v1/job/clash/allocations")))

    second.kill()
    own_bridge = 'bridge_network_name = "second"\nbridge_network_subnet = "10.9.0.0/24"\n'
    (second.folder / "agent.hcl").write_text(config % own_bridge)
    second.start()
    other = echoing(first, "other", group=there)
    assert [reach("tcp", *address(alloc))[0] for alloc in (web, other)] == [web["ID"], other["ID"]]
    assert reach("tcp", *address(other), inside(web))[0] == other["ID"]


@case
def a_failure_names_its_cause(lab: Lab) -> None:
    host = lab.host("n1")
    host.run("ip", "link", "add", "nomad", "type", "veth", "peer", "name", "other")
    agent = lab.single(host)
    before = residue(agent)
    agent.submit(job("web", BRIDGE + HTTP))
    failed = until("a failure", lambda: [a for a in agent.api("/v1/allocations") if a["ClientStatus"] == "failed"])
    mentions(json.dumps(failed[0]["TaskStates"]), "Setup Failure", "an interface of another kind has that name")
    assert residue(agent) == before


@case
def alloc_net_names_the_first_broken_link(lab: Lab) -> None:
    host = lab.host("n1")
    host.add_interface("second", "198.51.100.1/24")
    agent = lab.single(host, host_network("second", interface="second"))
    network = port("http", to=8080, host_network="second") + port("wrong", to=9090)
    web, shy = echoing(agent, "web", network), echoing(agent, "shy", on="127.0.0.1")

    def trace(alloc: Alloc, label: str) -> str:
        done = agent.cli("alloc", "net", alloc["ID"][:8], label)
        assert done.returncode == (2 if "First broken link" in done.stdout else 0), done.stderr
        return done.stdout

    assert "broken" not in trace(web, "http")
    mentions(trace(web, "wrong"), f"First broken link: listener: nothing listens on {own(web)}:9090", ":8080")
    mentions(trace(shy, "http"), "First broken link: listener", "only on 127.0.0.1:8080/tcp (python")
    host.run("ip", "route", "add", own(web), "via", CLIENT)
    mentions(trace(web, "http"), "First broken link: route", "eth0")
    host.run("ip", "addr", "flush", "dev", "second")
    mentions(trace(web, "http"), "First broken link: address: no interface has 198.51.100.1")


@case
def two_hundred_allocations_and_a_dying_agent_leave_nothing(lab: Lab) -> None:
    chance = random.Random(int(os.environ.get("SEED", 5)))
    host = lab.host("n1")
    host.run("iptables", "-P", "FORWARD", "DROP")
    server = lab.agent(lab.host("ctl"), 'server {\n enabled = true\n bootstrap_expect = 1\n heartbeat_grace = "1m"\n}')
    node = lab.client(host, server)
    server.ready(1)
    before = residue(node)

    def crash_while_it_works() -> None:
        for _ in range(2):
            links = len(host.run("ip", "-o", "link").splitlines())
            deadline = time.monotonic() + 1
            while time.monotonic() < deadline and len(host.run("ip", "-o", "link").splitlines()) == links:
                pass
            time.sleep(chance.expovariate(20))
            node.kill()
            node.start()

    for wave in range(5):
        server.submit(job(f"wave{wave}", BRIDGE + HTTP, count=40, listen="8080"))
        crash_while_it_works()
        allocs = server.running(f"wave{wave}", 40, 60)
        assert all(get(*address(alloc)) == alloc["ID"] for alloc in allocs)
        assert len({own(alloc) for alloc in allocs}) == 40 == len(server.api(f"/v1/job/wave{wave}/allocations"))
        assert all(alloc["TaskStates"]["t"]["Restarts"] == 0 for alloc in allocs)
        server.api(f"/v1/job/wave{wave}", method="DELETE")
        crash_while_it_works()
    until("the end of every allocation",
          lambda: all(a["ClientStatus"] == "complete" for a in server.api("/v1/allocations")), 60)
    assert residue(node) == before, residue(node)


@case
def the_host_knows_a_new_neighbour_without_asking(lab: Lab) -> None:
    """Otherwise a client that comes before the link holds up every other until the host's next ARP request."""
    agent = lab.single(lab.host("n1"))
    alloc = echoing(agent, "quiet")
    [link] = json.loads(sh(*inside(alloc), "ip", "-j", "link", "show", "eth0"))
    neighbours = json.loads(agent.host.run("ip", "-j", "neigh", "show", own(alloc)))
    assert [neighbour.get("lladdr") for neighbour in neighbours] == [link["address"]]


if __name__ == "__main__":
    main()
