//! Applies a plan to the map task by task, and blames each task for what is wrong after it and was not before.

mod blame;
mod contracts;
mod declared;
mod modules;
mod names;
mod problem;

use std::collections::BTreeMap;

use testcraft_domain::RepoPath;
use testcraft_domain::text::without_bom;
use testcraft_feature::SimulatedTask;

use self::blame::ProblemTracker;
use self::problem::Remedy;
pub(crate) use self::problem::{Problem, blocker_if};
use crate::codebase::{Codebase, File, Reader};
use crate::map_of;
use crate::model::{IntegrationReport, Location, ProjectMap};
use crate::program::Program;

/// The project's files before the plan.
pub trait Disk {
    /// Whether the path exists, even if git ignores it.
    fn exists(&self, path: &RepoPath) -> bool;
    fn text(&self, path: &RepoPath) -> Option<String>;
    /// Whether the user has cancelled the command.
    fn is_cancelled(&self) -> bool;
}

/// The files as some tasks leave them.
struct Texts<'a> {
    disk: &'a dyn Disk,
    written: BTreeMap<&'a RepoPath, Option<&'a str>>,
}

/// Checks what the simulated tasks would break. Returns `None` if it is cancelled.
pub fn check(
    mut codebase: Codebase,
    simulated: &[SimulatedTask],
    reader: &dyn Reader,
    disk: &dyn Disk,
) -> Option<IntegrationReport> {
    let mut texts = Texts { disk, written: BTreeMap::new() };
    let mut tracker = ProblemTracker::new(simulated, map_with_problems(&Program::new(&codebase), &texts).1);
    let mut checked = Vec::new();
    for (position, step) in simulated.iter().enumerate() {
        let mut is_changed = false;
        for change in &step.patch.changes {
            texts.written.insert(&change.path, change.after.as_deref());
            is_changed |= File::is_wanted(&change.path) || change.before.is_none() || change.after.is_none();
            match &change.after {
                Some(text) => codebase.put(File::read(change.path.clone(), text.as_bytes(), reader)),
                None => codebase.delete(&change.path),
            }
        }
        step.deleted_binaries.iter().for_each(|path| codebase.delete(path));
        // The command replaces a file that exists already, unless the plan itself writes that file.
        let promised = step.task.commands.iter().flat_map(|command| &command.expected_files);
        for path in promised.filter(|path| texts.written.get(path).is_none_or(Option::is_none)) {
            codebase.put(File::unreadable(path.clone(), "a command makes it".into()));
            is_changed = true;
        }
        let is_last = position + 1 == simulated.len();
        if disk.is_cancelled() {
            return None;
        } else if is_changed || is_last || !step.deleted_binaries.is_empty() || !step.task.integration_points.is_empty()
        {
            let program = Program::new(&codebase);
            let (map, problems) = map_with_problems(&program, &texts);
            tracker.enter(position, problems, &map, &texts);
            tracker.add(position, declared::unmet(&program, &map, step.task));
            for (position, step) in simulated.iter().enumerate().filter(|_| is_last) {
                tracker.add(position, declared::unmet_at_the_end(&program, &map, step.task));
            }
            checked.push((step.task.id.clone(), meeting_points(&map, &step.patch.paths())));
        } else {
            checked.push((step.task.id.clone(), 0));
        }
    }
    let (findings, already_broken) = tracker.close();
    Some(IntegrationReport { findings, checked, already_broken })
}

fn map_with_problems(program: &Program, texts: &Texts) -> (ProjectMap, Vec<Problem>) {
    let map = map_of(program);
    let mut problems = program.schema_problems.take();
    problems.extend(modules::problems(program, &map));
    problems.extend(contracts::problems(program, &map));
    // A file that git ignores is not in the map, but it is not missing.
    let is_ignored = |path: RepoPath| {
        !program.codebase.deleted.contains(&path)
            && !program.locator.paths.is_folder(path.as_str())
            && texts.disk.exists(&path)
    };
    let is_there = |name: &String| RepoPath::new(name).is_ok_and(is_ignored);
    problems.retain(|problem| !matches!(&problem.remedy, Remedy::MakeFile(paths) if paths.iter().any(is_there)));
    problems.sort_by(|a, b| (&a.at, a.rule, &a.subject).cmp(&(&b.at, b.rule, &b.subject)));
    problems.dedup_by(|a, b| (&a.at, a.rule, &a.subject) == (&b.at, b.rule, &b.subject));
    (map, problems)
}

fn meeting_points(map: &ProjectMap, paths: &[RepoPath]) -> usize {
    let imports: usize = paths.iter().filter_map(|path| map.files.get(path)).map(|file| file.imports.len()).sum();
    let event_sites = map.events.iter().flat_map(|channel| channel.emitters.iter().chain(&channel.listeners));
    let locations = (map.endpoints.iter().map(|endpoint| &endpoint.at))
        .chain(map.calls.iter().map(|call| &call.at))
        .chain(map.tables.iter().flat_map(|table| &table.migrations))
        .chain(map.queries.iter().map(|query| &query.at))
        .chain(event_sites.map(|site| &site.at))
        .chain(map.components.iter().flat_map(|component| &component.uses).map(|usage| &usage.at));
    imports + locations.filter(|at| paths.contains(&at.file)).count()
}

impl Texts<'_> {
    fn line(&self, at: &Location) -> Option<String> {
        let nth = |text: &str| {
            Some(without_bom(text).lines().nth((at.line as usize).checked_sub(1)?)?.trim().chars().take(200).collect())
        };
        match self.written.get(&at.file) {
            Some(text) => nth((*text)?),
            None => nth(&self.disk.text(&at.file)?),
        }
    }
}
