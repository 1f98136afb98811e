#!/usr/bin/env python3
"""The web UI in headless Chromium. Each case also fails on a script's exception or a breach of the content policy."""

import json
import socket
import subprocess
import urllib.request
import uuid
from urllib.parse import quote

from common import BIN, Lab, becomes, case, host_network, job, main, port, until

from browser import CONTROL, ENTER, ESCAPE, TAB, Browser  # isort: skip (common puts the lab on the path)

MARKUP = "<img src=x onerror=alert(1)>"
QUICK_UPDATE = 'update {\n canary = 1\n max_parallel = 3\n min_healthy_time = "10ms"\n health_check = "task_states"\n}'


def service(name):
    return (f'service {{\n name = "{name}"\n provider = "nomad"\n port = "http"\n tags = ["{MARKUP}"]\n'
            ' check {\n type = "tcp"\n interval = "1s"\n timeout = "1s"\n}\n}')


def running(name, script, **more):
    return job(name, port("http"), **more).replace("exec sleep 600", script)


def rows(browser):
    return browser.script("return [...document.querySelectorAll('tbody tr')].map((row) => row.cells[0].innerText)")


@case
def every_page_fits_a_phone_and_shows_markup_as_text(lab: Lab) -> None:
    host = lab.host("n1")
    subprocess.Popen(host.argv("busybox", "httpd", "-f", "-p", "8080", "-h", str(lab.folder)))
    until("a foreign program", lambda: socket.create_connection((host.ip, 8080)))
    agent = lab.single(host, f'meta {{\n note = "{MARKUP}"\n}}\n'
                       + host_network("public", interface="eth0", reserved_ports="443"),
                       f'ui {{\n label {{\n text = "{MARKUP}"\n}}\n}}')
    with Browser(lab, agent.address) as browser:
        browser.load("/", "Overview", "1 ready", "Nothing runs yet", "All clear", MARKUP)
        for page in ("jobs", "allocations", "services", "variables", "evaluations"):
            browser.go(f"/ui/{page}", f"No {page}")

        odd = "a/<b>@é?#%"
        links = f'ui {{\n description = "{MARKUP}"\n link {{\n label = "L"\n url = "javascript:alert(1)"\n}}\n}}'
        agent.api("/v1/namespace/shop", {})
        agent.submit(running(odd, f"echo '{MARKUP}'; echo grumble >&2; while sleep 0.2; do echo tick $((n+=1)); done",
                             top=f'namespace = "shop"\n meta {{\n note = "{MARKUP}"\n}}\n{links}',
                             group=service("deaf")))
        agent.submit(job("web", port("http", static=80), listen="80", group=service("web")))
        agent.submit(job("ingress", port("https", static=443, host_network="public")))
        agent.submit(running("crash", "echo last words >&2; exit 3", top='type = "batch"',
                             group="restart {\n attempts = 0\n}\nreschedule {\n attempts = 0\n}"))
        agent.api("/v1/var/app/db", {"Items": {"password": MARKUP}})
        browser.go("/ui/", "1 unplaced", "2 running", "1 failed", "1 critical", "ingress finds no node")

        allocs = {it["JobID"]: it for it in agent.api("/v1/allocations?namespace=*")}
        alloc, node = f"/ui/allocations/{allocs[odd]['ID']}", f"/ui/clients/{allocs[odd]['NodeID']}"
        odd_job = f"/ui/jobs/{quote(odd, safe='')}@shop"
        browser.load(odd_job, odd)
        browser.resize(375, 700)
        for path, *texts in [
            ("/ui/", "Latest allocations"),
            ("/ui/jobs", odd, "Unplaced", "Failed"),
            (odd_job, "javascript:alert(1)", f"note {MARKUP}", "1 running"),
            (f"{odd_job}/versions", "Version 0"),
            (f"{odd_job}/deployments", "Deployment of version 0"),
            (f"{odd_job}/services", "deaf", "1 critical"),
            (f"{odd_job}/evaluations", "job-register"),
            (f"{odd_job}/definition", "raw_exec"),
            ("/ui/jobs/ingress", "Why is it not placed?", "Never", 'reserved_ports of host_network "public"'),
            ("/ui/jobs/run", "Jobspec"),
            ("/ui/allocations", "web.g[0]"),
            (alloc, "Memory in use", "of 16 MiB", "Started", "Critical"),
            (f"{alloc}/t/logs", f"{MARKUP} tick 1"),
            (f"{alloc}/t/logs?type=stderr", "grumble"),
            (f"/ui/allocations/{allocs['crash']['ID']}", "This allocation has failed", "Exit Code: 3"),
            ("/ui/clients", "n1", "Ready"),
            (node, "Held by 2 allocations", "CPU in use"),
            (f"{node}/ports", "80 Held web", "443 Reserved", "8080 Foreign busybox", "of default, public"),
            (f"{node}/ports?port=81", "Port 81 is free"),
            (f"{node}/attributes", f"note {MARKUP}"),
            (f"{node}/events", "Node registered"),
            ("/ui/ports", "80 web", "8080 busybox"),
            ("/ui/ports?port=443", "n1 Reserved", 'host_network "public"'),
            ("/ui/ports?port=444", "Nobody has port 444"),
            ("/ui/services", "web 1 passing"),
            ("/ui/services/deaf@shop", "Critical"),
            ("/ui/variables", "app/db"),
            ("/ui/variables/var/app/db@default", "password"),
            ("/ui/variables/new", "Path"),
            ("/ui/evaluations", "Blocked"),
            ("/ui/servers", "n1.global leader"),
            ("/ui/search?search=WEB", "web Running", "web 1 passing", "web.g[0]"),
            ("/ui/settings/tokens", "ACLs are off"),
            ("/ui/jobs/nothing@default", "Job not found"),
            ("/ui/allocations/nonsense", "must be a UUID"),
            ("/ui/no/such/page", "no page at this address"),
        ]:
            browser.go(path, *texts)
            assert not browser.script("return document.querySelector('main img, [href^=javascript]')"), path
            assert browser.script("return [document.documentElement, ...document.querySelectorAll('.table')]"
                                  ".every((it) => it.scrollWidth <= it.clientWidth)"), f"{path} scrolls sideways"
        browser.go(f"{node}/ports")
        browser.use("click", ".cell.held[title^='73–80']")
        browser.sees("80 Held web", but_not="443 Reserved")
        browser.go(f"/ui/allocations/{allocs['crash']['ID']}")
        browser.click("Read its stderr")
        browser.sees("last words")
        browser.click("Menu", "Allocations", f"{odd}.g[0]", "Logs")
        browser.sees("tick")
        browser.sees(f"tick {int(browser.text().split()[-1]) + 2}")

        browser.go("/ui/jobs", "ingress")
        agent.kill()
        browser.sees("The agent does not answer", "ingress")
        agent.start()
        browser.sees("ingress", but_not="out of date")


@case
def every_action(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))

    def web(key):
        return agent.api("/v1/job/web")[key]

    def plan(version):
        spec = job("web", port("http"), group=QUICK_UPDATE, task=f'env {{\n RELEASE = "{version}"\n}}')
        browser.paste("[name=source]", spec)
        browser.click("Plan")

    with Browser(lab, agent.address) as browser:
        browser.load("/ui/jobs/run")
        browser.paste("[name=source]", 'job "web" {\n  grup "g" {}\n}')
        browser.click("Plan")
        browser.sees("not accepted", 'grup "g"')
        plan("one")
        browser.sees("1 to place", "Everything can be placed")
        assert agent.api("/v1/jobs") == []
        browser.click("Run")
        browser.sees("Task groups", "1 running", but_not="Deploying")

        browser.click("Scale")
        browser.fill("[name=count]", "2" + ENTER)
        browser.sees("2 running", but_not="Deploying")

        browser.click("Edit")
        browser.sees("Jobspec", "has been scaled since")
        assert 'RELEASE = "one"' in browser.script("return document.querySelector('textarea').value")
        plan("two")
        browser.sees("Env[RELEASE]: one → two", "1 as canary")
        browser.click("Run")
        browser.sees("Deployment of version 2", "1 healthy")
        browser.click("Pause", "Resume", "Promote", "Promote")
        browser.sees("Task groups", but_not="Deploying")

        browser.click("Versions")
        browser.sees("Version 2 current", "one → two")
        browser.click("Revert to this", "Revert", "Deployments", "Fail", "Fail deployment")
        browser.sees("Deployment of version 3 Failed")
        assert web("TaskGroups")[0]["Tasks"][0]["Env"] == {"RELEASE": "one"}

        browser.click("Stop", "Cancel")
        assert not web("Stop")
        browser.click("Stop", "Stop job", "Start", "Start job")
        becomes("start", lambda: (web("Version"), web("Stop")), (5, False))
        browser.click("Stop", "Stop job", "Purge", "Purge job")
        browser.sees("No jobs")

        agent.submit(job("app", ""))
        path = f"/allocation/{agent.running('app', 1)[0]['ID']}"
        for restarts, (page, verb) in enumerate([("/ui/jobs/app@default", "Restart job"),
                                                 ("/ui" + path.replace("n/", "ns/", 1), "Restart")], 1):
            browser.go(page, "app.g[0]")
            browser.click("Restart", verb)
            becomes("restart", lambda: [(task["Restarts"], task["State"]) for task in
                                        agent.api("/v1" + path)["TaskStates"].values()], [(restarts, "running")])
        browser.click("Stop", "Stop allocation")
        browser.sees("Replaced by")

        browser.click("n1", "Make ineligible", "Make eligible", "Drain", "Stop everything at once", "Drain node")
        browser.sees("This node is ineligible", "Held by 0 allocations")

        for name, block in (("cron", 'periodic {\n crons = ["0 0 1 1 *"]\n}'),
                            ("mail", 'parameterized {\n meta_required = ["to"]\n}')):
            spec = job(name, "", top=f'type = "batch"\n{block}')
            agent.api("/v1/jobs", {"Job": agent.api("/v1/jobs/parse", {"JobHCL": spec})})
        browser.go("/ui/jobs/cron", "0 0 1 1 *", "No launches")
        browser.click("Launch now", "Launch")
        browser.sees("cron/periodic-")
        browser.go("/ui/jobs/mail")
        browser.click("Dispatch")
        browser.fill("[name='meta.to']", "Zoë" + ENTER)
        browser.sees("mail/dispatch-")
        browser.click(rows(browser)[-1])
        browser.sees("to Zoë", "Why is it not placed?")

        browser.go("/ui/variables/new")
        for name, text in (("path", "app/db"), ("key", "password"), ("value", "hunter2")):
            browser.fill(f"[name={name}]", text)
        browser.click("Save")
        browser.sees("password", "Changed", but_not="hunter2")
        browser.click("Show")
        browser.sees("hunter2")
        browser.click("Edit")
        browser.fill("[name=value]", "mine")
        agent.api("/v1/var/app/db", {"Items": {"password": "theirs"}})
        browser.click("Save")
        browser.sees("Somebody has changed it")
        browser.click("Cancel")
        browser.sees("theirs")
        browser.click("Delete", "Delete variable")
        browser.sees("No variables")


@case
def long_lists_by_keyboard(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    template = agent.api("/v1/jobs/parse", {"JobHCL": job("j", "", count=0)})

    def add(name):
        agent.api("/v1/jobs", {"Job": {**template, "ID": name, "Name": name}})

    names = [f"j-{number:03}" for number in range(110)]
    for name in names:
        add(name)
    with Browser(lab, agent.address) as browser:
        browser.load("/ui/jobs", "Page 1")
        assert rows(browser) == names[:50]
        browser.press(TAB)
        assert browser.focused() == "Skip to content"
        browser.press(ENTER + TAB)
        assert browser.focused() == "Run a job"

        browser.click("Next")
        browser.sees("Page 2")
        browser.press(ENTER)
        browser.sees("Page 3")
        assert rows(browser) == names[100:]
        browser.click("Previous")
        browser.sees("Page 2")
        assert rows(browser) == names[50:100]

        browser.press("/-10")
        becomes("matches", lambda: rows(browser), names[100:])
        add("a-107")
        browser.sees("a-107")
        browser.press("7")
        becomes("matches after an update", lambda: rows(browser), ["a-107", "j-107"])
        browser.press(TAB + TAB + ENTER)
        browser.sees("Task groups")
        browser.press(TAB * 3)
        assert browser.focused() == "Purge"
        browser.press(ENTER)
        assert browser.focused() == "Cancel"
        browser.press(ESCAPE)
        becomes("focus", browser.focused, "Purge")
        browser.use("value", "main button", text=f"{CONTROL}k")
        browser.press("443" + ENTER)
        browser.sees("Who has port 443?")

        def background():
            return browser.script("return getComputedStyle(document.body).backgroundColor")

        light = background()
        browser.use("click", "[aria-label='Use the dark theme']")
        dark = background()
        browser.load("/ui/jobs", "Page 1")
        assert background() == dark != light

        # Were each to hold one of the browser's six connections, the last would wait for a blocking query to end.
        for _ in range(6):
            browser.call("POST", "/window", handle=browser.call("POST", "/window/new", type="tab")["handle"])
            browser.load("/ui/servers", "leader")


@case
def who_has_a_port_among_many_nodes(lab: Lab) -> None:
    host = lab.host("n1")
    host.add_interface("eth1", "198.18.0.1/24")
    agent = lab.single(host, host_network("public", interface="eth1", reserved_ports="443"))
    real = agent.api("/v1/node/" + agent.api("/v1/nodes")[0]["ID"])
    names = [f"é-{number:02}" for number in range(60)]  # a page's token is a name, and travels in a header
    fleet = lab.folder / "fleet.json"
    fleet.write_text(json.dumps([{**real, "ID": str(uuid.uuid4()), "Name": name} for name in names]))
    subprocess.Popen([BIN, "operator", "simulate-nodes", f"-server={host.ip}:4647", fleet], stdout=subprocess.DEVNULL,
                     stderr=subprocess.DEVNULL)
    agent.ready(61)
    agent.submit(job("ingress", port("https", static=443),
                     top=f'constraint {{\n attribute = "${{node.unique.name}}"\n value = "{names[-1]}"\n}}'))
    with Browser(lab, agent.address) as browser:
        browser.load("/ui/ports?port=443&status=held", f"{names[-1]} {host.ip} default Held 443 TCP, UDP ingress")
        browser.click("Any state")
        browser.sees("Page 1")
        assert rows(browser)[:4] == [names[-1], names[-1], "n1", names[0]]  # held, and reserved on its other address
        browser.click("Next")
        browser.sees("Page 2")
        assert rows(browser) == names[48:-1]


@case
def tokens(lab: Lab) -> None:
    config = "server {\n enabled = true\n bootstrap_expect = 1\n}\n"
    agent = lab.agent(lab.host("s"), config + 'acl {\n enabled = true\n}')
    manager = until("bootstrap", lambda: agent.api("/v1/acl/bootstrap", {}))["SecretID"]

    def manage(path, body=None, method="PUT"):
        request = urllib.request.Request(f"{agent.address}/v1/{path}", json.dumps(body or {}).encode(),
                                         {"X-Nomad-Token": manager}, method=method)
        with urllib.request.urlopen(request, timeout=30) as reply:
            return json.loads(reply.read() or "null")

    manage("namespace/secret")
    for name, namespace in (("web", "default"), ("hidden", "secret")):
        manage(f"jobs?namespace={namespace}", {"Job": manage("jobs/parse", {"JobHCL": job(name, "")})})
    manage("acl/policy/reader", {"Name": "reader", "Rules": 'namespace "default" { policy = "read" }'})
    reader = manage("acl/token", {"Name": "Reader", "Type": "client", "Policies": ["reader"]})

    with Browser(lab, agent.address) as browser:
        browser.load("/ui/jobs", "asks for an ACL token")
        browser.fill("[name=secret]", "wrong" + ENTER)
        browser.sees("ACL token not found")
        browser.fill("[name=secret]", reader["SecretID"] + ENTER)
        browser.sees("web", "Reader", but_not="hidden")
        assert browser.script("return [document.cookie, localStorage.length]") == ["", 0]
        browser.go("/ui/")
        browser.sees("web finds no node", but_not="Capacity")
        browser.go("/ui/clients", "Not allowed", 'node { policy = "read" }')
        browser.go("/ui/jobs/hidden@secret", "Not allowed")
        browser.go("/ui/jobs/web@default")
        browser.click("Stop", "Stop job")
        browser.sees("Permission denied: this needs submit-job")
        browser.click("Cancel")

        browser.call("POST", "/window", handle=browser.call("POST", "/window/new", type="tab")["handle"])
        browser.load("/ui/jobs/web@default", "Task groups")
        manage(f"acl/token/{reader['AccessorID']}", method="DELETE")
        browser.sees("no longer valid", but_not="Task groups")

        once = manage("acl/token/onetime")["OneTimeToken"]["OneTimeSecretID"]
        browser.load(f"/ui/jobs?ott={once}", "hidden")
        assert browser.script("return location.search") == ""
        browser.click("Bootstrap Token", "Sign out")
        browser.load(f"/ui/jobs?ott={once}", "did not sign you in", "asks for an ACL token")


@case
def other_sites_get_nowhere(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    (site := lab.folder / "site").mkdir()
    (site / "index.html").write_text(f'<p>Another site</p><iframe src="{agent.address}/ui/"></iframe>')
    subprocess.Popen(["busybox", "httpd", "-f", "-p", "127.0.0.1:8000", "-h", str(site)])
    until("the other site", lambda: socket.create_connection(("127.0.0.1", 8000)))
    post = ("return fetch(arguments[0], {method: 'POST', mode: 'no-cors', body: '{}'}).then((it) => it.status)")
    with Browser(lab, "http://127.0.0.1:8000") as browser:
        browser.load("/", "Another site")
        assert any("frame-ancestors" in error for error in browser.errors())
        browser.script(post, f"{agent.address}/v1/namespace/theirs")
        browser.origin = agent.address
        browser.load("/ui/", "Overview")
        assert browser.script(post, "/v1/namespace/ours") == 200
        assert [it["Name"] for it in agent.api("/v1/namespaces")] == ["default", "ours"]

        refusal = browser.script("try { document.body.innerHTML = '<p>' } catch (error) { return error.message }")
        assert "TrustedHTML" in refusal and browser.errors()


if __name__ == "__main__":
    main()
