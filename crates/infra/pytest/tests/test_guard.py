"""What the guard lets a new test do. Every path is in a scratch folder, and every address is a listener of ours."""

import contextlib
import socket
import sys
import tempfile

import pytest

from testcraft_runtime import limits
from testcraft_runtime.guard import Blocked, Guard
from testcraft_runtime.repair.passive_guard import PassiveGuard

IMPORTS = "import os, shutil, socket, sqlite3, subprocess, sys, tempfile"
WRITES = "writes outside a temporary folder"
READS = "depends on files outside a temporary folder"


@pytest.fixture
def attempt(new_scratch, monkeypatch):
    """Runs code as the project's own, in a fork, since an audit hook cannot be removed. Gives the violation."""
    scratch = new_scratch({"data.txt": "tracked", ".env": "A=1"})
    (scratch.outside / "precious").write_text("kept")
    monkeypatch.chdir(scratch.copy)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch.shared_temp))

    def attempt(code, kind=Guard, importing=False, **job):
        names = {"own": scratch.temp, "outside": scratch.outside, "home": scratch.home, "address": address}
        exec(IMPORTS, names)
        project = scratch.project(judged=["test_subject.py"], **job)

        def work():
            guard = kind(project)
            with guard.watching(importing=importing), contextlib.suppress(Blocked):
                exec(compile(code, str(scratch.copy / "subject.py"), "exec"), names)
            return [guard.violation]

        (violation,) = limits.result_in_fork(work)
        return violation

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        yield attempt
    assert [(path.name, path.read_text()) for path in scratch.outside.iterdir()] == [("precious", "kept")]


@pytest.mark.parametrize(
    "code",
    [
        "(own / 'new').write_text('a')",
        "shutil.rmtree(tempfile.mkdtemp())",
        "tempfile.NamedTemporaryFile().close()",
        "open('data.txt').close()",
        "open(os.devnull, 'w').close()",
        "sqlite3.connect(':memory:')",
        "__import__('zoneinfo').ZoneInfo.no_cache('UTC')",
        "server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname())",
    ],
)
def test_allowed(attempt, code):
    assert attempt(code) is None


@pytest.mark.parametrize(
    ("code", "what"),
    [
        ("os.listdir('/srv/zoneinfo')", "depends on files outside a temporary folder"),
        ("(outside / 'precious').write_text('lost')", WRITES),
        ("os.remove(outside / 'precious')", WRITES),
        ("os.rename(outside / 'precious', own / 'moved')", WRITES),
        ("shutil.rmtree(outside)", WRITES),
        ("os.symlink(outside, own / 'link'); open(own / 'link' / 'precious', 'w')", WRITES),
        ("open(tempfile.gettempdir() + '/fixed-name', 'w')", WRITES),
        ("open('data.txt', 'a')", f"{WRITES}, to data.txt"),
        ("sqlite3.connect('shop.db')", f"{WRITES}, to the database shop.db"),
        ("os.listdir(outside)", READS),
        ("os.path.exists('uploads')", f"{READS}, such as uploads"),
        ("(home / 'notes').exists()", f"{READS}, such as ~/notes"),
        ("open('.env')", f"{READS}, such as .env"),
        ("socket.create_connection(address)", "uses the network"),
        ("socket.socket().bind(address)", "listens on a fixed port"),
        (f"subprocess.run([{sys.executable!r}, '-c', ''])", "starts another program"),
        ("os.kill(os.getpid(), 0)", "signals a process"),
    ],
)
def test_refused(attempt, code, what):
    violation = attempt(code)
    assert (violation["what"], violation["place"]) == (what, {"path": "subject.py", "line": 1})


def test_a_swallowed_refusal_still_counts_and_names_the_users_own_path(attempt):
    violation = attempt("try: (home / 'app' / 'log').write_text('a')\nexcept OSError: pass")
    assert (violation["what"], violation["allow"]) == (WRITES, "~/app")


def test_the_network_can_be_allowed(attempt):
    assert attempt("socket.create_connection(address)", allow_network=True) is None


def test_one_service_can_be_allowed(attempt):
    with socket.create_server(("127.0.0.1", 0)) as named:
        allowed = [("localhost", named.getsockname()[1])]
        assert attempt(f"socket.create_connection({named.getsockname()})", services=allowed) is None
        assert attempt("socket.create_connection(address)", services=allowed)["what"] == "uses the network"


def test_an_import_may_look_for_its_settings_unless_it_would_clean_up(attempt):
    assert attempt("os.path.exists('old')", importing=True) is None
    assert attempt("os.path.exists('old') and os.remove('old')", importing=True)["what"] == f"{READS}, such as old"


def test_the_passive_guard_records_and_does_not_block(attempt, tmp_path):
    code = f"socket.create_connection(address); open({str(tmp_path / 'went on')!r}, 'w')"
    assert attempt(code, PassiveGuard)["what"] == "uses the network"
    assert (tmp_path / "went on").exists()


def test_the_alarm_of_a_time_limit_is_no_doing_of_the_code(attempt):
    code = """
from testcraft_runtime import limits
limits.install_alarm()
try:
    with limits.within(0.01):
        while True: pass
except limits.OutOfTime:
    pass
"""
    assert attempt(code) is None
