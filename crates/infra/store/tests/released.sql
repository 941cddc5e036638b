-- A store as the first release wrote it. Every later version must open it, so never edit this file.
PRAGMA user_version = 4;
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    command TEXT NOT NULL,
    state TEXT NOT NULL,
    standing TEXT NOT NULL,
    fix TEXT,
    feature TEXT,
    proofs TEXT
);
CREATE TABLE files (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL, before TEXT, after TEXT);
CREATE TABLE new_folders (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL);
INSERT INTO sessions VALUES (1, 1800000000, 'generate', 'pending', 'unverified', NULL, NULL, '[{
  "file": "tests/test_a.py", "subject": ["a.py", "0a1b"], "branches": [1, 3, 4], "faults": null,
  "tests": [{"name": "test_a", "gates": {"compiles": null, "passes": "it fails"}, "merit": [2, 5]}]
}]');
INSERT INTO files VALUES (1, 'tests/test_a.py', NULL, 'def test_a(): ...');
INSERT INTO sessions VALUES (2, 1800000000, 'generate', 'applied', 'verified', NULL, NULL, '[]');
INSERT INTO files VALUES (2, 'tests/test_é.py', NULL, 'x = ''' || char(0) || '''' || char(13, 10));
INSERT INTO new_folders VALUES (2, 'tests');
INSERT INTO sessions VALUES (3, 1800000000, 'fix', 'committed', 'verified', '{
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
}', NULL, '[]');
INSERT INTO files VALUES (3, 'test_a.py', 'assert f() == 1', 'assert f() == 2');
INSERT INTO sessions VALUES (4, 1800000000, 'feature apply', 'rolled_back', 'unverified', NULL, '{
  "plan": {"version": 1, "tasks": [{"id": "a", "title": "Migrate", "commands": [{"command": "migrate up"}],
                                    "rollback": {"commands": [{"command": "migrate down"}]}}]},
  "steps": [{"task": "a", "state": "taken_back", "has_written": true, "commands": {"begun": 1, "done": 0},
             "rollback": {"begun": 1, "done": 1}, "checks_passed": 0, "migration_files": "4e5f",
             "database_after": null,
             "database_before": {"objects": {"table users": "0a1b"}, "has_ledger": true, "migrations": ["2c3d"]}}],
  "retreat": "blocker",
  "findings": [{"severity": "blocker", "task": "a", "kind": "command_failed", "message": "`migrate up` exited with 1",
                "path": null, "line": null, "evidence": ["syntax error"], "hint": null}],
  "database_before": null, "database_after": null, "side_effects": [], "remains": [], "spared": ["app.db"],
  "copies": ".testcraft/features/1/taken-back"
}', '[]');
