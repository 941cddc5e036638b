-- A store as version 3 wrote it. Every later version must open it.
PRAGMA user_version = 3;
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    command TEXT NOT NULL,
    state TEXT NOT NULL,
    standing TEXT NOT NULL,
    fix TEXT,
    feature TEXT
);
CREATE TABLE files (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL, before TEXT, after TEXT);
CREATE TABLE new_folders (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL);
INSERT INTO sessions VALUES (1, 1800000000, 'feature apply', 'rolled_back', 'unverified', NULL, '{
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
}');
