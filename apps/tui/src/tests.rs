//! Presses keys on a made-up review, and looks at the screen and at the tasks that they start.

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use testcraft::internal::{ChangeKind, Choice, Pending, Stale, TestSpan};
use testcraft_domain::{
    CoverageGain, FileChange, Gain, Gate, GateReport, Judgement, Patch, RepoPath, Standing, TestVerdicts, Verdict,
};

use crate::state::{Effect, State};
use crate::task::{Finished, Outcome, Task};
use crate::{keys, view};

/// A verified file with one test for each name.
fn test_file(path: &str, names: &[&str]) -> Pending {
    let (file, mut judgement) = (RepoPath::new(path).unwrap(), Judgement::default());
    Gate::ALL.into_iter().for_each(|gate| judgement.record(gate, Verdict::Passed));
    let gain = Some(CoverageGain { branches: 1, mutants: 2 });
    let verdicts = |name: &&str| TestVerdicts { name: (*name).into(), judgement: judgement.clone(), gain };
    let gate_report = GateReport {
        file: file.clone(),
        branches: Some(Gain { before: 0, after: 2, total: 2 }),
        mutants: Some(Gain { before: 1, after: 5, total: 6 }),
        tests: names.iter().map(verdicts).collect(),
        ..GateReport::default()
    };
    let tests = (0..).zip(names).map(|(at, name)| TestSpan { name: (*name).into(), lines: 2 * at + 1..=2 * at + 2 });
    let text = names.iter().map(|name| format!("def {name}():\n    assert area(2) == 4\n")).collect();
    Pending {
        kind: ChangeKind::Tests { gate_report, tests: tests.collect() },
        session: Some(1),
        patch: Patch { changes: vec![FileChange::create(file, text)] },
        standing: Standing::Verified,
        stale: None,
    }
}

fn review() -> State {
    State::new(vec![
        test_file("test_a.py", &["test_one", "test_two", "test_three"]),
        test_file("test_b.py", &["test_b"]),
    ])
}

/// Returns the effect of the last key.
fn press(state: &mut State, typed: &str) -> Option<Effect> {
    let code = |letter| match letter {
        '\t' => KeyCode::Tab,
        '\r' => KeyCode::Enter,
        letter => KeyCode::Char(letter),
    };
    typed.chars().fold(None, |_, letter| keys::press(state, code(letter).into()))
}

fn task(state: &mut State, typed: &str) -> Task {
    let Some(Effect::Start(task)) = press(state, typed) else { panic!("{typed:?} started no task") };
    *task
}

fn screen(state: &mut State, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(frame, state)).unwrap();
    terminal.backend().to_string().replace('\u{a0}', " ")
}

#[test]
fn each_screen() {
    for (name, typed) in [
        ("change", ""),
        ("marked_tests", "\tar"),
        ("leaving_with_marks", "\taq"),
        ("help", "?"),
        ("command", "gsrc"),
        ("end", "ss"),
    ] {
        let mut state = review();
        press(&mut state, typed);
        insta::assert_snapshot!(name, screen(&mut state, 80, 17));
    }
}

#[test]
fn a_small_window_wraps_and_scrolls_and_a_smaller_one_says_so() {
    insta::assert_snapshot!("small", screen(&mut review(), 40, 14));
    assert!(screen(&mut review(), 39, 12).contains("testcraft needs a window of 40 by 12."));
}

#[test]
fn enter_leaves_unmarked_tests_pending() {
    let Task::Decide(_, choices) = task(&mut review(), "\tar\r") else { panic!("nothing was decided") };
    assert_eq!(choices, [Choice::Accept, Choice::Reject, Choice::Skip]);
}

#[test]
fn a_key_that_is_held_down_on_a_test_never_decides_the_whole_change() {
    let mut state = review();
    assert!(press(&mut state, "\taaaaaaaa").is_none());
    assert_eq!(state.marks, [Some(Choice::Accept); 3]);
}

#[test]
fn a_change_that_can_no_longer_be_written_can_only_be_rejected() {
    let stale = Some(Stale::Refused("test_a.py has changed".into()));
    let mut state = State::new(vec![Pending { stale, ..test_file("test_a.py", &["test_one"]) }]);
    assert!(press(&mut state, "a").is_none());
    assert_eq!(state.notice, "It can only be rejected: test_a.py has changed.");
    assert!(matches!(task(&mut state, "r"), Task::CarryOut(_, decision) if decision.now.is_none()));
}

#[test]
fn typed_arguments_are_split_as_a_shell_would() {
    let mut state = review();
    assert!(press(&mut state, "g'my app\r").is_none());
    let Task::Launch(arguments, _) = task(&mut state, "' -v\r") else { panic!("nothing was launched") };
    assert_eq!(arguments, ["generate", "--pending", "my app", "-v"]);
}

#[test]
fn the_place_and_the_marks_outlast_a_task() {
    let mut state = State::new(review().changes.into_iter().rev().collect());
    press(&mut state, "s\tar");
    let pending = Ok(vec![test_file("test_a.py", &["test_two", "test_three"]), test_file("test_b.py", &["test_b"])]);
    state.finish(Finished { outcome: Ok(Outcome::Done("Judged.".into())), pending });
    assert_eq!((state.at, state.marks), (0, vec![Some(Choice::Reject), None]));
}
