//! Cases as Python: for the worker to run, and as a pytest file for people to read. Both come from one lowering, so a
//! written test does what the search saw.

mod assertions;
mod blocks;
mod body;
mod clock_library;
mod expr;
mod fixtures;
mod function;
mod helpers;
mod imports;
mod language;
mod lines;
mod lower;
mod sharing;
mod template;
mod test_case;
#[cfg(test)]
mod tests;
mod variables;
mod worker;

use testcraft_domain::{Draft, DraftTest};
use testcraft_engine::case::{Case, Symbol};
use testcraft_engine::model::{Outline, TestModel};
use testcraft_engine::{Catalog, Renderer};

use self::body::Body;
use self::expr::Expr;
use self::fixtures::Fixtures;
use self::imports::Imports;
pub use self::language::{complete_catalog, operation_name};
use self::lower::{Program, Purpose, Statement, lower};
pub use self::test_case::{MethodNames, TestClass, needs_class, test_case_file};
pub use self::worker::WorkerCase;

/// Writes the model as a pytest file.
pub fn pytest_file(model: &TestModel) -> Draft {
    let File { bodies, imports, mut blocks, notes } = File::new(model);
    let mut tests = Vec::new();
    for test in &model.tests {
        blocks.push(function::write(test, &bodies, &imports));
        tests.extend(test.rows.iter().enumerate().map(|(index, row)| DraftTest {
            key: model.cases[row.case].key,
            function: test.name.clone(),
            row: Some(index),
        }));
    }
    let code = blocks.join("\n\n");
    let imports = imports.block(model.import, code.contains("pytest."));
    let header = lines::docstring(&format!("Records what {} does today.", model.import), "Review the expected values.");
    Draft { source: format!("{header}\n\n{imports}\n\n{code}"), tests, notes }
}

/// The parts of a file that do not depend on how its cases are grouped and named.
struct File<'a> {
    /// One for each of the model's cases.
    bodies: Vec<Body<'a>>,
    imports: Imports<'a>,
    /// The helpers and fixtures that stand before the tests.
    blocks: Vec<String>,
    notes: Vec<String>,
}

impl<'a> File<'a> {
    fn new(model: &'a TestModel) -> Self {
        let catalog = model.catalog;
        let mut bodies: Vec<Body> = model.cases.iter().map(|case| Body::new(catalog, case)).collect();
        let fixtures = Fixtures::for_bodies(catalog, &bodies);
        if let Some(library) = fixtures.library {
            for body in bodies.iter_mut().filter(|body| body.uses("clock")) {
                body.change_expressions(|expr| library.spelled(expr));
                body.patches.push("clock".to_owned());
            }
        }
        let mut symbols = fixtures.symbols();
        symbols.extend(bodies.iter().flat_map(Body::expressions).flat_map(Expr::symbols).cloned());
        let helpers = helpers::needed(catalog, &bodies, &mut symbols);
        let imports = Imports::new(catalog, model.import, symbols);
        bodies.iter_mut().for_each(|body| body.name_variables(catalog, &imports));
        let shared = sharing::extract(&mut bodies, &imports, &[model.taken_names, &catalog.fixtures].concat());
        let blocks = helpers.iter().map(|helper| helpers::source(helper, &imports));
        let blocks = blocks.chain(fixtures.blocks(&imports)).chain(shared).collect();
        Self { bodies, imports, blocks, notes: fixtures.notes() }
    }
}

/// Answers the engine's questions about how cases read in Python.
pub struct PythonRenderer;

impl Renderer for PythonRenderer {
    fn outlines(&self, model: &TestModel) -> Vec<Outline> {
        File::new(model).bodies.iter().map(function::outline).collect()
    }

    /// One line cannot hold a fixture, a helper, a `with` block or an awaited argument.
    fn one_line(&self, catalog: &Catalog, case: &Case) -> Option<String> {
        let Program { mut statements, fixtures, hints } = lower(catalog, case);
        let uses_helper = statements.iter().flat_map(|statement| statement.expr.symbols()).any(Symbol::is_helper);
        let needs_more_lines = |statement: &Statement| match statement.purpose {
            Purpose::Opens | Purpose::Expects => true,
            Purpose::MaybeLazy => !statement.is_step,
            _ => false,
        };
        if statements.iter().any(needs_more_lines) || !fixtures.is_empty() || uses_helper {
            return None;
        }
        body::drop_unused_targets(&mut statements, &[]);
        body::inline(&mut statements, &[], usize::MAX);
        let names = variables::names(&statements, &hints, &|_| false);
        let mut with_alias = |part: &Expr| {
            let Expr::Symbol(symbol) = part else { return None };
            let alias = imports::alias(&symbol.module);
            (alias != symbol.module).then(|| expr::text(format!("{alias}.{}", symbol.path)))
        };
        let spelled =
            statements.iter().map(|statement| statement.to_expr().renamed(&names).map(&mut with_alias).flat());
        Some(spelled.collect::<Vec<_>>().join("; "))
    }
}
