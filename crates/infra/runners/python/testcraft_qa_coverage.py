"""Measures a run of pytest by the project's own settings for coverage.py and pytest-cov, and with branches."""

from __future__ import annotations

import argparse
import configparser
import glob
import json
import os
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import coverage
import coverage.files
import pytest
from coverage.exceptions import ConfigError

# The settings that decide what each process records.
_SOURCE_OPTIONS = ("source", "source_dirs", "source_pkgs")
_RUN_OPTIONS = ("concurrency", "core", "include", "omit", "patch", "plugins", "relative_files", "sigterm", "timid")
_NEEDLESS_WARNINGS = ("no-data-collected", "module-not-imported", "module-not-measured", "include-ignored")
_NOT_SOURCE = ("tests/*", "*/conftest.py")


class Measurement:
    """A measurement that starts when it is made. `modules` has the path and the import name of each source file."""

    def __init__(self, config: pytest.Config, modules: dict[str, str], folder: Path) -> None:
        self.problems: list[str] = []
        self._modules, self._folder, self._home = modules, folder, os.getcwd()
        self._options = _pytest_cov_options(config)
        data_file = str(folder / "data")
        # This one holds the project's settings and writes the report. It never measures.
        self._reporter = coverage.Coverage(data_file=data_file, config_file=self._options.cov_config)
        self._reporter.set_option("run:disable_warnings", list(_NEEDLESS_WARNINGS))
        self._reporter.load()  # plugins change the settings now
        run = {name: self._option(f"run:{name}") for name in (*_RUN_OPTIONS, *_SOURCE_OPTIONS)}
        if self._options.cov and all(self._options.cov):
            run["source"] = self._options.cov
        self._sources = [name for key in _SOURCE_OPTIONS for name in run[key] or ()]
        self._included = None if self._sources else run["include"]
        if not self._sources and not self._included:
            run["source"] = [self._home]
        # A child process may start in another folder.
        run["source"] = [os.path.abspath(name) if os.path.isdir(name) else name for name in run["source"] or ()]
        run.update(branch=True, parallel=True, data_file=data_file, disable_warnings=_NEEDLESS_WARNINGS)
        settings = self._write_settings(run)
        os.environ["COVERAGE_FILE"] = data_file
        if "COVERAGE_PROCESS_START" in os.environ:
            os.environ["COVERAGE_PROCESS_START"] = settings
        if self._options.cov:
            # Before version 7, pytest-cov measures each subprocess that inherits these.
            os.environ.update(COV_CORE_SOURCE=os.pathsep, COV_CORE_CONFIG=settings, COV_CORE_BRANCH="enabled")
            os.environ["COV_CORE_DATAFILE"] = data_file
        self._recorder = coverage.Coverage(config_file=settings)
        self._recorder.start()

    def report(self, test_files: Iterable[str], is_partial: bool) -> dict[str, str]:
        """Writes `coverage.json`. Returns the source files that the project's settings leave out, with the reasons."""
        self._recorder.stop()
        self._recorder.save()
        os.chdir(self._home)
        least = None if is_partial else self._fail_under()
        omit = [*(self._option("run:omit") or ()), *(self._option("report:omit") or ())]
        is_omitted = _matcher(omit)
        # The project's own total may count its tests.
        omit += [] if least else [*_NOT_SOURCE, *map(glob.escape, test_files)]
        include = self._option("report:include") or self._included
        is_included = _matcher(include or ["*"])
        report = self._folder / "coverage.json"
        try:
            added = self._gather()
            self._reporter.json_report(outfile=str(report), omit=omit, include=include, ignore_errors=True)
        except (coverage.CoverageException, ConfigError, UnicodeError) as error:
            print(f"\nno coverage: {error!a}")
            report.unlink(missing_ok=True)
        if least and report.exists():
            files = json.loads(report.read_bytes())["files"]
            self._check_total([file for name, file in files.items() if os.path.abspath(name) not in added], least)
        outside = [path for path in self._modules if not (self._is_within_source(path) and is_included(path))]
        omitted = filter(is_omitted, self._modules)
        return {**dict.fromkeys(outside, "not_included"), **dict.fromkeys(omitted, "coverage_settings")}

    def _gather(self) -> set[str]:
        """Combines the processes' data, and adds the source files that it lacks, which are returned."""
        parts = []
        for path in self._folder.glob("data.*"):
            part = coverage.CoverageData(str(path))
            part.read()
            if part.has_arcs():
                parts.append(str(path))
            elif part.measured_files():
                print("\na subprocess was measured without branches, so it does not count; set `branch = true`")
        if parts:
            self._reporter.combine(parts)
        data = self._reporter.get_data()
        known = set(map(os.path.abspath, data.measured_files()))
        # coverage.py finds a file that never ran only in a folder with an `__init__.py`.
        added = {path for path in self._modules if path not in known and self._is_within_source(path)}
        is_relative = self._option("run:relative_files")
        data.add_arcs({})
        data.touch_files([os.path.relpath(path) if is_relative else path for path in added])
        return added

    def _is_within_source(self, path: str) -> bool:
        def holds(source: str) -> bool:
            if os.path.isdir(source):
                return Path(path).is_relative_to(os.path.realpath(source))
            return f"{self._modules[path]}.".startswith(f"{source}.")

        return not self._sources or any(map(holds, self._sources))

    def _fail_under(self) -> float | None:
        """The total below which pytest-cov, which is switched off here, would have failed the run."""
        if not self._options.cov or self._options.no_cov:
            return None
        least: float | None = self._options.cov_fail_under
        return self._option("report:fail_under") if least is None else least

    def _check_total(self, files: list[Any], least: float) -> None:
        # With no source named, coverage.py knows only the files that ran.
        summaries = [file["summary"] for file in files if self._sources or file["executed_lines"]]
        kinds = [("covered_lines", "num_statements")]
        if self._options.cov_branch or self._option("run:branch"):
            kinds.append(("covered_branches", "num_branches"))
        covered, total = (sum(summary[kind[side]] for summary in summaries for kind in kinds) for side in (0, 1))
        precision = self._options.cov_precision or self._option("report:precision")
        if covered < total and (least >= 100 or round(100 * covered / total, precision) < least):
            percent = int(10_000 * covered / total) / 100
            self.problems.append(f"its total coverage of {percent:g}% is below its own `fail_under` of {least:g}%")

    def _option(self, name: str) -> Any:
        try:
            return self._reporter.get_option(name)
        except ConfigError:  # an older coverage.py does not know it
            return None

    def _write_settings(self, run: dict[str, Any]) -> str:
        """Child processes read their settings from a file, and must record what this one does."""
        settings = configparser.RawConfigParser()
        for section, options in {**self._reporter.config.plugin_options, "run": run}.items():
            settings[section] = {name: _as_setting(value) for name, value in options.items() if value}
        path = self._folder / "coveragerc"
        with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
            settings.write(file)
        return str(path)


def _matcher(patterns: list[str]) -> Callable[[str], bool]:
    """As coverage.py matches them. Its class had another name before version 7."""
    files: Any = coverage.files
    matcher = (getattr(files, "GlobMatcher", None) or files.FnmatchMatcher)(files.prep_patterns(patterns))
    return lambda path: bool(patterns and matcher.match(path))


def _as_setting(value: object) -> str:
    text = "\n".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    return text.replace("$", "$$")


def _pytest_cov_options(config: pytest.Config) -> argparse.Namespace:
    """pytest has not yet parsed them, since pytest-cov is not yet loaded."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--cov", action="append", nargs="?", const="")
    parser.add_argument("--cov-reset", action="store_const", const=[], dest="cov")
    parser.add_argument("--cov-config", default=True)
    parser.add_argument("--cov-fail-under", type=float)
    parser.add_argument("--cov-precision", type=int)
    parser.add_argument("--cov-branch", action="store_true")
    parser.add_argument("--no-cov", action="store_true")
    inherited = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    return parser.parse_known_args([*config.getini("addopts"), *inherited, *config.invocation_params.args])[0]
