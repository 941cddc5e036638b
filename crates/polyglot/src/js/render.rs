//! Tests for jest and vitest, skeletons of them, and the test that runs the engine's cases.

use std::collections::BTreeSet;

use testcraft_domain::RepoPath;

use super::Home;
use super::imports::{Import, imports_text};
use super::module::specifier;
use crate::cover::Chosen;
use crate::fold::folded;
use crate::model::{Function, Source, lower_first};
use crate::naming::{distinct_names, inputs_in_words};
use crate::search::{Case, Effect, Ending, Outcome, Tried};
use crate::syntax::{Dialect, Parsed, quoted, shortened, spliced};
use crate::value::Value;

const PROBE: &str = include_str!("probe.js");
const WIDTH: usize = 80;
/// Beyond these, digits are noise.
const EXACT_DECIMALS: usize = 9;
const CLASSES: [&str; 3] = ["RangeError", "SyntaxError", "TypeError"];
const RESERVED: [&str; 8] = ["expect", "it", "describe", "result", "vi", "jest", "this", "arguments"];

/// How a project writes its tests.
#[derive(Clone, Debug, Default)]
pub struct Habits {
    pub is_vitest: bool,
    /// Where `describe` and the like come from, if they are not global.
    pub imports_from: Option<&'static str>,
    /// Node.js itself resolves the imports, and so needs their endings.
    pub needs_endings: bool,
}

impl Habits {
    pub fn mocks(&self) -> &'static str {
        if self.is_vitest { "vi" } else { "jest" }
    }
}

impl Home {
    /// All that a test in `folder` may need. What it does not use is left out later.
    pub(crate) fn imports(&self, source: &Source, folder: &RepoPath, habits: &Habits) -> Vec<Import> {
        let is_require = self.is_common_js && !habits.is_vitest && !source.dialect.is_typescript();
        let own = |(local, (file, name)): (&String, &(RepoPath, String))| {
            let path = specifier(folder, file);
            let (stem, ending) = path.rsplit_once('.').unwrap_or((&path, ""));
            let ending = match ending {
                "mjs" | "mts" => ".mjs",
                "cjs" | "cts" => ".cjs",
                "js" if habits.needs_endings => ".js",
                _ => self.has_endings.unwrap_or(if habits.needs_endings && habits.is_vitest { ".js" } else { "" }),
            };
            Import {
                from: format!("{stem}{ending}"),
                names: BTreeSet::from([(local.clone(), name.clone())]),
                is_require,
            }
        };
        let names = ["afterEach", "beforeEach", "describe", "expect", "it", "test", habits.mocks()]
            .map(|name| (name.into(), name.into()));
        let runner = habits.imports_from.map(|from| Import { from: from.to_owned(), names: names.into(), is_require });
        runner.into_iter().chain(self.names.iter().map(own)).collect()
    }
}

/// Without the imports.
pub(crate) fn tests(source: &Source, habits: &Habits, chosen: &[Chosen]) -> String {
    let group = |own: &[Chosen]| {
        let siblings = own;
        let function = &source.functions[own[0].tried.case.function];
        let words =
            Vec::from_iter(own.iter().map(|own| (own.label.clone(), inputs_in_words(function, &own.tried.case))));
        let test = |(own, name): (&Chosen, String)| {
            let link = if own.label.as_ref().is_some_and(|label| name.starts_with(label)) {
                " when "
            } else if name.is_empty() || name.starts_with(' ') {
                ""
            } else {
                " for "
            };
            test(
                source,
                function,
                own.tried,
                siblings,
                &format!("{}{link}{name}", verb(function, &own.tried.outcome)),
                habits,
            )
        };
        let tests: Vec<String> = own.iter().zip(distinct_names(&words)).map(test).collect();
        format!("describe({}, () => {{\n{}}});\n", quoted(&function.name), tests.join("\n"))
    };
    Vec::from_iter(chosen.chunk_by(|a, b| a.tried.case.function == b.tried.case.function).map(group)).join("\n")
}

pub(crate) fn skeleton(functions: &[(&Function, String)]) -> String {
    let test = |(function, reason): &(&Function, String)| {
        let note = format!("// testcraft wrote no test, since {}.", shortened(reason, 100));
        format!(
            "describe({}, () => {{\n  {note}\n  it.todo(\"does what its callers expect\");\n}});\n",
            quoted(&function.name)
        )
    };
    Vec::from_iter(functions.iter().map(test)).join("\n")
}

/// With the cases in it.
pub(crate) fn probe(source: &Source, imports: &[Import], cases: &[Case], round: &str) -> String {
    let entry = |function: &Function| {
        let args: Vec<String> = (0..function.params.len()).map(|at| format!("args[{at}]")).collect();
        let call = function.call(&args, &function.call(&args, "").0.unwrap_or_default()).1;
        if function.obstacle.is_some() {
            "null,".to_owned()
        } else {
            format!("[{}, (args) => {call}],", function.is_async)
        }
    };
    let spelled = |value: &Value| {
        if let Value::Spelled(code) = value { Some(format!("{}: () => {code},", quoted(code))) } else { None }
    };
    let spelled: BTreeSet<String> =
        cases.iter().flat_map(|case| &case.args).flat_map(Value::parts).filter_map(spelled).collect();
    let (entries, spelled): (String, String) =
        (source.functions.iter().map(entry).collect(), spelled.into_iter().collect());
    let test = format!(
        "it(\"explores\", () => __testcraftExplore([{entries}], {{{spelled}}}, JSON.parse({})), 600000);",
        quoted(round)
    );
    format!("// @ts-nocheck\n{}{test}\n{PROBE}", imports_text(imports, &|name| test.contains(name)))
}

pub(crate) fn has_single_quotes(file: &Parsed) -> bool {
    let strings = file.nodes().into_iter().filter(|node| node.kind() == "string");
    strings.map(|own| if file.of(own).starts_with('\'') { 1 } else { -1 }).sum::<i32>() > 0
}

/// Wherever that takes no escapes.
pub(crate) fn with_single_quotes(dialect: Dialect, text: &str) -> String {
    let parsed = Parsed::new(dialect, text);
    let plain =
        parsed.nodes().into_iter().filter(|own| own.kind() == "string" && !parsed.of(*own).contains(['\'', '\\']));
    spliced(
        &parsed.text,
        0..parsed.text.len(),
        plain.map(|own| (own.byte_range(), parsed.of(own).replace('"', "'"))).collect(),
    )
}

fn test(
    source: &Source,
    function: &Function,
    tried: &Tried,
    siblings: &[Chosen],
    title: &str,
    habits: &Habits,
) -> String {
    let (outcome, mut lines) = (&tried.outcome, Vec::new());
    let (class, mut args) = (function.name.split('.').next().unwrap_or_default(), Vec::new());
    let object = if lower_first(class) == class { "subject".to_owned() } else { lower_first(class) };
    let variables = function.variables(&[&RESERVED[..], &[class, &object]].concat());
    for (at, (arg, name)) in tried.case.args.iter().zip(&variables).enumerate() {
        let literal = arg.to_js(habits.mocks());
        let is_named = outcome.effects.iter().any(|effect| effect.param == at) || literal.len() > 30;
        // TypeScript would widen the literals in a variable, and those of a union would no longer fit.
        let kind = match (
            source.dialect.is_typescript()
                && literal.contains('"')
                && !literal.contains(".fn(")
                && !literal.starts_with('"'),
            &function.receiver,
        ) {
            (true, crate::model::Receiver::None) => format!(": Parameters<typeof {}>[{at}]", function.name),
            _ => String::new(),
        };
        let is_named = is_named && (kind.is_empty() || !outcome.effects.is_empty());
        lines.extend(is_named.then(|| format!("const {name}{kind} = {literal};")));
        args.push(if is_named { name.clone() } else { literal });
    }
    let (made, call) = function.call(&args, &object);
    lines.extend(made.map(|made| format!("const {object} = {made};")));
    lines.extend((!lines.is_empty()).then(String::new));
    let wait = if function.is_async { "await " } else { "" };
    let thrown = if outcome.message.is_empty() { String::new() } else { quoted(&outcome.message) };
    lines.push(match (outcome.ending, outcome.results.first().map_or("undefined", String::as_str)) {
        (Ending::Throws, _) if function.is_async => format!("await expect({call}).rejects.toThrow({thrown});"),
        (Ending::Throws, _) => format!("expect(() => {call}).toThrow({thrown});"),
        (_, "undefined") if function.is_async => format!("await expect({call}).resolves.toBeUndefined();"),
        (_, "undefined") if function.is_void => format!("expect(() => {call}).not.toThrow();"),
        (_, result) if call.len() > 30 && call.len() + result.len() > 52 => {
            format!("const result = {wait}{call};\n\nexpect(result).{};", matcher(result))
        }
        (_, result) => format!("expect({wait}{call}).{};", matcher(result)),
    });
    let is_known = matches!(&source.home, crate::model::Home::Js(home) if home.names.contains_key(&outcome.error));
    // A second call would be one more for the mocks.
    if outcome.ending == Ending::Throws
        && (is_known || CLASSES.contains(&&*outcome.error))
        && !outcome.effects.iter().any(Effect::is_felt)
    {
        lines.extend(
            lines
                .last()
                .map(|line| line.replace(&format!(".toThrow({thrown});"), &format!(".toThrow({});", outcome.error))),
        );
    }
    // That a mock was not called says something only if another case calls it.
    let is_ever_felt = |effect: &&Effect| {
        let mut all = siblings.iter().flat_map(|own| &own.tried.outcome.effects);
        all.any(|other| other.is_felt() && (other.param, &other.path) == (effect.param, &effect.path))
    };
    for effect in outcome.effects.iter().filter(is_ever_felt) {
        let subject = format!("{}{}", variables[effect.param], effect.path);
        let is_strict = habits.imports_from == Some("@jest/globals") && source.dialect.is_typescript();
        lines.push(match effect.calls.as_deref() {
            None => format!("expect({subject}).toEqual({});", effect.value),
            Some([]) => format!("expect({subject}).not.toHaveBeenCalled();"),
            Some([only]) if !is_strict => format!("expect({subject}).toHaveBeenCalledWith({only});"),
            Some(calls) => format!("expect({subject}.mock.calls).toEqual([[{}]]);", calls.join("], [")),
        });
    }
    let body: String = lines
        .join("\n")
        .lines()
        .map(|line| if line.is_empty() { "\n".into() } else { folded(line, "    ", "  ", WIDTH) })
        .collect();
    format!("  it({}, {}() => {{\n{body}  }});\n", quoted(title), if function.is_async { "async " } else { "" })
}

fn matcher(result: &str) -> String {
    match result {
        "undefined" => "toBeUndefined()".into(),
        "null" => "toBeNull()".into(),
        _ if result.starts_with(['[', '{']) || result.starts_with("new ") => format!("toEqual({result})"),
        _ => inexact(result).map_or(format!("toBe({result})"), |near| format!("toBeCloseTo({near}, {EXACT_DECIMALS})")),
    }
}

fn inexact(result: &str) -> Option<f64> {
    let number: f64 = result
        .parse()
        .ok()
        .filter(|_| result.split_once('.').is_some_and(|(_, digits)| digits.len() > EXACT_DECIMALS))?;
    format!("{number:.0$}", EXACT_DECIMALS + 1).parse().ok()
}

fn verb(function: &Function, outcome: &Outcome) -> String {
    let called = outcome.effects.iter().rfind(|effect| effect.is_felt());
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
