-- A store as version 1 wrote it. Every later version must open it.
PRAGMA user_version = 1;
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    command TEXT NOT NULL,
    state TEXT NOT NULL,
    standing TEXT NOT NULL
);
CREATE TABLE files (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL, before TEXT, after TEXT);
CREATE TABLE new_folders (session INTEGER NOT NULL REFERENCES sessions, path TEXT NOT NULL);
INSERT INTO sessions VALUES (1, 1800000000, 'generate', 'applied', 'verified');
INSERT INTO files VALUES (1, 'tests/test_é.py', NULL, 'x = ''' || char(0) || '''' || char(13, 10));
INSERT INTO new_folders VALUES (1, 'tests');
