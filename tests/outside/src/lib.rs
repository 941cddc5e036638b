//! Uses the library as a stranger would, and so holds it to its promise: what is here must go on compiling.

#![cfg(test)]

use std::error::Error as _;
use std::fs;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use testcraft::{
    Assignment, BoxError, ChangeState, ErrorKind, Event, GateState, Model, Prompt, Proposer, Question, Reply, Standing,
    Status, Testcraft,
};

const FEES: &str = "def fee(total):\n    if total >= 50:\n        return 0\n    return 5\n";

fn project(files: &[(&str, &str)]) -> (TempDir, Testcraft) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let testcraft = Testcraft::new(folder.path());
    (folder, testcraft)
}

struct Examples(Option<&'static str>);

impl Proposer for Examples {
    fn name(&self) -> String {
        "examples".into()
    }

    fn propose(&self, assignment: &Assignment) -> Result<String, BoxError> {
        assert_eq!((assignment.source.as_str(), assignment.uncovered_lines.contains(&3)), (FEES, true));
        Ok(format!("from {} import fee\n\n{}", assignment.import, self.0.ok_or("no examples today")?))
    }
}

/// Its replies are model-written.
struct Scripted(Mutex<Vec<&'static str>>);

impl Model for Scripted {
    fn name(&self) -> String {
        "scripted".into()
    }

    fn complete(&self, prompt: &Prompt) -> Result<Reply, BoxError> {
        assert!(prompt.user.contains("total >= 50"));
        Ok(Reply::new(self.0.lock().unwrap().pop().ok_or("the line is dead")?))
    }
}

#[test]
fn a_proposers_tests_meet_the_gates_and_wait_for_the_approver() {
    let tests = "def test_free():\n    assert fee(50) == 0\n\ndef test_wrong():\n    assert fee(1) == 9\n";
    let (folder, testcraft) = project(&[("fees.py", FEES)]);
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&heard);
    let testcraft =
        testcraft.engine(false).proposer(Examples(Some(tests))).leave_pending(true).events(move |event: &Event| {
            if let Event::Progress { doing, .. } = event {
                log.lock().unwrap().push(doing.clone());
            }
        });

    let report = testcraft.generate().run().unwrap();

    let (module, change) = (&report.details.modules[0], &report.changes[0]);
    assert_eq!(
        (report.status, change.state, change.standing),
        (Status::Done, ChangeState::Pending, Standing::Verified)
    );
    assert_eq!((module.tests, module.branches.map(|own| (own.count, own.total))), (1, Some((1, 2))));
    assert!(module.rejected[0].id.ends_with("test_wrong") && module.rejected[0].reasons[0].starts_with("passes: "));
    assert!(heard.lock().unwrap().contains(&"verifying fees".to_owned()));

    let (session, file) = (change.session.unwrap(), folder.path().join(module.test_file.as_ref().unwrap()));
    assert_eq!((testcraft.resume(session).unwrap().status, file.exists()), (Status::GoalNotMet, false));
    let reader =
        |question: &Question| matches!(question, Question::Change { diff, .. } if diff.contains("+def test_free"));
    assert_eq!(testcraft.clone().approver(reader).resume(session).unwrap().changes[0].state, ChangeState::Written);
    assert!(!fs::read_to_string(&file).unwrap().contains("test_wrong"));
    assert_eq!((testcraft.undo(session).unwrap().changes[0].state, file.exists()), (ChangeState::Dropped, false));
    assert_eq!(testcraft.undo(session).unwrap_err().kind(), ErrorKind::Conflict);
}

#[test]
fn what_a_model_wrote_is_kept_when_it_fails_later() {
    let replies = vec![
        "```python\nfrom fees import fee\n\ndef test_free():\n    assert fee(50) == 0\n```",
        r#"{"plan": ["free"]}"#,
    ];
    let (_folder, testcraft) = project(&[("fees.py", FEES)]);
    let testcraft = testcraft.engine(false).model(Scripted(Mutex::new(replies))).approver(|_: &Question| true);

    let report = testcraft.generate().target("fees.py::fee").run().unwrap();

    assert_eq!((report.status, report.details.modules[0].tests), (Status::Environment, 1));
    assert!(report.json.contains("the line is dead"));
    assert_eq!(testcraft.plan("fees.py").unwrap_err().kind(), ErrorKind::Model);
}

#[test]
fn errors_say_whose_they_are() {
    let (folder, testcraft) = project(&[("fees.py", FEES)]);
    assert_eq!(testcraft.clone().settings("buget = 3").unwrap_err().kind(), ErrorKind::Settings);
    let error = testcraft.clone().python("no-such-python").doctor().unwrap_err();
    assert_eq!((error.kind(), error.hint().is_some()), (ErrorKind::Environment, true));
    let error = testcraft.engine(false).proposer(Examples(None)).generate().run().unwrap_err();
    assert_eq!((error.kind(), error.source().unwrap().to_string()), (ErrorKind::Proposer, "no examples today".into()));
    assert!(!folder.path().join("tests").exists());
}

#[test]
fn a_red_suite_is_shown_repaired_judged_and_gated() {
    let tests = "from fees import fee\n\n\ndef test_free():\n    assert fee(50) == 0\n\n\ndef test_small():\n    assert fee(49) == 5\n";
    let (folder, testcraft) = project(&[("fees.py", &FEES.replace(">=", ">")), ("test_fees.py", tests)]);
    let shown = testcraft.clone().dry_run(true).manual_fix("test_fees.py::test_free").unwrap();
    assert!(shown.details.notes[0].starts_with("# BUG NOTE") && shown.changes[0].standing == Standing::Reproduces);

    let fixed = testcraft.fix().test("test_fees.py").apply().run().unwrap();

    assert_eq!((fixed.status, fixed.details.passing, fixed.details.is_only_plausible), (Status::Done, 2, true));
    assert_ne!(fs::read_to_string(folder.path().join("fees.py")).unwrap(), FEES.replace(">=", ">"));
    assert_eq!(
        testcraft
            .verify("test_fees.py")
            .run()
            .unwrap()
            .details
            .tests
            .iter()
            .filter(|own| own.reasons.is_empty())
            .count(),
        2
    );
    assert!(
        testcraft
            .qa()
            .run()
            .unwrap()
            .details
            .gates
            .iter()
            .any(|gate| gate.name == "branches" && gate.state == GateState::Passed)
    );
    assert_eq!(testcraft.sessions().unwrap().changes[0].session, fixed.changes[0].session);
}

#[test]
fn a_feature_runs_only_with_consent() {
    let plan = r#"{"version": 1, "tasks": [{"id": "a", "title": "Greet", "commands": [{"command": "touch done"}],
                   "files": {"create": [{"path": "greet.py", "content": "import fees\n"}]}}]}"#;
    let (folder, testcraft) = project(&[("fees.py", FEES), ("plan.json", plan)]);
    assert_eq!(testcraft.check_feature("plan.json").unwrap().changes[0].state, ChangeState::Previewed);
    assert_eq!(testcraft.apply_feature("plan.json").unwrap().changes[0].state, ChangeState::Pending);
    assert!(!folder.path().join("done").exists());

    let reader =
        |question: &Question| matches!(question, Question::Feature { commands, .. } if commands == &["touch done"]);
    let applied = testcraft.clone().approver(reader).apply_feature("plan.json").unwrap();

    assert_eq!((applied.changes[0].state, folder.path().join("done").exists()), (ChangeState::Written, true));
    assert!(testcraft.map().unwrap().json.contains("greet.py"));
    assert!(testcraft.context("fees.py::fee").unwrap().json.contains("total >= 50"));
    assert_eq!(testcraft.plan_feature("plan.json").unwrap_err().kind(), ErrorKind::Input);
}

#[test]
fn gaps_names_the_survivors_and_the_gate_counts_them() {
    let test = "from fees import fee\n\ndef test_fee():\n    assert fee(80) == 0\n";
    let (_folder, testcraft) = project(&[("fees.py", FEES), ("test_fees.py", test)]);
    let report = testcraft.gaps().target("fees.py::fee").run().unwrap();
    let module = &report.details.modules[0];
    assert_eq!((report.status, module.uncovered[0].lines.clone()), (Status::Done, 4..=4));
    let survivor = module.survivors.iter().find(|survivor| survivor.after == "if total > 50:").unwrap();
    assert_eq!(testcraft.gaps().recheck(&survivor.id).run().unwrap().details.modules[0].mutants.survived, 1);
    let gates = testcraft.qa().path("fees.py").mutants().run().unwrap().details.gates;
    assert!(gates.iter().any(|gate| gate.name == "mutants" && gate.state == GateState::Failed));
}
