"""A project in a temporary folder, with the job file that Rust would write for it.

No system sandbox confines these processes, so the projects may name only scratch folders and the tests' own listeners.
"""

import importlib.util
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from harness.schema import assert_conforms
from testcraft_runtime import protocol
from testcraft_runtime.job import Job
from testcraft_runtime.project import RUNTIME, Project

LAUNCHER = Path(RUNTIME).parent / "launch.py"
SECONDS_TO_WAIT = 120


class Scratch:
    def __init__(self, root, bytecode, files):
        self.root, self.bytecode, self.report = root, bytecode, root / "report"
        self.copy, self.home, self.shared_temp, self.temp, self.outside = folders = [
            root / name for name in ("copy", "home", "shared", "own", "outside")
        ]
        for folder in folders:
            folder.mkdir()
        for name, text in {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -p no:django\n", **files}.items():
            (self.copy / name).parent.mkdir(parents=True, exist_ok=True)
            (self.copy / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def write_job(self, files=(), more_args=(), **fields):
        original = self.root / "original"
        bounds = {
            "original": original, "copy": self.copy, "home": self.home, "shared_temp": self.shared_temp,
            "own": [self.temp, self.bytecode], "installed": [sys.prefix, sys.base_prefix, LAUNCHER.parent],
            "stand_ins": [], "lookups": {"endings": ["py", "pyc"], "folders": ["__pycache__"], "mixed": []},
            "real_home": "/home/ada", "real_temp": "/tmp", "shared_folders": [], "allows_processes": False,
        }  # fmt: skip
        options = ["--capture=no", "-p", "no:cacheprovider", "-p", "no:anyio", "--basetemp", self.temp / "pytest"]
        options += more_args
        options += [] if fields.get("explains") else ["--assert=plain"]
        job = {
            "task": "run", "args": [*options, "--continue-on-collection-errors"], "files": files, "original": original,
            "copy": self.copy, "temp": self.temp, "bytecode": self.bytecode, "report": self.report,
            "packages": [], "extra_paths": [], "tools": [], "judged": [], "watched": [], "only": None, "skipped": [],
            "undivided": [], "explains": False, "traces_lines": False, "keeps_pytest_cov": False, "patience": None,
            "screening": None, "order": "as_written", "machine": None, "settings": "stand_ins", "measured": [],
            "target": None, "aim": "count", "settled": [], "seconds": SECONDS_TO_WAIT, "seconds_to_load": 40,
            "bounds": bounds, "allow_network": False, "is_watched": True, "services": [], "has_own_network": False,
            "is_resident": False, "deselected": [], "arcs": {}, "is_unguarded": False,
            "expected_kills": [], "memory": None, "sign_in_fixture": None, "servers": self.bytecode.parent, **fields,
        }  # fmt: skip
        (self.root / "job.json").write_text(json.dumps(job, default=str))
        return self.root / "job.json"

    def project(self, **fields):
        return Project(Job.read(self.write_job(**fields)))

    def load(self, name):
        spec = importlib.util.spec_from_file_location(name, self.copy / f"{name}.py")
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def start(self, job_file, variables=(), channel=subprocess.DEVNULL):
        """Launches pytest as Rust does, with `channel` as descriptor 3."""
        command = [sys.executable, "-B", LAUNCHER, job_file, self.bytecode]
        env = {"PATH": os.defpath, "HOME": self.home, "TMPDIR": self.shared_temp, "PYTHONHASHSEED": "0"}
        env.update(variables, OPENBLAS_NUM_THREADS="1", COVERAGE_CORE="ctrace", PYTHONDONTWRITEBYTECODE="1")
        shell = ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh"]
        return subprocess.Popen([*shell, *command], cwd=self.copy, env=env, stdin=channel)

    def records(self, variables=(), **fields):
        """Runs a job to its end, and reads its report."""
        self.start(self.write_job(**fields), variables).wait(SECONDS_TO_WAIT)
        return self.read_report()

    def read_report(self):
        """The contents of the records by kind, each checked against the protocol."""
        found = {kind: [] for kind in protocol.Record.__annotations__}
        for record in map(json.loads, self.report.read_text(encoding="utf-8").splitlines()):
            assert_conforms(record, protocol.Record)
            ((kind, content),) = record.items()
            found[kind].append(content)
        return found
