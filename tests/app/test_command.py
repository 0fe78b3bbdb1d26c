"""Starting and stopping."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from countfit.app.jobs import Job
from countfit.cli import main


def test_help_loads_neither_numpy_nor_the_server():
    program = (
        "import sys, contextlib\nfrom countfit.cli import main\n"
        "with contextlib.suppress(SystemExit): main(['app', '--help'])\n"
        "assert not {'numpy', 'starlette', 'uvicorn'} & sys.modules.keys()"
    )
    assert "--no-browser" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_it_opens_a_named_file_and_stops_cleanly_in_the_middle_of_a_fit(started, wards, tmp_path):
    (tmp_path / "wards.csv").write_bytes(wards[1])
    endless = {"formula": "Falls ~ Ward", "options": {"family": "negbin", "cov": "bootstrap", "replicates": 1_000_000}}
    with started(str(tmp_path / "wards.csv"), "--no-browser") as server, ThreadPoolExecutor() as pool:
        assert server.ask("GET", "change")["data"]["rows"] == 150
        assert str(tmp_path).encode() not in server.download(server.run("Falls ~ Ward"), "code.py")
        fitting = pool.submit(server.send, "POST", "models", endless)
        while not server.ask("GET", "state")["busy"] and not fitting.done():
            time.sleep(0.02)
        assert server.send("POST", "example", {"name": "warpbreaks"}).status == 409
        assert server.interrupt() == (0, "")
        assert fitting.result().status == 409


def test_bad_arguments_get_one_message(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        cases = {"no file or data set": ["nowhere.csv"], "0 to 65535": ["--port", "70000"], "in use": ["--port", port]}
        for reason, arguments in cases.items():
            assert main(["app", "--no-browser", *arguments]) == 2
            printed = capsys.readouterr()
            assert reason in printed.err
            assert not printed.out


def test_a_stopped_job_really_ends():
    began, ended = threading.Event(), threading.Event()

    def endless():
        try:
            began.set()
            while True:
                time.sleep(0.001)
        finally:
            ended.set()

    job = Job(endless)
    assert began.wait(30)
    job.stop()
    assert ended.wait(30)
    with pytest.raises(InterruptedError):
        job.future.result()
