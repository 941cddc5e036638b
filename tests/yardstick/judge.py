"""Scores the tests in a project against one module, with stock pytest and coverage.py."""

import ast
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import mutants
import projects

MEMORY_BYTES = 4 << 30
PLUGIN = Path(__file__).resolve().parent / "plugin"
CLOCK = projects.CACHE / "clock"
# A sound test passes in every one of these.
CONDITIONS = [
    {"PYTHONHASHSEED": "1"},
    {"PYTHONHASHSEED": "2", "YARDSTICK_REVERSE": "1", "COLUMNS": "200", "USER": "colleague", "LOGNAME": "colleague"},
    {
        "PYTHONHASHSEED": "3",
        "TZ": "Asia/Kolkata",
        "YARDSTICK_HOURS_LATER": str(400 * 24 + 7),
        "PYTHONPATH": f"{PLUGIN}:{CLOCK}",
    },
]


@dataclass
class Score:
    tests: int = 0
    unsound: int = 0
    branch: float = 0.0
    mutation: float = 0.0


def score(project: Path, module: str, paths: list[str], mutant_count: int, seed: int) -> Score:
    """Unsound tests are counted, and earn neither coverage nor kills."""
    if not CLOCK.exists():
        projects.call(sys.executable, "-m", "pip", "install", "-q", "--target", CLOCK, "time-machine==3.1.0")
    runs = [outcomes(project, paths, condition) for condition in CONDITIONS]
    seen = set().union(*runs)
    sound = [test for test in seen if all(run.get(test) for run in runs)]
    result = Score(tests=len(seen), unsound=len(seen) - len(sound))
    if not sound:
        return result
    files = sorted({test.partition("::")[0] for test in sound})
    with tempfile.TemporaryDirectory() as scratch:
        only = Path(scratch, "only.json")
        only.write_text(json.dumps(sound))
        env = {**CONDITIONS[0], "YARDSTICK_ONLY": str(only)}
        result.branch = _branch_coverage(project, module, files, env, Path(scratch))
        if mutant_count:
            result.mutation = _mutation_score(project, module, files, env, mutant_count, seed)
    return result


def outcomes(project: Path, paths: list[str], env: dict[str, str]) -> dict[str, bool]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "outcomes.json")
        args = _pytest("--continue-on-collection-errors", *paths)
        _python(project, args, {**env, "YARDSTICK_OUTCOMES": str(report)})
        return json.loads(report.read_text()) if report.exists() else {}


def _branch_coverage(project: Path, module: str, files: list[str], env: dict[str, str], scratch: Path) -> float:
    settings, report = scratch / "coveragerc", scratch / "coverage.json"
    concurrency = "thread,greenlet" if any(project.glob(".venv/lib/*/site-packages/greenlet")) else "thread"
    settings.write_text(
        f"[run]\nbranch = True\ninclude = {module}\ndata_file = {scratch}/data\nconcurrency = {concurrency}\n"
    )
    _python(project, ["-m", "coverage", "run", f"--rcfile={settings}", *_pytest(*files)], env)
    _python(project, ["-m", "coverage", "json", f"--rcfile={settings}", "-o", str(report)], env)
    if not report.exists():
        return 0.0
    totals = json.loads(report.read_text())["totals"]
    if not totals["num_branches"]:
        return round(totals["percent_covered"], 1)
    return round(100 * totals["covered_branches"] / totals["num_branches"], 1)


def _mutation_score(project: Path, module: str, files: list[str], env: dict[str, str], count: int, seed: int) -> float:
    path = project / module
    original = path.read_bytes()

    def passes(source: str, timeout: float) -> bool:
        path.write_text(source)
        for stale in path.parent.glob(f"__pycache__/{path.stem}.*"):
            stale.unlink()
        return _python(project, _pytest("-x", *files), env, timeout) == 0

    try:
        # The control: tests that fail on merely reformatted source would "kill" every fault.
        started = time.monotonic()
        if not passes(ast.unparse(ast.parse(original)), 300):
            return 0.0
        timeout = 3 + 3 * (time.monotonic() - started)
        faults = mutants.sample(original.decode(), count, seed)
        killed = sum(not passes(fault, timeout) for fault in faults)
        return round(100 * killed / max(len(faults), 1), 1)
    finally:
        path.write_bytes(original)
        for stale in path.parent.glob(f"__pycache__/{path.stem}.*"):
            stale.unlink()


def _pytest(*args: str) -> list[str]:
    return ["-m", "pytest", "-q", "--tb=no", "-o", "addopts=", "-p", "no:cacheprovider",
            "-p", "yardstick_outcomes", *args]  # fmt: skip


def _python(project: Path, args: list[str], env: dict[str, str], timeout: float = 300) -> int | None:
    try:
        return subprocess.run(
            [project / ".venv/bin/python", *args],
            cwd=project,
            env={**os.environ, "PYTHONPATH": str(PLUGIN), **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=timeout,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES)),
        ).returncode
    except subprocess.TimeoutExpired:
        return None
