use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use testcraft_domain::{Gate, LlmError, ModuleError, ModuleOutcome, Report, Shard, SkipReason, Standing};

use super::fakes::World;
use super::language::{ByName, FAKE, Fake, names};
use crate::generate::{GenerateRequest, generate};
use crate::pipeline::applier::Applier;
use crate::{CodeProposer, CodeRequest, Error, LlmBackend, Model, Ports, Prompt, Reply, SessionState, history};

const FILE: &str = "tests/test_a.py";

pub(super) fn request() -> GenerateRequest {
    GenerateRequest::new(Default::default(), Default::default(), Duration::from_secs(600), 1)
}

pub(super) fn run(world: &World, request: &GenerateRequest) -> Report {
    generate(&world.ports(), &[&FAKE], None, request).unwrap()
}

fn rejections(report: &Report) -> ByName<Gate> {
    let all = report.modules.iter().flat_map(|module| &module.rejections);
    all.map(|rejection| (rejection.test.rsplit("::").next().unwrap().to_owned(), rejection.gate)).collect()
}

/// Proposes `tests` beside an existing test of line 9, on one core and on two.
#[track_caller]
fn check(tests: &str, written: &[&str], rejected: &[(&str, Gate)]) {
    for jobs in [1, 2] {
        let world = World::new(&[("a.py", tests), ("tests/test_old.py", "old 9")]);
        let report = run(&world, &GenerateRequest { jobs, ..request() });
        assert_eq!(names(world.files.get(FILE)), written, "with {jobs} jobs");
        assert_eq!(rejections(&report), rejected.iter().map(|(name, gate)| (name.to_string(), *gate)).collect());
        assert_eq!(report.standing, Standing::Verified);
    }
}

#[test]
fn each_gate_costs_only_the_test_that_fails_it() {
    for (words, gate) in [
        ("2 unparsable", Gate::Compiles),
        ("2 fails", Gate::Passes),
        ("2 skips", Gate::Passes),
        ("2 crashes", Gate::Passes),
        ("2 network", Gate::Contained),
        ("2 network fails", Gate::Contained),
        ("2 leaks", Gate::Contained),
        ("2 local", Gate::Stable),
        ("2 needy", Gate::Stable),
        ("~2", Gate::RealAssertion),
        ("2 slow", Gate::RealAssertion),
        ("1", Gate::AddsValue),
        ("9", Gate::AddsValue),
        ("2 hidden", Gate::Collected),
    ] {
        check(&format!("first 1\nbad {words}\nlast 3"), &["first", "last"], &[("bad", gate)]);
    }
}

#[test]
fn what_is_wrong_with_a_whole_file_costs_all_of_its_tests() {
    check("one 1\ntwo 2 alias", &[], &[("one", Gate::CanonicalImport), ("two", Gate::CanonicalImport)]);
    check("one 1\ntwo 2 harms", &[], &[("one", Gate::HarmsNoTest), ("two", Gate::HarmsNoTest)]);
}

#[test]
fn the_polluter_is_blamed_and_not_its_victim() {
    check(
        "victim 1 fragile\nother 2\npolluter 3 pollutes\nlast 4",
        &["victim", "other", "last"],
        &[("polluter", Gate::Stable)],
    );
}

#[test]
fn a_kill_adds_value_where_the_line_is_covered_already() {
    check("weak 1 ~2\nstrong 2", &["weak", "strong"], &[]);
}

#[test]
fn only_the_file_that_harms_the_suite_is_dropped() {
    let world =
        World::new(&[("a.py", "one 1"), ("b.py", "two 1 harms"), ("c.py", "three 1"), ("tests/test_old.py", "old 9")]);
    let report = run(&world, &request());
    assert_eq!(rejections(&report), [("two".into(), Gate::HarmsNoTest)].into());
    assert!(report.modules[1].error().unwrap().to_string().contains("tests/test_old.py::old no longer passes"));
    assert_eq!(
        ["a", "b", "c"].map(|name| world.files.get(&format!("tests/test_{name}.py")).is_some()),
        [true, false, true]
    );
}

#[test]
fn a_test_that_ran_out_of_time_leaves_the_file_unfinished() {
    let world = World::new(&[("a.py", "one 1\ntwo 2 slow"), ("b.py", "only 1 slow"), ("c.py", "done 1")]);
    let report = run(&world, &request());
    assert!(world.files.get(FILE).unwrap().contains(" from=- "));
    assert!(!world.files.get("tests/test_c.py").unwrap().contains(" from=- "));
    assert_eq!(report.modules[1].error(), Some(&ModuleError::OutOfTime));
}

#[test]
fn a_test_that_spells_out_a_private_value_is_refused_without_repeating_it() {
    let (world, mut request) = (World::new(&[("a.py", "one 1\ntwo 2 hunter2hunter2hunter2")]), request());
    request.guidance.secrets.learn("API_TOKEN = 'hunter2hunter2hunter2'");
    let report = run(&world, &request);
    assert_eq!(rejections(&report), [("two".into(), Gate::Contained)].into());
    assert!(!format!("{report:?}").contains("hunter2"));
}

#[test]
fn a_later_run_asks_before_it_adds_and_never_touches_an_edited_file() {
    let world = World::new(&[("a.py", "one 1")]);
    run(&world, &request());
    world.files.set("a.py", "again 1\ntwo 2");
    let (id, _) = run(&world, &request()).delivery.pending.unwrap();
    assert_eq!(names(world.files.get(FILE)), ["one"]);

    let world = World { approves: true, ..world };
    let applier = Applier::new(&world.ports());
    history::resume(applier, history::open_session(applier, Some(id)).unwrap(), false).unwrap();
    assert_eq!(names(world.files.get(FILE)), ["one", "two"]);

    world.files.set(FILE, &(world.files.get(FILE).unwrap() + "mine 3\n"));
    world.files.set("a.py", "four 4");
    run(&world, &request());
    assert_eq!(names(world.files.get(FILE)), ["one", "two", "mine"]);
    assert_eq!(names(world.files.get("tests/test_a_generated.py")), ["four"]);
}

#[test]
fn undo_takes_back_what_was_written_unless_it_was_edited() {
    let world = World::new(&[("a.py", "one 1")]);
    run(&world, &request());
    let (applier, written) = (Applier::new(&world.ports()), world.files.get(FILE).unwrap());
    let undo = || history::undo(applier, history::to_undo(applier, None)?, false);
    world.files.set(FILE, "mine 1");
    assert!(matches!(undo(), Err(Error::Refused(_))));
    world.files.set(FILE, &written);
    assert_eq!((undo().unwrap().state, world.files.get(FILE)), (SessionState::Undone, None));
}

#[test]
fn a_dry_a_cancelled_and_an_overtaken_run_write_nothing() {
    let world = World::new(&[("a.py", "one 1")]);
    assert!(run(&world, &GenerateRequest { is_dry_run: true, ..request() }).delivery.previewed.is_some());
    let edited = generate(&world.ports(), &[&Fake { on_search: &|| world.files.set("a.py", "new") }], None, &request());
    assert!(matches!(edited.unwrap().modules[0].error(), Some(ModuleError::Edited(_))));
    let cancelled = generate(&world.ports(), &[&Fake { on_search: &|| world.cancel.request() }], None, &request());
    assert!(matches!(cancelled, Err(Error::Interrupted)));
    assert_eq!((world.files.get(FILE), world.sessions.lock().unwrap().len()), (None, 0));
}

#[test]
fn shards_share_the_modules_and_a_module_at_its_target_is_left_alone() {
    let world =
        World::new(&[("a.py", "one 1"), ("b.py", "two 2"), ("c.py", "three 3"), ("tests/test_old.py", "old 9")]);
    let taken = |index| {
        let report =
            run(&world, &GenerateRequest { shard: Some(Shard { index, count: 2 }), is_dry_run: true, ..request() });
        Vec::from_iter(report.modules.into_iter().map(|report| report.module.import))
    };
    assert_eq!([taken(1), taken(2)], [vec!["a", "c"], vec!["b"]]);
    let report = run(&world, &GenerateRequest { target_percent: Some(10.0), ..request() });
    assert!(
        report.modules.iter().all(|module| matches!(module.outcome, ModuleOutcome::NothingToAdd(SkipReason::AtTarget)))
    );
}

struct Fixed(&'static str);

impl CodeProposer for Fixed {
    fn name(&self) -> String {
        "fixed".into()
    }

    fn propose(&self, _: &CodeRequest) -> Result<String, Error> {
        Ok(self.0.into())
    }
}

#[test]
fn another_authors_tests_meet_the_same_gates_and_may_not_break_the_engines() {
    let world = World::new(&[("a.py", "one 1")]);
    let report = generate(&world.ports(), &[&FAKE], Some(&Fixed("same 1\nweak ~2\nnew 3")), &request()).unwrap();
    assert_eq!(rejections(&report), [("same".into(), Gate::AddsValue), ("weak".into(), Gate::RealAssertion)].into());
    assert_eq!(names(world.files.get(FILE)), ["one", "new"]);

    let world = World::new(&[("a.py", "one 1 fragile")]);
    let report =
        generate(&world.ports(), &[&FAKE], Some(&Fixed("new 3 pollutes\nnext 4 fragile")), &request()).unwrap();
    assert_eq!(rejections(&report).get("next"), Some(&Gate::Passes));
    assert_eq!(names(world.files.get(FILE))[0], "one");
}

/// Answers only once this many requests are waiting together.
struct Patient(tokio::sync::Barrier, AtomicUsize);

#[async_trait::async_trait]
impl Model for Patient {
    fn name(&self) -> String {
        "patient".into()
    }

    async fn complete(&self, _: &Prompt) -> Result<Reply, LlmError> {
        self.0.wait().await;
        Ok(Reply { text: format!("asked {}", self.1.fetch_add(1, Ordering::Relaxed) + 2), ..Reply::default() })
    }
}

#[test]
fn requests_for_several_modules_are_in_flight_on_one_core() {
    let world = World::new(&[("a.py", "one 1"), ("b.py", "two 1"), ("c.py", "three 1")]);
    let model = Patient(tokio::sync::Barrier::new(3), AtomicUsize::new(0));
    let ports = Ports { llm: Some(LlmBackend::Model(&model)), ..world.ports() };
    let report =
        generate(&ports, &[&FAKE], None, &GenerateRequest { budget: Duration::from_secs(30), ..request() }).unwrap();
    assert_eq!(report.assistance.unwrap().requests, 3);
    assert_eq!(names(world.files.get("tests/test_c.py")), ["three", "asked"]);
}
