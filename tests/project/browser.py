"""Drive headless Chromium through the DevTools protocol, over pipes."""

import contextlib
import itertools
import json
import os
import select
import subprocess

TIMEOUT_SECONDS = 120
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-sync disable-background-networking "
    "disable-component-update remote-debugging-pipe"
)
KEY_CODES = {"Tab": 9, "Enter": 13, "End": 35, "Home": 36, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __init__(self, process):
        self.process, self.buffer, self.ids, self.events = process, b"", itertools.count(1), []
        self.session = {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def read_message(self):
        while b"\0" not in self.buffer:
            assert select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0], "timeout"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium exited"
            self.buffer += chunk
        message, self.buffer = self.buffer.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.read_message()).get("id") != request["id"]:
            pass
        assert "error" not in message, message
        return message["result"]

    def list_events(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open_page(self, path, width=1280, height=800, javascript=True):
        self.send("Emulation.setScriptExecutionDisabled", value=not javascript)
        self.send("Emulation.setEmulatedMedia", media="screen")
        viewport = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **viewport)
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.list_events("Page.loadEventFired"):
            self.read_message()

    def evaluate(self, expression):
        response = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in response, response
        return response["result"].get("value")

    def read_text(self, element_id):
        return self.evaluate(f"document.getElementById('{element_id}').innerText")

    def press_key(self, key):
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        text = "\r" if key == "Enter" else ""
        self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def type_value(self, element_id, value):
        element = f"document.getElementById('{element_id}')"
        self.evaluate(f"{element}.focus(), {element}.select()")
        self.send("Input.insertText", text=str(value))


@contextlib.contextmanager
def launch_browser(profile_directory):
    flags = [f"--{flag}" for flag in FLAGS.split()] + [f"--user-data-dir={profile_directory}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root without it
    # Chromium reads the protocol from descriptor 3, and writes it to descriptor 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
