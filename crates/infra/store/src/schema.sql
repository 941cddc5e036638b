-- Version 4, the first that was released. A later version adds a migration and leaves this file as it is.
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
