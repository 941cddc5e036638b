//! Models written as pytest files, and cases written for the worker.

use std::collections::BTreeSet;

use insta::assert_snapshot;
use serde_json::json;
use testcraft_engine::Suite;
use testcraft_engine::case::{Action, Call, Value, variable};
use testcraft_engine::catalog::{CallStyle, Class, Form, OpId, Operation, Param, Type};
use testcraft_engine::model::SelectedCase;
use testcraft_engine::observation::{
    Access, Arguments, Check, Consumption, Depth, Detail, Observation, Outcome, Raised, Test,
};
use testcraft_engine::recipe::{Fake, Template};

use super::*;

const PRICE: OpId = 0;
const CART: OpId = 1;
const ADD: OpId = 2;
const LOCK: OpId = 3;
const MAILER: OpId = 4;

fn catalog() -> Catalog {
    let named = |name: &str| Symbol::new("shop", name);
    let optional = |name: &str| Param { is_required: false, ..Param::new(name, Type::Any) };
    let method = |name: &str, params| Operation {
        receiver: Some(0),
        ..Operation::new(&format!("Cart.{name}"), Form::Method(name.into()), params)
    };
    let maker =
        Template::Call(Box::new(Template::Value(Value::Name(Symbol::new("unittest.mock", "Mock")))), Vec::new());
    let fake = Fake { maker, name: "send".into(), stubs: vec!["return_value".into()], patch: Some("shop.send".into()) };
    complete_catalog(Catalog {
        operations: vec![
            Operation::new(
                "price",
                Form::Function(named("price")),
                vec![Param::new("item", Type::Any), optional("note")],
            ),
            Operation {
                returns: Type::Instance(0),
                ..Operation::new("Cart", Form::Construct(named("Cart")), vec![optional("owner")])
            },
            method("add", vec![Param::new("item", Type::Any)]),
            Operation { call_style: CallStyle::Entered, ..method("lock", Vec::new()) },
            Operation { is_target: false, ..Operation::new("send", Form::Fake(fake), vec![optional("answer")]) },
        ],
        classes: vec![Class { name: "Cart".into(), bases: vec![0], members: Vec::new() }],
        packages: vec!["shop".into()],
        ..Catalog::default()
    })
}

/// A method is called on the result of the first step.
fn call(op: OpId, args: impl IntoIterator<Item = Value>) -> Action {
    let receiver = [ADD, LOCK].contains(&op).then(|| Box::new(Value::Local(0)));
    Action::Call(Call { op, receiver, args: args.into_iter().enumerate().collect() })
}

fn case(actions: impl IntoIterator<Item = Action>) -> Case {
    let mut case = Case::default();
    actions.into_iter().for_each(|action| _ = case.push(action));
    case
}

fn check(root: &str, path: Vec<Access>, test: Test) -> Check {
    Check { root: root.to_owned(), path, test, changed: true, is_essential: true, reload: None, meaning: None }
}

fn asserting(case: Case, checks: Vec<Check>) -> SelectedCase {
    SelectedCase {
        purpose: Vec::new(),
        case,
        goals: Vec::new(),
        raised: None,
        detail: Detail { checks, ..Detail::default() },
        obligations: Vec::new(),
    }
}

fn returning(actions: impl IntoIterator<Item = Action>, expected: Value) -> SelectedCase {
    let case = case(actions);
    let result = variable(case.steps.last().unwrap().id);
    asserting(case, vec![check(&result, Vec::new(), Test::Equals(expected))])
}

fn raising(actions: impl IntoIterator<Item = Action>, message: &str) -> SelectedCase {
    let raised = Raised { class: Symbol::new("builtins", "ValueError"), message: Some(message.into()), line: None };
    SelectedCase { raised: Some(raised), ..asserting(case(actions), Vec::new()) }
}

fn suite(selection: Vec<SelectedCase>) -> Suite {
    Suite::new(catalog(), selection, &PythonRenderer, "shop", &[])
}

fn file(selection: Vec<SelectedCase>) -> String {
    pytest_file(&suite(selection).model(&BTreeSet::new())).source
}

#[test]
fn cases_that_differ_only_in_values_become_a_table() {
    let decimal = |digits: &str| Value::make("decimal", "Decimal", vec![Value::text(digits)]);
    assert_snapshot!(file(vec![
        raising([call(PRICE, [Value::Int(-1)])], "no item (-1)"),
        returning([call(PRICE, [Value::text("apple")])], decimal("0.50")),
        returning([call(PRICE, [Value::Int(1_000_000)])], decimal("19.99")),
        returning([call(PRICE, [Value::text("apple"), Value::Bool(true)])], Value::Tuple(vec![Value::None])),
    ]));
}

#[test]
fn set_up_that_three_tests_repeat_becomes_a_fixture() {
    let cart = || call(CART, [Value::text("ada.lovelace@example.com")]);
    let add = || call(ADD, [Value::text("apple")]);
    let has_one_item = check("v0", vec![Access::Attribute("items".into()), Access::Len], Test::Equals(Value::Int(1)));
    assert_snapshot!(file(vec![
        asserting(case([cart(), add()]), vec![has_one_item]),
        returning([cart(), add(), add()], Value::Int(2)),
        raising([cart(), call(LOCK, []), add()], "the cart is locked"),
    ]));
}

#[test]
fn the_clock_the_environment_and_calls_to_the_outside_are_held_still() {
    let setup = [Action::SetVariable("CURRENCY".into(), Value::text("EUR")), Action::Advance(Value::Int(7200))];
    let mut later = returning(setup.into_iter().chain([call(PRICE, [Value::Int(3)])]), Value::float(2.5));
    later.detail.patches = vec![("shop.datetime".into(), "datetime_now".into())];
    later.detail.unset = vec!["TAX".into()];
    let arguments = Arguments { args: vec![Value::text("ada")], keywords: Vec::new() };
    let checks = vec![
        check("a0", Vec::new(), Test::ByMethod("assert_called_once_with".into(), arguments)),
        check("stdout", Vec::new(), Test::Equals(Value::text("sent\n"))),
    ];
    let file_argument = Value::Temp { name: "notes.txt".into(), content: Some(Box::new(Value::text("café"))) };
    let sends = asserting(case([call(MAILER, [Value::Bool(true)]), call(PRICE, [file_argument])]), checks);
    assert_snapshot!(file(vec![later, sends]));
}

#[test]
fn long_lines_break_as_black_breaks_them() {
    let sentence = || Value::text("the quick brown fox jumps over the dog");
    let entry = |key: &str| (Value::text(key), Value::List(vec![sentence(), Value::Int(3)]));
    let mut lazy = returning([call(PRICE, [sentence(), sentence()])], Value::List(vec![sentence(); 3]));
    lazy.detail.consumed.insert("v0".into(), Consumption::Take);
    assert_snapshot!(file(vec![
        lazy,
        returning([call(PRICE, [Value::Dict(vec![entry("first"), entry("second")])])], Value::Bytes(vec![0; 24])),
        returning(
            [call(CART, []), call(ADD, [Value::Int(3)])],
            Value::text(format!("Items:\n{}", "one more apple, ".repeat(8)))
        ),
    ]));
}

#[test]
fn the_duplicate_of_a_rejected_test_does_not_take_its_place() {
    let selected = || raising([call(PRICE, [Value::Int(3)])], "no");
    let suite = suite(vec![selected(), selected()]);
    let keys = |without: &[usize]| -> Vec<usize> {
        pytest_file(&suite.model(&without.iter().copied().collect())).tests.iter().map(|test| test.key).collect()
    };
    assert_eq!(keys(&[]), [0]);
    assert!(keys(&[0]).is_empty());
}

#[test]
fn only_a_case_without_blocks_has_one_line() {
    let one_line = |actions: Vec<Action>| PythonRenderer.one_line(&catalog(), &case(actions));
    let add = || call(ADD, [Value::Int(0)]);
    assert_eq!(one_line(vec![call(CART, []), add()]).as_deref(), Some("Cart().add(0)"));
    assert_eq!(one_line(vec![call(CART, []), call(LOCK, []), add()]), None);
}

#[test]
fn the_worker_gets_source_and_its_failed_line_becomes_a_step() {
    let case = case([call(CART, []), call(MAILER, [Value::Int(7)]), call(ADD, [Value::text("apple")])]);
    let sent = WorkerCase::new(&catalog(), &(&case, vec![4]), Depth::Search);
    let setup = "v0 = S[\"shop:Cart\"]()\na1 = S[\"unittest.mock:Mock\"]()\nmonkeypatch.setattr(K[0], a1)\na1.return_value = K[1]\n";
    let expected = json!({
        "setup": setup, "act": "v2 = D('v2', v0.add(K[2]))\n", "constants": ["shop.send", 7, "apple"], "result": "v2",
        "roots": ["v0", "a1", "v2"], "fixtures": [], "tests_setup": false, "mutants": [4], "depth": "search",
        "calls": [[0, CART], [1, MAILER], [2, ADD]],
    });
    assert_eq!(serde_json::to_value(&sent).unwrap(), expected);
    let failed = sent.translate(Observation { outcome: Outcome::SetupFailed(3), ..Observation::default() });
    assert!(matches!(failed.outcome, Outcome::SetupFailed(1)), "{failed:?}");
}
