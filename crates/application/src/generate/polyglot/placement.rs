//! Decides which file a source's tests go to, so that nothing a person wrote is ever changed.

use testcraft_domain::{FileChange, Marker, MarkerKind, RepoPath};
use testcraft_polyglot::Dialect;

use super::Subject;
use super::habits::Layout;
use crate::marked::{self, MarkedFile};
use crate::{Error, Parser, Ports};

/// A file of our own that nobody has edited, or one that is not there yet.
pub(super) struct Placement<'a> {
    pub(super) path: RepoPath,
    pub(super) before: Option<String>,
    /// Without the marker.
    pub(super) body: String,
    marker: Marker,
    parser: &'a dyn Parser,
}

pub(super) struct Placer<'a> {
    ports: &'a Ports<'a>,
    subject: &'a Subject,
    layout: &'a Layout,
    /// The subject's.
    marked: Vec<MarkedFile>,
}

impl<'a> Placer<'a> {
    pub(super) fn new(ports: &'a Ports<'a>, subject: &'a Subject, layout: &'a Layout) -> Result<Self, Error> {
        let mut marked =
            marked::among(ports, layout.tests.iter().filter(|test| test.name().starts_with(&layout.stem)))?;
        marked.retain(|file| file.marker.module == name_from(&file.path, subject));
        Ok(Self { ports, subject, layout, marked })
    }

    pub(super) fn has(&self, origin: &str) -> bool {
        self.marked.iter().any(|file| file.marker.origin == origin)
    }

    /// Somebody has begun to fill the skeleton in.
    pub(super) fn has_edited_skeleton(&self) -> bool {
        self.marked.iter().any(|file| file.marker.kind == MarkerKind::Skeleton && file.is_edited)
    }

    pub(super) fn place(&self, kind: MarkerKind, origin: &str) -> Placement<'a> {
        let own = self.marked.iter().find(|file| file.marker.kind == kind && !file.is_edited);
        let path = own.map_or_else(|| self.free_path(kind), |own| own.path.clone());
        let marker =
            Marker { kind, module: name_from(&path, self.subject), origin: origin.to_owned(), syntax: String::new() };
        let (before, body) = (own.map(|own| own.text.clone()), own.map(|own| own.body.clone()).unwrap_or_default());
        Placement { path, before, body, marker, parser: self.ports.parser }
    }

    pub(super) fn free_path(&self, kind: MarkerKind) -> RepoPath {
        let separator = if self.subject.dialect == Dialect::Go { "_" } else { "." };
        let word = if kind == MarkerKind::Skeleton { "todo" } else { "generated" };
        let path = |attempt: usize| {
            let suffix = match attempt {
                0 => String::new(),
                1 => format!("{separator}{word}"),
                _ => format!("{separator}{word}{attempt}"),
            };
            self.layout.folder.child(&format!("{}{suffix}{}", self.layout.stem, self.layout.ending))
        };
        let mut paths = (usize::from(kind == MarkerKind::Skeleton)..).map(path);
        paths.find(|path| !self.ports.workspace.exists(path)).unwrap_or_default()
    }
}

impl Placement<'_> {
    /// The change that makes `body`, under a marker, the file's content. An unfinished file has no origin, so that the
    /// next run goes on with it.
    pub(super) fn change(&self, body: &str, is_finished: bool) -> FileChange {
        let origin = if is_finished { self.marker.origin.clone() } else { "-".to_owned() };
        marked::change(self.parser, &self.path, self.before.as_deref(), &Marker { origin, ..self.marker.clone() }, body)
    }
}

/// The way from a test to its subject, as one word.
fn name_from(test: &RepoPath, subject: &Subject) -> String {
    marked::as_field(&subject.path.seen_from(&test.parent()))
}
