//! The shared ports, in memory.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use testcraft_conventions::{ImportMap, SourceTree};
use testcraft_domain::{
    Cancel, Confinement, Event, LocalSettings, Marker, Patch, RepoPath, Revision, SessionId, TestPlan, digest,
};

use crate::{
    Approver, Changes, CodeToken, Error, Events, Head, Parser, Ports, ProjectIndex, Scratch, Session, SessionState,
    Sessions, TestSpan, Versions, Workspace,
};

pub(crate) fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

/// The user's files, or a scratch copy of them.
#[derive(Default)]
pub(crate) struct Files(pub(crate) Mutex<BTreeMap<RepoPath, String>>);

/// Everything but the language.
#[derive(Default)]
pub(crate) struct World {
    pub(crate) files: Files,
    pub(crate) sessions: Mutex<Vec<Session>>,
    pub(crate) approves: bool,
    pub(crate) cancel: Cancel,
}

impl Files {
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        self.0.lock().unwrap().get(&path(name)).cloned()
    }

    pub(crate) fn set(&self, name: &str, text: &str) {
        self.0.lock().unwrap().insert(path(name), text.to_owned());
    }
}

impl World {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let world = Self::default();
        files.iter().for_each(|(name, text)| world.files.set(name, text));
        world
    }

    pub(crate) fn ports(&self) -> Ports<'_> {
        Ports {
            workspace: &self.files,
            parser: self,
            llm: None,
            sessions: self,
            versions: self,
            approver: self,
            events: self,
            cancel: &self.cancel,
            confinement: Confinement::default(),
        }
    }
}

impl Workspace for Files {
    fn digest_of_ignored(&self) -> String {
        String::new()
    }

    fn files(&self) -> Result<Vec<RepoPath>, Error> {
        Ok(self.0.lock().unwrap().keys().cloned().collect())
    }

    fn exists(&self, path: &RepoPath) -> bool {
        self.0.lock().unwrap().keys().any(|file| file.is_within(path))
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.get(path.as_str()).map(Into::into))
    }

    fn scratch_with(&self, _: LocalSettings) -> Result<Box<dyn Scratch>, Error> {
        Ok(Box::new(Self(Mutex::new(self.0.lock().unwrap().clone()))))
    }

    fn check(&self, patch: &Patch) -> Result<(), Error> {
        let stale = patch.changes.iter().find(|file| self.get(file.path.as_str()) != file.before);
        stale.map_or(Ok(()), |file| Err(testcraft_domain::PatchRefusal::Stale(file.path.clone()).into()))
    }

    fn apply(&self, patch: &Patch, _: &[RepoPath]) -> Result<(), Error> {
        self.check(patch)?;
        patch.changes.iter().try_for_each(|file| self.put(&file.path, file.after.as_deref()))
    }

    fn keep(&self, path: &RepoPath, _: &str, _: bool) -> Result<RepoPath, Error> {
        Ok(path.clone())
    }

    fn kept(&self, _: &RepoPath) -> Result<Vec<RepoPath>, Error> {
        Ok(Vec::new())
    }

    fn discard(&self, _: &RepoPath) -> Result<(), Error> {
        Ok(())
    }
}

impl Scratch for Files {
    fn path(&self) -> &Path {
        Path::new("copy")
    }

    fn settings(&self) -> LocalSettings {
        LocalSettings::StandIns
    }

    fn stand_ins(&self) -> Vec<RepoPath> {
        Vec::new()
    }

    fn twin(&self, _: LocalSettings) -> Result<PathBuf, Error> {
        Ok("twin".into())
    }

    fn put(&self, path: &RepoPath, text: Option<&str>) -> Result<(), Error> {
        match text {
            Some(text) => self.set(path.as_str(), text),
            None => _ = self.0.lock().unwrap().remove(path),
        }
        Ok(())
    }

    fn text(&self, path: &RepoPath) -> Result<String, Error> {
        Ok(self.get(path.as_str()).unwrap_or_default())
    }

    fn differences(&self) -> Result<Vec<(RepoPath, Option<String>)>, Error> {
        unreachable!("only an agent's copy is compared")
    }

    fn restore(&self, _: &RepoPath) -> Result<(), Error> {
        unreachable!("only language adapters restore files")
    }
}

impl Parser for World {
    fn index(&self, ports: &Ports) -> Result<ProjectIndex, Error> {
        let files = ports.workspace.files()?;
        Ok(ProjectIndex { tree: SourceTree::new(&files), files, map: ImportMap::default(), imports: OnceLock::new() })
    }

    fn tests_in(&self, _: &RepoPath, source: &str) -> Vec<TestSpan> {
        let tests = (1..).zip(source.lines()).filter(|(_, line)| !line.starts_with('#'));
        let span = |(number, line): (u32, &str)| {
            Some(TestSpan { name: line.split_whitespace().next()?.to_owned(), lines: number..=number })
        };
        tests.filter_map(span).collect()
    }

    fn syntax_digest(&self, _: &RepoPath, source: &str) -> String {
        digest(&[source.as_bytes()])
    }

    fn with_marker(&self, _: &RepoPath, marker: &Marker, body: &str) -> String {
        marker.stamp(body)
    }

    fn statement_lines(&self, _: &RepoPath, _: &str) -> Vec<RangeInclusive<u32>> {
        Vec::new()
    }

    fn code_tokens(&self, _: &RepoPath, _: &str) -> Option<Vec<CodeToken>> {
        None
    }

    fn for_map(&self) -> &dyn testcraft_map::Reader {
        &EmptyTrees
    }
}

/// Reads every source file as one without code.
struct EmptyTrees;

impl testcraft_map::Reader for EmptyTrees {
    fn tree(&self, _: testcraft_map::Dialect, _: &str) -> Option<testcraft_map::Tree> {
        Some(testcraft_map::Tree::default())
    }

    fn import_roots(&self, _: &str, _: &[u8]) -> Vec<String> {
        Vec::new()
    }
}

impl Sessions for World {
    fn add(&self, session: &Session) -> Result<SessionId, Error> {
        let mut sessions = self.sessions.lock().unwrap();
        let id = sessions.iter().map(|session| session.id).max().unwrap_or(0) + 1;
        sessions.insert(0, Session { id, ..session.clone() });
        Ok(id)
    }

    fn replace(&self, session: &Session) -> Result<(), Error> {
        self.sessions
            .lock()
            .unwrap()
            .iter_mut()
            .filter(|old| old.id == session.id)
            .for_each(|old| *old = session.clone());
        Ok(())
    }

    fn exchange(&self, id: SessionId, successors: &[Session]) -> Result<SessionId, Error> {
        let store =
            |session: &Session| if session.id == id { self.replace(session).map(|()| id) } else { self.add(session) };
        let ids = successors.iter().map(store).collect::<Result<Vec<_>, _>>()?;
        self.sessions.lock().unwrap().retain(|session| session.id != id || ids.contains(&id));
        Ok(ids[ids.len() - 1])
    }

    fn set_state(&self, id: SessionId, state: SessionState) -> Result<(), Error> {
        self.sessions
            .lock()
            .unwrap()
            .iter_mut()
            .filter(|session| session.id == id)
            .for_each(|session| session.state = state);
        Ok(())
    }

    fn all(&self) -> Result<Vec<Session>, Error> {
        Ok(self.sessions.lock().unwrap().clone())
    }
}

impl Versions for World {
    fn history(&self) -> Vec<Revision> {
        Vec::new()
    }

    fn changes(&self, _: Option<&str>) -> Result<Changes, Error> {
        Ok(Changes::default())
    }

    fn pointer(&self) -> Option<String> {
        None
    }

    fn head(&self) -> Result<Head, Error> {
        unreachable!("these flows make no branch")
    }

    fn branch(&self, _: &str, _: &[(String, &Patch)]) -> Result<String, Error> {
        unreachable!("these flows make no branch")
    }
}

impl Approver for World {
    fn approves(&self, _: &Patch) -> bool {
        self.approves
    }

    fn approves_plan(&self, _: &TestPlan) -> bool {
        self.approves
    }
}

impl Events for World {
    fn emit(&self, _: Event) {}
}
