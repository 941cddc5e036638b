//! The whole search against a fake executor: can it find this, and does it shrink to that?

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Covered, Findings, Place, RepoPath};

use crate::case::{Action, Call, Case, StepId, Symbol, Value, variable};
use crate::catalog::{
    Class, Form, Function, Goal, GoalId, GoalKind, Mutant, MutantId, OpId, Operation, Param, Site, Type,
};
use crate::inputs::words;
use crate::model::{Outline, TestModel};
use crate::observation::{
    Check, Crash, CrashKind, Depth, Detail, Kill, Misfit, Operand, OtherSide, Outcome, Test, Trial, Wanted,
};
use crate::recipe::Template;
use crate::suggestion::{Aim, Edit, Suggestion};
use crate::{Batch, Catalog, Executor, Observation, Pattern, Renderer, SearchRequest, Stopped, find_tests};

const SEEDS: [u64; 3] = [1, 2, 3];

/// The code under test. It gets the operation, and the receiver followed by the arguments.
type Code = fn(&mut Run, OpId, &[Value]) -> Value;

/// A module with one function and one comparison. Goal 0 is the entry, and the other goals lie behind the comparison.
#[derive(Clone, Copy)]
struct Subject {
    operations: fn() -> Vec<Operation>,
    goals: usize,
    /// The goal at which each mutant stands.
    mutants: &'static [GoalId],
    code: Code,
    suggest: fn(&Case) -> Vec<Edit>,
    budget: u64,
    lanes: usize,
}

const SUBJECT: Subject = Subject {
    operations: || takes(Type::Int),
    goals: 2,
    mutants: &[0, 1],
    code: |_, _, _| Value::None,
    suggest: |_| Vec::new(),
    budget: 4000,
    lanes: 1,
};

fn takes(kind: Type) -> Vec<Operation> {
    vec![Operation::new("f", Form::Function(Symbol::new("subject", "f")), vec![Param::new("value", kind)])]
}

fn int(value: &Value) -> i64 {
    let Value::Int(number) = value else { panic!("{value:?} contradicts the declared type") };
    *number
}

/// One execution of a case.
#[derive(Default)]
struct Run {
    mutant: Option<MutantId>,
    is_elsewhere: bool,
    goals: BTreeSet<GoalId>,
    operands: Vec<Operand>,
    results: BTreeMap<StepId, Value>,
    /// Each object is one number, and goes by its index here.
    objects: Vec<i64>,
    crash: Option<Crash>,
    misfit: Option<Misfit>,
}

impl Run {
    fn compare(&mut self, subject: Value, other: OtherSide) {
        self.operands.push(Operand { site: 0, subject, other });
    }

    /// Reaches goal 1 or stays at goal 0, and returns the goal's number. The mutant of that number returns another.
    fn branch(&mut self, is_taken: bool) -> Value {
        let goal = usize::from(is_taken);
        self.goals.insert(goal);
        Value::Int(goal as i64 + if self.mutant == Some(goal) { 10 } else { 0 })
    }

    fn call(&mut self, code: Code, call: &Call) -> Value {
        let given = call.receiver.as_deref().into_iter().chain(call.args.iter().map(|(_, value)| value));
        let args: Vec<Value> = given.map(|value| self.evaluate(code, value)).collect();
        self.goals.insert(0);
        code(self, call.op, &args)
    }

    fn evaluate(&mut self, code: Code, value: &Value) -> Value {
        match value {
            Value::Local(id) => self.results[id].clone(),
            Value::Call(call) => self.call(code, call),
            other => other.clone(),
        }
    }
}

struct FakeExecutor {
    subject: Subject,
    /// For each lane, whether it has sent the tree of a pattern. A real worker sends that only once.
    has_sent_tree: Vec<bool>,
    executions: u64,
}

impl FakeExecutor {
    fn execute(&mut self, case: &Case, mutant: Option<MutantId>, is_elsewhere: bool) -> (Run, Value) {
        self.executions += u64::from(!is_elsewhere);
        let (mut run, mut result) = (Run { mutant, is_elsewhere, ..Run::default() }, Value::None);
        for step in &case.steps {
            let Action::Call(call) = &step.action else { panic!("the subject has no use for {step:?}") };
            result = run.call(self.subject.code, call);
            run.results.insert(step.id, result.clone());
        }
        (run, result)
    }

    fn observe(&mut self, batch: &Batch, (case, mutants): &Trial, lane: usize, is_elsewhere: bool) -> Observation {
        let (mut run, result) = self.execute(case, None, is_elsewhere);
        run.operands.retain(|operand| batch.wanted.contains(&operand.site));
        for operand in &mut run.operands {
            if let OtherSide::Pattern { tree, .. } = &mut operand.other {
                tree.take_if(|_| std::mem::replace(&mut self.has_sent_tree[lane], true));
            }
        }
        let goals = Vec::from_iter(run.goals);
        let edits = Some((self.subject.suggest)(case)).filter(|edits| !edits.is_empty());
        let repair = |edits| Suggestion { reason: format!("{edits:?}"), aim: Aim::Repair, lines: Vec::new(), edits };
        let (operands, suggestions) = (run.operands, Vec::from_iter(edits.map(repair)));
        let seen = Observation { goals: goals.clone(), operands, suggestions, runs: 1, ..Observation::default() };
        if let Some(crash) = run.crash {
            return Observation { outcome: Outcome::Crash(crash), misfit: run.misfit, ..seen };
        }
        let killed = mutants.iter().filter(|mutant| self.execute(case, Some(**mutant), false).1 != result);
        let kills: Vec<Kill> = killed.map(|mutant| Kill { mutant: *mutant, checks: vec![0] }).collect();
        let has_detail = match batch.depth {
            Depth::Search => !kills.is_empty(),
            Depth::EveryMutant => kills.len() == mutants.len(),
            Depth::Checks | Depth::Fresh | Depth::Replay => true,
        };
        let root = variable(case.steps.last().unwrap().id);
        let check = Check {
            meaning: None,
            root,
            path: Vec::new(),
            test: Test::Equals(result),
            changed: true,
            is_essential: false,
            reload: None,
        };
        let detail = has_detail.then(|| Detail { checks: vec![check], kills, act_goals: goals, ..Detail::default() });
        Observation { outcome: Outcome::Returned(Type::Int), runs: 1 + mutants.len() as u64, detail, ..seen }
    }
}

impl Executor for FakeExecutor {
    fn run(&mut self, batch: &Batch) -> Result<Vec<Observation>, Stopped> {
        let share = batch.trials.len().div_ceil(self.subject.lanes);
        Ok(batch
            .trials
            .iter()
            .enumerate()
            .map(|(index, trial)| self.observe(batch, trial, index / share, false))
            .collect())
    }

    fn run_elsewhere(&mut self, batch: &Batch) -> Result<Vec<Observation>, Stopped> {
        Ok(batch.trials.iter().map(|trial| self.observe(batch, trial, 0, true)).collect())
    }

    fn spent(&self, executions: u64) -> f64 {
        executions as f64 / self.subject.budget as f64
    }
}

/// Spells a case as its calls, without receivers.
struct Calls;

impl Renderer for Calls {
    fn one_line(&self, catalog: &Catalog, case: &Case) -> Option<String> {
        let spelled = |call: &Call| {
            let args: Vec<String> = call.args.iter().map(|(_, value)| format!("{value:?}")).collect();
            format!("{}({})", catalog.operations[call.op].name, args.join(", "))
        };
        Some(case.calls().into_iter().map(spelled).collect::<Vec<_>>().join("; "))
    }

    fn outlines(&self, model: &TestModel) -> Vec<Outline> {
        model.cases.iter().map(|case| Outline { shape: case.key.to_string(), cells: Vec::new() }).collect()
    }
}

fn path() -> RepoPath {
    RepoPath::new("subject").unwrap()
}

fn catalog(subject: &Subject) -> Catalog {
    let function = Function {
        is_vetted: false,
        name: "f".into(),
        line: 1,
        is_private: false,
        entry: 0,
        constants: Vec::new(),
        calls: Vec::new(),
        reads_input: false,
        reads_arguments: false,
        variables: Vec::new(),
        preparations: Vec::new(),
    };
    let goal = |id: GoalId| Goal {
        kind: GoalKind::Block,
        function: 0,
        parent: (id > 0).then_some(0),
        line: id as u32 + 1,
        fork: None,
        label: None,
    };
    Catalog {
        operations: (subject.operations)()
            .into_iter()
            .map(|operation| Operation { function: Some(0), ..operation })
            .collect(),
        classes: vec![Class { name: "Tank".into(), bases: vec![0], members: Vec::new() }],
        functions: vec![function],
        goals: (0..subject.goals).map(goal).collect(),
        sites: vec![Site { function: 0, goals: (1..subject.goals).collect() }],
        mutants: subject
            .mutants
            .iter()
            .map(|goal| Mutant { goal: *goal, line: *goal as u32 + 1, decides_outcome: true })
            .collect(),
        ..Catalog::default()
    }
}

/// The calls of each test that would be written, and the findings.
fn search(subject: Subject, seed: u64) -> (Vec<String>, Findings) {
    let (path, covered) = (path(), Covered::default());
    let request = SearchRequest {
        import: "subject",
        path: &path,
        symbols: Vec::new(),
        covered: &covered,
        taken_names: &[],
        seed,
    };
    let mut executor = FakeExecutor { subject, has_sent_tree: vec![false; subject.lanes], executions: 0 };
    let (suite, findings) = find_tests(catalog(&subject), &mut executor, &Calls, &request).unwrap();
    assert_eq!(findings.executions, executor.executions);
    let model = suite.model(&BTreeSet::new());
    let mut tests: Vec<String> =
        model.cases.iter().filter_map(|case| Calls.one_line(model.catalog, &case.selected.case)).collect();
    tests.sort();
    (tests, findings)
}

#[track_caller]
fn check(subject: Subject, expected: &[&str]) {
    for seed in SEEDS {
        assert_eq!(search(subject, seed).0, expected, "seed {seed}");
    }
}

#[test]
fn finds_a_string_that_only_a_comparison_reveals() {
    let code: Code = |run, _, args| {
        run.compare(args[0].clone(), OtherSide::Equal(Value::text("zx-81")));
        run.branch(args[0] == Value::text("zx-81"))
    };
    check(Subject { operations: || takes(Type::Str), code, ..SUBJECT }, &[r#"f(Str("apple"))"#, r#"f(Str("zx-81"))"#]);
}

#[test]
fn solves_for_a_number_that_is_derived_from_the_input() {
    let code: Code = |run, _, args| {
        let derived = int(&args[0]).saturating_mul(7).saturating_add(3);
        run.compare(Value::Int(derived), OtherSide::Equal(Value::Int(8641)));
        run.branch(derived == 8641)
    };
    check(Subject { code, ..SUBJECT }, &["f(Int(1234))", "f(Int(3))"]);
}

#[test]
fn keeps_the_boundary_only_if_a_mutant_needs_it() {
    let code: Code = |run, _, args| {
        run.compare(args[0].clone(), OtherSide::Equal(Value::Int(4871)));
        run.branch(int(&args[0]) >= 4871 + i64::from(run.mutant == Some(2)))
    };
    check(Subject { code, mutants: &[0, 1, 0], ..SUBJECT }, &["f(Int(3))", "f(Int(4871))"]);
    for seed in SEEDS {
        let (tests, _) = search(Subject { code, ..SUBJECT }, seed);
        assert!(tests.len() == 2 && !tests.contains(&"f(Int(4871))".to_owned()), "seed {seed}: {tests:?}");
    }
}

#[test]
fn kills_a_mutant_that_the_simplest_input_does_not_notice() {
    let code: Code = |run, _, args| Value::Int(if run.mutant.is_some() { int(&args[0]) } else { int(&args[0]).abs() });
    for seed in SEEDS {
        let (tests, _) = search(Subject { code, goals: 1, mutants: &[0], ..SUBJECT }, seed);
        assert!(matches!(&tests[..], [only] if only.starts_with("f(Int(-")), "seed {seed}: {tests:?}");
    }
}

#[test]
fn finds_the_shortest_sequence_of_method_calls() {
    let operations = || {
        let new = Operation::new("Tank", Form::Construct(Symbol::new("subject", "Tank")), Vec::new());
        let method =
            |name: &str| Operation { receiver: Some(0), ..Operation::new(name, Form::Method(name.into()), Vec::new()) };
        vec![
            Operation { returns: Type::Instance(0), is_target: false, ..new },
            Operation { changes_state: true, returns: Type::None, is_target: false, ..method("fill") },
            method("is_full"),
        ]
    };
    let code: Code = |run, op, args| match op {
        0 => {
            run.objects.push(0);
            Value::Int(run.objects.len() as i64 - 1)
        }
        1 => {
            run.objects[int(&args[0]) as usize] += 1;
            Value::None
        }
        _ => run.branch(run.objects[int(&args[0]) as usize] >= 3),
    };
    check(Subject { operations, code, ..SUBJECT }, &["Tank(); fill(); fill(); fill(); is_full()", "Tank(); is_full()"]);
}

#[test]
fn repairs_one_crash_after_another() {
    let code: Code = |run, _, args| {
        let (given, wanted) = match &args[0] {
            Value::Dict(pairs) => match ["zone", "quota"]
                .map(Value::text)
                .into_iter()
                .find(|key| pairs.iter().all(|(held, _)| held != key))
            {
                Some(key) => (Type::Dict(Box::new(Type::Any), Box::new(Type::Any)), Wanted::Key(key)),
                None => return run.branch(true),
            },
            other => {
                (Type::OneOf(vec![other.clone()]), Wanted::Kind(Type::Dict(Box::new(Type::Str), Box::new(Type::Int))))
            }
        };
        let (name, kind) = ("Error".to_owned(), CrashKind::WrongType);
        run.crash = Some(Crash { name, kind, place: None, in_own_code: true, is_hidden: false });
        run.misfit = Some(Misfit { place: format!("{wanted:?}").len() as u32, given, wanted });
        Value::None
    };
    let operations = || {
        let mut operations = takes(Type::Any);
        operations[0].params[0].is_declared = false;
        operations
    };
    for seed in SEEDS {
        let (tests, _) = search(Subject { operations, code, ..SUBJECT }, seed);
        let has_only_those = |test: &String| test.contains("zone") && test.contains("quota") && !test.contains("name");
        assert!(matches!(&tests[..], [only] if has_only_those(only)), "seed {seed}: {tests:?}");
    }
}

#[test]
fn starts_with_the_plainest_values_so_that_many_checks_pass_at_once() {
    const NAMES: [&str; 8] = ["email", "url", "country", "currency", "version", "date", "host", "encoding"];
    let operations = || {
        let params = NAMES.iter().map(|name| Param::new(name, Type::Str)).collect();
        vec![Operation::new("f", Form::Function(Symbol::new("subject", "f")), params)]
    };
    let code: Code = |run, _, args| {
        let is_usual = |(name, value): (&&str, &Value)| {
            value
                .as_text()
                .is_some_and(|text| words::for_name(name)[..3.min(words::for_name(name).len())].contains(&&*text))
        };
        run.branch(NAMES.iter().zip(args).all(is_usual))
    };
    for seed in SEEDS {
        assert_eq!(search(Subject { operations, code, budget: 1000, ..SUBJECT }, seed).0.len(), 2, "seed {seed}");
    }
}

#[test]
fn finds_a_number_that_is_stored_in_four_bytes() {
    let code: Code = |run, _, args| {
        let Value::Bytes(bytes) = &args[0] else { panic!("{args:?} contradicts the declared type") };
        let magic = bytes.first_chunk().map(|first| i64::from(u32::from_le_bytes(*first)));
        magic.into_iter().for_each(|magic| run.compare(Value::Int(magic), OtherSide::Equal(Value::Int(0xFEED_FACE))));
        run.branch(magic == Some(0xFEED_FACE))
    };
    for seed in SEEDS {
        let (tests, _) = search(Subject { operations: || takes(Type::Bytes), code, ..SUBJECT }, seed);
        assert!(tests.iter().any(|test| test.contains("[206, 250, 237, 254")), "seed {seed}: {tests:?}");
    }
}

#[test]
fn gives_a_reader_what_its_writer_makes() {
    let operations = || {
        let function =
            |name: &str, param| Operation::new(name, Form::Function(Symbol::new("subject", name)), vec![param]);
        let writer = function("dumps", Param::new("number", Type::Int));
        vec![Operation { is_target: false, ..writer }, function("loads", Param::new("text", Type::Str))]
    };
    let code: Code = |run, op, args| match op {
        0 => Value::text("signed:9f3a"),
        _ => run.branch(args[0] == Value::text("signed:9f3a")),
    };
    check(
        Subject { operations, code, budget: 400, ..SUBJECT },
        &["dumps(Int(3)); loads(Local(0))", "loads(Str(\"hello world\"))"],
    );
}

#[test]
fn shrinks_a_list_to_two_different_items() {
    let code: Code = |run, _, args| run.branch(args[0].children().into_iter().any(|item| int(item) < -1));
    let operations = || takes(Type::List(Box::new(Type::Int)));
    for seed in SEEDS {
        let (tests, _) = search(Subject { operations, code, ..SUBJECT }, seed);
        let has_two = |test: &String| test.matches("Int(").count() == 2 && test.matches("Int(3)").count() <= 1;
        assert!(tests.len() == 2 && tests.iter().all(has_two), "{tests:?}");
        assert_eq!(tests.concat().matches('-').count(), 1, "{tests:?}");
    }
}

#[test]
fn the_same_seed_gives_the_same_result_at_any_number_of_lanes() {
    let code: Code = |run, _, args| {
        let tree = Pattern::Sequence(["Q", "#", "123456789", "123456789"].map(|set| Pattern::OneOf(set.into())).into());
        run.compare(args[0].clone(), OtherSide::Pattern { source: "Q#..".into(), tree: Some(tree) });
        run.branch(args[0].as_text().is_some_and(|text| text.starts_with("Q#") && text.len() == 4))
    };
    let result = |lanes: usize, seed: u64| {
        let (tests, findings) = search(Subject { operations: || takes(Type::Str), code, lanes, ..SUBJECT }, seed);
        (tests, findings.executions)
    };
    let alone = result(1, 1);
    assert!(alone.0.iter().any(|test| test.contains("Q#")), "{alone:?}");
    assert_eq!([result(2, 1), result(5, 1)], [alone.clone(), alone.clone()]);
    assert_ne!(result(1, 2), alone);
}

#[test]
fn drops_a_case_that_ends_differently_on_another_machine() {
    let code: Code = |run, _, args| {
        let result = run.branch(int(&args[0]) < 0);
        if run.is_elsewhere && int(&args[0]) < 0 { Value::None } else { result }
    };
    check(Subject { code, ..SUBJECT }, &["f(Int(3))"]);
    assert!(search(Subject { code, ..SUBJECT }, 1).1.has_work_left);
}

#[test]
fn keeps_to_the_budget_while_goals_stay_out_of_reach() {
    let code: Code = |run, _, args| run.branch(args[0] == Value::text(""));
    for budget in [1000, 3000] {
        let (tests, findings) =
            search(Subject { operations: || takes(Type::Str), code, goals: 12, budget, ..SUBJECT }, 1);
        assert!((budget / 2..=budget).contains(&findings.executions), "{} of {budget}", findings.executions);
        assert_eq!(tests.len(), 2);
    }
}

#[test]
fn a_crash_is_reported_and_not_recorded() {
    fn crash_below_zero<const IS_HIDDEN: bool>(run: &mut Run, _: OpId, args: &[Value]) -> Value {
        let (name, place) = ("Overflow".to_owned(), Some(Place { path: path(), line: 2 }));
        let crash = Crash { name, kind: CrashKind::Bug, place, in_own_code: true, is_hidden: IS_HIDDEN };
        run.crash = (int(&args[0]) < 0).then_some(crash);
        run.branch(int(&args[0]) < 0)
    }
    let subjects: [(Code, &str); 2] = [
        (crash_below_zero::<false>, "raises Overflow"),
        (crash_below_zero::<true>, "hides its Overflow in a broad handler"),
    ];
    for (code, symptom) in subjects {
        let (tests, findings) = search(Subject { code, ..SUBJECT }, 1);
        assert_eq!(tests, ["f(Int(3))"]);
        let [suspicion] = &findings.suspicions[..] else { panic!("{findings:?}") };
        assert_eq!((suspicion.symptom.as_str(), suspicion.place.line), (symptom, 2));
        assert!(suspicion.reproduction.starts_with("f(Int(-"), "{suspicion:?}");
    }
}

const USER: OpId = 0;
const SIGN_IN: OpId = 1;

/// A page that a signed-in user gets, if its address holds the id of another user.
const APPLICATION: Subject = Subject {
    operations: || {
        let operation = |name: &str, param| Operation::new(name, Form::Function(Symbol::new("app", name)), vec![param]);
        let suggested = |hints: Vec<Value>| Param { hints, ..Param::new("value", Type::Suggested) };
        let user = operation("user", suggested(vec![Value::text("ada"), Value::text("bob")]));
        vec![
            Operation { stores_row: true, is_target: false, returns: Type::Instance(0), ..user },
            Operation { is_target: false, ..operation("sign_in", Param::new("user", Type::Instance(0))) },
            operation("get", suggested(vec![Value::Int(999)])),
        ]
    },
    code: |run, op, args| match op {
        USER => Value::None,
        SIGN_IN => {
            run.objects.push(1);
            Value::None
        }
        _ => run.branch(!run.objects.is_empty() && matches!(args[0], Value::Derived(..))),
    },
    suggest: |case| {
        let add = |id, op, args| Edit::Add { id, call: Call { op, receiver: None, args } };
        let id = Value::Derived(Box::new(Template::Argument(0)), vec![Value::Local(200)]);
        match (case.calls().iter().any(|call| call.op == SIGN_IN), case.values().contains(&&Value::Int(999))) {
            (false, _) => vec![add(200, USER, Vec::new()), add(201, SIGN_IN, vec![(0, Value::Local(200))])],
            (true, true) => vec![add(200, USER, Vec::new()), Edit::Replace { text: "999".into(), value: id }],
            (true, false) => Vec::new(),
        }
    },
    budget: 60,
    ..SUBJECT
};

#[test]
fn follows_suggestions_past_a_sign_in_and_to_a_row_in_a_few_runs() {
    for seed in SEEDS {
        let (tests, findings) = search(APPLICATION, seed);
        let deep = tests.iter().find(|test| test.contains("get(Derived(")).expect("the page is reached");
        // Rows come first, and each has samples of its own.
        let rows = deep.split_once("sign_in(Local(").expect("somebody signs in").0;
        let (ada, bob) = (r#"user(Str("ada")); "#, r#"user(Str("bob")); "#);
        assert!([ada, bob, &[ada, bob].concat()].contains(&rows) && deep.contains("[Local("), "{deep}");
        assert!(!findings.has_work_left);
    }
}
