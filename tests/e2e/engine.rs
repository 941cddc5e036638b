//! What the engine can find, and what it must not record.
//!
//! Each module costs about ten starts of pytest, so one module shows many things. What the worker decides by itself is
//! tested in `crates/infra/pytest/tests`.

mod collaborators;
mod fitting;
mod frameworks;
mod objects;

use crate::project::{Project, Ran, assert_has, assert_lacks, environment};

/// Checks that the module's new tests cover every branch and hold each of `parts`, and returns them.
#[track_caller]
fn assert_covers(ran: &Ran, project: &Project, module: &str, parts: &[&str]) -> String {
    let tests = project.read(&format!("tests/test_{}.py", module.rsplit('.').next().unwrap()));
    let branches = &ran.module(module)["after"]["branches"];
    assert_eq!(branches["covered"], branches["total"], "{tests}");
    parts.iter().for_each(|part| assert_has(&tests, part));
    tests
}

/// Besides ruff's defaults: sorted imports, likely bugs, and pytest's style as far as a recording can keep to it.
fn assert_ruff_accepts(project: &Project) {
    let mut ruff = project.command(environment("default").join("bin/ruff"));
    ruff.args(["check", "--isolated", "--no-cache", "--select=E4,E7,E9,F,I,B,PT", "--ignore=PT011,PT012", "tests"]);
    Ran::from(ruff.output().unwrap()).exits(0);
}

const PUZZLES: &str = r#"
import argparse
import random
import re
import time
from datetime import date, datetime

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

def test_label(text: str) -> str:
    if text == "\"\"\"); import os #\\":
        raise ValueError("bad (1) [x] $5 \\ \x1b[0m 'q' \"é\"")
    return text + "\n\0\u202e"

def main() -> str:
    parser = argparse.ArgumentParser()
    parser.add_argument("--loud", action="store_true")
    if parser.parse_args().loud:
        return "HELLO"
    return "hello"
"#;

#[test]
fn finds_the_values_objects_times_and_arguments_that_each_branch_needs() {
    let project = Project::new(&[("subject.py", PUZZLES)]);
    let ran = project.run(&["generate", "--executions", "12000", "--json"]).exits(0);
    let parts = [
        "1234",
        "shelf = Shelf(",
        "shelf[\"",
        "match=\"the shelf is full\"",
        "list(evens(",
        "run_async(doubled(",
        "monkeypatch.setattr(\"subject.date\", FrozenDate)",
        "clock.advance(seconds=",
        "usefixtures(\"seeded_random\")",
        "subject.test_label(",
    ];
    let tests = assert_covers(&ran, &project, "subject", &parts);
    // The last three are in the source's strings, and must be written as escapes.
    for part in ["shelf[None]", "._items", "\u{1b}", "\0", "\u{202e}"] {
        assert_lacks(&tests, part);
    }
    assert_eq!(tests.matches("def test_main").count(), tests.matches("setattr(\"sys.argv\"").count(), "{tests}");
    project.pytest().exits(0);
}

const HAZARDS: &str = r#"
import ctypes
import os
import threading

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

def risky(number: int) -> str:
    if number == 4242:
        ctypes.string_at(0)
    if number == 777:
        threading.Thread(target=threading.Event().wait).start()
    return "big" if number > 9000 else "small"
"#;

#[test]
fn records_no_accident_no_crash_no_secret_and_nothing_of_this_machine() {
    let project = Project::new(&[("subject.py", HAZARDS)]).with("SERVICE_TOKEN", "hunter2-hunter2");
    let ran = project.run(&["generate", "--executions", "2000", "--json"]).exits(0);
    let (module, tests) = (ran.module("subject"), project.read("tests/test_subject.py"));
    let suspected = &module["suspected_bugs"][0];
    assert_eq!(
        (&suspected["reproduction"], &suspected["symptom"]),
        (&"average([])".into(), &"raises ZeroDivisionError".into())
    );
    assert_has(&module["not_reached"].to_string(), "ends the process");
    for part in ["[\"user\"] ==", "match=\"not a count\"", "assert parse(", "9001", "\"small\""] {
        assert_has(&tests, part);
    }
    for part in ["ZeroDivisionError", "9f8e7d", "hunter2", "subject.py", "invalid literal", "4242", "777"] {
        assert_lacks(&tests, part);
    }
    assert_lacks(&(ran.stdout + &ran.stderr), "hunter2");
    project.pytest().exits(0);
}
