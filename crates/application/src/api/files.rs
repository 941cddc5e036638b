//! Which file an application's tests go to, so that nothing a person wrote is ever changed.

use std::collections::BTreeSet;

use testcraft_api::{Harness, Purpose, State};
use testcraft_domain::{FileChange, Language, Marker, MarkerKind, RepoPath, digest};

use super::discovery::Service;
use super::stack::Stack;
use crate::marked::{self, MarkedFile};
use crate::survey::ProjectIndex;
use crate::{Error, Ports};

/// Sets the markers of these tests apart from those of a module's own.
const PREFIX: &str = "api:";

pub(super) struct Files<'a> {
    ports: &'a Ports<'a>,
    /// The origin of each is its service's, a dot, and a digest of what the file has before its tests.
    marked: Vec<MarkedFile>,
    /// pytest refuses two test files of one name outside packages, in whichever folders.
    python_names: BTreeSet<String>,
    given_out: BTreeSet<RepoPath>,
}

pub(super) struct Placed<'a> {
    ports: &'a Ports<'a>,
    pub(super) path: RepoPath,
    pub(super) harness: Harness,
    marker: Marker,
    before: Option<String>,
}

impl<'a> Files<'a> {
    pub(super) fn new(ports: &'a Ports<'a>, survey: &ProjectIndex) -> Result<Self, Error> {
        let is_of_tests = |file: &&RepoPath| ["test", "spec"].iter().any(|word| file.as_str().contains(word));
        let tests = survey.files.iter().filter(is_of_tests).filter(|file| Language::of(file) != Language::Other);
        let python = survey.files.iter().filter(|file| Language::of(file) == Language::Python);
        Ok(Self {
            ports,
            marked: marked::among(ports, tests)?,
            python_names: python.map(|file| file.name().to_lowercase()).collect(),
            given_out: BTreeSet::new(),
        })
    }

    pub(super) fn of(&self, service: &Service) -> impl Iterator<Item = &MarkedFile> {
        let name = name_of(service);
        self.marked.iter().filter(move |file| file.marker.module == name)
    }

    pub(super) fn are_current(&self, service: &Service) -> bool {
        self.of(service).any(|file| file.marker.origin.split('.').next() == Some(&service.origin))
    }

    /// A path that no file has.
    pub(super) fn fresh(&mut self, stack: &dyn Stack, service: &Service) -> RepoPath {
        let is_free = |path: &RepoPath| {
            !self.ports.workspace.exists(path)
                && !self.python_names.contains(&path.name().to_lowercase())
                && !self.given_out.contains(path)
        };
        let path = (0..).map(|attempt| stack.path(service, attempt)).find(is_free).unwrap_or_default();
        self.python_names.extend((Language::of(&path) == Language::Python).then(|| path.name().to_lowercase()));
        self.given_out.insert(path.clone());
        path
    }

    /// An earlier file that nobody has edited and that starts as a new one would; or else `fresh`.
    pub(super) fn place(
        &self,
        stack: &dyn Stack,
        service: &Service,
        fresh: RepoPath,
        state: Vec<State>,
    ) -> Result<Placed<'a>, Error> {
        let placed = |path: &RepoPath, earlier: Option<&MarkedFile>| {
            let harness = Harness {
                state: state.clone(),
                ..stack.harness(service, path, earlier.map(|file| file.body.as_str()))?
            };
            let origin = format!("{}.{}", service.origin, digest(&[harness.preamble(Purpose::Tests)?.as_bytes()]));
            let marker = Marker { kind: MarkerKind::Tests, module: name_of(service), origin, syntax: String::new() };
            Ok::<_, Error>(Placed {
                ports: self.ports,
                path: path.clone(),
                harness,
                marker,
                before: earlier.map(|file| file.text.clone()),
            })
        };
        for file in self.of(service).filter(|file| !file.is_edited) {
            let again = placed(&file.path, Some(file))?;
            if again.marker.origin.split('.').nth(1) == file.marker.origin.split('.').nth(1) {
                return Ok(again);
            }
        }
        placed(&fresh, None)
    }
}

impl Placed<'_> {
    pub(super) fn change(&self, body: &str) -> FileChange {
        marked::change(self.ports.parser, &self.path, self.before.as_deref(), &self.marker, body)
    }
}

fn name_of(service: &Service) -> String {
    marked::as_field(&format!("{PREFIX}{}", service.app.place.path))
}

/// The file of the application that a marked file tests, if it is one of these tests.
pub(crate) fn application_of(marker: &Marker) -> Option<RepoPath> {
    RepoPath::new(&marked::from_field(marker.module.strip_prefix(PREFIX)?)).ok()
}
