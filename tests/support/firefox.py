"""Drive Debian's Firefox through Marionette, its own remote protocol. Playwright needs a patched build."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support.programs import program

PATIENCE = 180
PREFERENCES = {
    # Firefox chooses a free port, and writes it into the profile.
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "browser.startup.page": 0,
    "browser.region.network.url": "",
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.server": "",
    **dict.fromkeys(
        [
            "app.normandy.enabled",
            "app.update.auto",
            "browser.newtabpage.enabled",
            "browser.safebrowsing.downloads.enabled",
            "browser.safebrowsing.malware.enabled",
            "browser.safebrowsing.phishing.enabled",
            "browser.search.update",
            "datareporting.healthreport.uploadEnabled",
            "datareporting.policy.dataSubmissionEnabled",
            "datareporting.usage.uploadEnabled",
            "dom.push.connection.enabled",
            "extensions.getAddons.cache.enabled",
            "extensions.systemAddon.update.enabled",
            "extensions.update.enabled",
            "media.gmp-manager.updateEnabled",
            "network.captive-portal-service.enabled",
            "network.connectivity-service.enabled",
            "toolkit.telemetry.enabled",
            "toolkit.telemetry.unified",
        ],
        False,
    ),
}


class Window:
    """Those methods of Playwright's page that the tests in both browsers use."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self._ask("NewSession")

    def visit(self, file):
        self.goto("about:blank")
        self.goto(file.as_uri())
        self.wait_for_selector("body.drawn")
        return self

    @property
    def url(self):
        return self._ask("GetCurrentURL")

    def goto(self, url):
        assert url.startswith(("file:", "about:blank"))
        self._ask("Navigate", url=url)

    def reload(self):
        self._ask("Refresh")

    def go_back(self):
        self._ask("Back")

    def evaluate(self, function, argument=None):
        return self._ask("ExecuteScript", script=f"return ({function})(arguments[0])", args=[argument])

    def eval_on_selector_all(self, selector, function):
        return self.evaluate(f"selector => ({function})([...document.querySelectorAll(selector)])", selector)

    def wait_for_selector(self, selector):
        shown = "all => all.some(each => each.checkVisibility())"
        _wait(lambda: self.eval_on_selector_all(selector, shown), selector)

    def click(self, selector):
        self._ask("ElementClick", id=self._find(selector))

    def type(self, selector, text):
        self._ask("ElementSendKeys", id=self._find(selector), text=text.replace("\n", "\ue007"))

    def select_option(self, selector, value):
        self.click(f"{selector} option[value={json.dumps(value, ensure_ascii=False)}]")

    def _find(self, selector):
        (found,) = self._ask("FindElement", using="css selector", value=selector).values()
        return found

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, f"{command}: {error['message']}"
        return result and result.get("value")

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


def _wait(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"Firefox never had {what}."
        time.sleep(0.02)


@contextmanager
def firefox(profile):
    """A window of a Firefox that is offline, and keeps all its files in the folder `profile`."""
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program("firefox-esr"), "--headless", "--marionette", "--offline", "--no-remote"]
    own = {"HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    port = profile / "MarionetteActivePort"
    with subprocess.Popen([*command, "--profile", profile], env=os.environ | own) as process:
        try:
            _wait(lambda: process.poll() is not None or (port.exists() and port.read_text()), "a port")
            address = ("127.0.0.1", int(port.read_text()))
            with (
                socket.create_connection(address, PATIENCE) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Window(stream)
        finally:
            process.terminate()
