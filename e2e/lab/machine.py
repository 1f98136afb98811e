"""A throwaway copy of this machine, with real systemd as its first process, on the sandbox's network.

Its root is an overlay whose changes stay in memory. It has namespaces and a cgroup of its own, cannot write the
kernel's settings, and has none of the host's units.
"""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from lab import Lab, until

BOOT = r"""
mount -t tmpfs lab "$1" && cd "$1" && mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work lab root && cd root
for dir in dev run tmp etc/systemd/system; do mkdir -p $dir && mount -t tmpfs -o mode=755 lab $dir; done
chmod 1777 tmp
for node in null zero random urandom; do touch dev/$node && mount --bind /dev/$node dev/$node; done
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mkdir tmp/lab tmp/old && mount --bind -o ro "$2" tmp/lab
pivot_root . tmp/old && umount --lazy /tmp/old && cd /

rm -rf /lib/systemd/system/* /lib/systemd/system-generators /usr/sbin/policy-rc.d
for name in sysinit basic multi-user; do
  printf '[Unit]\nDefaultDependencies=no\n' >/lib/systemd/system/$name.target
done
# Without a journal, the units' output is kept in a file.
mkdir /etc/systemd/system/service.d
printf '[Service]\nStandardOutput=append:/run/units.log\n' >/etc/systemd/system/service.d/log.conf
exec env -i container=lab /lib/systemd/systemd --unit=multi-user.target --log-target=null
"""


def _own_cgroup() -> Path:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = next(path for _, path, kind, *_ in mounts if kind == "cgroup2")
    own = next(line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::"))
    return Path(root + own)


class Machine:
    """Use it as a context manager. The files of `shared` show in /tmp/lab."""

    def __init__(self, lab: Lab, shared: Path) -> None:
        self.cgroup, root = _own_cgroup() / lab.folder.name, lab.folder / "machine"
        root.mkdir()
        self.cgroup.mkdir()
        namespaces = ["--mount", "--pid", "--cgroup", "--uts", "--ipc"]
        self.launcher = subprocess.Popen(
            ["sh", "-ec", 'echo 0 >"$0/cgroup.procs"; exec "$@"', str(self.cgroup),
             "unshare", *namespaces, "--fork", "--kill-child", "sh", "-ec", BOOT, "boot", str(root), str(shared)],
            stdin=subprocess.DEVNULL,
        )
        self.first = 0

    def __enter__(self) -> Machine:
        try:
            self.first = until("systemd", self._find_systemd)
            until("boot", lambda: self.attempt("systemctl is-active multi-user.target").returncode == 0)
        except AssertionError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.launcher.kill()
        self.launcher.wait()
        until("end of its processes", lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
        for folder, _folders, _files in os.walk(self.cgroup, topdown=False):
            os.rmdir(folder)

    def _find_systemd(self) -> int:
        """0 until it runs, and so until the root is the copy's: no command may reach the host's own."""
        assert self.launcher.poll() is None, "the machine did not boot"
        children = subprocess.run(["pgrep", "-x", "-P", str(self.launcher.pid), "systemd"], capture_output=True)
        return int(children.stdout or 0)

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["nsenter", f"--target={self.first}", "--mount", "--pid", "--uts", "--ipc", "sh", "-ec", script],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120,
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        )

    def run(self, script: str) -> str:
        done = self.attempt(script)
        if done.returncode:
            raise RuntimeError(f"{script}: {done.stdout[-300:]}{self.attempt('tail -n 2 /run/units.log').stdout}")
        return done.stdout.strip()
