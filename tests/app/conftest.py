"""The real command in a process of its own, a plain HTTP client for it, and Chromium."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


class Server:
    def __init__(self, process):
        self.process = process
        self.url = re.search(r"http://127\.0\.0\.1:\S+", process.stdout.readline())[0]
        self.port, self.root = urlsplit(self.url).port, urlsplit(self.url).path

    def send(self, method, path, body=None, headers=None):
        """A path without a leading slash is within the API."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            content = json.dumps(body) if isinstance(body, dict) else body
            connection.request(
                method, path if path.startswith("/") else f"{self.root}api/{path}", content, headers or {}
            )
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def ask(self, method, path, body=None):
        answer = self.send(method, path, body)
        assert answer.status == 200, answer.content
        return answer.json

    def upload(self, name, content):
        content = content.to_csv(index=False).encode() if isinstance(content, pd.DataFrame) else content
        return self.ask("POST", f"file?{urlencode({'name': name})}", content)

    def run(self, formula, **options):
        return f"models/{self.ask('POST', 'models', {'formula': formula, 'options': options})['made']}"

    def download(self, model, name):
        answer = self.send("GET", f"{model}/files/{name}")
        assert answer.status == 200, answer.content
        return answer.content

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        _, errors = self.process.communicate(timeout=30)
        return self.process.returncode, errors


@contextmanager
def _started(*arguments, prelude="", **options):
    # A shell that runs the tests in the background leaves Ctrl-C ignored.
    program = f"import signal, sys\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{prelude}\n"
    program += "from countfit.cli import main\nsys.exit(main())"
    command = [sys.executable, "-c", program, "app", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


@pytest.fixture
def started():
    return _started


@pytest.fixture(scope="session")
def _shared_server():
    with _started("--no-browser") as server:
        yield server
        # Whatever the tests sent, the server had no fault of its own to print.
        assert server.interrupt() == (0, "")


@pytest.fixture
def server(_shared_server):
    _shared_server.ask("DELETE", "state")
    return _shared_server


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("COUNTFIT_CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("Chromium is not on PATH, and COUNTFIT_CHROMIUM does not name it.")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser, server):
    """It fails its test on any script error, breach of the content policy, or request to another address."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((server.url, "data:", "blob:")) or faults.append(sent.url))
        page.goto(server.url)
        yield page
    assert faults == []


@pytest.fixture
def wards():
    """A clean table, and the same as a German spreadsheet saves it: with a title, semicolons and a stray word."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "Ward": rng.choice(["Süd", "Nord", "Ost"], 150),
            "Bed days": rng.integers(900, 2500, 150),
            "Staff": rng.integers(25, 70, 150) / 10,
            "Floor": rng.integers(1, 4, 150),
        }
    )
    table["Falls"] = rng.poisson(table["Bed days"] / 100 * np.exp(-0.2 * table["Staff"]))
    table.loc[3, "Staff"] = np.nan
    cells = table.assign(**{"Bed days": table["Bed days"].map("{:,}".format).str.replace(",", ".")})
    text = "Falls on the wards, 2024\n\n" + cells.to_csv(index=False, sep=";", decimal=",", na_rep="<2")
    return table, text.encode("cp1252")
