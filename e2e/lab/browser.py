"""Headless Chromium, driven through chromedriver's WebDriver protocol. Use it as a context manager."""

from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from lab import ApiError, Lab, sh, until

PORT = 9515
TAB, ENTER, ESCAPE, CONTROL = "\ue004", "\ue007", "\ue00c", "\ue009"
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server").split()

# While a dialog is open, nothing else can be used. Nor is a page that another is about to replace.
FIND = """const [selector, text] = arguments;
    if (document.querySelector('[aria-busy=true]')) return null;
    const all = [...(document.querySelector('dialog[open]') ?? document).querySelectorAll(selector)];
    const isShown = (it) => (it.closest('select') ?? it).checkVisibility();
    return all.find((it) => isShown(it) && (text === null || it.textContent.trim() === text));"""


class Browser:
    def __init__(self, lab: Lab, origin: str, *flags: str) -> None:
        self.origin, self.session = origin, ""
        self.driver = subprocess.Popen(["chromedriver", f"--port={PORT}"], stdout=subprocess.DEVNULL,
                                       env={**os.environ, "HOME": str(lab.folder), "TMPDIR": str(lab.folder)})
        until("chromedriver", lambda: self.call("GET", "/status")["ready"])
        # Chromium drops its requests when an address appears, as a new link's IPv6 one does after a second or two.
        until("settled addresses", lambda: not sh("ip", "address", "show", "tentative"))
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # it does not start otherwise
        options = {"binary": shutil.which("chromium"), "args": [*FLAGS, *as_root, *flags]}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.session = "/session/" + self.call("POST", "/session", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.resize(1280, 900)

    def __enter__(self) -> Browser:
        return self

    def __exit__(self, failed: object, *_: object) -> None:
        try:
            errors = self.errors()
            assert not errors, f"the browser's console has {errors}"
        finally:
            self.call("DELETE", "")
            self.driver.terminate()
            self.driver.wait()

    def call(self, method: str, path: str, /, **body: Any) -> Any:
        data = json.dumps(body).encode() if method == "POST" else None
        request = urllib.request.Request(f"http://127.0.0.1:{PORT}{self.session}{path}", data, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
                return json.load(reply)["value"]
        except urllib.error.HTTPError as error:
            raise ApiError(error.code, json.load(error)["value"]["message"]) from None

    def devtools(self, command: str, **params: Any) -> Any:
        return self.call("POST", "/goog/cdp/execute", cmd=command, params=params)

    def script(self, source: str, *args: Any) -> Any:
        return self.call("POST", "/execute/sync", script=source, args=args)

    def errors(self) -> list[str]:
        """Exceptions and breaches of the content security policy. The pages must expect requests to fail."""
        return [entry["message"] for entry in self.call("POST", "/se/log", type="browser")
                if entry["source"] != "network"]

    def resize(self, width: int, height: int) -> None:
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=False)

    def load(self, path: str, *texts: str) -> None:
        self.call("POST", "/url", url=self.origin + path)
        self.sees(*texts)

    def go(self, path: str, *texts: str) -> None:
        """Like the back button, which spares loading the scripts again."""
        self.script("history.pushState(null, '', arguments[0]); dispatchEvent(new PopStateEvent('popstate'))", path)
        self.sees(*texts)

    def text(self) -> str:
        """Empty while a page is on its way."""
        return str(self.script("return document.querySelector('[aria-busy=true]') ? '' : document.body.innerText"))

    def sees(self, *texts: str, but_not: str = "\0") -> None:
        def fits() -> bool:
            shown = " ".join(self.text().split())
            return bool(shown) and all(text in shown for text in texts) and but_not not in shown

        try:
            until("fitting page", fits)
        except AssertionError:
            shown = self.script("return (document.querySelector('main') ?? document.body).innerText")
            shown = shown or self.call("POST", "/se/log", type="browser")
            raise AssertionError(f"wanted {texts} and not {but_not!r}, saw {shown!r}") from None

    def use(self, action: str, selector: str, label: str | None = None, /, **body: Any) -> None:
        def attempt() -> bool:
            found = self.script(FIND, selector, label)
            return bool(found) and self.call("POST", f"/element/{found[ELEMENT]}/{action}", **body) is None

        until(f"{selector} {label or ''} to {action}", attempt)

    def click(self, *labels: str) -> None:
        """Each in turn."""
        for label in labels:
            self.use("click", "a, button, option, summary, label", label)

    def fill(self, selector: str, text: str) -> None:
        self.use("value", selector, text=f"{CONTROL}a{CONTROL}{text}")

    def paste(self, selector: str, text: str) -> None:
        self.use("click", selector)
        self.script("document.activeElement.select()")
        self.devtools("Input.insertText", text=text)

    def press(self, keys: str) -> None:
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.call("POST", "/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def focused(self) -> str:
        return str(self.script("const it = document.activeElement; return it.ariaLabel || it.id || it.textContent"))

    def screenshot(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.call("GET", "/screenshot")))
