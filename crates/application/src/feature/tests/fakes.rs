//! A project, a shell, a database and an undo log in memory.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use testcraft_domain::{Cancel, Event, PatchRefusal, RepoPath, Secrets, SessionId};
use testcraft_feature::{Catalog, Check, Command, LiveTable, Plan, SimulatedTask, Task};

use crate::feature::ports::MockPlanExecutor;
use crate::feature::{Checked, CommandExit, CommandOutput, ExecutorError, PlanApprover, PlanPorts, UndoLog, UndoLogs};
use crate::pipeline::applier::Applier;
use crate::ports::{MockSessions, MockWorkspace};
use crate::tests::fakes::World;
use crate::{Error, Events, Ports, Session};

type Files = BTreeMap<RepoPath, String>;

/// Every fake port is a view of the same state.
#[derive(Clone, Default)]
pub(super) struct Fakes(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    pub(super) files: Files,
    /// The migrations that the database records, oldest first.
    pub(super) migrations: Vec<String>,
    pub(super) is_database_down: bool,
    pub(super) sessions: Vec<Session>,
    /// Every command that was started.
    pub(super) commands: Vec<String>,
    /// The user's answer to whether the plan may run.
    pub(super) answer: Option<bool>,
    pub(super) allows_data_loss: bool,
    /// The files that the undo log reports as edited by somebody else.
    pub(super) edited: Vec<String>,
    /// The position in `commands` of one that fails without any effect.
    pub(super) failing_command: Option<usize>,
    /// How many more chances to be killed the run survives.
    pub(super) kill_after: Option<usize>,
    pub(super) files_before_step: BTreeMap<usize, Files>,
}

impl Fakes {
    /// A project with one migration, whose user approves plans.
    pub(super) fn new() -> Self {
        let files = Files::from([(path("migrations/1"), String::new()), (path("routes.txt"), "home\n".into())]);
        let state = State { files, migrations: vec!["1".into()], answer: Some(true), ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// What a rollback must restore.
    pub(super) fn project(&self) -> (Files, Vec<String>) {
        let state = self.state();
        (state.files.clone(), state.migrations.clone())
    }

    /// Runs a flow, and returns `None` if it is killed.
    pub(super) fn run<T>(&self, flow: impl FnOnce(&Ports, PlanPorts) -> T) -> Option<T> {
        let (workspace, sessions, cancel) = (self.workspace(), self.sessions(), Cancel::default());
        let (executor, world) = (self.executor(&cancel), World::default());
        let ports =
            Ports { workspace: &workspace, sessions: &sessions, events: self, cancel: &cancel, ..world.ports() };
        let plan_ports = PlanPorts { executor: &executor, undo_logs: self, approver: self };
        match catch_unwind(AssertUnwindSafe(|| flow(&ports, plan_ports))) {
            Ok(result) => Some(result),
            Err(payload) if payload.is::<Killed>() => None,
            Err(payload) => resume_unwind(payload),
        }
    }

    fn may_be_killed(&self) {
        let chances = self.state().kill_after.take();
        match chances {
            Some(0) => resume_unwind(Box::new(Killed)),
            _ => self.state().kill_after = chances.map(|chances| chances - 1),
        }
    }

    fn workspace(&self) -> MockWorkspace {
        let (mut workspace, [a, b, c, d]) = (MockWorkspace::new(), self.copies());
        workspace.expect_files().returning(move || Ok(a.state().files.keys().cloned().collect()));
        workspace.expect_exists().returning(move |path| b.state().files.contains_key(path));
        workspace.expect_read().returning(move |path| Ok(c.state().files.get(path).cloned().map(String::into_bytes)));
        workspace.expect_check().returning(move |patch| {
            let stale = patch.changes.iter().find(|change| d.state().files.get(&change.path) != change.before.as_ref());
            stale.map_or(Ok(()), |change| Err(PatchRefusal::Stale(change.path.clone()).into()))
        });
        workspace
    }

    fn sessions(&self) -> MockSessions {
        let (mut sessions, [a, b, c]) = (MockSessions::new(), self.copies());
        sessions.expect_all().returning(move || Ok(a.state().sessions.iter().rev().cloned().collect()));
        sessions.expect_add().returning(move |session| {
            let id = b.state().sessions.len() as SessionId + 1;
            b.state().sessions.push(Session { id, ..session.clone() });
            Ok(id)
        });
        sessions.expect_replace().returning(move |session| {
            c.state().sessions[session.id as usize - 1] = session.clone();
            c.may_be_killed();
            Ok(())
        });
        sessions
    }

    fn executor(&self, cancel: &Cancel) -> MockPlanExecutor {
        let (mut executor, [a, b], cancel) = (MockPlanExecutor::new(), self.copies(), cancel.clone());
        executor.expect_run().returning(move |command, _| {
            let result = a.state().run(command, &cancel);
            a.may_be_killed();
            result
        });
        executor.expect_catalog().returning(move |_| {
            let state = b.state();
            let names = state.migrations.iter().map(|name| format!("table_{name}")).chain(["schema_migrations".into()]);
            let tables = names.map(|name| LiveTable { name, is_visible: true, ..LiveTable::default() }).collect();
            let catalog = Catalog { tables, migrations: state.migrations.clone(), ..Catalog::default() };
            if state.is_database_down { Err(ExecutorError::Unavailable("it is down".into())) } else { Ok(catalog) }
        });
        executor.expect_address_problem().return_const(None);
        executor.expect_secrets().returning(Secrets::default);
        executor
    }

    fn copies<const N: usize>(&self) -> [Self; N] {
        std::array::from_fn(|_| self.clone())
    }
}

/// Unwinds a flow, which then stores nothing more, as after SIGKILL.
struct Killed;

impl State {
    /// The shell. A command that it does not know succeeds. Each prints its own text.
    fn run(&mut self, command: &Command, cancel: &Cancel) -> Result<CommandOutput, ExecutorError> {
        let (text, mut exit) = (command.command.as_str(), CommandExit::Status(0));
        let earlier_runs = self.commands.iter().filter(|earlier| *earlier == text).count();
        match text {
            _ if self.failing_command == Some(self.commands.len()) => exit = CommandExit::Status(1),
            "false" => exit = CommandExit::Status(1),
            "fail twice" if earlier_runs < 2 => exit = CommandExit::Status(1),
            "hang" => exit = CommandExit::TimedOut,
            "ctrl-c" => cancel.request(),
            "rm routes.txt" => _ = self.files.remove(&path("routes.txt")),
            "migrate rollback" => _ = self.migrations.pop(),
            "migrate latest" => {
                let files = self.files.keys().filter(|file| file.parent().name() == "migrations");
                self.migrations = files.map(|file| file.name().to_owned()).collect();
            }
            _ => {}
        }
        self.commands.push(text.into());
        let output = CommandOutput { exit, output: text.into(), elapsed: Duration::from_millis(5) };
        if cancel.is_requested() { Err(ExecutorError::Interrupted) } else { Ok(output) }
    }
}

impl UndoLogs for Fakes {
    fn lock(&self) -> Result<Box<dyn Send>, Error> {
        Ok(Box::new(()))
    }

    fn open(&self, _: SessionId, _: &Plan, _: bool) -> Result<Box<dyn UndoLog>, Error> {
        Ok(Box::new(self.clone()))
    }
}

impl UndoLog for Fakes {
    fn watch(&mut self, step: usize, _: bool) -> Result<(), Error> {
        let state = &mut *self.state();
        state.files_before_step.entry(step).or_insert_with(|| state.files.clone());
        Ok(())
    }

    fn write(&mut self, edits: &SimulatedTask, _: Applier) -> Result<(), Error> {
        for change in &edits.patch.changes {
            match &change.after {
                Some(text) => self.state().files.insert(change.path.clone(), text.clone()),
                None => self.state().files.remove(&change.path),
            };
        }
        self.may_be_killed();
        Ok(())
    }

    fn heartbeat(&self) -> PathBuf {
        PathBuf::new()
    }

    fn stop_watching(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn changed(&self) -> Vec<String> {
        Vec::new()
    }

    fn edited_since(&mut self, _: usize) -> Result<Vec<String>, Error> {
        Ok(self.state().edited.clone())
    }

    fn restore(&mut self, step: usize, _: &[String]) -> Result<Vec<String>, Error> {
        let before = self.state().files_before_step.remove(&step);
        before.into_iter().for_each(|files| self.state().files = files);
        self.may_be_killed();
        Ok(Vec::new())
    }

    fn close(&mut self) -> Result<Option<String>, Error> {
        Ok(None)
    }
}

impl PlanApprover for Fakes {
    fn approves_feature(&self, _: &Checked) -> Option<bool> {
        self.state().answer
    }

    fn allows_data_loss(&self, _: &Task, _: &Check) -> bool {
        self.state().allows_data_loss
    }
}

impl Events for Fakes {
    fn emit(&self, _: Event) {}
}

pub(super) fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}
