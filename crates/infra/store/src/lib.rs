//! Sessions in SQLite. Reading never creates the store, so a command that writes nothing leaves nothing.

mod error;
mod fix;
mod gate_reports;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, MAIN_DB, Row, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use testcraft_application::{Error, Session, SessionState, Sessions};
use testcraft_domain::{FileChange, Patch, RepoPath, SessionId};

use self::error::{StoreError, UnusableStore};

/// The `user_version` that `schema.sql` sets.
const VERSION: u32 = 4;

/// Another run holds the store for milliseconds, and Ctrl-C cannot end this wait.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

type MakeFolder = Box<dyn Fn() -> io::Result<()> + Sync>;

/// The session store in `.testcraft/sessions.db`.
pub struct SqliteSessions {
    path: PathBuf,
    make_folder: MakeFolder,
}

impl SqliteSessions {
    /// `make_folder` is called before the first session is added.
    pub fn new(path: PathBuf, make_folder: MakeFolder) -> Self {
        Self { path, make_folder }
    }

    /// Checks that the store, if there is one, could take a session.
    pub fn check(&self) -> Result<(), Error> {
        if !self.path.exists() {
            return Ok(());
        }
        self.in_transaction(|store| {
            match store.pragma_query_value(None, "quick_check", |row| row.get::<_, String>(0))? {
                verdict if verdict != "ok" => Err(StoreError::Damaged),
                _ if store.is_readonly(MAIN_DB)? => Err(StoreError::ReadOnly),
                _ => Ok(()),
            }
        })
    }

    /// Does `work` in one transaction, after creating the schema if the store is new.
    fn in_transaction<T>(&self, work: impl FnOnce(&Connection) -> Result<T, StoreError>) -> Result<T, Error> {
        let attempt = || {
            let mut connection = Connection::open(&self.path)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            match transaction.pragma_query_value(None, "user_version", |row| row.get(0))? {
                0 => transaction.execute_batch(include_str!("schema.sql"))?,
                VERSION => {}
                older @ ..VERSION => return Err(StoreError::Older(older)),
                _ => return Err(StoreError::Newer),
            }
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        };
        attempt().map_err(|cause| UnusableStore { path: self.path.clone(), cause }.into())
    }
}

impl Sessions for SqliteSessions {
    fn add(&self, session: &Session) -> Result<SessionId, Error> {
        (self.make_folder)()?;
        self.in_transaction(|store| insert(store, None, session))
    }

    fn exchange(&self, id: SessionId, replacements: &[Session]) -> Result<SessionId, Error> {
        self.in_transaction(|store| {
            for removal in ["files WHERE session", "new_folders WHERE session", "sessions WHERE id"] {
                store.execute(&format!("DELETE FROM {removal} = ?"), [id])?;
            }
            let kept_id = |replacement: &Session| (replacement.id == id).then_some(id);
            replacements.iter().try_fold(id, |_, replacement| insert(store, kept_id(replacement), replacement))
        })
    }

    fn replace(&self, session: &Session) -> Result<(), Error> {
        self.in_transaction(|store| write(store, session.id, session))
    }

    fn set_state(&self, id: SessionId, state: SessionState) -> Result<(), Error> {
        let update = "UPDATE sessions SET state = ? WHERE id = ?";
        self.in_transaction(|store| Ok(store.execute(update, params![word(state), id]).map(drop)?))
    }

    fn all(&self) -> Result<Vec<Session>, Error> {
        if !self.path.exists() {
            return Ok(Vec::new());
        }
        self.in_transaction(|store| {
            let mut sessions = store.prepare(
                "SELECT id, created, command, state, standing, fix, feature, proofs FROM sessions ORDER BY id DESC",
            )?;
            sessions.query_and_then([], |row| session(store, row))?.collect()
        })
    }
}

fn insert(store: &Connection, id: Option<SessionId>, session: &Session) -> Result<SessionId, StoreError> {
    let created = session.created.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
    store.execute(
        "INSERT INTO sessions (id, created, command, state, standing) VALUES (?, ?, ?, ?, ?)",
        params![id, created, session.command, word(session.state), word(session.standing)],
    )?;
    let id = store.last_insert_rowid();
    write(store, id, session).map(|()| id)
}

/// Stores every part of a session that can change.
fn write(store: &Connection, id: SessionId, session: &Session) -> Result<(), StoreError> {
    let (state, standing) = (word(session.state), word(session.standing));
    let fix = session.fix.as_ref().map(fix::to_json).transpose()?;
    let feature = session.feature.as_ref().map(serde_json::to_string).transpose()?;
    store.execute(
        "UPDATE sessions SET state = ?, standing = ?, fix = ?, feature = ?, proofs = ? WHERE id = ?",
        params![state, standing, fix, feature, gate_reports::to_json(&session.gate_reports)?, id],
    )?;
    store.execute("DELETE FROM files WHERE session = ?", [id])?;
    store.execute("DELETE FROM new_folders WHERE session = ?", [id])?;
    for FileChange { path, before, after } in &session.patch.changes {
        store.execute("INSERT INTO files VALUES (?, ?, ?, ?)", params![id, path.as_str(), before, after])?;
    }
    for folder in &session.new_folders {
        store.execute("INSERT INTO new_folders VALUES (?, ?)", params![id, folder.as_str()])?;
    }
    Ok(())
}

fn session(store: &Connection, row: &Row) -> Result<Session, StoreError> {
    let id: SessionId = row.get(0)?;
    let path = |row: &Row| RepoPath::new(&row.get::<_, String>(0)?).map_err(|bad| StoreError::Unknown(bad.0));
    let file = |row: &Row| Ok(FileChange { path: path(row)?, before: row.get(1)?, after: row.get(2)? });
    let json = |column: usize| row.get::<_, Option<String>>(column);
    let mut files = store.prepare("SELECT path, before, after FROM files WHERE session = ? ORDER BY rowid")?;
    let mut folders = store.prepare("SELECT path FROM new_folders WHERE session = ? ORDER BY rowid")?;
    Ok(Session {
        id,
        created: SystemTime::UNIX_EPOCH + Duration::from_secs(row.get::<_, u32>(1)?.into()),
        command: row.get(2)?,
        state: meaning(row.get(3)?)?,
        standing: meaning(row.get(4)?)?,
        patch: Patch { changes: files.query_and_then([id], file)?.collect::<Result<_, StoreError>>()? },
        new_folders: folders.query_and_then([id], path)?.collect::<Result<_, _>>()?,
        gate_reports: json(7)?.as_deref().map(gate_reports::from_json).transpose()?.unwrap_or_default(),
        fix: json(5)?.as_deref().map(fix::from_json).transpose()?,
        feature: json(6)?.as_deref().map(serde_json::from_str).transpose()?,
    })
}

/// A variant is stored under its serde name, which is therefore part of the format.
fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

/// Reads a variant apart from the JSON around it, since an unknown one means a newer version and not damage.
fn meaning<T: DeserializeOwned>(word: String) -> Result<T, StoreError> {
    serde_json::from_value(word.as_str().into()).map_err(|_| StoreError::Unknown(word))
}

#[cfg(test)]
mod tests {
    use testcraft_domain::{Gate, Handover, Phase, RepairKind, Side, Standing, UnfixedKind};

    use super::*;

    fn store(folder: &tempfile::TempDir) -> SqliteSessions {
        SqliteSessions::new(folder.path().join("sessions.db"), Box::new(|| Ok(())))
    }

    fn example() -> Session {
        let path = |text| RepoPath::new(text).unwrap();
        Session {
            id: 1,
            created: SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000),
            command: "generate".into(),
            state: SessionState::Applied,
            standing: Standing::Verified,
            patch: Patch { changes: vec![FileChange::create(path("tests/test_é.py"), "x = '\0'\r\n".into())] },
            new_folders: vec![path("tests")],
            gate_reports: Vec::new(),
            fix: None,
            feature: None,
        }
    }

    #[test]
    fn a_session_comes_back_whole() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(store(&folder).add(&example()).unwrap(), 1);
        store(&folder).set_state(1, SessionState::Undone).unwrap();
        assert_eq!(store(&folder).all().unwrap(), [Session { state: SessionState::Undone, ..example() }]);
    }

    fn released(folder: &tempfile::TempDir) -> Connection {
        let connection = Connection::open(folder.path().join("sessions.db")).unwrap();
        connection.execute_batch(include_str!("../tests/released.sql")).unwrap();
        connection
    }

    fn texts(connection: &Connection, query: &str) -> Vec<String> {
        connection.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    #[test]
    fn a_store_of_the_first_release_opens_and_is_written_back_whole() {
        let folder = tempfile::tempdir().unwrap();
        let connection = released(&folder);
        let query = "SELECT json_array(state, standing, json(fix), json(feature), json(proofs)) FROM sessions";
        let stored = || -> Vec<serde_json::Value> {
            texts(&connection, query).iter().map(|text| serde_json::from_str(text).unwrap()).collect()
        };
        let (before, sessions) = (stored(), store(&folder).all().unwrap());
        let [planned, fixed, applied, pending] = &sessions[..] else { panic!("{sessions:?}") };
        assert_eq!(pending.gate_reports[0].objections(), ["test_a (passes): it fails"]);
        assert_eq!(*applied, Session { id: 2, ..example() });
        let fix = fixed.fix.as_ref().unwrap();
        assert_eq!((fixed.state, fix.patch()), (SessionState::Committed, fixed.patch.clone()));
        assert_eq!(fix.attempts[0].temperature, Some(0.2));
        let progress = planned.feature.as_ref().unwrap();
        assert_eq!((planned.state, progress.steps[0].commands.begun), (SessionState::RolledBack, 1));

        sessions.iter().for_each(|session| store(&folder).replace(session).unwrap());
        assert_eq!((stored(), store(&folder).all().unwrap()), (before, sessions));
    }

    #[test]
    fn a_new_store_has_the_schema_of_the_first_release() {
        let (old, new) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        store(&new).add(&example()).unwrap();
        let query = "SELECT sql FROM sqlite_schema UNION SELECT '' || user_version FROM pragma_user_version";
        let created = Connection::open(new.path().join("sessions.db")).unwrap();
        assert_eq!(texts(&created, query), texts(&released(&old), query));
    }

    #[test]
    fn every_released_word_keeps_its_meaning() {
        fn check<T: Serialize + DeserializeOwned>(words: &str) {
            for stored in words.split(' ') {
                assert_eq!(word(meaning::<T>(stored.to_owned()).unwrap()), stored);
            }
            assert!(matches!(meaning::<T>("later".to_owned()), Err(StoreError::Unknown(_))));
        }
        check::<SessionState>("pending applied undone unfinished committed fruitless rolled_back");
        check::<Standing>("verified reproduces unverified");
        check::<Side>("source tests");
        check::<Handover>("pending apply branch");
        check::<Phase>("startup collection setup call subtest teardown");
        check::<RepairKind>("guess rot drift bug new_behavior authored");
        check::<UnfixedKind>("review not_fixed flaky environment not_reproduced");
        check::<Gate>(
            "canonical_import compiles passes contained stable real_assertion adds_value collected harms_no_test",
        );
    }

    #[test]
    fn reading_creates_nothing() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(store(&folder).all().unwrap(), []);
        assert!(!folder.path().join("sessions.db").exists());
    }

    #[test]
    fn a_store_of_another_version_is_refused_with_a_way_out() {
        for (version, reason, hint) in [
            (99, "a newer testcraft wrote it", "upgrade testcraft"),
            (3, "it has format version 3, from before the first release", "move that file aside"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            released(&folder).pragma_update(None, "user_version", version).unwrap();
            let error = store(&folder).add(&example()).unwrap_err();
            assert!(error.to_string().ends_with(reason) && error.hint().unwrap().starts_with(hint), "{error}");
        }
    }
}
