//! Collects the tasks, and then gives their files imports and their edits anchors.

use std::collections::BTreeSet;

use testcraft_domain::RepoPath;
use testcraft_feature::{Category, Check, Dependency, Estimate, ExportCheck, NewFile, Plan, Probe, Task, WorkLeft};

use super::Refusal;
use super::client::Client;
use super::dialect::Dialect;
use super::editor::{Change, Editor};
use super::imports::{Form, Symbol, statements};
use super::project::Project;
use super::render::Rendered;
use super::server::Server;
use super::side::Side;
use super::syntax::Syntax;

/// A rule of thumb for the estimates.
const LINES_A_MINUTE: f64 = 2.0;
const MINUTES_A_COMMAND: f64 = 0.25;

/// The tasks of a plan while it is being made.
pub(super) struct Drafts<'a> {
    pub(super) project: &'a Project<'a>,
    server: &'a Result<Server, Refusal>,
    client: &'a Result<Client, Refusal>,
    pub(super) all: Vec<Draft>,
    /// What the user should know of the plan.
    pub(super) notes: Vec<String>,
    /// The command that migrates a database.
    pub(super) migrate: Option<String>,
}

/// A task whose files lack their imports, and whose changes lack their anchors.
pub(super) struct Draft {
    pub(super) task: Task,
    pub(super) sources: Vec<Source>,
    changes: Vec<(Tier, RepoPath, Change)>,
    /// Where two exports have one name, a file imports the one from its own group.
    pub(super) group: String,
}

/// A new source file of a draft.
pub(super) struct Source {
    pub(super) tier: Tier,
    pub(super) path: RepoPath,
    pub(super) rendered: Rendered,
    visibility: Visibility,
    /// The file's style, if it differs from the style of its side.
    pub(super) dialect: Option<Dialect>,
}

/// The side of the project that a file belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Server,
    Client,
}

/// Who may import from a new file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visibility {
    /// Other files may use its exports by name.
    Shared,
    Private,
    Test,
}

impl Draft {
    pub(super) fn new(id: impl Into<String>, title: impl Into<String>, category: Category) -> Self {
        let task = Task::new(id, title, category);
        Self { task, sources: Vec::new(), changes: Vec::new(), group: String::new() }
    }

    pub(super) fn add(
        &mut self,
        tier: Tier,
        path: &RepoPath,
        rendered: Rendered,
        visibility: Visibility,
    ) -> &mut Source {
        self.sources.push_mut(Source { tier, path: path.clone(), rendered, visibility, dialect: None })
    }

    pub(super) fn change(&mut self, tier: Tier, path: &RepoPath, change: Change) {
        self.changes.push((tier, path.clone(), change));
    }

    /// Each name that the task makes an existing file import, with that file.
    pub(super) fn registrations(&self) -> impl Iterator<Item = (&RepoPath, &str)> {
        self.changes.iter().filter_map(|(_, path, change)| {
            if let Change::Import(symbol) = change { Some((path, symbol.name.as_str())) } else { None }
        })
    }

    pub(super) fn leave(&mut self, path: Option<&RepoPath>, description: String) {
        self.task.work_left.push(WorkLeft { path: path.cloned(), description });
    }

    pub(super) fn wait_for(&mut self, task: &str, reason: String) {
        if self.task.id != task && self.task.dependencies.iter().all(|dependency| dependency.task_id != task) {
            self.task.dependencies.push(Dependency { task_id: task.into(), reason });
        }
    }
}

impl<'a> Drafts<'a> {
    pub(super) fn new(
        project: &'a Project<'a>,
        server: &'a Result<Server, Refusal>,
        client: &'a Result<Client, Refusal>,
    ) -> Self {
        Self { project, server, client, all: Vec::new(), notes: Vec::new(), migrate: None }
    }

    pub(super) fn server(&self) -> Result<&'a Server, Refusal> {
        self.server.as_ref().map_err(Refusal::clone)
    }

    pub(super) fn client(&self) -> Result<&'a Client, Refusal> {
        self.client.as_ref().map_err(Refusal::clone)
    }

    pub(super) fn side(&self, tier: Tier) -> Result<&'a Side, Refusal> {
        Ok(if tier == Tier::Server { &self.server()?.side } else { &self.client()?.side })
    }

    /// Adds the task, which waits for the last tasks of the categories in `after`.
    pub(super) fn push(&mut self, mut draft: Draft, after: &[Category]) {
        let earlier = || {
            self.all
                .iter()
                .map(|earlier_draft| &earlier_draft.task)
                .filter(|task| task.category.is_some_and(|category| after.contains(&category)))
        };
        let awaited: BTreeSet<&str> =
            earlier().flat_map(|task| &task.dependencies).map(|dependency| dependency.task_id.as_str()).collect();
        earlier()
            .filter(|task| !awaited.contains(task.id.as_str()))
            .for_each(|task| draft.wait_for(&task.id, String::new()));
        self.all.push(draft);
    }

    pub(super) fn files(&self, tier: Tier) -> Vec<RepoPath> {
        self.all
            .iter()
            .flat_map(|draft| &draft.sources)
            .filter(|source| source.tier == tier)
            .map(|source| source.path.clone())
            .collect()
    }

    /// Finishes the tasks, and lists them in the order of running.
    pub(super) fn into_plan(mut self, title: &str) -> Result<Plan, Refusal> {
        self.link()?;
        let unordered = Plan::new(title, self.all.iter().map(|draft| draft.task.clone()).collect());
        let ordered =
            unordered.ordered().map_err(|problems| Refusal(format!("its parts cannot be put in order: {problems}")))?;
        let (mut editor, mut tasks, mut packages) = (Editor::new(self.project), Vec::new(), BTreeSet::new());
        for draft in ordered.iter().filter_map(|task| self.all.iter().find(|draft| draft.task.id == task.id)) {
            let mut task = draft.task.clone();
            let mut edits = Vec::new();
            for (tier, path, change) in &draft.changes {
                edits.extend(editor.edit(path, change, self.side(*tier)?.dialect()));
            }
            task.files.modify.splice(0..0, edits);
            let markers = draft.sources.iter().flat_map(|source| self.missing_packages(&source.path));
            task.files
                .create
                .extend(markers.filter(|path| packages.insert(path.clone())).map(|path| NewFile::new(path, "")));
            let texts = task
                .files
                .create
                .iter()
                .map(|file| &file.content)
                .chain(task.files.modify.iter().map(|edit| &edit.content));
            let (lines, commands) =
                (texts.map(|text| text.lines().count()).sum::<usize>() as f64, task.commands.len() as f64);
            task.estimate = Some(Estimate {
                human_minutes: (lines / LINES_A_MINUTE + commands).ceil(),
                automated_minutes: commands * MINUTES_A_COMMAND,
                confidence: None,
            });
            tasks.push(task);
        }
        Ok(Plan::new(title, tasks))
    }

    /// Gives each file its imports, and has its task wait for those that it imports from.
    fn link(&mut self) -> Result<(), Refusal> {
        let mut exports = Vec::new();
        for draft in &self.all {
            for source in draft.sources.iter().filter(|source| source.visibility == Visibility::Shared) {
                let symbols = source.rendered.exports(&source.path, self.side(source.tier)?.dialect().is_python);
                exports.extend(
                    symbols.into_iter().map(|symbol| (source.tier, symbol, draft.group.clone(), draft.task.id.clone())),
                );
            }
        }
        let tasks_by_file: Vec<(RepoPath, String)> = self
            .all
            .iter()
            .flat_map(|draft| draft.sources.iter().map(|source| (source.path.clone(), draft.task.id.clone())))
            .collect();
        let mut all = std::mem::take(&mut self.all);
        for draft in &mut all {
            let mut awaited = Vec::new();
            for source in &draft.sources {
                let side = self.side(source.tier)?;
                let (dialect, text) = (source.dialect.as_ref().unwrap_or(side.dialect()), &source.rendered.text);
                let (mut symbols, syntax) = (source.rendered.imports.clone(), Syntax::parse(text, dialect.is_python));
                let defined = syntax.definitions().iter().map(|definition| definition.name).collect();
                for name in syntax.used_names().difference(&defined) {
                    let new = exports.iter().filter(|(tier, symbol, ..)| *tier == source.tier && symbol.name == *name);
                    let new = new.min_by_key(|(_, _, group, _)| *group != draft.group).map(|(_, symbol, ..)| symbol);
                    let known =
                        side.test_symbols.iter().filter(|_| source.visibility == Visibility::Test).chain(&side.symbols);
                    let symbol = new.or_else(|| known.into_iter().find(|symbol| symbol.name == *name));
                    symbols.extend(
                        symbol
                            .filter(|_| source.rendered.imports.iter().all(|imported| imported.name != *name))
                            .cloned(),
                    );
                }
                let specifiers: Vec<String> =
                    symbols.iter().map(|symbol| symbol.specifier(&source.path, dialect)).collect();
                for (file, task) in &tasks_by_file {
                    let from = dialect.specifier(&source.path, file);
                    let symbol = specifiers.iter().position(|specifier| *specifier == from).map(|at| &symbols[at]);
                    awaited.extend(symbol.map(|symbol| (task, format!("{} uses {}", source.path.name(), symbol.name))));
                }
                let header = statements(&symbols, &source.path, dialect, &side.own_packages);
                draft.task.files.create.push(NewFile::new(
                    source.path.clone(),
                    source.rendered.with_imports(&header, &source.path, dialect),
                ));
                let last = source
                    .rendered
                    .exports(&source.path, dialect.is_python)
                    .into_iter()
                    .rfind(|export| export.form == Form::Named);
                let check = |symbol: Symbol| {
                    Check::that(Probe::Export(ExportCheck { path: source.path.clone(), name: symbol.name }))
                };
                draft
                    .task
                    .validation
                    .postconditions
                    .extend(last.filter(|_| source.visibility == Visibility::Shared).map(check));
            }
            awaited.into_iter().for_each(|(task, reason)| draft.wait_for(task, reason));
        }
        self.all = all;
        Ok(())
    }

    /// The `__init__.py` of each new folder above a Python file, if the folder that it goes into is a package.
    fn missing_packages(&self, file: &RepoPath) -> Vec<RepoPath> {
        let is_new =
            |folder: &RepoPath| !folder.is_root() && !self.project.files.iter().any(|path| path.is_within(folder));
        let (new, old): (Vec<_>, Vec<_>) = file.parent().ancestors().partition(is_new);
        let is_in_package = file.name().ends_with(".py")
            && file.parent().name() != "versions"
            && old.first().is_some_and(|folder| self.project.has(&folder.child("__init__.py")));
        new.iter().filter(|_| is_in_package).map(|folder| folder.child("__init__.py")).collect()
    }
}
