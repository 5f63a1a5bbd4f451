"""Drives headless Chromium through a pipe, with the DevTools protocol. Nothing listens."""

import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

# Only a hang takes this long.
TIMEOUT_S = 120
FLAGS = """
    --headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-crash-reporter
    --no-default-browser-check --disable-extensions --force-prefers-reduced-motion
    --disable-ipc-flooding-protection
""".split()
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9, "ArrowRight": 39, "ArrowDown": 40}
SHIFT, CONTROL = 8, 2


class Browser:
    """One tab. `requests` and `problems` gather what its pages fetch, and what goes wrong."""

    def __init__(self, width: int = 1366, height: int = 768) -> None:
        self.folder = tempfile.TemporaryDirectory(
            prefix="prof-browser-", ignore_cleanup_errors=True
        )
        commands, self.to_browser = os.pipe()
        self.from_browser, answers = os.pipe()

        def take_pipes() -> None:
            ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 5) for end in (commands, answers)]
            for number, end in enumerate(ends, 3):
                os.dup2(end, number)

        self.process = subprocess.Popen(
            ["chromium", *FLAGS, f"--user-data-dir={self.folder.name}"]
            + ["--no-sandbox"] * (os.geteuid() == 0),
            env={"PATH": os.environ["PATH"], "HOME": self.folder.name, "TMPDIR": self.folder.name},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            close_fds=False,
            start_new_session=True,
            preexec_fn=take_pipes,
        )
        os.close(commands)
        os.close(answers)
        self.pending, self.last_id, self.is_loaded = b"", 0, False
        self.session: dict[str, str] = {}
        self.requests: list[str] = []
        self.problems: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.to_browser)
        os.close(self.from_browser)
        self.folder.cleanup()

    def receive(self) -> Any:
        while b"\0" not in self.pending:
            is_ready = select.select([self.from_browser], [], [], TIMEOUT_S)[0]
            if not (more := is_ready and os.read(self.from_browser, 1 << 20)):
                raise RuntimeError("Chromium has ended, or does not answer")
            self.pending += more
        text, _, self.pending = self.pending.partition(b"\0")
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        self.is_loaded |= method == "Page.loadEventFired"
        if method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif method == "Runtime.exceptionThrown":
            self.problems.append(describe(details))
        elif method == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details["entry"]["text"])
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        os.write(self.to_browser, json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.last_id:
            pass
        if "error" in answer:
            raise RuntimeError(f"{method}: {answer['error']}")
        return answer["result"]

    def run(self, function: str, *arguments: Any) -> Any:
        """Calls a JavaScript function in the page, and waits for its result."""
        expression = f"({function})(...{json.dumps(arguments)})"
        answer = self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in answer:
            raise RuntimeError(describe(answer))
        return answer["result"].get("value")

    def wait_for(self, condition: str) -> None:
        self.run(
            f"async () => {{ while (!({condition})) await new Promise(requestAnimationFrame); }}"
        )

    def open(self, path: Path, fragment: str = "") -> None:
        """Loads a page of the viewer anew, and waits until it shows something."""
        for url in "about:blank", f"{path.resolve().as_uri()}#{fragment}":
            self.is_loaded = False
            self.call("Page.navigate", url=url)
            while not self.is_loaded:
                self.receive()
        self.wait_for("!document.getElementById('notice')")

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", **size, mobile=False)

    def mouse(self, action: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **more)

    def click(self, x: float, y: float, count: int = 1) -> None:
        for action in "Pressed", "Released":
            self.mouse(action, x, y, button="left", clickCount=count)

    def drag(self, x: float, y: float, to_x: float) -> None:
        self.mouse("Pressed", x, y, button="left", clickCount=1)
        for step in (x + to_x) / 2, to_x:
            self.mouse("Moved", step, y, button="left", buttons=1)
        self.mouse("Released", to_x, y, button="left", clickCount=1)

    def press(self, *keys: str, modifiers: int = 0) -> None:
        for key in keys:
            event = {
                "key": key,
                "modifiers": modifiers,
                "windowsVirtualKeyCode": KEY_CODES.get(key, 0),
            }
            text = key if len(key) == 1 else "\r" * (key == "Enter")
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)


def describe(failure: Any) -> str:
    details = failure["exceptionDetails"]
    return str(details.get("exception", {}).get("description") or details["text"])
