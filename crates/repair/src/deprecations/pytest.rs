//! Rules for ways of writing tests that pytest has dropped.

use testcraft_domain::Patch;

use super::{Failures, Rule};
use crate::codebase::File;
use crate::names::resolve_call;
use crate::splice::{Splice, import, indented, with_import};
use crate::syntax::Node;
use crate::{Repair, RepairKind, pattern};

const RULES: [Rule; 8] = [
    (
        "'yield' keyword is allowed in fixtures|yield tests were removed",
        "yield",
        "pytest no longer runs tests that yield their checks",
        yield_tests,
    ),
    (r#"Fixture "\w+" called directly"#, "fixture", "a fixture can no longer be called", called_fixtures),
    (
        "must be derived from Warning, not <class 'NoneType'>|Passing None has been deprecated",
        "warns",
        "pytest.warns no longer takes None",
        warns_none,
    ),
    (
        r"object \(type: <class 'str'>\) must be callable",
        "raises",
        "pytest.raises no longer runs code given as text",
        raises_with_text,
    ),
    ("<ExceptionInfo ", "str(", "str() of pytest's ExceptionInfo is no longer the message", exception_info),
    (r"fixture '\w+' not found", "pytest_funcarg__", "the pytest_funcarg__ prefix no longer makes a fixture", funcargs),
    (
        "Marks (applied to fixtures have no effect|cannot be applied to fixtures)",
        "fixture",
        "marks on fixtures, which did nothing, are now refused",
        marked_fixtures,
    ),
    ("MarkDecorator", "parametrize", "a marked row of parametrize now needs pytest.param", marked_rows),
];

pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    failures.apply(&RULES).into_iter().chain(settings_section(failures)).collect()
}

/// Each check runs where it was yielded, so that the test keeps its name and its order.
fn yield_tests(_: &Failures, file: &File) -> Vec<Splice> {
    let fix = |yielded: Node| {
        let statement = yielded.parent_of_kind("expression_statement")?;
        let value = yielded.only_child()?.unwrapped();
        let code = match &value.children().collect::<Vec<_>>()[..] {
            _ if yielded.parts().any(|part| part.kind() == "from") => {
                format!("for case in {}:\n    case[0](*case[1:])", value.text())
            }
            [check, arguments @ ..] if value.is_any(&["expression_list", "tuple"]) => {
                let ends = arguments.first().zip(arguments.last());
                let written = ends.map_or("", |(first, last)| &file.tree.text[first.start()..last.end()]);
                return Some(statement.replace(format!("{}({written})", check.operand())));
            }
            _ => format!("case = {}\ncase() if callable(case) else case[0](*case[1:])", value.operand()),
        };
        Some(statement.replace(indented(&code, statement.indent(), &file.tree)))
    };
    let is_test = |function: &Node| file.is_test_side && function.name().starts_with("test") && !function.is_fixture();
    let yields = file.all("function_definition").filter(is_test).flat_map(|test| test.in_scope("yield"));
    let caveat = "a test's checks now share one set-up, and stop at the first that fails";
    yields.filter_map(fix).map(|splice| splice.with_caveat(caveat)).collect()
}

/// The function stays callable, and a fixture of its name calls it.
fn called_fixtures(failures: &Failures, file: &File) -> Vec<Splice> {
    let fix = |function: Node| {
        let (name, decorator) = (function.name(), function.fixture_decorator()?);
        let users = failures.project.mentioning(name);
        let is_called = |user: &&File| {
            let is_near = user.path == file.path || user.bindings().iter().any(|binding| binding.local == name);
            let mut calls = user.all("call").filter(|call| call.field_text("function") == name);
            is_near && calls.any(|call| !call.scope().has_parameter(name))
        };
        if !function.scope().is("module") || !users.iter().any(is_called) {
            return None;
        }
        let is_requested = |user: &&File| {
            user.all("function_definition").any(|function| function.has_parameter(name))
                || user.all("string").any(|string| string.content() == Some(name))
        };
        let mut splices = vec![decorator.parent()?.delete()];
        if users.iter().any(is_requested) || decorator.keyword("autouse").is_some() {
            let options: String = decorator.arguments().iter().map(|option| format!("{}, ", option.text())).collect();
            let parameters = Vec::from_iter(function.parameter_names()).join(", ");
            let call = format!("{name}({parameters})");
            let body = if function.is_generator() {
                format!("for value in {call}:\n        yield value")
            } else {
                format!("return {call}")
            };
            let maker = decorator.field("function").unwrap_or(decorator).text();
            let fixture =
                format!("\n\n\n@{maker}({options}name=\"{name}\")\ndef {name}_fixture({parameters}):\n    {body}");
            splices.push(Splice::insert(function.line_end(), indented(&fixture, "", &file.tree)));
        }
        Some(splices)
    };
    file.all("function_definition").filter_map(fix).flatten().collect()
}

fn warns_none(_: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let fix = |call: Node| {
        let first = *call.inside("with_statement")?.body().first()?;
        Some([call.replace("warnings.catch_warnings(record=True)"), first.precede("warnings.simplefilter(\"always\")")])
    };
    let calls = file.all("call").filter(|call| resolve_call(*call, &bindings) == "pytest.warns");
    with_import(
        &file.tree,
        "warnings",
        calls.filter(|call| call.field_text("arguments") == "(None)").filter_map(fix).flatten(),
    )
}

fn raises_with_text(_: &Failures, file: &File) -> Vec<Splice> {
    let fix = |call: Node| {
        let [exception, code] = call.arguments()[..] else { return None };
        let (statement, code) = (call.statement(), code.content().filter(|code| !code.contains(['\\', '\n']))?);
        let target = call
            .parent_of_kind("assignment")
            .map_or(String::new(), |assignment| format!(" as {}", assignment.field_text("left")));
        let block = format!("with {}({}){target}:\n    {}", call.field_text("function"), exception.text(), code.trim());
        statement
            .is("expression_statement")
            .then(|| statement.replace(indented(&block, statement.indent(), &file.tree)))
    };
    file.all("call").filter(|call| call.callee() == "raises").filter_map(fix).collect()
}

fn exception_info(_: &Failures, file: &File) -> Vec<Splice> {
    let is_info = |argument: &Node| {
        let mut captures =
            argument.scope().all("as_pattern").filter(|capture| capture.field_text("alias") == argument.text());
        captures.any(|capture| capture.children().next().is_some_and(|call| call.callee() == "raises"))
    };
    let shown = file.all("call").filter(|call| call.field_text("function") == "str").flat_map(Node::positional);
    shown.filter(is_info).map(|info| Splice::insert(info.end(), ".value")).collect()
}

fn funcargs(_: &Failures, file: &File) -> Vec<Splice> {
    let fix = |function: Node| {
        let name = function.name().strip_prefix("pytest_funcarg__")?;
        Some([function.precede("@pytest.fixture"), function.field("name")?.replace(name)])
    };
    let splices = file.all("function_definition").filter_map(fix).flatten();
    import(&file.tree, "pytest").into_iter().chain(splices).collect()
}

fn marked_fixtures(_: &Failures, file: &File) -> Vec<Splice> {
    let fixtures = file.all("function_definition").filter(|function| function.is_fixture());
    let marks =
        fixtures.flat_map(Node::decorators).filter(|decorator| pattern!(r"^(\w+\.)?mark\.").is_match(decorator.text()));
    marks.filter_map(Node::parent).map(Node::delete).collect()
}

fn marked_rows(_: &Failures, file: &File) -> Vec<Splice> {
    let fix = |row: Node, is_wide: bool| {
        let (mark, value) =
            (row.field("function").filter(|mark| mark.text().contains("mark."))?, *row.positional().last()?);
        let options: Vec<&str> =
            row.arguments().into_iter().filter(|option| *option != value).map(Node::text).collect();
        let mark = if options.is_empty() {
            mark.text().to_owned()
        } else {
            format!("{}({})", mark.text(), options.join(", "))
        };
        let values: Vec<&str> = if is_wide { value.children().map(Node::text).collect() } else { vec![value.text()] };
        Some(row.replace(format!("pytest.param({}, marks={mark})", values.join(", "))))
    };
    let mut splices = Vec::new();
    for call in file.all("call").filter(|call| call.callee() == "parametrize") {
        if let [names, rows, ..] = call.positional()[..] {
            splices.extend(rows.children().filter_map(|row| fix(row, names.text().contains(','))));
        }
    }
    splices
}

fn settings_section(failures: &Failures) -> Option<Repair> {
    failures.says(r"\[pytest\] section in setup.cfg")?;
    let code = failures.project.code;
    let files = code.files.iter().filter(|(path, _)| path.name() == "setup.cfg");
    let changes = files.filter_map(|(path, text)| code.change(path, text.replace("[pytest]", "[tool:pytest]")));
    let patch = Patch { changes: changes.collect() };
    let explanation = "pytest's section of setup.cfg is now [tool:pytest]";
    (!patch.is_empty()).then(|| Repair::new(RepairKind::Deprecation, explanation, patch))
}
