//! Which task brought each fault about, and how much that weighs once the whole plan is known.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Integration, Problem, ProjectMap, Weight};
use testcraft_domain::RepoPath;
use testcraft_feature::{Finding, Played, Severity};

use super::fault::{Fault, Key};
use super::{Texts, modules};

/// A task that uses one of these before it is there has its dependencies wrong.
const NEEDED_AT_ONCE: [&str; 6] =
    ["missing_module", "missing_export", "missing_table", "missing_column", "missing_endpoint", "wrong_method"];
/// Commands that change a schema in ways that no file of the plan shows.
const SCHEMA_COMMANDS: [&str; 5] = ["autogenerate", "makemigrations", "db push", "migrate dev", "db migrate"];

pub(super) struct Ledger<'a> {
    played: &'a [Played<'a>],
    /// Before the plan.
    original: BTreeMap<Key, Vec<Fault>>,
    /// Those that the plan is blamed for, and the same once they are mended.
    open: BTreeMap<Key, Entry>,
    closed: Vec<Entry>,
    others: Vec<(usize, Finding)>,
    /// The original ones that are still there.
    inherited: BTreeMap<Key, Fault>,
}

struct Entry {
    position: usize,
    mended_by: Option<usize>,
    fault: Fault,
    evidence: Vec<String>,
    /// The files of a cycle of imports that the task writes into.
    cycle: BTreeSet<RepoPath>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(played: &'a [Played<'a>], before: Vec<Fault>) -> Self {
        let original = grouped(before);
        let inherited =
            original.iter().filter_map(|(key, faults)| Some((key.clone(), faults.first()?.clone()))).collect();
        Self { played, original, open: BTreeMap::new(), closed: Vec::new(), others: Vec::new(), inherited }
    }

    /// All that is wrong after the task at this position.
    pub(super) fn enter(&mut self, position: usize, faults: Vec<Fault>, map: &ProjectMap, texts: &Texts) {
        let (mut new, mut inherited) = (BTreeMap::new(), BTreeMap::new());
        for (key, mut faults) in grouped(faults) {
            let earlier = self.original.get(&key).or_else(|| self.moved(&key)).map_or(&[][..], Vec::as_slice);
            let is_worse = faults.iter().map(|own| own.weight).min() < earlier.iter().map(|own| own.weight).min();
            let is_known_package =
                key.0 == "undeclared_package" && self.original.keys().any(|own| (own.0, &own.2) == (key.0, &key.2));
            faults.sort_by_key(|own| own.weight);
            let is_written = faults.first().is_some_and(|own| texts.written.contains_key(&own.at.file));
            if earlier.is_empty() && !is_known_package || is_worse && (key.0 == "import_cycle" || is_written) {
                new.extend(faults.into_iter().next().map(|fault| (key, fault)));
            } else {
                inherited.extend(faults.into_iter().next().map(|fault| (key, fault)));
            }
        }
        let mended = self.open.extract_if(.., |key, _| !new.contains_key(key));
        self.closed.extend(mended.map(|(_, entry)| Entry { mended_by: Some(position), ..entry }));
        for (key, mut fault) in new {
            if self.open.get(&key).is_none_or(|entry| fault.weight < entry.fault.weight) {
                let is_described = fault.rule == "import_cycle" && self.writes(position, &fault);
                let cycle = if is_described { modules::describe_cycle(map, &mut fault) } else { BTreeSet::new() };
                let evidence = [&fault.at]
                    .into_iter()
                    .chain(&fault.related)
                    .filter_map(|at| Some(format!("{at}: {}", texts.line(at)?)))
                    .collect();
                self.open.insert(key, Entry { position, mended_by: None, fault, evidence, cycle });
            }
        }
        self.inherited = inherited;
    }

    pub(super) fn add(&mut self, position: usize, findings: Vec<Finding>) {
        self.others.extend(findings.into_iter().map(|finding| (position, finding)));
    }

    /// The findings in the order of the tasks, and what was certainly broken before the plan and still is.
    pub(super) fn close(self) -> (Vec<Finding>, Vec<Problem>) {
        let mut entries: Vec<&Entry> = self.open.values().chain(&self.closed).collect();
        entries.sort_by_key(|entry| (&entry.fault.at, entry.fault.rule));
        // Each import along one cycle would say the same.
        let mut cycles = BTreeSet::new();
        entries.retain(|Entry { fault, cycle, .. }| {
            fault.rule != "import_cycle" || (!cycle.is_empty() && cycles.insert((cycle, fault.weight)))
        });
        let mut findings: Vec<(usize, Finding)> =
            entries.into_iter().filter_map(|entry| Some((entry.position, self.finding(entry)?))).collect();
        findings.extend(self.others);
        findings.sort_by_key(|(position, finding)| (*position, finding.severity));
        let broken = self.inherited.into_values().filter(|fault| fault.weight == Weight::Blocker).map(|fault| {
            let message = if fault.message.is_empty() {
                format!("it is in a cycle of imports with {}", fault.subject)
            } else {
                fault.message
            };
            Problem { rule: fault.rule, at: fault.at, message }
        });
        let mut broken: Vec<Problem> = broken.collect();
        broken.sort_by(|a, b| a.at.cmp(&b.at));
        (findings.into_iter().map(|(_, finding)| finding).collect(), broken)
    }

    /// The same fault in a file that the plan deletes, and writes again under another name.
    fn moved(&self, (rule, path, subject): &Key) -> Option<&Vec<Fault>> {
        let changes = || self.played.iter().flat_map(|step| &step.patch.changes);
        let text = changes().find(|own| own.path == *path && own.before.is_none())?.after.as_ref();
        let old = changes()
            .find(|own| own.after.is_none() && (own.before.as_ref() == text || own.path.name() == path.name()))?;
        self.original.get(&(*rule, old.path.clone(), subject.clone()))
    }

    fn writes(&self, position: usize, fault: &Fault) -> bool {
        self.played[position].patch.changes.iter().any(|change| change.path == fault.at.file)
    }

    fn finding(&self, Entry { position, mended_by, fault, evidence, .. }: &Entry) -> Option<Finding> {
        let (task, mut weight, mut hint) = (self.played[*position].task, fault.weight, fault.hint.clone());
        let is_provided_by = |command: &str| match fault.integration {
            Integration::Database => {
                let (command, name) =
                    (command.to_lowercase(), fault.subject.rsplit('.').next().unwrap_or_default().to_lowercase());
                let has = |words: &&str| command.contains(words);
                SCHEMA_COMMANDS.iter().any(has)
                    || (["create table", "alter table"].iter().any(has) && has_word(&command, &name))
            }
            _ if fault.rule == "undeclared_package" => command.contains(&fault.subject),
            _ => fault
                .wanted
                .iter()
                .filter_map(|path| path.rsplit('/').next())
                .any(|name| name.contains('.') && !name.starts_with("__") && has_word(command, name)),
        };
        let steps = self.played.iter().take(if fault.rule == "missing_module" { position + 1 } else { usize::MAX });
        let provider = steps.flat_map(|step| &step.task.commands).find(|own| is_provided_by(&own.command));
        match (mended_by.map(|later| &self.played[later].task.id), provider) {
            (Some(_), _) if weight == Weight::Warning => return None,
            (_, Some(_)) if fault.rule == "undeclared_package" => return None,
            (_, Some(command)) => {
                (weight, hint) = (Weight::Warning, Some(format!("`{}` may see to it", command.command)))
            }
            (Some(later), _)
                if NEEDED_AT_ONCE.contains(&fault.rule)
                    && self.writes(*position, fault)
                    && !self.writes(mended_by.unwrap_or_default(), fault) =>
            {
                hint = Some(format!("task {later} provides it only later: make {} depend on {later}", task.id));
            }
            (Some(later), _) => {
                (weight, hint) = (Weight::Warning, Some(format!("it stays so until task {later} mends it")))
            }
            (None, None) => {}
        }
        let severity = if weight == Weight::Blocker { Severity::Blocker } else { Severity::Warning };
        let finding = Finding::new(severity, &task.id, fault.rule, fault.message.clone());
        Some(Finding {
            path: Some(fault.at.file.clone()),
            line: Some(fault.at.line),
            evidence: evidence.clone(),
            hint,
            ..finding
        })
    }
}

/// Whole, or as the last part of a path.
fn has_word(command: &str, word: &str) -> bool {
    command
        .split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c))
        .any(|own| own == word || own.ends_with(&format!(".{word}")))
}

fn grouped(faults: Vec<Fault>) -> BTreeMap<Key, Vec<Fault>> {
    let mut groups: BTreeMap<Key, Vec<Fault>> = BTreeMap::new();
    faults.into_iter().for_each(|fault| groups.entry(fault.key()).or_default().push(fault));
    groups
}
