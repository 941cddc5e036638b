//! Rewrites a file of pytest functions as one `TestCase` class, for projects whose runner finds nothing else.
//!
//! It works on the text, so that it serves the engine's tests, the recipes' fixtures and a model's answer alike. What it
//! has no translation for stays as it is, without the import of pytest. Such a test fails, and the gates drop it alone.

mod assertions;
mod class;
mod functions;
mod header;
mod inheritance;
mod rewrite;
mod support;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Draft, DraftTest, snake_case};

use self::class::Method;
use self::functions::{Function, Row};
use self::inheritance::Inheritance;
use self::syntax::{Syntax, parse};

const LONGEST_VALUE: usize = 22;

/// The class to write.
#[derive(Clone, Debug)]
pub struct TestClass {
    pub name: String,
    pub is_django: bool,
}

/// The name of each test's method, by the test's key.
pub type MethodNames = BTreeMap<usize, String>;

/// Whether the tests rely on a base class of the project's, and so run only as a class.
pub fn needs_class(draft: &Draft) -> bool {
    let Some(tree) = parse(&draft.source) else { return false };
    let statements = Syntax::root(&tree, &draft.source).parts();
    Inheritance::read(&Vec::from_iter(statements.into_iter().filter_map(Function::read))).is_some()
}

/// Turns each test function, and each row of a table, into a method. A test that is in `names` keeps its name there,
/// and the others are added, so that a row's name does not change when the rows above it are dropped.
pub fn test_case_file(draft: Draft, class: &TestClass, names: &mut MethodNames) -> Draft {
    let Some(tree) = parse(&draft.source) else { return draft };
    let statements = Syntax::root(&tree, &draft.source).parts();
    let functions = Vec::from_iter(statements.iter().copied().filter_map(Function::read));
    let mut methods = Vec::new();
    let mut tests = Vec::new();
    for test in &draft.tests {
        let Some(function) = functions.iter().find(|function| function.name == test.function) else {
            tests.push(test.clone());
            continue;
        };
        let row = test.row.and_then(|index| function.row(index));
        if !names.contains_key(&test.key) {
            let suffix = row.as_ref().map(|row| match row.id.as_deref().map(snake_case) {
                Some(id) if !id.is_empty() && id.is_ascii() => format!("_{id}"),
                _ => format!("_{}", in_words(row).unwrap_or_else(|| (row.index + 1).to_string())),
            });
            let name = free_name(&(test.function.clone() + &suffix.unwrap_or_default()), names);
            names.insert(test.key, name);
        }
        let name = names[&test.key].clone();
        tests.push(DraftTest { key: test.key, function: format!("{}::{name}", class.name), row: None });
        methods.push(Method { name, function, cells: row.map(|row| row.cells).unwrap_or_default() });
    }
    if methods.is_empty() {
        return draft;
    }
    let fixtures = Vec::from_iter(functions.iter().filter(|function| function.is_fixture()));
    let is_mark = |statement: &&Syntax| statement.text().starts_with("pytestmark");
    let file_marks = Vec::from_iter(statements.iter().filter(is_mark).flat_map(|marks| marks.descendants(&|_| false)));
    let (code, needs) = class::write(class, Inheritance::read(&functions).as_ref(), &methods, &fixtures, &file_marks);
    let moved = methods.iter().map(|method| method.function).chain(fixtures).map(|function| function.whole.start());
    let moved = BTreeSet::from_iter(moved);
    let kept = statements.iter().filter(|statement| !moved.contains(&statement.start()) && !is_mark(statement));
    let source = format!("{}\n\n\n{code}", header::write(&Vec::from_iter(kept.copied()), &needs.imports()));
    Draft { source, tests, notes: draft.notes }
}

/// The row's first value, where that is short and reads as words.
fn in_words(row: &Row) -> Option<String> {
    let (column, cell) = row.cells.first()?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " _.\"".contains(c);
    let words =
        Some(cell.text()).filter(|text| text.len() <= LONGEST_VALUE && text.chars().all(is_plain)).map(snake_case)?;
    Some(if words.is_empty() { format!("with_blank_{column}") } else { format!("with_{column}_{words}") })
}

fn free_name(wanted: &str, names: &MethodNames) -> String {
    let mut candidates = (1..).map(|number| if number == 1 { wanted.to_owned() } else { format!("{wanted}_{number}") });
    candidates.find(|name| names.values().all(|taken| taken != name)).unwrap_or_default()
}
