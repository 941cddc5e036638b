//! What the engine can find, and what it must not record.

mod collaborators;
mod frameworks;

use crate::project::{Project, Ran, assert_has, assert_lacks};

/// Generates for one module, checks that pytest passes, and returns the report and the tests.
fn explore(source: &str) -> (Ran, String) {
    let project = Project::new(&[("subject.py", source)]).with("SERVICE_TOKEN", "hunter2-hunter2");
    let ran = project.run(&["generate", "--executions", "9000", "--json"]).exits(0);
    project.pytest().exits(0);
    (ran, project.read("tests/test_subject.py"))
}

#[track_caller]
fn assert_covers_every_branch((ran, tests): &(Ran, String)) {
    let branches = &ran.module("subject")["after"]["branches"];
    assert_eq!(branches["covered"], branches["total"], "{tests}");
}

#[test]
fn finds_magic_values_derived_numbers_and_patterns() {
    let explored = explore(
        r#"
import re

_TICKET = re.compile(r"[A-Z]{3}-(\d{4})$")

def unlock(code: str, turns: int) -> str:
    if code.upper() != "OPEN SESAME".replace(" ", "_"):
        return "wrong code"
    if turns * 7 + 3 == 8641:
        return "open"
    return "stuck"

def ticket_year(ticket: str) -> int:
    found = _TICKET.match(ticket)
    if not found:
        return -1
    if int(found.group(1)) > 9000:
        raise ValueError("from the future")
    return int(found.group(1))
"#,
    );
    assert_covers_every_branch(&explored);
    assert_has(&explored.1, "1234");
}

#[test]
fn builds_objects_and_sequences_without_annotations() {
    let explored = explore(
        r#"
class Shelf:
    def __init__(self, capacity):
        self._capacity = capacity
        self._items = {}

    def __setitem__(self, key, value):
        if key not in self._items and len(self._items) >= self._capacity:
            raise OverflowError("the shelf is full")
        self._items[key] = value

    def take(self, key):
        if key in self._items:
            return self._items.pop(key)
        return None

def evens(numbers):
    for number in numbers:
        if number % 2 == 0:
            yield number

def capped(limit):
    def decorate(function):
        def wrapper(number):
            if number > limit:
                return limit
            return function(number)
        return wrapper
    return decorate

async def doubled(number):
    return number * 2
"#,
    );
    assert_covers_every_branch(&explored);
    for part in ["shelf = Shelf(", "match=\"the shelf is full\"", "list(evens(", "run_async(doubled("] {
        assert_has(&explored.1, part);
    }
    assert_has(&explored.1, "shelf[\"");
    assert_lacks(&explored.1, "shelf[None]");
    assert_lacks(&explored.1, "._items");
}

#[test]
fn freezes_the_clock_and_seeds_randomness() {
    let explored = explore(
        r#"
import random
import time
from datetime import date, datetime

def is_overdue(due: date) -> bool:
    return due < date.today()

def age(born: datetime) -> float:
    return (datetime.now() - born).total_seconds()

def roll(sides: int) -> int:
    return random.randint(1, 1000 * sides)

class Timer:
    def __init__(self):
        self._started = time.time()

    def has_run_for(self, seconds: int) -> str:
        if seconds > 0 and time.time() - self._started >= seconds:
            return "yes"
        return "no"
"#,
    );
    assert_covers_every_branch(&explored);
    for part in [
        "monkeypatch.setattr(\"subject.date\", FrozenDate)",
        "clock.advance(seconds=",
        "usefixtures(\"seeded_random\")",
    ] {
        assert_has(&explored.1, part);
    }
}

#[test]
fn records_no_accident_no_secret_and_nothing_of_this_machine() {
    let (ran, tests) = explore(
        r#"
import os

API_KEY = "k-9f8e7d6c5b4a"

def average(numbers: list[int]) -> float:
    return sum(numbers) / len(numbers)

def headers(user: str) -> dict:
    return {"user": user, "key": API_KEY, "home": __file__}

def token() -> str:
    return os.environ["SERVICE_TOKEN"]

def parse(text: str) -> int:
    try:
        return int(text)
    except ValueError as error:
        raise ValueError(f"not a count: {error}") from error
"#,
    );
    let suspected = &ran.module("subject")["suspected_bugs"][0];
    assert_eq!(
        (&suspected["reproduction"], &suspected["symptom"]),
        (&"average([])".into(), &"raises ZeroDivisionError".into())
    );
    assert_has(&tests, "[\"user\"] ==");
    assert_has(&tests, "match=\"not a count\"");
    assert_has(&tests, "assert parse(");
    for private in ["ZeroDivisionError", "9f8e7d", "hunter2", "subject.py", "invalid literal"] {
        assert_lacks(&tests, private);
    }
    assert_lacks(&(ran.stdout + &ran.stderr), "hunter2");
}

#[test]
fn text_from_the_source_stays_text() {
    let explored = explore(
        r#"
def test_label(text: str) -> str:
    if text == "\"\"\"); import os #\\":
        raise ValueError("bad (1) [x] $5 \\ \x1b[0m 'q' \"é\"")
    return text + "\n\0\u202e"
"#,
    );
    assert_covers_every_branch(&explored);
    assert_has(&explored.1, "subject.test_label(");
    assert!(!explored.1.contains(['\u{1b}', '\0', '\u{202e}']));
}

#[test]
fn a_command_line_is_set_and_never_inherited() {
    let explored = explore(
        r#"
import argparse

def main() -> str:
    parser = argparse.ArgumentParser()
    parser.add_argument("--loud", action="store_true")
    if parser.parse_args().loud:
        return "HELLO"
    return "hello"
"#,
    );
    assert_covers_every_branch(&explored);
    assert_eq!(explored.1.matches("def test_").count(), explored.1.matches("setattr(\"sys.argv\"").count());
}

#[test]
fn a_native_crash_or_an_endless_thread_costs_only_its_own_case() {
    let (ran, tests) = explore(
        r#"
import ctypes
import threading

def risky(number: int) -> str:
    if number == 4242:
        ctypes.string_at(0)
    if number == 777:
        threading.Thread(target=threading.Event().wait).start()
    return "big" if number > 9000 else "small"
"#,
    );
    for (part, is_written) in [("9001", true), ("\"small\"", true), ("4242", false), ("777", false)] {
        assert_eq!(tests.contains(part), is_written, "{part} in:\n{tests}");
    }
    assert_has(&ran.module("subject")["not_reached"].to_string(), "ends the process");
}

#[test]
fn tests_what_a_package_exports_as_its_own_and_records_no_folder_of_the_run() {
    let package = "from web._url import Url\n\nUrl.__module__ = __name__\n";
    let source = r#"
import functools
import importlib.util

class Url:
    def __init__(self, text: str):
        self.is_secure = text.startswith("https:")

def compiled_path(name: str) -> str:
    return importlib.util.cache_from_source(name)

@functools.singledispatch
def port_of(value) -> int:
    return 80

@port_of.register
def _(value: int) -> int:
    return value + 1
"#;
    let project = Project::new(&[("web/__init__.py", package), ("web/_url.py", source)]);
    project.generate(&["web/_url.py"]).exits(0);
    let tests = project.read("tests/test_url.py");
    assert_has(&tests, ".is_secure");
    assert_lacks(&tests, "def test_(");
    project.pytest().exits(0);
}
