"""browser.py URL [DIR]: opens the page in headless Chromium, and prints what it found as JSON.

It looks on a desktop and on a phone, in light and in dark. With DIR it saves a screenshot of each.
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from websockets.sync.client import connect

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
FLAGS += " --disable-component-update --no-proxy-server --remote-debugging-port=0" + " --no-sandbox" * (
    os.geteuid() == 0
)
SCREENS = {"desktop": (1840, 900), "phone": (360, 740)}
FACTS = """({
    hosts: [...document.querySelectorAll("article")].map(card => card.dataset.host),
    text: document.body.textContent,
    background: getComputedStyle(document.body).backgroundColor,
    overflows: [document.documentElement, ...document.querySelectorAll("article")]
        .some(box => box.scrollWidth > box.clientWidth),
    height: document.documentElement.scrollHeight,
})"""


class Tab:
    def __init__(self, socket):
        self.socket, self.session, self.count, self.events = socket, {}, 0, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.count += 1
        self.socket.send(json.dumps({"id": self.count, "method": method, "params": params, **self.session}))
        while (message := json.loads(self.socket.recv(60))).get("id") != self.count:
            self.events.append(message)
        return message["result"]

    def evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)["result"].get(
            "value"
        )

    def load(self, url):
        """Returns when it has been painted."""
        self.call("Page.navigate", url=url)
        while self.evaluate("document.readyState") != "complete":
            time.sleep(0.01)
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]


@contextmanager
def open_tab():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        quiet = subprocess.DEVNULL
        browser = subprocess.Popen(
            ["chromium", *FLAGS.split(), f"--user-data-dir={profile}"], stdout=quiet, stderr=quiet
        )
        try:
            address, deadline = Path(profile, "DevToolsActivePort"), time.monotonic() + 120
            while not address.exists() or len(address.read_text().split()) < 2:
                assert time.monotonic() < deadline, "Chromium did not start"
                time.sleep(0.1)
            port, path = address.read_text().split()
            with connect(f"ws://127.0.0.1:{port}{path}", proxy=None, max_size=None) as socket:
                yield Tab(socket)
        finally:
            browser.terminate()
            browser.wait()


def main(url, directory=None):
    found = {}
    with open_tab() as tab:
        for screen, scheme in ((screen, scheme) for screen in SCREENS for scheme in ("light", "dark")):
            width, height = SCREENS[screen]
            size = {"width": width, "deviceScaleFactor": 1, "mobile": screen == "phone"}
            tab.call("Emulation.setDeviceMetricsOverride", height=height, **size)
            tab.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
            tab.load(url)
            found[f"{screen}-{scheme}"] = facts = tab.evaluate(FACTS)
            if directory:
                tab.call("Emulation.setDeviceMetricsOverride", height=min(facts["height"], 2000), **size)
                tab.load(url)
                image = base64.b64decode(tab.call("Page.captureScreenshot")["data"])
                Path(directory, f"{screen}-{scheme}.png").write_bytes(image)
        is_offline = "refresh().then(() => !document.getElementById('offline').hidden)"
        found["stale_while_served"] = tab.evaluate(is_offline)
        found["errors"] = tab.seen("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
        found["requests"] = sorted({request["request"]["url"] for request in tab.seen("Network.requestWillBeSent")})
        tab.call("Network.setBlockedURLs", urls=["*"])
        found["stale_when_cut_off"] = tab.evaluate(is_offline)
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
