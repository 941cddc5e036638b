//! Spells the checks that a test asserts.

use testcraft_engine::case::{Make, Value};
use testcraft_engine::catalog::Catalog;
use testcraft_engine::observation::{Access, Arguments, Check, Test};

use super::expr::{Bracket, Expr, builtin, keyword, string, symbol, text};
use super::language::LANGUAGE;
use super::lower::literal;

pub(super) fn is_whole_message(check: &Check) -> bool {
    check.root == "error" && check.path == [Access::Str]
}

/// For a check of the calls to a method deep inside a fake: its name, and how much of the path leads to it.
pub(super) fn deep_mock(check: &Check) -> Option<(&str, usize)> {
    let is_record = |access: &Access| matches!(access, Access::Attribute(name) if name.starts_with("call_"));
    let whole = matches!(check.test, Test::ByMethod(..)).then_some(check.path.len());
    let length = check.path.iter().position(is_record).or(whole)?;
    match &check.path[..length] {
        [Access::Attribute(first), .., Access::Attribute(method)] if first == "return_value" => Some((method, length)),
        _ => None,
    }
}

/// A variable, or a name that is imported.
pub(super) fn root(name: &str) -> Expr {
    name.split_once(':').map_or_else(|| Expr::Var(name.to_owned()), |(module, path)| symbol(module, path))
}

pub(super) fn subject(root: Expr, path: &[Access]) -> Expr {
    path.iter().fold(root, |subject, access| match access {
        Access::Attribute(name) => subject.attribute(name),
        Access::Item(key) => subject.index(literal(key)),
        Access::Len => builtin("len", subject),
        Access::List => builtin("list", subject),
        Access::Dict => builtin("dict", subject),
        Access::Str => builtin("str", subject),
        Access::ReadText => subject.attribute("read_text").call(vec![keyword("encoding", string("utf-8"))]),
        Access::Child(name) => subject.binary("/", Expr::Str(name.clone())).parenthesised(),
        Access::Method(name, args) => subject.attribute(name).call(args.iter().map(literal).collect()),
        Access::Through(function, args) => {
            let subject = match subject {
                Expr::Group(Bracket::Parentheses, mut inner) => inner.remove(0),
                bare => bare,
            };
            Expr::Symbol(function.clone()).call([subject].into_iter().chain(args.iter().map(literal)).collect())
        }
    })
}

/// What follows `assert`.
pub(super) fn condition(catalog: &Catalog, check: &Check, subject: Expr) -> Expr {
    let stream = check.is_of_output().then_some(check.root.as_str());
    let column =
        check.attributes().next_back().or(stream).map_or("expected".to_owned(), |name| format!("expected_{name}"));
    let expected = |value: &Value| {
        let fits_a_table = LANGUAGE.is_plain(value) && !runs_the_module(catalog, value);
        if fits_a_table { literal(value).cell(&column) } else { literal(value) }
    };
    let listed = |given: &Arguments| {
        let keywords = given.keywords.iter().map(|(name, value)| keyword(name, expected(value)));
        given.args.iter().map(expected).chain(keywords).collect::<Vec<_>>()
    };
    match &check.test {
        Test::ByMethod(name, given) => subject.attribute(name).call(listed(given)),
        Test::ByFunction(function, given) => {
            Expr::Symbol(function.clone()).call([vec![subject], listed(given)].concat())
        }
        Test::Equals(value) => subject.binary("==", expected(value)),
        Test::Approx(value) => subject.binary("==", text("pytest.approx").call(vec![expected(&rounded(value))])),
        Test::Is(value) => subject.binary("is", expected(value)),
        Test::Same(other) => subject.binary("is", Expr::Var(other.clone())),
        Test::Instance(class) => symbol("builtins", "isinstance").call(vec![subject, Expr::Symbol(class.clone())]),
        Test::StartsWith(start) => subject.attribute("startswith").call(vec![expected(start)]),
        Test::EndsWith(end) => subject.attribute("endswith").call(vec![expected(end)]),
        Test::Contains(part) => expected(part).binary("in", subject),
        Test::Nan => symbol("math", "isnan").call(vec![subject]),
    }
}

/// In a table a record's own constructor would run while the tests are being collected.
fn runs_the_module(catalog: &Catalog, value: &Value) -> bool {
    const STANDARD: [&str; 7] = ["builtins", "collections", "datetime", "decimal", "fractions", "pathlib", "uuid"];
    let is_standard = |make: &Make| STANDARD.contains(&make.callee.module.as_str());
    catalog.functions.iter().any(|function| ["__post_init__", "__new__"].contains(&&*function.name))
        && value.descendants().iter().any(|part| matches!(part, Value::Make(make) if !is_standard(make)))
}

/// To the digits that `pytest.approx` looks at, and one more.
fn rounded(value: &Value) -> Value {
    let mut value = value.clone();
    match &mut value {
        Value::Float(number) => number.0 = format!("{:.7e}", number.0).parse().unwrap_or(number.0),
        Value::Dict(pairs) => pairs.iter_mut().for_each(|(_, item)| *item = rounded(item)),
        other => other.children_mut().into_iter().for_each(|item| *item = rounded(item)),
    }
    value
}
