//! Each command, from the user's words and the settings to a flow's request.

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use testcraft_application::pipeline::applier::Applier;
use testcraft_application::verify::{self, TestFinding};
use testcraft_application::{
    Error, Guidance, ImportPolicy, Selection, Session, SessionState, Target, generate, history, init, parallel,
};
use testcraft_domain::text::without_bom;
use testcraft_domain::{
    ContextPack, Delivery, FileCoverage, FixGoal, Handover, RepoPath, Report, SessionId, Shard, Side, TestId, TestPlan,
};
use testcraft_python::doctor::{self, Diagnosis};
use testcraft_python::fix::{self, Fixed};
use testcraft_python::manual_fix::{self, ReproducedBugs};
use testcraft_python::plan::{self, Planned};
use testcraft_python::{context, scaffold};

use crate::author::Configured;
use crate::project::Project;
use crate::settings;

pub(crate) const DEFAULT_BUDGET: Duration = Duration::from_secs(20);
const SLOWER_WITH_AN_AUTHOR: u32 = 10;
const LARGEST_PLAN: u64 = 1 << 20;
const LARGEST_LOG: u64 = 64 << 20;
pub(crate) const LARGEST_REPORT: u64 = 1 << 30;

/// What `generate` is asked beyond the settings.
#[derive(Clone, Debug, Default)]
pub struct Generation {
    /// Each is `PATH` or `PATH::SYMBOL`.
    pub targets: Vec<String>,
    pub plan: Option<PathBuf>,
    pub coverage: Option<PathBuf>,
    pub no_tests: bool,
    pub api: bool,
    pub changed: Option<Option<String>>,
    pub shard: Option<Shard>,
}

/// What `fix` is asked beyond the settings.
#[derive(Clone, Debug, Default)]
pub struct Fixing {
    /// Folders, files and tests as pytest names them.
    pub tests: Vec<String>,
    pub log: Option<PathBuf>,
    pub side: Option<Side>,
    pub accepts_new_behavior: bool,
    pub accepts_plausible: bool,
    pub handover: Handover,
}

pub enum Resumed {
    Pending(Session),
    Unfinished(Fixed),
    /// A feature plan, which `resume_feature` takes up.
    Feature(Session),
}

pub enum Undone {
    Patch(Session),
    Feature(Session),
}

impl Project<'_> {
    pub fn generate(&self, asked: &Generation, is_dry_run: bool) -> Result<Report, Error> {
        self.ready_to_write(is_dry_run)?;
        let (settings, author) = (&self.settings, self.author()?);
        let plan = asked.plan.as_deref().map(|file| self.plan_in(file)).transpose()?;
        let selection = match plan.as_ref().and_then(|plan| plan.target.clone()).filter(|_| asked.targets.is_empty()) {
            Some(target) => self.selection_from(self.root(), &[target])?,
            None => self.selection(&asked.targets)?,
        };
        let request = generate::GenerateRequest {
            selection,
            budget: self.budget(DEFAULT_BUDGET, author.as_ref()),
            is_default_budget: settings.budget.is_none(),
            executions: settings.executions.map(Into::into),
            max_time: settings.max_time.map(|limit| limit.0),
            target_percent: settings.target.filter(|_| !asked.api),
            guidance: self.guidance(),
            plan,
            coverage: asked.coverage.as_deref().map(|file| self.coverage_in(file)).transpose()?.unwrap_or_default(),
            uses_engine: self.uses_engine(),
            runs_tests: !asked.no_tests,
            changed_since: asked.changed.clone(),
            shard: asked.shard,
            jobs: self.jobs(),
            is_dry_run,
        };
        if asked.api {
            return testcraft_http::generate(&self.python_ports(author.as_ref()), &self.tools(), &request);
        }
        self.with_languages(|languages| {
            // A test plan is for one Python module, and Python comes last.
            let languages = if request.plan.is_some() { &languages[languages.len() - 1..] } else { languages };
            generate::generate(&self.ports(author.as_ref()), languages, self.given_proposer.as_deref(), &request)
        })
    }

    pub fn scaffold(&self, targets: &[String], is_dry_run: bool) -> Result<Report, Error> {
        self.ready_to_write(is_dry_run)?;
        scaffold::scaffold(&self.python_ports(None), &self.selection(targets)?, is_dry_run)
    }

    pub fn context(&self, target: &str) -> Result<ContextPack, Error> {
        context::context(&self.python_ports(None), &self.selection(&[target.to_owned()])?, &self.guidance())
    }

    /// With `keeps`, the plan also awaits a review.
    pub fn plan(&self, target: &str, keeps: bool) -> Result<Planned, Error> {
        let (selection, author) = (self.selection(&[target.to_owned()])?, self.author()?);
        let budget = self.budget(DEFAULT_BUDGET, author.as_ref());
        plan::plan(&self.python_ports(author.as_ref()), &selection, &self.guidance(), budget, keeps)
    }

    pub fn verify(&self, files: &[String], allows_redundant: bool) -> Result<Vec<TestFinding>, Error> {
        let (selection, budget) = (self.selection(files)?, self.budget(DEFAULT_BUDGET * 3, None));
        let request = verify::VerifyRequest { selection, budget, jobs: self.jobs(), secrets: self.secrets() };
        self.with_languages(|languages| verify::verify(&self.ports(None), languages, &request, allows_redundant))
    }

    /// `failure` is a test as pytest names it, or `FILE[:LINE]` or `FILE::SYMBOL` of the source.
    pub fn manual_fix(&self, failure: &str, is_dry_run: bool) -> Result<ReproducedBugs, Error> {
        self.ready_to_write(is_dry_run)?;
        let at_line =
            failure.rsplit_once(".py:").and_then(|(file, line)| Some((format!("{file}.py"), line.parse().ok()?)));
        let (target, line) = at_line.map_or((failure.to_owned(), None), |(file, line)| (file, Some(line)));
        let (selection, author) = (self.selection(&[target])?, self.author()?);
        let (guidance, budget) = (self.guidance(), self.budget(DEFAULT_BUDGET, author.as_ref()));
        let request = manual_fix::ManualFixRequest { selection, line, guidance, budget, is_dry_run };
        manual_fix::manual_fix(&self.python_ports(author.as_ref()), &request)
    }

    pub fn fix(&self, asked: &Fixing, is_dry_run: bool) -> Result<Fixed, Error> {
        self.ready_to_write(is_dry_run)?;
        let author = self.author()?;
        let ports = self.python_ports(author.as_ref());
        let named = |target: &Target| {
            TestId(target.symbol.iter().fold(target.path.as_str().into(), |path, test| path + "::" + test))
        };
        let tests = match &asked.log {
            Some(log) => fix::tests_in_log(&ports, &log.display().to_string(), &self.text_of(log, LARGEST_LOG)?)?,
            None if asked.tests.is_empty() => vec![TestId(self.project_folder()?.as_str().into())],
            None => self.selection(&asked.tests)?.targets.iter().map(named).collect(),
        };
        let Fixing { side, accepts_new_behavior, accepts_plausible, handover, .. } = *asked;
        let is_from_log = asked.log.is_some();
        let goal = FixGoal { tests, is_from_log, side, accepts_new_behavior, accepts_plausible, handover };
        fix::fix(&ports, goal, &self.fix_request(author.as_ref(), is_dry_run))
    }

    pub fn doctor(&self) -> Result<Diagnosis, Error> {
        doctor::diagnose(&self.python_ports(None), &self.selection(&[])?)
    }

    /// The settings file, or else the prompt templates.
    pub fn init(&self, wants_prompts: bool, is_dry_run: bool) -> Result<Delivery, Error> {
        let Guidance { built_in_templates, templates: folder, .. } = crate::author::guidance(&self.settings);
        let files = match wants_prompts {
            true => built_in_templates.iter().map(|(name, text)| (folder.child(name), *text)).collect(),
            false => vec![(self.project_folder()?.child(settings::FILE_NAME), settings::TEMPLATE)],
        };
        init::init(Applier::new(&self.ports(None)), &files, is_dry_run)
    }

    pub fn sessions(&self) -> Result<Vec<Session>, Error> {
        history::sessions(Applier::new(&self.ports(None)))
    }

    pub fn session(&self, id: Option<SessionId>) -> Result<Session, Error> {
        history::session(Applier::new(&self.ports(None)), id)
    }

    pub fn undo(&self, id: Option<SessionId>, is_dry_run: bool) -> Result<Undone, Error> {
        let _turn = self.take_turn(is_dry_run)?;
        let session = history::to_undo(Applier::new(&self.ports(None)), id)?;
        match session.feature.is_some() && history::has_written(&session) {
            true => self.undo_feature(&session, is_dry_run).map(Undone::Feature),
            false => history::undo(Applier::new(&self.ports(None)), session, is_dry_run).map(Undone::Patch),
        }
    }

    pub fn resume(&self, id: Option<SessionId>, is_dry_run: bool) -> Result<Resumed, Error> {
        let _turn = self.take_turn(is_dry_run)?;
        let session = history::open_session(Applier::new(&self.ports(None)), id)?;
        if session.feature.is_some() {
            return Ok(Resumed::Feature(session));
        }
        if session.state == SessionState::Pending {
            return history::resume(Applier::new(&self.ports(None)), session, is_dry_run).map(Resumed::Pending);
        }
        let author = self.author()?;
        let request = self.fix_request(author.as_ref(), is_dry_run);
        fix::resume(&self.python_ports(author.as_ref()), session, &request).map(Resumed::Unfinished)
    }

    fn fix_request(&self, author: Option<&Configured>, is_dry_run: bool) -> fix::FixRequest {
        let (guidance, budget) = (self.guidance(), self.budget(DEFAULT_BUDGET * 3, author));
        let is_full_suite = self.settings.full_suite == Some(true);
        fix::FixRequest { guidance, budget, jobs: self.jobs(), is_full_suite, is_dry_run }
    }

    pub(crate) fn budget(&self, usual: Duration, author: Option<&Configured>) -> Duration {
        self.settings.budget.map_or(usual * author.map_or(1, |_| SLOWER_WITH_AN_AUTHOR), |budget| budget.0)
    }

    pub fn map(&self) -> Result<testcraft_map::model::ProjectMap, Error> {
        testcraft_application::map::map(&self.ports(None))
    }

    pub(crate) fn jobs(&self) -> usize {
        self.settings.jobs.map_or_else(parallel::cores, NonZeroUsize::get)
    }

    fn plan_in(&self, file: &Path) -> Result<TestPlan, Error> {
        TestPlan::read(&self.text_of(file, LARGEST_PLAN)?).map_err(|error| bad_file(file, error))
    }

    fn coverage_in(&self, file: &Path) -> Result<BTreeMap<RepoPath, FileCoverage>, Error> {
        let files = self.ports(None).workspace.files()?;
        let (matched, unmatched) = testcraft_coverage::from_users_report(&self.text_of(file, LARGEST_REPORT)?, &files)
            .map_err(|error| bad_file(file, error))?;
        if let Some(first) = unmatched.first() {
            let (file, count) = (file.display(), unmatched.len());
            tracing::warn!("{file}: no file here matches {count} of its files, such as {first}");
        }
        Ok(matched)
    }

    /// A file that the user names, which need not be in the project; `-` is the standard input.
    pub(crate) fn text_of(&self, file: &Path, limit: u64) -> Result<String, Error> {
        if file == Path::new("-") && !self.host.lends_stdin() {
            return Err(bad_file(file, "the standard input is not free here; name a file"));
        }
        let path = if file == Path::new("-") { PathBuf::from("/dev/stdin") } else { self.start.join(file) };
        if path.metadata().map_err(|_| bad_file(file, "it does not exist"))?.len() > limit {
            return Err(too_large(file, limit));
        }
        let text = std::fs::File::open(path).and_then(|opened| std::io::read_to_string(opened.take(limit + 1)));
        let text = text.map_err(|error| bad_file(file, error))?;
        if text.len() as u64 > limit {
            return Err(too_large(file, limit));
        }
        Ok(without_bom(&text).to_owned())
    }

    pub(crate) fn selection(&self, arguments: &[String]) -> Result<Selection, Error> {
        self.selection_from(&self.start, arguments)
    }

    fn selection_from(&self, folder: &Path, arguments: &[String]) -> Result<Selection, Error> {
        let target = |argument: &str| {
            let (path, symbol) =
                argument.split_once("::").map_or((argument, None), |(path, symbol)| (path, Some(symbol.to_owned())));
            Ok(Target { path: self.repo_path(&folder.join(path), path)?, symbol })
        };
        let (named, imports) =
            (arguments.iter().map(String::as_str).chain(arguments.is_empty().then_some(".")), &self.settings.imports);
        Ok(Selection {
            targets: named.map(target).collect::<Result<_, Error>>()?,
            exclude: [self.settings.exclude.clone().unwrap_or_default(), self.repository.submodules()].concat(),
            tests_dir: self.settings.tests_dir.clone(),
            imports: ImportPolicy {
                target_first: imports.target_first == Some(true),
                allows_src_prefix: imports.forbid_src_prefix == Some(false),
            },
            is_full_suite: self.settings.full_suite == Some(true),
        })
    }

    pub(crate) fn project_folder(&self) -> Result<RepoPath, Error> {
        self.repo_path(&self.location.project, ".")
    }

    pub(crate) fn repo_path(&self, path: &Path, as_written: &str) -> Result<RepoPath, Error> {
        let real = path.canonicalize().map_err(|_| Error::NoSuchPath(as_written.to_owned()))?;
        let inside = real.strip_prefix(self.root()).ok().and_then(|inside| RepoPath::new(inside.to_str()?).ok());
        inside.ok_or_else(|| Error::OutsideProject(as_written.to_owned()))
    }
}

pub(crate) fn bad_file(file: &Path, reason: impl ToString) -> Error {
    Error::BadFile { path: file.display().to_string(), reason: reason.to_string() }
}

pub(crate) fn too_large(file: &Path, limit: u64) -> Error {
    bad_file(file, format!("it is larger than the limit of {} MB", limit >> 20))
}
