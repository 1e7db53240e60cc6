"""The system's Firefox, driven over its own WebDriver BiDi port.

Playwright sends a command on start that Firefox's extended support release does not have.
"""

import base64
import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack
from functools import cache

import pytest


class Firefox:
    """The few calls of a playwright `Page` that the tests need."""

    def __init__(self, socket):
        self.socket, self.errors = socket, []
        self.mouse = self.keyboard = self
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(timeout=120)))["type"] == "event":
            self.errors += [reply["params"]["text"]] * (reply["params"]["level"] == "error")
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, file, width):
        self.send("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": 900})
        self.send("browsingContext.navigate", context=self.tab, url=file.as_uri(), wait="complete")
        self.wait_for_function("() => document.body.dataset.drawn")
        assert self.evaluate("() => document.documentElement.scrollWidth") <= width
        return self

    def evaluate(self, function, argument=None):
        call = f"JSON.stringify(({function})({json.dumps(argument)}) ?? null)"
        found = self.send(
            "script.evaluate", expression=call, target={"context": self.tab}, awaitPromise=False
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def wait_for_function(self, function, arg=None):
        deadline = time.monotonic() + 60
        while not self.evaluate(function, arg):
            assert time.monotonic() < deadline, function
            time.sleep(0.05)

    def pdf(self):
        return base64.b64decode(self.send("browsingContext.print", context=self.tab)["data"])

    def act(self, device, *actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.tab, actions=[source])

    def move(self, x, y):
        self.act("pointer", {"type": "pointerMove", "x": x, "y": y})

    def down(self):
        self.act("pointer", {"type": "pointerDown", "button": 0})

    def up(self):
        self.act("pointer", {"type": "pointerUp", "button": 0})

    def click(self, x, y, click_count=1):
        self.move(x, y)
        self.act("pointer", *[{"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")] * click_count)

    def type(self, text):
        self.act("key", *({"type": f"key{way}", "value": key} for key in text for way in ("Down", "Up")))


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    """`firefox(dark)` starts one for that theme."""
    path = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("no Firefox on PATH")
    connect = pytest.importorskip("websockets.sync.client").connect

    @cache
    def start(dark):
        profile = tmp_path_factory.mktemp("firefox")
        preferences = {
            "layout.css.prefers-color-scheme.content-override": int(not dark),
            "services.settings.server": "data:,#remote-settings-dummy/v1",  # these keep it off the network
            "nimbus.rollouts.enabled": False,
            "app.shield.optoutstudies.enabled": False,
            "app.normandy.enabled": False,
            "network.dns.disabled": True,
            "network.proxy.type": 0,
        }
        lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in preferences.items()]
        (profile / "user.js").write_text("\n".join(lines))
        command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
        return Firefox(stack.enter_context(connect(f"{address}/session", max_size=None, proxy=None)))

    with ExitStack() as stack:
        yield start


@pytest.fixture(params=["chromium", "firefox"])
def visit(request, tmp_path):
    """`open_page`, in each browser."""
    if request.param == "chromium":
        yield request.getfixturevalue("open_page")
        return
    start, used = request.getfixturevalue("firefox"), []

    def open_page(page, width=1280, dark=False):
        if isinstance(page, str):
            (tmp_path / "page.html").write_text(page, encoding="utf-8")
            page = tmp_path / "page.html"
        used.append(start(dark))
        used[-1].errors.clear()
        return used[-1].open(page, width)

    yield open_page
    assert [error for browser in used for error in browser.errors] == []
