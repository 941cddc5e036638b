//! `feature check`: simulates a plan's edits in memory. Nothing is written and nothing is run.

use std::collections::BTreeSet;

use testcraft_domain::{FileChange, Patch, PatchRefusal, RepoPath, Secrets};
use testcraft_feature::{Finding, Plan, Severity, SimulatedTask, Task, simulate_plan};
use testcraft_map::model::IntegrationReport;

use crate::{Error, Ports};

/// A plan, what each task would do to the files, and what that would break.
#[derive(Debug)]
pub struct Checked<'a> {
    pub plan: &'a Plan,
    /// In the order of running.
    pub tasks: Vec<SimulatedTask<'a>>,
    pub report: IntegrationReport,
}

/// A plan whose edits cannot be made is an error. A plan whose parts do not fit together has findings.
pub fn check<'a>(ports: &Ports, plan: &'a Plan) -> Result<Checked<'a>, Error> {
    let simulated = simulate_plan(plan, &|path| read(ports, path))?;
    let mut report = crate::map::integrations(ports, &simulated)?;
    report.findings.extend(simulated.iter().filter_map(|simulated| one_way_migration(simulated.task)));
    report.findings.sort_by_key(|finding| simulated.iter().position(|simulated| simulated.task.id == finding.task));
    // Evidence quotes the project's own lines.
    let mut secrets = Secrets::default();
    for line in report.findings.iter_mut().flat_map(|finding| &mut finding.evidence) {
        secrets.learn(line);
        *line = secrets.redact(line);
    }
    Ok(Checked { plan, tasks: simulated, report })
}

impl Checked<'_> {
    pub fn is_blocked(&self) -> bool {
        self.report.findings.iter().any(|finding| finding.severity == Severity::Blocker)
    }

    /// All the edits as one patch that is safe to show and store: in a `.env` file, only the plan's lines are unmasked.
    pub fn patch(&self) -> Patch {
        let mut patch = self.tasks.iter().fold(Patch::default(), |all, simulated| all.then(&simulated.patch));
        let texts = self.plan.tasks.iter().flat_map(|task| task.files.contents());
        let planned_lines: BTreeSet<&str> = texts.flat_map(|text| text.lines()).collect();
        for change in patch.changes.iter_mut().filter(|change| holds_secrets(change.path.name())) {
            mask(change, &planned_lines);
        }
        patch
    }
}

/// Reads a file that a plan may write, or says why the plan may not.
pub(super) fn read(ports: &Ports, path: &RepoPath) -> Result<Option<Vec<u8>>, String> {
    match ports.workspace.check(&Patch { changes: vec![FileChange::create(path.clone(), String::new())] }) {
        Ok(()) => Ok(None),
        Err(Error::Refused(PatchRefusal::Symlink(link))) => Err(format!("{link} is a symbolic link")),
        Err(_) => ports.workspace.read(path).map_err(|error| match error {
            Error::Io(cause) => format!("{path} cannot be a file: {}", cause.kind()),
            other => other.to_string(),
        }),
    }
}

fn holds_secrets(name: &str) -> bool {
    let is_a_sample = [".example", ".sample", ".template"].iter().any(|ending| name.ends_with(ending));
    (name.starts_with(".env") || name.ends_with(".env")) && !is_a_sample
}

fn mask(change: &mut FileChange, planned_lines: &BTreeSet<&str>) {
    let before = change.before.clone().unwrap_or_default();
    for text in [&mut change.before, &mut change.after].into_iter().flatten() {
        let shown = |line: &str| {
            let mask = if before.lines().any(|old| old == line) { "[REDACTED]" } else { "[REDACTED, changed]" };
            match line.split_once('=') {
                _ if planned_lines.contains(line) || line.trim().is_empty() => format!("{line}\n"),
                Some((name, value)) if !name.contains(':') && !value.trim_matches('=').is_empty() => {
                    format!("{name}={mask}\n")
                }
                _ => format!("{mask}\n"),
            }
        };
        *text = text.lines().map(shown).collect();
    }
}

fn one_way_migration(task: &Task) -> Option<Finding> {
    let command =
        task.commands.iter().find(|command| command.migrates()).filter(|_| task.rollback.commands.is_empty())?;
    let message = format!("`{command}` looks like a migration, and the task has no rollback");
    let hint = Some("add rollback.commands, or a failure will leave the database changed".into());
    Some(Finding { hint, ..Finding::new(Severity::Warning, &task.id, "no_rollback", message) })
}
