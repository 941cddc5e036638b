//! Finds the task that caused each problem, and decides its severity once the whole plan is known.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::RepoPath;
use testcraft_feature::{Finding, Severity, SimulatedTask};

use super::problem::{Key, Problem};
use super::{Texts, modules};
use crate::model::{ExistingProblem, Integration, ProjectMap, Weight};

/// The rules that must hold after every task. A task that breaks one has its dependencies wrong.
const NEEDED_AT_ONCE: [&str; 6] =
    ["missing_module", "missing_export", "missing_table", "missing_column", "missing_endpoint", "wrong_method"];
/// Commands that change a schema in ways that no file of the plan shows.
const SCHEMA_COMMANDS: [&str; 5] = ["autogenerate", "makemigrations", "db push", "migrate dev", "db migrate"];

/// Tracks when each problem appears and when it is fixed.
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
        Self { simulated, original, open: BTreeMap::new(), closed: Vec::new(), others: Vec::new(), inherited }
    }

    /// Records all the problems that exist after the task at this position.
    pub(super) fn enter(&mut self, position: usize, problems: Vec<Problem>, map: &ProjectMap, texts: &Texts) {
        let (mut new, mut inherited) = (BTreeMap::new(), BTreeMap::new());
        for (key, mut problems) in grouped(problems) {
            let earlier = self.original.get(&key).or_else(|| self.moved(&key)).map_or(&[][..], Vec::as_slice);
            let is_worse = problems.iter().map(|problem| problem.weight).min()
                < earlier.iter().map(|problem| problem.weight).min();
            let is_known_package =
                key.0 == "undeclared_package" && self.original.keys().any(|old| (old.0, &old.2) == (key.0, &key.2));
            problems.sort_by_key(|problem| problem.weight);
            let is_written = problems.first().is_some_and(|problem| texts.written.contains_key(&problem.at.file));
            if earlier.is_empty() && !is_known_package || is_worse && (key.0 == "import_cycle" || is_written) {
                new.extend(problems.into_iter().next().map(|problem| (key, problem)));
            } else {
                inherited.extend(problems.into_iter().next().map(|problem| (key, problem)));
            }
        }
        let fixed = self.open.extract_if(.., |key, _| !new.contains_key(key));
        self.closed.extend(fixed.map(|(_, entry)| Entry { fixed_by: Some(position), ..entry }));
        for (key, mut problem) in new {
            if self.open.get(&key).is_none_or(|entry| problem.weight < entry.problem.weight) {
                let is_described = problem.rule == "import_cycle" && self.writes(position, &problem);
                let cycle = if is_described { modules::describe_cycle(map, &mut problem) } else { BTreeSet::new() };
                let evidence = [&problem.at]
                    .into_iter()
                    .chain(&problem.related)
                    .filter_map(|at| Some(format!("{at}: {}", texts.line(at)?)))
                    .collect();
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
            problem.rule != "import_cycle" || (!cycle.is_empty() && cycles.insert((cycle, problem.weight)))
        });
        let mut findings: Vec<(usize, Finding)> =
            entries.into_iter().filter_map(|entry| Some((entry.position, self.finding(entry)?))).collect();
        findings.extend(self.others);
        findings.sort_by_key(|(position, finding)| (*position, finding.severity));
        let broken = self.inherited.into_values().filter(|problem| problem.weight == Weight::Blocker).map(|problem| {
            let message = if problem.message.is_empty() {
                format!("it is in a cycle of imports with {}", problem.subject)
            } else {
                problem.message
            };
            ExistingProblem { rule: problem.rule, at: problem.at, message }
        });
        let mut broken: Vec<ExistingProblem> = broken.collect();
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
        let (task, mut weight, mut hint) = (self.simulated[*position].task, problem.weight, problem.hint.clone());
        let is_provided_by = |command: &str| match problem.integration {
            Integration::Database => {
                let (command, name) =
                    (command.to_lowercase(), problem.subject.rsplit('.').next().unwrap_or_default().to_lowercase());
                let has = |words: &&str| command.contains(words);
                SCHEMA_COMMANDS.iter().any(has)
                    || (["create table", "alter table"].iter().any(has) && has_word(&command, &name))
            }
            _ if problem.rule == "undeclared_package" => command.contains(&problem.subject),
            _ => problem
                .wanted
                .iter()
                .filter_map(|path| path.rsplit('/').next())
                .any(|name| name.contains('.') && !name.starts_with("__") && has_word(command, name)),
        };
        let steps =
            self.simulated.iter().take(if problem.rule == "missing_module" { position + 1 } else { usize::MAX });
        let provider = steps.flat_map(|step| &step.task.commands).find(|command| is_provided_by(&command.command));
        match (fixed_by.map(|later| &self.simulated[later].task.id), provider) {
            (Some(_), _) if weight == Weight::Warning => return None,
            (_, Some(_)) if problem.rule == "undeclared_package" => return None,
            (_, Some(command)) => {
                (weight, hint) = (Weight::Warning, Some(format!("`{}` may see to it", command.command)))
            }
            (Some(later), _)
                if NEEDED_AT_ONCE.contains(&problem.rule)
                    && self.writes(*position, problem)
                    && !self.writes(fixed_by.unwrap_or_default(), problem) =>
            {
                hint = Some(format!("task {later} provides it only later: make {} depend on {later}", task.id));
            }
            (Some(later), _) => {
                (weight, hint) = (Weight::Warning, Some(format!("it stays so until task {later} mends it")))
            }
            (None, None) => {}
        }
        let severity = if weight == Weight::Blocker { Severity::Blocker } else { Severity::Warning };
        let finding = Finding::new(severity, &task.id, problem.rule, problem.message.clone());
        Some(Finding {
            path: Some(problem.at.file.clone()),
            line: Some(problem.at.line),
            evidence: evidence.clone(),
            hint,
            ..finding
        })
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
