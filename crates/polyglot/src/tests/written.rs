//! Snapshots of the test files that are written.

use serde_json::json;

use super::read;
use crate::model::FileContext;
use crate::search::{Case, ObservedCase};
use crate::selection::SelectedCase;
use crate::value::Value;
use crate::{Dialect, Instrumented, JsConventions, Reach, Repository, Search, Source, TestFile, go, js};

const VITEST: JsConventions = JsConventions { is_vitest: true, imports_from: Some("vitest"), needs_endings: false };
const PRICE: &str = include_str!("../../../../fixtures/untested/billing/price.go");
const WALLET: &str = include_str!("../../../../fixtures/untested/billing/wallet.go");
const SHIPPING: &str = include_str!("../../../../fixtures/untested/store/src/shipping.ts");
const CART: &str = include_str!("../../../../fixtures/untested/legacy/lib/cart.js");

fn empty_file(source: &Source, habits: &JsConventions) -> TestFile {
    TestFile::new(source, &source.path, "", habits, Repository { files: &[], read: &|_| String::new() })
}

/// The file for these calls. Each is a function's name, its arguments, and the probe's answer.
fn written(file: (&str, &str), habits: &JsConventions, calls: Vec<(&str, Vec<Value>, serde_json::Value)>) -> String {
    read(&[file], |source| {
        let observed = |(name, args, outcome): (&str, _, _)| {
            let function = source.functions.iter().position(|function| function.name == name).unwrap();
            ObservedCase { case: Case { function, args }, outcome: serde_json::from_value(outcome).unwrap(), cost: 1 }
        };
        let observed = Vec::from_iter(calls.into_iter().map(observed));
        let selected = Vec::from_iter(observed.iter().map(|observed| SelectedCase { observed, label: None }));
        let tests = match &source.context {
            FileContext::Go(context) => go::tests(&source, context, &selected),
            FileContext::Js(_) => js::tests(&source, habits, &selected),
        };
        empty_file(&source, habits).joined(&tests).text()
    })
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn record(fields: &[(&str, Value)]) -> Value {
    Value::Record(fields.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect())
}

fn mock(answer: Option<Value>, is_async: bool) -> Value {
    Value::Mock { answer: answer.map(Box::new), is_async }
}

#[test]
fn go_tables() {
    let line = r#"{SKU: "A-100, (large", Quantity: 10, Cents: 250}"#;
    let (one, three) = (format!("[]Line{{{line}}}"), format!("[]Line{{{line}, {line}, {line}}}"));
    let lines = |count| vec![Value::List(vec![Value::Null; count]), Value::Code("Gold".into())];
    let calls = vec![
        ("Total", lines(1), json!({ "ending": "returns", "args": [one, "Gold"], "results": ["2125"] })),
        ("Total", lines(3), json!({ "ending": "returns", "args": [three, "Gold"], "results": ["6375"] })),
        (
            "Total",
            lines(0),
            json!({ "ending": "fails", "args": ["nil", "Gold"], "message": "empty", "error": "ErrEmpty" }),
        ),
        ("Total", lines(1), json!({ "ending": "fails", "args": [one, "Gold"], "message": "no quantity for \"A\"" })),
        (
            "Reference",
            vec![text(" é\"\n")],
            json!({ "ending": "returns", "args": ["\" é\\\"\\n\""], "results": ["\"É\\\"\""] }),
        ),
        ("Reference", vec![text("")], json!({ "ending": "throws", "args": ["\"\""], "message": "no name\t– at all" })),
    ];
    insta::assert_snapshot!(written(("price.go", PRICE), &JsConventions::default(), calls));
}

#[test]
fn go_table_with_a_fake() {
    let calls = r#"[]string{"Balance(\"ada\")", "Debit(\"ada\", 100)"}"#;
    let outcome = json!({
        "ending": "returns",
        "args": ["&fakeLedger{balanceResult: 100}", "false", "\"ada\"", "100"],
        "effects": [{ "param": 0, "path": ".calls", "value": calls }],
    });
    let args = vec![record(&[]), Value::Null, text("ada"), Value::Number(100.0)];
    insta::assert_snapshot!(written(
        ("wallet.go", WALLET),
        &JsConventions::default(),
        vec![("Wallet.Pay", args, outcome)]
    ));
}

#[test]
fn typescript_for_vitest() {
    let parcel = |grams| record(&[("grams", Value::Number(grams)), ("fragile", Value::Bool(true))]);
    let postage = |grams| vec![parcel(grams), text("standard"), Value::Number(5000.0)];
    let names =
        Value::List(["Ada Lovelace", "Grace Hopper", "Émilie \"du\" Châtelet", "Emmy Noether"].map(text).into());
    let shipped = |answer| vec![record(&[("send", mock(answer, true))]), text("ada@example.com"), Value::Number(2.0)];
    let sent =
        json!([{ "param": 0, "path": ".send", "calls": [r#""ada@example.com", "2 parcels are on their way""#] }]);
    let calls = vec![
        ("postage", postage(1.0), json!({ "ending": "returns", "results": ["0.30000000000000004"] })),
        ("postage", postage(2001.0), json!({ "ending": "throws", "message": "too heavy", "error": "RangeError" })),
        ("initials", vec![names], json!({ "ending": "returns", "results": ["\"AGÉE\""] })),
        (
            "Notifier.shipped",
            shipped(Some(Value::Bool(true))),
            json!({ "ending": "returns", "results": ["\"sent\""], "effects": sent }),
        ),
        ("Notifier.shipped", shipped(None), json!({ "ending": "throws", "message": "unavailable", "effects": sent })),
    ];
    insta::assert_snapshot!(written(("shipping.ts", SHIPPING), &VITEST, calls));
}

#[test]
fn common_js_for_jest() {
    let item = record(&[("price", Value::Number(2.5)), ("count", Value::Number(3.0)), ("gift-wrap", Value::Null)]);
    let (items, nothing) = (Value::List(vec![item; 2]), Value::Code("undefined".into()));
    let checkout = |answer| vec![items.clone(), record(&[("charge", mock(answer, false))]), nothing.clone()];
    let receipt =
        r#"{ name: "a, (b", lines: [{ price: 2.5, count: 3 }, { price: 2.5, count: 3 }], tags: new Set(["new"]) }"#;
    let charged = |calls: &[&str]| json!([{ "param": 1, "path": ".charge", "calls": calls }]);
    let changed = json!([{ "param": 0, "value": "[]" }]);
    let calls = vec![
        ("subtotal", vec![Value::List(Vec::new())], json!({ "ending": "returns", "results": [receipt] })),
        ("subtotal", vec![items.clone()], json!({ "ending": "returns", "results": ["undefined"], "effects": changed })),
        (
            "checkout",
            checkout(Some(nothing.clone())),
            json!({ "ending": "returns", "results": ["15"], "effects": charged(&["5", "10, { a: 1 }"]) }),
        ),
        (
            "checkout",
            checkout(Some(record(&[("id", text("A-100"))]))),
            json!({ "ending": "returns", "results": ["null"], "effects": charged(&[]) }),
        ),
        (
            "checkout",
            checkout(None),
            json!({ "ending": "throws", "message": "unavailable", "effects": charged(&["15"]) }),
        ),
    ];
    insta::assert_snapshot!(written(("cart.js", CART), &JsConventions::default(), calls));
}

#[test]
fn skeletons() {
    let skeleton = |source: Source| {
        let last = source.functions.last().unwrap();
        empty_file(&source, &VITEST).skeleton(&source, &[(last, last.why_uncallable.clone().unwrap())])
    };
    insta::assert_snapshot!(read(&[("price.go", PRICE)], skeleton) + &read(&[("shipping.ts", SHIPPING)], skeleton));
}

/// Searches a function that refuses more than 2000 grams, with a probe that is played here.
fn searched(source: Source) -> String {
    let (code, known) = (Instrumented::new(&source, &[1..=9]), Reach::default());
    let mut search = Search::new(&code, &known, 7);
    for _ in 0..3 {
        search.next_round().unwrap();
        let answer = |(number, case): (usize, &Case)| {
            let [Value::Number(grams)] = case.args[..] else { unreachable!() };
            let refusal = if source.dialect == Dialect::Go { "fails" } else { "throws" };
            let mut outcome = match grams > 2000.0 {
                true => json!({ "ending": refusal, "message": "too heavy", "hits": [0, 2] }),
                false => json!({ "ending": "returns", "results": [(grams * 2.0).to_string()], "hits": [0, 1] }),
            };
            (outcome["case"], outcome["args"], outcome["objects"]) =
                (json!(number), json!([grams.to_string()]), json!(true));
            format!("@@testcraft case {outcome}")
        };
        let answers = Vec::from_iter(search.pending.iter().enumerate().map(answer));
        assert!(search.record(&answers));
    }
    empty_file(&source, &VITEST).joined(&search.tests(&VITEST)).text()
}

#[test]
fn a_seeded_search() {
    let go = "package post\n\nimport \"errors\"\n\nfunc Fee(grams int) (int, error) {\n\tif grams > 2000 {\n\
              \t\treturn 0, errors.New(\"too heavy\")\n\t}\n\treturn grams * 2, nil\n}\n";
    let script = "export function fee(grams: number) {\n  if (grams > 2000) throw new Error(\"too heavy\");\n  \
                  return grams * 2;\n}\n";
    insta::assert_snapshot!(read(&[("fee.go", go)], searched) + &read(&[("fee.ts", script)], searched));
}
