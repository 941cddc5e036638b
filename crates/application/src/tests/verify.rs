use std::time::Duration;

use testcraft_domain::{FileChange, FixSession, Patch, Standing, Verdict};

use super::fakes::{World, path};
use super::generate::{request, run};
use super::language::{ByName, FAKE, names};
use crate::review::{self, Choice, Editable, RepairJudge, Reviewer};
use crate::verify::{Finding, TestFinding, VerifyRequest, verify};
use crate::{Error, Selection, Target};

fn verified(tests: &str, allows_redundant: bool) -> ByName<TestFinding> {
    let world = World::new(&[("a.py", ""), ("tests/test_old.py", "old 8 9"), ("tests/test_new.py", tests)]);
    let targets = vec![Target { path: path("tests/test_new.py"), symbol: None }];
    let selection = Selection { targets, ..Selection::default() };
    let request = VerifyRequest { selection, budget: Duration::from_secs(60), jobs: 2, secrets: Default::default() };
    let all = verify(&world.ports(), &[&FAKE], &request, allows_redundant).unwrap();
    all.into_iter().map(|test| (test.id.name().to_owned(), test)).collect()
}

#[test]
fn each_test_gets_its_own_finding() {
    for (test, finding) in [
        ("it 2", Finding::Accepted),
        ("it 2 fails", Finding::Unsound),
        ("it 2 crashes", Finding::Unsound),
        ("it 2 network", Finding::Unsound),
        ("it 2 local", Finding::Unsound),
        ("it 2 needy", Finding::Unsound),
        ("it 2 hidden", Finding::Unsound),
        ("it ~2", Finding::Unsound),
        ("it", Finding::Unsound),
        ("it 1", Finding::Redundant),
        ("it 9", Finding::Redundant),
        ("it 2 skips", Finding::NotMeasured),
        ("it 2 slow", Finding::NotMeasured),
        ("constant", Finding::NotMeasured),
    ] {
        let (all, name) = (verified(&format!("first 1\n{test}"), false), test.split(' ').next().unwrap());
        assert_eq!((all["first"].finding, all[name].finding), (Finding::Accepted, finding), "{test}");
        assert_eq!(all[name].ran_out_of_time, test.contains("slow"), "{test}");
    }
}

#[test]
fn a_redundant_test_names_the_fewest_that_supersede_it() {
    let all = verified("first 1\nit 1 9", false);
    let superseders = Vec::from_iter(all["it"].superseded_by.iter().map(|id| id.name()));
    assert_eq!(superseders, ["first", "old"]);
    assert_eq!(verified("first 1\nit 1 9", true)["it"].finding, Finding::Accepted);
}

#[test]
fn no_test_is_said_to_repeat_one_that_is_rejected() {
    let all = verified("first 1 hidden\nsecond 1", false);
    assert_eq!((all["first"].finding, all["second"].finding), (Finding::Unsound, Finding::Accepted));
}

#[test]
fn a_file_that_harms_the_suite_is_unsound_throughout() {
    assert!(verified("first 1\nsecond 2 harms", false).values().all(|test| test.finding == Finding::Unsound));
}

#[test]
fn a_test_that_needs_an_earlier_one_is_not_said_to_depend_on_the_machine() {
    let reason = |tests: &str| verified(tests, true)["second"].rejections[0].reason.clone();
    assert_eq!(reason("first 1\nsecond 2 follows"), "it fails when run alone");
    assert!(reason("first 1\nsecond 2 local").starts_with("it fails on another machine"));
}

struct NoRepairs;

impl RepairJudge for NoRepairs {
    fn judge_repair(&self, _: Reviewer, _: &FixSession, _: &Patch) -> Result<(FixSession, Vec<String>), Error> {
        unreachable!("only tests are pending")
    }

    fn judge_reproduction(&self, _: Reviewer, _: &FileChange, _: Option<&str>, _: &str) -> Result<Vec<Verdict>, Error> {
        unreachable!("only tests are pending")
    }
}

/// Reviews a file that has the test `one`, and would gain `two`, `three` and `four`.
fn reviewing(check: impl FnOnce(&World, Reviewer, review::Pending)) {
    let (world, mut request) = (World::new(&[("a.py", "one 1")]), request());
    request.guidance.secrets.learn("API_TOKEN = 'hunter2hunter2hunter2'");
    run(&world, &request);
    world.files.set("a.py", "two 2\nthree 3\nfour 4");
    run(&world, &request);
    let (ports, selection, guidance) = (&world.ports(), &request.selection, &request.guidance);
    let reviewer = Reviewer {
        ports,
        languages: &[&FAKE],
        repairs: &NoRepairs,
        selection,
        guidance,
        budget: request.budget,
        jobs: 1,
    };
    check(&world, reviewer, review::pending(ports).unwrap().remove(0));
}

#[test]
fn a_review_writes_the_accepted_tests_and_keeps_the_skipped_ones_pending() {
    reviewing(|world, reviewer, change| {
        let decision = review::decide(reviewer, &change, &[Choice::Skip, Choice::Accept, Choice::Reject]).unwrap();
        assert_eq!(decision.objections, [""; 0]);
        review::carry_out(reviewer.ports, &change, &decision).unwrap();
        assert_eq!(names(world.files.get("tests/test_a.py")), ["one", "three"]);
        let left = review::pending(reviewer.ports).unwrap().remove(0);
        assert_eq!((left.tests().len(), left.tests()[0].name.as_str(), left.standing), (1, "two", Standing::Verified));
    });
}

#[test]
fn a_persons_edit_meets_the_same_gates() {
    reviewing(|_, reviewer, change| {
        let original = review::editable(&change, 0).unwrap();
        let judge = |old: &str, new: &str| {
            let edit = Editable { text: original.text.replace(old, new), ..original.clone() };
            let judged = review::judge_edit(reviewer, &change, &edit).unwrap();
            (judged.change.unwrap().standing, judged.objections.join("; "))
        };
        assert_eq!(judge("two 2", "two 5"), (Standing::Verified, String::new()));
        let weak = "two (real assertion): no mutant of the code that it runs makes its assertions fail";
        assert_eq!(judge("two 2", "two ~2"), (Standing::Unverified, weak.into()));
        let (standing, objections) = judge("two 2", "two 2 hunter2hunter2hunter2");
        assert_eq!(standing, Standing::Unverified);
        assert!(objections.ends_with("(contained): it spells out a secret"), "{objections}");
        let (_, objections) = judge("three 3", "two 3");
        assert!(objections.contains("(collected): two tests have this name"), "{objections}");
        assert_eq!(judge("one 1\n", ""), (Standing::Unverified, "one (harms no test): the edit deletes it".into()));
    });
}

#[test]
fn a_verified_change_is_judged_again_once_its_source_has_changed() {
    reviewing(|world, reviewer, change| {
        world.files.set("tests/test_other.py", "other 2");
        let objections = || review::decide(reviewer, &change, &[Choice::Accept; 3]).unwrap().objections.join("; ");
        assert_eq!(objections(), "");
        world.files.set("a.py", "changed");
        assert!(objections().starts_with("two (adds value)"), "{}", objections());
    });
}
