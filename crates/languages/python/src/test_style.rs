//! Gives tests the form that the project's own command collects: pytest functions, or methods of a `TestCase`.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::Ports;
use testcraft_domain::{
    Claim, ClassRunner, Draft, DraftTest, Findings, Module, Proposal, RepoPath, TestCommand, pascal_case,
};
use testcraft_parser::python;
use testcraft_render::python::{MethodNames, TestClass, needs_class, test_case_file};

/// Turns pytest functions into the style of one test file. The default leaves them as they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct TestStyle {
    class: Option<TestClass>,
    /// Otherwise only tests that inherit from one of the project's classes become a class.
    has_classes: bool,
}

struct InClass {
    functions: Box<dyn Proposal>,
    class: TestClass,
    names: MethodNames,
}

impl TestStyle {
    /// The style for tests of `module` that will join the text `file`.
    pub(crate) fn new(command: Option<&TestCommand>, module: &Module, file: &str) -> Self {
        let (facts, subject) = (python::facts(file), pascal_case(python::tail(&module.import)));
        let numbered = |number| if number == 1 { format!("{subject}Tests") } else { format!("{subject}Tests{number}") };
        let name = (1..).map(numbered).find(|name| facts.symbol(name).is_none()).unwrap_or_default();
        let is_django = command.is_some_and(|command| command.runner == ClassRunner::Django);
        Self { class: Some(TestClass { name, is_django }), has_classes: command.is_some() }
    }

    fn class_for(&self, draft: &Draft) -> Option<&TestClass> {
        self.class.as_ref().filter(|_| self.has_classes || needs_class(draft))
    }

    pub(crate) fn draft(&self, draft: Draft) -> Draft {
        match self.class_for(&draft) {
            Some(class) => test_case_file(draft, class, &mut MethodNames::new()),
            None => draft,
        }
    }

    /// A whole file in this style. Its tests have no tables.
    pub(crate) fn file(&self, ports: &Ports, path: &RepoPath, source: String) -> String {
        let tests = ports.parser.tests_in(path, &source).into_iter().enumerate();
        let tests = tests.map(|(key, test)| DraftTest { key, function: test.name, row: None }).collect();
        self.draft(Draft { source, tests, notes: Vec::new() }).source
    }

    pub(crate) fn proposal(&self, functions: Box<dyn Proposal>) -> Box<dyn Proposal> {
        let draft = functions.draft(&BTreeSet::new());
        let Some(class) = self.class_for(&draft).cloned() else { return functions };
        let mut names = MethodNames::new();
        test_case_file(draft, &class, &mut names);
        Box::new(InClass { functions, class, names })
    }
}

impl Proposal for InClass {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        test_case_file(self.functions.draft(without), &self.class, &mut self.names.clone())
    }

    fn findings(&self) -> Findings {
        self.functions.findings()
    }

    fn claims(&self) -> BTreeMap<usize, Claim> {
        self.functions.claims()
    }
}
