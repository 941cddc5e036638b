//! Decides which file a source's tests go to, so that nothing a person wrote is ever changed.

use testcraft_domain::{FileChange, Marker, MarkerKind, RepoPath};
use testcraft_polyglot::{Dialect, specifier, syntax_digest};

use super::Subject;
use super::habits::Layout;
use crate::{Error, Ports};

/// A file of our own that nobody has edited, or one that is not there yet.
pub(super) struct Placement {
    pub(super) path: RepoPath,
    pub(super) before: Option<String>,
    /// Without the marker.
    pub(super) body: String,
    marker: Marker,
    dialect: Dialect,
}

pub(super) struct Placer<'a> {
    ports: &'a Ports<'a>,
    subject: &'a Subject,
    layout: &'a Layout,
    /// The subject's, each with its text, and its text without the marker.
    marked: Vec<(RepoPath, Marker, String, String)>,
}

impl<'a> Placer<'a> {
    pub(super) fn new(ports: &'a Ports<'a>, subject: &'a Subject, layout: &'a Layout) -> Result<Self, Error> {
        let mut marked = Vec::new();
        for path in layout.tests.iter().filter(|test| test.name().starts_with(&layout.stem)) {
            let Some(Ok(text)) = ports.workspace.read(path)?.map(String::from_utf8) else { continue };
            let own = Marker::split(&text).filter(|(marker, _)| marker.module == name_from(path, subject));
            marked.extend(own.map(|(marker, body)| (path.clone(), marker, text, body)));
        }
        Ok(Self { ports, subject, layout, marked })
    }

    pub(super) fn has(&self, origin: &str) -> bool {
        self.marked.iter().any(|(_, marker, ..)| marker.origin == origin)
    }

    /// Somebody has begun to fill the skeleton in.
    pub(super) fn has_edited_skeleton(&self) -> bool {
        self.marked.iter().any(|own| own.1.kind == MarkerKind::Skeleton && self.is_edited(&own.1, &own.3))
    }

    pub(super) fn place(&self, kind: MarkerKind, origin: &str) -> Placement {
        let own = self.marked.iter().find(|(_, marker, _, body)| marker.kind == kind && !self.is_edited(marker, body));
        let path = own.map_or_else(|| self.free_path(kind), |own| own.0.clone());
        let marker =
            Marker { kind, module: name_from(&path, self.subject), origin: origin.to_owned(), syntax: String::new() };
        let (before, body) = (own.map(|own| own.2.clone()), own.map(|own| own.3.clone()).unwrap_or_default());
        Placement { path, before, body, marker, dialect: self.subject.dialect }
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

    fn is_edited(&self, marker: &Marker, body: &str) -> bool {
        syntax_digest(self.subject.dialect, body) != marker.syntax
    }
}

impl Placement {
    /// The change that makes `body`, under a marker, the file's content. An unfinished file has no origin, so that the
    /// next run goes on with it.
    pub(super) fn change(&self, body: &str, is_finished: bool) -> FileChange {
        let origin = if is_finished { self.marker.origin.clone() } else { "-".to_owned() };
        let marker = Marker { syntax: syntax_digest(self.dialect, body), origin, ..self.marker.clone() };
        let has_crlf = self.before.as_ref().is_some_and(|text| text.contains("\r\n"));
        let body = if has_crlf { body.replace("\r\n", "\n").replace('\n', "\r\n") } else { body.to_owned() };
        FileChange {
            path: self.path.clone(),
            before: self.before.clone(),
            after: Some(marker.stamp_with_slashes(&body)),
        }
    }
}

/// The way from a test to its subject, as one word.
fn name_from(test: &RepoPath, subject: &Subject) -> String {
    specifier(&test.parent(), &subject.path).trim_start_matches("./").replace(char::is_whitespace, "%20")
}
