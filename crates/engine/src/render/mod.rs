//! Cases as Python: for the worker to run, and for people to read. Both come from one lowering.

mod assertions;
mod blocks;
mod body;
mod expr;
mod fixtures;
mod function;
mod helpers;
mod imports;
mod lower;
mod names;
mod sharing;
mod template;
mod variables;
mod wrap;

use std::collections::BTreeSet;

use testcraft_domain::{Draft, DraftTest, Findings};

use self::body::Body;
use self::expr::Expr;
use self::fixtures::Fixtures;
use self::helpers::Helpers;
use self::imports::Imports;
use self::lower::{Purpose, Statement, lower};
use crate::Brief;
use crate::case::{Case, Symbol};
use crate::catalog::{Catalog, MutantId};
use crate::observation::{Depth, Request};
use crate::search::SelectedCase;

/// The tests that the engine proposes for one module.
pub struct Suite {
    catalog: Catalog,
    keepers: Vec<SelectedCase>,
    findings: Findings,
    import: String,
    taken_names: Vec<String>,
    /// Keepers that read the same as another. One must not turn up unjudged when its twin is taken out.
    unwritten: BTreeSet<usize>,
}

impl Suite {
    pub(crate) fn new(catalog: Catalog, keepers: Vec<SelectedCase>, findings: Findings, brief: &Brief) -> Self {
        let (import, taken_names) = (brief.import.to_owned(), brief.taken_names.to_vec());
        let mut suite = Self { catalog, keepers, findings, import, taken_names, unwritten: BTreeSet::new() };
        loop {
            let written: BTreeSet<usize> = suite.draft(&BTreeSet::new()).tests.iter().map(|test| test.key).collect();
            if written.len() + suite.unwritten.len() == suite.keepers.len() {
                return suite;
            }
            suite.unwritten = (0..suite.keepers.len()).filter(|key| !written.contains(key)).collect();
        }
    }

    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// The test file, without the tests that have these keys.
    pub fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let is_kept = |key: &usize| !without.contains(key) && !self.unwritten.contains(key);
        let kept = self.keepers.iter().enumerate().filter(|(key, _)| is_kept(key));
        let mut bodies: Vec<Body> = kept.filter_map(|(key, keeper)| Body::new(&self.catalog, key, keeper)).collect();
        // As the module has them, with what works before what is refused.
        bodies.sort_by_key(|body| {
            (body.op, body.keeper.raised.is_some(), body.keeper.case.steps.len(), body.keeper.detail.act_goals.len())
        });
        let fixtures = Fixtures::for_bodies(&self.catalog, &bodies);
        let mut symbols = fixtures.symbols();
        bodies.iter().flat_map(Body::expressions).for_each(|expr| expr.collect_symbols(&mut symbols));
        let helpers = Helpers::needed(&self.catalog, &bodies, &mut symbols);
        let mut imports = Imports::new(&self.catalog, &self.import, symbols);
        bodies.iter_mut().for_each(|body| body.name_variables(&self.catalog, &imports));
        let shared = sharing::extract(&mut bodies, &imports, &[&self.taken_names[..], &self.catalog.fixtures].concat());
        let groups = function::group(&bodies);
        let names = names::of_tests(&self.catalog, &groups, &self.taken_names);
        let mut blocks = [helpers.blocks(&imports), fixtures.blocks(&imports), shared].concat();
        let mut tests = Vec::new();
        for (group, name) in groups.iter().zip(names) {
            blocks.push(function::write(group, &name, &imports));
            tests.extend(group.iter().enumerate().map(|(row, body)| DraftTest {
                key: body.key,
                function: name.function.clone(),
                row: Some(row),
            }));
        }
        let code = blocks.join("\n\n");
        if code.contains("pytest.") {
            imports.add_pytest();
        }
        imports.add_target(&self.import);
        let header =
            wrap::docstring(&format!("Records what {} does today.", self.import), "Review the expected values.");
        Draft { source: format!("{header}\n\n{}\n\n{code}", imports.block()), tests, notes: fixtures.notes() }
    }
}

pub(crate) fn request(catalog: &Catalog, case: &Case, mutants: Vec<MutantId>, depth: Depth) -> Request {
    let program = lower(catalog, case);
    let mut constants = Vec::new();
    let mut line = |statement: &Statement| {
        // The last word is had by the very source that the test will hold.
        let source = statement.expr.for_worker((depth != Depth::Fresh).then_some(&mut constants));
        match (&statement.target, statement.purpose) {
            (Some(name), Purpose::Driven) => format!("{name} = D('{name}', {source})\n"),
            (Some(name), Purpose::Opens) => format!("{name} = E({source})\n"),
            (_, Purpose::Expects) => format!("with {source}:\n "),
            (_, Purpose::Closes) => format!("L({source})\n"),
            (Some(name), _) => format!("{name} = {source}\n"),
            (None, _) => source + "\n",
        }
    };
    Request {
        setup: program.setup.iter().map(&mut line).collect(),
        act: line(&program.act),
        constants,
        result: program.act.target.clone(),
        roots: [&program.roots[..], &catalog.standing_fixtures].concat(),
        fixtures: [&catalog.standing_fixtures[..], &program.fixtures].concat(),
        tests_setup: case.tests_setup,
        mutants,
        depth,
    }
}

/// The step that a line of the request's set-up belongs to.
pub(crate) fn step_of_line(catalog: &Catalog, case: &Case, line: usize) -> usize {
    lower(catalog, case).setup.get(line).map_or(0, |statement| statement.step)
}

/// Whether [`one_line`] runs by itself, with no fixture, helper, `with` block or awaited argument.
pub(crate) fn fits_one_line(catalog: &Catalog, case: &Case) -> bool {
    let program = lower(catalog, case);
    let mut symbols = BTreeSet::new();
    let mut statements = program.setup.iter().chain([&program.act]);
    let is_flat = statements.all(|statement| {
        statement.expr.collect_symbols(&mut symbols);
        !matches!(statement.purpose, Purpose::Opens | Purpose::Expects)
            && (statement.is_step || statement.purpose != Purpose::Driven)
    });
    is_flat && program.fixtures.is_empty() && !symbols.iter().any(|symbol| symbol.is_helper())
}

/// For a report.
pub(crate) fn one_line(catalog: &Catalog, case: &Case) -> String {
    let program = lower(catalog, case);
    let mut statements = program.setup;
    statements.push(Statement { target: None, ..program.act });
    body::drop_unused_targets(&mut statements, &[]);
    body::inline(&mut statements, &[], usize::MAX);
    let names = variables::names(&statements, &program.hints, &|_| false);
    let spelled = statements.iter().map(|statement| statement.to_expr().renamed(&names)).map(|expr: Expr| {
        let aliased = |symbol: &Symbol| {
            let alias = imports::alias(&symbol.module);
            (alias != symbol.module).then(|| expr::text(format!("{alias}.{}", symbol.path)))
        };
        expr.map(&mut |part| if let Expr::Symbol(symbol) = part { aliased(symbol) } else { None }).flat()
    });
    spelled.collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use testcraft_domain::{Covered, RepoPath};

    use super::*;
    use crate::case::{Action, Call};
    use crate::catalog::{Form, Operation};
    use crate::observation::{Detail, Raised};

    #[test]
    fn the_twin_of_a_withdrawn_test_does_not_take_its_place() {
        let operation = Operation::bare(Form::Function(Symbol::new("subject", "fail")));
        let keeper = || {
            let mut case = Case::default();
            case.push(Action::Call(Call { op: 0, receiver: None, args: Vec::new() }));
            let raised = Some(Raised { class: Symbol::new("builtins", "ValueError"), message: None, line: None });
            SelectedCase { case, goals: Vec::new(), raised, detail: Detail::default(), duties: Vec::new() }
        };
        let (path, covered) = (RepoPath::new("subject.py").unwrap(), Covered::default());
        let brief =
            Brief { import: "subject", path: &path, symbols: Vec::new(), covered: &covered, taken_names: &[], seed: 0 };
        let catalog = Catalog { operations: vec![operation], ..Catalog::default() };
        let suite = Suite::new(catalog, vec![keeper(), keeper()], Findings::default(), &brief);
        let keys = |without: &[usize]| -> Vec<usize> {
            suite.draft(&without.iter().copied().collect()).tests.iter().map(|test| test.key).collect()
        };
        assert_eq!(keys(&[]), [0]);
        assert!(keys(&[0]).is_empty());
    }
}
