"""The data are confidential."""

import csv
import io
import os
import sys
import time
from urllib.parse import urlsplit
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from countfit.app.downloads import FILES
from countfit.app.exchange import MAX_JSON_BYTES, MAX_UPLOAD_BYTES
from countfit.app.routes import ROUTES
from countfit.cli.app import _listen

NOTE_WRITES = """
import os
sys.dont_write_bytecode = True
def note(event, arguments):
    is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull
    if is_write and "matplotlib" not in str(arguments[0]):
        print("wrote", arguments[0], file=sys.stderr)
sys.addaudithook(note)
"""


def test_it_listens_on_loopback_alone():
    with _listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_nothing_answers_without_the_token(server):
    requests = [
        (min(route.methods), "api" + route.path_format.format(number=1, kind="qq", name="code.py")) for route in ROUTES
    ]
    for root in ("/", "/" + "0" * 40 + "/", server.root[:-2] + "/", server.root[:-1] + "0/", "/%C3%A9/"):
        for method, path in [("GET", ""), ("GET", "js/main.js"), *requests]:
            answer = server.send(method, root + path)
            assert answer.status == 403, (root, path)
            assert server.root.strip("/").encode() not in answer.content


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:{port}", 200),
        ("Host", "example.test:{port}", 403),
        ("Host", "127.0.0.1.example.test:{port}", 403),
        ("Host", "127.0.0.1", 403),
        ("Origin", "http://127.0.0.1:{port}", 200),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "http://example.test", 403),
        ("Origin", "null", 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(server, header, value, status):
    answer = server.send("POST", "example", {"name": "warpbreaks"}, {header: value.format(port=server.port)})
    assert answer.status == status
    assert (server.ask("GET", "state")["data"] is None) == (status == 403)


def test_no_answer_may_be_cached_framed_or_read_by_another_site(server):
    for path in (server.root, "state", "models/9", "/"):
        headers = server.send("GET", path).headers
        assert headers["Cache-Control"] == "no-store"
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert "Access-Control-Allow-Origin" not in headers


def test_no_request_reaches_a_file_that_was_not_opened(server, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("n\n12345\n")
    for path in ("../server.py", "%2e%2e/server.py", "js/..%2f..%2fserver.py", str(secret)):
        assert server.send("GET", server.root + path).status == 404
    assert server.send("POST", "example", {"name": str(secret)}).status == 400
    assert server.upload(str(secret), b"")["unread"]["name"] == "secret.csv"
    assert server.send("PUT", "reading", {"path": str(secret)}).status == 400
    server.ask("POST", "example", {"name": "warpbreaks"})
    assert server.send("POST", "models", {"formula": "n ~ 1", "options": {"data": str(secret)}}).status == 400


def test_what_is_too_large_is_refused_before_it_is_read(server):
    answer = server.send("POST", "file?name=a.csv", headers={"Content-Length": str(MAX_UPLOAD_BYTES + 1)})
    assert (answer.status, answer.json["error"]) == (413, "That is larger than the limit of 500 MB.")
    without_a_length = iter([b" " * MAX_JSON_BYTES, b"{}"])
    assert server.send("PUT", "reading", without_a_length).status == 413


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b"[" * 100_000, b'{"formula": 1, "options": {}}', b'{"saved": 1, "a": NaN}'], ids=len
)
def test_a_malformed_request_gets_a_refusal(server, body):
    server.ask("POST", "example", {"name": "warpbreaks"})
    for method, path in [
        ("POST", "models"),
        ("PUT", "draft"),
        ("PUT", "type"),
        ("POST", "comparison"),
        ("PUT", "reading"),
    ]:
        assert server.send(method, path, body).status == 400


def test_nothing_is_written_to_disk(started, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"n": rng.poisson(2, 300), "x": rng.normal(size=300), "note": "a" * 5_000})
    table[["n", "x"]].to_stata(stata := io.BytesIO())
    table[["n", "x"]].to_excel(book := io.BytesIO(), engine="xlsxwriter")
    with started(
        "--no-browser", prelude=NOTE_WRITES, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as server:
        for name, content in {"a.dta": stata.getvalue(), "a.xlsx": book.getvalue(), "a.csv": table}.items():
            assert server.upload(name, content)["data"]["name"] == name
        model = server.run("n ~ x")
        assert all(server.download(model, name) for name in FILES)
        assert server.interrupt() == (0, "")
    assert list(tmp_path.iterdir()) == []


def test_no_cell_of_a_download_is_a_formula(server):
    table = pd.DataFrame({"n": range(40), "=1+1": ["=SUM(1)", "@a", "+b", "-c"] * 10, "@kept": ["=2+2", "x"] * 20})
    server.upload("a.csv", table)
    server.ask("PUT", "type", {"column": "@kept", "kind": "category"})
    server.run("n ~ 1")
    model = server.run("n ~ `=1+1`")
    for name in ("table.csv", "predictions.csv"):
        cells = [
            cell for row in csv.reader(io.StringIO(server.download(model, name).decode("utf-8-sig"))) for cell in row
        ]
        assert any("=SUM(1)" in cell for cell in cells)
        assert [cell for cell in cells if cell.startswith(("=", "@", "+b", "-c"))] == []
    for book in (
        server.download(model, "table.xlsx"),
        server.send("POST", "comparison.xlsx", {"models": [1, 2]}).content,
    ):
        with ZipFile(io.BytesIO(book)) as parts:
            assert b"=1+1" in parts.read("xl/sharedStrings.xml")
            assert b"<f>" not in parts.read("xl/worksheets/sheet1.xml")


def test_the_browser_is_started_with_a_link_that_works_once(started, tmp_path):
    (script := tmp_path / "browser.py").write_text(
        "import os, sys\nwith open('link.part', 'w') as file: file.write(sys.argv[1])\nos.rename('link.part', 'link')"
    )
    with started(cwd=tmp_path, env=os.environ | {"BROWSER": f"{sys.executable} {script} %s"}) as server:
        deadline = time.monotonic() + 60
        while not (tmp_path / "link").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        path = urlsplit((tmp_path / "link").read_text("utf-8")).path
        assert path != server.root
        assert server.send("GET", path).headers["Location"] == server.url
        assert server.send("GET", path).status == 403
