//! Table-driven tests, skeletons of them, and the test that runs the engine's cases.

use std::collections::BTreeSet;

use testcraft_domain::upper_first;

use super::Home;
use crate::cover::Chosen;
use crate::fold::folded;
use crate::model::{Function, Param, Receiver, Source, Type, lower_first};
use crate::naming::{distinct_names, inputs_in_words};
use crate::search::{Ending, Outcome};
use crate::syntax::quoted;

pub(super) const GENERIC: &str = "it is generic";
const WIDTH: usize = 110;
const RESERVED: [&str; 16] = [
    "name",
    "type",
    "func",
    "range",
    "map",
    "case",
    "default",
    "go",
    "select",
    "var",
    "const",
    "package",
    "interface",
    "struct",
    "switch",
    "import",
];
/// Beyond these, the last digits differ from one processor to another.
const EXACT_DECIMALS: usize = 9;

/// One test function: the cases of one function that end alike.
struct Table<'a> {
    function: &'a Function,
    ending: Ending,
    rows: Vec<(String, &'a Outcome)>,
    columns: Vec<String>,
}

/// Something that each row expects.
struct Want {
    column: String,
    spelling: String,
    got: String,
    /// How the message of a failure starts.
    subject: String,
    values: Vec<String>,
}

/// Without its imports, which follow from what it uses.
pub(crate) fn tests(source: &Source, home: &Home, chosen: &[Chosen]) -> String {
    let mut tables = String::new();
    for own in chosen.chunk_by(|a, b| a.tried.case.function == b.tried.case.function) {
        let function = &source.functions[own[0].tried.case.function];
        for group in own.chunk_by(|a, b| a.tried.outcome.ending == b.tried.outcome.ending) {
            let words =
                Vec::from_iter(group.iter().map(|own| (own.label.clone(), inputs_in_words(function, &own.tried.case))));
            let names = distinct_names(&words).into_iter().map(|name| match name.as_str() {
                "" => "typical values".to_owned(),
                _ if name.starts_with(' ') => format!("typical values{name}"),
                _ => name,
            });
            let rows = names.zip(group.iter().map(|own| &own.tried.outcome)).collect();
            tables += &Table::new(function, group[0].tried.outcome.ending, rows).text("");
        }
    }
    let used = home.fakes.iter().filter(|fake| tables.contains(&format!("*{}\n", fake.name)));
    used.map(|fake| format!("\n{}", fake.source)).collect::<String>() + &tables
}

/// An empty table for each function, with the reason why it is empty.
pub(crate) fn skeleton(home: &Home, functions: &[(&Function, String)]) -> String {
    let test = |(function, reason): &(&Function, String)| {
        let skip = format!("\tt.Skip({})\n", quoted(&format!("TODO: add cases. testcraft wrote none, since {reason}")));
        let has_fake = |param: &Param| home.fakes.iter().any(|fake| param.spelling == format!("*{}", fake.name));
        // `go vet` objects to a function in a message.
        let returns_code =
            function.results.iter().any(|own| own.to_lowercase().contains("func") || own.contains("Option"));
        if function.obstacle.as_deref() == Some(GENERIC) || function.params.iter().any(has_fake) || returns_code {
            return format!("\nfunc {}(t *testing.T) {{\n{skip}}}\n", test_name(function));
        }
        Table::new(function, Ending::Returns, Vec::new()).text(&format!("{skip}\n"))
    };
    functions.iter().map(test).collect()
}

pub(crate) fn probe(source: &Source, home: &Home) -> String {
    let entry = |function: &Function| {
        if function.obstacle.is_some() {
            return "\t\tnil,\n".to_owned();
        }
        let names: Vec<String> = (0..function.params.len()).map(|at| format!("testcraft{at}")).collect();
        let spelling =
            |param: &Param| if matches!(param.kind, Type::Fixed(_)) { "bool".into() } else { param.spelling.clone() };
        let params =
            Vec::from_iter(function.params.iter().zip(&names).map(|(own, name)| format!("{name} {}", spelling(own))));
        let (made, call) = function.call(&arguments(function, &names), "testcraft");
        let (made, verb) =
            (made.map(|own| format!("testcraft := {own}; ")), if function.results.is_empty() { "" } else { "return " });
        format!(
            "\t\tfunc({}) ({}) {{ {}{verb}{call} }},\n",
            params.join(", "),
            function.results.join(", "),
            made.unwrap_or_default()
        )
    };
    let entries: String = source.functions.iter().map(entry).collect();
    let named: String =
        home.named_values.iter().map(|name| format!("\t\t{{Name: {name:?}, Value: {name}}},\n")).collect();
    let is_used = |name: &str| entries.contains(&format!("*{name})")) || entries.contains(&format!("*{name},"));
    let fakes: String =
        home.fakes.iter().filter(|fake| is_used(&fake.name)).map(|fake| format!("\n{}", fake.source)).collect();
    let run = format!(
        "testcraftprobe.Explore([]interface{{}}{{\n{entries}\t}}, []testcraftprobe.Named{{\n{named}\t}}, here{{}})"
    );
    format!("{fakes}\nfunc TestTestcraftProbe(*testing.T) {{\n\ttype here struct{{}}\n\t{run}\n}}\n")
}

impl<'a> Table<'a> {
    fn new(function: &'a Function, ending: Ending, rows: Vec<(String, &'a Outcome)>) -> Self {
        Self { function, ending, rows, columns: function.variables(&RESERVED) }
    }

    fn text(&self, first_lines: &str) -> String {
        let wants = self.wants();
        let inputs = || self.function.params.iter().enumerate().filter(|(_, own)| !matches!(own.kind, Type::Fixed(_)));
        let declared = inputs().map(|(at, own)| (&self.columns[at], &own.spelling));
        let declared = declared.chain(wants.iter().map(|want| (&want.column, &want.spelling)));
        let columns: String = declared.map(|(name, kind)| format!("\t\t{name} {kind}\n")).collect();
        let row = |(row, (name, outcome)): (usize, &(String, &Outcome))| {
            let given = inputs().map(|(at, own)| (&self.columns[at], readable(&outcome.args[at], &own.spelling)));
            let cells = given.chain(wants.iter().map(|want| (&want.column, want.values[row].clone())));
            let cells: String =
                cells.filter(|(_, value)| value != "nil").map(|(name, value)| format!(", {name}: {value}")).collect();
            folded(&format!("{{name: {}{cells}}},", quoted(name)), "\t\t", "\t", WIDTH)
        };
        let rows: String = self.rows.iter().enumerate().map(row).collect();
        let suffix = match self.ending {
            Ending::Fails => "Errors",
            Ending::Throws => "Panics",
            _ => "",
        };
        let body: String = self
            .body(&wants)
            .lines()
            .map(|line| if line.is_empty() { "\n".into() } else { format!("\t\t\t{line}\n") })
            .collect();
        format!(
            "\nfunc {}{suffix}(t *testing.T) {{\n{first_lines}\ttests := []struct {{\n\t\tname string\n{columns}\t}}{{\n{rows}\t}}\n\
             \tfor _, tt := range tests {{\n\t\tt.Run(tt.name, func(t *testing.T) {{\n{body}\t\t}})\n\t}}\n}}\n",
            test_name(self.function)
        )
    }

    fn body(&self, wants: &[Want]) -> String {
        let function = self.function;
        let cells: Vec<String> = self.columns.iter().map(|column| format!("tt.{column}")).collect();
        let object = lower_first(function.name.split('.').next().unwrap_or_default());
        let object = if RESERVED.contains(&&*object) || function.name.starts_with(&object) || object.len() < 3 {
            "subject".into()
        } else {
            object
        };
        let (made, call) = function.call(&arguments(function, &cells), &object);
        let made = made.map(|own| format!("{object} := {own}\n\n")).unwrap_or_default();
        let name = function.own_name();
        if self.ending == Ending::Throws {
            let check = format!(
                "if got := fmt.Sprint(recover()); got != tt.wantPanic {{\n\t\tt.Errorf(\"{name}() panics with %q, want %q\", got, tt.wantPanic)\n\t}}"
            );
            let ignored = if function.results.is_empty() {
                String::new()
            } else {
                format!("{} = ", vec!["_"; function.results.len()].join(", "))
            };
            return format!("{made}defer func() {{\n\t{check}\n}}()\n{ignored}{call}\n");
        }
        let results = (0..self.values())
            .map(|at| if self.ending == Ending::Fails { "_".to_owned() } else { numbered("got", at) });
        let results = Vec::from_iter(results.chain(self.can_fail().then(|| "err".to_owned()))).join(", ");
        let checks = wants.iter().map(|Want { column, spelling, got, subject, values }| {
            let want = format!("tt.{column}");
            let is_inexact = spelling == "float64" && values.iter().any(|value| value.contains('.'));
            let (differs, verb) = match spelling.as_str() {
                "error" if column == "wantIs" => (format!("{want} != nil && !errors.Is(err, {want})"), "%v"),
                "error" => (format!("!errors.Is(err, {want})"), "%v"),
                _ if got == "err" => (format!("err == nil || err.Error() != {want}"), "%q"),
                _ if is_inexact => (format!("math.Abs({got}-{want}) > 1e-{EXACT_DECIMALS}"), "%v"),
                "string" | "rune" => (format!("{got} != {want}"), "%q"),
                "bool" | "byte" => (format!("{got} != {want}"), "%v"),
                own if ["int", "uint", "float"].contains(&own.trim_end_matches(char::is_numeric)) => {
                    (format!("{got} != {want}"), "%v")
                }
                _ => (format!("!reflect.DeepEqual({got}, {want})"), "%+v"),
            };
            let own = if got == "err" { "%v" } else { verb };
            (differs, format!(" {{\n\tt.Errorf(\"{subject} = {own}, want {verb}\", {got}, {want})\n}}\n"))
        });
        let mut checks: Vec<(String, String)> = checks.collect();
        if self.can_fail() && self.ending == Ending::Returns {
            checks.insert(0, ("err != nil".into(), format!(" {{\n\tt.Fatalf(\"{name}() error = %v\", err)\n}}\n")));
        }
        match &checks[..] {
            [(differs, failure)] if !results.is_empty() && !results.contains(',') => {
                format!("{made}if {results} := {call}; {differs}{failure}")
            }
            _ => {
                let checks: String = checks.iter().map(|(differs, failure)| format!("if {differs}{failure}")).collect();
                format!("{made}{results}{}{call}\n{checks}", if results.is_empty() { "" } else { " := " })
            }
        }
    }

    fn wants(&self) -> Vec<Want> {
        let (function, outcomes) = (self.function, || self.rows.iter().map(|(_, outcome)| *outcome));
        let want =
            |column: &str, spelling: &str, got: &str, subject: String, value: &dyn Fn(&Outcome) -> String| Want {
                column: column.to_owned(),
                spelling: spelling.to_owned(),
                got: got.to_owned(),
                subject,
                values: outcomes().map(value).collect(),
            };
        let (call, message) = (format!("{}()", function.own_name()), |own: &Outcome| string(&own.message));
        let mut wants: Vec<Want> = match self.ending {
            Ending::Throws => return vec![want("wantPanic", "string", "", call, &message)],
            Ending::Fails if outcomes().all(|own| !own.error.is_empty()) => {
                vec![want("wantErr", "error", "err", format!("{call} error"), &|own| own.error.clone())]
            }
            Ending::Fails => {
                let wrapped = |own: &Outcome| if own.error.is_empty() { "nil".to_owned() } else { own.error.clone() };
                let wrapped = outcomes()
                    .any(|own| !own.error.is_empty())
                    .then(|| want("wantIs", "error", "err", format!("{call} error"), &wrapped));
                [want("wantErr", "string", "err", format!("{call} error"), &message)]
                    .into_iter()
                    .chain(wrapped)
                    .collect()
            }
            _ => (function.results[..self.values()].iter().enumerate())
                .map(|(at, kind)| {
                    let subject = if at == 0 { call.clone() } else { format!("{call} result {}", at + 1) };
                    want(&numbered("want", at), kind, &numbered("got", at), subject, &|own| {
                        rounded(&readable(&own.results[at], kind), kind)
                    })
                })
                .collect(),
        };
        for at in outcomes().flat_map(|own| &own.effects).map(|effect| effect.param).collect::<BTreeSet<_>>() {
            let (column, effect) =
                (&self.columns[at], |own: &Outcome| own.effects.iter().find(|own| own.param == at).cloned());
            let path = outcomes().find_map(effect).map(|own| own.path).unwrap_or_default();
            let value = |own: &Outcome| {
                effect(own)
                    .map_or_else(|| if path.is_empty() { own.args[at].clone() } else { "nil".into() }, |own| own.value)
            };
            let (suffix, spelling) =
                if path.is_empty() { ("", function.params[at].spelling.as_str()) } else { ("Calls", "[]string") };
            let name = format!("want{}{suffix}", upper_first(column));
            wants.push(want(&name, spelling, &format!("tt.{column}{path}"), format!("{column}{path}"), &value));
        }
        wants
    }

    fn can_fail(&self) -> bool {
        self.function.results.last().is_some_and(|last| last == "error")
    }

    /// How many results are no error.
    fn values(&self) -> usize {
        self.function.results.len() - usize::from(self.can_fail())
    }
}

fn test_name(function: &Function) -> String {
    let separator = if matches!(function.receiver, Receiver::None) { "" } else { "_" };
    // `TestMain` means something else.
    format!(
        "Test{}{}",
        upper_first(&function.name).replace('.', separator),
        if function.name == "Main" { "Func" } else { "" }
    )
}

fn arguments(function: &Function, names: &[String]) -> Vec<String> {
    let argument = |(param, name): (&Param, &String)| match param.kind {
        Type::Fixed(code) => code.to_owned(),
        _ if param.is_variadic => format!("{name}..."),
        _ => name.clone(),
    };
    function.params.iter().zip(names).map(argument).collect()
}

fn numbered(name: &str, at: usize) -> String {
    if at == 0 { name.to_owned() } else { format!("{name}{}", at + 1) }
}

fn string(text: &str) -> String {
    let is_better_raw = text.contains('"') && !text.contains(|c: char| c == '`' || c == '\u{feff}' || c.is_control());
    if is_better_raw { format!("`{text}`") } else { quoted(text) }
}

/// To reflection, a rune or a byte is just a number.
fn readable(literal: &str, kind: &str) -> String {
    let letter =
        literal.parse().ok().and_then(char::from_u32).filter(|own| own.is_alphanumeric() || " .,-_/:".contains(*own));
    letter.filter(|_| kind == "rune" || kind == "byte").map_or(literal.to_owned(), |own| format!("'{own}'"))
}

fn rounded(literal: &str, kind: &str) -> String {
    match literal.parse::<f64>() {
        Ok(number) if kind == "float64" && literal.contains('.') && !literal.contains('e') => {
            // The point stays, since it says that the comparison needs a tolerance.
            let digits = format!("{number:.0$}", EXACT_DECIMALS + 1).trim_end_matches('0').to_owned();
            if digits.ends_with('.') { digits + "0" } else { digits }
        }
        _ => literal.to_owned(),
    }
}
