"""A worker that is started once, and serves one module after another."""

import os
import select

from harness.scratch import SECONDS_TO_WAIT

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


def test_each_module_gets_the_same_start_and_the_libraries_of_those_before(start_worker):
    worker = start_worker(files=FILES, module="first", job={"target": None})
    started = worker.facts("STARTED_IN")
    assert worker.end_module() == {"idle": None}
    worker.greet("broken")
    assert worker.first_message["refused"]["error"]["name"] == "KeyError"
    assert worker.end_module() == {"idle": None}
    worker.greet("second")
    assert worker.facts("STARTED_IN") == started
    worker.check(LOADED, "result == ['colorsys']")


def test_a_module_that_the_start_has_imported_gets_its_probes_or_asks_for_a_fresh_start(start_worker):
    worker = start_worker(files=FILES, module="early", job={"target": None})
    mutants = list(range(len(worker.catalog["mutants"])))
    assert worker.observe("add_two(0)")["goals"] != worker.observe("add_two(5)")["goals"]
    assert worker.observe("add_two(5)", mutants=mutants)["detail"]["kills"]
    worker.end_module()
    worker.greet("guarded")
    assert worker.first_message == {"needs_fresh_start": None}


def test_what_a_fixture_has_started_ends_with_its_module(start_worker, tmp_path):
    conftest = f"""
        import os, signal, pytest

        @pytest.fixture(autouse=True, scope="session")
        def server():
            with open({str(tmp_path / "pipe")!r}, "w"):
                os.fork() or signal.pause()
    """
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    worker = start_worker(files={**FILES, "conftest.py": conftest}, module="second", job={"target": None})
    assert not select.select([pipe], [], [], 0)[0]
    worker.end_module()
    assert select.select([pipe], [], [], SECONDS_TO_WAIT)[0], "the server still holds the pipe open"
