//! Python source: what it defines and imports, and edits to files of tests.

use testcraft_application::TestSpan;
pub use testcraft_application::gaps::Definition;
use testcraft_domain::{Module, Proposal};

pub use crate::authored::{adopt, excerpt, without_tests};
pub use crate::fact_reader::facts;
pub use crate::facts::{Binding, Facts, Statement, Symbol, head, tail};
pub use crate::imports::{arrange as arrange_imports, skim as skim_imports};
pub use crate::merge::{appended, merge, set_apart};
pub use crate::outline::outline;
pub use crate::shape::{Declaration, DeclarationKind, FunctionShape, Shape, shape, variable_key};
pub use crate::sharing::{Home, Shared, SharingContext, share};

/// The definitions and imports of a module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// Absolute dotted names; `from a import b` gives both `a` and `a.b`.
    pub imports: Vec<String>,
    pub has_relative_import: bool,
    pub edits_sys_path: bool,
    /// Whether part of the file could not be parsed. Only the interpreter can say whether that is a syntax error.
    pub is_broken: bool,
}

/// The module under test and the test file that adopted tests must fit into.
pub struct AdoptionContext<'a> {
    pub target: &'a Module,
    pub target_source: &'a str,
    /// The target's own functions and classes.
    pub defined: &'a [String],
    /// How to import each name that a test may use without saying where it comes from.
    pub importable: &'a [Binding],
    /// The project's top-level import names.
    pub packages: &'a [String],
    /// The file that the tests will join.
    pub file: &'a str,
    /// Files whose tests are not new.
    pub known: &'a [String],
}

/// The new tests found in code that a model or an agent wrote.
pub struct Adopted {
    pub proposal: Box<dyn Proposal>,
    /// The names of the tests that could not be parsed.
    pub unreadable: Vec<String>,
}

impl Outline {
    /// The innermost function or class around a line.
    pub fn around(&self, line: u32) -> Option<&Definition> {
        self.definitions.iter().rfind(|definition| definition.lines.contains(&line))
    }
}

impl AdoptionContext<'_> {
    pub(crate) fn defines(&self, name: &str) -> bool {
        self.defined.iter().any(|defined| defined == name)
    }
}

pub(crate) fn tests_in(text: &str) -> Vec<TestSpan> {
    let facts = facts(text);
    // Under `python_functions` a test may have any name, so an uncalled function with an assertion counts too.
    let is_test = |symbol: &&Symbol| {
        let is_called = facts.symbols.iter().any(|other| other.uses.contains(&symbol.name));
        symbol.is_test()
            || symbol.owner().is_none() && !is_called && symbol.statements.iter().any(|step| step.is_assertion)
    };
    let tests = facts.symbols.iter().filter(is_test).cloned();
    let tests = tests.filter(|test| test.decorators.iter().all(|decorator| !decorator.ends_with("fixture")));
    tests.map(|test| TestSpan { name: test.name.replace('.', "::"), lines: test.lines }).collect()
}
