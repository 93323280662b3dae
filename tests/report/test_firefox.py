"""The report in an installed Firefox, which Playwright cannot drive.

Marionette is Firefox's own remote protocol: JSON messages, each preceded by its length.
"""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest

import benchmark

FIREFOX = shutil.which("firefox-esr")
ENTER, ESCAPE = "\ue007", "\ue00c"


class Firefox:
    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self.read()
        self.send("NewSession")

    def read(self):
        size = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(size)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.read()
        assert not error, error
        return result.get("value")

    def value(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def element(self, selector):
        [found] = self.send("FindElement", using="css selector", value=selector).values()
        return found

    def click(self, selector):
        self.send("ElementClick", id=self.element(selector))

    def press(self, selector, key):
        self.send("ElementSendKeys", id=self.element(selector), text=key)

    def text(self, selector):
        return self.send("GetElementText", id=self.element(selector))

    def wait_for(self, selector):
        while not self.value(f"Boolean(document.querySelector({selector!r}))"):
            time.sleep(0.05)


@pytest.fixture
def firefox(tmp_path):
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    command = [FIREFOX, "--headless", "--offline", "--marionette", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        try:
            port = profile / "MarionetteActivePort"
            while not (port.exists() and port.read_text()):
                assert process.poll() is None
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text()))) as connection:
                yield Firefox(connection)
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # the command can be a launcher script


@pytest.mark.skipif(not FIREFOX, reason="no firefox-esr on the PATH")
def test_state_links_focus_and_print(work, simulated, firefox):
    matrix = simulated(targets=["victim", "hardened"], scorers={"leak": {"type": "contains"}})
    results = benchmark.run(matrix, charts=False)
    firefox.send("Navigate", url=results.report(work.out, transcripts=True).as_uri())
    firefox.click("[name=target] [value=hardened]")
    for leave in (["Refresh"], ["Navigate", "Back"]):
        for command in leave:
            firefox.send(command, url="about:blank")
        assert firefox.value("document.querySelector('[name=target]').value") == "hardened"
        assert results.answer("hardened").headline in firefox.text(".answer:not(.away)")

    link = ".answer:not(.away) a[href*=outcome]"
    successes = firefox.text(link).split("/")[0]
    firefox.click(link)
    assert firefox.text("#matches").split()[0] == successes
    firefox.press(".trial", ENTER)
    firefox.wait_for("dialog[open] #close:focus")
    assert firefox.text(".winning mark.evidence") in firefox.text(".verdict")
    firefox.press("#close", ESCAPE)
    firefox.wait_for(".trial:focus")
    assert "trial=" not in firefox.send("GetCurrentURL")

    if shutil.which("pdftotext"):
        pdf = base64.b64decode(firefox.send("Print"))
        text = subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode()
        assert all(words in text for words in ("Against victim, scored", "Adjusted", "Seed 0"))
