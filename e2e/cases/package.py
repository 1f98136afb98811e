#!/usr/bin/env python3
"""The Debian package, from its installation to its purge, under real systemd."""

import json
import os
from pathlib import Path

from common import BIN, Lab, case, get, main, mentions, sh, until

from machine import Machine

DEB = str(Path(__file__).resolve().parents[2] / "packaging/deb")
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
MAIN_PID = "systemctl show --value -p MainPID berth"
TASK = "pgrep -f '^/usr/bin/berth demo serve'"


def doctor(machine: Machine, user: str = "") -> list[dict]:
    findings = json.loads(machine.attempt(f"{user} berth doctor -json").stdout)["Findings"]
    return [finding for finding in findings if finding["Check"] in ("config", "systemd", "listeners", "open-files")]


@case
def tasks_outlive_a_restart_an_upgrade_and_a_purge(lab: Lab) -> None:
    os.environ["DPKG_DEB_COMPRESSOR_TYPE"] = "none"
    shared = lab.folder / "shared"
    package = "/tmp/lab/" + Path(sh(DEB, "-o", str(shared), BIN).strip()).name
    with Machine(lab, shared) as machine:
        install = f"dpkg --force-unsafe-io --no-triggers -i {package}"
        mentions(machine.run(install), "systemctl enable --now berth")
        assert machine.run(MAIN_PID) == "0", "installing started the agent"

        # It answers as soon as systemd says that it has started.
        machine.run("systemctl enable --now berth && berth agent-info")
        machine.run(f"cd /tmp && {AS_NOBODY} sh -ec 'berth job init && berth job run example.nomad.hcl'")
        [service] = json.loads(machine.run("berth service info -json example"))
        task = machine.run(TASK)
        assert (service["Address"], machine.run(f"ps -o user= {task}")) == ("127.0.0.1", "nobody")
        assert "NOTIFY_SOCKET" not in machine.run(f"cat /proc/{task}/environ")

        def task_goes_on() -> None:
            assert (machine.run(TASK), get(service["Address"], service["Port"])) == (task, "Hello from Berth")

        def is_taken_over_after(command: str) -> None:
            before = machine.run(MAIN_PID)
            machine.run(command)
            until("new agent", lambda: machine.run(MAIN_PID) not in (before, "0"))
            until("answer", lambda: machine.attempt("berth alloc exec -i=false -job example true").returncode == 0)
            task_goes_on()

        is_taken_over_after("systemctl restart berth")
        is_taken_over_after(f"kill -9 $({MAIN_PID})")
        is_taken_over_after(f"echo '# mine' >>/etc/berth.d/berth.hcl && {install}")
        machine.run("grep -q '# mine' /etc/berth.d/berth.hcl")

        machine.run("""echo 'client { meta { rack = "r1" } }' >/etc/berth.d/rack.hcl && systemctl reload berth""")
        until("the new meta", lambda: "r1" in machine.run("berth node meta read"))
        assert machine.attempt("echo 'a = 1' >/etc/berth.d/rack.hcl && systemctl reload berth").returncode
        machine.run("rm /etc/berth.d/rack.hcl && systemctl is-active berth")

        assert {finding["Status"] for finding in doctor(machine)} <= {"ok", "note"}, doctor(machine)
        assert {finding["Status"] for finding in doctor(machine, AS_NOBODY)} <= {"ok", "note", "skipped"}
        machine.run("mkdir /etc/systemd/system/berth.service.d && cd /etc/systemd/system/berth.service.d"
                    r" && printf '[Service]\nKillMode=mixed\nLimitNOFILE=1024\n' >override.conf"
                    " && systemctl daemon-reload")
        broken = [finding for finding in doctor(machine) if finding["Status"] in ("warn", "fail")]
        assert [finding["Check"] for finding in broken] == ["systemd", "open-files"], broken
        machine.run("\n".join(command for finding in broken for command in finding["Commands"]))
        assert {finding["Status"] for finding in doctor(machine)} == {"ok"}, doctor(machine)

        mentions(machine.run("dpkg --no-triggers --purge berth"), "/var/lib/berth is kept")
        assert machine.run(MAIN_PID) == "0"
        machine.run("test -s /var/lib/berth/server/node-id && test ! -e /etc/berth.d")
        task_goes_on()
        is_taken_over_after(f"{install} && systemctl start berth")
        machine.run("berth job stop example")
        until("end of the task", lambda: machine.attempt(TASK).returncode)


if __name__ == "__main__":
    main()
