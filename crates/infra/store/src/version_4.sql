-- A store as version 4 wrote it. Every later version must open it.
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
