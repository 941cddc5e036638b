"""Runs Pynguin, the peer. It has no sandbox of its own, so it runs under bubblewrap."""

import shutil
import sys
import tempfile
from pathlib import Path

import projects

PYNGUIN = "pynguin==0.48.0"


def run(project: Path, root: Path, module: str, seconds: int, log_name: str, more: list[str | Path]) -> None:
    """Writes only to the project's `tests` folder."""
    if not shutil.which("bwrap"):
        sys.exit("Pynguin runs under bubblewrap, which is not installed.")
    tool = projects.CACHE / "pynguin"
    if not (tool / ".venv/bin/pynguin").exists():
        tool.mkdir(parents=True, exist_ok=True)
        projects.make_environment(tool, [PYNGUIN])
    search_path = [root, *project.glob(".venv/lib/*/site-packages")]
    (project / "tests").mkdir(exist_ok=True)
    confined = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
                "--bind", project / "tests", project / "tests", "--unshare-all", "--die-with-parent"]  # fmt: skip
    with tempfile.TemporaryDirectory() as scratch:
        projects.run_tool(
            [*confined, "--bind", scratch, scratch, tool / ".venv/bin/pynguin",
             "--project-path", root, "--output-path", project / "tests", "--module-name", module, "--seed", "1",
             "--maximum-search-time", str(seconds), *more],
            Path(scratch),
            log_name,
            seconds * 3 + 120,
            {"PYNGUIN_DANGER_AWARE": "1", "PYTHONPATH": ":".join(map(str, search_path))},
        )  # fmt: skip
