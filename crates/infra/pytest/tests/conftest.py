"""The fixtures that make scratch projects and start workers in them."""

import sys

import pytest

pytest.register_assert_rewrite("harness")

from harness.scratch import Scratch  # noqa: E402
from harness.worker import Worker  # noqa: E402


@pytest.fixture(scope="session")
def new_scratch(tmp_path_factory):
    bytecode = tmp_path_factory.mktemp("run") / "bytecode"
    return lambda files: Scratch(tmp_path_factory.mktemp("scratch"), bytecode, files)


@pytest.fixture
def load(new_scratch):
    """Imports source as the module `subject` of a new project, in this process. Gives the project and the module."""

    def load(source):
        scratch = new_scratch({"subject.py": source})
        return scratch.project(), scratch.load("subject")

    yield load
    sys.modules.pop("subject", None)


@pytest.fixture(scope="module")
def start_worker(new_scratch):
    """Starts a real worker on `subject`, or on another module of `files`. It lasts for the test file."""
    started = []

    def start(source=None, files=(), module="subject", job=(), **variables):
        files = {**dict(files), **({"subject.py": source} if source else {})}
        started.append(Worker(new_scratch(files), module, variables, job))
        return started[-1]

    yield start
    for worker in started:
        worker.close()
