//! Builds a run of `qa` from the user's arguments and the settings.

use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_application::gaps::GapsRequest;
use testcraft_application::qa::{self, ShardResult, Thresholds};
use testcraft_application::{Error, Selection, Sources, Target, Workspace, parallel};
use testcraft_coverage::{Locator, read_report};
use testcraft_domain::{Language, Measured, QaReport, Shard, merge_tallies};
use testcraft_runners::{FoundSuites, Runners};

use crate::documents::{is_shard_result, read_shard_result};
use crate::flows::{LARGEST_REPORT, bad_file, too_large};
use crate::project::Project;

const USUAL: Thresholds = Thresholds { lines: 80.0, branches: 75.0, mutants: 80.0 };
const RERUNS: u8 = 2;
const BACKOFF: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const REPORT: &str = "artifacts/qa.json";

/// The arguments of `qa` that are not settings.
#[derive(Clone, Debug, Default)]
pub struct Gating {
    /// The files and folders to gate. Without any, all are.
    pub paths: Vec<String>,
    pub mutants: bool,
    /// Reports, and folders of them.
    pub coverage: Vec<PathBuf>,
    pub no_tests: bool,
    pub changed: Option<Option<String>>,
    pub shard: Option<Shard>,
}

impl Project<'_> {
    pub fn qa(&self, asked: &Gating) -> Result<QaReport, Error> {
        let (settings, ports) = (&self.settings.qa, self.ports(None));
        let (files, versions) = (std::cell::OnceCell::new(), ports.versions);
        // Read the reports while git works out the changes.
        let read = || {
            let listed = self.repository.files()?;
            let locator = Locator::of_repository(self.root(), files.get_or_init(|| listed));
            Ok::<_, Error>((self.reported(&asked.coverage, &locator)?, locator))
        };
        let (read, changes) =
            parallel::both(read, || asked.changed.as_ref().map(|since| versions.changes(since.as_deref())));
        let (((reported, shards), locator), changes) = (read?, changes.transpose()?);
        let none = Default::default();
        let by_language = [
            (Language::Python, &settings.python),
            (Language::Go, &settings.go),
            (Language::JavaScript, &settings.javascript),
            (Language::Other, &none),
        ];
        let thresholds = by_language.map(|(language, specific)| {
            let lines = specific.lines.or(settings.lines).map_or(USUAL.lines, |percent| percent.0);
            let branches = specific.branches.or(settings.branches).map_or(USUAL.branches, |percent| percent.0);
            let mutants = specific.mutants.or(settings.mutants).map_or(USUAL.mutants, |percent| percent.0);
            (language, Thresholds { lines, branches, mutants })
        });
        let (scope, limit) = (&self.project_folder()?, settings.timeout.map_or(TIMEOUT, |period| period.0));
        let named = if asked.paths.is_empty() { Vec::new() } else { self.selection(&asked.paths)?.paths() };
        let selection =
            Selection { targets: vec![Target { path: scope.clone(), symbol: None }], ..self.selection(&[])? };
        let request = qa::QaRequest {
            paths: named,
            mutants: asked.mutants.then(|| GapsRequest {
                shard: asked.shard,
                budget: limit,
                ..self.gaps_request(selection)
            }),
            runs_tests: !asked.no_tests,
            reported,
            shards,
            changes,
            shard: asked.shard,
            thresholds: thresholds.into(),
            reruns: settings.reruns.unwrap_or(RERUNS).into(),
            backoff: settings.backoff.map_or(BACKOFF, |period| period.0),
            quarantines: settings.quarantine == Some(true),
            limit,
            secrets: self.secrets(),
        };
        let runners = Runners {
            root: self.root(),
            temp: self.run_folder.path(),
            locator: &locator,
            python: &|member| self.pytest.python_and_tools(member),
            commands: &settings.commands.0,
            cancel: ports.cancel,
        };
        let index = &ports.parser.index(&ports)?;
        let sources = Sources { index, scope, exclude: self.settings.exclude.as_deref().unwrap_or_default() };
        let suites = FoundSuites::find(&runners, &ports, &sources, &request)?;
        self.with_languages(|languages| qa::qa(&ports, languages, &suites, request))
    }

    /// Returns the path for the report. A setting can only name a path inside the project, since it needs no consent.
    pub fn qa_report_path(&self, named: Option<&Path>) -> PathBuf {
        let set = self.settings.qa.report.as_ref().map_or(REPORT, |path| path.as_str());
        named.map_or_else(|| self.location.project.join(set), |named| self.start.join(named))
    }

    pub fn qa_fails_softly(&self) -> bool {
        self.settings.qa.soft_fail == Some(true)
    }

    /// Writes a report of `qa` or `gaps`.
    pub fn publish(&self, path: &Path, text: &str) -> Result<(), Error> {
        self.repository.publish(path, Some(text))
    }

    pub fn retract(&self, path: &Path) -> Result<(), Error> {
        self.repository.publish(path, None)
    }

    fn reported(&self, named: &[PathBuf], locator: &Locator) -> Result<(Measured, Vec<ShardResult>), Error> {
        let (mut reported, mut shards) = (Measured::default(), Vec::new());
        for file in named.iter().map(|named| self.reports_at(named)).collect::<Result<Vec<_>, _>>()?.concat() {
            let path = self.start.join(&file);
            if path.metadata()?.len() > LARGEST_REPORT {
                return Err(too_large(&file, LARGEST_REPORT));
            }
            if is_shard_result(&path) {
                shards
                    .push(read_shard_result(&fs_err::read_to_string(&path)?).map_err(|error| bad_file(&file, error))?);
                continue;
            }
            let locator = locator.for_report(&path.canonicalize().unwrap_or(path.clone()));
            let mut measured = read_report(&path, &locator).map_err(|error| bad_file(&file, error))?;
            merge_tallies(&mut reported.files, measured.files);
            reported.unmatched.append(&mut measured.unmatched);
        }
        Ok((reported, shards))
    }

    /// Returns the named file, or every file below the named folder.
    fn reports_at(&self, named: &Path) -> Result<Vec<PathBuf>, Error> {
        let path = self.start.join(named);
        if !path.exists() {
            return Err(Error::NoSuchPath(named.display().to_string()));
        }
        if !path.is_dir() {
            return Ok(vec![named.to_owned()]);
        }
        let entries = fs_err::read_dir(&path)?.map(|entry| self.reports_at(&named.join(entry?.file_name())));
        let files = entries.collect::<Result<Vec<_>, Error>>()?.concat();
        if files.is_empty() { Err(bad_file(named, "it holds no report")) } else { Ok(files) }
    }
}
