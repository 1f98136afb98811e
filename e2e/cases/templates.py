#!/usr/bin/env python3
"""Templates: rendered before a task starts, kept in step with their data, and held to the task's folders."""

import json
from pathlib import Path
from typing import Any

from common import Agent, Lab, case, main, mentions, template, until

USER = '{{ with nomadVar "nomad/jobs/app" }}{{ .user }}{{ end }}'


def task(name: str, script: str, *templates: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {"Name": name, "Driver": "raw_exec", "Config": {"command": "/bin/sh", "args": ["-c", script]},
            "Resources": {"CPU": 10, "MemoryMB": 16}, "Templates": templates, **fields}


def submit(agent: Agent, name: str, *tasks: dict[str, Any]) -> tuple[str, str]:
    """Returns the allocation's ID and the warnings."""
    group = {"Name": "g", "Tasks": tasks, "ReschedulePolicy": {"Attempts": 0, "Unlimited": False}}
    reply = agent.api("/v1/jobs", {"Job": {"ID": name, "TaskGroups": [group]}})
    return until("allocation", lambda: agent.api(f"/v1/job/{name}/allocations"))[0]["ID"], reply["Warnings"]


def put(agent: Agent, user: str, **more: str) -> None:
    agent.api("/v1/var/nomad/jobs/app", {"Items": {"user": user, **more}})


def state(agent: Agent, alloc: str, name: str = "t") -> dict[str, Any]:
    return (agent.api(f"/v1/allocation/{alloc}")["TaskStates"] or {}).get(name, {})


def tells(agent: Agent, alloc: str, *words: str, name: str = "t") -> None:
    def events() -> str:
        return "\n".join(event["DisplayMessage"] for event in state(agent, alloc, name).get("Events", []))

    until(f"event with {words}", lambda: all(word in events() for word in words), 15)


def ends(agent: Agent, alloc: str, status: str) -> None:
    until(f"{status} allocation", lambda: agent.api(f"/v1/allocation/{alloc}")["ClientStatus"] == status, 15)


def folder(agent: Agent, alloc: str) -> Path:
    return agent.folder / "data/alloc" / alloc


def holds(file: Path, text: str) -> None:
    until(f"{text!r} in {file.name}", lambda: file.exists() and file.read_text() == text, 15)


@case
def files_and_variables_are_there_at_the_start(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    put(agent, 'a "b" #c')
    source = task("first", "echo '[[ add 1 2 ]] {{ x }}' > ../alloc/in", Lifecycle={"Hook": "prestart"})
    alloc, _ = submit(agent, "app", source, task(
        "t", 'echo "$WHO|${WHERE}|$(cat local/a/b)" > local/out; exec sleep 600',
        template("secrets/env", '{{ with nomadVar "nomad/jobs/app" }}WHO={{ .user | toJSON }}{{ end }}\n'
                 'WHERE={{ env "node.unique.name" }}', Envvars=True, Perms="640", Uid=12, Gid=34),
        template("${NOMAD_TASK_DIR}/a/b", "", SourcePath="${NOMAD_ALLOC_DIR}/in", LeftDelim="[[", RightDelim="]]"),
        Env={"WHO": "overridden"}))
    holds(folder(agent, alloc) / "t/local/out", 'a "b" #c|n1|3 {{ x }}\n')
    found = (folder(agent, alloc) / "t/secrets/env").stat()
    assert (found.st_mode & 0o7777, found.st_uid, found.st_gid) == (0o640, 12, 34)


@case
def each_change_mode_acts(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    put(agent, "one")
    log = "echo $(cat local/user) >> local/log"
    idle = f"trap '{log}' USR1; {log}; while :; do sleep 0.1; done"
    script = {"Command": "/bin/sh", "Args": ["-c", log], "Timeout": 10**10}
    modes: dict[str, dict[str, Any]] = {
        "restart": {}, "signal": {"ChangeSignal": "SIGUSR1"}, "script": {"ChangeScript": script}, "noop": {},
    }
    tasks = [task(mode, idle, template("local/user", USER, ChangeMode=mode, **more)) for mode, more in modes.items()]
    alloc, _ = submit(agent, "app", *tasks, task("once", idle, template("local/user", USER, Once=True)))
    files = folder(agent, alloc)
    for name in [*modes, "once"]:
        holds(files / name / "local/log", "one\n")
        tells(agent, alloc, "Task started", name=name)
    put(agent, "one", unused="changes no file")
    put(agent, "two")
    for name in ("restart", "signal", "script"):
        holds(files / name / "local/log", "one\ntwo\n")
    holds(files / "noop/local/user", "two")
    tells(agent, alloc, "Template successfully ran script", name="script")
    tells(agent, alloc, "Task restarting", name="restart")
    assert [state(agent, alloc, name)["Restarts"] for name in [*modes, "once"]] == [1, 0, 0, 0, 0]
    assert (files / "once/local/user").read_text() == "one"


@case
def a_failed_script_can_fail_the_task(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    put(agent, "one")
    script = {"Command": "/bin/sleep", "Args": ["600"], "Timeout": 10**8, "FailOnError": True}
    alloc, _ = submit(agent, "app", task("t", "exec sleep 600",
                                         template("local/user", USER, ChangeMode="script", ChangeScript=script)))
    agent.running("app", 1)
    put(agent, "two")
    ends(agent, alloc, "failed")
    tells(agent, alloc, "did not end within 100ms")


@case
def a_waiting_template_says_what_for(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    alloc, _ = submit(agent, "app", task("t", "exec sleep 600", template("local/user", USER)))
    stuck, _ = submit(agent, "stuck", task("t", "exec sleep 600", template("local/a", '{{ secret "kv/a" }}')))
    tells(agent, alloc, 'Missing: nomadVar "nomad/jobs/app" (no such variable)')
    tells(agent, stuck, 'secret "kv/a"', "Vault")
    assert state(agent, alloc)["State"] == "pending"
    put(agent, "one")
    agent.running("app", 1)
    agent.api("/v1/job/stuck", method="DELETE")
    ends(agent, stuck, "complete")


@case
def a_bad_template_names_cause_and_line(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    for name, data, fields, words in [
        ("syntax", "\n{{ toUper 1 }}", {}, ["line 2", "did you mean toUpper"]),
        ("denied", '\n\n{{ plugin "true" }}', {}, ["line 3", "function is disabled"]),
        ("env", "A=1\nB", {"Envvars": True}, ["line 2", "missing ="]),
        ("key", '{{ (parseJSON "{}").a }}', {"ErrMissingKey": True}, ['no entry for key "a"']),
    ]:
        alloc, warnings = submit(agent, name, task("t", "exec sleep 600", template("local/a", data, **fields)))
        ends(agent, alloc, "failed")
        tells(agent, alloc, "Template failed: local/a", *words)
        mentions(warnings, *(words if name == "syntax" else []))

    put(agent, "1")
    number = '{{ with nomadVar "nomad/jobs/app" }}{{ parseInt .user.Value }}{{ end }}'
    alloc, _ = submit(agent, "app", task("t", "exec sleep 600", template("local/a", number)))
    agent.running("app", 1)
    put(agent, "hunter2")
    ends(agent, alloc, "failed")
    tells(agent, alloc, "parseInt")
    assert "hunter2" not in json.dumps(state(agent, alloc))


@case
def no_path_leads_out_of_the_task(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    outside = lab.folder / "outside"
    outside.mkdir()
    (outside / "file").write_text("the host's")
    plant = task("first", f"ln -s {outside} ../alloc/dir; ln -s {outside}/file ../alloc/file",
                 Lifecycle={"Hook": "prestart"})
    for index, (block, cause) in enumerate([
        (template("${UP}/outside/file", "x"), "outside the task's folder"),
        (template("../alloc/dir/file", "x"), "a link"),
        (template("local/a", "", SourcePath="../alloc/file"), "not a plain file"),
        (template("local/a", '{{ file "../alloc/dir/file" }}'), "a link"),
        (template("local/a", f'{{{{ file "{outside}/file" }}}}'), "cannot read"),
    ]):
        alloc, _ = submit(agent, f"job{index}", plant, task("t", "true", block, Env={"UP": "../../../../.."}))
        ends(agent, alloc, "failed")
        tells(agent, alloc, cause)
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("file", "the host's")]


@case
def only_a_real_change_restarts_a_task_across_outages(lab: Lab) -> None:
    server = lab.agent(lab.host("s1"), "server {\n enabled = true\n bootstrap_expect = 1\n}")
    client = lab.client(lab.host("n1"), server)
    server.ready(1)
    put(server, "one", probe="a")
    probe = '{{ with nomadVar "nomad/jobs/app" }}{{ .probe }}{{ end }}'
    alloc, _ = submit(server, "app", task(
        "t", "echo $WHO >> local/log; exec sleep 600",
        template("local/clock", '{{ timestamp "05.000000000" }}'),
        template("secrets/env", f"WHO={USER}", Envvars=True),
        template("local/probe", probe, ChangeMode="noop")))
    files = folder(client, alloc) / "t/local"
    holds(files / "log", "one\n")
    server.running("app", 1)

    server.kill()
    client.kill()
    client.start()
    until("restart without servers", lambda: client.api(f"/v1/client/allocation/{alloc}/restart", {}) is not False)
    holds(files / "log", "one\none\n")
    server.start()
    server.ready(1)
    put(server, "one", probe="b")
    holds(files / "probe", "b")
    tells(server, alloc, "User requested")

    client.kill()
    put(server, "two", probe="b")
    client.start()
    holds(files / "log", "one\none\ntwo\n")


@case
def a_restart_renders_again_only_if_asked(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    script = "cat local/a >> local/log; printf edited > local/a; echo >> local/log; exec sleep 600"
    tasks = [task(name, script, template("local/a", "fresh"), RestartPolicy={"RenderTemplates": name == "again"})
             for name in ("again", "kept")]
    alloc, _ = submit(agent, "app", *tasks)
    for name, second in (("again", "fresh"), ("kept", "edited")):
        log = folder(agent, alloc) / name / "local/log"
        holds(log, "fresh\n")
        tells(agent, alloc, "Task started", name=name)
        agent.api(f"/v1/client/allocation/{alloc}/restart", {"TaskName": name})
        holds(log, f"fresh\n{second}\n")


@case
def an_isolated_task_gets_its_files_and_its_script(lab: Lab) -> None:
    agent = lab.single(lab.host("n1"))
    put(agent, "one")
    script = {"Command": "${NOMAD_TASK_DIR}/reload", "Timeout": 10**10}
    alloc, _ = submit(agent, "app", task(
        "t", "echo $$ > /local/pid; trap 'cat /secrets/user /alloc/end >> /local/log' HUP;"
        "cat /secrets/user >> /local/log; while :; do sleep 0.1; done",
        template("local/reload", "#!/bin/sh\nkill -HUP $(cat /local/pid)", Perms="755"),
        template("${NOMAD_ALLOC_DIR}/end", "."),
        template("${NOMAD_SECRETS_DIR}/user", USER, Perms="600", ChangeMode="script", ChangeScript=script),
        Driver="exec"))
    holds(folder(agent, alloc) / "t/local/log", "one")
    put(agent, "two")
    holds(folder(agent, alloc) / "t/local/log", "onetwo.")


if __name__ == "__main__":
    main()
