"""A process that is started once, and does one job after another."""

import os
import select

import pytest

from harness.scratch import SECONDS_TO_WAIT
from harness.worker import Connection

FILES = {
    "conftest.py": "import builtins, os, early, guarded\nbuiltins.STARTED_IN = os.getpid()",
    "first.py": "import colorsys\nNAMES = []\nNAMES.append(__name__)\n\ndef one():\n    return 1",
    "second.py": "def two():\n    return 2",
    "early.py": """
        def adder(step):
            def add(number):
                return number + step if number else 0
            return add

        add_two = adder(2)
    """,
    "guarded.py": "def login_required(view):\n    return view\n\n@login_required\ndef page():\n    return 'page'",
    "broken.py": "raise KeyError",
}
LOADED = "[name for name in ('colorsys', 'first') if name in __import__('sys').modules]"
RESIDENT = {"is_resident": True}


class Gates:
    """Has one resident judge test files in turn."""

    def __init__(self, scratch, **job):
        self.scratch, self.connection, self._job, self._count = scratch, None, job, 0

    def send(self, body, top="", **job):
        """Gives the first answer to a job whose file has one test."""
        self._count += 1
        name = f"test_{self._count}.py"
        (self.scratch.copy / name).write_text(f"{top}\ndef test_it():\n    {body}\n")
        os.utime(self.scratch.copy / name, (0, 0))
        fields = {"files": [name], "judged": [name], "watched": [name], **RESIDENT, **self._job, **job}
        if self.connection:
            self.connection.assign(**fields)
        else:
            self.connection = Connection(self.scratch, fields)
        return self.connection.receive()

    def passes(self, body, top="", **job):
        assert "idle" in self.send(body, top, **job)
        return [test["outcome"] for test in self.scratch.read_report()["test"]] == ["passed"]


@pytest.fixture
def start_gates(new_scratch):
    started = []

    def start(files=(), **job):
        started.append(Gates(new_scratch({**FILES, **dict(files)}), **job))
        return started[-1]

    yield start
    for gates in started:
        gates.connection.close()


def test_each_module_gets_the_same_start_and_the_libraries_of_those_before(start_worker):
    worker = start_worker(files=FILES, module="first", job=RESIDENT)
    started = worker.facts("STARTED_IN")
    assert worker.next_module("broken")["refused"]["error"]["name"] == "KeyError"
    worker.next_module("first")
    worker.next_module("second")
    assert worker.facts("STARTED_IN") == started
    worker.check(LOADED, "result == ['colorsys']")


def test_a_module_that_the_start_has_imported_gets_its_probes_or_asks_for_a_fresh_start(start_worker):
    worker = start_worker(files=FILES, module="early", job=RESIDENT)
    mutants = list(range(len(worker.catalog["mutants"])))
    assert worker.observe("add_two(0)")["goals"] != worker.observe("add_two(5)")["goals"]
    assert worker.observe("add_two(5)", mutants=mutants)["detail"]["kills"]
    assert worker.next_module("guarded") == {"needs_fresh_start": None}


def test_a_later_run_reports_what_a_fresh_start_does(start_gates):
    gates = start_gates()
    assert gates.passes("assert first.one() == 1", "import first", measured=["first.py"])
    assert gates.passes("assert early.add_two(1) == 3", "import early", measured=["early.py"])
    coverage = gates.scratch.temp / "coverage.json"
    seen, lines = gates.scratch.read_report(), coverage.read_text().partition('"files"')[2]
    gates.scratch.report.unlink()
    names = ["test_2.py"]
    fresh = gates.scratch.records(files=names, judged=names, watched=names, measured=["early.py"])
    for records in (seen, fresh):
        records["test"][0]["seconds"] = 0
    assert (seen, lines) == (fresh, coverage.read_text().partition('"files"')[2])
    assert seen["settings"]
    assert seen["executed"]


def test_a_crash_costs_only_its_own_job(start_gates):
    gates = start_gates()
    assert gates.send("os._exit(7)", "import os")["idle"]["status"] == 7
    assert gates.passes("assert STARTED_IN == os.getppid()", "import os")


def test_mutants_are_tried_unless_the_start_has_imported_their_module(start_gates):
    gates = start_gates(task="mutants", watched=[])
    for name, check in [("first", "first.one() == 1"), ("second", "second.two() == 2")]:
        assert "idle" in gates.send(f"assert {check}", f"import {name}", target=f"{name}.py")
        assert gates.scratch.read_report()["killed"]
    assert gates.send("pass", target="early.py") == {"needs_fresh_start": None}


def test_a_module_that_the_start_has_loaded_by_its_path_is_not_taken_for_unloaded(start_gates):
    loading = "import importlib.machinery\nimportlib.machinery.SourceFileLoader('it', os.path.abspath('second.py'))"
    gates = start_gates({"conftest.py": f"import os\n{loading}.get_code('it')"}, task="mutants", watched=[])
    assert gates.send("pass", target="second.py") == {"needs_fresh_start": None}


def test_a_run_has_the_seed_of_the_start_and_none_of_an_earlier_runs_libraries(start_gates):
    gates = start_gates({"conftest.py": "import random\nrandom.seed(4)"})
    assert gates.passes("pass", "import first")
    assert gates.passes("assert random.random() == random.Random(4).random()", "import random")
    assert gates.passes("assert 'colorsys' not in sys.modules", "import sys")


FIXTURE = """
    import os, pathlib, pytest, shutil, tempfile
    FOLDER = pathlib.Path(tempfile.mkdtemp())
    (FOLDER / "rows").write_text("a")
    UNNAMED = tempfile.TemporaryFile(buffering=0)
    WORDS = open("first.py", "rb", buffering=0)

    @pytest.fixture(autouse=True)
    def automatic():
        assert WORDS.read(6) == b"import"
        {}
"""


def test_what_a_job_adds_to_the_temporary_folders_is_gone_but_not_what_a_link_leads_to(start_gates):
    adding = "os.mkdir(FOLDER / 'new'); os.mkdir(pathlib.Path.home() / 'new'); os.symlink(os.getcwd(), FOLDER / 'link')"
    gates = start_gates({"conftest.py": FIXTURE.format(adding)})
    assert gates.passes("pass")
    assert gates.passes("assert second.two() == 2", "import second")


@pytest.mark.parametrize(
    "change",
    [
        "shutil.rmtree(FOLDER)",
        "(FOLDER / 'rows').write_text('ab')",
        "UNNAMED.write(b'a')",
        "open('test.db', 'w').close()",
        "os.makedirs('.media/uploads')",
    ],
)
def test_it_ends_once_a_job_has_changed_what_the_start_left(start_gates, change):
    gates = start_gates({"conftest.py": FIXTURE.format(change)})
    assert "idle" in gates.send("pass")
    assert gates.send("pass") == {"needs_fresh_start": None}
    assert gates.connection.receive() is None


def test_it_ends_once_a_module_of_the_start_is_edited(start_gates):
    gates = start_gates()
    assert gates.passes("pass")
    (gates.scratch.copy / "early.py").write_text("")
    assert gates.send("pass") == {"needs_fresh_start": None}
    assert gates.connection.receive() is None


@pytest.mark.parametrize(
    "kept",
    [
        "socket.socket()",
        "threading.Thread(target=time.sleep, args=[600], daemon=True).start()",
    ],
)
def test_a_start_that_a_fork_cannot_take_along_does_one_job_itself(start_gates, kept):
    gates = start_gates({"conftest.py": f"import os, socket, subprocess, threading, time\nKEPT = {kept}"})
    assert gates.send("pass") == {"cannot_fork": None}
    assert gates.connection.receive() is None
    assert [test["outcome"] for test in gates.scratch.read_report()["test"]] == ["passed"]


def test_a_start_that_launches_a_daemon_is_made_afresh(start_gates):
    gates = start_gates({"conftest.py": "import os\nos.system('sleep 3 &')"})
    assert [gates.send("pass"), gates.connection.receive()] == [{"cannot_fork": None}, {"needs_fresh_start": None}]


def test_a_daemon_that_a_fixture_has_started_ends_with_its_job(start_gates, tmp_path):
    conftest = f"""
        import os, signal, pytest

        @pytest.fixture(autouse=True, scope="session")
        def server():
            with open({str(tmp_path / "pipe")!r}, "w"):
                os.fork() or os.setsid() or signal.pause()
    """
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert start_gates({"conftest.py": conftest}).passes("pass")
    assert select.select([pipe], [], [], SECONDS_TO_WAIT)[0], "the server still holds the pipe open"
