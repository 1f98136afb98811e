#!/usr/bin/env python3
"""`operator import` against real Nomad agents."""

from __future__ import annotations

import json
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from common import Agent, ApiError, Lab, case, job, main, mentions, port, until

PEER = Path(__file__).resolve().parents[1] / "lab/peer.hcl"
BOTH_ROLES = "server {\n  enabled = true\n  bootstrap_expect = 1\n}\nclient {\n  enabled = true\n}\n"
ACL = "acl {\n  enabled = true\n}\n"
SECRET = "hunter2-in-a-variable"
SOURCE = 'variable "release" {}\n' + job(
    "web", port("http"), listen="$NOMAD_PORT_http",
    top="meta {\n release = var.release\n}\nupdate {\n max_parallel = 0\n}",
    group='service {\n name = "web"\n provider = "nomad"\n port = "http"\n'
          ' check {\n type = "tcp"\n interval = "1s"\n timeout = "1s"\n}\n}',
    task='template {\n data = "x"\n destination = "local/x"\n change_mode = "signal"\n change_signal = "SIGHUP"\n}')
# Nomad gives each of its features a constraint.
DEMANDING = job("demanding", 'mode = "bridge"\n' + port("http"), group='service {\n name = "c"\n port = "http"\n}',
                top='namespace = "team-a"\nnode_pool = "edge"', task='service {\n name = "t"\n}')
CONNECT = job("mesh", 'mode = "bridge"',
              group='service {\n name = "m"\n port = "80"\n connect {\n sidecar_service {}\n}\n}')


def batch(name: str, top: str = "") -> str:
    return job(name, "", top=f'type = "batch"\n{top}').replace("exec sleep 600", "true")


class Guarded(Agent):
    """An agent whose API may ask for a token or a certificate."""

    token = ""
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def api(self, path: str, body: Any = None, method: str | None = None, timeout: float = 30) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.address + path, data, {"X-Nomad-Token": self.token},
                                         method=method or ("GET" if data is None else "PUT"))
        secure = urllib.request.HTTPSHandler(context=self.trust)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)
        try:
            with opener.open(request, timeout=timeout) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            raise ApiError(error.code, error.read().decode(errors="replace")) from None

    def bootstrap(self) -> None:
        self.token = until("token", lambda: self.api("/v1/acl/bootstrap", {}), 60)["SecretID"]

    def request(self, source: str, **variables: str) -> dict[str, Any]:
        values = "".join(f'{name} = "{value}"\n' for name, value in variables.items())
        parsed = self.api("/v1/jobs/parse", {"JobHCL": source, "Variables": values})
        return {"Job": parsed, "Submission": {"Source": source, "Format": "hcl2", "VariableFlags": variables}}

    def register(self, source: str, **variables: str) -> None:
        self.api("/v1/jobs", self.request(source, **variables))


class Nomad(Guarded):
    def __init__(self, lab: Lab, program: str, config: str) -> None:
        self.program = program
        super().__init__(lab.host("old"), lab.folder / "old", BOTH_ROLES + config)
        lab.agents.append(self)
        until("Nomad's keyring", lambda: "initialized keyring" in self.log(), 60)
        if "keyring has not been initialized" in self.log():  # its client would now sleep for 15 to 30 s
            self.kill()
            self.start()

    def start(self) -> None:
        files = [PEER, self.folder / "base.hcl", self.folder / "agent.hcl"]
        with open(self.folder / "agent.log", "ab") as log:
            self.process = subprocess.Popen(self.host.argv(self.program, "agent", *(f"-config={it}" for it in files)),
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def fill(self) -> None:
        self.ready(1)
        for name in ("team", "team-a"):
            self.api("/v1/namespace", {"Name": name, "Description": "ours", "Meta": {"a": "b"}})
        self.api("/v1/namespace", {"Name": "default", "Description": "changed"})
        self.api("/v1/node/pools", {"Name": "edge", "Meta": {"zone": "1"}})
        self.api("/v1/var/db/login?namespace=team", {"Items": {"password": SECRET, "empty": "", "lines": "ä\r\nb"}})
        self.register(SOURCE, release="7")
        self.api("/v1/job/web/scale", {"Count": 2, "Target": {"Group": "g"}})
        for source in (DEMANDING, CONNECT, batch("done"), job("stopped", ""), job("a/b%c", "", count=0),
                       batch("nightly", 'periodic {\n cron = "0 0 1 1 *"\n}'), batch("worker", "parameterized {}")):
            self.register(source)
        self.api("/v1/job/stopped", method="DELETE")
        self.api("/v1/job/worker/dispatch", {})
        until("the batch job's end", lambda: self.api("/v1/job/done")["Status"] == "dead", 60)


def start_berth(lab: Lab, config: str = "") -> Guarded:
    berth = Guarded(lab.host("new"), lab.folder / "new", BOTH_ROLES + config)
    lab.agents.append(berth)
    return berth


def run_import(berth: Guarded, code: int, *flags: str) -> dict[str, dict[str, Any]]:
    """The report's lines, by kind and name."""
    done = berth.cli("operator", "import", f"-token={berth.token}", "-json", *flags)
    assert done.returncode == code, f"exit {done.returncode}: {done.stderr} {done.stdout}"
    assert SECRET not in done.stdout + done.stderr
    return {f"{it['Kind']} {it['Name']}": it for it in json.loads(done.stdout)["Objects"]}


def named(report: dict[str, dict[str, Any]], *outcomes: str) -> set[str]:
    return {name for name, line in report.items() if line["Outcome"] in outcomes}


def import_and_compare(nomad: Nomad, berth: Guarded, *flags: str) -> dict[str, dict[str, Any]]:
    berth.ready(1)
    rehearsal = run_import(berth, 2, "-dry-run", *flags)
    assert (berth.api("/v1/jobs?namespace=*"), berth.api("/v1/vars?namespace=*")) == ([], [])
    assert [it["Description"] for it in berth.api("/v1/namespaces")] == ["Default shared namespace"]
    report = run_import(berth, 2, *flags)
    assert report == rehearsal, "the dry run told something else"

    assert named(report, "refused", "conflict", "unreadable") == {"job mesh"}, named(report, "refused", "unreadable")
    mentions(str(report["job mesh"]), "Connect")
    lossy = [line for line in report.values() if "does not know" in str(line)]
    assert not lossy, lossy
    skipped = {name.split("/")[0] for name in named(report, "skipped") if name.startswith("job")}
    assert skipped == {"job done", "job stopped", "job worker"}, skipped
    assert {it["ID"] for it in berth.api("/v1/jobs?namespace=*")} == {"web", "demanding", "nightly", "worker", "a/b%c"}
    for path, keys in [("namespace/team", ["Description", "Meta"]), ("namespace/default", ["Description"]),
                       ("node/pool/edge", ["Meta"]), ("var/db/login?namespace=team", ["Items"])]:
        theirs, ours = nomad.api(f"/v1/{path}"), berth.api(f"/v1/{path}")
        assert [theirs[key] for key in keys] == [ours[key] for key in keys], path
    berth.running("web", 2)
    plan = berth.api("/v1/job/demanding/plan?namespace=team-a", {**berth.request(DEMANDING), "Diff": True})
    assert plan["Diff"]["Type"] == "None", f"its own jobspec would change the job: {plan['Diff']}"
    assert berth.api("/v1/job/demanding/submission?version=0&namespace=team-a")["Source"] == DEMANDING

    evals = berth.api("/v1/job/web/evaluations")
    again = run_import(berth, 2, *flags)
    assert named(again, "unchanged") == named(report, "created", "updated", "unchanged")
    assert len(berth.api("/v1/job/web/evaluations")) == len(evals)
    return report


@case
def from_nomad_1_11_with_acls(lab: Lab) -> None:
    berth, nomad = start_berth(lab, ACL), Nomad(lab, "nomad", ACL)
    berth.bootstrap()
    nomad.bootstrap()
    nomad.fill()
    rules = 'namespace "team" {\n  policy = "read"\n  variables {\n path "*" {\n capabilities = ["list"]\n}\n}\n}\n'
    nomad.api("/v1/acl/policy/reader", {"Name": "reader", "Description": "d", "Rules": rules})
    nomad.api("/v1/acl/policy/own", {"Name": "own", "Rules": rules, "JobACL": {"Namespace": "default", "JobID": "web"}})
    nomad.api("/v1/acl/role", {"Name": "staff", "Policies": [{"Name": "reader"}, {"Name": "own"}]})
    weak = nomad.api("/v1/acl/token", {"Name": "ci", "Type": "client", "Policies": ["reader"]})["SecretID"]
    for number in range(101):  # more than one page
        nomad.api(f"/v1/var/many/{number}?namespace=team-a", {"Items": {"n": str(number)}})
    source = [f"-from={nomad.address}", f"-from-token={nomad.token}"]

    report = import_and_compare(nomad, berth, *source)
    assert len(berth.api("/v1/vars?namespace=team-a")) == 101
    assert report["ACL token ci"]["Outcome"] == "skipped" and weak not in str(report)
    assert berth.api("/v1/acl/policy/reader")["Rules"] == rules
    assert berth.api("/v1/acl/policy/own")["JobACL"]["JobID"] == "web"
    assert sorted(it["Name"] for it in berth.api("/v1/acl/role/name/staff")["Policies"]) == ["own", "reader"]

    source += ["-from-namespace=team", "-from-namespace=default", "-job=web"]
    berth.api("/v1/var/db/login?namespace=team", {"Items": {"password": "newer"}})
    berth.api("/v1/job/web", method="DELETE")
    role = berth.api("/v1/acl/role/name/staff")
    berth.api(f"/v1/acl/role/{role['ID']}", {**role, "Description": "other"})
    differing = {"variable db/login", "job web", "ACL role staff"}
    assert named(run_import(berth, 2, *source), "conflict") == differing
    assert berth.api("/v1/job/web")["Stop"]
    assert berth.api("/v1/var/db/login?namespace=team")["Items"] == {"password": "newer"}
    assert named(run_import(berth, 0, "-overwrite", *source), "updated") == differing
    assert berth.api("/v1/var/db/login?namespace=team")["Items"]["password"] == SECRET

    limited = run_import(berth, 2, f"-from={nomad.address}", f"-from-token={weak}")
    assert {"variable db/login", "anything hidden *", "ACL token *"} <= named(limited, "unreadable"), limited
    for flags, words in [([f"-from={nomad.address}"], "-from-token"), ([f"-from={berth.address}"], "the same cluster"),
                         ([f"-from={nomad.host.ip}:4999"], "cannot read from Nomad"),
                         ([*source, "-from-namespace=nope"], 'no namespace "nope"')]:
        done = berth.cli("operator", "import", f"-token={berth.token}", *flags)
        assert done.returncode == 1, done
        mentions(done.stderr, words)

    snapshot = lab.folder / "nomad.snap"
    nomad.cli("operator", "snapshot", "save", f"-token={nomad.token}", str(snapshot), binary="nomad")
    mentions(berth.cli("operator", "snapshot", "inspect", str(snapshot)).stderr, "Nomad snapshot")
    nomad.kill()
    for role_flags, words in [(["-server"], "Nomad server's data"), (["-client"], "Nomad client's data")]:
        done = berth.cli("agent", f"-data-dir={nomad.folder}/data", "-bind=127.0.0.1", *role_flags)
        assert done.returncode == 1, done
        mentions(done.stdout + done.stderr, words)


@case
def from_nomad_1_6_over_mutual_tls(lab: Lab) -> None:
    for command in ("ca create", "cert create -server -additional-ipaddress=192.0.2.11", "cert create -cli"):
        subprocess.run(["nomad", "tls", *command.split()], cwd=lab.folder, check=True, capture_output=True)
    ca, cert, key = (f"{lab.folder}/{it}.pem" for it in ("nomad-agent-ca", "global-cli-nomad", "global-cli-nomad-key"))
    berth = start_berth(lab)
    nomad = Nomad(lab, "nomad-1.6.3", f'''tls {{
      http = true
      verify_https_client = true
      ca_file = "{ca}"
      cert_file = "{lab.folder}/global-server-nomad.pem"
      key_file = "{lab.folder}/global-server-nomad-key.pem"
    }}''')
    nomad.address, nomad.trust = nomad.address.replace("http:", "https:"), ssl.create_default_context(cafile=ca)
    nomad.trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    nomad.trust.load_cert_chain(cert, key)
    nomad.fill()
    source = [f"-from={nomad.address}", f"-from-ca-cert={ca}", f"-from-client-cert={cert}", f"-from-client-key={key}"]
    import_and_compare(nomad, berth, *source)
    shown = berth.cli("operator", "import", *source).stdout
    mentions(shown, "Not imported", "it is stopped", "it has finished", "1 refused")
    assert berth.cli("operator", "import", source[0]).returncode == 1


if __name__ == "__main__":
    main()
