//! Objects that are filled, compared, closed or compiled in unusual ways.

use super::assert_covers;
use crate::project::{Project, Ran, assert_lacks, environment};

const TAPE: &str = r#"
class Tape:
    def __init__(self) -> None:
        self._bytes = bytearray()

    def __iadd__(self, more: bytes) -> "Tape":
        self._bytes += more
        return self

    def take(self) -> bytes:
        head = bytes(self._bytes[:1])
        del self._bytes[:1]
        return head
"#;

const DEPOT: &str = r#"
import sqlite3
from collections.abc import AsyncIterable

from typeguard import typechecked

from tape import Tape

def next_signal(tape: Tape) -> str:
    code = tape.take()
    if not code:
        return "wait"
    return "start" if code == b"S" else "noise"

class Shelf:
    def __init__(self, name: str):
        self.name = name

    def __lt__(self, other):
        return self.name.lower() < other.name.lower()

@typechecked
def fee(cents: int, express: bool) -> int:
    if express:
        return cents + 500
    return cents + 200

def connect() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE entries (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL)")
    return db

def add(db: sqlite3.Connection, cents: int) -> int:
    return db.execute("INSERT INTO entries (cents) VALUES (?)", (cents,)).lastrowid

async def largest(sizes: AsyncIterable[int]) -> int:
    most = 0
    async for size in sizes:
        if size > most:
            most = size
    return most
"#;

#[test]
fn fills_with_operators_compares_like_with_like_and_closes_what_it_opens() {
    let project = Project::new(&[("tape.py", TAPE), ("depot.py", DEPOT)]).with("VIRTUAL_ENV", environment("helpers"));
    let ran = project.run(&["generate", "depot.py", "--executions", "3000", "--json"]).exits(0);
    let tests = assert_covers(&ran, &project, "depot", &["tape += ", "fee(", "closing(", "largest(async_items("]);
    assert_lacks(&tests, "tmp_path");
    let pytest = || Ran::from(project.command(environment("helpers").join("bin/pytest")).output().unwrap());
    let guard = "if not isinstance(other, Shelf):\n            return NotImplemented\n        return self.name.lower()";
    project.replace("depot.py", "return self.name.lower()", guard);
    pytest().exits(0);
    project.replace("depot.py", "500", "600");
    pytest().exits(1).prints("test_fee");
}
