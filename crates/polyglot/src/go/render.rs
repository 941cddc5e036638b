//! Writes Go: table-driven tests, skeletons of them, and the probe that runs the search's cases.

use std::collections::BTreeSet;

use testcraft_domain::upper_first;
use testcraft_render::go;
use testcraft_render::layout::Doc;

use super::PackageInfo;
use crate::literal;
use crate::model::{Function, Param, Receiver, Source, Type, lower_first};
use crate::naming::distinct_names;
use crate::search::{Ending, Outcome};
use crate::selection::SelectedCase;
use crate::syntax::{Dialect, has};

pub(super) const GENERIC: &str = "it is generic";

/// Names that a column may not have: Go's likeliest keywords, and the column that names each row.
const RESERVED: &str =
    "name type func range map case default go select var const package interface struct switch import";
/// Floats are compared to this many decimals, since later digits differ from one processor to another.
const EXACT_DECIMALS: usize = 9;

/// One test function: the cases of one function that end alike.
struct Table<'a> {
    function: &'a Function,
    ending: Ending,
    rows: Vec<(String, &'a Outcome)>,
    columns: Vec<String>,
}

/// A column of expected values, and the expression that each is compared with.
struct ExpectedColumn {
    column: String,
    go_type: String,
    got: String,
    /// How the message of a failure starts.
    subject: String,
    values: Vec<String>,
}

/// The test functions and the fakes that they use. The imports are added later, from what the code uses.
pub(crate) fn tests(source: &Source, context: &PackageInfo, selected: &[SelectedCase]) -> String {
    let mut tables = String::new();
    for cases in selected.chunk_by(|a, b| a.observed.case.function == b.observed.case.function) {
        let function = &source.functions[cases[0].observed.case.function];
        for group in cases.chunk_by(|a, b| a.observed.outcome.ending == b.observed.outcome.ending) {
            let names = distinct_names(function, group).into_iter();
            let names = names.map(|name| match name.is_empty() || name.starts_with(' ') {
                true => format!("typical values{name}"),
                false => name,
            });
            let rows = names.zip(group.iter().map(|case| &case.observed.outcome)).collect();
            tables += &Table::new(function, group[0].observed.outcome.ending, rows).text("");
        }
    }
    let used = context.fakes.iter().filter(|fake| tables.contains(&format!("*{}\n", fake.name)));
    used.map(|fake| format!("\n{}", fake.source)).collect::<String>() + &tables
}

/// An empty table for each function, with the reason why it is empty.
pub(crate) fn skeleton(context: &PackageInfo, functions: &[(&Function, String)]) -> String {
    let test = |(function, reason): &(&Function, String)| {
        let skip =
            format!("\tt.Skip({})\n", go::string(&format!("TODO: add cases. testcraft wrote none, since {reason}")));
        let has_fake = |param: &Param| context.fakes.iter().any(|fake| param.go_type == format!("*{}", fake.name));
        // `go vet` refuses a function value in a message, so a function that returns one gets no table.
        let returns_code =
            function.results.iter().any(|result| result.to_lowercase().contains("func") || result.contains("Option"));
        if function.why_uncallable.as_deref() == Some(GENERIC) || function.params.iter().any(has_fake) || returns_code {
            return go::test_function(&test_name(function), &skip);
        }
        Table::new(function, Ending::Returns, Vec::new()).text(&format!("{skip}\n"))
    };
    functions.iter().map(test).collect()
}

/// A test that reads cases from its input, runs them, and prints their outcomes.
pub(crate) fn probe(source: &Source, context: &PackageInfo) -> String {
    let entry = |function: &Function| {
        if function.why_uncallable.is_some() {
            return "\t\tnil,\n".to_owned();
        }
        let names: Vec<String> = (0..function.params.len()).map(|index| format!("testcraft{index}")).collect();
        let go_type =
            |param: &Param| if matches!(param.kind, Type::Fixed(_)) { "bool".into() } else { param.go_type.clone() };
        let params = function.params.iter().zip(&names).map(|(param, name)| format!("{name} {}", go_type(param)));
        let params = Vec::from_iter(params);
        let arguments = arguments(function, &names);
        // A method with a pointer receiver can be called on a variable, but not on a constructor's result.
        let made = function.make_receiver(Dialect::Go, &arguments);
        let made = made.map(|made| format!("testcraft := {}; ", made.flat())).unwrap_or_default();
        let call = function.call(Dialect::Go, &arguments, Some("testcraft")).flat();
        let verb = if function.results.is_empty() { "" } else { "return " };
        format!("\t\tfunc({}) ({}) {{ {made}{verb}{call} }},\n", params.join(", "), function.results.join(", "))
    };
    let entries: String = source.functions.iter().map(entry).collect();
    let named: String =
        context.named_values.iter().map(|name| format!("\t\t{{Name: {name:?}, Value: {name}}},\n")).collect();
    let is_used = |name: &str| entries.contains(&format!("*{name})")) || entries.contains(&format!("*{name},"));
    let fakes: String =
        context.fakes.iter().filter(|fake| is_used(&fake.name)).map(|fake| format!("\n{}", fake.source)).collect();
    let run = format!(
        "testcraftprobe.Explore([]interface{{}}{{\n{entries}\t}}, []testcraftprobe.Named{{\n{named}\t}}, here{{}})"
    );
    format!("{fakes}\nfunc TestTestcraftProbe(*testing.T) {{\n\ttype here struct{{}}\n\t{run}\n}}\n")
}

impl<'a> Table<'a> {
    fn new(function: &'a Function, ending: Ending, rows: Vec<(String, &'a Outcome)>) -> Self {
        Self { function, ending, rows, columns: function.variables(&Vec::from_iter(RESERVED.split(' '))) }
    }

    fn text(&self, first_lines: &str) -> String {
        let wants = self.wants();
        let inputs =
            || self.function.params.iter().enumerate().filter(|(_, param)| !matches!(param.kind, Type::Fixed(_)));
        let declared = inputs().map(|(index, param)| (&self.columns[index], &param.go_type));
        let declared = declared.chain(wants.iter().map(|want| (&want.column, &want.go_type)));
        let columns: String = declared.map(|(name, kind)| format!("\t\t{name} {kind}\n")).collect();
        let row = |(row, (name, outcome)): (usize, &(String, &Outcome))| {
            let given =
                inputs().map(|(index, param)| (&self.columns[index], readable(&outcome.args[index], &param.go_type)));
            let cells = given.chain(wants.iter().map(|want| (&want.column, want.values[row].clone())));
            let cells = cells.filter(|(_, value)| value != "nil");
            let cells = cells.map(|(column, value)| (column.as_str(), literal::expression(Dialect::Go, &value)));
            let row = go::keyed_literal("", [("name", go::string(name).into())].into_iter().chain(cells));
            go::lines(&row.then(","), 2)
        };
        let rows: String = self.rows.iter().enumerate().map(row).collect();
        let suffix = match self.ending {
            Ending::Fails => "Errors",
            Ending::Throws => "Panics",
            _ => "",
        };
        let indented = |line: &str| if line.is_empty() { "\n".into() } else { format!("\t\t\t{line}\n") };
        let body: String = self.body(&wants).lines().map(indented).collect();
        let table = format!("\ttests := []struct {{\n\t\tname string\n{columns}\t}}{{\n{rows}\t}}\n");
        let run =
            format!("\tfor _, tt := range tests {{\n\t\tt.Run(tt.name, func(t *testing.T) {{\n{body}\t\t}})\n\t}}\n");
        go::test_function(&(test_name(self.function) + suffix), &format!("{first_lines}{table}{run}"))
    }

    fn body(&self, wants: &[ExpectedColumn]) -> String {
        let function = self.function;
        let cells: Vec<String> = self.columns.iter().map(|column| format!("tt.{column}")).collect();
        let object = lower_first(function.owner());
        let is_unfit = has(RESERVED, &object) || function.name.starts_with(&object) || object.len() < 3;
        let object = if is_unfit { "subject".into() } else { object };
        let arguments = arguments(function, &cells);
        let made = function.make_receiver(Dialect::Go, &arguments);
        let made = made.map(|made| format!("{object} := {}\n\n", made.flat())).unwrap_or_default();
        let call = function.call(Dialect::Go, &arguments, Some(&object)).flat();
        let name = function.short_name();
        if self.ending == Ending::Throws {
            let check = format!(
                "if got := fmt.Sprint(recover()); got != tt.wantPanic {{\n\t\tt.Errorf(\"{name}() panics with %q, want %q\", got, tt.wantPanic)\n\t}}"
            );
            let blanks = vec!["_"; function.results.len()].join(", ");
            let ignored = if blanks.is_empty() { blanks } else { blanks + " = " };
            return format!("{made}defer func() {{\n\t{check}\n}}()\n{ignored}{call}\n");
        }
        let results = (0..self.values())
            .map(|index| if self.ending == Ending::Fails { "_".to_owned() } else { numbered("got", index) });
        let results = Vec::from_iter(results.chain(self.can_fail().then(|| "err".to_owned()))).join(", ");
        let checks = wants.iter().map(|ExpectedColumn { column, go_type, got, subject, values }| {
            let want = format!("tt.{column}");
            let is_inexact = go_type == "float64" && values.iter().any(|value| value.contains('.'));
            let (differs, verb) = match go_type.as_str() {
                "error" if column == "wantIs" => (format!("{want} != nil && !errors.Is(err, {want})"), "%v"),
                "error" => (format!("!errors.Is(err, {want})"), "%v"),
                _ if got == "err" => (format!("err == nil || err.Error() != {want}"), "%q"),
                _ if is_inexact => (format!("math.Abs({got}-{want}) > 1e-{EXACT_DECIMALS}"), "%v"),
                "string" | "rune" => (format!("{got} != {want}"), "%q"),
                "bool" | "byte" => (format!("{got} != {want}"), "%v"),
                kind if ["int", "uint", "float"].contains(&kind.trim_end_matches(char::is_numeric)) => {
                    (format!("{got} != {want}"), "%v")
                }
                _ => (format!("!reflect.DeepEqual({got}, {want})"), "%+v"),
            };
            let got_verb = if got == "err" { "%v" } else { verb };
            (differs, format!(" {{\n\tt.Errorf(\"{subject} = {got_verb}, want {verb}\", {got}, {want})\n}}\n"))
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

    fn wants(&self) -> Vec<ExpectedColumn> {
        let (function, outcomes) = (self.function, || self.rows.iter().map(|(_, outcome)| *outcome));
        let want = |column: &str, go_type: &str, got: &str, subject: &str, value: &dyn Fn(&Outcome) -> String| {
            let [column, go_type, got, subject] = [column, go_type, got, subject].map(str::to_owned);
            ExpectedColumn { column, go_type, got, subject, values: outcomes().map(value).collect() }
        };
        let (call, failure) = (format!("{}()", function.short_name()), format!("{}() error", function.short_name()));
        let message = |outcome: &Outcome| go::string(&outcome.message);
        let has_sentinel = |outcome: &Outcome| !outcome.error.is_empty();
        let sentinel = |outcome: &Outcome| if has_sentinel(outcome) { outcome.error.clone() } else { "nil".into() };
        let result = |(index, kind): (usize, &String)| {
            let subject = if index == 0 { call.clone() } else { format!("{call} result {}", index + 1) };
            let value = |outcome: &Outcome| rounded(&readable(&outcome.results[index], kind), kind);
            want(&numbered("want", index), kind, &numbered("got", index), &subject, &value)
        };
        let mut wants = match self.ending {
            Ending::Throws => return vec![want("wantPanic", "string", "", &call, &message)],
            Ending::Fails if outcomes().all(has_sentinel) => vec![want("wantErr", "error", "err", &failure, &sentinel)],
            Ending::Fails => {
                let wrapped = outcomes().any(has_sentinel).then(|| want("wantIs", "error", "err", &failure, &sentinel));
                [want("wantErr", "string", "err", &failure, &message)].into_iter().chain(wrapped).collect()
            }
            _ => function.results[..self.values()].iter().enumerate().map(result).collect(),
        };
        for index in BTreeSet::from_iter(outcomes().flat_map(|outcome| &outcome.effects).map(|effect| effect.param)) {
            let column = &self.columns[index];
            let effect = |outcome: &Outcome| outcome.effects.iter().find(|effect| effect.param == index).cloned();
            let path = outcomes().find_map(effect).map(|effect| effect.path).unwrap_or_default();
            let value = |outcome: &Outcome| match effect(outcome) {
                Some(effect) => effect.value,
                None if path.is_empty() => outcome.args[index].clone(),
                None => "nil".into(),
            };
            let (suffix, go_type) =
                if path.is_empty() { ("", function.params[index].go_type.as_str()) } else { ("Calls", "[]string") };
            let name = format!("want{}{suffix}", upper_first(column));
            wants.push(want(&name, go_type, &format!("tt.{column}{path}"), &format!("{column}{path}"), &value));
        }
        wants
    }

    fn can_fail(&self) -> bool {
        self.function.results.last().is_some_and(|last| last == "error")
    }

    /// The number of results, without a final `error`.
    fn values(&self) -> usize {
        self.function.results.len() - usize::from(self.can_fail())
    }
}

fn test_name(function: &Function) -> String {
    let separator = if matches!(function.receiver, Receiver::None) { "" } else { "_" };
    // Go reserves the name `TestMain` for a package's set-up.
    let suffix = if function.name == "Main" { "Func" } else { "" };
    format!("Test{}{suffix}", upper_first(&function.name).replace('.', separator))
}

fn arguments(function: &Function, names: &[String]) -> Vec<Doc> {
    let argument = |(param, name): (&Param, &String)| match param.kind {
        Type::Fixed(code) => code.to_owned(),
        _ if param.is_variadic => format!("{name}..."),
        _ => name.clone(),
    };
    function.params.iter().zip(names).map(argument).map(Doc::text).collect()
}

fn numbered(name: &str, index: usize) -> String {
    if index == 0 { name.to_owned() } else { format!("{name}{}", index + 1) }
}

/// Writes a rune or a byte as a character. The probe prints it as a number, since reflection cannot tell.
fn readable(literal: &str, kind: &str) -> String {
    let letter = literal.parse().ok().and_then(char::from_u32).filter(|_| kind == "rune" || kind == "byte");
    let plain = letter.filter(|letter| letter.is_alphanumeric() || " .,-_/:".contains(*letter));
    plain.map_or(literal.to_owned(), |letter| format!("'{letter}'"))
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
