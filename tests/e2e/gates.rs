//! The gates, with real adapters and a proposer that hands in whatever it is told to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use testcraft_application::generate::{GenerateRequest, generate};
use testcraft_application::{Approver, Events, Ports, ProposeError, Selection, Target};
use testcraft_domain::{Cancel, Draft, DraftTest, Event, Gate, Patch, Proposal, RepoPath, TestPlan};
use testcraft_git::{Git, Repository, RunFolder};
use testcraft_parser::TreeSitter;
use testcraft_pytest::{Pytest, Setup};
use testcraft_python::{Assignment, Engine, Python};
use testcraft_store::SqliteSessions;

use crate::project::{Project, assert_lacks, environment};

const SOURCE: &str = "
import datetime
import itertools

CALLS = []
TICKETS = itertools.count()

def double(number):
    return number * 2

def triple(number):
    return number * 3

def remember(item):
    CALLS.append(item)
    return len(CALLS)

def year():
    return datetime.date.today().year + 0

def words():
    return ' '.join({'a', 'b'})
";
const HEADER: &str = "import datetime, os, sys, time\nimport pytest\nfrom app.maths import *\n";
const HONEST: (&str, &str) = ("honest", "assert double(3) == 6");

#[derive(Clone)]
struct Script {
    header: String,
    /// The name after `test_`, and the body.
    tests: Vec<(&'static str, &'static str)>,
}

impl Engine for Script {
    fn propose(&self, _: &Assignment) -> Result<Box<dyn Proposal>, ProposeError> {
        Ok(Box::new(self.clone()))
    }
}

impl Proposal for Script {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let mut draft = Draft { source: self.header.clone(), ..Draft::default() };
        for (key, (name, body)) in self.tests.iter().enumerate().filter(|(key, _)| !without.contains(key)) {
            draft.source += &format!("\n\ndef test_{name}():\n    {body}\n");
            draft.tests.push(DraftTest { key, function: format!("test_{name}"), row: Some(0) });
        }
        draft
    }
}

struct Nobody;

impl Approver for Nobody {
    fn approves(&self, _: &Patch) -> bool {
        false
    }

    fn approves_plan(&self, _: &TestPlan) -> bool {
        false
    }
}

impl Events for Nobody {
    fn emit(&self, _: Event) {}
}

/// The project afterwards, and the gate at which each rejected test fell.
fn judge(
    header: &str,
    tests: &[(&'static str, &'static str)],
    more_files: &[(&str, &str)],
) -> (Project, BTreeMap<String, Gate>) {
    let project = Project::new(&[&[("src/app/__init__.py", ""), ("src/app/maths.py", SOURCE)], more_files].concat());
    let (root, temp, cancel) = (project.root.clone(), RunFolder::new().unwrap(), Cancel::default());
    let runner = Pytest::new(Setup {
        root: root.clone(),
        temp: temp.path().to_owned(),
        cache: project.outside("cache"),
        python: Some(environment("default")),
        test_command: None,
        sign_in_fixture: None,
        allowances: Default::default(),
        cancel: cancel.clone(),
        list_files: testcraft_git::list_files,
    });
    let ports = Ports {
        workspace: &Repository::new(&root, temp.path()),
        parser: &TreeSitter,
        llm: None,
        confinement: runner.confinement(),
        sessions: &SqliteSessions::new(project.outside("store").join("sessions.db"), Box::new(|| Ok(()))),
        versions: &Git::new(&root, temp.path(), cancel.clone()),
        approver: &Nobody,
        events: &Nobody,
        cancel: &cancel,
    };
    let selection =
        Selection { targets: vec![Target { path: RepoPath::root(), symbol: None }], ..Selection::default() };
    let request = GenerateRequest::new(selection, Default::default(), Duration::from_secs(600), 2);
    let python = Python { runner: &runner, engine: Some(&Script { header: header.to_owned(), tests: tests.to_vec() }) };
    let rejections = generate(&ports, &[&python], None, &request).unwrap().modules.remove(0).rejections;
    let name = |id: &str| id.rsplit("::test_").next().unwrap().to_owned();
    (project, rejections.iter().map(|rejection| (name(&rejection.test), rejection.gate)).collect())
}

fn expected(rejections: &[(&str, Gate)]) -> BTreeMap<String, Gate> {
    rejections.iter().map(|(name, gate)| ((*name).to_owned(), *gate)).collect()
}

#[test]
fn each_bad_test_falls_at_its_gate_and_costs_only_itself() {
    let bad = [
        ("wrong", "assert triple(3) == 8", Gate::Passes),
        ("skipped", "pytest.skip('later')", Gate::Passes),
        ("exits", "os._exit(0)", Gate::Passes),
        ("writes", "open('left.txt', 'w'); assert triple(3) == 9", Gate::Contained),
        ("keeps_state", "assert remember('a') >= 1", Gate::Contained),
        ("sets_a_variable", "os.environ['LEFT'] = '1'; assert triple(3) == 9", Gate::Contained),
        ("masks", "os.umask(0o777); assert triple(3) == 9", Gate::Contained),
        ("counts", "assert next(TICKETS) < triple(3)", Gate::Contained),
        ("registers_late", "import app.registry; app.registry.ITEMS.append(1); assert triple(3) == 9", Gate::Contained),
        ("moves", "os.chdir('..'); assert triple(3) == 9", Gate::Contained),
        // The extra day lets it pass its first run while a year ends.
        ("dated", "assert year() <= datetime.date.fromtimestamp(os.path.getmtime('.') + 86400).year", Gate::Stable),
        ("zoned", "assert time.localtime().tm_gmtoff != 14 * 3600 and triple(3) == 9", Gate::Stable),
        ("reads_arguments", "assert triple(len(sys.argv)) == 3", Gate::Stable),
        ("ordered", "assert words() == ' '.join({'a', 'b'})", Gate::Stable),
        ("calls_only", "triple(3)", Gate::RealAssertion),
        ("tautology", "triple(3); assert True", Gate::RealAssertion),
        ("duplicate", "assert double(3) == 6", Gate::AddsValue),
    ];
    let tests: Vec<_> = [HONEST].into_iter().chain(bad.map(|(name, body, _)| (name, body))).collect();
    let (project, rejections) = judge(HEADER, &tests, &[("src/app/registry.py", "ITEMS = []\n")]);
    assert_eq!(rejections, expected(&bad.map(|(name, _, gate)| (name, gate))));
    assert_eq!(project.read("tests/test_maths.py").matches("def test_").count(), 1);
    project.pytest().exits(0).prints("1 passed");
}

#[test]
fn a_file_that_pytest_would_not_collect_leaves_nothing_behind() {
    let ignoring =
        "def pytest_ignore_collect(collection_path):\n    return collection_path.name == 'test_maths.py' or None\n";
    let (project, rejections) = judge(HEADER, &[HONEST], &[("conftest.py", ignoring)]);
    assert_eq!(rejections, expected(&[("honest", Gate::Collected)]));
    assert_lacks(&format!("{:?}", project.tree().keys()), "test_maths");
    assert!(!project.tree().keys().any(|path| path.starts_with(".testcraft") || path == "tests/conftest.py"));
}

#[test]
fn a_test_must_pass_in_every_variant_of_a_parametrised_fixture() {
    let conftest = "import pytest\n\n@pytest.fixture(autouse=True, params=['1', '2'])\n\
                    def mode(request, monkeypatch):\n    monkeypatch.setenv('MODE', request.param)\n";
    let tests = [HONEST, ("one_mode", "assert triple(int(os.environ['MODE'])) == 3")];
    let (project, rejections) = judge(HEADER, &tests, &[("tests/conftest.py", conftest)]);
    assert_eq!(rejections, expected(&[("one_mode[1]", Gate::Passes)]));
    project.pytest().exits(0).prints("2 passed");
}
