//! What `--json` prints. Every field is spelled out here, since scripts rely on these names.

mod feature;
mod gaps;
mod map;
mod qa;
mod shard;

use std::time::Duration;

use serde_json::{Value, json};
use testcraft_application::Session;
use testcraft_application::verify::TestFinding;
use testcraft_domain::{
    Assistance, AttemptOutcome, ChangedResult, Confinement, Contribution, Delivery, Environment, FileCoverage,
    FixAttempt, FixSession, Module, ModuleError, ModuleOutcome, ModuleReport, NewValue, Patch, Place, Ratio, Rejection,
    RepoPath, Report, Round, SessionId, Suspicion, TestError, UnmetNeed, Unreached, Untested,
};
use testcraft_git::unified_diff;
use testcraft_python::doctor::Diagnosis;
use testcraft_python::fix::Fixed;
use testcraft_python::manual_fix::ReproducedBugs;

pub use self::feature::{applied, checked, state_of};
pub use self::gaps::{gaps, stryker};
pub use self::map::Document as MapDocument;
pub use self::qa::{Document as QaDocument, log_name};
pub use self::shard::shard_result;
pub(crate) use self::shard::{is_shard_result, read_shard_result};
use crate::flows::Undone;
use crate::status::Status;

pub const VERSION: u32 = 1;

pub fn failure(message: &str, hint: Option<String>, status: Status) -> Value {
    json!({ "version": VERSION, "status": status as u8, "error": { "message": message, "hint": hint } })
}

pub fn report(command: &str, report: &Report, status: Status) -> Value {
    let project =
        |(folder, python): &(RepoPath, _)| json!({ "folder": folder.to_string(), "python": environment(python) });
    json!({
        "version": VERSION,
        "command": command,
        "status": status as u8,
        "standing": report.standing.to_string(),
        "seconds": seconds(report.elapsed),
        "projects": report.environments.iter().map(project).collect::<Value>(),
        "sandbox": sandbox(report.confinement),
        "already_failing": report.already_failing,
        "unmet_needs": report.unmet_needs.iter().map(unmet_need).collect::<Value>(),
        "modules": report.modules.iter().map(module_report).collect::<Value>(),
        "assistance": report.assistance.as_ref().map(assistance),
        "changes": delivery(&report.delivery),
    })
}

fn unmet_need(UnmetNeed { cause, is_left_out }: &UnmetNeed) -> Value {
    let fields = json!({ "reason": cause.what, "allow": cause.allow, "left_out": is_left_out });
    cause.place.iter().fold(fields, |fields, place| at(place, fields))
}

pub fn verified(tests: &[TestFinding], status: Status) -> Value {
    let test = |test: &TestFinding| {
        let reasons: Value = test.rejections.iter().map(ToString::to_string).collect();
        json!({
            "id": test.id,
            "accepted": test.rejections.is_empty(),
            "verdict": test.finding.to_string().replace(' ', "_"),
            "reasons": reasons,
            "superseded_by": test.superseded_by,
        })
    };
    json!({ "version": VERSION, "command": "verify", "status": status as u8, "tests": tests.iter().map(test).collect::<Value>() })
}

pub fn shown(shown: &ReproducedBugs, status: Status) -> Value {
    let bugs = shown.bugs.iter().map(|(file, note)| {
        json!({
            "test_file": file,
            "title": note.title,
            "summary": note.summary,
            "steps": note.steps,
            "expected": note.expected,
            "actual": note.actual,
            "suspected_cause": note.suspected_cause,
            "related": note.related,
            "risk": note.risk,
            "fix_sketch": note.fix_sketch,
        })
    });
    json!({
        "version": VERSION,
        "command": "manual-fix",
        "status": status as u8,
        "standing": "reproduces",
        "bugs": bugs.collect::<Value>(),
        "assistance": shown.assistance.as_ref().map(assistance),
        "changes": delivery(&shown.delivery),
    })
}

pub fn fixed(fixed: &Fixed, status: Status) -> Value {
    let patch = fixed.fix.patch();
    json!({
        "version": VERSION,
        "command": "fix",
        "status": status as u8,
        "seconds": seconds(fixed.elapsed),
        "sandbox": sandbox(fixed.confinement),
        "session": fixed.session.map(|(id, state)| json!({ "id": id, "state": state.to_string() })),
        "written": fixed.written.map(|(id, _)| json!({ "id": id, "files": fixed.parts().0.patch().paths() })),
        "passing": fixed.passing,
        "fix": fix(&fixed.fix),
        "files": patch.paths(),
        "diff": unified_diff(&patch),
        "notes": fixed.notes,
        "assistance": fixed.assistance.as_ref().map(assistance),
    })
}

fn fix(fix: &FixSession) -> Value {
    let errors = fix.errors.iter().map(|TestError { id, phase, details }| {
        json!({ "id": id, "phase": phase, "type": details.name, "message": details.message, "trace": details.trace })
    });
    let unfixed = fix.unfixed.iter().map(|left| {
        let suspects: Value = left.suspects.iter().map(|place| at(place, json!({}))).collect();
        json!({ "kind": left.kind, "tests": left.tests, "reason": left.reason, "hint": left.hint, "suspects": suspects })
    });
    json!({
        "errors": errors.collect::<Value>(),
        "attempts": fix.attempts.iter().map(attempt).collect::<Value>(),
        "unfixed": unfixed.collect::<Value>(),
        "branch": fix.branch,
    })
}

fn attempt(attempt: &FixAttempt) -> Value {
    let (outcome, gained, reason) = match &attempt.outcome {
        AttemptOutcome::Accepted { gained } => ("accepted", *gained, None),
        AttemptOutcome::Held => ("held", 0, None),
        AttemptOutcome::Refused(reason) => ("refused", 0, Some(reason)),
        AttemptOutcome::Failed(reason) => ("failed", 0, Some(reason)),
    };
    let new_value = |value: &NewValue| at(&value.place, json!({ "old": value.old, "new": value.new }));
    let changed_result =
        |ChangedResult { input, before, after }: &_| json!({ "input": input, "before": before, "after": after });
    json!({
        "cause": attempt.cause,
        "proposer": attempt.proposer,
        "temperature": attempt.temperature,
        "kind": attempt.changes.kind,
        "plausible": attempt.changes.is_only_plausible(),
        "explanation": attempt.changes.explanation,
        "caveats": attempt.changes.caveats,
        "diff": unified_diff(&attempt.changes.patch),
        "new_values": attempt.new_values.iter().map(new_value).collect::<Value>(),
        "untested": attempt.untested.iter().map(|place| at(place, json!({}))).collect::<Value>(),
        "changed_results": attempt.changed_results.iter().map(changed_result).collect::<Value>(),
        "outcome": outcome,
        "gained": gained,
        "reason": reason,
    })
}

pub fn init(changes: &Delivery) -> Value {
    json!({ "version": VERSION, "command": "init", "changes": delivery(changes) })
}

pub fn sessions(sessions: &[Session]) -> Value {
    json!({ "version": VERSION, "command": "sessions", "sessions": sessions.iter().map(session).collect::<Value>() })
}

pub fn session_change(command: &str, changed: &Session, is_dry_run: bool) -> Value {
    json!({ "version": VERSION, "command": command, "dry_run": is_dry_run, "session": session(changed), "diff": unified_diff(&changed.patch), "fix": changed.fix.as_ref().map(fix), "feature": changed.feature.as_deref().map(feature::progress) })
}

pub fn undone(undone: &Undone, is_dry_run: bool, status: Status) -> Value {
    let (Undone::Patch(session) | Undone::Feature(session)) = undone;
    let mut document = session_change("undo", session, is_dry_run);
    document["status"] = (status as u8).into();
    document
}

pub fn created(session: &Session) -> String {
    humantime::format_rfc3339_seconds(session.created).to_string()
}

pub fn diagnosis(diagnosis: &Diagnosis) -> Value {
    let projects = diagnosis.projects.iter().map(|project| {
        json!({
            "folder": project.folder.to_string(),
            "python": environment(&project.environment),
            "modules": project.modules.iter().map(module).collect::<Value>(),
            "tests_dir": project.test_folder.to_string(),
            "test_command": project.environment.command.as_ref().map_or("pytest".into(), ToString::to_string),
            "bootstrap": project.bootstrap,
            "passing": project.passing,
            "already_failing": project.failing,
            "problem": project.error.as_ref().map(problem),
        })
    });
    let refused =
        diagnosis.refused.iter().map(|(module, error)| json!({ "path": module.path, "problem": problem(error) }));
    json!({
        "version": VERSION,
        "command": "doctor",
        "projects": projects.collect::<Value>(),
        "refused": refused.collect::<Value>(),
        "sandbox": sandbox(diagnosis.confinement),
    })
}

fn module(module: &Module) -> Value {
    json!({ "path": module.path, "import": module.import, "root": module.root.to_string() })
}

fn module_report(report: &ModuleReport) -> Value {
    let (outcome, written, reason) = match &report.outcome {
        ModuleOutcome::Written(written) => ("written", Some(written), None),
        ModuleOutcome::NothingToAdd(reason) => ("nothing_to_add", None, Some(reason.to_string())),
        ModuleOutcome::Failed(_) => ("failed", None, None),
    };
    let findings = &report.findings;
    let suspicion =
        |found: &Suspicion| at(&found.place, json!({ "reproduction": found.reproduction, "symptom": found.symptom }));
    let unreached = |gap: &Unreached| at(&gap.place, json!({ "reason": gap.reason, "allow": gap.allow }));
    let untested =
        |gap: &Untested| at(&gap.place, json!({ "function": gap.function, "reason": gap.reason, "allow": gap.allow }));
    let rejection = |Rejection { test, gate, reason }: &Rejection| json!({ "id": test, "gate": gate.to_string().replace(' ', "_"), "reason": reason });
    json!({
        "path": report.module.path,
        "import": report.module.import,
        "outcome": outcome,
        "reason": reason,
        "problem": report.error().map(problem),
        "test_file": written.map(|written| &written.file),
        "tests": written.map_or(0, |written| written.tests),
        "skeleton": report.skeleton.as_ref().map(|skeleton| json!({ "file": skeleton.file, "tests": skeleton.tests })),
        "before": report.before.as_ref().map(coverage),
        "after": report.after.as_ref().or(report.before.as_ref()).map(coverage),
        "faults": report.mutants.map(|mutants| json!({ "caught": mutants.covered, "total": mutants.total })),
        "executions": findings.executions,
        "suspected_bugs": findings.suspicions.iter().map(suspicion).collect::<Value>(),
        "not_reached": findings.unreached.iter().map(unreached).collect::<Value>(),
        "untested": findings.untested.iter().map(untested).collect::<Value>(),
        "rejected": report.rejections.iter().map(rejection).collect::<Value>(),
        "asked": report.contribution.as_ref().map(contribution),
    })
}

fn assistance(assistance: &Assistance) -> Value {
    json!({
        "author": assistance.author,
        "requests": assistance.requests,
        "input_tokens": assistance.usage.input_tokens,
        "output_tokens": assistance.usage.output_tokens,
        "problem": assistance.error.as_ref().map(|error| json!({ "message": error.to_string(), "hint": error.hint() })),
    })
}

fn contribution(contribution: &Contribution) -> Value {
    let round =
        |round: &Round| json!({ "proposed": round.proposed, "accepted": round.accepted, "percent": round.percent });
    let bug =
        |(title, session, patch): &(_, _, Patch)| json!({ "title": title, "session": session, "files": patch.paths() });
    json!({
        "rounds": contribution.rounds.iter().map(round).collect::<Value>(),
        "ending": contribution.ending,
        "pending_plan": contribution.pending_plan,
        "ignored": contribution.ignored,
        "pending_bugs": contribution.held_bugs.iter().map(bug).collect::<Value>(),
    })
}

fn coverage(coverage: &FileCoverage) -> Value {
    let ratio = |ratio: Ratio| json!({ "covered": ratio.covered, "total": ratio.total });
    json!({ "lines": ratio(coverage.lines()), "branches": ratio(coverage.branches()) })
}

fn delivery(delivery: &Delivery) -> Value {
    let recorded = |(id, patch): &(SessionId, Patch)| json!({ "session": id, "files": patch.paths() });
    json!({
        "applied": delivery.applied.as_ref().map(recorded),
        "pending": delivery.pending.as_ref().map(recorded),
        "dry_run": delivery.previewed.as_ref().map(|patch| json!({ "files": patch.paths(), "diff": unified_diff(patch) })),
    })
}

fn session(session: &Session) -> Value {
    json!({
        "id": session.id,
        "created": created(session),
        "command": session.command,
        "state": session.state.to_string(),
        "standing": session.standing.to_string(),
        "files": session.patch.paths(),
    })
}

fn environment(environment: &Environment) -> Value {
    let (major, minor) = environment.version;
    json!({ "executable": environment.executable.to_string_lossy(), "version": format!("{major}.{minor}"), "borrowed": environment.borrowed })
}

fn sandbox(confinement: Confinement) -> Value {
    json!({ "writes": confinement.writes, "network": confinement.network, "sockets": confinement.sockets, "watching": confinement.watching })
}

fn problem(error: &ModuleError) -> Value {
    json!({ "message": error.to_string(), "hint": error.hint() })
}

/// Adds the place to an object.
fn at(place: &Place, mut object: Value) -> Value {
    (object["path"], object["line"]) = (json!(place.path), json!(place.line));
    object
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}
