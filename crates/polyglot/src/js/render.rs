//! Writes JavaScript and TypeScript: tests for jest and vitest, skeletons of them, and the probe that runs the search's
//! cases.

use std::collections::BTreeSet;

use testcraft_domain::RepoPath;
use testcraft_render::js;
use testcraft_render::layout::Doc;

use super::ModuleInfo;
use super::imports::{Import, imports_text};
use super::module::specifier;
use crate::literal;
use crate::model::{FileContext, Function, Receiver, Source, lower_first};
use crate::naming::distinct_names;
use crate::search::{Case, Effect, Ending, Outcome};
use crate::selection::SelectedCase;
use crate::syntax::{Dialect, Parsed, shortened};
use crate::value::Value;

const PROBE: &str = include_str!("probe.js");
/// An argument or a call that is longer than this gets a variable of its own.
const MAX_INLINE_LENGTH: usize = 30;
/// The room that one line of `expect(…).toBe(…)` leaves for a call and its result.
const MAX_ASSERTION_LENGTH: usize = 52;
/// Numbers are compared to this many decimals, since later digits are rounding noise.
const EXACT_DECIMALS: usize = 9;
const BUILT_IN_ERRORS: [&str; 3] = ["RangeError", "SyntaxError", "TypeError"];
const RESERVED: [&str; 8] = ["expect", "it", "describe", "result", "vi", "jest", "this", "arguments"];

/// How a project writes its tests.
#[derive(Clone, Debug, Default)]
pub struct JsConventions {
    pub is_vitest: bool,
    /// Where `describe` and the like come from, if they are not global.
    pub imports_from: Option<&'static str>,
    /// Whether Node.js itself resolves the imports, and so needs their file extensions.
    pub needs_endings: bool,
}

impl JsConventions {
    pub fn mocks(&self) -> &'static str {
        if self.is_vitest { "vi" } else { "jest" }
    }
}

impl ModuleInfo {
    /// All that a test in `folder` may need. What it does not use is left out later.
    pub(crate) fn imports(&self, source: &Source, folder: &RepoPath, habits: &JsConventions) -> Vec<Import> {
        let is_require = self.is_common_js && !habits.is_vitest && !source.dialect.is_typescript();
        let import = |(local, (file, name)): (&String, &(RepoPath, String))| {
            let path = specifier(folder, file);
            let (stem, ending) = path.rsplit_once('.').unwrap_or((&path, ""));
            let ending = match ending {
                "mjs" | "mts" => ".mjs",
                "cjs" | "cts" => ".cjs",
                "js" if habits.needs_endings => ".js",
                _ => self.has_endings.unwrap_or(if habits.needs_endings && habits.is_vitest { ".js" } else { "" }),
            };
            Import { from: format!("{stem}{ending}"), names: [(local.clone(), name.clone())].into(), is_require }
        };
        let names = ["afterEach", "beforeEach", "describe", "expect", "it", "test", habits.mocks()]
            .map(|name| (name.into(), name.into()));
        let runner = habits.imports_from.map(|from| Import { from: from.to_owned(), names: names.into(), is_require });
        runner.into_iter().chain(self.names.iter().map(import)).collect()
    }
}

/// A group of tests for each function, without the imports.
pub(crate) fn tests(source: &Source, habits: &JsConventions, selected: &[SelectedCase]) -> String {
    let group = |siblings: &[SelectedCase]| {
        let function = &source.functions[siblings[0].observed.case.function];
        let test = |(case, name): (&SelectedCase, String)| {
            let link = match &case.label {
                Some(label) if name.starts_with(label) => " when ",
                _ if name.is_empty() || name.starts_with(' ') => "",
                _ => " for ",
            };
            let title = format!("{}{link}{name}", verb(function, &case.observed.outcome));
            js::test(&title, function.is_async, &statements(source, habits, case, siblings))
        };
        js::describe(&function.name, siblings.iter().zip(distinct_names(function, siblings)).map(test))
    };
    Vec::from_iter(selected.chunk_by(|a, b| a.observed.case.function == b.observed.case.function).map(group)).join("\n")
}

/// A test that is still to do for each function, with the reason why none was written.
pub(crate) fn skeleton(functions: &[(&Function, String)]) -> String {
    let test = |(function, reason): &(&Function, String)| {
        let note = format!("// testcraft wrote no test, since {}.", shortened(reason, 100));
        js::describe(&function.name, [format!("  {note}\n  it.todo(\"does what its callers expect\");\n")])
    };
    Vec::from_iter(functions.iter().map(test)).join("\n")
}

/// A test file that runs the cases of `round` and prints their outcomes.
pub(crate) fn probe(source: &Source, imports: &[Import], cases: &[Case], round: &str) -> String {
    let entry = |function: &Function| {
        let args = Vec::from_iter((0..function.params.len()).map(|index| Doc::text(format!("args[{index}]"))));
        let call = || function.call(source.dialect, &args, None).flat();
        match function.why_uncallable {
            Some(_) => "null,".to_owned(),
            None => format!("[{}, (args) => {}],", function.is_async, call()),
        }
    };
    let spelled = |value: &Value| {
        if let Value::Code(code) = value { Some(format!("{}: () => {code},", js::string(code))) } else { None }
    };
    let spelled: BTreeSet<String> =
        cases.iter().flat_map(|case| &case.args).flat_map(Value::parts).filter_map(spelled).collect();
    let (entries, spelled): (String, String) =
        (source.functions.iter().map(entry).collect(), spelled.into_iter().collect());
    let test = format!(
        "it(\"explores\", () => __testcraftExplore([{entries}], {{{spelled}}}, JSON.parse({})), 600000);",
        js::string(round)
    );
    format!("// @ts-nocheck\n{}{test}\n{PROBE}", imports_text(imports, &|name| test.contains(name)))
}

pub(crate) fn has_single_quotes(file: &Parsed) -> bool {
    file.nodes_of_kind("string").map(|string| if file.of(string).starts_with('\'') { 1 } else { -1 }).sum::<i32>() > 0
}

/// The text with single quotes around each string that then needs no escapes.
pub(crate) fn with_single_quotes(dialect: Dialect, text: &str) -> String {
    let parsed = Parsed::new(dialect, text);
    let plain = parsed.nodes_of_kind("string").filter(|string| !parsed.of(*string).contains(['\'', '\\']));
    parsed.spliced(plain.map(|string| (string.byte_range(), parsed.of(string).replace('"', "'"))))
}

/// The body of one test. `siblings` are all the cases of its function.
fn statements(source: &Source, habits: &JsConventions, selected: &SelectedCase, siblings: &[SelectedCase]) -> Vec<Doc> {
    let (case, outcome) = (&selected.observed.case, &selected.observed.outcome);
    let (function, mut statements, mut args) = (&source.functions[case.function], Vec::new(), Vec::new());
    let class = function.owner();
    let object = if lower_first(class) == class { "subject".to_owned() } else { lower_first(class) };
    let variables = function.variables(&[&RESERVED[..], &[class, &object]].concat());
    for (index, (arg, name)) in case.args.iter().zip(&variables).enumerate() {
        let value = arg.to_js(habits.mocks());
        let text = value.flat();
        // TypeScript would widen the strings in a variable, so that they no longer fit a union of literals.
        let needs_type = source.dialect.is_typescript()
            && matches!(function.receiver, Receiver::None)
            && text.contains('"')
            && !text.contains(".fn(")
            && !text.starts_with('"');
        let is_worth_a_name =
            outcome.effects.iter().any(|effect| effect.param == index) || text.len() > MAX_INLINE_LENGTH;
        if is_worth_a_name && (!needs_type || !outcome.effects.is_empty()) {
            let annotation =
                if needs_type { format!(": Parameters<typeof {}>[{index}]", function.name) } else { String::new() };
            statements.push(js::constant(&format!("{name}{annotation}"), value));
            args.push(Doc::text(name));
        } else {
            args.push(value);
        }
    }
    statements.extend(function.make_receiver(source.dialect, &args).map(|made| js::constant(&object, made)));
    statements.extend((!statements.is_empty()).then(|| Doc::text("")));
    statements.extend(call_assertions(source, function, outcome, function.call(source.dialect, &args, Some(&object))));
    // That a mock was not called is worth asserting only if another case calls it.
    let ever_happens = |effect: &&Effect| {
        let mut all = siblings.iter().flat_map(|sibling| &sibling.observed.outcome.effects);
        all.any(|other| other.has_happened() && (other.param, &other.path) == (effect.param, &effect.path))
    };
    let has_typed_mocks = habits.imports_from == Some("@jest/globals") && source.dialect.is_typescript();
    let values = |text: &String| literal::expressions(Dialect::JavaScript, text);
    for effect in outcome.effects.iter().filter(ever_happens) {
        let subject = format!("{}{}", variables[effect.param], effect.path);
        statements.push(match effect.calls.as_deref() {
            None => js::expect(subject, "toEqual", values(&effect.value)),
            Some([]) => js::expect(subject, "not.toHaveBeenCalled", []),
            Some([only]) if !has_typed_mocks => js::expect(subject, "toHaveBeenCalledWith", values(only)),
            Some(calls) => {
                js::expect(subject + ".mock.calls", "toEqual", [js::array(calls.iter().map(values).map(js::array))])
            }
        });
    }
    statements
}

/// The statements that make the call, and assert what it returns or throws.
fn call_assertions(source: &Source, function: &Function, outcome: &Outcome, call: Doc) -> Vec<Doc> {
    let settled = |matcher, expected| Doc::text("await ").then(js::expect(call.clone(), matcher, expected));
    let deferred = |matcher, expected| js::expect(Doc::text("() => ").then(call.clone()), matcher, expected);
    if outcome.ending == Ending::Throws {
        let throws = |expected| match function.is_async {
            true => settled("rejects.toThrow", expected),
            false => deferred("toThrow", expected),
        };
        let message = (!outcome.message.is_empty()).then(|| js::string(&outcome.message).into());
        let is_imported =
            matches!(&source.context, FileContext::Js(context) if context.names.contains_key(&outcome.error));
        // Asserting the class takes a second call, which the mocks would count.
        let asserts_class = (is_imported || BUILT_IN_ERRORS.contains(&&*outcome.error))
            && !outcome.effects.iter().any(Effect::has_happened);
        let class = asserts_class.then(|| throws(Some(Doc::text(&outcome.error))));
        return [throws(message)].into_iter().chain(class).collect();
    }
    let awaited = Doc::text(if function.is_async { "await " } else { "" }).then(call.clone());
    let length = call.flat().len();
    match outcome.results.first().map_or("undefined", String::as_str) {
        "undefined" if function.is_async => vec![settled("resolves.toBeUndefined", None)],
        "undefined" if function.is_void => vec![deferred("not.toThrow", None)],
        result if length > MAX_INLINE_LENGTH && length + result.len() > MAX_ASSERTION_LENGTH => {
            vec![js::constant("result", awaited), "".into(), equality("result".into(), result)]
        }
        result => vec![equality(awaited, result)],
    }
}

/// Asserts that `subject` is `result`, with the matcher that suits that value.
fn equality(subject: Doc, result: &str) -> Doc {
    let (matcher, expected) = match (result, inexact(result)) {
        ("undefined", _) => ("toBeUndefined", Vec::new()),
        ("null", _) => ("toBeNull", Vec::new()),
        (_, Some(near)) => ("toBeCloseTo", vec![near.to_string().into(), EXACT_DECIMALS.to_string().into()]),
        _ if result.starts_with(['[', '{']) || result.starts_with("new ") => {
            ("toEqual", literal::expressions(Dialect::JavaScript, result))
        }
        _ => ("toBe", vec![result.into()]),
    };
    js::expect(subject, matcher, expected)
}

/// The number rounded, if it has more decimals than can be relied on.
fn inexact(result: &str) -> Option<f64> {
    let (_, decimals) = result.split_once('.')?;
    let number: f64 = result.parse().ok().filter(|_| decimals.len() > EXACT_DECIMALS)?;
    format!("{number:.0$}", EXACT_DECIMALS + 1).parse().ok()
}

/// The start of a test's title, such as "returns 3" or "throws".
fn verb(function: &Function, outcome: &Outcome) -> String {
    let called = outcome.effects.iter().rfind(|effect| effect.has_happened());
    match (outcome.ending, outcome.results.first().map_or("undefined", String::as_str), called) {
        (Ending::Throws, ..) => if function.is_async { "rejects" } else { "throws" }.to_owned(),
        (_, "undefined", Some(effect)) => {
            let name = &function.params[effect.param].name;
            if effect.calls.is_some() { format!("calls {name}{}", effect.path) } else { format!("changes {name}") }
        }
        (_, result, _) if result.len() <= 20 => format!("returns {}", result.replace('"', "'")),
        (_, result, _) => match result.chars().next() {
            Some('[') => "returns a list".into(),
            Some('"') => "returns a text".into(),
            Some('{' | 'n') => "returns an object".into(),
            _ => "returns a number".into(),
        },
    }
}
