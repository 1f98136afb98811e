#!/usr/bin/env python3
"""`berth doctor`: each case breaks a host, sees the finding, follows its advice and sees that it helped."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from common import BIN, CNI_PATH, Host, Lab, address, case, get, job, main, mentions, port, sh, until

CLIENT = 'client {\n enabled = true\n network_interface = "eth0"\n %s\n}\n'


class Doctor:
    def __init__(self, lab: Lab) -> None:
        self.host: Host = lab.host("n1")
        self.folder, self.command = lab.folder, [BIN]
        self.base = f'data_dir = "{lab.folder}/data"\nbind_addr = "127.0.0.1"\n'

    def run(self, client: str = "", *flags: str) -> subprocess.CompletedProcess[str]:
        (self.folder / "doctor.hcl").write_text(self.base + CLIENT % client)
        argv = self.host.argv(*self.command, "doctor", f"-config={self.folder}/doctor.hcl", *flags)
        return subprocess.run(argv, capture_output=True, text=True)

    def finds(self, check: str, *statuses: str, client: str = "") -> list[dict]:
        done = self.run(client, "-json")
        everything = json.loads(done.stdout)["Findings"]
        assert done.returncode == (2 if any(it["Status"] == "fail" for it in everything) else 0), done.stderr
        assert all(it["Fix"] for it in everything if it["Status"] in ("warn", "fail")), everything
        findings = [it for it in everything if it["Check"] == check]
        assert tuple(it["Status"] for it in findings) == statuses, findings
        return findings

    def obey(self, *findings: dict) -> None:
        self.host.run("sh", "-ec", "\n".join(command for finding in findings for command in finding["Commands"]))


def setting(finding: dict) -> str:
    """What a fix says to put in the client block."""
    return re.search(r"client \{ (.*?) \}", finding["Fix"])[1]


@case
def looking_changes_nothing_and_needs_no_root(lab: Lab) -> None:
    doctor = Doctor(lab)
    look = "ip -o link; ip route; nft list ruleset; cat /proc/sys/net/ipv4/ip_forward /proc/net/ip_tables_names"
    look += "; ls /run"
    before = doctor.host.run("sh", "-c", f"{look}; true")
    doctor.finds("bridge", "ok")
    doctor.finds("exec", "ok")
    assert doctor.host.run("sh", "-c", f"{look}; true") == before and not (lab.folder / "data").exists()

    doctor.command = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", shutil.copy(BIN, lab.folder)]
    for check in ("bridge", "exec", "firewall"):
        doctor.finds(check, "skipped")
    doctor.finds("folders", "fail", "fail")
    (lab.folder / "data").mkdir()
    shutil.chown(lab.folder / "data", 65534)
    assert [doctor.run("", *flags).returncode for flags in ([], ["-strict"], ["-no-such"])] == [0, 2, 1]
    mentions(doctor.finds("config", "fail", "skipped", client="node_clas = 1")[0]["Fix"], "node_class")


@case
def advice_opens_a_firewall_and_moves_a_subnet(lab: Lab) -> None:
    doctor = Doctor(lab)
    doctor.host.add_interface("vpn0", "172.26.65.1/24")
    [overlap] = doctor.finds("bridge-subnet", "fail")
    mentions(overlap["Message"], "172.26.65.0/24 on vpn0")
    moved = setting(overlap)

    agent = lab.single(doctor.host, moved)
    agent.submit(job("web", 'mode = "bridge"\n' + port("http", to=80), listen="80"))
    [web] = agent.running("web", 1)
    assert get(*address(web)) == web["ID"]
    doctor.finds("bridge-subnet", "ok", client=moved)

    doctor.host.run("iptables", "-P", "FORWARD", "DROP")
    doctor.host.run("nft", "add table inet mine; add chain inet mine pass { type filter hook forward priority 0; };"
                           "add rule inet mine pass counter reject;"
                           "add chain inet mine in { type filter hook input priority 0; policy drop; };"
                           "add rule inet mine in iifname != nomad accept")
    reach = ["busybox", "nc", "-w", "1", *map(str, address(web)), "-e", "true"]
    query = ["ip", "netns", "exec", web["ID"], "dig", "+time=1", "+tries=1", "@172.26.0.1", "web.service.berth"]
    assert all(subprocess.run(it, capture_output=True).returncode for it in (reach, query)), "the firewall is open"
    until("Berth's rules in FORWARD", lambda: "berth:nomad:to" in doctor.host.run("iptables", "-S", "FORWARD"))
    doctor.obey(*doctor.finds("firewall", "warn", "note", client=moved))
    doctor.finds("firewall", "ok", client=moved)
    assert get(*address(web)) == web["ID"]
    sh(*query)


@case
def advice_keeps_outgoing_connections_off_dynamic_ports(lab: Lab) -> None:
    doctor = Doctor(lab)
    sh("mount", "-t", "tmpfs", "lab", "/etc/sysctl.d")
    doctor.finds("dynamic-ports", "ok")
    doctor.host.run("sysctl", "net.ipv4.ip_local_port_range=20000 45000", "net.ipv4.ip_local_reserved_ports=44000")
    doctor.obey(*doctor.finds("dynamic-ports", "warn"))
    doctor.finds("dynamic-ports", "ok")
    draw = "import socket; print(min(socket.create_server(('', 0)).getsockname()[1] for _ in range(200)))"
    assert int(doctor.host.run("python3", "-c", draw)) > 32000
    assert [it.read_text() for it in Path("/etc/sysctl.d").iterdir()] == [
        "net.ipv4.ip_local_reserved_ports=20000-32000,44000\n"]


@case
def advice_mends_folders_plugins_and_cgroups(lab: Lab) -> None:
    doctor = Doctor(lab)
    (lab.folder / "data").mkdir(mode=0o700)
    volume = f'host_volume "v" {{ path = "{lab.folder}/it\'s $here" }}'
    findings = json.loads(doctor.run(volume, "-json").stdout)["Findings"]
    doctor.obey(*(it for it in findings if it["Check"] == "folders"))
    assert (lab.folder / "it's $here").is_dir() and (lab.folder / "data").stat().st_mode & 0o777 == 0o701

    (lab.folder / "a.conflist").write_text('{"cniVersion": "0.4.0", "name": "a", "plugins": [{"type": "ptp"}]}')
    networks = f'cni_config_dir = "{lab.folder}"\n'
    [lacking] = doctor.finds("cni", "fail", client=f'{networks}cni_path = "{lab.folder}/none"')
    mentions(lacking["Message"] + lacking["Fix"], '"ptp"', CNI_PATH)
    doctor.finds("cni", "ok", client=networks + setting(lacking))

    memory = Path("/sys/fs/cgroup/memory")
    sh("mount", "-o", "remount,bind,ro", str(memory if memory.is_mount() else memory.parent))
    doctor.obey(*doctor.finds("cgroups", "warn"))
    doctor.finds("cgroups", "ok")


if __name__ == "__main__":
    main()
