//! Collects the tasks, and then gives their files imports and their edits anchors.

use std::collections::BTreeSet;

use testcraft_domain::RepoPath;
use testcraft_feature::{Category, Check, Dependency, Estimate, ExportCheck, NewFile, Plan, Probe, Task, WorkLeft};

use super::Refusal;
use super::client::Client;
use super::editor::{Change, Editor};
use super::imports::{Form, Symbol, statements};
use super::project::Project;
use super::render::Rendered;
use super::server::Server;
use super::side::Side;
use super::syntax::Syntax;
use super::words::kebab;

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

    /// The task for one part of the specification, with an id such as `service-mail`.
    pub(super) fn of_part(kind: &str, name: &str, title: String, category: Category) -> Self {
        Self::new(format!("{kind}-{}", kebab(name)), title, category)
    }

    pub(super) fn add(&mut self, tier: Tier, path: &RepoPath, rendered: Rendered, visibility: Visibility) {
        self.sources.push(Source { tier, path: path.clone(), rendered, visibility });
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

impl Source {
    fn shared_exports(&self) -> impl DoubleEndedIterator<Item = Symbol> {
        (self.visibility == Visibility::Shared).then(|| self.rendered.exports(&self.path)).into_iter().flatten()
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
        let is_earlier = |task: &&Task| task.category.is_some_and(|category| after.contains(&category));
        let earlier = || self.all.iter().map(|other| &other.task).filter(is_earlier);
        let awaited: BTreeSet<&str> =
            earlier().flat_map(|task| &task.dependencies).map(|dependency| dependency.task_id.as_str()).collect();
        for task in earlier().filter(|task| !awaited.contains(task.id.as_str())) {
            draft.wait_for(&task.id, String::new());
        }
        self.all.push(draft);
    }

    pub(super) fn sources(&self, tier: Tier) -> impl Iterator<Item = &Source> {
        self.all.iter().flat_map(|draft| &draft.sources).filter(move |source| source.tier == tier)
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
            for path in markers.filter(|path| packages.insert(path.clone())) {
                task.files.create.push(NewFile::new(path, ""));
            }
            let lines = task.files.contents().map(|text| text.lines().count()).sum::<usize>() as f64;
            let commands = task.commands.len() as f64;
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
        let mut all = std::mem::take(&mut self.all);
        let (mut exports, mut tasks_by_file) = (Vec::new(), Vec::new());
        for draft in &all {
            for source in &draft.sources {
                exports.extend(source.shared_exports().map(|symbol| (source.tier, symbol, draft.group.clone())));
                tasks_by_file.push((source.path.clone(), draft.task.id.clone()));
            }
        }
        for draft in &mut all {
            let mut awaited = Vec::new();
            for source in &draft.sources {
                let Source { tier, path, rendered, visibility } = source;
                let (side, dialect) = (self.side(*tier)?, &rendered.dialect);
                let (mut symbols, syntax) =
                    (rendered.imports.clone(), Syntax::parse(&rendered.text, dialect.is_python));
                let defined = syntax.definitions().into_iter().map(|definition| definition.name);
                let bound = defined.chain(rendered.imports.iter().map(|symbol| symbol.name.as_str())).collect();
                for name in syntax.used_names().difference(&bound) {
                    let new = exports.iter().filter(|(other, symbol, _)| other == tier && symbol.name == *name);
                    let new = new.min_by_key(|(.., group)| *group != draft.group).map(|(_, symbol, _)| symbol);
                    let mut known =
                        side.test_symbols.iter().filter(|_| *visibility == Visibility::Test).chain(&side.symbols);
                    symbols.extend(new.or_else(|| known.find(|symbol| symbol.name == *name)).cloned());
                }
                for (file, task) in &tasks_by_file {
                    let from = dialect.specifier(path, file);
                    let symbol = symbols.iter().find(|symbol| symbol.specifier(path, dialect) == from);
                    awaited.extend(symbol.map(|symbol| (task, format!("{} uses {}", path.name(), symbol.name))));
                }
                let header = statements(&symbols, path, dialect, &side.own_packages);
                draft.task.files.create.push(NewFile::new(path.clone(), rendered.with_imports(&header, path)));
                if let Some(Symbol { name, .. }) = source.shared_exports().rfind(|export| export.form == Form::Named) {
                    let check = Check::that(Probe::Export(ExportCheck { path: path.clone(), name }));
                    draft.task.validation.postconditions.push(check);
                }
            }
            awaited.into_iter().for_each(|(task, reason)| draft.wait_for(task, reason));
        }
        self.all = all;
        Ok(())
    }

    /// The `__init__.py` of each new folder above a Python file, if the folder that it goes into is a package.
    fn missing_packages(&self, file: &RepoPath) -> Vec<RepoPath> {
        let is_new = |folder: &RepoPath| !folder.is_root() && !self.project.has_files_in(folder);
        let (new, old): (Vec<_>, Vec<_>) = file.parent().ancestors().partition(is_new);
        let is_in_package = file.name().ends_with(".py")
            && file.parent().name() != "versions"
            && old.first().is_some_and(|folder| self.project.has(&folder.child("__init__.py")));
        new.iter().filter(|_| is_in_package).map(|folder| folder.child("__init__.py")).collect()
    }
}
