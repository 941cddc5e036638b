//! The decisions of `feature apply`, `resume` and `undo`, on fake ports.

mod fakes;

use serde_json::{Value, json};
use testcraft_domain::PatchRefusal;
use testcraft_feature::{Finding, Plan, Progress, RollbackReason};

use self::fakes::{Fakes, path};
use super::{ApplyRequest, Outcome};
use crate::{Error, Session, SessionState};

fn plan(tasks: Value) -> Plan {
    Plan::read(&json!({ "version": 1, "tasks": tasks }).to_string()).unwrap()
}

fn commands(texts: &[&str]) -> Value {
    texts.iter().map(|text| json!({ "command": text })).collect()
}

fn running(id: &str, texts: &[&str]) -> Value {
    json!({ "id": id, "title": "", "commands": commands(texts) })
}

fn checking(checks: Value) -> Plan {
    let files = json!({ "create": [{ "path": "new.txt", "content": "total\n" }] });
    plan(json!([{ "id": "a", "title": "", "files": files, "validation": { "postconditions": checks } }]))
}

/// Two migrations and an edit.
fn migrating() -> Plan {
    let migration = |name: &str| {
        let mut task = running(name, &["before", "migrate latest", "after"]);
        task["files"] = json!({ "create": [{ "path": format!("migrations/{name}"), "content": "" }] });
        task["rollback"] = json!({ "commands": commands(&["before rollback", "migrate rollback"]) });
        task
    };
    let mut route = running("route", &["build"]);
    route["files"] = json!({ "modify": [{ "path": "routes.txt", "operation": "append", "content": "notes" }] });
    plan(json!([migration("2"), migration("3"), route]))
}

impl Fakes {
    /// Returns `None` if the run is killed, as do `resume` and `undo`.
    fn apply(&self, plan: &Plan, request: ApplyRequest) -> Option<Result<Outcome, Error>> {
        self.run(|ports, plan_ports| super::apply(ports, plan_ports, plan, request).map(|applied| applied.outcome))
    }

    fn resume(&self) -> Option<Result<(), Error>> {
        let session = self.session();
        self.run(|ports, plan_ports| super::resume(ports, plan_ports, &session, ApplyRequest::default()).map(drop))
    }

    fn undo(&self) -> Option<Result<(), Error>> {
        let id = self.session().id;
        self.run(|ports, plan_ports| super::undo(ports, plan_ports, id, false).map(drop))
    }

    fn applied(self, plan: &Plan) -> Self {
        self.apply(plan, ApplyRequest::default()).unwrap().unwrap();
        self
    }

    fn session(&self) -> Session {
        self.state().sessions.last().unwrap().clone()
    }

    fn progress(&self) -> Progress {
        *self.session().feature.unwrap()
    }
}

fn messages(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.message.as_str()).collect()
}

#[test]
fn tasks_run_in_dependency_order_and_roll_back_in_reverse() {
    let task = |id: &str, when: &str, precondition: &str| {
        let check = |command: &str| json!([{ "check": { "command": { "command": command } } }]);
        let mut task = running(id, &[&format!("do {id}")]);
        task["rollback"] = json!({ "when": check(when), "commands": commands(&[&format!("undo {id}")]) });
        task["validation"] = json!({ "preconditions": check(precondition) });
        task
    };
    let mut tasks = [task("c", "true", "true"), task("a", "true", "true"), task("b", "false", "true")].to_vec();
    tasks[0]["dependencies"] = json!([{ "task_id": "a" }, { "task_id": "b" }]);
    tasks.push(task("d", "true", "false"));

    let fakes = Fakes::new().applied(&plan(tasks.into()));

    // The condition of b's rollback does not hold, and d never got past its precondition.
    fakes.state().commands.retain(|command| command.contains("do "));
    assert_eq!(fakes.state().commands, ["do a", "do b", "do c", "undo c", "undo a"]);
    assert_eq!(fakes.session().state, SessionState::RolledBack);
}

#[test]
fn a_failure_of_any_command_restores_the_files_and_the_database() {
    let command_count = Fakes::new().applied(&migrating()).state().commands.len();
    assert_eq!(command_count, 7);
    for position in 0..command_count {
        let fakes = Fakes::new();
        fakes.state().failing_command = Some(position);
        let fakes = fakes.applied(&migrating());
        assert_eq!(fakes.project(), Fakes::new().project(), "{position}");
        assert_eq!(fakes.progress().rollback_reason, Some(RollbackReason::Blocker));
        assert_eq!(fakes.progress().remains, []);
    }
}

#[test]
fn after_a_kill_at_any_moment_undo_restores_everything_and_resume_finishes() {
    let (plan, finished) = (migrating(), Fakes::new().applied(&migrating()).project());
    assert_eq!(finished.1, ["1", "2", "3"]);
    let killed = |moment| {
        let fakes = Fakes::new();
        fakes.state().kill_after = Some(moment);
        let is_killed = fakes.apply(&plan, ApplyRequest::default()).is_none();
        (is_killed && fakes.session().state == SessionState::Unfinished).then_some(fakes)
    };
    let pairs: Vec<_> = (0..).map_while(|moment| killed(moment).zip(killed(moment))).collect();
    assert!(pairs.len() > 30);
    for (moment, (undone, resumed)) in pairs.into_iter().enumerate() {
        undone.undo().unwrap().unwrap();
        assert_eq!((undone.project(), undone.progress().remains), (Fakes::new().project(), vec![]), "{moment}");

        assert!(matches!(resumed.apply(&plan, ApplyRequest::default()), Some(Err(Error::PlanUnfinished(1)))));
        resumed.resume().unwrap().unwrap();
        assert_eq!((resumed.project(), resumed.session().state), (finished.clone(), SessionState::Applied), "{moment}");
    }
}

#[test]
fn an_undo_that_is_killed_at_any_moment_rolls_no_migration_back_twice() {
    let killed = |moment| {
        let fakes = Fakes::new().applied(&migrating());
        fakes.state().kill_after = Some(moment);
        (fakes.undo().is_none() && fakes.session().state == SessionState::Unfinished).then_some(fakes)
    };
    let runs: Vec<Fakes> = (0..).map_while(killed).collect();
    assert!(runs.len() > 15);
    for (moment, fakes) in runs.into_iter().enumerate() {
        fakes.resume().unwrap().unwrap();
        assert_eq!(
            (fakes.project(), fakes.session().state),
            (Fakes::new().project(), SessionState::Undone),
            "{moment}"
        );
    }
}

#[test]
fn a_later_migration_or_edit_stops_undo_and_resume() {
    let mut unfinished = (0..).map(|moment| {
        let fakes = Fakes::new();
        fakes.state().kill_after = Some(moment);
        fakes.apply(&migrating(), ApplyRequest::default());
        fakes
    });
    let unfinished = unfinished.find(|fakes| fakes.state().commands.len() == 3).unwrap();
    let applied = Fakes::new().applied(&migrating());
    for fakes in [&applied, &unfinished] {
        fakes.state().migrations.push("later".into());
        let before = fakes.project();
        assert!(matches!(fakes.undo(), Some(Err(Error::MigratedSince(1)))));
        assert_eq!(fakes.project(), before);
    }
    assert!(matches!(unfinished.resume(), Some(Err(Error::MigratedSince(1)))));

    applied.state().migrations.pop();
    applied.state().edited = vec!["routes.txt".into()];
    assert!(matches!(applied.undo(), Some(Err(Error::Refused(PatchRefusal::Stale(_))))));
}

#[test]
fn without_a_database_only_a_migration_that_is_certainly_the_latest_is_rolled_back() {
    let applied = |failing_command| {
        let fakes = Fakes::new();
        fakes.state().is_database_down = true;
        fakes.state().failing_command = failing_command;
        fakes.applied(&migrating())
    };
    let withheld = |fakes: &Fakes| fakes.progress().remains[0].message.clone();

    let fakes = applied(None);
    assert!(fakes.progress().findings[0].message.starts_with("no database could be inspected"));
    fakes.undo().unwrap().unwrap();
    assert_eq!(fakes.project(), Fakes::new().project());

    let fakes = applied(Some(1));
    assert!(withheld(&fakes).ends_with("it is unknown whether the migration took place"));
    assert_eq!(fakes.project(), Fakes::new().project());

    let fakes = applied(None);
    fakes.state().files.insert(path("migrations/4"), String::new());
    fakes
        .state()
        .files_before_step
        .values_mut()
        .for_each(|files| _ = files.insert(path("migrations/4"), String::new()));
    fakes.undo().unwrap().unwrap();
    assert!(withheld(&fakes).contains("the project has other migrations now"));
    assert_eq!(fakes.state().migrations, ["1", "2", "3"]);
}

#[test]
fn a_command_is_retried_until_it_meets_every_expectation() {
    for (mut command, runs, failure) in [
        (json!({ "command": "fail twice", "retries": 5 }), 3, None),
        (json!({ "command": "false", "expected_exit_code": 1, "expected_output": "^false$" }), 1, None),
        (json!({ "command": "fail twice", "retries": 1 }), 2, Some("`fail twice` exited with 1, after 2 attempts")),
        (json!({ "command": "true", "expected_exit_code": 1 }), 1, Some("`true` exited with 0 instead of 1")),
        (json!({ "command": "no", "expected_output": "yes" }), 1, Some("`no` printed nothing that matches \"yes\"")),
        (json!({ "command": "true", "expected_files": ["out"] }), 1, Some("`true` left no out")),
        (json!({ "command": "hang", "timeout_ms": 100 }), 1, Some("`hang` ran out of its 100 ms")),
    ] {
        command["retry_delay_ms"] = 0.into();
        let fakes = Fakes::new().applied(&plan(json!([{ "id": "a", "title": "", "commands": [command] }])));
        assert_eq!(messages(&fakes.progress().findings), Vec::from_iter(failure));
        assert_eq!(fakes.session().state == SessionState::Applied, failure.is_none());
        assert_eq!(fakes.state().commands.len(), runs);
    }
}

#[test]
fn only_a_blocker_rolls_back_and_only_checks_that_hold_verify() {
    let holds = json!({ "check": { "file": { "path": "new.txt", "matches": "^total$" } } });
    let fails = |severity| json!({ "check": { "file": { "path": "gone.txt" } }, "severity": severity });
    let is_late = json!({ "check": { "command": { "command": "true" } }, "within_ms": 1 });
    let shows_nothing = json!({ "check": { "command": { "command": "hang" } }, "absent": true });
    for (checks, state, is_proven) in [
        (json!([]), SessionState::Applied, false),
        (json!([holds]), SessionState::Applied, true),
        (json!([holds, fails("warning")]), SessionState::Applied, false),
        (json!([holds, fails("critical")]), SessionState::Applied, false),
        (json!([holds, fails("blocker")]), SessionState::RolledBack, false),
        (json!([is_late]), SessionState::RolledBack, false),
        (json!([shows_nothing]), SessionState::RolledBack, false),
    ] {
        let fakes = Fakes::new().applied(&checking(checks.clone()));
        assert_eq!((fakes.session().state, fakes.progress().is_proven()), (state, is_proven), "{checks}");
    }
}

#[test]
fn a_repair_that_may_destroy_data_needs_the_flag_or_a_consent_of_its_own() {
    let repair = json!({ "commands": commands(&["rm routes.txt"]), "destroys_data": false });
    let plan = checking(json!([{ "check": { "file": { "path": "routes.txt" } }, "absent": true, "repair": repair }]));
    for (flag, consent) in [(false, false), (true, false), (false, true)] {
        let fakes = Fakes::new();
        fakes.state().allows_data_loss = consent;
        fakes.apply(&plan, ApplyRequest { allows_data_loss: flag, is_dry_run: false }).unwrap().unwrap();
        assert_eq!(fakes.state().commands.len(), usize::from(flag || consent));
        assert_eq!(fakes.session().state == SessionState::Applied, flag || consent);
    }
}

#[test]
fn the_reason_for_a_rollback_tells_an_interruption_from_the_environment() {
    let fakes = Fakes::new().applied(&plan(json!([running("a", &["rm routes.txt", "ctrl-c"])])));
    assert_eq!(fakes.progress().rollback_reason, Some(RollbackReason::Interrupted));
    assert_eq!(fakes.project(), Fakes::new().project());

    // A check that could not be made is never repaired.
    let fakes = Fakes::new();
    fakes.state().is_database_down = true;
    let repair = json!({ "commands": commands(&["repair"]), "destroys_data": false });
    let fakes = fakes.applied(&checking(json!([{ "check": { "table": { "name": "notes" } }, "repair": repair }])));
    assert_eq!(fakes.progress().rollback_reason, Some(RollbackReason::Environment));
    assert!(fakes.state().commands.is_empty());
}

#[test]
fn nothing_runs_until_the_user_approves() {
    let (fakes, plan, request) = (Fakes::new(), migrating(), ApplyRequest::default());
    assert!(matches!(fakes.apply(&plan, ApplyRequest { is_dry_run: true, ..request }), Some(Ok(Outcome::Previewed))));
    fakes.state().answer = Some(false);
    assert!(matches!(fakes.apply(&plan, request), Some(Ok(Outcome::Refused))));
    assert!(fakes.state().sessions.is_empty());

    fakes.state().answer = None;
    let fakes = fakes.applied(&plan).applied(&plan);
    assert_eq!((fakes.project(), fakes.session().state), (Fakes::new().project(), SessionState::Pending));
    assert!(fakes.state().commands.is_empty());

    fakes.state().answer = Some(true);
    fakes.resume().unwrap().unwrap();
    assert_eq!((fakes.session().id, fakes.session().state), (1, SessionState::Applied));
}

#[test]
fn only_a_missing_file_gets_the_hint_about_expected_files() {
    let hint = |files: Value| {
        let plan = plan(json!([running("first", &["true"]), { "id": "bad", "title": "", "files": files }]));
        let fakes = Fakes::new();
        let error = fakes.apply(&plan, ApplyRequest::default()).unwrap().err().unwrap();
        assert!(matches!(error, Error::BadPlan(_)) && fakes.state().commands.is_empty());
        error.hint()
    };
    assert!(hint(json!({ "delete": ["gone.txt"] })).unwrap().contains("expected_files"));
    assert_eq!(hint(json!({ "create": [{ "path": "routes.txt", "content": "" }] })), None);
}
