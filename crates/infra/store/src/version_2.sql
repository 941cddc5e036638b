-- A store as version 2 wrote it. Every later version must open it.
PRAGMA user_version = 2;
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    command TEXT NOT NULL,
    state TEXT NOT NULL,
    standing TEXT NOT NULL,
    fix TEXT
);
CREATE TABLE files (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL, before TEXT, after TEXT);
CREATE TABLE new_folders (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL);
INSERT INTO sessions VALUES (1, 1800000000, 'fix', 'committed', 'verified', '{
  "tests": ["test_a.py"], "from_log": false, "side": "tests", "accepts_new_behavior": true, "handover": "branch",
  "branch": "testcraft/fix-1",
  "errors": [{"test": "test_a.py::test_a", "phase": "call", "name": "AssertionError", "message": "assert 2 == 1",
              "trace": "E   assert 2 == 1"}],
  "attempts": [
    {"cause": "AssertionError: test_a.py:1", "proposer": "ollama:m", "temperature": 0.2, "kind": "authored",
     "explanation": "Skips it.", "files": [], "new_values": [], "outcome": {"refused": "adds a skip"}},
    {"cause": "AssertionError: test_a.py:1", "proposer": "rules", "temperature": null, "kind": "new_behavior",
     "explanation": "test_a expects 1, gets 2", "files": [["test_a.py", "assert f() == 1", "assert f() == 2"]],
     "new_values": [["test_a.py", 1, "1", "2"]], "outcome": {"accepted": 1}}],
  "unfixed": [{"kind": "not_fixed", "tests": ["test_a.py::test_b"], "reason": "KeyError: 1", "hint": null,
               "suspects": [["a.py", 3]]}]
}');
INSERT INTO files VALUES (1, 'test_a.py', 'assert f() == 1', 'assert f() == 2');
