//! Finds the task that caused each problem, and decides its severity once the whole plan is known.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::RepoPath;
use testcraft_feature::{Finding, Severity, SimulatedTask};

use super::problem::{Key, Problem, Remedy};
use super::{Texts, modules};
use crate::model::{ExistingProblem, Location, ProjectMap};

/// The rules that must hold after every task. A task that breaks one has its dependencies wrong.
const NEEDED_AT_ONCE: [&str; 6] =
    ["missing_module", "missing_export", "missing_table", "missing_column", "missing_endpoint", "wrong_method"];
/// Commands that change a schema in ways that no file of the plan shows.
const SCHEMA_COMMANDS: [&str; 5] = ["autogenerate", "makemigrations", "db push", "migrate dev", "db migrate"];

/// Tracks when each problem appears and when it is fixed.
#[derive(Default)]
pub(super) struct ProblemTracker<'a> {
    simulated: &'a [SimulatedTask<'a>],
    /// The problems that were there before the plan.
    original: BTreeMap<Key, Vec<Problem>>,
    /// The problems that the plan has caused and not yet fixed.
    open: BTreeMap<Key, Entry>,
    closed: Vec<Entry>,
    others: Vec<(usize, Finding)>,
    /// The original problems that are still there.
    inherited: BTreeMap<Key, Problem>,
}

struct Entry {
    position: usize,
    fixed_by: Option<usize>,
    problem: Problem,
    evidence: Vec<String>,
    /// The files of a cycle of imports that the task writes into.
    cycle: BTreeSet<RepoPath>,
}

impl<'a> ProblemTracker<'a> {
    pub(super) fn new(simulated: &'a [SimulatedTask<'a>], before: Vec<Problem>) -> Self {
        let original = grouped(before);
        let inherited =
            original.iter().filter_map(|(key, problems)| Some((key.clone(), problems.first()?.clone()))).collect();
        Self { simulated, original, inherited, ..Self::default() }
    }

    /// Records all the problems that exist after the task at this position.
    pub(super) fn enter(&mut self, position: usize, problems: Vec<Problem>, map: &ProjectMap, texts: &Texts) {
        let (mut new, mut inherited) = (BTreeMap::new(), BTreeMap::new());
        for (key, problems) in grouped(problems) {
            let Some(worst) = problems.into_iter().min_by_key(|problem| problem.severity) else { continue };
            let earlier = self.original.get(&key).or_else(|| self.moved(&key)).map_or(&[][..], Vec::as_slice);
            let is_worse = Some(worst.severity) < earlier.iter().map(|problem| problem.severity).min();
            let is_known_package =
                key.0 == "undeclared_package" && self.original.keys().any(|old| (old.0, &old.2) == (key.0, &key.2));
            let is_written = texts.written.contains_key(&worst.at.file);
            if earlier.is_empty() && !is_known_package || is_worse && (key.0 == "import_cycle" || is_written) {
                new.insert(key, worst);
            } else {
                inherited.insert(key, worst);
            }
        }
        let fixed = self.open.extract_if(.., |key, _| !new.contains_key(key));
        self.closed.extend(fixed.map(|(_, entry)| Entry { fixed_by: Some(position), ..entry }));
        for (key, mut problem) in new {
            if self.open.get(&key).is_none_or(|entry| problem.severity < entry.problem.severity) {
                let is_described = problem.rule == "import_cycle" && self.writes(position, &problem);
                let cycle = if is_described { modules::describe_cycle(map, &mut problem) } else { BTreeSet::new() };
                let quoted = |at: &Location| Some(format!("{at}: {}", texts.line(at)?));
                let evidence = [&problem.at].into_iter().chain(&problem.related).filter_map(quoted).collect();
                self.open.insert(key, Entry { position, fixed_by: None, problem, evidence, cycle });
            }
        }
        self.inherited = inherited;
    }

    pub(super) fn add(&mut self, position: usize, findings: Vec<Finding>) {
        self.others.extend(findings.into_iter().map(|finding| (position, finding)));
    }

    /// The findings in the order of the tasks, and what was certainly broken before the plan and still is.
    pub(super) fn close(self) -> (Vec<Finding>, Vec<ExistingProblem>) {
        let mut entries: Vec<&Entry> = self.open.values().chain(&self.closed).collect();
        entries.sort_by_key(|entry| (&entry.problem.at, entry.problem.rule));
        // Each import along one cycle would say the same.
        let mut cycles = BTreeSet::new();
        entries.retain(|Entry { problem, cycle, .. }| {
            problem.rule != "import_cycle" || (!cycle.is_empty() && cycles.insert((cycle, problem.severity)))
        });
        let mut findings: Vec<(usize, Finding)> =
            entries.into_iter().filter_map(|entry| Some((entry.position, self.finding(entry)?))).collect();
        findings.extend(self.others);
        findings.sort_by_key(|(position, finding)| (*position, finding.severity));
        let broken = self.inherited.into_values().filter(|problem| problem.severity == Severity::Blocker);
        let mut broken: Vec<ExistingProblem> = broken.map(existing).collect();
        broken.sort_by(|a, b| a.at.cmp(&b.at));
        (findings.into_iter().map(|(_, finding)| finding).collect(), broken)
    }

    /// The same problem in a file that the plan deletes, and writes again under another name.
    fn moved(&self, (rule, path, subject): &Key) -> Option<&Vec<Problem>> {
        let changes = || self.simulated.iter().flat_map(|step| &step.patch.changes);
        let text = changes().find(|change| change.path == *path && change.before.is_none())?.after.as_ref();
        let old = changes().find(|change| {
            change.after.is_none() && (change.before.as_ref() == text || change.path.name() == path.name())
        })?;
        self.original.get(&(*rule, old.path.clone(), subject.clone()))
    }

    fn writes(&self, position: usize, problem: &Problem) -> bool {
        self.simulated[position].patch.changes.iter().any(|change| change.path == problem.at.file)
    }

    fn finding(&self, Entry { position, fixed_by, problem, evidence, .. }: &Entry) -> Option<Finding> {
        let task = self.simulated[*position].task;
        let steps =
            self.simulated.iter().take(if problem.rule == "missing_module" { position + 1 } else { usize::MAX });
        let provider = steps.flat_map(|step| &step.task.commands).find(|command| may_fix(&command.command, problem));
        let (severity, hint) = match (fixed_by.map(|later| &self.simulated[later].task.id), provider) {
            (Some(_), _) if problem.severity == Severity::Warning => return None,
            (_, Some(_)) if problem.remedy == Remedy::InstallPackage => return None,
            (_, Some(command)) => (Severity::Warning, Some(format!("`{}` may see to it", command.command))),
            (Some(later), _)
                if NEEDED_AT_ONCE.contains(&problem.rule)
                    && self.writes(*position, problem)
                    && !self.writes(fixed_by.unwrap_or_default(), problem) =>
            {
                let hint = format!("task {later} provides it only later: make {} depend on {later}", task.id);
                (problem.severity, Some(hint))
            }
            (Some(later), _) => (Severity::Warning, Some(format!("it stays so until task {later} mends it"))),
            (None, None) => (problem.severity, problem.hint.clone()),
        };
        let finding = Finding::new(severity, &task.id, problem.rule, problem.message.clone());
        let Location { file, line } = problem.at.clone();
        Some(Finding { path: Some(file), line: Some(line), evidence: evidence.clone(), hint, ..finding })
    }
}

fn existing(Problem { rule, at, subject, message, .. }: Problem) -> ExistingProblem {
    let message = if message.is_empty() { format!("it is in a cycle of imports with {subject}") } else { message };
    ExistingProblem { rule, at, message }
}

/// Whether running the command may fix the problem.
fn may_fix(command: &str, problem: &Problem) -> bool {
    match &problem.remedy {
        Remedy::None => false,
        Remedy::MakeFile(paths) => {
            let mut names = paths.iter().filter_map(|path| path.rsplit('/').next());
            names.any(|name| name.contains('.') && !name.starts_with("__") && has_word(command, name))
        }
        Remedy::InstallPackage => command.contains(&problem.subject),
        Remedy::ChangeSchema => {
            let command = command.to_lowercase();
            let name = problem.subject.rsplit('.').next().unwrap_or_default().to_lowercase();
            let has = |words: &&str| command.contains(words);
            SCHEMA_COMMANDS.iter().any(has)
                || (["create table", "alter table"].iter().any(has) && has_word(&command, &name))
        }
    }
}

/// Whether the command has the word, alone or as the last part of a path.
fn has_word(command: &str, word: &str) -> bool {
    command
        .split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c))
        .any(|part| part == word || part.ends_with(&format!(".{word}")))
}

fn grouped(problems: Vec<Problem>) -> BTreeMap<Key, Vec<Problem>> {
    let mut groups: BTreeMap<Key, Vec<Problem>> = BTreeMap::new();
    problems.into_iter().for_each(|problem| groups.entry(problem.key()).or_default().push(problem));
    groups
}
