//! Decides which file new tests go to, so that nothing a person wrote is ever changed.

use std::collections::BTreeSet;

use testcraft_domain::{FileChange, Language, Marker, MarkerKind, RepoPath};

use super::marker::{self, MarkedFile};
use crate::{Error, Parser, Ports, Project};

/// The origin in the marker of a file whose work was cut short, so that the next run goes on with it.
pub const UNFINISHED: &str = "-";

/// Knows the files that testcraft has written, and hands out names that no file has.
pub struct Placer<'a> {
    ports: &'a Ports<'a>,
    marked: Vec<MarkedFile>,
    /// The lower-case names of all files, and of those handed out.
    names: BTreeSet<String>,
    handed_out: BTreeSet<RepoPath>,
}

/// A file that does not exist yet, or one of testcraft's that nobody has edited.
#[derive(Clone)]
pub struct Placement {
    pub path: RepoPath,
    pub marker: Marker,
    /// New tests are added to it, or take its place if it is a skeleton.
    pub existing: Option<MarkedFile>,
}

impl<'a> Placer<'a> {
    pub fn new(Project { ports, index, .. }: Project<'a>) -> Result<Self, Error> {
        let may_hold_tests = |file: &&RepoPath| {
            Language::of(file) != Language::Other && ["test", "spec"].iter().any(|word| file.as_str().contains(word))
        };
        let marked = marker::read_marked(ports, index.files.iter().filter(may_hold_tests))?;
        let names = index.files.iter().map(|path| path.name().to_lowercase()).collect();
        Ok(Self { ports, marked, names, handed_out: BTreeSet::new() })
    }

    /// Every file with a marker, edited or not.
    pub fn marked(&self) -> &[MarkedFile] {
        &self.marked
    }

    /// The first unedited file that `is_reusable`, or else the first free one of `paths`.
    pub fn place(
        &mut self,
        is_reusable: impl Fn(&MarkedFile) -> bool,
        paths: impl Iterator<Item = RepoPath>,
        marker: impl FnOnce(&RepoPath) -> Marker,
    ) -> Placement {
        let existing = self.marked.iter().find(|file| !file.is_edited && is_reusable(file)).cloned();
        let path = existing.as_ref().map_or_else(|| self.free_path(paths), |file| file.path.clone());
        Placement { marker: marker(&path), path, existing }
    }

    /// The first of `paths` that no file has and that has not been handed out.
    pub fn free_path(&mut self, mut paths: impl Iterator<Item = RepoPath>) -> RepoPath {
        let is_free = |path: &RepoPath| {
            let clashes =
                Language::of(path).needs_unique_file_names() && self.names.contains(&path.name().to_lowercase());
            !clashes && !self.ports.workspace.exists(path) && !self.handed_out.contains(path)
        };
        let path = paths.find(is_free).unwrap_or_default();
        self.names.insert(path.name().to_lowercase());
        self.handed_out.insert(path.clone());
        path
    }
}

impl Placement {
    /// The tests that stay in the file.
    pub fn kept_source(&self) -> Option<&str> {
        self.existing.as_ref().filter(|file| file.marker.kind == MarkerKind::Tests).map(|file| file.body.as_str())
    }

    pub fn unchanged(&self) -> FileChange {
        let text = self.existing.as_ref().map(|file| file.text.clone());
        FileChange { path: self.path.clone(), before: text.clone(), after: text }
    }

    /// The change that makes `body`, under the marker, the file's content.
    pub fn change(&self, parser: &dyn Parser, body: &str, is_finished: bool) -> FileChange {
        let origin = if is_finished { &self.marker.origin } else { UNFINISHED }.to_owned();
        let before = self.existing.as_ref().map(|file| file.text.as_str());
        marker::change(parser, &self.path, before, &Marker { origin, ..self.marker.clone() }, body)
    }
}

/// What the second and later files of tests add to the name of the first.
pub fn numbered(attempt: usize) -> String {
    match attempt {
        0 => String::new(),
        1 => "_generated".into(),
        _ => format!("_generated_{attempt}"),
    }
}
